//! What the evaluation of Terraform has found out: where each text goes, and what each place gets.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::own_calls::OwnCall;
use super::text::Text;

use crate::base::limits::USES;
use crate::discover::context::DocumentContext;
use crate::discover::{Gap, Recipient};
use crate::report::{Code, Finding};
use crate::source::Origin;

/// The name of a file, and an offset in it.
type Position = (String, usize);

#[derive(Clone, Default)]
pub struct Flows {
    /// By the expression that spells or reads each text. A text that is only a part of another has no use of its own.
    uses: BTreeMap<Position, Vec<Use>>,
    /// By the key of each argument that may hold user data.
    arguments: HashMap<Position, Argument>,
    pub groups: Vec<Group>,
    pub gaps: Vec<Gap>,
    pub own_calls: Vec<OwnCall>,
    /// The findings about the owners of nodes, each with the name of the file that has the owner's block.
    pub findings: Vec<(String, Finding)>,
}

/// One text with its values, at one place that takes it.
#[derive(Clone)]
pub struct Use {
    pub text: Rc<Text>,
    /// It is `None` if nothing is seen to take the text.
    pub context: Option<DocumentContext>,
    /// The name of the file that has the resource or the module, unless the text goes only to a local or an output.
    pub consumer: Option<String>,
}

#[derive(Clone)]
pub struct Argument {
    pub context: DocumentContext,
    /// Whether all that it may be is empty, or is checked where it is written.
    pub is_covered: bool,
    pub has_text: bool,
}

/// A node group or a node class in which no user data is seen.
#[derive(Clone)]
pub struct Group {
    pub origin: Origin,
    pub context: DocumentContext,
    /// The argument that may still give it some.
    pub unread: Option<Origin>,
    pub consumer: String,
}

fn position(origin: &Origin) -> Position {
    (origin.file_name().to_owned(), origin.host_offset().unwrap_or_default())
}

impl Use {
    /// Of the uses of one text, only those count that say the most.
    fn rank(&self) -> (bool, bool, bool) {
        let is_passed_on = self.context.as_ref().is_some_and(|context| !context.is_dropped);
        (self.context.is_some(), self.consumer.is_some(), is_passed_on)
    }

    fn add_recipients_of(&mut self, same: &Self) {
        let places = |it: &Self| {
            let values = it.text.versions.iter().flat_map(|version| version.filled_values());
            Vec::from_iter(values.map(|value| position(&Origin::whole(value).at(0..0))))
        };
        let shares_values = !Rc::ptr_eq(&self.text, &same.text) && places(self) != places(same);
        if let Some((own, theirs)) = self.context.as_mut().zip(same.context.as_ref()) {
            let recipients = theirs
                .recipients
                .iter()
                .map(|it| Recipient { shares_values: shares_values || it.shares_values, ..it.clone() });
            Recipient::add_all(&mut own.recipients, &Vec::from_iter(recipients));
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| it.text.versions.iter().map(|it| (it.name(), it.text())));
        (Rc::ptr_eq(&self.text, &other.text) || own.eq(others))
            && self.context.as_ref().zip(other.context.as_ref()).is_none_or(|(a, b)| a.is_same_as(b))
    }
}

impl Flows {
    pub(super) fn add_use(&mut self, new: Use) {
        let uses = self.uses.entry(position(&new.text.origin)).or_default();
        uses.retain(|old| old.rank() >= new.rank());
        if let Some(old) = uses.iter_mut().find(|old| old.rank() != new.rank() || old.is_same_as(&new)) {
            if old.rank() == new.rank() {
                old.add_recipients_of(&new);
            }
            return;
        }
        if uses.len() < USES {
            return uses.push(new);
        }
        let file = new.consumer.unwrap_or_else(|| new.text.origin.file_name().to_owned());
        let message = format!("a text has more than {USES} different uses, and the later ones are not checked");
        let finding = Finding::new(Code::NotChecked, &Origin::named(&file), message);
        if self.findings.iter().all(|(_, other)| !other.is_repeat_of(&finding)) {
            self.findings.push((file, finding));
        }
    }

    /// Adds the texts that nothing was seen to take.
    pub(super) fn add_loose_texts(&mut self, texts: Vec<Rc<Text>>) {
        // An empty value may be what switches the text off.
        let has_empty_value =
            |text: &Text| text.versions.iter().flat_map(|it| it.filled_values()).any(|it| it.text().is_empty());
        for text in texts.into_iter().filter(|text| !has_empty_value(text)) {
            self.add_use(Use { text, context: None, consumer: None });
        }
        let outer_texts = Vec::from_iter(self.uses.values().flatten().map(|it| Rc::clone(&it.text)));
        for outer in outer_texts {
            let (name, start) = position(&outer.origin);
            let inside = (name.clone(), start + 1)..(name, start + outer.origin.span().len().max(1));
            for ((_, offset), uses) in self.uses.range_mut(inside) {
                let is_in_outer = |it: &Use| {
                    outer.versions.iter().any(|text| text.covers(&(*offset..offset + it.text.origin.span().len())))
                };
                uses.retain(|it| it.context.is_some() || it.text.file.is_some() || !is_in_outer(it));
            }
        }
    }

    pub(super) fn add_argument(&mut self, key: &Origin, new: Argument) {
        self.merge_argument(position(key), new);
    }

    fn merge_argument(&mut self, key: Position, new: Argument) {
        let (is_covered, has_text, recipients) = (new.is_covered, new.has_text, new.context.recipients.clone());
        let argument = self.arguments.entry(key).or_insert(new);
        Recipient::add_all(&mut argument.context.recipients, &recipients);
        argument.is_covered &= is_covered;
        argument.has_text |= has_text;
    }

    /// A default that is user data is checked where it is written, so an argument that takes it needs no warning.
    pub(super) fn accept_defaults_with_text(&mut self, with_defaults: &Self) {
        for (key, argument) in &mut self.arguments {
            argument.is_covered |= with_defaults.arguments.get(key).is_some_and(|it| it.is_covered && it.has_text);
        }
    }

    pub(super) fn extend(&mut self, other: Self) {
        for (key, uses) in other.uses {
            self.uses.entry(key).or_default();
            uses.into_iter().for_each(|it| self.add_use(it));
        }
        other.arguments.into_iter().for_each(|(key, argument)| self.merge_argument(key, argument));
        self.groups.extend(other.groups);
        self.gaps.extend(other.gaps);
        self.own_calls.extend(other.own_calls);
        self.findings.extend(other.findings);
    }

    /// The uses of the text that the expression at `origin` gives, unless that was never evaluated.
    pub fn uses_of(&self, origin: &Origin) -> Option<&[Use]> {
        self.uses.get(&position(origin)).map(Vec::as_slice)
    }

    /// The uses of each text that the file `name` has or takes.
    pub fn uses_around(&self, name: &str) -> impl Iterator<Item = &[Use]> {
        let is_around = move |((file, _), uses): &(&Position, &Vec<Use>)| {
            file == name || uses.iter().any(|it| it.consumer.as_deref() == Some(name))
        };
        self.uses.iter().filter(is_around).map(|(_, uses)| uses.as_slice())
    }

    pub fn argument(&self, key: &Origin) -> Option<&Argument> {
        self.arguments.get(&position(key))
    }
}
