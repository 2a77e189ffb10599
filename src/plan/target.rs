//! Reads `[target]`.

use crate::document::Node;
use crate::expr::Expr;
use crate::fetch::{Resolver, Slot};
use crate::report::Code;
use crate::target::{Os, Target, Via, Word};

pub fn read(spec: &Node<Expr>, resolver: &mut Resolver<'_>) -> Target {
    Target {
        os: word(spec, "target.os", resolver, Os::parse),
        variant: word(spec, "target.variant", resolver, str::parse),
        version: word(spec, "target.version", resolver, str::parse),
        via: word(spec, "target.via", resolver, Via::parse),
    }
}

fn word<T>(
    spec: &Node<Expr>,
    key: &str,
    resolver: &mut Resolver<'_>,
    parse: fn(&str) -> Result<T, String>,
) -> Option<T> {
    let node = spec.at(key)?;
    // Messages name the target, so it cannot be secret.
    let text = resolver.text(node.text()?, &node.origin, Slot::Public);
    parse(text.expose()?)
        .map_err(|reason| {
            resolver.findings.add(Code::InvalidSpec, &node.origin, reason);
        })
        .ok()
}
