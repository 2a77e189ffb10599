//! Finds the parts of a file that a finding must not show.
//!
//! This works on the text, not on a parsed document, because the lines that findings show most
//! are the ones that do not parse. Where it is unsure, it hides.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::pattern::pattern;
use crate::secret::{assigns_a_secret, is_login_header, login_in_url, may_hold_login, names_a_secret, names_a_url};

/// Keys whose values may be shown even in a table that holds logins.
const PUBLIC_KEYS: [&str; 8] =
    ["registry", "username", "encode", "deliver", "store", "image-patterns", "cache-duration", "ca"];
/// Keys that name a source, unless the user put the secret itself there.
const SOURCE_KEYS: [&str; 3] = ["from", "login", "client-key"];
/// Keys whose content is a document that often has a secret in it.
const PAYLOAD_KEYS: [&str; 17] = [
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
];
/// How much of a long run of base64 is shown: enough to recognise it.
const BASE64_SHOWN: usize = 12;

static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[ \t]*\[\[?[ \t]*["']?[a-z][^=,#]*"#));
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{.*?\}\}|\{%.*?%\}"));
static TAG_STRING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(from\s*=\s*)?("(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|`[^`]*`?)"#));

/// Sorted ranges that do not overlap.
pub fn hidden_ranges(text: &str, is_template: bool) -> Vec<Range<usize>> {
    let mut hidden = if is_template { in_template(text) } else { in_toml(text) };
    hidden.extend(private_keys(text));
    hidden.extend(base64_runs(text));
    merged(hidden)
}

pub fn all_but_yaml_keys(text: &str) -> Vec<Range<usize>> {
    let shown = pattern(r#"^[ \t-]*(["']?[\w./*:\[\]-]{1,80}["']?:(\s+|$))?"#);
    let mut start = 0;
    let values = text.split_inclusive('\n').map(|line| {
        let range = start + shown.find(line).map_or(0, |key| key.end())..start + line.trim_end().len();
        start += line.len();
        range
    });
    merged(values.collect())
}

fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut boundaries = text.match_indices("PRIVATE KEY-----").map(|(at, marker)| at + marker.len());
    std::iter::from_fn(move || Some(boundaries.next()?..boundaries.next().unwrap_or(text.len())))
}

fn base64_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let mut start = 0;
    text.as_bytes().split(move |byte| !is_base64(byte)).filter_map(move |run| {
        let range = start + BASE64_SHOWN..start + run.len();
        start += run.len() + 1;
        (run.len() >= 40 && run.iter().any(u8::is_ascii_uppercase)).then_some(range)
    })
}

/// Tags stay readable, since faults point at them; only their string literals can be secret.
fn in_template(text: &str) -> Vec<Range<usize>> {
    let tags: Vec<Range<usize>> = TAG.find_iter(text).map(|tag| tag.range()).collect();
    let blanked = TAG.replace_all(text, |tag: &regex_lite::Captures<'_>| {
        let filler = if tag[0].starts_with("{{") { "_" } else { " " };
        filler.repeat(tag[0].len())
    });
    let around_tags = merged(in_toml(&blanked));
    let mut hidden = Vec::new();
    for range in &around_tags {
        let mut start = range.start;
        let overlapping = &tags[tags.partition_point(|tag| tag.end <= range.start)..];
        for tag in overlapping.iter().take_while(|tag| tag.start < range.end) {
            hidden.push(start..tag.start);
            start = tag.end;
        }
        hidden.push(start..range.end);
    }
    for tag in tags {
        let code = &text[tag.clone()];
        let next_hidden = around_tags.get(around_tags.partition_point(|range| range.end <= tag.start));
        let is_sensitive = next_hidden.is_some_and(|range| range.start < tag.end)
            || code.trim_start_matches(['{', '%', '-', ' ']).starts_with("set")
            || code.split(|c: char| !c.is_alphanumeric()).any(names_a_secret);
        for found in TAG_STRING.captures_iter(code) {
            let Some(literal) = found.get(2) else { continue };
            if found.get(1).is_none() && (is_sensitive || login_in_url(literal.as_str()).is_some()) {
                let closing = usize::from(literal.as_str().ends_with(['"', '\'', '`']));
                hidden.push(tag.start + literal.start() + 1..tag.start + literal.end() - closing);
            }
        }
    }
    hidden
}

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

fn in_toml(text: &str) -> Vec<Range<usize>> {
    let mut scanner = Scanner {
        text,
        at: 0,
        hidden: Vec::new(),
        in_secret_table: false,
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

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    hidden: Vec<Range<usize>>,
    in_secret_table: bool,
    /// Whether a part of the dotted key that is being read says that its value is secret.
    in_secret_key: bool,
    /// For each open bracket, whether it holds secrets.
    brackets: Vec<bool>,
    /// Set between an `=` and its value.
    key: Option<Sensitivity>,
}

impl<'a> Scanner<'a> {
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
        if let Some(header) = HEADER.find(line).filter(|_| !is_list_item) {
            self.in_secret_table = header.as_str().split(['[', ']', '.', '"', ' ']).any(opens_secrets);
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
        let token = Token::at(self.text, self.at);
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
            _ if assigns_a_secret(content) && (login_in_url(content).is_none() || content.contains([' ', '"'])) => true,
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
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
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
        if SOURCE_KEYS.contains(&name) {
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

fn looks_like_source(text: &str) -> bool {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme);
    text.starts_with("arn:")
        || scheme.is_some_and(|scheme| scheme.chars().all(|c| c.is_ascii_alphanumeric()))
        || !text.contains([':', '{', '\n'])
}

struct Token {
    /// Without the quotes.
    content: Range<usize>,
    end: usize,
    is_quoted: bool,
    is_closed: bool,
}

impl Token {
    fn at(text: &str, start: usize) -> Self {
        let rest = &text[start..];
        let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote)) else {
            let length = rest.find(|c: char| c.is_whitespace() || "=,[]{}#\"'".contains(c)).unwrap_or(rest.len());
            return Self { content: start..start + length, end: start + length, is_quoted: false, is_closed: true };
        };
        let content_start = start + quote.len();
        let mut characters = text[content_start..].char_indices().map(|(at, c)| (content_start + at, c));
        let (content_end, is_closed) = loop {
            match characters.next() {
                Some((at, _)) if text[at..].starts_with(quote) => break (at, true),
                Some((at, '\n')) if quote.len() == 1 => break (at, false),
                Some((_, '\\')) if quote.starts_with('"') => drop(characters.next()),
                Some(_) => {}
                None => break (text.len(), false),
            }
        };
        let end = content_end + if is_closed { quote.len() } else { 0 };
        Self { content: content_start..content_end, end, is_quoted: true, is_closed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str, is_template: bool) -> String {
        let mut shown = text.to_owned();
        for range in hidden_ranges(text, is_template).into_iter().rev() {
            shown.replace_range(range, "***");
        }
        shown
    }

    #[test]
    fn secrets_are_hidden_however_they_are_misspelt() {
        for text in [
            "password = \"CANARY\"",
            "pasword = 'CANARY'",
            "password = CANARY",
            "registries.\"a.b\".anything = \"CANARY\"",
            "CANARY",
            "auth=AAAA\nCANARY==\n",
            "commands = [[\"login\", \"-p\", \"CANARY\"]]",
            "anything = '{\"password\": \"CANARY\"}'",
            "password = x#CANARY",
            "password: CANARY",
            "password \"CANARY\"",
            "password =\n\"CANARY\"",
            "password = \"a\"CANARY\"b\"",
            "password = \"a\"#CANARY\"",
            "password = \"{\nCANARY = 1\n}\"",
            "password = \"\"\"\nCANARY\n\"\"\"",
            "password = [\"CANARY\"]",
            "password = { value = \"CANARY\" }",
            "registries.\"a.b\".password = \"CANARY\"",
            "login = \"user:CANARY\"",
            "login = { value = \"user:CANARY\" }",
            "creds = [{ registry = \"r\", anything = \"CANARY\" }]",
            "[[settings.container-registry.credentials]]\nmot-de-passe = \"CANARY\"",
            "https-proxy = \"http://user:CANARY@proxy\"",
            "https-proxy = \"user:CANARY@proxy \"",
            "https-proxy = \"http://user:CANARY proxy\"",
            "https-proxy = \"http://user:a\"CANARY@proxy\"",
            "https-proxy = http://user:a CANARY@proxy",
            "https-proxy = \"CANARY@proxy:3128\"",
            "max-pods = 1 # old password: CANARY",
            "{\"auths\": {\"r\": {\"auth\": \"CANARY\"}}}",
            "ca = '''\n-----BEGIN EC PRIVATE KEY-----\nCANARY",
        ] {
            assert!(!masked(text, false).contains("CANARY"), "{text}");
        }
    }

    #[test]
    fn the_rest_stays_readable() {
        let text = "[registries.\"r.example\"]\nlogin = \"secretsmanager://prod/r\"\nusername = \"u\"\npassword = { \
                    from = \"env://P\" }\nplain-http = true\n[settings]\nmotd = \"hi\"\nx = [\n[\"a\"],\n]";
        assert_eq!(masked(text, false), text);
        let dotted =
            "mirrors.\"docker.io\" = \"h\"\nregistries.'h'.ca = \"ca.pem\"\nsettings.kernel.sysctl.\"a.b\" = \"1\"";
        assert_eq!(masked(dotted, false), dotted);
    }

    #[test]
    fn tags_stay_readable_but_for_their_literals() {
        assert_eq!(
            masked(r#"password = "x{{ p | default(value="CANARY") }}{{ secret(from="env://P") }}""#, true),
            r#"password = "***{{ p | default(value="***") }}{{ secret(from="env://P") }}""#
        );
        assert_eq!(masked(r#"{% set p = "CANARY" %}"#, true), r#"{% set p = "***" %}"#);
    }

    proptest::proptest! {
        #[test]
        fn ranges_lie_on_character_boundaries(text in r#"(password|login|[a\n"'\\=\[\]{}%#,.: é@]|\{\{|\}\})*"#, template: bool) {
            for range in hidden_ranges(&text, template) {
                proptest::prop_assert!(text.get(range).is_some());
            }
        }
    }
}
