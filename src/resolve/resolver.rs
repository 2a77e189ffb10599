//! Turns expressions into text, and decides which text is secret.

use std::sync::Arc;

use super::{Sources, Unresolved};
use crate::base::limits::{VALUE_BYTES, in_mib};
use crate::base::suggest::near_miss;
use crate::base::{base64, charset};
use crate::document::{Node, Value};
use crate::load::formats;
use crate::model::expr::{Expr, ValueOptions};
use crate::model::fields::{self, Fields};
use crate::model::source::{Location, Source};
use crate::model::value_role::ValueRole;
use crate::report::origin::Origin;
use crate::report::{Code, Findings};
use crate::secret::{
    Ciphertext, Text, has_edge_whitespace, names_a_secret, without_blank_lines, without_final_newline,
};
use crate::stores::Failure;

/// What a run may read, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadScope {
    /// Public values that need no network.
    Offline,
    /// Public values, such as a CA in a store.
    Public,
    /// Also the secrets that pulls need.
    #[cfg_attr(not(feature = "probe"), expect(dead_code))]
    ForPulls,
    All,
}

impl ReadScope {
    fn reads_secret_at(self, origin: &Origin) -> bool {
        const OF_PULLS: [&[&str]; 5] =
            [&["mirrors"], &["registries"], &["trust"], &["settings", "container-registry"], &["settings", "pki"]];
        self == Self::All || (self > Self::Public && OF_PULLS.iter().any(|table| origin.key().is_beneath(table)))
    }
}

pub struct Resolver<'a> {
    sources: &'a mut Sources,
    pub findings: &'a mut Findings,
    pub unresolved: Unresolved,
    access: ReadScope,
    /// The bytes of the values so far.
    used: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(sources: &'a mut Sources, findings: &'a mut Findings, access: ReadScope) -> Self {
        Self { sources, findings, unresolved: Unresolved::default(), access, used: 0 }
    }

    /// Counts a value. Only the first that is too much is reported.
    fn has_room(&mut self, bytes: usize, origin: &Origin) -> bool {
        if self.used <= VALUE_BYTES && self.used + bytes > VALUE_BYTES {
            let message = format!("the sources and encoded values of a spec may come to {}", in_mib(VALUE_BYTES));
            self.findings.add(Code::PastLimit, origin, message);
        }
        self.used += bytes;
        self.used <= VALUE_BYTES
    }

    /// What cannot be read is reported, and gives an unknown text.
    pub fn text(&mut self, expr: &Expr, origin: &Origin, role: ValueRole) -> Text {
        let text = match expr {
            Expr::Literal(text) if formats::refuse_literal_ciphertext(text, origin, self.findings) => Text::Faulty,
            Expr::Literal(text) => {
                if role == ValueRole::Password {
                    formats::check_literal_password(text, origin, self.findings);
                }
                Text::from(text.as_str())
            }
            Expr::From(source, treatment)
                if role != ValueRole::Login && !treatment.base64 && self.lacks_field(source, origin) =>
            {
                Text::Faulty
            }
            Expr::From(source, treatment) => self.from(source, *treatment, origin, role),
            Expr::Value(content, treatment) => {
                let text = match content.text() {
                    Some(inner) => self.text(inner, &content.origin, role),
                    None if treatment.secret == Some(false) => as_json(&self.node(content, role)),
                    None => as_json(&self.json_node(content, role)),
                };
                let text =
                    if treatment.base64 { Text::derive(&[&text], |parts| base64::encode(parts[0])) } else { text };
                if !self.has_room(text.expose().map_or(0, |text| escaped_size(text.as_bytes())), origin) {
                    return Text::Faulty;
                }
                if treatment.secret == Some(true) { text.into_secret() } else { text }
            }
            Expr::Joined(parts) => {
                let part_slot = if role == ValueRole::Prose { ValueRole::Plain } else { role };
                let parts: Vec<Text> = parts.iter().map(|part| self.text(part, origin, part_slot)).collect();
                Text::derive(&parts.iter().collect::<Vec<_>>(), |parts| parts.concat())
            }
            Expr::Faulty => Text::Faulty,
        };
        if role.is_secret() { text.into_secret() } else { text }
    }

    pub fn node(&mut self, node: &Node<Expr>, role: ValueRole) -> Node {
        node.map(&mut |expr, origin| self.text(expr, origin, role))
    }

    /// The bytes of a certificate file, which may be DER; otherwise the unknown text.
    pub fn certificates(&mut self, expr: &Expr, origin: &Origin) -> Result<Arc<[u8]>, Text> {
        match expr {
            Expr::From(source, _) if self.lacks_field(source, origin) => Err(Text::Faulty),
            Expr::From(source, treatment) if !treatment.base64 => {
                self.bytes(source, false, origin).ok_or_else(|| unknown(source, false))
            }
            _ => {
                let text = self.text(expr, origin, ValueRole::Public);
                text.expose().map(|known| known.as_bytes().into()).ok_or(text.clone())
            }
        }
    }

    /// In JSON, a key such as `password` makes its value secret.
    fn json_node(&mut self, node: &Node<Expr>, role: ValueRole) -> Node {
        let slot_of = |key: &str| if names_a_secret(key) { ValueRole::Key } else { role };
        let value = match &node.value {
            Value::Table(table) => Value::Table(
                table.iter().map(|(key, entry)| (key.clone(), self.json_node(entry, slot_of(key)))).collect(),
            ),
            Value::List(items) => Value::List(items.iter().map(|item| self.json_node(item, role)).collect()),
            _ => return self.node(node, role),
        };
        Node::new(value, &node.origin)
    }

    fn from(&mut self, source: &Source, treatment: ValueOptions, origin: &Origin, role: ValueRole) -> Text {
        let is_secret = match role {
            ValueRole::Password | ValueRole::Login | ValueRole::Key => true,
            ValueRole::Public => treatment.secret.unwrap_or(false),
            // A tenant's findings are read by more people than its Secrets are.
            ValueRole::Plain | ValueRole::Prose | ValueRole::Username if self.sources.is_sealed => true,
            ValueRole::Plain | ValueRole::Prose | ValueRole::Username => {
                treatment.secret.unwrap_or(!matches!(source.location, Location::File(_)))
            }
        };
        let Some(bytes) = self.bytes(source, is_secret, origin) else {
            return unknown(source, is_secret);
        };
        if treatment.base64 && role != ValueRole::Password {
            return Text::new(base64::encode(bytes), is_secret);
        }
        let Ok((text, _)) = charset::decode(&bytes) else {
            self.fail(
                source,
                origin,
                Failure::new(Code::SourceContent, "is not text", "binary content needs `encode = \"base64\"`"),
            );
            return unknown(source, is_secret);
        };
        let text = match role {
            _ if !source.ends_lines() => &text,
            ValueRole::Prose => &text,
            ValueRole::Plain | ValueRole::Public => without_final_newline(&text),
            ValueRole::Username | ValueRole::Password | ValueRole::Login | ValueRole::Key => without_blank_lines(&text),
        };
        if text.is_empty() {
            self.fail(source, origin, empty());
            return unknown(source, is_secret);
        }
        // Logins are checked for this once they are parsed.
        if role == ValueRole::Key && has_edge_whitespace(text) {
            self.findings
                .add(Code::IncompleteLogin, origin, format!("`{source}` starts or ends with whitespace"))
                .hint("the whitespace becomes part of the secret; remove it, unless it is meant");
        }
        if treatment.base64 { Text::new(base64::encode(text), is_secret) } else { Text::new(text, is_secret) }
    }

    fn bytes(&mut self, source: &Source, is_secret: bool, origin: &Origin) -> Option<Arc<[u8]>> {
        let bytes = self.read(source, is_secret, origin);
        if bytes.is_none() {
            self.unresolved.add(origin, is_secret);
        }
        bytes
    }

    fn read(&mut self, source: &Source, is_secret: bool, origin: &Origin) -> Option<Arc<[u8]>> {
        self.has_room(0, origin).then_some(())?;
        let fetched =
            if is_secret && !self.access.reads_secret_at(origin) { None } else { self.sources.read(&source.location) };
        let is_offline = self.access == ReadScope::Offline;
        // Where secrets are not read, as in CI, the environment is not expected to be complete.
        let is_optional = is_offline && matches!(source.location, Location::Environment(_));
        let Some(fetched) = fetched.filter(|fetched| fetched.is_ok() || !is_optional) else {
            if is_offline {
                self.findings.add(
                    Code::NotRead,
                    origin,
                    format!("`{source}` was not read for this value, so its content and size are not checked"),
                );
            }
            return None;
        };
        self.has_room(fetched.as_ref().map_or(0, |bytes| escaped_size(bytes)), origin).then_some(())?;
        let whole = fetched.map_err(|failure| self.fail(source, origin, failure)).ok()?;
        let picked = match &source.field {
            Some(field) if !whole.is_empty() => pick(&whole, field),
            _ => Ok(Arc::clone(&whole)),
        };
        // A field that SOPS left unencrypted can be used as it is.
        let content = picked.as_ref().unwrap_or(&whole);
        let ciphertext =
            Ciphertext::by_signature(content).or_else(|| Ciphertext::detect(&charset::decode(content).ok()?.0));
        if ciphertext
            .is_some_and(|kind| formats::refuse_ciphertext(kind, &format!("`{source}`"), origin, self.findings))
        {
            return None;
        }
        let filled = picked.and_then(|bytes| if bytes.is_empty() { Err(empty()) } else { Ok(bytes) });
        filled.map_err(|failure| self.fail(source, origin, failure)).ok()
    }

    /// Without a `#field`, such a source would put its whole JSON where one value belongs.
    fn lacks_field(&mut self, source: &Source, origin: &Origin) -> bool {
        let lacks_field =
            source.field.is_none() && matches!(&source.location, Location::Store(stored) if stored.has_fields());
        if lacks_field {
            self.fail(
                source,
                origin,
                Failure::new(Code::InvalidSource, "holds fields, not one value", "pick one with `#field`"),
            );
        }
        lacks_field
    }

    fn fail(&mut self, source: &Source, origin: &Origin, failure: Failure) {
        failure.report(source, origin, self.findings);
    }
}

/// What a value can take in the output, where a control character becomes an escape such as `\u0001`.
fn escaped_size(bytes: &[u8]) -> usize {
    let size = |byte: &u8| match byte {
        b'\n' | b'\t' | b'\r' | b'"' | b'\\' => 2,
        _ if byte.is_ascii_control() => 6,
        _ => 1,
    };
    bytes.iter().map(size).sum()
}

fn as_json(content: &Node) -> Text {
    Text::derive(&content.texts(), |_| content.expose_as_json().unwrap_or_default().to_string())
}

fn unknown(source: &Source, is_secret: bool) -> Text {
    Text::Unknown { sources: source.to_string().into(), is_secret }
}

fn empty() -> Failure {
    Failure::new(Code::SourceEmpty, "is empty", "give it a value; an empty one would boot a node that cannot use it")
}

fn pick(bytes: &[u8], field: &str) -> Result<Arc<[u8]>, Failure> {
    let text = charset::decode(bytes).map_err(|_| fields::Fault::NotFields);
    let fields = text.and_then(|(text, _)| Fields::parse(&text)).map_err(|fault| {
        Failure::new(
            Code::SourceContent,
            fault.to_string(),
            format!("`#{field}` picks a field of a JSON object; leave it out to take the whole value"),
        )
    })?;
    fields.bytes(field).map(Arc::from).ok_or_else(|| {
        // The other names are not listed, since a secret can end up as a name by mistake.
        let hint = match near_miss(field, fields.names()) {
            Some(meant) => format!("did you mean `#{meant}`?"),
            None => "add the field, or correct the name after `#`".to_owned(),
        };
        Failure::new(Code::SourceContent, format!("has no field `{field}`"), hint)
    })
}
