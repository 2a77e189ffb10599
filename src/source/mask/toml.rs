//! Finds the values in TOML text that may be secret, also where the text does not parse.

use std::ops::Range;
use std::sync::LazyLock;

use toml_parser::lexer::TokenKind;

use crate::base::{Pattern, pattern};
use crate::secret::{holds_a_secret, is_login_header, login_in_url, may_hold_login, names_a_secret, names_a_url};

/// Keys whose values may be shown even in a table that holds logins.
const PUBLIC_KEYS: [&str; 9] =
    ["registry", "username", "encode", "deliver", "store", "image-patterns", "cache-duration", "ca", "no-proxy"];
/// Keys that name a source, unless the user put the secret itself there.
const SOURCE_KEYS: [&str; 3] = ["from", "login", "client-key"];
/// Keys whose content is a document that often has a secret in it.
const PAYLOAD_KEYS: [&str; 18] = [
    "header",
    "headers",
    "runcmd",
    "bootcmd",
    "content",
    "contents",
    "inline",
    "value",
    "command",
    "commands",
    "user-data",
    "userdata",
    "user_data",
    "manifest",
    "config",
    "environment",
    "registries",
    "proxy",
];
static HEADER: LazyLock<Pattern> = LazyLock::new(|| pattern(r#"^[ \t]*\[\[?[ \t]*["']?[a-z][^=,#]*"#));

#[derive(Clone, Copy, PartialEq)]
enum Sensitivity {
    Public,
    Url,
    Source,
    Secret,
}

impl Sensitivity {
    fn is_guarded(self) -> bool {
        matches!(self, Self::Source | Self::Secret)
    }
}

pub fn in_toml(text: &str, shown_keys: Option<&[&str]>) -> Vec<Range<usize>> {
    // People continue a string with a backslash, as in a shell. Its next line is then part of the same value.
    let joined = text.replace("\\\n", "\\ ").replace("\\\r\n", "\\  ");
    let mut scanner = SecretScanner {
        text,
        joined: &joined,
        shown_keys,
        in_variables: false,
        at: 0,
        hidden: Vec::new(),
        in_secret_table: false,
        in_variables_table: false,
        in_secret_key: false,
        brackets: Vec::new(),
        key: None,
    };
    scanner.header();
    while let Some(c) = scanner.rest().chars().next() {
        scanner.token(c);
    }
    scanner.hidden
}

struct SecretScanner<'a> {
    text: &'a str,
    /// The same text, with spaces for each line end that follows a backslash.
    joined: &'a str,
    /// If this is set, the values of all other keys are hidden.
    shown_keys: Option<&'a [&'a str]>,
    /// Whether the table or the line that is being read holds template variables, of which any may be secret.
    in_variables: bool,
    at: usize,
    hidden: Vec<Range<usize>>,
    in_secret_table: bool,
    in_variables_table: bool,
    /// Whether a part of the dotted key that is being read says that its value is secret.
    in_secret_key: bool,
    /// For each open bracket, whether it holds secrets.
    brackets: Vec<bool>,
    /// This is set between an `=` and its value.
    key: Option<Sensitivity>,
}

impl<'a> SecretScanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn line_end(&self) -> usize {
        self.rest().find('\n').map_or(self.text.len(), |length| self.at + length)
    }

    fn hide_until(&mut self, end: usize) {
        self.hidden.push(self.at..end);
        self.at = end;
    }

    fn among_secrets(&self) -> bool {
        self.brackets.last().copied().unwrap_or(self.in_secret_table)
    }

    fn header(&mut self) {
        let line = &self.text[self.at..self.line_end()];
        let is_list_item =
            !self.brackets.is_empty() && line.trim_start_matches([' ', '\t', '[']).starts_with(['"', '\'']);
        if let Some(header) = HEADER.find(line)
            && !is_list_item
        {
            self.in_secret_table = header.as_str().split(['[', ']', '.', '"', ' ']).any(opens_secrets);
            self.in_variables_table = header.as_str().split(['[', ']', '.', '"', ' ']).any(names_variables);
            self.in_variables = self.in_variables_table;
            self.brackets.clear();
            self.key = None;
            self.hide_login(self.at..self.at + header.end());
            self.at += header.end();
        }
    }

    fn token(&mut self, c: char) {
        match c {
            '\n' => {
                self.at += 1;
                self.key = self.key.filter(|key| key.is_guarded());
                if self.brackets.is_empty() {
                    self.in_variables = self.in_variables_table;
                }
                self.header();
            }
            '#' => {
                self.at += 1;
                self.hide_until(self.line_end());
            }
            '[' | '{' => {
                let secret = self.key.take().map_or(self.among_secrets(), Sensitivity::is_guarded);
                self.brackets.push(secret);
                self.at += 1;
            }
            ']' | '}' => {
                self.brackets.pop();
                self.at += 1;
            }
            ',' | '=' => self.at += 1,
            _ if c.is_whitespace() => self.at += c.len_utf8(),
            _ => self.word_or_string(),
        }
    }

    fn word_or_string(&mut self) {
        let token = TomlToken::at(if self.rest().starts_with('"') { self.joined } else { self.text }, self.at);
        let content = &self.text[token.content.clone()];
        let after = self.text[token.end..].trim_start_matches([' ', '\t']);
        let goes_on = if token.is_quoted {
            after.starts_with('.')
        } else {
            content.ends_with('.') && after.starts_with(['"', '\''])
        };
        let ends_key = after.starts_with('=') || (token.is_quoted && after.starts_with(':'));
        if self.key.is_none() && (goes_on || ends_key) && token.is_closed {
            self.hide_login(token.content.clone());
            self.at = self.text.len() - after.len() + usize::from(ends_key || token.is_quoted);
            self.in_secret_key |= content.split('.').any(opens_secrets);
            self.in_variables |= content.split('.').any(names_variables);
            self.key = ends_key.then(|| self.sensitivity(content));
            self.in_secret_key &= goes_on;
            return;
        }
        let key = self.key.take();
        let is_last = after.is_empty() || after.starts_with([',', '}', ']', '\r', '\n']);
        let is_secret = match key {
            Some(Sensitivity::Source) => !looks_like_source(content),
            Some(Sensitivity::Secret) => true,
            // A URL that does not parse has no part that is known to be public.
            Some(Sensitivity::Url) if !(token.is_quoted && token.is_closed && is_last) => {
                may_hold_login("url", self.text[token.content.start..self.line_end()].trim_end_matches(['"', '\'']))
            }
            Some(Sensitivity::Url) if login_in_url(content).is_none() && may_hold_login("url", content) => true,
            // A URL alone keeps all but its login.
            _ if holds_a_secret(content) && (login_in_url(content).is_none() || content.contains([' ', '"'])) => true,
            Some(Sensitivity::Public | Sensitivity::Url) => false,
            None => self.among_secrets(),
        } && (token.is_quoted || !matches!(content, "true" | "false"));
        let is_secret = is_secret && !(key.is_none() && self.is_in_fetch_command(token.end));
        let ends_well = token.is_closed && is_last;
        // A quote followed at once by `#` may be inside a password, as may anything unquoted.
        let has_comment = token.is_quoted && after.starts_with('#');
        if is_secret && token.is_quoted && (ends_well || has_comment) {
            self.hidden.push(token.content);
            self.at = token.end;
        } else if is_secret {
            self.hide_broken_secret(ends_well);
        } else if key.is_none() && self.brackets.is_empty() {
            // Not TOML at all, such as `password: x`. The first word is enough to find the line,
            // but a lone one may be the password.
            let word = &self.text[self.at..token.end];
            let is_alone = after.lines().next().is_none_or(|rest| rest.trim().is_empty());
            self.at += word.find([':', '"', '\'']).unwrap_or(if is_alone { 0 } else { word.len() });
            self.hide_until(self.line_end());
        } else {
            let first_line = content.find('\n').map_or(token.content.end, |length| token.content.start + length);
            self.hide_login(token.content.start..first_line);
            self.hidden.push(first_line..token.content.end);
            self.at = token.end;
        }
    }

    /// Whether the string that ends at `end` is a word of `["apiclient", "apply", STORE]`, which names no secret.
    fn is_in_fetch_command(&self, end: usize) -> bool {
        static COMMAND: LazyLock<Pattern> = LazyLock::new(|| {
            pattern(
                r#"\[\s*["']apiclient["'],\s*["']apply["'],\s*["'](secretsmanager://|ssm://|arn:)[^"'\s]*["'],?\s*\]"#,
            )
        });
        const LONGEST: usize = 600;
        let start = self.text.floor_char_boundary(self.at.saturating_sub(LONGEST));
        let near = &self.text[start..self.text.floor_char_boundary(end + LONGEST)];
        near.contains("apiclient") && COMMAND.find_iter(near).any(|found| found.range().contains(&(self.at - start)))
    }

    /// Nothing says where such a value ends, so all up to the next table is hidden.
    fn hide_broken_secret(&mut self, is_one_word: bool) {
        let mut end = self.line_end();
        // One bare word goes on only where base64 was wrapped.
        let goes_on = |line: &&str| {
            if is_one_word { !line.trim().contains([' ', '"', '\'', '[']) } else { !HEADER.is_match(line) }
        };
        end += self.text[end..].split_inclusive('\n').take_while(goes_on).map(str::len).sum::<usize>();
        end -= usize::from(self.text[..end].ends_with('\n'));
        self.brackets.clear();
        self.hide_until(end);
    }

    fn hide_login(&mut self, range: Range<usize>) {
        if let Some(login) = login_in_url(&self.text[range.clone()]) {
            self.hidden.push(range.start + login.start..range.start + login.end);
        }
    }

    fn sensitivity(&self, dotted_key: &str) -> Sensitivity {
        let name = dotted_key.rsplit('.').next().unwrap_or_default();
        let is_unlisted = self.shown_keys.is_some_and(|keys| !keys.contains(&name) || self.among_secrets());
        if self.in_variables || is_unlisted {
            Sensitivity::Secret
        } else if SOURCE_KEYS.contains(&name) {
            Sensitivity::Source
        } else if PUBLIC_KEYS.contains(&name) {
            Sensitivity::Public
        } else if self.among_secrets() || self.in_secret_key {
            Sensitivity::Secret
        } else if names_a_url(name) {
            Sensitivity::Url
        } else {
            Sensitivity::Public
        }
    }
}

fn opens_secrets(key: &str) -> bool {
    names_a_secret(key) || is_login_header(key) || PAYLOAD_KEYS.iter().any(|payload| key.eq_ignore_ascii_case(payload))
}

/// Whether this is `vars`, or may be meant as that.
fn names_variables(key: &str) -> bool {
    ["vars", "var", "variables"].iter().any(|name| key.eq_ignore_ascii_case(name))
}

fn looks_like_source(text: &str) -> bool {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme);
    text.starts_with("arn:")
        || scheme.is_some_and(|scheme| scheme.chars().all(|c| c.is_ascii_alphanumeric()))
        || !text.contains([':', '{', '\n'])
}

struct TomlToken {
    /// The token without its quotes.
    content: Range<usize>,
    end: usize,
    is_quoted: bool,
    is_closed: bool,
}

impl TomlToken {
    /// The string, or the bare word with its dots, that starts at `start`.
    fn at(text: &str, start: usize) -> Self {
        let is_quoted = text[start..].starts_with(['"', '\'']);
        let Some(string) = is_quoted.then(|| toml_parser::Source::new(&text[start..]).lex().next()).flatten() else {
            // The lexer would take a quote into a word, and a password may follow that quote.
            let length = text[start..].find(|c: char| c.is_whitespace() || "=,[]{}#\"'".contains(c));
            let end = length.map_or(text.len(), |length| start + length);
            return Self { content: start..end, end, is_quoted: false, is_closed: true };
        };
        let end = start + string.span().end();
        let is_multiline = matches!(string.kind(), TokenKind::MlBasicString | TokenKind::MlLiteralString);
        let (quote, rest) = text[start..end].split_at(if is_multiline { 3 } else { 1 });
        let is_escaped =
            |inner: &str| quote.starts_with('"') && (inner.len() - inner.trim_end_matches('\\').len()) % 2 == 1;
        let is_closed = rest.strip_suffix(quote).is_some_and(|inner| !is_escaped(inner));
        let content = start + quote.len()..if is_closed { end - quote.len() } else { end };
        Self { content, end, is_quoted: true, is_closed }
    }
}
