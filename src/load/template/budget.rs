//! What the templates of one spec may cost. Tera counts nothing, so the guards do: each value that is
//! read, filtered or printed costs its size, and each turn of a loop the length of its body.

use std::ops::Range;

use tera::{Error, Kwargs, TeraResult, Value};

use super::markers::Markers;
use super::scan::Piece;
use crate::base::limits::{BRANCHES, DEPTH, FILE_BYTES, TAG_TOKENS, TEMPLATE_TOKENS, TEMPLATE_WORK, in_mib};

/// The least that a value or a turn costs.
const STEP: usize = 64;

/// Filters whose work can be many times their input.
pub const MULTIPLYING: [&str; 5] = ["replace", "join", "indent", "split", "unique"];
/// Filters that touch one item of a list or table, and so cost only their result.
pub const PICKING: [&str; 5] = ["length", "get", "first", "last", "nth"];

/// The work, tokens and output that the templates of a spec may still use.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    /// `None` once any limit is passed.
    work: Option<usize>,
    tokens: usize,
    output: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self { work: Some(TEMPLATE_WORK), tokens: TEMPLATE_TOKENS, output: FILE_BYTES }
    }

    pub fn is_exhausted(self) -> bool {
        self.work.is_none()
    }

    /// The first tag that is too much, and why.
    pub fn admit(&mut self, pieces: &[Piece<'_>]) -> Option<(Range<usize>, String)> {
        // Tera's parser recurses for each `elif`, and does not count those.
        let (mut branches, mut outer) = (0, Vec::new());
        for piece in pieces {
            let (Piece::Print(span, tokens) | Piece::Statement(span, tokens)) = piece else { continue };
            self.tokens = self.tokens.saturating_sub(tokens.len().max(1));
            match tokens.first().map(|keyword| keyword.text) {
                Some("if") => outer.push(branches),
                Some("elif") => branches += 1,
                Some("endif") => branches = outer.pop().unwrap_or_default(),
                _ => {}
            }
            let message = match self.tokens {
                _ if branches > BRANCHES => format!("a condition may have {BRANCHES} `elif`s, with those around it"),
                _ if tokens.len() > TAG_TOKENS => format!("this tag has more than {TAG_TOKENS} parts"),
                0 => format!("the tags of a spec's templates may have {TEMPLATE_TOKENS} parts together"),
                _ => continue,
            };
            self.work = None;
            return Some((span.clone(), message));
        }
        None
    }

    pub fn may_write(&mut self, bytes: usize) -> bool {
        if bytes > self.output {
            self.work = None;
        }
        self.output = self.output.saturating_sub(bytes);
        !self.is_exhausted()
    }

    fn refuse(&mut self, message: String) -> Error {
        self.work = None;
        Error::message(message)
    }

    pub fn spend(&mut self, bytes: usize) -> TeraResult<()> {
        self.work = self.work.and_then(|left| left.checked_sub(bytes.max(STEP)));
        self.work.map(drop).ok_or_else(|| {
            Error::message(format!("this is too much work: a spec's templates may handle {}", in_mib(TEMPLATE_WORK)))
        })
    }

    /// Returns what it cost. A list may hold another many times over, so it is paid for while it is measured.
    pub fn spend_on(&mut self, value: &Value, markers: &Markers) -> TeraResult<usize> {
        let before = self.work;
        self.walk(value, markers, 0)?;
        Ok(before.unwrap_or_default() - self.work.unwrap_or_default())
    }

    fn walk(&mut self, value: &Value, markers: &Markers, depth: usize) -> TeraResult<()> {
        if depth > DEPTH {
            return Err(self.refuse(format!("this value is nested more than {DEPTH} deep")));
        }
        self.spend(value.as_str().map_or(0, |text| markers.weight(text)))?;
        for (key, inner) in value.as_map().into_iter().flatten() {
            self.spend(key.as_str().map_or(0, str::len))?;
            self.walk(inner, markers, depth + 1)?;
        }
        value.as_array().into_iter().flatten().try_for_each(|item| self.walk(item, markers, depth + 1))
    }

    pub fn spend_on_turns(&mut self, list: &Value, body: usize) -> TeraResult<()> {
        self.spend(list.len().unwrap_or(1).saturating_mul(body.max(STEP)))
    }

    /// Pays beforehand for what one of [`MULTIPLYING`] adds.
    pub fn spend_on_growth(&mut self, filter: &str, value: &Value, arguments: &Kwargs) -> TeraResult<()> {
        let text = |name: &'static str| arguments.get::<&str>(name).ok().flatten().unwrap_or_default();
        let count = |pattern: &str| value.as_str().map_or(0, |text| text.matches(pattern).count());
        let items = value.as_array().map_or(0, <[_]>::len);
        let (pieces, each) = match filter {
            "replace" => (count(text("from")), text("to").len()),
            "split" => (count(text("pat")), STEP),
            "indent" => (count("\n") + 1, arguments.get::<usize>("width").ok().flatten().unwrap_or(4)),
            "join" => (items, text("sep").len()),
            "unique" => (items, items),
            _ => return Ok(()),
        };
        self.spend(pieces.saturating_mul(each))
    }
}
