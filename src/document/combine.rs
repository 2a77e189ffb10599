//! The two ways to join documents: one on top of the other, or so that nothing in either is lost.

use super::{Node, Value};
use crate::report::{Code, Findings};

impl<S> Node<S> {
    /// Tables merge by key. Any other value of `upper` replaces the one here.
    pub fn merge(&mut self, upper: Self) {
        self.origin = upper.origin;
        match (&mut self.value, upper.value) {
            (Value::Table(table), Value::Table(more)) => {
                for (key, node) in more {
                    if let Some(existing) = table.get_mut(&key) {
                        existing.merge(node);
                    } else {
                        table.insert(key, node);
                    }
                }
            }
            (replaced, value) => *replaced = value,
        }
    }
}

impl Node {
    /// Does what [`Self::combine`] does, for a writer whose input has been checked.
    pub fn join(&mut self, more: Node) {
        self.combine(more, &mut Findings::default());
    }

    /// Tables join by key and lists end to end, except that entries with one `name` or `path` join
    /// too. Two different values for one key are reported.
    pub fn combine(&mut self, more: Node, findings: &mut Findings) {
        match (&mut self.value, more.value) {
            (Value::Table(table), Value::Table(entries)) => {
                for (key, node) in entries {
                    match table.get_mut(&key) {
                        Some(existing) => existing.combine(node, findings),
                        None => {
                            table.insert(key, node);
                        }
                    }
                }
            }
            (Value::List(list), Value::List(items)) => {
                let earlier = list.len();
                for item in items {
                    let is_twin = |other: &&mut Node| identity(other).is_some() && identity(other) == identity(&item);
                    match list[..earlier].iter_mut().find(is_twin) {
                        Some(twin) => twin.combine(item, findings),
                        None => list.push(item),
                    }
                }
            }
            (_, Value::Null) => {}
            (Value::Null, value) => *self = Node::new(value, &more.origin),
            (_, value) => {
                let more = Node::new(value, &more.origin);
                if self.expose_as_json() != more.expose_as_json() {
                    let message = format!("`{}` has another value already", more.origin.key());
                    findings
                        .add(Code::InvalidSpec, &more.origin, message)
                        .also(&self.origin, "it follows from this")
                        .hint("keep one of the two; lists and tables are joined, but no value replaces another");
                }
            }
        }
    }
}

fn identity(entry: &Node) -> Option<(Option<&str>, &str)> {
    Some((entry.expose_at("kind"), entry.expose_at("path").or(entry.expose_at("name"))?))
}
