//! Where a value came from: a file, a key and a span of its text.

mod key_path;
mod mask;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use self::key_path::{KeyPath, quote_key};
use crate::base::limits::KEY_BYTES;
use crate::base::printable::is_unsafe;
use crate::secret::without_login;

/// A longer line is not shown.
const LONGEST_EXCERPT: usize = 1_000;

/// The text of a file. It may hold passwords, so it is shown only through [`Origin::excerpt`].
pub struct SourceFile {
    name: String,
    text: String,
    syntax: Syntax,
    /// Whether the text came from a secret source, so that no part of it may be shown.
    is_secret: bool,
    /// Lines above and columns before the text, when it is a block inside a YAML file.
    shift: (usize, usize),
    /// The line that asks for it, if it is no file of the user's.
    named_at: Option<Origin>,
    line_starts: OnceLock<Vec<usize>>,
    hidden: OnceLock<Vec<Range<usize>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Toml,
    Template,
    Yaml,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            syntax: Syntax::Toml,
            is_secret: false,
            shift: (0, 0),
            named_at: None,
            line_starts: OnceLock::new(),
            hidden: OnceLock::new(),
        }
    }

    pub fn template(self) -> Self {
        Self { syntax: Syntax::Template, ..self }
    }

    /// Also for JSON. Only its keys are ever shown.
    pub fn yaml(self) -> Self {
        Self { syntax: Syntax::Yaml, ..self }
    }

    pub fn secret(self, is_secret: bool) -> Self {
        Self { is_secret, ..self }
    }

    pub fn embedded(self, lines_above: usize, indent: usize) -> Self {
        Self { shift: (lines_above, indent), ..self }
    }

    pub fn built_in(self, named_at: &Origin) -> Self {
        Self { named_at: Some(named_at.clone()), ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the text at `offset` may be part of a secret.
    pub fn is_hidden(&self, offset: usize) -> bool {
        self.hidden_from(offset).first().is_some_and(|range| range.start <= offset)
    }

    fn hidden_from(&self, offset: usize) -> &[Range<usize>] {
        let hidden = self.hidden.get_or_init(|| match self.syntax {
            Syntax::Yaml => mask::all_but_yaml_keys(&self.text),
            syntax => mask::hidden_ranges(&self.text, syntax == Syntax::Template),
        });
        &hidden[hidden.partition_point(|range| range.end <= offset)..]
    }

    /// The index and the extent, without its line end, of the line that holds `offset`.
    fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            let later = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(later.filter(|start| *start < self.text.len())).collect()
        });
        let index = starts.partition_point(|start| *start <= offset) - 1;
        let start = starts[index];
        let end = starts.get(index + 1).copied().unwrap_or(self.text.len());
        (index, start..start + self.text[start..end].trim_end_matches(['\r', '\n']).len())
    }
}

impl std::fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("SourceFile").field(&self.name).finish()
    }
}

#[derive(Clone, Debug)]
pub struct Origin {
    file: Arc<SourceFile>,
    key: KeyPath,
    key_span: Option<Range<usize>>,
    span: Option<Range<usize>>,
}

/// One line of a file with its secrets masked.
pub struct Excerpt {
    pub text: String,
    pub caret: Range<usize>,
}

impl Origin {
    pub fn whole(file: &Arc<SourceFile>) -> Self {
        Self { file: Arc::clone(file), key: KeyPath::default(), key_span: None, span: None }
    }

    /// A file of which no line can be shown.
    pub fn named(name: impl Into<String>) -> Self {
        Self::whole(&Arc::new(SourceFile::new(name, "")))
    }

    /// A line, counted from 1, of a file in which anything may be secret.
    pub fn masked_line(name: impl Into<String>, line: usize) -> Self {
        Self::whole(&Arc::new(SourceFile::new(name, "***").embedded(line.saturating_sub(1), 0))).at(0..3)
    }

    pub fn of_file(&self) -> Self {
        Self::whole(&self.file)
    }

    pub fn at(&self, span: Range<usize>) -> Self {
        let inside = |offset: usize| self.file.text.floor_char_boundary(offset);
        let span = inside(span.start)..inside(span.end.max(span.start));
        Self { span: Some(span), ..self.clone() }
    }

    /// The entry `name` of this table. Until it is given a place, it is shown on the table's line.
    pub fn child(&self, name: &str) -> Self {
        // Such a key is refused once its document is read.
        if self.key.len() >= KEY_BYTES {
            return self.on_key();
        }
        let name = without_login(name);
        Self { key: self.key.child(&name[..name.floor_char_boundary(KEY_BYTES)]), ..self.on_key() }
    }

    pub fn item(&self, index: usize) -> Self {
        Self { key: self.key.item(index), key_span: None, ..self.clone() }
    }

    /// This place, reported under the key of `other`.
    pub fn with_key_of(&self, other: &Origin) -> Self {
        Self { key: other.key.clone(), ..self.clone() }
    }

    /// For a place in a built-in, the user's line that names the built-in.
    pub fn outside_built_in(&self) -> Option<Self> {
        self.file.named_at.as_ref().map(|named_at| named_at.with_key_of(self))
    }

    pub fn with_key_at(&self, span: Range<usize>) -> Self {
        Self { key_span: self.at(span).span, ..self.clone() }
    }

    /// Points at the key rather than at its value.
    pub fn on_key(&self) -> Self {
        Self { span: self.key_span.clone().or(self.span.clone()), ..self.clone() }
    }

    pub fn file_name(&self) -> &str {
        &self.file.name
    }

    pub fn key(&self) -> &KeyPath {
        &self.key
    }

    pub fn offset(&self) -> Option<usize> {
        self.span.as_ref().map(|span| span.start)
    }

    /// The value as it is spelt in the file. It may be secret.
    pub fn expose_spelling(&self) -> &str {
        self.span.clone().map_or("", |span| &self.file.text[span])
    }

    /// The whole text of the file. It may hold secrets.
    pub fn expose_file(&self) -> &str {
        &self.file.text
    }

    pub fn is_in_secret_file(&self) -> bool {
        self.file.is_secret
    }

    pub fn is_in_template(&self) -> bool {
        self.file.syntax == Syntax::Template
    }

    pub fn is_in_yaml(&self) -> bool {
        self.file.syntax == Syntax::Yaml
    }

    pub fn is_same_place(&self, other: &Origin) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && self.span == other.span
    }

    /// Line and column, counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        let offset = self.offset()?;
        let (index, line) = self.file.line_at(offset);
        let column = self.file.text[line.start..offset.min(line.end)].chars().count();
        Some((self.file.shift.0 + index + 1, self.file.shift.1 + column + 1))
    }

    pub fn excerpt(&self) -> Option<Excerpt> {
        let span = self.span.clone()?;
        if self.file.is_secret {
            return Some(Excerpt { text: "***".to_owned(), caret: 0..3 });
        }
        let (_, line) = self.file.line_at(span.start);
        let mut hidden = self.file.hidden_from(line.start).iter().peekable();
        let mut text = " ".repeat(self.file.shift.1);
        let mut caret: Option<Range<usize>> = None;
        let mut at = line.start;
        while let Some(c) = self.file.text[at..line.end].chars().next() {
            let shown_from = text.len();
            if shown_from > LONGEST_EXCERPT {
                return None;
            }
            let next = if let Some(range) = hidden.next_if(|range| range.start <= at) {
                text.push_str("***");
                range.end.min(line.end)
            } else {
                text.push(if is_unsafe(c, &text) && c != '\t' { '\u{FFFD}' } else { c });
                at + c.len_utf8()
            };
            if next > span.start && at < span.end.max(span.start + 1) {
                caret = Some(caret.map_or(shown_from, |caret| caret.start)..text.len());
            }
            at = next;
        }
        Some(Excerpt { caret: caret.unwrap_or(text.len()..text.len()), text })
    }
}
