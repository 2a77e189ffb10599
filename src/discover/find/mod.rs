//! Finds user data in the files where people keep it. Nothing in them is run.
//!
//! Each reader takes the strings out of its format, and gives them back to [`Finder::search_text`]. So a document is
//! found however it is nested, such as TOML in an EC2NodeClass in a heredoc, and still knows its place in the file.

mod hcl;
mod plan;
pub mod recognise;
mod shell;
mod surroundings;
mod tree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;

pub use self::plan::is_plan;
use self::surroundings::AncestorKeys;
pub use self::surroundings::{DocumentContext, NODE_CLASS};
use super::{Content, UserData};
use crate::base::limits::{ENCODINGS, VERSION_BYTES, VERSIONS, in_mib};
use crate::model::{Os, Target};
use crate::report::{Code, Finding, Findings};
use crate::source::holes;
pub use crate::source::tags::TemplateSyntax;
use crate::source::versions::Template;
use crate::source::{Origin, Place, SourceFile};

const TEMPLATE_EXTENSIONS: [&str; 9] =
    ["tftpl", "tpl", "tmpl", "j2", "jinja", "jinja2", "gotmpl", "template", "envsubst"];

/// What holds a document.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Spec,
    Fleet,
    UserData,
    Template,
    Hcl,
    TerraformPlan,
    NodeClass,
    Eksctl,
    Yaml,
    Shell,
}

impl Kind {
    /// The kind of the documents in a file, as far as its name says.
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

    /// Programs depend on these names, so none may change.
    pub fn name(self) -> &'static str {
        match self {
            Self::Spec => "spec",
            Self::Fleet => "fleet",
            Self::UserData => "user-data",
            Self::Template => "template",
            Self::Hcl => "hcl",
            Self::TerraformPlan => "terraform-plan",
            Self::NodeClass => "ec2nodeclass",
            Self::Eksctl => "eksctl",
            Self::Yaml => "yaml",
            Self::Shell => "shell",
        }
    }
}

/// One document of user data in a file.
pub struct Found {
    /// The document as a whole.
    pub origin: Origin,
    pub line: usize,
    pub kind: Kind,
    pub name: Option<String>,
    /// One text for each way through its conditions. There is none if it cannot be checked.
    pub versions: Vec<UserData>,
    /// What was found about it on the way.
    pub findings: Vec<Finding>,
}

/// A call of `file` or `templatefile`.
pub struct Reference {
    /// This is `None` if the path is computed.
    pub path: Option<PathBuf>,
    pub is_template: bool,
    pub origin: Origin,
    pub surroundings: DocumentContext,
}

#[derive(Default)]
pub struct Contents {
    /// The documents, by the number of their resource in a plan and by their offset in the file.
    documents: IndexMap<(usize, Option<usize>), Found>,
    pub references: Vec<Reference>,
}

impl Contents {
    pub fn into_parts(self) -> (Vec<Found>, Vec<Reference>) {
        (self.documents.into_values().collect(), self.references)
    }
}

/// How a file is searched.
pub struct Search<'a> {
    pub kind: Kind,
    pub syntax: TemplateSyntax,
    /// What the call that reads the file says about it.
    pub surroundings: &'a DocumentContext,
    /// Whether the user named this file, and so expects to hear what is in it.
    pub is_named: bool,
}

pub fn search(file: SourceFile, search: &Search<'_>, findings: &mut Findings) -> Contents {
    let file = Arc::new(file);
    let Search { kind, syntax, surroundings, is_named } = *search;
    let found = Contents::default();
    let mut finder =
        Finder { kind, is_named, findings, found, skipped: HashSet::new(), resource: 0, depth: 0, bytes: 0 };
    match kind {
        Kind::Hcl => finder.search_hcl(&file),
        Kind::Shell => finder.search_script(&file, surroundings),
        Kind::Yaml if is_plan(file.text()) => {
            (finder.kind, finder.is_named) = (Kind::TerraformPlan, false);
            finder.search_plan(&file);
        }
        _ => finder.search_template(&file, &[syntax], surroundings),
    }
    finder.found
}

struct Finder<'a> {
    kind: Kind,
    is_named: bool,
    findings: &'a mut Findings,
    found: Contents,
    /// The strings that were reported already, or that are for another OS.
    skipped: HashSet<Place>,
    /// Counts the values of a plan, whose documents have no offsets to tell them apart.
    resource: usize,
    /// How many texts the current one is inside, with itself.
    depth: usize,
    /// The size of all versions of templates so far.
    bytes: usize,
}

impl Finder<'_> {
    /// Searches each version of a text that is expanded by each of `syntaxes` in turn.
    fn search_template(&mut self, file: &Arc<SourceFile>, syntaxes: &[TemplateSyntax], surroundings: &DocumentContext) {
        let Some((syntax, later)) = syntaxes.split_first() else { return self.search_text(file, surroundings) };
        let (template, earlier) = (Template::new(file, *syntax), self.found.documents.len());
        for version in template.versions() {
            if self.bytes > VERSION_BYTES {
                return;
            }
            self.bytes += version.text().len();
            if self.bytes > VERSION_BYTES {
                let message = format!("the branches of the templates in a file may come to {}", in_mib(VERSION_BYTES));
                self.findings.add(Code::PastLimit, &Origin::whole(file), message);
            }
            self.search_template(&version, later, surroundings);
        }
        if !template.is_covered && self.found.documents.len() > earlier {
            let message = format!("only {VERSIONS} of the ways through this template's conditions are checked");
            self.findings.add(Code::NotChecked, &Origin::whole(file), message);
        }
    }

    /// Finds out what a text is, and adds it or searches in it.
    fn search_text(&mut self, file: &Arc<SourceFile>, surroundings: &DocumentContext) {
        let (text, whole) = (file.text(), Origin::whole(file));
        self.depth += 1;
        let stated = self.stated_os(text, surroundings);
        let is_toml = recognise::starts_as_toml(text);
        if self.depth > ENCODINGS {
            self.findings.add(Code::PastLimit, &whole, format!("this is inside more than {ENCODINGS} other documents"));
        } else if holes::is_only_holes(text) {
            if stated.is_some() {
                self.add_unchecked("all of it is filled in later", &whole, surroundings);
            }
        } else if stated.is_some() || is_toml {
            let toml = holes::for_toml(file);
            let is_named = surroundings.is_named_as_user_data && recognise::has_settings_line(toml.text());
            // An empty string is the usual way to add nothing.
            let is_stated = stated.is_some() && (!text.trim().is_empty() || (self.is_named && self.kind == Kind::Yaml));
            if is_stated || is_named || recognise::is_settings(toml.text()) {
                self.add_text(toml, Os::Bottlerocket, surroundings);
            } else if text.contains("<<") {
                self.search_script(file, surroundings);
            }
        } else if !recognise::has_sign(text.as_bytes()) || recognise::is_cloud_config(text) {
        } else if recognise::is_node_config(text) {
            self.add_text(holes::for_yaml(file), Os::Al2023, surroundings);
        } else if recognise::is_script(text) {
            self.search_script(file, surroundings);
        } else if !super::is_mime(text) {
            self.search_yaml(file, surroundings);
        }
        self.depth -= 1;
    }

    fn add_text(&mut self, file: SourceFile, os: Os, surroundings: &DocumentContext) {
        let file = Arc::new(file);
        let target = Target { os: Some(os), ..Target::default() }.over(surroundings.target.clone());
        let target = Target { version: target.version.filter(|_| os == Os::Bottlerocket), ..target };
        self.add(
            Content::Text(Arc::clone(&file)),
            &Origin::whole(&file),
            &DocumentContext { target, ..surroundings.clone() },
        );
    }

    fn add(&mut self, content: Content, origin: &Origin, surroundings: &DocumentContext) {
        let DocumentContext { target, node_class, .. } = surroundings.clone();
        let start = match &content {
            Content::Text(file) => Origin::whole(file).at(0..0),
            Content::Settings(settings) => settings.origin.clone(),
        };
        let version = UserData { content, compressed: None, target, node_class };
        let found = Found {
            origin: origin.clone(),
            line: start.position().map_or(1, |(line, _)| line),
            kind: self.kind_of(origin, surroundings),
            name: surroundings.name.as_deref().map(holes::shown),
            versions: Vec::new(),
            findings: Vec::new(),
        };
        let document = match self.found.documents.entry((self.resource, origin.host_offset())) {
            Entry::Occupied(known) if !known.get().versions.is_empty() => known.into_mut(),
            entry => entry.insert_entry(found).into_mut(),
        };
        if document.versions.len() < VERSIONS && !document.versions.iter().any(|other| other.is_same_as(&version)) {
            document.versions.push(version);
        }
    }

    fn add_unchecked(&mut self, reason: &str, origin: &Origin, surroundings: &DocumentContext) {
        let found =
            Found { kind: self.kind_of(origin, surroundings), ..Found::unchecked(reason, origin, surroundings) };
        self.found.documents.entry((self.resource, origin.host_offset())).or_insert(found);
    }

    fn kind_of(&self, origin: &Origin, surroundings: &DocumentContext) -> Kind {
        match self.kind {
            Kind::Yaml if origin.host_offset().is_none() => Kind::UserData,
            Kind::Yaml => surroundings.kind.unwrap_or(Kind::Yaml),
            other => other,
        }
    }
}

impl Found {
    /// A document of which nothing is known yet.
    pub fn unchecked(reason: &str, origin: &Origin, surroundings: &DocumentContext) -> Self {
        Self {
            origin: origin.clone(),
            line: origin.position().map_or(1, |(line, _)| line),
            kind: Kind::Hcl,
            name: surroundings.name.as_deref().map(holes::shown),
            versions: Vec::new(),
            findings: vec![Finding::new(Code::NotChecked, origin, format!("this user data is not checked: {reason}"))],
        }
    }
}

/// A template with all its conditions true, as TOML.
pub fn as_toml(text: &str) -> String {
    let template = Template::new(&Arc::new(SourceFile::new("", text)), TemplateSyntax::Any);
    template.versions().next().map(|version| holes::for_toml(&version).text().to_owned()).unwrap_or_default()
}

fn is_worth_reading(text: &str, trail: &AncestorKeys<'_>) -> bool {
    recognise::has_sign(text.as_bytes()) || ["userData", "bootstrap_extra_args"].contains(&trail.key())
}
