//! Turns the interpolations of an imported template into the variables of a `.tera` spec.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::base::{line_spans, pattern};
use crate::discover::UserData;
use crate::document::{Node, Value};
use crate::secret::Text;
use crate::source::{Origin, SourceFile, holes};

/// What stands before a variable's own name in Terraform and in Helm.
const SCOPES: [&str; 4] = ["var.", "local.", "Values.", "each.value."];

/// The words that Tera does not take for a variable.
const KEYWORDS: [&str; 12] = ["true", "false", "none", "null", "and", "or", "not", "in", "is", "if", "else", "loop"];

/// The holes of one document. It is empty for a document that has none.
#[derive(Default)]
pub struct TemplateVariables {
    file: Option<Arc<SourceFile>>,
    /// For each hole, the first one that prints the same value.
    firsts: BTreeMap<usize, usize>,
    /// The variable for each such first hole, and whether its tag has that name too.
    names: BTreeMap<usize, (String, bool)>,
}

impl TemplateVariables {
    pub fn of(user_data: &UserData) -> Self {
        if !user_data.has_holes() {
            return Self::default();
        }
        let file = Arc::clone(user_data.origin().file());
        let (mut variables, mut by_name) = (Self::default(), IndexMap::new());
        for offset in holes::host_offsets(user_data.spelling()) {
            let written = holes::name(&file, offset);
            let first = written.map_or(offset, |written| *by_name.entry(written).or_insert(offset));
            variables.firsts.insert(offset, first);
            if !variables.names.contains_key(&first) {
                let base =
                    written.map_or_else(|| format!("value_{}", file.host().line_at(offset).0 + 1), variable_name);
                let is_free = |name: &String| variables.names.values().all(|(taken, _)| taken != name);
                let numbered = (2_usize..).map(|number| format!("{base}_{number}"));
                let name = std::iter::once(base.clone()).chain(numbered).find(is_free).unwrap_or_default();
                variables.names.insert(first, (name, written.is_some()));
            }
        }
        Self { file: Some(Arc::clone(&file)), ..variables }
    }

    /// `text` with one marker for all holes that print the same value, so that equal values are equal texts.
    pub fn unify(&self, text: &str) -> String {
        if self.file.is_none() {
            return text.to_owned();
        }
        holes::replaced(text, |offset, is_any| {
            let first = self.firsts.get(&offset).copied().unwrap_or(offset);
            if is_any { holes::any_value(first) } else { holes::marker(first) }
        })
    }

    /// The same for a YAML document, in which a hole without quotes may have any type.
    pub fn unify_yaml(&self, document: &Node) -> Node {
        let mut unified = document.map(&mut |text, origin| {
            let Some(text) = text.public().filter(|text| self.file.is_some() && holes::is_in(text)) else {
                return text.clone();
            };
            let is_bare = |offset: &usize| holes::marker(*offset) == origin.expose_spelling().trim();
            Text::from(
                self.unify(&holes::host_offsets(text).find(is_bare).map_or_else(|| text.to_owned(), holes::any_value)),
            )
        });
        unified.rename_keys(&|key| self.unify(key));
        unified
    }

    /// `text` with the name of its variable for each hole.
    pub fn with_names(&self, text: &str) -> String {
        holes::replaced(text, |offset, _| self.name_at(offset).to_owned())
    }

    fn name_at(&self, offset: usize) -> &str {
        self.firsts.get(&offset).and_then(|first| self.names.get(first)).map_or("", |(name, _)| name)
    }

    pub fn is_in(&self, node: &Node) -> bool {
        self.file.is_some() && node.texts().iter().any(|text| text.expose().is_some_and(holes::is_in))
    }

    pub fn is_only_variables(&self, text: &str) -> bool {
        self.file.is_some() && holes::is_only_holes(text)
    }

    /// The lines that stand for any number of settings.
    pub fn lines_of_many_keys(&self) -> Vec<Origin> {
        let Some(file) = &self.file else { return Vec::new() };
        let lines = line_spans(file.text()).filter(|(_, line)| holes::stands_for_lines(line));
        lines.map(|(range, line)| Origin::whole(file).at(range.start..range.start + line.trim_end().len())).collect()
    }

    /// A hole that is all that stands between two brackets becomes the whole list or table.
    pub fn take_whole_collections(&self, root: &mut Node) {
        let is_any = |node: &&Node| self.file.is_some() && node.expose().is_some_and(holes::is_any_value);
        root.walk_mut(&mut |node| {
            let only = match &node.value {
                Value::List(items) if items.len() == 1 => items.first().filter(is_any),
                Value::Table(table) if table.len() == 1 => table
                    .first()
                    .filter(|(key, value)| value.expose().is_some_and(|it| it.starts_with(*key)))
                    .map(|(_, value)| value)
                    .filter(is_any),
                _ => None,
            };
            // A hole that prints one item, as `jsonencode` does, stays in its list.
            if let Some(only) = only.filter(|only| !self.prints_one_value(only)) {
                *node = only.clone();
            }
        });
    }

    fn prints_one_value(&self, hole: &Node) -> bool {
        let (Some(file), Some(offset)) = (&self.file, hole.origin.host_offset()) else { return false };
        file.host().text()[offset..].trim_start_matches(['$', '{', ' ']).starts_with("jsonencode(")
    }

    /// Says which variables `spec` needs, each with a hint.
    pub fn notes(&self, spec: &str) -> Vec<(String, &'static str)> {
        let (Some(file), used) = (&self.file, self.used_in(spec)) else { return Vec::new() };
        let (named, computed): (Vec<_>, Vec<_>) =
            self.names.iter().filter(|(first, _)| used.contains(first)).partition(|(_, (_, is_named))| *is_named);
        let list: Vec<String> = named.iter().map(|(_, (name, _))| format!("`{name}`")).collect();
        let hint = "save it as a `.tera` file, and set them with `--vars`, or with `vars` in Terraform";
        let of_named = (!list.is_empty())
            .then(|| (format!("this spec is a template with the variables {}", list.join(", ")), hint));
        let of_computed = computed.into_iter().map(|(offset, (name, _))| {
            let line = file.host().line_at(*offset).0 + 1;
            (
                format!("set the variable `{name}` to the value of the expression on line {line}"),
                "save the spec as a `.tera` file",
            )
        });
        of_named.into_iter().chain(of_computed).collect()
    }

    fn used_in(&self, spec: &str) -> BTreeSet<usize> {
        holes::host_offsets(spec).filter_map(|offset| self.firsts.get(&offset).copied()).collect()
    }

    /// `spec` as a template, unless it has no variable.
    pub fn to_tera(&self, spec: &str) -> Option<String> {
        if self.used_in(spec).is_empty() {
            return None;
        }
        let mut text = pattern(r"\{[{%#]").replace_all(spec, "{% raw %}$0{% endraw %}").into_owned();
        for offset in holes::host_offsets(spec).collect::<BTreeSet<_>>() {
            let whole_value = format!("{{{{ {} | toml }}}}", self.name_at(offset));
            text = text.replace(&format!("\"{}\"", holes::any_value(offset)), &whole_value);
        }
        Some(holes::replaced(&text, |offset, _| format!("{{{{ {} }}}}", self.name_at(offset))))
    }
}

/// A name that Tera takes, and that is as near as it can be to the one in the tag.
fn variable_name(written: &str) -> String {
    let name = SCOPES.iter().find_map(|scope| written.strip_prefix(scope)).unwrap_or(written);
    let name = name.trim_start_matches("module.").trim_start_matches("data.").replace(['.', '-'], "_");
    if KEYWORDS.contains(&name.to_ascii_lowercase().as_str()) { format!("{name}_value") } else { name }
}
