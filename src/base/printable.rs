//! Keeps text from a user or a server from adding lines, terminal escapes or commands for a CI system.

use std::fmt::Write;

/// Whether `c` may not be shown after `before`. GitHub and Azure obey `##[…]` and `##vso[…]` anywhere in a line.
pub fn is_unsafe(c: char, before: &str) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
        || (c == '[' && (before.ends_with("##") || before.ends_with("##vso")))
}

/// Escapes `text` so that it stays on one line, and does not start with `::` as a workflow command does.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let second_colon = text.trim_start().starts_with("::").then(|| text.len() - text.trim_start().len() + 1);
    for (at, c) in text.char_indices() {
        match c {
            _ if !is_unsafe(c, &shown) && Some(at) != second_colon => shown.push(c),
            '[' | ':' => shown.extend(['\\', c]),
            _ => shown.extend(c.escape_default()),
        }
    }
    shown
}

/// Indented JSON that loses nothing, since all that is unsafe lies in strings.
pub fn json(value: &impl serde::Serialize) -> String {
    let mut shown = String::new();
    for c in serde_json::to_string_pretty(value).unwrap_or_default().chars().chain(['\n']) {
        if c != '\n' && is_unsafe(c, &shown) {
            let _ = write!(shown, "\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}
