//! Signs that a key, a document or a command holds a secret. They find the usual forms, and cannot find all.

use std::sync::LazyLock;

use super::url::has_url_with_password;
use crate::base::{Pattern, pattern};

/// What may stand between a name, its `=` or `:`, and its value.
const FILLER: [char; 4] = ['"', '\'', '\\', ' '];

/// Whether a key of this name, misspelt or not, holds a password, token or key.
pub fn names_a_secret(key: &str) -> bool {
    const PARTS: [&str; 7] = ["passw", "passph", "pwd", "secret", "token", "private", "cred"];
    const ENDINGS: [&str; 5] = ["pass", "pw", "auth", "key", "code"];
    let key = key.to_ascii_lowercase();
    PARTS.iter().any(|part| key.contains(part))
        || ENDINGS.iter().any(|ending| key.ends_with(ending))
        || (key.len() <= 10 && strsim::osa_distance(&key, "password") <= 2)
}

pub fn is_login_header(name: &str) -> bool {
    ["authorization", "proxy-authorization", "cookie"].iter().any(|header| name.eq_ignore_ascii_case(header))
}

pub fn holds_private_key(text: &str) -> bool {
    text.contains("PRIVATE KEY-----")
}

/// Whether JSON, YAML, INI or a script gives a literal value to a name such as `password`, passes one to a command, or
/// has a URL with a login in it. A script that only reads, tests or mentions a secret has none.
pub fn holds_a_secret(script: &str) -> bool {
    let lower = script.to_ascii_lowercase();
    let joined = lower.replace("\\\n", " ").replace("|\n", "| ");
    assigns_to_certain_name(&lower)
        || assigns_to_likely_name(&joined)
        || has_known_form(&joined)
        || pipes_a_literal_variable(&joined)
        || has_url_with_password(script)
}

/// `before` and `after` surround a name that is followed by `=` or `:`.
fn is_assignment(before: &str, after: &str) -> bool {
    const FOLDERS: [&str; 8] = ["/.bottlerocket/", "/etc/", "/home/", "/local/", "/opt/", "/run/", "/tmp/", "/var/"];
    let is_default =
        after.strip_prefix(":-").or(after.strip_prefix(":=")).is_some_and(|it| is_literal(it) && !it.starts_with('}'));
    let (line_start, line_end) =
        (before.rsplit('\n').next().unwrap_or_default(), after.lines().next().unwrap_or_default());
    let is_message = line_start.contains("echo ")
        && line_start.strip_suffix(' ').is_some_and(|word| word.ends_with(char::is_alphabetic))
        && after.starts_with(": ")
        && !line_end.replace(">&2", "").contains(['>', '|']);
    let is_path = assigned_value(after)
        .is_some_and(|value| FOLDERS.iter().any(|it| value.trim_start_matches(FILLER).starts_with(it)));
    let is_expansion =
        before.trim_end_matches(is_in_name).ends_with('$') || before.trim_end_matches(is_in_name).ends_with("${");
    !((is_expansion && !is_default) || is_message || is_path)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// What follows a flag: the next word, or the next item of a list in YAML or JSON.
fn argument(after_flag: &str) -> Option<&str> {
    let after_item = after_flag.trim_start_matches(['"', '\'']);
    let in_yaml = after_item.strip_prefix('\n').and_then(|rest| rest.trim_start().strip_prefix("- "));
    in_yaml.or(after_item.strip_prefix(',').map(str::trim_start)).or(after_flag.strip_prefix(' '))
}

/// For each word of a command, whether it must be kept secret. `None` stands for a word that is secret already.
pub fn secret_arguments(words: &[Option<&str>]) -> Vec<bool> {
    let words: Vec<&str> = words.iter().map(|word| word.unwrap_or("$")).collect();
    let is_found_by_itself = || words.iter().any(|word| holds_a_secret(word));
    let follows_its_flag = |index: usize| {
        let flag = index.checked_sub(1).map(|before| words[before]).filter(|flag| flag.starts_with("--"));
        flag.is_some_and(|flag| !holds_a_secret(flag) && holds_a_secret(&format!("{flag} {}", words[index])))
    };
    let found: Vec<bool> = (0..words.len()).map(follows_its_flag).collect();
    // Items with spaces may be the lines of a script, which do not belong together.
    let is_one_command = words.iter().all(|word| !word.contains(' '));
    if is_one_command && !found.contains(&true) && holds_a_secret(&words.join(" ")) && !is_found_by_itself() {
        return vec![true; words.len()];
    }
    found
}

/// `$`, a bracket or a line end starts no literal.
fn is_literal(value: &str) -> bool {
    value.trim_start_matches(FILLER).starts_with(|c: char| !"$`{[\r\n".contains(c))
}

/// Under these names, any literal counts.
fn assigns_to_certain_name(lower: &str) -> bool {
    const NAMES: [&str; 9] = [
        "password",
        "password-hash",
        "token",
        "secret",
        "secret_access_key",
        "api_key",
        "apikey",
        "activation-code",
        "\"auth",
    ];
    let is_assigned = |(at, name): (usize, &str)| {
        let (before, after) = (&lower[..at], &lower[at + name.len()..]);
        let value = assigned_value(after).or(if before.ends_with("--") { after.strip_prefix(' ') } else { None });
        let is_in_arn = before.ends_with(':');
        // A hash starts with `$`.
        !is_in_arn
            && value.is_some_and(|value| name == "password-hash" || is_literal(value))
            && is_assignment(before, after)
    };
    NAMES.iter().any(|name| lower.match_indices(name).any(is_assigned))
}

/// What follows the `=` or `:` after a name. A pod's variable has its name and its value in two fields.
fn assigned_value(after_name: &str) -> Option<&str> {
    let next_field = after_name.trim_start_matches(|c: char| FILLER.contains(&c) || c == ',' || c.is_whitespace());
    next_field.strip_prefix("value").unwrap_or(after_name).trim_start_matches(FILLER).strip_prefix([':', '='])
}

/// Names with these endings also hold paths and switches, and occur in ordinary files such as `sudoers`.
fn assigns_to_likely_name(lower: &str) -> bool {
    const ENDINGS: [&str; 8] = ["password", "passwd", "passphrase", "pass", "pwd", "token", "secret", "key"];
    const KINDS_OF_KEY: [&str; 9] =
        ["secret", "private", "api", "auth", "access", "license", "encryption", "activation", "certificate"];
    const PUBLIC_TOKENS: [&str; 5] = ["client-", "request-", "idempotency-", "next-", "starting-"];
    const SUFFIXES: [&str; 6] = ["_base", "_dev", "_prod", "_production", "_staging", "_value"];
    const SWITCHES: [&str; 8] =
        ["--no-", "--ask-", "--disable", "--skip-", "--prompt-", "--with-", "--use-", "--show-"];
    const NOT_SECRETS: [&str; 13] =
        ["true", "false", "yes", "no", "on", "off", "null", "none", "key", "password", "secret", "token", "username"];
    let is_assigned = |(at, ending): (usize, &str)| {
        let after = &lower[at + ending.len()..];
        let after = SUFFIXES.iter().rev().find_map(|suffix| after.strip_prefix(suffix)).unwrap_or(after);
        if after.starts_with(is_in_name) {
            return false;
        }
        let before = lower[..at].trim_end_matches(is_in_name);
        let prefix = &lower[before.len()..at];
        let is_telling = match ending {
            "key" => KINDS_OF_KEY.iter().any(|kind| prefix.trim_end_matches(['_', '-']).ends_with(kind)),
            "pass" | "pwd" => prefix.ends_with(['_', '-']) || (prefix.is_empty() && after.starts_with('=')),
            // As in `nsswitch.conf` and `sudoers`.
            "passwd" => !(matches!(prefix, "" | "no") && after.starts_with(':')),
            // Other flags of this ending name a Kubernetes Secret.
            "secret" => prefix.ends_with("client-") || prefix == "--",
            "token" => !PUBLIC_TOKENS.iter().any(|kind| prefix.ends_with(kind)),
            _ => true,
        };
        let takes_argument = prefix.starts_with("--") && !SWITCHES.iter().any(|switch| prefix.starts_with(switch));
        let value = assigned_value(after).or(if takes_argument { argument(after) } else { None }).unwrap_or_default();
        let value = value.trim_start_matches(FILLER);
        let first_word = value.split(|c: char| !is_in_name(c)).next().unwrap_or_default();
        is_telling
            && !before.ends_with(['/', ':', '$', '{'])
            && is_literal(value)
            && !value.starts_with(['/', '~', '.', '-', '=', '<', '>', '|', ',', ';', '(', '}'])
            && !NOT_SECRETS.contains(&first_word)
            && first_word.parse::<u8>().is_err()
            && is_assignment(&lower[..at], after)
    };
    ENDINGS.iter().any(|ending| lower.match_indices(ending).any(is_assigned))
}

/// Each pattern is tried only on text that has its word, since searching for a word is much faster.
fn has_known_form(lower: &str) -> bool {
    const ECHOED: &str = r#"\b(echo|printf)( +-\w+)?( +["']?%s(\\n)?["']?)? +["']?[^\s$"'`%-][^|\n]*\|[^|\n]*"#;
    const USER: &str = r#" (-u|--user|--proxy-user|--creds)[ =]["']?[a-z][^\s:]*:[^\s$"']"#;
    static FORMS: LazyLock<Vec<(&str, Pattern)>> = LazyLock::new(|| {
        let forms = [
            // `docker login -p` and a `.netrc`.
            ("login", r#"\blogin\b([^&;|\n]|&[^&\n])* -p +["']?[^\s$"']|\blogin +\S+\s+password +[^\s$]"#),
            (" -u", USER),
            (" --user", USER),
            (" --proxy-user", USER),
            (" --creds", USER),
            ("curl", r#"\bcurl\b.* (-x|--proxy) +["']?[^\s:/]+:[^\s$/]\S*@"#),
            ("mysql", r#"\bmysql\w*( [^&;|\n]*)? -p["']?[^\s$"'0-9]"#),
            ("configure set", r#"configure set +\S*(secret_access_key|session_token) +["']?[^\s$"'`]"#),
            // In single quotes, a shell takes `$` as it is.
            ("='$", r"(?m)^\s*(export +)?\w*(password|passwd|secret|token)='\$[^{(]"),
            ("authorization", r#"authorization[\\"' ]*[:=][\\"' \[]*(bearer|basic|token) +[^\s$\\"'`{<%]"#),
            ("bearer ", r"^bearer [\w.~+/=-]+$"),
            ("basic ", r"^basic [a-z0-9+/]{14,}=*$"),
            ("stdin", &format!("{ECHOED}(--password-stdin|passwd +--stdin)")),
            ("stdin", r#"--password-stdin.*(<<< *["']?|<<-? *["']?\w+["']?\n\s*)[^\s$"'`]"#),
            ("chpasswd", r#"\becho +["']?[\w.-]+:[^\s$"'][^|\n]*\| *(sudo +)?chpasswd"#),
            ("chpasswd", r#"chpasswd.*(<<< *["']?|<<-? *["']?\w+["']?\n\s*)[\w.-]+:[^\s$"']"#),
            ("sshpass", r#"\bsshpass +-p *["']?[^\s$"']"#),
            // Tokens whose issuers give them a prefix, so that they can be found.
            ("ghp_", r"\bghp_\w{30}"),
            ("_pat_", r"\b(github|dckr)_pat_[\w-]{20}"),
            ("glpat-", r"\bglpat-[\w-]{20}"),
            ("hvs.", r"\bhvs\.[\w-]{20}"),
        ];
        forms.into_iter().map(|(word, form)| (word, pattern(form))).collect()
    });
    FORMS.iter().any(|(word, form)| lower.contains(word) && form.is_match(lower))
}

/// Finds `p=literal`, followed by `echo "$p" | docker login --password-stdin`.
fn pipes_a_literal_variable(lower: &str) -> bool {
    const MAX_LOGINS: usize = 20;
    static PIPED: LazyLock<Pattern> = LazyLock::new(|| pattern(r#"\$\{?(\w+)\}?"? *\|[^|\n]*--password-stdin"#));
    let is_set_to_literal = |name: &str| {
        lower.match_indices(&format!("{name}=")).any(|(at, assignment)| {
            !lower[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
                && is_literal(&lower[at + assignment.len()..])
        })
    };
    lower.contains("--password-stdin")
        && PIPED.captures_iter(lower).take(MAX_LOGINS).any(|found| is_set_to_literal(&found[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_forms_of_a_secret_are_recognised() {
        for text in [
            "export SECRET_KEY=x9",
            "PASSWD='x9'",
            "DB_PASS=x9 ./run",
            "MYSQL_PWD=x9",
            "tailscale up --authkey x9",
            "agent --registry-password x9",
            "az login --client-secret x9",
            "{\"licenseKey\": \"x9\"}",
            "curl -H 'Authorization: Bearer x9' https://h",
            "curl -H \"X-Api-Key: x9\" https://h",
            "Authorization = [\"Basic dTpw\"]",
            "echo x9 | docker login -u u --password-stdin h",
            "printf '%s' 'x9' | \\\n  nerdctl login \\\n --password-stdin h",
            "docker login --password-stdin h <<< x9",
            "P=x9\necho \"$P\" | docker login --password-stdin h",
            "echo root:x9 | chpasswd",
            "sshpass -p x9 ssh h",
            "args:\n  - --password\n  - x9",
            "{\"args\": [\"--token\", \"x9\"]}",
            "k3s agent --token \\\n  x9",
            "echo x9 |\n docker login --password-stdin",
            "chpasswd <<EOF\nroot:x9\nEOF",
            "PASSWORD='$6$salt$x9'",
            "SECRET_KEY_BASE=x9",
            "PASSWORD=${PASSWORD:-x9}",
            "aws configure set aws_secret_access_key x9",
            "curl -x u:x9@proxy:3128 h",
            "mysql -uroot -px9",
            "mysql -px9",
            "kubeadm join --certificate-key x9",
        ] {
            assert!(holds_a_secret(text), "{text}");
        }
    }

    #[test]
    fn ordinary_scripts_and_files_have_none() {
        for text in [
            "aws ecr get-login-password --region r | docker login -u AWS --password-stdin h",
            "P=$(cat /run/p)\necho -n \"$P\" | docker login --password-stdin h",
            "curl -H \"Authorization: Bearer $TOKEN\" https://h",
            "admin ALL=(ALL) NOPASSWD:ALL",
            "passwd: files systemd",
            "-v /etc/passwd:/etc/passwd",
            "lock_passwd: false",
            "adduser --disabled-password admin",
            "PRIVATE_KEY=/etc/ssl/a.key",
            "PWD=/tmp PASS=0",
            "SECRET_KEY=\"${SECRET_KEY:-}\"",
            "helm install --image-pull-secret regcred",
            "key: node-role\nbypass=all",
            "proxy_pass http://h;",
            "aws ec2 create-volume --client-token data-1",
            "MAX_PASS=3",
            "yum install -y mysql python3-pip",
            "mysql --protocol=tcp -h db",
            "- secretKey: username",
            "args:\n  - --password\n  - $(PASSWORD)",
            "docker login \\\n  h && mkdir -p /a",
        ] {
            assert!(!holds_a_secret(text), "{text}");
        }
    }

    #[test]
    fn a_script_may_read_test_and_mention_a_secret() {
        for text in [
            "PASSWORD=${PASSWORD:-}",
            ": \"${TOKEN:?it is required}\"",
            "if [ \"$TOKEN\" = \"null\" ]; then exit 1; fi",
            "echo \"Failed to get token: retrying\" >&2",
            "TOKEN=/var/run/token",
        ] {
            assert!(!holds_a_secret(text), "{text}");
        }
    }
}
