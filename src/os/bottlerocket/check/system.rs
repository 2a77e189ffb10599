//! The smaller groups: URLs that pass the API's loose check, limits, and boot parameters.

use super::AcceptedSettings;
use crate::document::{Node, Value};
use crate::report::{Code, Findings, Severity};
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
        if !is_usable || text.contains(char::is_whitespace) || has_unencoded_login(text) {
            findings
                .add(
                    Code::BadUrl,
                    &node.origin,
                    format!("`{}` passes the API's loose check but is not a usable URL", node.origin.key()),
                )
                .hint(format!(
                    "write `{}://HOST[:PORT]`, with no blank or newline, and percent-encode a password in it",
                    schemes[0]
                ));
        }
    }
    for node in settings
        .items_at("ntp.time-servers")
        .iter()
        .filter(|node| node.expose().is_some_and(|text| text.contains(['/', '\n', ' '])))
    {
        findings
            .add(Code::BadUrl, &node.origin, "a time server is a host name or an address alone")
            .hint("take out the scheme, path or newline");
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
            findings
                .add(
                    Code::InvertedLimit,
                    &soft.origin,
                    format!(
                        "the soft limit of `{name}` is above its hard limit, so containers that inherit it cannot \
                         start"
                    ),
                )
                .hint("-1 and `unlimited` are above every number");
        }
    }
    if let Some(boot) =
        settings.get("boot").filter(|boot| boot.get("reboot-to-reconcile").is_none() && boot.entries().next().is_some())
    {
        findings
            .add(Code::NoEffect, &boot.origin.on_key(), "boot parameters act only from the next boot")
            .with_severity(Severity::Note)
            .hint("`reboot-to-reconcile = true` makes the node reboot for them before it joins");
    }
}

/// Such characters end the login early, so that a part of the password is taken for the host.
fn has_unencoded_login(url: &str) -> bool {
    login_in_url(url).map(|login| &url[login]).is_some_and(|login| {
        let is_escape =
            |rest: &str| rest.get(..2).is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        login.contains(['/', '?', '#']) || !login.split('%').skip(1).all(is_escape)
    })
}
