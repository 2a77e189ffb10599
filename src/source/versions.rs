//! Turns a template into texts that can be checked, without running it.
//!
//! An interpolation becomes a [hole](super::holes). A condition or a loop gives one version of the text for each of
//! its branches.

use std::sync::Arc;

use super::holes;
use super::tags::{self, Tag, TagAction, TemplateSyntax};
use super::{Extract, SourceFile};
use crate::base::limits::VERSIONS;

/// A condition or a loop.
struct Choice<'a> {
    /// Choices with the same condition take the same branch.
    condition: &'a str,
    branches: usize,
    /// The branch that is taken if no condition holds.
    otherwise: Option<usize>,
    /// The choice and the branch that it stands in.
    parent: Option<(usize, usize)>,
    /// Whether it defines a text that is printed elsewhere, and so never stands beside the others.
    is_definition: bool,
}

pub struct TemplateVersions {
    file: Arc<SourceFile>,
    tags: Vec<Tag>,
    /// For each version, the branch that each choice takes.
    selections: Vec<Vec<Option<usize>>>,
    /// Whether every branch is in some version.
    pub is_covered: bool,
}

impl TemplateVersions {
    pub fn new(file: &Arc<SourceFile>, syntax: TemplateSyntax) -> Self {
        let tags = tags::scan(file.text(), syntax);
        let mut selections = selections(&choices(file.text(), &tags));
        let is_covered = selections.len() <= VERSIONS;
        selections.truncate(VERSIONS);
        Self { file: Arc::clone(file), tags, selections, is_covered }
    }

    pub fn versions(&self) -> impl ExactSizeIterator<Item = Arc<SourceFile>> {
        self.selections.iter().map(|selection| self.version(selection))
    }

    fn version(&self, selection: &[Option<usize>]) -> Arc<SourceFile> {
        let file = &self.file;
        if self.tags.is_empty() {
            return Arc::clone(file);
        }
        let (mut text, mut at, mut choices) = (Extract::new(file), 0, selection.iter());
        // For each open choice: the branch that it takes, the current one, and whether the text around it is kept.
        let mut open: Vec<(Option<usize>, usize, bool)> = Vec::new();
        let is_kept = |open: &[(Option<usize>, usize, bool)]| {
            open.last().is_none_or(|(taken, current, outside)| *outside && *taken == Some(*current))
        };
        for tag in &self.tags {
            let is_in_text = is_kept(&open);
            if is_in_text {
                text.copy(file, at..tag.extent.start);
            }
            at = tag.extent.end;
            match tag.action {
                TagAction::Print if is_in_text => {
                    text.replace(file, tag.range.clone(), &holes::marker(file.host_offset(tag.range.start)));
                }
                TagAction::Escape(literal) if is_in_text => text.replace(file, tag.range.clone(), literal),
                TagAction::If | TagAction::Define => open.push((choices.next().copied().flatten(), 0, is_in_text)),
                TagAction::ElseIf | TagAction::Else => {
                    open.last_mut().into_iter().for_each(|(_, current, _)| *current += 1)
                }
                TagAction::End => open.truncate(open.len().saturating_sub(1)),
                TagAction::Print | TagAction::Escape(_) | TagAction::Nothing => {}
            }
        }
        if is_kept(&open) {
            text.copy(file, at..file.text().len());
        }
        Arc::new(text.finish())
    }
}

fn choices<'a>(text: &'a str, tags: &[Tag]) -> Vec<Choice<'a>> {
    let (mut choices, mut open): (Vec<Choice<'_>>, Vec<usize>) = Default::default();
    for tag in tags {
        match (tag.action, open.last().copied()) {
            (TagAction::If | TagAction::Define, outer) => {
                let parent = outer.map(|outer| (outer, choices[outer].branches - 1));
                let condition = text[tag.range.clone()].trim_matches(|c| "{}%~- ".contains(c));
                open.push(choices.len());
                let is_definition = tag.action == TagAction::Define;
                choices.push(Choice { condition, branches: 1, otherwise: None, parent, is_definition });
            }
            (TagAction::ElseIf | TagAction::Else, Some(index)) => {
                let choice = &mut choices[index];
                choice.otherwise = (tag.action == TagAction::Else).then_some(choice.branches);
                choice.branches += 1;
            }
            (TagAction::End, Some(_)) => open.truncate(open.len() - 1),
            _ => {}
        }
    }
    choices
}

/// All conditions true, all false, and then each branch with as few others as it can have.
/// It stops at one more than the limit.
fn selections(choices: &[Choice<'_>]) -> Vec<Vec<Option<usize>>> {
    let none: Vec<Option<usize>> = choices.iter().map(|choice| choice.otherwise).collect();
    let all = choices.iter().map(|choice| (!choice.is_definition).then_some(0)).collect();
    let only = |branch: (usize, usize)| {
        let mut selection = none.clone();
        for (index, branch) in std::iter::successors(Some(branch), |(index, _)| choices[*index].parent).take(VERSIONS) {
            let alike = selection.iter_mut().zip(choices).filter(|(_, it)| it.condition == choices[index].condition);
            alike.for_each(|(taken, _)| *taken = Some(branch));
        }
        selection
    };
    let branches =
        choices.iter().enumerate().flat_map(|(index, it)| (0..it.branches).map(move |branch| (index, branch)));
    let mut selections = indexmap::IndexSet::from([all, none.clone()]);
    for branch in branches.take(16 * VERSIONS) {
        if selections.len() <= VERSIONS {
            selections.insert(only(branch));
        }
    }
    selections.into_iter().collect()
}
