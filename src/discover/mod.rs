//! Recognises the files that people already have, and finds the user data in them.
//!
//! `check`, `explain`, `probe` and `import` all start here, so they agree on what a file is.

pub mod al2023;
pub mod bottlerocket;
pub mod containerd_files;
pub mod find;
mod other_os;
mod unwrap;
pub mod versions;
pub mod walk;

use std::sync::Arc;

pub use self::other_os::NOT_USER_DATA;
use self::unwrap::Unwrapped;
use mail_parser::{MessagePart, MimeHeaders};

use crate::base::pattern;
use crate::document::Node;
use crate::document::toml::read::top_level_keys;
use crate::load::{Input, LoadOptions, Spec, spec};
use crate::model::{Os, Target};
use crate::os::bottlerocket::node::NodeClass;
use crate::report::Findings;
use crate::resolve::passthrough::CLOUD_CONFIG;
use crate::source::{Origin, SourceFile};

pub enum Ingested {
    Spec(Spec),
    Document(Document),
}

/// A file that is not a spec, with any base64, gzip and other wrapping taken off.
pub struct Document {
    pub kind: Kind,
    /// The file as a whole.
    pub origin: Origin,
    pub content: Unwrapped,
}

/// One document of user data, with what its surroundings say about it.
#[derive(Clone)]
pub struct UserData {
    pub content: Content,
    /// Its size in gzip, if it is compressed.
    pub compressed: Option<usize>,
    pub target: Target,
    /// The EC2NodeClass that holds it, if one does.
    pub node_class: Option<NodeClass>,
}

#[derive(Clone)]
pub enum Content {
    /// The text, which knows its place in the file that holds it.
    Text(Arc<SourceFile>),
    /// The table `settings`, where a tool makes the text from YAML.
    Settings(Node),
}

impl UserData {
    /// The document as a whole.
    pub fn origin(&self) -> Origin {
        match &self.content {
            Content::Text(file) => Origin::whole(file),
            Content::Settings(settings) => settings.origin.clone(),
        }
    }

    /// Flags win over what the surroundings say, but cannot make it user data for another OS.
    pub fn with_overrides(self, overrides: &Target) -> Self {
        let target = match self.target.os() {
            Os::Bottlerocket => Target { os: self.target.os, ..overrides.clone() }.over(self.target),
            _ => Target { via: overrides.via.or(self.target.via), ..self.target },
        };
        Self { target, ..self }
    }
}

/// What a text is meant to be. It may still have syntax errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    BottlerocketSettings,
    ContainerdConfig,
    /// YAML or JSON with Karpenter's EC2NodeClass resources.
    NodeClasses,
    Mime,
    CloudConfig,
    /// Any other YAML or JSON.
    Yaml,
    Unknown,
}

/// Returns `None` if the file cannot be read, which is reported.
pub fn read(input: &Input, options: &LoadOptions, findings: &mut Findings) -> Option<Ingested> {
    let bytes = input.read_or_report(&*options.system, findings)?;
    let mut while_loading = findings.trial();
    let spec = spec::load(&Input::memory(input.path(), &*bytes), options, &mut while_loading);
    if spec.uses_extensions {
        findings.absorb(while_loading);
        return Some(Ingested::Spec(spec));
    }
    drop((spec, while_loading));
    Document::new(input.name(), &bytes, findings).map(Ingested::Document)
}

impl Document {
    pub fn new(name: String, bytes: &[u8], findings: &mut Findings) -> Option<Self> {
        let origin = Origin::named(name);
        let content = unwrap::unwrap(bytes, &origin, findings)?;
        Some(Self { kind: Kind::of(&content.text), origin, content })
    }

    /// The whole text as user data. It is Bottlerocket's, unless the target or a NodeConfig in it says otherwise.
    pub fn as_user_data(&self, target: &Target) -> UserData {
        let is_al2023 = matches!(self.kind, Kind::Mime | Kind::Yaml) && al2023::has_node_config(&self.content.text);
        let implied = (is_al2023 && target.variant.is_none()).then_some(Os::Al2023);
        UserData {
            content: Content::Text(Arc::new(SourceFile::new(self.origin.file_name(), &self.content.text))),
            compressed: self.content.compressed,
            target: Target { os: target.os.or(implied), ..target.clone() },
            node_class: None,
        }
    }

    /// The user data of each resource in it, or `None` if the document is not one that holds any.
    /// `overrides` win over what the resources say of the target.
    pub fn embedded_user_data(&self, overrides: &Target, findings: &mut Findings) -> Option<Vec<UserData>> {
        if self.kind != Kind::NodeClasses {
            return None;
        }
        let surroundings = &find::DocumentContext::default();
        let search = find::Search {
            kind: find::Kind::Yaml,
            syntax: find::TemplateSyntax::Literal,
            surroundings,
            is_named: true,
        };
        let file = SourceFile::new(self.origin.file_name(), &self.content.text);
        let (documents, _) = find::search(file, &search, findings).into_parts();
        Some(documents.into_iter().flat_map(|found| found.versions).map(|it| it.with_overrides(overrides)).collect())
    }
}

impl Kind {
    fn of(text: &str) -> Self {
        let matches = |sign: &str| pattern(sign).is_match(text);
        let keys = top_level_keys(text);
        let has_key = |name: &str| keys.iter().flatten().any(|key| key == name);
        if has_key("settings") {
            Self::BottlerocketSettings
        } else if has_key("plugins") {
            Self::ContainerdConfig
        } else if keys.is_none() && text.contains(find::NODE_CLASS) && matches(r#"kind"*:*["' ]*EC2NodeClass"#) {
            Self::NodeClasses
        } else if is_mime(text) {
            Self::Mime
        } else if text.trim_start().starts_with(CLOUD_CONFIG) {
            Self::CloudConfig
        } else if keys.is_some() {
            Self::Unknown
        } else if matches(r"(?m)^[ \t]*\[*settings\.") {
            Self::BottlerocketSettings
        } else if matches(r#"(?m)^\s*\{|^["']?[\w-]+["']?:(\s|$)"#) {
            Self::Yaml
        } else if text.contains("[plugins") {
            Self::ContainerdConfig
        } else {
            Self::Unknown
        }
    }
}

fn media_type(part: &MessagePart<'_>) -> Option<String> {
    part.content_type().map(|it| format!("{}/{}", it.ctype(), it.subtype().unwrap_or_default()))
}

fn is_mime(text: &str) -> bool {
    pattern(r"(?i)^\s*(MIME-Version|Content-Type):").is_match(text)
}
