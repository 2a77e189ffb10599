//! Shows a fault in a value that a template printed in the file that sets its variable.

use std::sync::Arc;

use super::variables::VariableSet;
use crate::base::pattern;
use crate::document::Node;
use crate::report::{Code, Finding, Severity};
use crate::source::Origin;

/// These are about the template's own text, even where they point at a tag.
const ABOUT_TEMPLATE: [Code; 5] =
    [Code::Template, Code::UndefinedVariable, Code::TomlSyntax, Code::PastLimit, Code::TextCondition];

/// Where the variables of a spec are set.
#[derive(Default)]
pub struct VariablePlaces {
    /// The files and tables, lowest first.
    pub sets: Vec<Arc<VariableSet>>,
    /// The names of the variables that override them all.
    pub flags: Vec<String>,
}

pub fn relocate(finding: &mut Finding, VariablePlaces { sets, flags }: &VariablePlaces) {
    let origin = finding.origin().clone();
    if sets.is_empty()
        || !origin.is_in_template()
        || finding.severity() == Severity::Note
        || ABOUT_TEMPLATE.iter().any(|it| finding.is(*it))
    {
        return;
    }
    let tags = pattern(r"\{\{-?\s*([A-Za-z_][\w.]*)");
    let printed: Vec<&str> =
        tags.captures_iter(origin.expose_spelling()).filter_map(|it| Some(it.get(1)?.as_str())).collect();
    let place = |name: &&str| {
        let path = source_of(name, &origin)?;
        let parts: Vec<&str> = path.split('.').collect();
        let in_set =
            |set: &Arc<VariableSet>| Some(narrow(follow(set.places.as_ref()?, &parts)?, &origin).with_values_masked());
        if flags.iter().any(|flag| flag == parts[0]) {
            return None;
        }
        let place = sets.iter().rev().find_map(in_set)?;
        Some((place, path))
    };
    match &printed.iter().filter_map(place).collect::<Vec<_>>()[..] {
        [(place, name)] if printed.len() == 1 => {
            finding.append(&format!(" (from the variable `{name}`)"));
            finding.move_to(place, "it is printed here");
        }
        places => {
            for (place, _) in places {
                finding.also(place, "a part of it is set here");
            }
        }
    }
}

/// The variable that `name` is, or that a loop takes it from. `None` if the template assigns it itself.
fn source_of(name: &str, origin: &Origin) -> Option<String> {
    let (first, above) = (name.split('.').next()?, &origin.expose_file()[..origin.offset()?]);
    let binding = pattern(r"\{%-?\s*(?:set(?:_global)?\s+(\w+)|for\s+(\w+)(?:\s*,\s*(\w+))?\s+in\s+([A-Za-z_][\w.]*))");
    let binds =
        |tag: &regex_lite::Captures<'_>| (1..=3).any(|group| tag.get(group).is_some_and(|it| it.as_str() == first));
    match binding.captures_iter(above).filter(binds).last() {
        Some(tag) => Some(tag.get(4)?.as_str().to_owned()),
        None => Some(name.to_owned()),
    }
}

fn follow<'a>(node: &'a Node<()>, steps: &[impl AsRef<str>]) -> Option<&'a Node<()>> {
    steps.iter().try_fold(node, |node, step| {
        node.get(step.as_ref()).or_else(|| node.list()?.get(step.as_ref().parse::<usize>().ok()?))
    })
}

/// Within a list or a table, finds the item that the finding's key leads to.
fn narrow(variable: &Node<()>, finding: &Origin) -> Origin {
    let steps = finding.key().steps();
    let by_end = (0..steps.len()).find_map(|start| follow(variable, &steps[start..]));
    let found = by_end.or_else(|| steps.iter().find_map(|step| variable.get(step))).unwrap_or(variable);
    if found.table().is_some() || found.list().is_some() { found.origin.on_key() } else { found.origin.clone() }
}
