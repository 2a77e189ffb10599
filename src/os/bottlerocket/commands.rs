//! The bootstrap commands that bootdata adds.

use crate::document::Node;
use crate::secret::Text;
use crate::source::Origin;

/// Adds a call of `apiclient` that runs at every boot, and whose failure stops the boot.
/// Returns false if the name is taken, or if the group is malformed.
pub fn add_essential(
    settings: &mut Node,
    name: &str,
    arguments: impl IntoIterator<Item = Text>,
    origin: &Origin,
) -> bool {
    let Some(group) = settings.open("bootstrap-commands", origin).filter(|group| group.get(name).is_none()) else {
        return false;
    };
    let words = ["apiclient".into()].into_iter().chain(arguments).map(|word: Text| Node::new_text(word, origin));
    let entries = [
        ("commands", Node::new_list([Node::new_list(words, origin)], origin)),
        ("mode", Node::new_text("always", origin)),
        ("essential", Node::new_flag(true, origin)),
    ];
    group.set(name, Node::new_table(entries, origin));
    true
}
