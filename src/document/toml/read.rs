//! Reads TOML into [`Node`]s, going on past faults to find more of them.

use std::ops::Range;
use std::sync::Arc;

use indexmap::map::Entry;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::limits::{DEPTH, KEY_BYTES, TOKENS};
use crate::document::{Node, Table, Value};
use crate::report::{Code, Findings};
use crate::source::{Origin, SourceFile};

const MAX_SYNTAX_ERRORS: usize = 20;

/// How the parsed text relates to the user's file. A template's output has stand-ins for its
/// values and other offsets than the template.
pub trait Dialect {
    type Text;

    fn span(&self, span: Range<usize>) -> Range<usize> {
        span
    }

    /// A better account than the parser's of the syntax error at `fault`.
    fn syntax_cause(&self, _fault: Range<usize>) -> Option<SyntaxCause> {
        None
    }

    fn key(&self, key: &str, _: &Origin, _: &mut Findings) -> String {
        key.to_owned()
    }

    fn string(&self, text: &str, origin: &Origin, findings: &mut Findings) -> Option<Value<Self::Text>>;

    /// What a number stands for, if it is not itself.
    fn number(&self, _digits: &str, _: &Origin, _: &mut Findings) -> Option<Value<Self::Text>> {
        None
    }
}

pub struct SyntaxCause {
    pub message: &'static str,
    pub hint: &'static str,
}

/// A file that is taken as it is written.
pub struct Literal<S>(pub fn(&str) -> S);

impl<S> Dialect for Literal<S> {
    type Text = S;

    fn string(&self, text: &str, _: &Origin, _: &mut Findings) -> Option<Value<S>> {
        Some(Value::Text(self.0(text)))
    }
}

#[derive(Clone)]
pub struct Parsed<S> {
    pub root: Node<S>,
    /// This is false if values are missing from `root` because their lines are faulty.
    pub parsed_completely: bool,
}

pub fn parse<D: Dialect>(file: &Arc<SourceFile>, text: &str, dialect: &D, findings: &mut Findings) -> Parsed<D::Text> {
    let root = Origin::whole(file);
    if !findings.admit_tokens(count_tokens(text), &root) {
        return Parsed { root: Node::new_table([], &root), parsed_completely: false };
    }
    let (table, mut errors) = DeTable::parse_recoverable(text);
    errors.sort_by_key(|error| error.span().map(|span| span.start));
    let mut reader = TomlReader {
        file,
        text,
        dialect,
        findings,
        faulty_lines: Vec::new(),
        depth: 0,
        parsed_completely: errors.is_empty(),
    };
    for error in &errors {
        reader.syntax_error(error, &root);
    }
    let entries = reader.table(table.get_ref(), &root);
    let parsed = Parsed { root: Node::new(Value::Table(entries), &root), parsed_completely: reader.parsed_completely };
    if has_short_keys(&parsed.root, findings) {
        parsed
    } else {
        Parsed { root: Node::new_table([], &root), parsed_completely: false }
    }
}

/// The keys, values and punctuation marks in TOML. Once parsed, each takes far more memory than its text.
/// Where a dotted key starts as that of the line before, it makes no new tables, so that part counts for an eighth.
pub fn count_tokens(text: &str) -> usize {
    use toml_parser::lexer::TokenKind::{Comment, Dot, Eof, LeftCurlyBracket, LeftSquareBracket, Newline, Whitespace};
    let (mut all, mut repeated) = (0, 0);
    let (mut line_start, mut previous_line, mut in_line, mut in_prefix) = (0, "", 0, 0);
    let mut opens_table = false;
    for token in toml_parser::Source::new(text).lex() {
        let end = token.span().end();
        match token.kind() {
            Whitespace | Comment => {}
            Newline | Eof => {
                (all, repeated) = (all + in_line, repeated + in_prefix);
                previous_line = if opens_table { "" } else { &text[line_start..end] };
                (line_start, in_line, in_prefix, opens_table) = (end, 0, 0, false);
            }
            kind => {
                in_line += 1;
                opens_table |= matches!(kind, LeftCurlyBracket | LeftSquareBracket);
                if kind == Dot && in_line <= 2 * DEPTH && previous_line.starts_with(&text[line_start..end]) {
                    in_prefix = in_line;
                }
            }
        }
    }
    all - repeated + repeated / 8
}

/// Returns `None` if the text is not TOML. Text past the limit is not parsed: it may be YAML, in which each
/// word of a sentence counts as a token here.
pub fn top_level_keys(text: &str) -> Option<Vec<String>> {
    let table = (count_tokens(text) <= TOKENS).then(|| DeTable::parse(text).ok())??;
    Some(table.into_inner().into_iter().map(|(key, _)| key.into_inner().into_owned()).collect())
}

/// Reports the first key that is too long.
pub fn has_short_keys<S>(root: &Node<S>, findings: &mut Findings) -> bool {
    let mut first = None;
    root.walk(&mut |node| first = first.or(Some(&node.origin).filter(|origin| origin.key().len() >= KEY_BYTES)));
    if let Some(origin) = first {
        let message = format!("this key, with those above it, has {KEY_BYTES} bytes or more");
        findings.add(Code::PastLimit, &origin.on_key().with_key_of(&root.origin), message);
    }
    first.is_none()
}

/// The parts of a dotted key such as `mirrors."docker.io"`.
pub fn dotted_key(key: &str) -> Option<Vec<String>> {
    let line = format!("{key} = 0");
    let mut table = DeTable::parse(&line).ok()?.into_inner();
    let mut parts = Vec::new();
    loop {
        let (name, value) = table.into_iter().next()?;
        parts.push(name.into_inner().into_owned());
        match value.into_inner() {
            DeValue::Table(inner) => table = inner,
            _ => return Some(parts),
        }
    }
}

/// The key of a `[table]` or `[[table]]` line, as it is spelt.
pub fn header_key(line: &str) -> Option<&str> {
    let inside = line.trim_start().strip_prefix('[')?.trim_start_matches('[');
    inside.match_indices(']').map(|(end, _)| &inside[..end]).find(|key| dotted_key(key).is_some())
}

struct TomlReader<'a, D> {
    file: &'a SourceFile,
    text: &'a str,
    dialect: &'a D,
    findings: &'a mut Findings,
    faulty_lines: Vec<Range<usize>>,
    depth: usize,
    parsed_completely: bool,
}

impl<D: Dialect> TomlReader<'_, D> {
    fn syntax_error(&mut self, error: &toml::de::Error, root: &Origin) {
        let span = error.span().unwrap_or(0..0);
        let at = self.text.floor_char_boundary(span.start);
        // The parser reports one mistake several times over.
        if self.is_on_faulty_line(at) {
            return;
        }
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = start..self.text[at..].find('\n').map_or(self.text.len(), |length| at + length);
        self.faulty_lines.push(line.clone());
        let in_file = self.dialect.span(span.clone());
        let follows_broken_secret =
            self.faulty_lines.len() > 1 && self.file.is_hidden(self.dialect.span(line.clone()).start);
        if self.faulty_lines.len() > MAX_SYNTAX_ERRORS || follows_broken_secret {
            return;
        }
        let origin = root.at(in_file);
        if error.message() == "duplicate key" {
            self.duplicate(line, at, &origin);
        } else if let Some(cause) = self.dialect.syntax_cause(span) {
            self.findings.add(Code::TomlSyntax, &origin, cause.message).hint(cause.hint);
        } else {
            let finding =
                self.findings.add(Code::TomlSyntax, &origin, format!("this is not TOML: {}", error.message()));
            if let Some(hint) = syntax_hint(error.message(), &self.text[line]) {
                finding.hint(hint);
            }
        }
    }

    /// The parser names neither the key nor its first place, so the text above is parsed again.
    fn duplicate(&mut self, line: Range<usize>, at: usize, origin: &Origin) {
        let (above, current) = (&self.text[..line.start], &self.text[line.clone()]);
        let own_header = header_key(current);
        let own_key = || current.split_once('=').map(|(key, _)| key).filter(|key| at < line.start + key.len());
        let spellings = match own_header {
            Some(header) => vec![header],
            None => above.lines().rev().find_map(header_key).into_iter().chain(own_key()).collect(),
        };
        let (earlier, _) = DeTable::parse_recoverable(above);
        let mut table = Some(earlier.get_ref());
        let (mut origin, mut first) = (origin.clone(), None);
        for part in spellings.into_iter().filter_map(dotted_key).flatten() {
            let Some((key, value)) = table.and_then(|table| table.iter().find(|(key, _)| *key.get_ref() == part))
            else {
                break;
            };
            origin = origin.child(&self.dialect.key(&part, &origin, self.findings));
            first = Some(origin.at(self.dialect.span(key.span())));
            let last_item = value.get_ref().as_array().and_then(|items| items.last());
            table = last_item.unwrap_or(value).get_ref().as_table();
        }
        let first = if own_header.or_else(own_key).is_some() { first } else { None };
        self.report_duplicate(&origin, first.as_ref());
    }

    fn report_duplicate(&mut self, origin: &Origin, first: Option<&Origin>) {
        let subject = if first.is_some() { format!("`{}`", origin.key()) } else { "this key".to_owned() };
        let finding = self.findings.add(Code::DuplicateKey, origin, format!("{subject} is defined twice"));
        finding.hint(
            "TOML takes each key and each table header once: join the two, or keep them in separate files and combine \
             those with `extends` or `--with`",
        );
        if let Some(first) = first {
            finding.also(first, "first defined here");
        }
    }

    fn is_on_faulty_line(&self, offset: usize) -> bool {
        let next = self.faulty_lines.partition_point(|line| line.end < offset);
        self.faulty_lines.get(next).is_some_and(|line| line.start <= offset)
    }

    fn table(&mut self, parsed: &DeTable<'_>, origin: &Origin) -> Table<D::Text> {
        let mut table = Table::new();
        for (key, value) in parsed {
            let key_span = self.dialect.span(key.span());
            // After a fault, what looks like a key may be a line of a password.
            if !self.faulty_lines.is_empty() && self.file.is_hidden(key_span.start) {
                continue;
            }
            let name = self.dialect.key(key.get_ref(), &origin.at(key_span.clone()), self.findings);
            let entry_origin = origin.child(&name).with_key_at(key_span);
            let is_damaged =
                self.is_on_faulty_line(key.span().start) && value.get_ref().as_table().is_none_or(DeTable::is_empty);
            if let Some(node) = (!is_damaged).then(|| self.node(value, &entry_origin)).flatten() {
                self.insert(&mut table, name, node);
            }
        }
        table
    }

    /// Keys that differ in a template's output can turn out equal once their values are filled in.
    fn insert(&mut self, table: &mut Table<D::Text>, name: String, node: Node<D::Text>) {
        match table.entry(name) {
            Entry::Vacant(vacant) => {
                vacant.insert(node);
            }
            Entry::Occupied(mut occupied) => match (occupied.get_mut().table_mut(), node.value) {
                (Some(existing), Value::Table(more)) => {
                    more.into_iter().for_each(|(name, node)| self.insert(existing, name, node));
                }
                _ => self.report_duplicate(&node.origin.on_key(), Some(&occupied.get().origin.on_key())),
            },
        }
    }

    fn node(&mut self, parsed: &Spanned<DeValue<'_>>, origin: &Origin) -> Option<Node<D::Text>> {
        let origin = origin.at(self.dialect.span(parsed.span()));
        self.depth += 1;
        let value = match parsed.get_ref() {
            _ if self.depth > DEPTH => {
                self.findings.add(Code::PastLimit, &origin, format!("this is nested more than {DEPTH} deep"));
                None
            }
            DeValue::String(text) => self.dialect.string(text, &origin, self.findings),
            DeValue::Integer(number) => {
                let parsed = i64::from_str_radix(number.as_str(), number.radix()).ok();
                self.number(number.as_str(), parsed.map(Value::Integer), &origin)
            }
            DeValue::Float(number) => {
                let parsed = number.as_str().parse().ok().filter(|number: &f64| number.is_finite());
                self.number(number.as_str(), parsed.map(Value::Float), &origin)
            }
            DeValue::Boolean(flag) => Some(Value::Bool(*flag)),
            DeValue::Datetime(_) => self.unusable(&origin, "no setting takes a date or time"),
            DeValue::Array(items) => {
                let items = items.iter().enumerate().filter_map(|(index, item)| self.node(item, &origin.item(index)));
                Some(Value::List(items.collect()))
            }
            DeValue::Table(table) => Some(Value::Table(self.table(table, &origin))),
        };
        self.depth -= 1;
        self.parsed_completely &= value.is_some();
        Some(Node { value: value?, origin })
    }

    fn number(&mut self, digits: &str, parsed: Option<Value<D::Text>>, origin: &Origin) -> Option<Value<D::Text>> {
        let value = self.dialect.number(digits, origin, self.findings).or(parsed);
        value.or_else(|| self.unusable(origin, "this number is out of range"))
    }

    fn unusable(&mut self, origin: &Origin, message: &str) -> Option<Value<D::Text>> {
        self.findings.add(Code::TomlSyntax, origin, message).hint("if it is meant as text, put it in quotes");
        None
    }
}

fn syntax_hint(message: &str, line: &str) -> Option<&'static str> {
    if line.contains(['\u{A0}', '\u{200B}', '\u{FEFF}', '“', '”', '‘', '’']) {
        return Some(
            "this line has a curly quote, a no-break space or an invisible character, as text copied from a web page \
             often does",
        );
    }
    const HINTS: [(&str, &str); 6] = [
        ("carriage return", "save the file with LF or CRLF line ends"),
        ("unquoted key", "put the key in quotes; a bare key takes only letters, digits, `-` and `_`"),
        ("must be quoted", "put the value in quotes"),
        ("escape", "write a backslash twice, or put the value in single quotes"),
        ("string", "check the quotes on this line"),
        ("key with no value", "a line is `key = value`, or `[table]`"),
    ];
    HINTS.iter().find(|(sign, _)| message.contains(sign)).map(|(_, hint)| *hint)
}
