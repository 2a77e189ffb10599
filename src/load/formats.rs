//! Names a file that is not Bottlerocket's TOML for what it is, instead of listing its syntax errors.

use std::sync::{Arc, LazyLock};

use regex_lite::Regex;

use crate::base::pattern::pattern;
use crate::document::toml::read::Parsed;
use crate::model::source::Source;
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};
use crate::secret::Ciphertext;

pub const CONTAINERD_HINT: &str = "containerd is configured through settings: `settings.container-registry`, \
                                   `settings.pki` and `settings.container-runtime`";

/// A pattern for the text, what such a file is, and what to do.
const FORMATS: [(&str, &str, &str); 8] = [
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

/// Runs `parse`. If that finds no sound document and the file is of a known other kind, reports
/// only that, and returns nothing.
pub fn parse_or_identify<S>(
    file: &Arc<SourceFile>,
    findings: &mut Findings,
    parse: impl FnOnce(&mut Findings) -> Parsed<S>,
) -> Option<Parsed<S>> {
    let mut while_parsing = findings.trial();
    let parsed = parse(&mut while_parsing);
    if while_parsing.is_past_token_limit() {
        findings.absorb(while_parsing);
        return None;
    }
    let has_our_tables = ["settings", "mirrors", "registries", "trust", "target", "extends"]
        .into_iter()
        .any(|key| parsed.root.get(key).is_some_and(|node| node.table().is_none_or(|table| !table.is_empty())));
    if !(parsed.parsed_completely && has_our_tables) && name(file, parsed.parsed_completely, has_our_tables, findings) {
        return None;
    }
    findings.absorb(while_parsing);
    Some(parsed)
}

fn name(file: &Arc<SourceFile>, is_toml: bool, has_our_tables: bool, findings: &mut Findings) -> bool {
    // TOML with our tables in it is named only if it is plainly wrapped in something else.
    let candidates = if has_our_tables { &FORMATS[..3] } else { &FORMATS[..] };
    if let Some((_, format, hint)) = candidates.iter().find(|(sign, ..)| pattern(sign).is_match(file.text())) {
        findings
            .add(Code::WrongFormat, &Origin::whole(file), format!("this is {format}, not Bottlerocket user data"))
            .hint(hint);
        return true;
    }
    let Some(opening) =
        pattern(BARE_PLACEHOLDER).captures(file.text()).and_then(|found| found.get(1)).filter(|_| !is_toml)
    else {
        return false;
    };
    findings
        .add(
            Code::UnrenderedTemplate,
            &Origin::whole(file).at(opening.range()),
            format!("this is an unrendered template: `{}` is not TOML", opening.as_str()),
        )
        .hint(template_hint(opening.as_str()));
    true
}

pub fn template_hint(placeholder: &str) -> &'static str {
    if placeholder.starts_with('{') {
        "a file is a template for bootdata only if its name ends in `.tera`"
    } else {
        "give bootdata the text that `templatefile` or `envsubst` makes of it"
    }
}

/// The first `${name}` or `{{ name }}` in a string.
pub fn placeholder(text: &str) -> Option<&str> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\$\{\s*[A-Za-z_][^}\n]*\}|\{\{\s*\.?[A-Za-z_][^}\n]*\}\}"));
    text.contains('{').then(|| PLACEHOLDER.find(text))?.map(|found| found.as_str())
}

/// A password may hold anything, so only one that is nothing but a stand-in is reported.
pub fn check_literal_password(text: &str, origin: &Origin, findings: &mut Findings) {
    let (what, hint) = match placeholder(text) {
        _ if Source::has_scheme(text) => {
            ("a source", "write `{ from = SOURCE }` in a spec; a plain string is the password itself")
        }
        Some(found) if found == text && !origin.is_in_template() => ("an unrendered template", template_hint(found)),
        _ => return,
    };
    findings
        .add(Code::Placeholder, origin, format!("`{}` looks like {what}, but is taken as it stands", origin.key()))
        .hint(hint);
}

/// Reports content that is still encrypted. Returns false if the user has allowed that.
pub fn refuse_ciphertext(kind: Ciphertext, subject: &str, origin: &Origin, findings: &mut Findings) -> bool {
    findings.add(Code::Ciphertext, origin, format!("{subject} is {}", kind.description)).hint(kind.hint);
    !findings.allows(Code::Ciphertext, origin)
}

/// The same for a string that stands in a spec, in a variable or in user data.
pub fn refuse_literal_ciphertext(text: &str, origin: &Origin, findings: &mut Findings) -> bool {
    Ciphertext::detect(text).is_some_and(|kind| refuse_ciphertext(kind, "this value", origin, findings))
}
