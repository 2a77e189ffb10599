//! Decides what one file is, and reads it as that.

use std::path::Path;
use std::sync::Arc;

use super::context::DocumentContext;
use super::readers::{self, Finder};
use super::recognise::Evidence;
use super::terraform::Stack;
use super::{
    Body, Content, DiscoverOptions, Discovery, Document, HostFormat, TreePlace, UserData, defaults, file_names, helm,
    recognise, specs, unwrap, walk,
};
use crate::base::{ReadError, charset, reason};
use crate::document::{TextFormat, yaml};
use crate::load::{Input, fleet, formats};
use crate::model::{Os, Target};
use crate::os::node::written::Role;
use crate::policy::read::{PolicyReader, is_policy};
use crate::report::{Code, Finding, Findings};
use crate::request::{Request, config};
use crate::source::tags::TemplateSyntax;
use crate::source::{Origin, SourceFile};

pub struct FileReader<'a> {
    pub input: &'a Input,
    /// Whether the user has said that this file holds a spec or user data.
    pub is_named: bool,
    pub request: &'a Request,
    pub options: DiscoverOptions,
    pub stack: &'a Stack<'a>,
    /// Whether it is a template whatever its name says, by a flag or because something is seen to fill it in.
    pub is_template: bool,
}

impl FileReader<'_> {
    pub fn read(&self) -> Discovery {
        let (path, system) = (self.input.path(), &*self.request.load.system);
        if !self.is_named && !walk::has_fitting_name(path) {
            return Discovery::default();
        }
        let mut findings = Findings::default();
        let Some(bytes) = self.read_bytes(&mut findings) else {
            return self.unreadable(findings, || walk::has_user_data_anywhere(path, system));
        };
        let mut found = Discovery::default();
        if let Ok((text, _)) = charset::decode(&bytes) {
            // A pipe can be read only once.
            if let Some(found) = self.read_as_ours(&self.input.with_content(Arc::clone(&bytes)), &text) {
                return found;
            }
            found = self.search(&text, self.host_format(&text), &self.context());
            if found.documents.first_mut().is_some_and(|document| document.as_whole_file().is_none()) {
                return found;
            }
        }
        let origin = Origin::named(self.input.name());
        let Some(content) = unwrap::unwrap(&bytes, &origin, &mut findings) else {
            return self.unreadable(findings, || recognise::is_unreadable_user_data(path, &bytes));
        };
        if content.is_encoded() {
            let mut context = self.context();
            context.target.via = content.via();
            if content.is_from_machine() {
                context.evidence = context.evidence.max(Evidence::Machine);
            }
            found = self.search(&content.text, HostFormat::UserData, &context);
        }
        if self.is_named {
            self.insist(&content.text, &mut found);
        }
        for document in &mut found.documents {
            document.holder.packing = content.packing();
            if content.is_from_machine() && document.holder.places.is_empty() {
                document.holder.places.extend(place_in_aws_output(&bytes));
            }
        }
        if let Some(document) = found.documents.first_mut() {
            if let Some(user_data) = document.as_whole_file().filter(|user_data| user_data.unchecked.is_none()) {
                user_data.compressed = content.compressed();
                content.check_encodings(self.request.target.via, &origin, &mut findings);
            }
            document.findings.extend(findings.into_findings());
        }
        found
    }

    /// A plan may be larger than other files.
    fn read_bytes(&self, findings: &mut Findings) -> Option<Arc<[u8]>> {
        let (system, origin) = (&*self.request.load.system, Origin::named(self.input.name()));
        let error = match self.input.read(system) {
            Ok(bytes) => return Some(bytes),
            Err(error) => error,
        };
        let error = match system.open(self.input.path()).map(readers::read_stream) {
            Ok(Ok(plan)) if readers::starts_as_plan(&plan) => return Some(plan.into()),
            Ok(Err(of_stream)) => ReadError::Failed(reason(&of_stream)),
            _ => error,
        };
        self.input.report(&error, &origin, findings);
        None
    }

    fn unreadable(&self, findings: Findings, has_user_data: impl FnOnce() -> bool) -> Discovery {
        let mut found = Discovery::default();
        if self.is_named || self.context().evidence >= Evidence::Machine || has_user_data() {
            let host = HostFormat::of_path(self.input.path()).unwrap_or(HostFormat::UserData);
            found.documents.push(Document::unreadable(
                &Origin::named(self.input.name()),
                host,
                findings.into_findings(),
            ));
        }
        found
    }

    fn context(&self) -> DocumentContext {
        DocumentContext::of_file(self.input.path())
    }

    /// Returns `None` unless the file is a fleet or a spec.
    fn read_as_ours(&self, input: &Input, text: &str) -> Option<Discovery> {
        // Both name settings, and are no user data.
        if input.path().ends_with(config::FILE_NAME) {
            return Some(Discovery::default());
        } else if HostFormat::of_path(input.path()) == Some(HostFormat::UserData) && is_policy(text) {
            let (mut findings, system) = (Findings::default(), &*self.request.load.system);
            if self.is_named {
                PolicyReader { system, stores: None, folder: input.folder() }.rules(
                    input,
                    text.to_owned(),
                    &mut findings,
                );
            }
            return Some(Discovery { findings: findings.into_findings(), ..Discovery::default() });
        }
        let is_toml = match HostFormat::of_path(input.path()) {
            Some(HostFormat::Spec) => true,
            _ if self.is_template => false,
            _ if Role::of(&file_names::without_template_extension(input.path()), text).decides_routes() => false,
            Some(HostFormat::UserData) => true,
            Some(HostFormat::Hcl) => false,
            Some(_) => self.is_named && recognise::is_spec(text),
            None => !recognise::is_prose_or_program(input.path()) && TextFormat::of(text) == TextFormat::Toml,
        };
        if !is_toml {
            return None;
        }
        if !input.is_template() && fleet::is_fleet(text) && (self.is_named || recognise::has_groups_and_clusters(text))
        {
            return Some(specs::of_fleet(input, text.to_owned(), self.request));
        }
        if !self.is_named && !recognise::is_spec_or_settings(input, text, self.context().evidence) {
            return input.is_template().then(Discovery::default);
        }
        // With variables at hand, one that a named spec still lacks is a mistake.
        let load = &self.request.load;
        let has_variables = !load.variables.is_empty() || !load.variable_files.is_empty();
        let versions =
            specs::load_versions(input, self.request, self.options.needs_variables || (self.is_named && has_variables));
        let spec = &versions.first()?.spec;
        // No other OS takes TOML as user data, so for those it is a spec even with none of a spec's keys.
        let is_spec = spec.uses_extensions || (self.request.target.os() != Os::Bottlerocket && !spec.has_other_format);
        is_spec.then(|| specs::of_spec(input, versions))
    }

    /// TOML, and the files that a node reads as they are, count as finished unless the name or a flag says otherwise.
    fn host_format(&self, text: &str) -> HostFormat {
        let format = TextFormat::of(text);
        match HostFormat::of_path(self.input.path()) {
            Some(HostFormat::UserData) | None if self.is_template => HostFormat::Template,
            Some(HostFormat::Yaml) | None if readers::is_plan(text) => HostFormat::TerraformPlan,
            Some(HostFormat::UserData | HostFormat::Yaml) | None
                if (self.is_template && (format.is_for_other_os() || format == TextFormat::CloudConfig))
                    || file_names::is_unmarked_template(self.input.path(), text, format) =>
            {
                HostFormat::Template
            }
            Some(HostFormat::Yaml) if format.is_for_other_os() || format == TextFormat::CloudConfig => {
                HostFormat::UserData
            }
            Some(HostFormat::Shell) if format != TextFormat::Script && !text.contains("<<") => HostFormat::Yaml,
            Some(known) => known,
            None if format == TextFormat::Terraform => HostFormat::Hcl,
            None if format == TextFormat::Script && !self.input.is_stdin() => HostFormat::Shell,
            None if matches!(format, TextFormat::Yaml | TextFormat::Json) && !self.input.is_stdin() => HostFormat::Yaml,
            None => HostFormat::UserData,
        }
    }

    fn search(&self, text: &str, host: HostFormat, context: &DocumentContext) -> Discovery {
        let is_talos_patch =
            file_names::may_be_talos_patch(self.input.path()) && TextFormat::of(text) == TextFormat::Talos;
        if recognise::is_prose_or_program(self.input.path()) && !is_talos_patch {
            return Discovery::default();
        }
        let system = &*self.request.load.system;
        let syntax = match host {
            HostFormat::UserData | HostFormat::Shell => TemplateSyntax::Literal,
            _ if self.input.path().extension().is_some_and(|extension| extension == "tftpl") => {
                TemplateSyntax::Terraform
            }
            _ if helm::is_template(self.input.path(), system) || recognise::is_cloudformation(text) => {
                TemplateSyntax::Go
            }
            _ => TemplateSyntax::Any,
        };
        let search = |uses_defaults| {
            let mut finder = Finder::new(system, self.stack, self.options, uses_defaults);
            finder.search_file(SourceFile::new(self.input.name(), text), host, syntax, context);
            finder.finish()
        };
        let mut found = search(false);
        if found.has_met_default && !self.options.keeps_expressions {
            defaults::add(search(true), &mut found);
        }
        found
    }

    /// Takes a named file as the user means it. If nothing was found in it, it is faulty user data or a wrong file.
    fn insist(&self, text: &str, found: &mut Discovery) {
        let (path, format, flags) = (self.input.path(), TextFormat::of(text), &self.request.target);
        let is_whole =
            |document: &Document| document.origin.host_offset().is_none() && document.host == HostFormat::UserData;
        let is_for_bottlerocket = flags.stated_os() == Some(Os::Bottlerocket);
        let is_checked = |document: &Document| {
            matches!(&document.content, Content::UserData(versions) if versions.iter().any(|it| it.unchecked.is_none()))
                && !is_for_bottlerocket
        };
        if found.documents.iter().any(|document| !is_whole(document) || is_checked(document)) {
            return;
        }
        let file = Arc::new(SourceFile::new(self.input.name(), text));
        let (origin, host) = (Origin::whole(&file), self.host_format(text));
        let is_toml = HostFormat::of_path(path) == Some(HostFormat::UserData)
            || format == TextFormat::Toml
            || text.trim().is_empty()
            || format == TextFormat::Other && (!found.documents.is_empty() || recognise::has_settings_line(text));
        let (os, unchecked) =
            if recognise::is_prose_or_program(path) || matches!(host, HostFormat::Hcl | HostFormat::TerraformPlan) {
                found.documents = vec![Document::unreadable(&origin, host, no_user_data(&file, path, host))];
                return;
            } else if is_for_bottlerocket || (is_toml && flags.os.is_none()) {
                (Some(Os::Bottlerocket), None)
            } else if matches!(format, TextFormat::Yaml | TextFormat::Json) && recognise::has_node_config(text) {
                (Some(Os::Al2023), None)
            } else if is_meant_for_other_os(text, format, flags.os) {
                (None, None)
            } else {
                (None, Some(not_checked_when_named(&file, format, flags)))
            };
        let node_path = match (flags.os, format) {
            (Some(Os::K3s | Os::Rke2), TextFormat::Yaml) if os.is_none() && !text.contains("write_files") => {
                let is_config = path.file_name().is_some_and(|name| name.to_string_lossy().contains("config"));
                Some(format!("./rancher/k3s/{}.yaml", if is_config { "config" } else { "registries" }))
            }
            _ => None,
        };
        let context =
            DocumentContext { target: Target { os, ..Target::default() }, node_path, ..DocumentContext::default() };
        let user_data = UserData::new(Body::Text(file), unchecked, &context);
        found.documents =
            vec![Document::new(Content::UserData(vec![user_data]), &origin, HostFormat::UserData, &context)];
    }
}

/// Whether a named file is checked although it shows no sign of a node. `stated` is the OS that a flag names.
fn is_meant_for_other_os(text: &str, format: TextFormat, stated: Option<Os>) -> bool {
    match format {
        TextFormat::CloudConfig | TextFormat::Butane => true,
        TextFormat::Mime => stated.is_some() || text.contains("text/x-shellscript") || text.contains("text/cloud-"),
        TextFormat::Script => stated == Some(Os::Al2023),
        TextFormat::Yaml => matches!(stated, Some(Os::K3s | Os::Rke2 | Os::Talos)),
        _ => false,
    }
}

/// The output of `aws ec2` may also name the image.
fn place_in_aws_output(bytes: &[u8]) -> Option<TreePlace> {
    let documents = yaml::read::documents(SourceFile::new("", charset::decode(bytes).ok()?.0)).ok()?;
    TreePlace::of_key(Arc::new(documents.into_iter().next()?), "UserData")
}

fn no_user_data(file: &Arc<SourceFile>, path: &Path, host: HostFormat) -> Vec<Finding> {
    let mut findings = Findings::default();
    let message = match recognise::describe_prose_or_program(path) {
        Some(description) => format!("this is {description}, in which bootdata does not look for user data"),
        None if host == HostFormat::Hcl && super::parse_hcl(file, &mut findings).is_none() => {
            return findings.into_findings();
        }
        None => "no user data was found in this file".to_owned(),
    };
    let hint = "to pass over such files, name their folder or add `--skip-other-files`";
    findings.add(Code::NoUserData, &Origin::whole(file), message).hint(hint);
    findings.into_findings()
}

/// Says what a named file is. If no flag names another OS, user data is taken to be meant for Bottlerocket.
fn not_checked_when_named(file: &Arc<SourceFile>, format: TextFormat, flags: &Target) -> Finding {
    let (origin, description) = (Origin::whole(file), format.description());
    let is_user_data = matches!(format, TextFormat::Mime | TextFormat::CloudConfig | TextFormat::Script);
    if matches!(format, TextFormat::Yaml | TextFormat::Json)
        && let Err(fault) = yaml::read::documents(SourceFile::clone(file))
    {
        return yaml::read::finding(&fault, &origin, "this");
    } else if is_user_data && flags.os.is_some() {
        return readers::not_checked(&origin, format);
    }
    let (mut finding, hint) = match formats::advice_for_bottlerocket(format) {
        Some(advice) if flags.os.is_none() && format != TextFormat::Yaml => (
            Finding::new(Code::WrongFormat, &origin, format!("this is {description}, not Bottlerocket user data")),
            advice,
        ),
        _ => (
            Finding::new(
                Code::WrongFormat,
                &origin,
                format!("this is {description}, and holds neither a spec nor user data"),
            ),
            "name the file that the node gets, or its folder; `bootdata import` reads the registry settings of other tools",
        ),
    };
    finding.hint(hint);
    finding
}
