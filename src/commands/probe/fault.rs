//! Why a hop fails, and what to do about it. No text from a server's answer is quoted, since it may echo a login.

use std::io;
use std::time::Duration;

use rustls::AlertDescription::{BadCertificate, CertificateRequired, UnknownCA};
use rustls::InvalidMessage;

use crate::base::causes;
use crate::report::{Code, Problem};

pub fn no_answer(host: &str, deadline: Duration) -> Problem {
    let hint = "a node waits long on such a host before it moves on; check the firewall, or raise `--timeout`";
    Problem::new(Code::NoConnection, format!("`{host}` gave no answer within {deadline:?}"), hint)
}

pub fn of_transport(host: &str, error: &reqwest::Error) -> Problem {
    let is_refused = causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::ConnectionRefused);
    let (code, problem, hint) = match causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        _ if error.is_dns() => {
            (Code::UnknownHost, "does not resolve", "correct the name, or probe from a machine that has the nodes' DNS")
        }
        _ if is_refused => (Code::NoConnection, "refuses the connection", "check the port, and that the registry runs"),
        Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
            (Code::NoConnection, "does not speak TLS", "if it serves plain HTTP, set `plain-http = true` for it")
        }
        Some(rustls::Error::AlertReceived(CertificateRequired | BadCertificate | UnknownCA)) => {
            (Code::TlsFailure, "wants a client certificate that it trusts", "set `client-cert` and `client-key` for it")
        }
        Some(rustls::Error::AlertReceived(_) | rustls::Error::PeerIncompatible(_)) => {
            (Code::TlsFailure, "ends the TLS handshake", "check that it serves this name, with TLS 1.2 or later")
        }
        _ => (
            Code::NoConnection,
            "cannot be reached, or breaks the connection",
            "check the network path to it, its port and its scheme",
        ),
    };
    Problem::new(code, format!("`{host}` {problem}"), hint)
}

/// Returns `None` if the proxy did its part. No message names the proxy, whose URL may be secret.
pub fn of_proxy(host: &str, error: &reqwest::Error) -> Option<Problem> {
    // hyper-util does not export the type of this error, so only its message can be matched.
    let of_tunnel =
        causes(error).find_map(|cause| Some(cause.to_string().strip_prefix("tunnel error: ")?.to_owned()))?;
    let (problem, hint) = match of_tunnel.as_str() {
        "proxy authorization required" => {
            ("wants a login, or refuses the node's".to_owned(), "check the login; one in a URL must be percent-encoded")
        }
        "failed to create underlying connection" => {
            ("cannot be reached".to_owned(), "check its name and its port, or probe from the nodes' network")
        }
        _ => (format!("does not connect to `{host}`"), "check its login and its rules, or add the host to `no-proxy`"),
    };
    Some(Problem::new(Code::ProxyFailure, format!("the proxy {problem}"), hint))
}

pub fn login_needed(host: &str) -> Problem {
    let hint = format!(
        "add one under `[registries.\"{host}\"]`; a host container needs `host-login` too, and some registries answer so for a project that does not exist"
    );
    Problem::new(Code::LoginNeeded, format!("`{host}` wants a login, and none is offered"), hint)
}

pub fn wrong_login(host: &str, name: &str) -> Problem {
    let hint = "check the user name and the password, and that the account has not expired";
    Problem::new(Code::WrongLogin, format!("`{host}` refuses the login that is filed under `{name}`"), hint)
}

pub fn no_such_project(host: &str, repository: &str, is_denied: bool) -> Problem {
    let otherwise = if is_denied { ", or this login may not pull from it" } else { "" };
    let hint = "check that the endpoint's path names a project that exists, and that it holds or proxies this image";
    Problem::new(Code::NoSuchProject, format!("`{host}` has no repository `{repository}`{otherwise}"), hint)
}

pub fn not_a_registry(host: &str, status: u16, is_html: bool) -> Problem {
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
    let message = format!("`{host}` answers with {answer} (HTTP {status}) where the registry API should be");
    Problem::new(Code::NotARegistry, message, hint)
}
