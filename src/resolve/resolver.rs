//! Turns expressions into text, and decides which text is secret.

use std::sync::Arc;

use super::dotenv;
use super::pick::pick;
use super::repeats::LiteralPasswords;
use super::{InlineSecrets, SourceReader, Stopped, Unresolved, proxy};
use crate::base::limits::{VALUE_BYTES, in_mib};
use crate::base::{base64, charset};
use crate::document::{Node, Value};
use crate::load::{formats, placeholders};
use crate::model::source::{Location, Source};
use crate::model::{Expr, ValueOptions, ValueRole};
use crate::report::{Code, Findings, Problem};
use crate::secret::{
    Ciphertext, Text, has_edge_whitespace, in_any_encoding, names_a_secret, shows_url_password, without_blank_lines,
    without_final_newline,
};
use crate::source::Origin;
use crate::stores::StoreOptions;

/// What a run may read, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadLevel {
    /// Public values that need no network.
    Offline,
    /// Public values, such as a CA in a store.
    Public,
    /// Public values, and the secrets that pulls need.
    #[cfg_attr(not(feature = "probe"), expect(dead_code))]
    ForPulls,
    All,
}

impl ReadLevel {
    fn reads_secret_at(self, origin: &Origin) -> bool {
        const OF_PULLS: [&[&str]; 5] =
            [&["mirrors"], &["registries"], &["trust"], &["settings", "container-registry"], &["settings", "pki"]];
        let is_of_pulls =
            || OF_PULLS.iter().any(|keys| origin.key().names().starts_with(keys)) || proxy::is_set_at(origin);
        self == Self::All || (self > Self::Public && is_of_pulls())
    }
}

/// Reads the values of one spec.
pub struct Resolver<'a, 's> {
    sources: &'a SourceReader<'s>,
    stores: &'a StoreOptions,
    pub findings: &'a mut Findings,
    pub unresolved: Unresolved,
    pub read_level: ReadLevel,
    /// The secrets that are read whenever public values in a store are.
    pub inline: InlineSecrets,
    pub(super) literal_passwords: LiteralPasswords,
    /// The bytes of the values so far.
    used: usize,
    is_waiting: bool,
    is_past_limit: bool,
}

impl<'a, 's> Resolver<'a, 's> {
    pub fn new(
        sources: &'a SourceReader<'s>,
        stores: &'a StoreOptions,
        findings: &'a mut Findings,
        read_level: ReadLevel,
    ) -> Self {
        let (unresolved, inline) = (Unresolved::default(), InlineSecrets::default());
        Self {
            sources,
            stores,
            findings,
            unresolved,
            read_level,
            inline,
            literal_passwords: LiteralPasswords::default(),
            used: 0,
            is_waiting: false,
            is_past_limit: false,
        }
    }

    /// Whether a value is in a store and has yet to be fetched.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub fn finish(self) -> Result<Unresolved, Stopped> {
        if self.is_waiting {
            return Err(Stopped::WaitingForStores);
        }
        if self.is_past_limit { Err(Stopped::PastLimit) } else { Ok(self.unresolved) }
    }

    pub fn report_limit(&mut self, origin: &Origin, message: String) {
        self.findings.add(Code::PastLimit, origin, message);
        self.is_past_limit = true;
    }

    /// Counts a value. Only the first that is too much is reported.
    fn has_room(&mut self, bytes: usize, origin: &Origin) -> bool {
        if self.used <= VALUE_BYTES && self.used + bytes > VALUE_BYTES {
            let limit = in_mib(VALUE_BYTES);
            self.report_limit(origin, format!("the sources and encoded values of a spec may come to {limit}"));
        }
        self.used += bytes;
        self.used <= VALUE_BYTES
    }

    /// What cannot be read is reported, and gives an unknown text.
    pub fn text(&mut self, expr: &Expr, origin: &Origin, role: ValueRole) -> Text {
        let text = self.evaluate(expr, origin, role);
        let may_be_secret = !matches!(role, ValueRole::Public | ValueRole::Username) && !expr.is_declared_public();
        if may_be_secret && text.public().is_some_and(|text| self.literal_passwords.occur_in(text)) {
            return text.into_secret();
        }
        text
    }

    fn evaluate(&mut self, expr: &Expr, origin: &Origin, role: ValueRole) -> Text {
        let text = match expr {
            Expr::Unknown(names) => Text::unknown(names, role.is_secret()),
            Expr::Literal(text) => {
                formats::check_for_ciphertext(text, origin, self.findings);
                if role == ValueRole::Password {
                    placeholders::check_spec_password(text, origin, self.findings);
                }
                Text::from(text.as_str())
            }
            Expr::From(source, options)
                if role != ValueRole::Login && !options.base64 && self.lacks_field(source, origin) =>
            {
                Text::Faulty
            }
            Expr::From(source, options) => self.from(source, *options, origin, role),
            Expr::Value(content, options) => {
                let text = match content.text() {
                    Some(inner) => self.evaluate(inner, &content.origin, role),
                    None if options.secret == Some(false) => {
                        content.map(&mut |expr, origin| self.evaluate(expr, origin, role)).as_json_text()
                    }
                    None => self.json_node(content, role).as_json_text(),
                };
                let text = if options.base64 { Text::derive(&[&text], |parts| base64::encode(parts[0])) } else { text };
                if !self.has_room(text.expose().map_or(0, |text| escaped_size(text.as_bytes())), origin) {
                    return Text::Faulty;
                }
                if options.secret == Some(true) { text.into_secret() } else { text }
            }
            Expr::Joined(parts) => {
                let part_role = if role == ValueRole::Verbatim { ValueRole::Plain } else { role };
                let parts: Vec<Text> = parts.iter().map(|part| self.evaluate(part, origin, part_role)).collect();
                Text::derive(&parts.iter().collect::<Vec<_>>(), |parts| parts.concat())
            }
            Expr::Faulty => Text::Faulty,
        };
        let key = origin.key().names().last().copied().unwrap_or_default();
        let has_password = |text: &str| in_any_encoding(text, |text| shows_url_password(key, text));
        let is_secret = role.is_secret() || (expr.is_declared_public() && text.public().is_some_and(has_password));
        if is_secret { text.into_secret() } else { text }
    }

    pub fn node(&mut self, node: &Node<Expr>, role: ValueRole) -> Node {
        node.map(&mut |expr, origin| self.text(expr, origin, role))
    }

    /// The bytes of a certificate file, which may be DER; otherwise the unknown text.
    pub fn certificates(&mut self, expr: &Expr, origin: &Origin) -> Result<Arc<[u8]>, Text> {
        match expr {
            Expr::From(source, _) if self.lacks_field(source, origin) => Err(Text::Faulty),
            Expr::From(source, options) if !options.base64 => {
                self.bytes(source, ValueRole::Public, false, origin).ok_or_else(|| unknown(source, false))
            }
            _ => {
                let text = self.text(expr, origin, ValueRole::Public);
                text.expose().map(|known| known.as_bytes().into()).ok_or(text.clone())
            }
        }
    }

    /// In JSON, a key such as `password` makes its value secret.
    fn json_node(&mut self, node: &Node<Expr>, role: ValueRole) -> Node {
        let role_of = |key: &str| if names_a_secret(key) { ValueRole::Key } else { role };
        let value = match &node.value {
            Value::Table(table) => {
                Value::Table(table.iter().map(|(key, it)| (key.clone(), self.json_node(it, role_of(key)))).collect())
            }
            Value::List(items) => Value::List(items.iter().map(|item| self.json_node(item, role)).collect()),
            _ => return self.node(node, role),
        };
        Node::new(value, &node.origin)
    }

    fn from(&mut self, source: &Source, options: ValueOptions, origin: &Origin, role: ValueRole) -> Text {
        if source.is_sops() && options.secret == Some(false) {
            let message = "`secret = false` has no effect, since a value from SOPS is always secret";
            self.findings
                .add(Code::UnusedOption, origin, message)
                .hint("remove it, or keep this value in a plain file");
        }
        let is_secret = match role {
            _ if source.is_sops() => true,
            ValueRole::Password | ValueRole::Login | ValueRole::Key => true,
            ValueRole::Public => options.secret.unwrap_or(false),
            ValueRole::Plain | ValueRole::Verbatim | ValueRole::Username if self.sources.are_always_secret => true,
            ValueRole::Plain | ValueRole::Verbatim | ValueRole::Username => {
                options.secret.unwrap_or(!matches!(source.location, Location::File(_)))
            }
        };
        self.unresolved.has_secret_settings |= is_secret && !role.is_secret() && role != ValueRole::Username;
        let Some(bytes) = self.bytes(source, role, is_secret, origin) else {
            let text = unknown(source, is_secret);
            return if options.base64 { Text::derive(&[&text], |parts| base64::encode(parts[0])) } else { text };
        };
        if options.base64 && role != ValueRole::Password {
            return Text::new(base64::encode(bytes), is_secret);
        }
        let text = match charset::decode(&bytes) {
            Ok((text, _)) => text,
            Err(cause) => {
                let hint = "binary content needs `encode = \"base64\"`";
                self.fail(source, origin, Problem::new(Code::SourceContent, format!("is not text: {cause}"), hint));
                return unknown(source, is_secret);
            }
        };
        let text = match role {
            _ if !source.ends_lines() => &text,
            ValueRole::Verbatim => &text,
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
                .hint("the whitespace becomes part of the secret; remove it, unless it is meant")
                .stops_output(false);
        }
        if options.base64 { Text::new(base64::encode(text), is_secret) } else { Text::new(text, is_secret) }
    }

    fn bytes(&mut self, source: &Source, role: ValueRole, is_secret: bool, origin: &Origin) -> Option<Arc<[u8]>> {
        let bytes = self.read(source, role, is_secret, origin);
        if bytes.is_none() {
            self.unresolved.add(origin, is_secret && !self.inline.includes(origin));
        }
        bytes
    }

    fn read(&mut self, source: &Source, role: ValueRole, is_secret: bool, origin: &Origin) -> Option<Arc<[u8]>> {
        if !self.has_room(0, origin) {
            return None;
        }
        let is_secret_file =
            is_secret && self.sources.reads_secret_files && matches!(source.location, Location::File(_));
        let is_inline = self.read_level > ReadLevel::Offline && self.inline.includes(origin);
        let may_read = !is_secret || is_secret_file || is_inline || self.read_level.reads_secret_at(origin);
        let fetched = if may_read { self.sources.read(&source.location, self.stores) } else { None };
        let is_offline = self.read_level == ReadLevel::Offline;
        // Where secrets are not read, as in CI, the environment is not expected to be complete.
        let is_optional = is_secret_file || (is_offline && matches!(source.location, Location::Environment(_)));
        let Some(fetched) = fetched.filter(|fetched| fetched.is_ok() || !is_optional) else {
            if is_offline {
                self.unresolved.unchecked.push((source.to_string(), origin.clone()));
            } else if may_read {
                self.sources.want(source, self.stores);
                self.is_waiting = true;
            }
            return None;
        };
        if !self.has_room(fetched.as_ref().map_or(0, |bytes| escaped_size(bytes)), origin) {
            return None;
        }
        let whole = fetched.map_err(|failure| self.fail(source, origin, failure)).ok()?;
        let picked = match &source.field {
            Some(field) if !whole.is_empty() => pick(&whole, field, source.spelling(), role),
            _ => Ok(Arc::clone(&whole)),
        };
        // A field that SOPS left unencrypted can be used as it is.
        let content = picked.as_ref().unwrap_or(&whole);
        let ciphertext =
            Ciphertext::by_signature(content).or_else(|| Ciphertext::detect(&charset::decode(content).ok()?.0));
        if let Some(kind) = ciphertext {
            formats::report_ciphertext(kind, &format!("`{source}`"), origin, self.findings);
        }
        if source.is_sops_dotenv()
            && let Some(problem) = picked.as_ref().ok().and_then(|content| dotenv::problem_in(content, source, role))
        {
            self.fail(source, origin, problem);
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
            let problem = Problem::new(Code::InvalidSource, "holds fields, not one value", "pick one with `#field`");
            self.fail(source, origin, problem);
        }
        lacks_field
    }

    fn fail(&mut self, source: &Source, origin: &Origin, failure: Problem) {
        failure.report_about(source, origin, self.findings);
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

/// It is compared by its spelling, which is the same wherever the spec's folder is.
fn unknown(source: &Source, is_secret: bool) -> Text {
    Text::unknown(source.written(), is_secret).described(|_| source.to_string())
}

fn empty() -> Problem {
    Problem::new(Code::SourceEmpty, "is empty", "give it a value; an empty one would boot a node that cannot use it")
}
