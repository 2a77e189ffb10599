//! Why a hop fails, and what to do about it. No text from a server's answer is quoted, since it may echo a login.

use std::time::Duration;

use crate::report::Code;

#[derive(Clone)]
pub struct Fault {
    pub code: Code,
    pub message: String,
    pub hint: String,
}

impl Fault {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }
}

pub fn no_answer(host: &str, deadline: Duration) -> Fault {
    Fault::new(
        Code::NoConnection,
        format!("`{host}` gave no answer within {deadline:?}"),
        "a node waits long on such a host before it moves on; check the firewall, or raise `--timeout`",
    )
}

/// The layers beneath the client have no common type for their errors, so these are told by their names.
pub fn of_transport(host: &str, error: &reqwest::Error) -> Fault {
    let causes = format!("{:?}", std::error::Error::source(error));
    let is = |signs: &[&str]| signs.iter().any(|sign| causes.contains(sign));
    let (code, problem, hint) = if is(&["dns error"]) {
        (Code::UnknownHost, "does not resolve", "correct the name, or probe from a machine that has the nodes' DNS")
    } else if is(&["ConnectionRefused"]) {
        (Code::NoConnection, "refuses the connection", "check the port, and that the registry runs")
    } else if is(&["InvalidContentType"]) {
        (Code::NoConnection, "does not speak TLS", "if it serves plain HTTP, set `plain-http = true` for it")
    } else if is(&["CertificateRequired", "BadCertificate", "UnknownCA"]) {
        (Code::TlsFailure, "wants a client certificate that it trusts", "set `client-cert` and `client-key` for it")
    } else if is(&["AlertReceived", "PeerIncompatible"]) {
        (Code::TlsFailure, "ends the TLS handshake", "check that it serves this name, with TLS 1.2 or later")
    } else {
        (
            Code::NoConnection,
            "cannot be reached, or breaks the connection",
            "check the network path to it, its port and its scheme",
        )
    };
    Fault::new(code, format!("`{host}` {problem}"), hint)
}

pub fn login_needed(host: &str) -> Fault {
    Fault::new(
        Code::LoginNeeded,
        format!("`{host}` wants a login, and none is offered"),
        format!(
            "add one under `[registries.\"{host}\"]`; a host container needs `host-login` too, and some registries answer so for a project that does not exist"
        ),
    )
}

pub fn wrong_login(host: &str, name: &str) -> Fault {
    Fault::new(
        Code::WrongLogin,
        format!("`{host}` refuses the login that is filed under `{name}`"),
        "check the user name and the password, and that the account has not expired",
    )
}

pub fn no_such_project(host: &str, repository: &str, is_denied: bool) -> Fault {
    let otherwise = if is_denied { ", or this login may not pull from it" } else { "" };
    Fault::new(
        Code::NoSuchProject,
        format!("`{host}` has no repository `{repository}`{otherwise}"),
        "check that the endpoint's path names a project that exists, and that it holds or proxies this image",
    )
}

pub fn not_a_registry(host: &str, status: u16, is_html: bool) -> Fault {
    let (answer, hint) = match (is_html, status) {
        (_, 429 | 500..) => ("an error", "the registry, or a proxy before it, is failing or throttling; see its log"),
        (_, 403) => ("a refusal", "check that the login may use it, and that no proxy or firewall bars this machine"),
        (true, 200) => (
            "a web page",
            "the node fails on that, and tries no other host; name the registry's API, not its web interface",
        ),
        (true, _) => ("a web page", "name the registry's API, not its web interface or a sign-on proxy"),
        (_, 400) => ("an error", "check the scheme; an HTTPS port answers so to plain HTTP"),
        _ => ("something else", "check the endpoint's host, port and path"),
    };
    Fault::new(
        Code::NotARegistry,
        format!("`{host}` answers with {answer} (HTTP {status}) where the registry API should be"),
        hint,
    )
}
