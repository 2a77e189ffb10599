//! Finds the parts of a file that a finding must not show.
//!
//! This works on the text, not on a parsed document, because the lines that findings show most
//! are the ones that do not parse. Where it is unsure, it hides.

mod toml;
mod values;

use std::ops::Range;
use std::sync::LazyLock;

use self::toml::in_toml;
pub use self::values::all_values;
use crate::base::{Pattern, pattern};
use crate::secret::{login_in_url, names_a_secret};

/// How much of a long run of base64 is shown: enough to recognise it.
const BASE64_SHOWN: usize = 12;

static TAG: LazyLock<Pattern> = LazyLock::new(|| pattern(r"(?s)\{\{.*?\}\}|\{%.*?%\}"));
static TAG_STRING: LazyLock<Pattern> =
    LazyLock::new(|| pattern(r#"(from\s*=\s*)?("(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|`[^`]*`?)"#));

/// Returns the parts to hide, as sorted ranges that do not overlap. With `shown_keys`, all other values are among them.
pub fn hidden_ranges(text: &str, is_template: bool, shown_keys: Option<&[&str]>) -> Vec<Range<usize>> {
    let mut hidden = if is_template { in_template(text) } else { in_toml(text, shown_keys) };
    hidden.extend(private_keys(text));
    hidden.extend(base64_runs(text));
    merged(hidden)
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
    let around_tags = merged(in_toml(&blanked, None));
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

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn masked(text: &str, is_template: bool) -> String {
        let mut shown = text.to_owned();
        for range in hidden_ranges(text, is_template, None).into_iter().rev() {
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
            "mirrors.a = \"https://user:\\\nCANARY@h.example\"",
            "motd = \"password: \\\r\nCANARY\"",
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
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn ranges_lie_on_character_boundaries(text in r#"(password|login|[a\n"'\\=\[\]{}%#,.: é@]|\{\{|\}\})*"#, template: bool) {
            for range in hidden_ranges(&text, template, None) {
                proptest::prop_assert!(text.get(range).is_some());
            }
        }
    }
}
