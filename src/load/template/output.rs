//! The text that a template wrote: where each part came from, and what its markers stand for.

use std::ops::Range;
use std::path::Path;

use super::markers::{Marked, Markers, Part};
use super::numbers::{NumberUse, report_respelt};
use crate::document::toml::read::{Dialect, SyntaxCause};
use crate::document::{Node, Value};
use crate::model::source::Source;
use crate::model::{Expr, ValueOptions};
use crate::report::{Code, Findings};
use crate::source::Origin;

const PRINTED_SYNTAX: SyntaxCause = SyntaxCause {
    message: "what `{{ … }}` prints is always a value, so it cannot be a comma or other TOML syntax",
    hint: "write a whole list or table with `{{ items | toml }}`, or put the syntax in the template's own text, as in \
           `{% if not loop.last %}, {% endif %}`",
};

pub struct TemplateOutput<'a> {
    /// TOML, with markers for values and none for positions.
    pub text: String,
    /// Where in `text` a piece of the template starts, and which: a `Literal` or a `Tag`.
    pieces: Vec<(usize, Marked)>,
    markers: Markers,
    folder: &'a Path,
}

impl<'a> TemplateOutput<'a> {
    pub fn new(rendered: &str, markers: Markers, folder: &'a Path) -> Self {
        let (mut text, mut pieces) = (String::new(), Vec::new());
        for part in markers.split(rendered) {
            match part {
                Part::Marker(piece @ (Marked::Literal(_) | Marked::Tag(_)), _) => {
                    pieces.push((text.len(), piece.clone()))
                }
                Part::Text(kept) | Part::Marker(_, kept) => text.push_str(kept),
            }
        }
        Self { text, pieces, markers, folder }
    }

    /// The part of the template that wrote the byte at `offset`.
    fn written_by(&self, offset: usize) -> Range<usize> {
        match self.pieces[..self.pieces.partition_point(|(start, _)| *start <= offset)].last() {
            Some((start, Marked::Literal(from))) => from + offset - start..from + offset - start + 1,
            Some((_, Marked::Tag(span))) => span.clone(),
            _ => offset..offset + 1,
        }
    }

    /// A number that is written as a number has no spelling of its own.
    fn data(&self, mut data: serde_json::Value, origin: &Origin, findings: &mut Findings) -> Value<Expr> {
        if self.markers.replace_numbers(&mut data, NumberUse::Value) {
            report_respelt(origin, findings);
        }
        let mut text = |text: &String, origin: &Origin| {
            self.expression(&self.markers.fill(text).unwrap_or_else(|| text.clone()), origin, findings)
        };
        Node::from_json(&data, origin).map(&mut text).value
    }

    /// `text` has markers only for secrets.
    fn expression(&self, text: &str, origin: &Origin, findings: &mut Findings) -> Expr {
        let parts = self.markers.split(text).into_iter().map(|part| match part {
            Part::Marker(Marked::Secret(source), _) => match Source::parse(source, self.folder) {
                Ok(source) => Expr::From(source, ValueOptions { base64: false, secret: Some(true) }),
                Err(reason) => {
                    findings.add(Code::InvalidSource, origin, reason);
                    Expr::Faulty
                }
            },
            Part::Text(text) | Part::Marker(_, text) => Expr::from(text),
        });
        match <[Expr; 1]>::try_from(parts.collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(parts) if parts.is_empty() => Expr::from(""),
            Err(parts) => Expr::Joined(parts),
        }
    }
}

impl Dialect for TemplateOutput<'_> {
    type Text = Expr;

    fn span(&self, span: Range<usize>) -> Range<usize> {
        let first = self.written_by(span.start);
        first.start..self.written_by(span.end.saturating_sub(1)).end.max(first.end)
    }

    fn syntax_cause(&self, fault: Range<usize>) -> Option<SyntaxCause> {
        // The parser points at a marker, or just before or after it.
        let before = self.text[..self.text.floor_char_boundary(fault.start)].trim_end_matches(' ');
        let start = before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let digits = self.text[start..].split(|c: char| !c.is_ascii_digit() && c != ' ').next()?;
        self.markers.holds(digits, |marked| is_separator(marked) || is_assignment(marked)).then_some(PRINTED_SYNTAX)
    }

    fn key(&self, key: &str, origin: &Origin, findings: &mut Findings) -> String {
        let filled = self.markers.fill(key).filter(|key| !self.markers.holds(key, |_| true));
        filled.unwrap_or_else(|| {
            findings.add(Code::Template, origin, "a key cannot be a secret, a list or a table");
            "***".to_owned()
        })
    }

    fn string(&self, text: &str, origin: &Origin, findings: &mut Findings) -> Option<Value<Expr>> {
        let Some(filled) = self.markers.fill(text) else {
            let hint = "`| toml` writes a whole value, so leave the quotes out";
            findings.add(Code::Template, origin, "a list or table cannot be part of a string").hint(hint);
            return None;
        };
        Some(Value::Text(self.expression(&filled, origin, findings)))
    }

    fn number(&self, digits: &str, origin: &Origin, findings: &mut Findings) -> Option<Value<Expr>> {
        match self.markers.split(digits)[..] {
            [Part::Text(_)] => None,
            [Part::Marker(Marked::Data(data), _)] => Some(self.data(data.clone(), origin, findings)),
            [Part::Marker(Marked::Number(..), _)] => Some(self.data(digits.into(), origin, findings)),
            [Part::Marker(..)] => self.string(digits, origin, findings),
            _ if self.markers.holds(digits, |marked| matches!(marked, Marked::Text(text) if text.trim() == ",")) => {
                findings.add(Code::Template, origin, PRINTED_SYNTAX.message).hint(PRINTED_SYNTAX.hint);
                Some(Value::Text(Expr::Faulty))
            }
            _ => {
                let message = "this value is made of several parts";
                findings.add(Code::Template, origin, message).hint("put quotes around it");
                Some(Value::Text(Expr::Faulty))
            }
        }
    }
}

/// The empty text counts as a separator, since it is printed in place of the last one.
fn is_separator(marked: &Marked) -> bool {
    matches!(marked, Marked::Text(text) if text.chars().all(|c| c.is_whitespace() || ",=[]{}#\"'".contains(c)))
}

fn is_assignment(marked: &Marked) -> bool {
    matches!(marked, Marked::Text(text) if text.contains('=') || text.starts_with('['))
}
