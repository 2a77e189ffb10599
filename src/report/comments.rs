//! `bootdata: allow CODE[, CODE]` in a comment, which accepts findings on its own line and on the next.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{CodeClass, Finding};
use crate::base::pattern;

/// The comments of TOML, YAML, shell, HCL, Go templates and Jinja.
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:#|//|/\*)-?\s*bootdata:\s*allow\s+([a-z0-9-]+(?:[ \t]*,[ \t]*[a-z0-9-]+)*)"));

pub fn allow(finding: &Finding) -> bool {
    let origin = finding.origin.outside_built_in().unwrap_or_else(|| finding.origin.clone());
    let Some(offset) = origin.host_offset() else { return false };
    let host = origin.file().host();
    let (_, line) = host.line_at(offset);
    let (_, above) = host.line_at(line.start.saturating_sub(1));
    let lines = &host.text()[above.start..line.end];
    finding.code.class() == CodeClass::Allowable
        && lines.contains("bootdata:")
        && COMMENT.captures_iter(lines).any(|comment| comment[1].split(',').any(|code| code.trim() == finding.code()))
}
