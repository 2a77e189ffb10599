//! What `discover` finds: documents, each with its context.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{DocumentContext, Excused};
use super::edits::Edits;
use super::holder::Holder;
use super::owners::image::{ImageOs, LAST_WITH_AMAZON_LINUX_2};
use super::recipient::{GapKind, Recipient};
use super::recognise::{self, Evidence};
use crate::document::{Node, TextFormat};
use crate::model::{Os, Target};
use crate::os::bottlerocket::node::NodeClass;
use crate::pipeline::Job;
use crate::pipeline::members::Member;
use crate::report::{Code, Finding};
use crate::source::{Origin, SourceFile, holes};

const TEMPLATE_EXTENSIONS: [&str; 9] =
    ["tftpl", "tpl", "tmpl", "j2", "jinja", "jinja2", "gotmpl", "template", "envsubst"];

/// What holds a document. Programs depend on these names, so none may change.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum HostFormat {
    Spec,
    Fleet,
    UserData,
    Template,
    Hcl,
    TerraformPlan,
    #[strum(serialize = "ec2nodeclass")]
    NodeClass,
    Eksctl,
    Yaml,
    Shell,
}

impl HostFormat {
    /// The format of a file, as far as its name says.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "tf" | "tofu" | "tfvars" | "hcl" => Some(Self::Hcl),
            "yaml" | "yml" | "json" => Some(Self::Yaml),
            "sh" | "bash" | "zsh" => Some(Self::Shell),
            "toml" => Some(Self::UserData),
            "tera" => Some(Self::Spec),
            other => TEMPLATE_EXTENSIONS.contains(&other).then_some(Self::Template),
        }
    }
}

/// One spec, one member of a fleet, or one place that holds user data.
pub struct Document {
    /// The document as a whole.
    pub origin: Origin,
    /// The line of its file on which it starts.
    pub line: usize,
    pub host: HostFormat,
    /// What holds it, such as `module.eks: workers`, or a member's `CLUSTER/GROUP`.
    pub name: Option<String>,
    /// What its context says of the node.
    pub target: Target,
    pub content: Content,
    pub holder: Holder,
    /// What was found about it on the way.
    pub findings: Vec<Finding>,
    /// The same document with the defaults that a caller may override, such as those of Terraform's variables.
    pub with_defaults: Vec<Document>,
    /// Whether it is there only with such defaults.
    pub needs_defaults: bool,
    /// Whether something is seen to give it to a machine as it is, so that it is more than a part of other documents.
    pub is_delivered: bool,
    pub image_os: Option<ImageOs>,
    pub recipients: Vec<Recipient>,
    /// Whether the owner of the nodes passes nothing of it on.
    pub is_dropped: bool,
    /// This is set if it stands for a [`super::recipient::Gap`].
    pub gap: Option<GapKind>,
    /// The values that add to the user data, and in which nothing was recognised.
    pub unread_values: Vec<Node>,
    /// Whether a branch of a template leaves it out, so that the node has no user data.
    pub may_be_absent: bool,
    pub owner: OwnerValues,
}

/// What the owner of the nodes gives them because of its own keys, with or without user data.
pub struct OwnerValues {
    /// Settings of Bottlerocket that the user data may override.
    pub settings: Option<Node>,
    pub node_class: Option<NodeClass>,
}

pub enum Content {
    /// A spec, loaded once for each way through the conditions that its variables do not decide.
    Spec(Vec<Job>),
    Member(Box<(Member, Job)>),
    /// Finished user data, with one text for each way through its conditions.
    UserData(Vec<UserData>),
    /// A node group or a node class that has no user data.
    Empty,
    /// Nothing of it is known, and its findings say why.
    Unknown,
}

/// One text of user data, with what its context says about it.
#[derive(Clone)]
pub struct UserData {
    pub body: Body,
    /// Its size in gzip, if it is compressed.
    pub compressed: Option<usize>,
    /// Its `os` is left open where the files in it decide that.
    pub target: Target,
    /// The EC2NodeClass that holds it, if one does.
    pub node_class: Option<NodeClass>,
    pub excused: Excused,
    /// Why it is not checked, if it is not. It may still have routes to explain.
    pub unchecked: Option<Finding>,
    /// Its path, if it is one of a node's files and not its user data. It is empty for what may be only a part of one.
    pub node_path: Option<String>,
    /// The other files of the same node, each with its path there.
    pub further_files: Vec<(String, Arc<SourceFile>)>,
    pub edits: Edits,
}

#[derive(Clone)]
pub enum Body {
    /// The text, which knows its place in the file that holds it.
    Text(Arc<SourceFile>),
    /// The table `settings`, where a tool makes the text from YAML.
    Settings(Node),
}

impl Document {
    pub(super) fn new(content: Content, origin: &Origin, host: HostFormat, context: &DocumentContext) -> Self {
        Self {
            origin: origin.clone(),
            line: origin.position().map_or(1, |(line, _)| line),
            host,
            name: context.name.as_deref().map(holes::elided),
            target: context.target.clone(),
            content,
            holder: Holder::default(),
            findings: Vec::new(),
            with_defaults: Vec::new(),
            needs_defaults: false,
            is_delivered: false,
            recipients: context.recipients.clone(),
            is_dropped: context.is_dropped,
            gap: None,
            unread_values: Vec::new(),
            may_be_absent: false,
            owner: OwnerValues { settings: context.owner_settings.clone(), node_class: context.node_class.clone() },
            image_os: context.image_os.filter(|_| context.evidence == Evidence::Node),
        }
    }

    /// A whole file that cannot be read, for the reasons in `findings`.
    pub(super) fn unreadable(file: &Origin, host: HostFormat, findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::new(Content::Unknown, file, host, &DocumentContext::default()) }
    }

    /// Adds those of `findings` that another version has not added already.
    pub(super) fn add_findings(&mut self, findings: &[Finding]) {
        let new = Vec::from_iter(
            findings.iter().filter(|new| !self.findings.iter().any(|old| old.is_repeat_of(new))).cloned(),
        );
        self.findings.extend(new);
    }

    pub(super) fn with_its_defaults(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.with_defaults)
    }

    /// The texts of user data that were filled into it, and so are checked with it.
    pub(super) fn filled_texts(&self) -> Vec<Origin> {
        let versions = if let Content::UserData(versions) = &self.content { &versions[..] } else { &[] };
        let texts = versions.iter().filter(|it| it.unchecked.is_none() && !self.needs_defaults).map(UserData::origin);
        let filled = |text: Origin| {
            Vec::from_iter(
                text.file()
                    .filled_values()
                    .into_iter()
                    .filter(|it| recognise::has_sign(it.text().as_bytes()))
                    .map(Origin::whole),
            )
        };
        texts.flat_map(filled).collect()
    }

    pub(super) fn apply_flags(&mut self, flags: &Target) {
        if self.image_os == Some(ImageOs::AmazonLinux2) && flags.kubernetes > Some(LAST_WITH_AMAZON_LINUX_2) {
            let message = format!("EKS has Amazon Linux 2 only up to Kubernetes 1.{LAST_WITH_AMAZON_LINUX_2}");
            let finding = self.findings.push_mut(Finding::new(Code::KnownBadRelease, &self.origin, message));
            finding.hint("move these nodes to AL2023 or Bottlerocket");
        }
        self.target = overridden(std::mem::take(&mut self.target), flags);
        if let Content::UserData(versions) = &mut self.content {
            versions
                .iter_mut()
                .for_each(|version| version.target = overridden(std::mem::take(&mut version.target), flags));
        }
        self.with_defaults.iter_mut().for_each(|document| document.apply_flags(flags));
    }

    /// Fills in what is not known of its node.
    pub(super) fn apply_defaults(&mut self, defaults: &Target) {
        let is_empty = matches!(self.content, Content::Empty | Content::Unknown) && self.image_os.is_none();
        let fill = |target: &mut Target, may_be_any: bool| {
            let os = defaults.stated_os();
            // User data that is not taken for Bottlerocket's shows by its format that it is for another OS.
            if target.os.is_some() || (may_be_any || os.is_some_and(|os| os != Os::Bottlerocket)) {
                *target = Target { os: target.os.or(os), ..target.clone() }.with_defaults(defaults);
            }
        };
        match &mut self.content {
            Content::Spec(_) | Content::Member(_) => return,
            Content::UserData(versions) => versions.iter_mut().for_each(|version| fill(&mut version.target, false)),
            Content::Empty | Content::Unknown => {}
        }
        fill(&mut self.target, is_empty);
        self.with_defaults.iter_mut().for_each(|document| document.apply_defaults(defaults));
    }

    /// The file that reads it, if one does, and its own.
    pub fn files(&self) -> Vec<PathBuf> {
        self.holder.call.iter().chain([&self.origin]).map(|origin| origin.file_name().into()).collect()
    }

    /// Its name, or else its file.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.origin.file_name())
    }

    /// Its file and its line, which tell it from others of the same name.
    pub fn place(&self) -> String {
        format!("{}:{}", self.origin.file_name(), self.line)
    }

    /// Whether `--only` with this text selects it by its file or its place. Members are selected only by name.
    pub(super) fn is_at(&self, place: &str) -> bool {
        self.host != HostFormat::Fleet && (self.origin.file_name() == place || self.place() == place)
    }

    /// Its text, if the whole file is that text.
    pub(super) fn as_whole_file(&mut self) -> Option<&mut UserData> {
        match &mut self.content {
            Content::UserData(versions) if self.host == HostFormat::UserData && self.origin.host_offset().is_none() => {
                versions.first_mut()
            }
            _ => None,
        }
    }
}

impl UserData {
    pub(super) fn new(body: Body, unchecked: Option<Finding>, context: &DocumentContext) -> Self {
        Self {
            body,
            compressed: None,
            target: context.target.clone(),
            node_class: context.node_class.clone(),
            excused: context.excused,
            unchecked,
            node_path: context.node_path.clone(),
            further_files: Vec::new(),
            edits: Edits::default(),
        }
    }

    /// The document as a whole.
    pub fn origin(&self) -> Origin {
        match &self.body {
            Body::Text(file) => Origin::whole(file),
            Body::Settings(settings) => settings.origin.clone(),
        }
    }

    pub fn format(&self) -> TextFormat {
        match &self.body {
            Body::Text(file) => TextFormat::of(file.text()),
            Body::Settings(_) => TextFormat::Toml,
        }
    }

    /// The text of the document, or the part of the YAML file that has it as a table.
    pub fn spelling(&self) -> &str {
        match &self.body {
            Body::Text(file) => file.text(),
            Body::Settings(settings) => {
                let (text, mut end) = (settings.origin.expose_file(), 0);
                settings
                    .walk(&mut |it| end = end.max(it.origin.offset().unwrap_or(0) + it.origin.expose_spelling().len()));
                text.get(self.start()..end).unwrap_or_default()
            }
        }
    }

    /// The place of its [spelling](Self::spelling) in the file of its origin.
    pub fn range(&self) -> Range<usize> {
        self.start()..self.start() + self.spelling().len()
    }

    fn start(&self) -> usize {
        if let Body::Settings(settings) = &self.body { settings.origin.offset().unwrap_or(0) } else { 0 }
    }

    pub fn has_holes(&self) -> bool {
        self.origin().file().is_embedded() && holes::is_in(self.spelling())
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let context =
            |it: &Self| (it.target.via, it.target.version, it.node_class.as_ref().map(|class| class.has_raid0));
        let start = |it: &Self| it.origin().at(0..0).host_offset();
        self.target.variant.as_ref().map(ToString::to_string) == other.target.variant.as_ref().map(ToString::to_string)
            && self.spelling() == other.spelling()
            && context(self) == context(other)
            && start(self) == start(other)
    }
}

/// Flags win over what a document's context says, but cannot make it user data for another OS.
fn overridden(target: Target, flags: &Target) -> Target {
    match target.os {
        Some(Os::Bottlerocket) => Target { os: target.os, ..flags.clone() }.over(target),
        Some(_) => {
            let version = flags.version.filter(|version| version.is_date()).or(target.version);
            Target {
                via: flags.via.or(target.via),
                version,
                kubernetes: flags.kubernetes.or(target.kubernetes),
                ..target
            }
        }
        None => {
            Target { os: flags.os.filter(|os| *os != Os::Bottlerocket), variant: None, ..flags.clone() }.over(target)
        }
    }
}
