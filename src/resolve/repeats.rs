//! Finds the passwords that stand in a spec itself in its other values, where a template's variable easily puts them.
//!
//! A password from a source is not looked for. Not every command reads it, and all must agree on what is secret.

use aho_corasick::AhoCorasick;

use crate::document::Node;
use crate::model::Expr;
use crate::secret::in_any_encoding;

const KEYS: [&str; 5] = ["password", "token", "identity-token", "identitytoken", "bootstrap-token"];
/// A shorter password may stand in other text by chance.
const SHORTEST: usize = 8;
/// So may a word such as `kubernetes`.
const SHORTEST_WORD: usize = 16;

#[derive(Default)]
pub struct LiteralPasswords(Option<AhoCorasick>);

impl LiteralPasswords {
    pub fn of(spec: &Node<Expr>) -> Self {
        let mut passwords = Vec::new();
        spec.walk(&mut |node| passwords.extend(KEYS.iter().filter_map(|key| literal(node.get(key)?))));
        passwords.retain(|it| {
            it.len() >= if it.bytes().all(|it| it.is_ascii_lowercase()) { SHORTEST_WORD } else { SHORTEST }
        });
        if passwords.is_empty() { Self(None) } else { Self(AhoCorasick::new(passwords).ok()) }
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|passwords| in_any_encoding(text, |text| passwords.is_match(text)))
    }
}

fn literal(node: &Node<Expr>) -> Option<&str> {
    match node.text()? {
        Expr::Value(content, options) if options.secret != Some(false) => content.literal(),
        other => other.literal(),
    }
}
