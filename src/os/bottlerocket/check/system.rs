//! The smaller groups: URLs that pass the API's loose check, limits, and signals.

use super::AcceptedSettings;
use crate::document::{Node, Value};
use crate::report::{Code, Findings};
use crate::secret::login_in_url;

/// Each with the schemes that its consumer takes, and whether it manages without one.
const URLS: [(&str, &[&str], bool); 5] = [
    ("kubernetes.api-server", &["https"], false),
    ("network.https-proxy", &["http", "https", "socks5", "socks5h"], true),
    ("updates.metadata-base-url", &["https", "http", "file"], false),
    ("updates.targets-base-url", &["https", "http", "file"], false),
    ("metrics.metrics-url", &["https", "http"], false),
];

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let settings = accepted.settings;
    for (key, schemes, scheme_is_optional) in URLS {
        let Some((node, text)) = settings.at(key).and_then(|node| Some((node, node.expose()?))) else {
            continue;
        };
        let url = if scheme_is_optional && !text.contains("://") {
            url::Url::parse(&format!("http://{text}"))
        } else {
            url::Url::parse(text)
        };
        let is_usable = url.is_ok_and(|url| schemes.contains(&url.scheme()) && !url.path().starts_with("//"));
        if !is_usable || lacks_slashes(text, schemes) || text.contains(char::is_whitespace) || has_unencoded_login(text)
        {
            let message = format!("`{}` passes the API's loose check but is not a usable URL", node.origin.key());
            // Without the API server's host, the OS writes no `proxy.env`, which containerd and the kubelet need.
            let has_no_host = key == "kubernetes.api-server" && !url::Url::parse(text).is_ok_and(|url| url.has_host());
            let code = if has_no_host { Code::CannotJoin } else { Code::BadUrl };
            findings.add(code, &node.origin, message).hint(format!(
                "write `{}://HOST[:PORT]`, with no space or newline, and percent-encode a password in it",
                schemes[0]
            ));
        }
    }
    if let Some(signal) = settings.get("cloudformation").filter(|it| it.flag("should-signal") == Some(true)) {
        for key in ["stack-name", "logical-resource-id"].into_iter().filter(|key| signal.filled(key).is_none()) {
            let message = format!(
                "without `{key}`, the node cannot signal CloudFormation, and the stack waits until it times out"
            );
            findings.add(Code::PartialEntry, &signal.origin.child(key), message).hint("set it");
        }
    }
    let limit = |node: &Node| match node.value {
        Value::Integer(limit) if limit >= 0 => Some(limit),
        Value::Integer(_) => Some(i64::MAX),
        _ => node.expose().map(|_| i64::MAX),
    };
    for (name, limits) in settings.entries_at("oci-defaults.resource-limits") {
        let Some((soft, hard)) = limits.get("soft-limit").zip(limits.get("hard-limit")) else {
            continue;
        };
        if limit(soft).zip(limit(hard)).is_some_and(|(soft, hard)| soft > hard) {
            let message = format!(
                "the soft limit of `{name}` is above its hard limit, so containers that inherit it cannot \
                         start"
            );
            findings.add(Code::InvertedLimit, &soft.origin, message).hint("-1 and `unlimited` are above every number");
        }
    }
}

/// Browsers and the `url` crate mend `https:/HOST`, but Go reads it as a path.
fn lacks_slashes(url: &str, schemes: &[&str]) -> bool {
    url.split_once(':')
        .is_some_and(|(scheme, rest)| scheme != "file" && schemes.contains(&scheme) && !rest.starts_with("//"))
}

/// Such characters end the login early, so that a part of the password is taken for the host.
fn has_unencoded_login(url: &str) -> bool {
    login_in_url(url).map(|login| &url[login]).is_some_and(|login| {
        let is_escape =
            |rest: &str| rest.get(..2).is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        login.contains(['/', '?', '#']) || !login.split('%').skip(1).all(is_escape)
    })
}
