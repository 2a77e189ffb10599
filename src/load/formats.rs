//! Names a file that is not Bottlerocket's TOML for what it is, instead of listing its syntax errors.

use std::sync::Arc;

use super::placeholders::template_hint;
use crate::base::pattern;
use crate::document::toml::read::Parsed;
use crate::report::{Code, Findings};
use crate::secret::Ciphertext;
use crate::source::{Origin, SourceFile};

pub const CONTAINERD_HINT: &str = "containerd is configured through settings: `settings.container-registry`, \
                                   `settings.pki` and `settings.container-runtime`";

/// A pattern for the text, what such a file is, and what to do.
const FORMATS: [(&str, &str, &str); 9] = [
    (
        r"(?im)^\s*(MIME-Version:|Content-Type:\s*multipart/)",
        "a MIME multipart message",
        "Bottlerocket has no cloud-init and takes bare TOML; with the Terraform EKS module, set `ami_type` to a \
         `BOTTLEROCKET_*` type",
    ),
    (
        r"^\s*(## template: jinja\s*)?#cloud-config",
        "cloud-config",
        "Bottlerocket has no cloud-init; write settings, and run scripts as bootstrap containers",
    ),
    (
        r"^\s*(#!|<powershell>|<script>|set -[a-z]|/etc/eks/bootstrap\.sh)",
        "a shell script",
        "Bottlerocket has no shell; run it as the `user-data` of a bootstrap container",
    ),
    (
        r#"(?m)^[ \t]*(locals|terraform|(module|resource|data|variable|output|provider)( +"[^"\n]*")+) *\{"#,
        "Terraform",
        "`bootdata check` finds the user data in it",
    ),
    (r#"^\s*(\{\s*["}]|\[\s*\{)"#, "JSON", "`apiclient` takes JSON, but user data must be TOML"),
    (
        r#"(?m)^\s*(\[plugins[.\]]|\[host[.\]]|\[grpc\]|server\s*=\s*["']http)"#,
        "a containerd configuration",
        CONTAINERD_HINT,
    ),
    (
        r"(?m)^\s*kind:\s*NodeConfig",
        "an AL2023 NodeConfig",
        "Bottlerocket does not run nodeadm; write `[settings.kubernetes]` instead",
    ),
    (r"^(\s*(#.*|---)\n)*\s*[\w.-]+:\s", "YAML", "user data must be TOML"),
    (
        r"^\s*<[?\w]",
        "XML",
        "user data must be TOML; from an OVF environment, check the value of the `user-data` property",
    ),
];

/// A placeholder outside any string or comment.
const BARE_PLACEHOLDER: &str = r#"(?m)^(?:"[^"\n]*"|[^"'#\n])*?(\$\{|%\{|\{\{|\{%)"#;

/// Runs `parse`. If the file turns out to be of another known kind, only that is reported, and its code is returned.
pub fn parse_or_identify<S>(
    file: &Arc<SourceFile>,
    findings: &mut Findings,
    parse: impl FnOnce(&mut Findings) -> Parsed<S>,
) -> Result<Parsed<S>, Code> {
    let mut while_parsing = findings.trial();
    let mut parsed = parse(&mut while_parsing);
    if while_parsing.is_past_token_limit() {
        findings.absorb(while_parsing);
        return Err(Code::PastLimit);
    }
    let has_our_tables = ["settings", "mirrors", "registries", "trust", "proxy", "target", "extends"]
        .into_iter()
        .any(|key| parsed.root.get(key).is_some_and(|node| node.table().is_none_or(|table| !table.is_empty())));
    if !(parsed.parsed_completely && has_our_tables) {
        refuse_other_kinds(file, parsed.parsed_completely, has_our_tables, findings)?;
    }
    if !has_our_tables {
        // We cannot tell which values of an unknown format are secret.
        let view = Arc::new(SourceFile::clone(file).showing_only(Vec::new()));
        while_parsing.show_in(file, &view);
        parsed.root.walk_mut(&mut |node| node.origin = node.origin.in_view(&view));
    }
    findings.absorb(while_parsing);
    Ok(parsed)
}

fn refuse_other_kinds(
    file: &Arc<SourceFile>,
    is_toml: bool,
    has_our_tables: bool,
    findings: &mut Findings,
) -> Result<(), Code> {
    let whole = Origin::whole(file);
    // TOML with our tables in it is named only if it is plainly wrapped in something else.
    let candidates = if has_our_tables { &FORMATS[..4] } else { &FORMATS[..] };
    if let Some((_, format, hint)) = candidates.iter().find(|(sign, ..)| pattern(sign).is_match(file.text())) {
        findings.add(Code::WrongFormat, &whole, format!("this is {format}, not Bottlerocket user data")).hint(hint);
        return Err(Code::WrongFormat);
    }
    if !is_toml && let Some(opening) = pattern(BARE_PLACEHOLDER).captures(file.text()).and_then(|found| found.get(1)) {
        let message = format!("this is an unrendered template: `{}` is not TOML", opening.as_str());
        let hint = format!("{}; `check --template` checks it as it is", template_hint(opening.as_str()));
        findings.add(Code::UnrenderedTemplate, &whole.at(opening.range()), message).hint(hint);
        return Err(Code::UnrenderedTemplate);
    }
    Ok(())
}

/// Reports content that is still encrypted. Returns false if the user has allowed that.
pub fn refuse_ciphertext(kind: Ciphertext, subject: &str, origin: &Origin, findings: &mut Findings) -> bool {
    findings.add(Code::Ciphertext, origin, format!("{subject} is {}", kind.description)).hint(kind.hint);
    !findings.allows(Code::Ciphertext, origin)
}

/// Reports an encrypted string in a spec, in a variable or in user data.
pub fn refuse_literal_ciphertext(text: &str, origin: &Origin, findings: &mut Findings) -> bool {
    Ciphertext::detect(text).is_some_and(|kind| refuse_ciphertext(kind, "this value", origin, findings))
}
