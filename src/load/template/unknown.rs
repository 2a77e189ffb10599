//! Reads a template whose variables are not known, with a hole for each value that it prints.

use std::sync::Arc;

use crate::document::Value;
use crate::document::toml::read::{Dialect, Parsed, parse};
use crate::model::Expr;
use crate::report::Findings;
use crate::source::tags::TemplateSyntax;
use crate::source::template::with_holes;
use crate::source::{Origin, SourceFile, holes};

/// The templates of a spec that were read with holes.
#[derive(Default)]
pub struct UnknownValues {
    /// The text of each, for the way through its conditions that was taken.
    pub files: Vec<Arc<SourceFile>>,
    /// How many ways there are through the template that has the most.
    pub versions: usize,
}

struct WithHoles;

impl Dialect for WithHoles {
    type Text = Expr;

    fn string(&self, text: &str, origin: &Origin, _: &mut Findings) -> Option<Value<Expr>> {
        Some(Value::Text(if holes::is_any_value(text) {
            Expr::Faulty
        } else if holes::is_in(text) {
            let markers: Vec<String> = holes::host_offsets(text).map(holes::marker).collect();
            Expr::Unknown(holes::named(&markers.join(", "), origin.file()))
        } else {
            text.into()
        }))
    }
}

impl UnknownValues {
    /// Parses the way through the conditions of `file` that has the number `version`.
    pub fn parse(&mut self, file: &Arc<SourceFile>, version: usize, findings: &mut Findings) -> Option<Parsed<Expr>> {
        let template = with_holes(file, TemplateSyntax::Tera);
        let count = template.versions().len();
        self.versions = self.versions.max(count);
        let (text, parsed) = parse_with_holes(&template.versions().nth(version % count)?, findings);
        self.files.push(text);
        Some(parsed)
    }
}

/// Parses a layer that has holes. Returns the text that its values point into, too.
pub fn parse_with_holes(text: &Arc<SourceFile>, findings: &mut Findings) -> (Arc<SourceFile>, Parsed<Expr>) {
    let text = Arc::new(holes::for_toml(text));
    let parsed = parse(&text, text.text(), &WithHoles, findings);
    (text, parsed)
}
