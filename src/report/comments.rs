//! `bootdata: allow VALUE[, VALUE]` in a comment, which accepts findings on its own line and on the next.

use std::sync::LazyLock;

use super::{Allowance, Finding};
use crate::base::{Pattern, pattern};
use crate::source::SourceFile;

/// The comments of TOML, YAML, shell, HCL, Go templates and Jinja. Each value is one that `--allow` takes.
static COMMENT: LazyLock<Pattern> = LazyLock::new(|| {
    const VALUE: &str = r#"(?:[\w.:=/\[\]-]|"[^"\s]*")+"#;
    pattern(&format!(
        r"(?:#|//|/\*)-?[ \t]*bootdata:[ \t]*allow[ \t]+({VALUE}(?:[ \t]*,[ \t]*{VALUE})*)(?:[ \t]+({VALUE}))?"
    ))
});

pub fn allow(finding: &Finding) -> bool {
    let origin = finding.origin.outside_built_in().unwrap_or_else(|| finding.origin.clone());
    let Some(offset) = origin.host_offset() else { return false };
    let (file, host) = (origin.file(), origin.file().host());
    let (_, line) = host.line_at(offset);
    let (_, above) = host.line_at(line.start.saturating_sub(1));
    let lines = &host.text()[above.start..line.end];
    let names_finding = |value: &str| {
        // A sentence may go on after the value, and Jinja's `-#}` may touch it.
        let value = value.trim().trim_end_matches(['.', ':', '-']);
        value.parse().is_ok_and(|allowance: Allowance| allowance.covers(finding))
    };
    // A word after the last code is its key if it starts as that of the finding does, and is prose otherwise.
    let table = finding.origin.key().names().first().map(|name| format!("{name}."));
    let is_key = |word: &&str| table.as_ref().is_some_and(|table| word.starts_with(table));
    lines.contains("bootdata:")
        && COMMENT.captures_iter(lines).any(|comment| {
            let start = above.start + comment.get(0).map_or(0, |whole| whole.start());
            let values = match comment.get(2).map(|word| word.as_str()).filter(is_key) {
                Some(key) if !comment[1].ends_with('.') => format!("{}:{key}", comment[1].trim_end_matches(':')),
                _ => comment[1].to_owned(),
            };
            values.split(',').any(names_finding) && !is_in_string(file, start)
        })
}

/// Whether the host file has a string, and so no comment, at `host_offset`.
fn is_in_string(file: &SourceFile, host_offset: usize) -> bool {
    file.is_in_toml_string(host_offset).unwrap_or_else(|| {
        static STRINGS: LazyLock<Pattern> = LazyLock::new(|| pattern(r#"#.*|"(?:[^"\\]|\\.)*"|\B'[^']*'"#));
        let (_, line) = file.host().line_at(host_offset);
        let mut found = STRINGS.find_iter(&file.host().text()[line.clone()]);
        found.any(|it| !it.as_str().starts_with('#') && it.range().contains(&(host_offset - line.start)))
    })
}
