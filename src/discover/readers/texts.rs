//! Decides what a text is, from its content and its context.

use std::sync::Arc;

use super::{Finder, not_checked};
use crate::base::limits::ENCODINGS;
use crate::base::line_spans;
use crate::discover::context::DocumentContext;
use crate::discover::owners::image::ImageOs;
use crate::discover::recognise::{self, Evidence};
use crate::discover::unwrap::{self, Unwrapped};
use crate::discover::{Body, Content, HostFormat, file_names, owners};
use crate::document::TextFormat;
use crate::model::{Os, Target, Variant, Via};
use crate::os::cloud_init::mime;
use crate::os::node::{self, written::Role};
use crate::report::{Code, Finding, Findings};
use crate::source::{Extract, Origin, SourceFile, holes};

impl Finder<'_> {
    /// Adds a text or what it holds. Where the context says that it is user data, something is always added.
    pub(super) fn search_text(&mut self, file: &Arc<SourceFile>, context: &DocumentContext) {
        let (text, whole) = (file.text(), Origin::whole(file));
        self.depth += 1;
        if self.depth > ENCODINGS {
            let message = format!("this is inside more than {ENCODINGS} other documents");
            self.add_unknown(Finding::new(Code::PastLimit, &whole, message), context);
        } else if file.is_embedded() && holes::is_only_holes(text) {
            if context.evidence >= Evidence::Machine {
                self.add_unchecked("all of it is filled in later", &whole, context);
            }
        } else if text.trim().is_empty() {
            // An empty string is the usual way to add nothing.
            if context.evidence >= Evidence::Machine && !file.is_embedded() && self.host == HostFormat::UserData {
                self.add_text(file, Os::Bottlerocket, context);
            }
        } else if let Some(content) = decoded(file, context) {
            let mut text = Extract::new(file);
            text.replace(file, 0..file.text().len(), &content.text);
            self.search_decoded(text.finish(), &content, &whole, context);
        } else {
            let (format, earlier) = (TextFormat::of(text), self.additions);
            let fault = owners::check_text(&whole, format, context);
            match context.target.os {
                Some(Os::Bottlerocket) => self.add_text(file, Os::Bottlerocket, context),
                _ => self.search_by_format(file, format, context),
            }
            if context.target.os != Some(Os::Bottlerocket)
                && (self.additions == earlier || matches!(format, TextFormat::CloudConfig | TextFormat::Script))
                && !self.add_if_for_node(file, format, context)
                && (self.additions == earlier || format == TextFormat::CloudConfig)
            {
                self.add_if_user_data(file, format, context);
            }
            if let Some(document) = self.documents.get_mut(&self.latest).filter(|_| self.additions > earlier) {
                document.findings.extend(fault);
            }
        }
        self.depth -= 1;
    }

    fn search_by_format(&mut self, file: &Arc<SourceFile>, format: TextFormat, context: &DocumentContext) {
        let text = file.text();
        let is_settings = || {
            let toml = holes::for_toml(file);
            let is_named_so = context.evidence >= Evidence::Name
                && (recognise::has_settings_line(toml.text()) || recognise::lacks_settings_prefix(toml.text()));
            is_named_so || recognise::is_settings(toml.text())
        };
        let is_one_line = !text.trim().contains(['\r', '\n']);
        let is_bare_string = file.is_embedded() && context.evidence == Evidence::None;
        match format {
            _ if format.is_for_other_os() => {}
            TextFormat::NodeConfig => self.add_text(file, Os::Al2023, context),
            // A lone header is only a word in some other text, or what a test looks for.
            TextFormat::Mime if is_one_line => {}
            TextFormat::Toml if is_one_line && is_bare_string && text.starts_with('[') && text.ends_with(']') => {}
            // Other code puts such a part between boundaries.
            TextFormat::Mime
                if context.evidence < Evidence::Machine
                    && let Some(start) = start_of_lone_part(text) =>
            {
                let mut content = Extract::new(file);
                content.copy(file, start..text.len());
                self.add_text(&Arc::new(content.finish()), Os::Al2023, context);
            }
            TextFormat::CloudConfig if recognise::has_node_config(text) => {
                self.search_parts(file, context, Self::search_yaml)
            }
            TextFormat::Mime if recognise::has_node_config(text) => self.add_text(file, Os::Al2023, context),
            _ if recognise::has_settings_in_heredoc(text)
                && matches!(format, TextFormat::Toml | TextFormat::Script | TextFormat::Other) =>
            {
                self.search_parts(file, context, Self::search_script);
            }
            TextFormat::Toml if is_settings() => self.add_text(file, Os::Bottlerocket, context),
            _ if recognise::is_settings_after_faulty_start(text) && is_settings() => {
                self.add_text(file, Os::Bottlerocket, context)
            }
            // Bottlerocket cannot read the MIME that some modules put around its settings.
            TextFormat::Mime
                if !text.contains("<<") && recognise::mentions_settings(text) && !text.contains("write_files") =>
            {
                self.add_text(file, Os::Bottlerocket, context);
            }
            _ if !recognise::has_sign(text.as_bytes()) => {}
            TextFormat::Toml | TextFormat::Script => self.search_parts(file, context, Self::search_script),
            TextFormat::Yaml | TextFormat::Json | TextFormat::Terraform | TextFormat::Xml | TextFormat::Other => {
                self.search_parts(file, context, Self::search_yaml)
            }
            _ => {}
        }
    }

    /// Searches a text for the documents in it. If the text is user data itself, the node gets all of it.
    fn search_parts(
        &mut self,
        file: &Arc<SourceFile>,
        context: &DocumentContext,
        search: fn(&mut Self, &Arc<SourceFile>, &DocumentContext),
    ) {
        let outer = self.holder.outer_texts.len();
        if context.evidence >= Evidence::Machine {
            self.holder.outer_texts.push(Arc::clone(file));
        }
        search(self, file, context);
        self.holder.outer_texts.truncate(outer);
    }

    /// Adds a text that an OS other than Bottlerocket reads, or that writes its files. Returns whether it is one.
    pub(super) fn add_if_for_node(
        &mut self,
        file: &Arc<SourceFile>,
        format: TextFormat,
        context: &DocumentContext,
    ) -> bool {
        let (text, whole) = (file.text(), Origin::whole(file));
        let is_whole_file = whole.host_offset().is_none() && self.host != HostFormat::TerraformPlan;
        let own_path = is_whole_file.then(|| file_names::without_template_extension(file.name().as_ref()));
        let path = context.node_path.clone().or(own_path).unwrap_or_default();
        let is_al2023 = context.target.os == Some(Os::Al2023);
        let is_for_node = context.evidence == Evidence::Node || is_al2023 || recognise::sets_up_node(text);
        let is_user_data = is_whole_file || context.evidence >= Evidence::Name || TextFormat::may_set_up_pulls(text);
        let node_path = match format {
            // A lone line is only what some other text looks for, or replaces.
            _ if !is_whole_file && !text.trim().contains('\n') && !text.starts_with(['{', '[']) && !is_al2023 => {
                return false;
            }
            TextFormat::HostsToml | TextFormat::ContainerdConfig if !is_whole_file && !text.trim().contains('\n') => {
                return false;
            }
            TextFormat::Talos | TextFormat::Ignition => None,
            TextFormat::Butane | TextFormat::CloudConfig if is_for_node && is_user_data => None,
            TextFormat::Mime if text.contains(mime::CLOUD_CONFIG) && is_for_node && is_user_data => None,
            TextFormat::Mime | TextFormat::Script | TextFormat::Other | TextFormat::Toml
                if node::is_written_by(file) || (is_al2023 && !context.is_dropped && format != TextFormat::Toml) =>
            {
                None
            }
            TextFormat::Mime | TextFormat::Script => return false,
            _ if matches!(
                Role::of(&path, text),
                Role::Registries | Role::RancherConfig | Role::Hosts | Role::ContainerdConfig
            ) =>
            {
                Some(path)
            }
            _ => return false,
        };
        let is_toml =
            node_path.is_some() && !matches!(format, TextFormat::RegistriesYaml | TextFormat::Yaml | TextFormat::Json);
        let body = Body::Text(if is_toml { Arc::clone(file) } else { Arc::new(holes::for_yaml(file)) });
        let mut context = DocumentContext { node_path, ..context.clone() };
        if context.node_path.is_some() || format.is_for_other_os() {
            context.target.os = None;
        }
        self.add(body, None, &whole, &context);
        true
    }

    /// Adds a text in which nothing was recognised, if its context or its format shows that it is user data.
    fn add_if_user_data(&mut self, file: &Arc<SourceFile>, format: TextFormat, context: &DocumentContext) {
        let (text, whole) = (file.text(), Origin::whole(file));
        let is_for_cloud_init = format == TextFormat::CloudConfig
            || (format == TextFormat::Mime && ["text/x-shellscript", "text/cloud-"].iter().any(|it| text.contains(it)));
        let is_whole_file = whole.host_offset().is_none() && self.host != HostFormat::TerraformPlan;
        if context.evidence < Evidence::Machine && !(is_whole_file && is_for_cloud_init) {
            return;
        }
        let is_faulty_toml = match format {
            TextFormat::Toml => !file.is_embedded() || context.evidence == Evidence::Node,
            TextFormat::Other => recognise::has_settings_line(text),
            _ => false,
        };
        if is_faulty_toml && context.image_os.is_none() && context.target.os.is_none() && !recognise::sets_up_node(text)
        {
            return self.add_text(file, Os::Bottlerocket, context);
        }
        let mut finding = not_checked(&whole, format);
        // The script of a machine that is no node is not ours to judge.
        let is_of_other_machine = (is_for_cloud_init || format == TextFormat::Script) && !recognise::sets_up_node(text);
        // A web page or the data of an application may have the same name as a file of user data.
        let is_of_application = is_whole_file && format == TextFormat::Xml;
        finding.note_if((is_of_other_machine || is_of_application) && context.evidence < Evidence::Node);
        self.add(
            Body::Text(Arc::new(holes::for_yaml(file))),
            Some(finding),
            &whole,
            &DocumentContext { node_path: None, ..context.clone() },
        );
    }

    /// Searches `file`, which has the text of `content`, and reports the encodings that the node cannot undo.
    pub(super) fn search_decoded(
        &mut self,
        file: SourceFile,
        content: &Unwrapped,
        origin: &Origin,
        context: &DocumentContext,
    ) {
        let earlier = self.documents.len();
        self.search_text(&Arc::new(file), context);
        for document in self.documents.values_mut().skip(earlier) {
            if let Content::UserData(versions) = &mut document.content {
                versions.iter_mut().for_each(|version| version.compressed = content.compressed());
            }
            document.holder.packing = content.packing();
            let mut encodings = Findings::default();
            content.check_encodings(context.target.via.filter(|via| *via == Via::Ec2), origin, &mut encodings);
            // These two encode the text themselves.
            if matches!(context.target.via, Some(Via::Karpenter | Via::EksModuleAppend)) && origin.file().is_embedded()
            {
                encodings
                    .push(owners::machine::still_encoded(origin, "give the text itself; this place takes no base64"));
            }
            document.findings.extend(encodings.into_findings());
        }
    }

    fn add_text(&mut self, file: &Arc<SourceFile>, os: Os, context: &DocumentContext) {
        let unquoted = if recognise::has_settings_line(file.text()) && os == Os::Bottlerocket {
            holes::unquoted_values(file.text())
        } else {
            Vec::new()
        };
        let faults = unquoted.into_iter().map(|name| {
            let mut finding = Finding::new(
                Code::TomlSyntax,
                &Origin::whole(file).at(name),
                "once it is filled in, this is text, which TOML takes only in quotes",
            );
            finding.hint("put it in double quotes");
            finding
        });
        let context =
            &DocumentContext { findings: context.findings.iter().cloned().chain(faults).collect(), ..context.clone() };
        let file = Arc::new(if os == Os::Bottlerocket { holes::for_toml(file) } else { holes::for_yaml(file) });
        // nodeadm can be installed on any Linux, but the image of Amazon Linux 2 for EKS starts without it.
        let is_for_other_os = |image: &ImageOs| match os {
            Os::Bottlerocket => *image != ImageOs::Bottlerocket,
            _ => {
                matches!(image, ImageOs::Windows)
                    || (*image == ImageOs::AmazonLinux2 && context.evidence == Evidence::Node)
            }
        };
        if let Some(image) = context.image_os.filter(is_for_other_os) {
            let kind = if os == Os::Bottlerocket { "Bottlerocket's user data" } else { "a NodeConfig for AL2023" };
            let message = format!("this is {kind}, and the image of this node is {}", image.name());
            let whole = Origin::whole(&file);
            self.tentative.push((self.key_of(&whole), Finding::new(Code::WrongFormat, &whole, message)));
        }
        let mut target = Target { os: Some(os), ..context.target.clone() };
        target.variant =
            target.variant.or_else(|| Variant::of_delivery(target.via?)).filter(|_| os == Os::Bottlerocket);
        self.add(
            Body::Text(Arc::clone(&file)),
            None,
            &Origin::whole(&file),
            &DocumentContext { target, node_path: None, ..context.clone() },
        );
    }
}

/// What a string of base64 has in it, if its place may hold user data.
fn decoded(file: &Arc<SourceFile>, context: &DocumentContext) -> Option<Unwrapped> {
    let is_candidate = file.is_embedded() && context.evidence >= Evidence::Name;
    let content =
        is_candidate.then(|| unwrap::unwrap(file.text().as_bytes(), &Origin::whole(file), &mut Findings::default()));
    content.flatten().filter(Unwrapped::is_encoded)
}

/// Where the content starts, if `text` is one part of a MIME message with a NodeConfig.
fn start_of_lone_part(text: &str) -> Option<usize> {
    let (line, _) =
        line_spans(text).skip_while(|(_, line)| line.trim().is_empty()).find(|(_, line)| line.trim().is_empty())?;
    let headers = &text[..line.start];
    (headers.contains(mime::NODE_CONFIG) && !text.contains("multipart/")).then_some(line.end)
}
