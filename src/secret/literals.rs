//! Finds the secrets that a text spells out.
//!
//! The [heuristics](super::heuristics) decide what to mask, where a wrong guess costs little. These rules give a finding,
//! so they take the value out, and pass over whatever refers to a secret or only stands for one.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{Ciphertext, in_any_encoding};
use crate::base::{any_of, base64, line_spans, pattern};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SecretKind {
    Password,
    Token,
    PrivateKey,
}

pub struct LiteralSecret {
    /// Its place, or that of the encoded text which holds it.
    pub range: Range<usize>,
    pub kind: SecretKind,
    pub is_encoded: bool,
}

/// How the tokens of some services start.
const TOKEN_PREFIXES: [&str; 4] = ["ghp_", "_pat_", "glpat-", "hvs."];

/// A line that has none of these words has no secret, apart from a private key.
static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let words = [
        "pass",
        "pwd",
        "token",
        "secret",
        "key",
        "auth",
        "login",
        "cred",
        "activation",
        "@",
        "curl",
        "mysql",
        " pull ",
    ];
    any_of(&[&words[..], &TOKEN_PREFIXES].concat())
});

/// A value in quotes, which may be escaped themselves, or else one word.
const VALUE: &str = r#"(?P<value>\\"[^"\\]*\\"|"{1,3}(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"'\\,;&|)}\]]+)"#;
const NAME: &str = concat!(
    r"(?P<name>[\w.-]*(?:passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|token|secret|activation[_-]?(?:code|key)|auth|login|creds|",
    r"credentials|(?:secret|private|api|auth|secret[_-]access|license|encryption|certificate)[_-]?key))",
);

const USER_FLAG: &str = r#" (?:-u|--user|--proxy-user|--creds)[ =]+["']?[^\s:"']+:(?P<value>[^\s"']+)"#;

/// Each form has a word that a line must have, and what stands before and after the value.
const FORMS: [(&str, &str, &str, SecretKind); 13] = [
    ("@", r#"(?:://|proxy["']?\s*[:=]\s*["']?)[^\s:/@"']+:(?P<value>[^\s/@"']+)@"#, "", SecretKind::Password),
    ("authorization", r#"authorization[\\"' ]*[:=][\\"' \[]*basic +(?P<basic>[\w+/=]+)"#, "", SecretKind::Password),
    (
        "authorization",
        r#"authorization[\\"' ]*[:=][\\"' \[]*(?:bearer|token) +(?P<value>[^\s"'\\]+)"#,
        "",
        SecretKind::Token,
    ),
    (
        "",
        r"\b(?P<value>ghp_\w{30,}|(?:github|dckr)_pat_[\w-]{20,}|glpat-[\w-]{20,}|hvs\.[\w-]{20,})",
        "",
        SecretKind::Token,
    ),
    ("curl", USER_FLAG, "", SecretKind::Password),
    (" pull ", USER_FLAG, "", SecretKind::Password),
    ("configure set", r"configure set +\S*(?:secret_access_key|session_token) +", VALUE, SecretKind::Token),
    ("chpasswd", r#"\becho +["']?[\w.-]+:(?P<value>[^\s"']+)["']? *\|"#, "", SecretKind::Password),
    ("mysql", r#"\bmysql\w*\s(?:[^&;|]*\s)?-p"#, VALUE, SecretKind::Password),
    ("machine", r"\blogin +\S+ +password +", VALUE, SecretKind::Password),
    ("login", r"\blogin\b[^&;|]* -p +", VALUE, SecretKind::Password),
    ("sshpass", r"\bsshpass +-p *", VALUE, SecretKind::Password),
    ("--password-stdin", r"(?:\becho +(?:-n +)?|<<< *)", VALUE, SecretKind::Password),
];

/// Returns the first secret of each line, and of each encoded block.
pub fn literal_secrets(text: &str) -> Vec<LiteralSecret> {
    let mut found = in_plain_text(text);
    let plain = found.len();
    for range in encoded_blocks(text) {
        let (block, kind) = (&text[range.clone()], std::cell::Cell::new(None));
        let has_secret = |decoded: &str| {
            kind.set((decoded != block).then(|| in_plain_text(decoded).first().map(|it| it.kind)).flatten());
            kind.get().is_some()
        };
        let next = found[..plain].partition_point(|it| it.range.end <= range.start);
        if found[..plain].get(next).is_none_or(|it| it.range.start >= range.end) && in_any_encoding(block, has_secret) {
            found.extend(kind.get().map(|kind| LiteralSecret { range, kind, is_encoded: true }));
        }
    }
    found
}

/// The words that may be base64 or percent-encoded. Lines that `base64` has wrapped are one block.
fn encoded_blocks(text: &str) -> Vec<Range<usize>> {
    const SHORTEST: usize = 20;
    const WRAPPED_AT: [usize; 2] = [64, 76];
    let is_encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/%._-".contains(byte);
    let (mut blocks, mut start, mut goes_on) = (Vec::<Range<usize>>::new(), 0, false);
    for word in text.as_bytes().split(|byte| !is_encoded(byte)) {
        let (range, last) = (start..start + word.len(), blocks.last_mut());
        start = range.end + 1;
        match last {
            _ if word.is_empty() => continue,
            Some(block) if goes_on && text[block.end..range.start].trim().is_empty() => block.end = range.end,
            _ if word.len() >= SHORTEST => blocks.push(range),
            _ => {}
        }
        goes_on = WRAPPED_AT.contains(&word.len());
    }
    blocks
}

fn in_plain_text(text: &str) -> Vec<LiteralSecret> {
    let (lower, mut found) = (text.to_ascii_lowercase(), Vec::new());
    for (line, words) in line_spans(&lower).filter(|(_, line)| SIGNS.is_match(line)) {
        let secret = private_key(text, line.clone()).or_else(|| {
            // A variable of a pod has its value on the next line.
            let next = if words.contains("name:") {
                lower[line.end..].find('\n').unwrap_or(lower.len() - line.end)
            } else {
                0
            };
            let window = line.start..line.end + next;
            let (range, kind) = in_line(&text[window.clone()], &lower[window], words.len())?;
            Some((line.start + range.start..line.start + range.end, kind))
        });
        found.extend(secret.map(|(range, kind)| LiteralSecret { range, kind, is_encoded: false }));
    }
    // Each line of cloud-init's `chpasswd.list` has a user and a password.
    let lists = lower
        .contains("chpasswd")
        .then(|| pattern(r"\bchpasswd:\s(?:.*\n){0,3}?\s*list:.*((?:\n[ \t-]*[\w.-]+:\S+[ \r]*)+)"));
    for list in lists.iter().flat_map(|it| it.captures_iter(&lower)).filter_map(|it| it.get(1)) {
        for (line, words) in line_spans(list.as_str()) {
            let Some(colon) = words.find(':') else { continue };
            let range = list.start() + line.start + colon + 1..list.start() + line.start + words.trim_end().len();
            if is_secret_value(&text[range.clone()]) && &text[range.clone()] != "RANDOM" {
                found.push(LiteralSecret { range, kind: SecretKind::Password, is_encoded: false });
            }
        }
    }
    found.sort_by_key(|secret| secret.range.start);
    found
}

/// A key that has a passphrase is ciphertext, and one without a body is a sample.
fn private_key(text: &str, line: Range<usize>) -> Option<(Range<usize>, SecretKind)> {
    let words = Some(&text[line.clone()]).filter(|words| words.contains("PRIVATE KEY-----"))?;
    let header = pattern(r"-----BEGIN (?:(?:RSA|EC|DSA|OPENSSH|ED25519) )?PRIVATE KEY-----").find(words)?;
    let body = pattern(r"^(?:\s|\\[rn])+([A-Za-z0-9+/]{40,})").captures(&text[line.start + header.end()..])?;
    (!is_dummy(&body[1])).then(|| (line.start + header.start()..line.start + header.end(), SecretKind::PrivateKey))
}

/// `lower` is `text` in lower case. A secret's name must start within the first `length` bytes.
fn in_line(text: &str, lower: &str, length: usize) -> Option<(Range<usize>, SecretKind)> {
    let of_form = |(sign, before, after, kind): &(&str, &str, &str, SecretKind)| {
        let is_prefixed = || TOKEN_PREFIXES.iter().any(|it| lower.contains(it));
        if !lower[..length].contains(sign) || (sign.is_empty() && !is_prefixed()) {
            return None;
        }
        pattern(&format!("{before}{after}")).captures_iter(&lower[..length]).find_map(|found| {
            let (range, is_secret) = match found.name("basic") {
                Some(login) => (login.range(), is_encoded_login(&text[login.range()])),
                None => found.name("value").map(|value| (value.range(), is_secret_value(&text[value.range()])))?,
            };
            is_secret.then_some((range, *kind))
        })
    };
    FORMS.iter().find_map(of_form).or_else(|| assigned(text, lower, length))
}

/// A value that is given to a name such as `password`, or follows a flag of that name.
fn assigned(text: &str, lower: &str, length: usize) -> Option<(Range<usize>, SecretKind)> {
    const SEPARATOR: &str = concat!(
        r#"(?:(?:\\?["']|\.value)?(?:,?\s+"?value"?)?[ \t]*(?P<sign>[:=])[ \t]*(?:\{\s*value\s*=\s*|\$\{\w+:[-=])?"#,
        r#"|(?:["'],)?[ \t]+)"#,
    );
    let (assignment, mut start) = (pattern(&format!("{NAME}{SEPARATOR}{VALUE}")), 0);
    while let Some(found) = assignment.captures_at(lower, start).filter(|_| start < length) {
        let (name, value) = (found.name("name")?, found.name("value")?);
        // A value may hold further assignments.
        start = name.end();
        let (before, after) = (&lower[..name.start()], lower[value.end()..].lines().next().unwrap_or_default());
        let is_quoted = value.as_str().starts_with(['"', '\'', '\\']);
        let is_given = match found.name("sign").map(|sign| sign.as_str()) {
            _ if name.start() >= length || before.ends_with([':', '/', '$', '{']) && !before.ends_with("base64:") => {
                false
            }
            // In a sentence, more words follow. A key of YAML has a blank after its colon.
            Some(":") if !is_quoted => {
                let starts_entry = before.trim_matches([' ', '-', '#', '\t']).is_empty()
                    || before.trim_end().ends_with(['{', ','])
                    || before.ends_with("name: ");
                let is_header = before.ends_with(['"', '\'']) && name.as_str().contains('-');
                let ends_entry = after.trim().is_empty() || after.trim_start().starts_with(['#', ',', '}', '"', '\'']);
                (starts_entry || is_header) && ends_entry && lower[..value.start()].ends_with([' ', '\t'])
            }
            Some(_) => true,
            None => {
                name.as_str().starts_with("--")
                    && !pattern(r"^--(no|ask|disabled?|skip|prompt|with|use|show)-").is_match(name.as_str())
            }
        };
        if let Some(kind) = is_given.then(|| kind_of(name.as_str(), &text[value.range()])).flatten() {
            return Some((value.range(), kind));
        }
    }
    None
}

/// The kind of secret that `value` is under this `name`, if it is one.
fn kind_of(name: &str, value: &str) -> Option<SecretKind> {
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let bare = unquoted(value);
    let (kind, is_secret) = if name == "auth" || name == "_auth" || name.ends_with(".auth") {
        (SecretKind::Password, is_encoded_login(bare))
    } else if ends_with(&["auth", "login", "creds", "credentials"]) {
        let login =
            bare.split_once(':').filter(|(_, password)| !password.starts_with("//") && !bare.starts_with("arn:"));
        (SecretKind::Password, login.is_some_and(|(_, password)| is_secret_value(password)))
    } else if ends_with(&["secret", "key"]) {
        // Such a key more often has the name of a Secret, or of one of its fields.
        let is_name = pattern(r"^[A-Za-z]+\d{0,2}([-_./][A-Za-z]*\d{0,2})*$").is_match(bare) || name.contains("pull");
        (SecretKind::Token, !is_name && is_secret_value(value))
    } else if ends_with(&["token", "code"]) {
        let is_public = pattern(r"(client|request|idempotency|next|starting)[-_]?token$").is_match(name);
        (SecretKind::Token, !is_public && is_secret_value(value))
    } else {
        (SecretKind::Password, !matches!(name, "passwd" | "nopasswd" | "proxy_pass") && is_secret_value(value))
    };
    is_secret.then_some(kind)
}

fn is_encoded_login(text: &str) -> bool {
    let login = base64::decode_text(text).unwrap_or_default();
    login.trim_end().split_once(':').is_some_and(|(_, password)| is_secret_value(&format!("'{password}'")))
}

fn unquoted(value: &str) -> &str {
    value.trim_matches(['"', '\'', '\\'])
}

/// Whether `value`, which may be in quotes, is the secret itself.
pub fn is_secret_value(value: &str) -> bool {
    const SHORTEST: usize = 4;
    /// An interpolation, a command, a path, a file, an address, or a reference of Terraform.
    const REFERENCE: &str = concat!(
        r"^[$`<{\[/~.%]|\$[{($]|\{[{%]|[%#]\{|<%|^[\w+-]+://|^(arn|vault|ssm|secretsmanager|env|file):|^(var|local|data|module|each)\.|^\w+\(",
        r"|^[\w./-]+\.(json|txt|pem|key|crt|ya?ml|env|conf)(#.*)?$",
    );
    let (bare, is_quoted) = (unquoted(value), value.starts_with(['"', '\'', '\\']));
    // Without quotes, these start a flag, a redirection, or a tag, an anchor or a block of YAML.
    let is_syntax = !is_quoted && bare.starts_with(['-', '=', '>', '!', '*', '(', '@', '#']);
    let is_ciphertext = Ciphertext::by_signature(bare.as_bytes()).is_some() || bare.starts_with("ENC[");
    bare.len() >= SHORTEST && !is_syntax && !is_ciphertext && !pattern(REFERENCE).is_match(bare) && !is_dummy(bare)
}

/// Whether a reader sees at once that `value` is to be replaced.
fn is_dummy(value: &str) -> bool {
    #[rustfmt::skip]
    const PARTS: [&str; 17] = [
        "changeme", "changeit", "changethis", "dummy", "example", "fixme", "notareal", "notreal", "placeholder",
        "redacted", "replace", "sample", "xxxx", "00000000", "0123456789abcdef", "abcdefghijkl",
        // talosctl writes this key into the comments of every configuration.
        "z01mye6j16bspj",
    ];
    /// A value is a dummy if it is made of nothing but these.
    const WORDS: &str = concat!(
        r"^(a|the|my|some|your|our|here|goes|insert|enter|put|set|me|to|be|test|fake|demo|todo|tbd|foo|bar|baz|x|",
        r"user|name|registry|docker|hub|proxy|shared|cluster|join|access|api|auth|private|personal|value|string|",
        r"pass|word|passwd|phrase|pwd|secret|token|key|",
        r"true|false|yes|no|on|off|null|none|nil|empty|unset|unused|required|optional|enabled|disabled|auto)*$",
    );
    let squeezed: String = value.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    let is_name = pattern(r"^(__.*__|@.*@|[A-Z][A-Z0-9]*(_[A-Z]+)+|(?i:your)[-_ ].*)$").is_match(value);
    let is_filler = squeezed.chars().all(|c| squeezed.starts_with(c)) || "01234567890".contains(&squeezed);
    is_name
        || is_filler
        || value.contains("...")
        || PARTS.iter().any(|it| squeezed.contains(it))
        || pattern(WORDS).is_match(&squeezed)
}
