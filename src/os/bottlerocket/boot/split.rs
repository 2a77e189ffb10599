//! Divides settings between two documents that the OS merges key by key.

use crate::document::Node;
use crate::model::settings::{self, Entry};
use crate::resolve::InlineSecrets;
use crate::secret::Text;

/// Moves the units that `is_wanted` picks out of `settings` into a document of their own. It is
/// shown each unit, and the same one in `other` if that has it.
///
/// A unit is what must stay together: a value; a list, which the OS replaces whole; or a named
/// table such as a container or a static pod, which the OS sets up as soon as it sees any of it.
pub fn take(settings: &mut Node, other: Option<&Node>, is_wanted: &impl Fn(&Node, Option<&Node>) -> bool) -> Node {
    take_from(settings, Some(settings::root()), other, is_wanted)
}

/// Moves the units that hold a secret which does not stay `inline`.
pub fn take_secrets(settings: &mut Node, inline: InlineSecrets) -> Node {
    take(settings, None, &|unit, _| {
        let mut is_withheld = false;
        unit.walk(&mut |node| {
            is_withheld |= node.text().is_some_and(Text::is_secret) && !inline.includes(&node.origin)
        });
        is_withheld
    })
}

fn take_from(
    node: &mut Node,
    entry: Option<&Entry>,
    other: Option<&Node>,
    is_wanted: &impl Fn(&Node, Option<&Node>) -> bool,
) -> Node {
    let mut taken = Node::new_table([], &node.origin);
    let Some(table) = node.table_mut() else { return taken };
    table.retain(|key, inner| {
        let other = other.and_then(|other| other.get(key));
        let is_named_by_user = entry.is_some_and(|entry| entry.field(key).is_none());
        if inner.table().is_none() || is_named_by_user {
            let is_wanted = is_wanted(inner, other);
            if is_wanted {
                taken.set(key, inner.clone());
            }
            return !is_wanted;
        }
        let part = take_from(inner, entry.and_then(|entry| entry.child(key)), other, is_wanted);
        if !part.has_entries() {
            return true;
        }
        taken.set(key, part);
        inner.has_entries()
    });
    taken
}
