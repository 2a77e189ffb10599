//! All that is compared of one member.

use strum::VariantArray;

use super::context::{Context, ContextReader};
use super::finished::{FinishedValues, outline_of};
use super::side::{Member, PartContent};
use super::values::{Effect, Entry, Values, Visibility};
use crate::base::outline;
use crate::discover::{HostFormat, Packing, UserData};
use crate::inspect;
use crate::model::{Os, Via};
use crate::os::bottlerocket;
use crate::report::Findings;
use crate::secret::Text;

pub struct Snapshot<'a> {
    pub member: &'a Member,
    /// It is `None` if the user data cannot be parsed.
    pub values: Option<Values>,
    /// The outline of each text of its user data. They hold secrets.
    pub texts: Vec<String>,
    pub packing: Packing,
    pub context: Context,
}

/// The members of one side, and what reads their contexts.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    pub all: &'a [Member],
    pub reader: &'a ContextReader<'a>,
}

impl<'a> Snapshot<'a> {
    /// `other` is the member that it is compared with.
    pub fn new(member: &'a Member, other: Option<&Member>, side: Members<'_>) -> Self {
        let Some(spec) = member.spec() else { return Self::of_finished(member, side) };
        let is_in_fleet = |it: &Member| it.first().host == HostFormat::Fleet;
        let values = if other.is_some_and(|it| it.spec().is_none()) && spec.target.os() != Os::Bottlerocket {
            as_finished(&spec.texts, &spec.secrets())
        } else {
            spec.values()
        };
        let of_spec = spec.context(side.reader.files, is_in_fleet(member) && other.is_some_and(is_in_fleet));
        let context = side.reader.around_spec(member, spec.templates(), of_spec);
        Self { member, values: Some(values), texts: spec.texts.clone(), packing: spec.packing(), context }
    }

    fn of_finished(member: &'a Member, side: Members<'_>) -> Self {
        let mut finished = FinishedValues::default();
        let is_parsed = documents(member).all(|versions| finished.add(versions));
        let texts: Vec<String> = documents(member).flatten().filter_map(outline_of).collect();
        let context = side.reader.read(member, &finished.values, &texts, side.all);
        let mut packing = member.first().holder.packing.clone();
        if context.has_gzip_call {
            packing.layers.insert(0, "gzip");
        }
        Self { member, values: is_parsed.then_some(finished.values), texts, packing, context }
    }

    /// Its user data as one value.
    pub fn whole_text(&self) -> Values {
        let mut values = Values::default();
        for text in &self.texts {
            values.insert("user-data".to_owned(), Entry::of_text(text, Effect::Replaces, Visibility::Withheld));
        }
        values
    }

    /// Whether the texts are equal, apart from the expressions in them. It is asked only if no value differs.
    ///
    /// Where a value was read on one side only, or a tool writes the text, it is enough that both sides have the form that
    /// bootdata writes.
    pub fn has_same_text(&self, other: &Self, has_unread_values: bool) -> bool {
        let known_parts =
            |side: &Self| Vec::from_iter(side.texts.iter().map(|text| outline::replaced(text, |_| "\0".to_owned())));
        let is_mixed = self.member.spec().is_some() != other.member.spec().is_some();
        let fits = |(ours, theirs): (&String, &String)| outline::may_be_equal(ours, theirs);
        match [self, other].map(|side| side.texts.is_empty() && documents(side.member).next().is_some()) {
            _ if known_parts(self) == known_parts(other) => true,
            [false, false] if !(is_mixed && has_unread_values) => false,
            _ => {
                (self.is_canonical() && other.is_canonical())
                    || (self.texts.len() == other.texts.len() && self.texts.iter().zip(&other.texts).all(fits))
            }
        }
    }

    fn is_canonical(&self) -> bool {
        let is_canonical = |user_data: &UserData| {
            let parsed = inspect::bottlerocket::read(user_data, &mut Findings::default());
            let settings = parsed.and_then(|it| {
                Some(inspect::bottlerocket::resolve(it.root.get("settings")?, &mut Findings::default()))
            });
            let as_written =
                |via: &Via| Some(bottlerocket::write::user_data(settings.as_ref()?, *via, Text::exposed_or_named));
            outline_of(user_data)
                .is_none_or(|text| Via::VARIANTS.iter().any(|via| as_written(via).as_ref() == Some(&text)))
        };
        documents(self.member).flatten().all(is_canonical)
    }
}

/// The versions of each document of finished user data.
fn documents(member: &Member) -> impl Iterator<Item = &[UserData]> {
    member
        .parts()
        .filter_map(|part| if let PartContent::UserData(versions) = &part.content { Some(&versions[..]) } else { None })
}

/// The output of a spec, under the keys that it has as finished user data. Its text no longer says what is secret.
fn as_finished(texts: &[String], secrets: &[String]) -> Values {
    let mut finished = FinishedValues::default();
    texts.iter().take(1).for_each(|text| finished.add_text(text));
    for entry in finished.values.entries.values_mut() {
        if entry.outlines().any(|text| outline::has_marker(&text) || secrets.iter().any(|secret| text.contains(secret)))
        {
            entry.visibility = Visibility::Secret;
        }
    }
    finished.values
}
