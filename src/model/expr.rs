//! What stands for a string in a spec, until its sources are read.

use super::source::Source;
use crate::document::Node;

/// A literal may be a password, so there is no `Debug`.
#[derive(Clone)]
pub enum Expr {
    Literal(String),
    /// `{ from = … }`, or a string in a place that takes a source.
    From(Source, ValueOptions),
    /// `{ value = … }`: a text, or a table or list that becomes JSON.
    Value(Box<Node<Expr>>, ValueOptions),
    /// A template's string with `secret(…)` in it.
    Joined(Vec<Expr>),
    /// A string with a variable in it that is not set. This has the names of such variables.
    Unknown(String),
    /// This value was reported already, so no further finding is made about it.
    Faulty,
}

#[derive(Clone, Copy, Default)]
pub struct ValueOptions {
    pub base64: bool,
    pub secret: Option<bool>,
}

impl Expr {
    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_declared_public(&self) -> bool {
        matches!(self, Self::From(_, options) | Self::Value(_, options) if options.secret == Some(false))
    }

    pub fn sources(&self) -> Vec<&Source> {
        match self {
            Self::From(source, _) => vec![source],
            Self::Value(content, _) => content.sources(),
            Self::Joined(parts) => parts.iter().flat_map(Self::sources).collect(),
            Self::Literal(_) | Self::Unknown(_) | Self::Faulty => Vec::new(),
        }
    }
}

impl From<&str> for Expr {
    fn from(text: &str) -> Self {
        Self::Literal(text.to_owned())
    }
}

impl Node<Expr> {
    pub fn literal(&self) -> Option<&str> {
        self.text()?.literal()
    }

    pub fn sources(&self) -> Vec<&Source> {
        let mut sources = Vec::new();
        self.walk(&mut |node| sources.extend(node.text().into_iter().flat_map(Expr::sources)));
        sources
    }
}
