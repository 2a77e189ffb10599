//! One reader for each host format.
//!
//! A reader takes the strings out of its format, and gives them back to [`Finder::search_text`] with their context. So a
//! document is found however it is nested, such as TOML in an EC2NodeClass in a heredoc, and still knows its place in
//! the file.

mod cloudformation;
mod entries;
mod hcl;
mod kustomize;
mod node_groups;
mod plan;
mod shell;
mod texts;
mod yaml;

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

pub use self::entries::not_checked;
use self::entries::not_checked_because;
pub use self::kustomize::{INCLUDES, PATCHES, kustomization_in};
pub use self::plan::{AFTER_APPLY, PlanSide, REPLACED, is_plan, read_stream, starts_as_plan};
use super::context::DocumentContext;
use super::helm::Chart;
use super::terraform::Stack;
use super::{Content, DiscoverOptions, Discovery, Document, Holder, HostFormat};
use crate::base::HostSystem;
use crate::base::limits::{VERSION_BYTES, VERSIONS, in_mib};
use crate::document::TextFormat;
use crate::report::{Code, Finding};
use crate::source::tags::TemplateSyntax;
use crate::source::template::with_holes;
use crate::source::{Origin, Place, SourceFile};

/// Tells a document from the others of a search: the number of its scope, its file, and its offset there.
type DocumentKey = (usize, String, Option<usize>);

/// Searches one file, and the files that it refers to.
pub struct Finder<'a> {
    system: &'a dyn HostSystem,
    /// The format of the file that is being searched.
    host: HostFormat,
    options: DiscoverOptions,
    stack: &'a Stack<'a>,
    /// Whether the defaults that a caller may override are filled in, such as those of a chart.
    uses_defaults: bool,
    /// What stands around the text that is being searched.
    holder: Holder,
    documents: IndexMap<DocumentKey, Document>,
    /// All else that is found.
    found: Discovery,
    /// How often a document or a version of one was added, so that a reader can tell whether a text gave any.
    additions: usize,
    /// The document that was added to last.
    latest: DocumentKey,
    /// The node groups that have user data in some version of a template.
    filled_groups: HashSet<DocumentKey>,
    /// The findings that count only if every version of the templates around them has them, each with its document.
    tentative: Vec<(DocumentKey, Finding)>,
    /// The values that were reported already, or are known to be no user data.
    skipped: HashSet<Place>,
    /// Each value of a plan and each call of `file` has a scope of its own, since offsets do not tell those apart.
    scope: usize,
    /// How many texts the current one is inside, with itself.
    depth: usize,
    /// The size of all versions of templates so far.
    bytes: usize,
}

impl<'a> Finder<'a> {
    pub fn new(
        system: &'a dyn HostSystem,
        stack: &'a Stack<'a>,
        options: DiscoverOptions,
        uses_defaults: bool,
    ) -> Self {
        let (documents, found, filled_groups, tentative, skipped) = Default::default();
        Self {
            system,
            host: HostFormat::UserData,
            options,
            stack,
            uses_defaults,
            holder: Holder::default(),
            documents,
            found,
            additions: 0,
            latest: DocumentKey::default(),
            filled_groups,
            tentative,
            skipped,
            scope: 0,
            depth: 0,
            bytes: 0,
        }
    }

    pub fn search_file(
        &mut self,
        file: SourceFile,
        host: HostFormat,
        syntax: TemplateSyntax,
        context: &DocumentContext,
    ) {
        let (file, outer) = (Arc::new(file), std::mem::replace(&mut self.host, host));
        match host {
            HostFormat::Hcl => self.search_hcl(&file),
            HostFormat::TerraformPlan => self.search_plan(&file),
            HostFormat::Shell if TextFormat::of(file.text()) != TextFormat::Script => {
                self.search_script(&file, context);
                self.add_if_for_node(&file, TextFormat::Script, context);
            }
            _ if syntax == TemplateSyntax::Go
                && !self.options.keeps_expressions
                && let Some(chart) = Chart::of(file.name().as_ref(), self.system, self.uses_defaults) =>
            {
                let template = chart.expand(&file);
                self.search_versions(template.versions(), template.is_covered, &[], context);
                self.found.has_met_default = true;
            }
            _ => self.search_template(&file, &[syntax], context),
        }
        self.host = outer;
    }

    pub fn finish(mut self) -> Discovery {
        for (key, finding) in self.tentative {
            self.documents
                .get_mut(&key)
                .into_iter()
                .for_each(|document| document.add_findings(std::slice::from_ref(&finding)));
        }
        let mut without_user_data = HashSet::new();
        for (_, group) in self.documents.extract_if(.., |key, _| self.filled_groups.contains(key)) {
            if matches!(group.content, Content::Empty) || !group.findings.is_empty() {
                without_user_data.extend(group.name);
            }
        }
        for document in self.documents.values_mut() {
            document.may_be_absent |= document.name.as_ref().is_some_and(|name| without_user_data.contains(name));
        }
        // An argument that only refers to other documents has nothing to report.
        let is_reference = |it: &Document| matches!(it.content, Content::Unknown) && it.findings.is_empty();
        let (references, documents): (Vec<_>, _) = self.documents.into_values().partition(is_reference);
        self.found.related.extend(references);
        Discovery { documents, ..self.found }
    }

    /// Searches each version of a text that is expanded by each of `syntaxes` in turn.
    fn search_template(&mut self, file: &Arc<SourceFile>, syntaxes: &[TemplateSyntax], context: &DocumentContext) {
        let Some((syntax, later)) = syntaxes.split_first() else { return self.search_text(file, context) };
        let template = with_holes(file, *syntax);
        self.holder.templates.push((Arc::clone(file), *syntax));
        self.search_versions(template.versions(), template.is_covered, later, context);
        self.holder.templates.pop();
    }

    /// `is_covered` says whether each branch of the template is in one of `versions`.
    fn search_versions(
        &mut self,
        versions: impl Iterator<Item = Arc<SourceFile>>,
        is_covered: bool,
        later: &[TemplateSyntax],
        context: &DocumentContext,
    ) {
        let (earlier, outer_faults) = (self.documents.len(), std::mem::take(&mut self.tentative));
        // Which conditions go together is not known. One may choose the image, and another the text.
        let mut common: Option<Vec<(DocumentKey, Finding)>> = None;
        let mut has_blank_version = false;
        for version in versions {
            if self.bytes > VERSION_BYTES {
                break;
            }
            self.bytes += version.text().len();
            if self.bytes > VERSION_BYTES {
                let message = format!("the branches of the templates in a file may come to {}", in_mib(VERSION_BYTES));
                self.add_unknown(Finding::new(Code::PastLimit, &Origin::whole(&version), message), context);
            }
            let additions = self.additions;
            self.search_template(&version, later, context);
            let own = std::mem::take(&mut self.tentative);
            if self.additions > additions {
                common.get_or_insert_with(|| own.clone()).retain(|(key, _)| own.iter().any(|(other, _)| other == key));
            } else {
                has_blank_version = true;
            }
        }
        // A branch that leaves out a whole node class leaves no node either.
        for document in self
            .documents
            .values_mut()
            .skip(earlier)
            .filter(|it| it.holder.places.len() <= self.holder.places.len().min(1))
        {
            document.may_be_absent |= has_blank_version;
        }
        self.tentative = [outer_faults, common.unwrap_or_default()].concat();
        if !is_covered
            && self.bytes <= VERSION_BYTES
            && let Some((_, first)) = self.documents.get_index_mut(earlier)
        {
            let message = format!("only {VERSIONS} of the ways through this template's conditions are checked");
            first.findings.push_mut(Finding::new(Code::NotChecked, &first.origin, message)).lower_to_note();
        }
    }
}
