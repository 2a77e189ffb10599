//! The expressions whose results decide what a member's nodes get.

use crate::base::{outline, pattern};
use crate::commands::diff::values::{Effect, Entry, Visibility};
use crate::source::tags::{self, TemplateSyntax};

/// One place where a member uses the result of an expression.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Usage {
    pub expression: String,
    /// Whether it is a string that may be the path of a file, and no expression.
    pub is_path: bool,
    /// What another result does to the nodes.
    pub effect: Effect,
    pub visibility: Visibility,
}

impl Usage {
    /// A usage of which neither the effect nor the secrecy is known.
    pub fn uncertain(expression: &str) -> Self {
        Self {
            expression: expression.to_owned(),
            is_path: false,
            effect: Effect::Uncertain,
            visibility: Visibility::Withheld,
        }
    }

    /// An uncertain usage for each tag of a template.
    pub fn of_tags(template: &str) -> Vec<Self> {
        tags::scan(template, TemplateSyntax::Any).into_iter().map(|tag| Self::uncertain(&template[tag.range])).collect()
    }

    pub fn all_in(key: &str, entry: &Entry) -> Vec<Self> {
        if entry.effect == Effect::Unjudged {
            return Vec::new();
        }
        let (effect, visibility) = (entry.effect, entry.visibility);
        let mut usages = Vec::new();
        let usage = |expression| Self { expression, is_path: false, effect, visibility };
        for text in entry.outlines() {
            usages.extend(outline::expressions(&text).into_iter().map(usage));
            if pattern(r"^\S+$").is_match(&text) {
                usages.push(Self { is_path: true, ..usage(outline::replaced(&text, str::to_owned)) });
            }
        }
        usages.extend(outline::expressions(key).into_iter().map(usage));
        usages
    }

    /// The usage of a name in the expression. Only if that is all of it does another value give another result.
    pub fn of_part(&self, name: &str) -> Self {
        let inside = self.expression.trim_matches(|c: char| "${}~".contains(c) || c.is_whitespace());
        let is_whole = ["", "jsonencode", "tostring", "base64encode", "base64gzip"]
            .iter()
            .any(|function| inside.strip_prefix(function).is_some_and(|rest| rest.trim_matches(['(', ')']) == name));
        if is_whole { self.clone() } else { self.indirect() }
    }

    pub fn indirect(&self) -> Self {
        let (effect, visibility) = (self.effect.min(Effect::Uncertain), self.visibility.min(Visibility::Hidden));
        Self { effect, visibility, ..self.clone() }
    }

    /// A value that may be shown by itself is shown only if the place of its use is.
    pub fn visibility_of(&self, own: Visibility) -> Visibility {
        if own == Visibility::Shown {
            self.visibility
        } else if self.visibility > Visibility::Shown {
            own.max(self.visibility)
        } else {
            own
        }
    }
}
