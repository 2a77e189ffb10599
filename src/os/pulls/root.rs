//! The root of a registry's API, read as loosely as the runtimes read it.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::registry::{Host, Scheme, api_host, login_name};
use crate::source::holes;

/// The characters that Go escapes in a query, except the angle brackets of a placeholder.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'<').remove(b'>');

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiRoot {
    /// `None` for an endpoint that was not read, or that has no usable scheme.
    pub scheme: Option<Scheme>,
    /// The host as it is written, with any port.
    pub host: String,
    pub path: String,
}

impl ApiRoot {
    /// The path stays as it is written. A login in the URL is dropped, as every runtime drops it.
    pub fn parse(url: &str, default_scheme: impl FnOnce(&ApiRoot) -> Scheme) -> Self {
        if url.starts_with('<') {
            return Self { scheme: None, host: url.to_owned(), path: String::new() };
        }
        let (scheme, rest) = url.split_once("://").map_or((None, url), |(scheme, rest)| (Some(scheme), rest));
        let rest = rest.rsplit_once('@').map_or(rest, |(_, after)| after);
        let rest = rest.split(['?', '#']).next().unwrap_or_default();
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let mut root = Self { scheme: None, host: host.to_owned(), path: path.to_owned() };
        root.scheme = match scheme.map(str::to_ascii_lowercase).as_deref() {
            Some("http") => Some(Scheme::Http),
            Some("https") => Some(Scheme::Https),
            Some(_) => None,
            None => Some(default_scheme(&root)),
        };
        root
    }

    /// Parses as containerd's inline mirrors and host-ctr do: any path is the root, and loopback has no TLS.
    pub fn inline(url: &str) -> Self {
        let root = Self::parse(url, |root| if root.is_loopback() { Scheme::Http } else { Scheme::Https });
        if root.path.is_empty() { root.with_v2() } else { root.cleaned() }
    }

    pub fn upstream(registry: &str) -> Self {
        Self { scheme: Some(Scheme::Https), host: api_host(registry).to_owned(), path: "/v2".to_owned() }
    }

    /// Removes `.`, `..` and empty parts from the path, as a request does.
    pub fn cleaned(self) -> Self {
        let mut parts = Vec::new();
        for part in self.path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." {
                parts.pop();
            } else {
                parts.push(part);
            }
        }
        Self { path: parts.iter().map(|part| format!("/{part}")).collect(), ..self }
    }

    pub fn with_v2(self) -> Self {
        let root = self.cleaned();
        if root.path.ends_with("/v2") || root.is_unread() { root } else { Self { path: root.path + "/v2", ..root } }
    }

    pub fn is_unread(&self) -> bool {
        self.scheme.is_none() && self.host.starts_with('<')
    }

    /// Whether the end of the host is filled in later, and so may bring a path with it.
    pub fn ends_in_unknown(&self) -> bool {
        self.host.ends_with(['}', '>']) || holes::ranges(&self.host).any(|hole| hole.end == self.host.len())
    }

    pub fn is_plain_http(&self) -> bool {
        self.scheme == Some(Scheme::Http)
    }

    pub fn is_loopback(&self) -> bool {
        self.host.parse::<Host>().is_ok_and(|host| host.is_loopback())
    }

    pub fn port(&self) -> Option<u16> {
        self.host.parse::<Host>().ok()?.port
    }

    /// Whether this is on the host of `registry` itself.
    pub fn serves(&self, registry: &str) -> bool {
        let (ours, theirs) = (login_name(&self.host), login_name(registry));
        // Most hosts differ in their first letter, which is found faster than they are parsed.
        let may_match = ours.bytes().zip(theirs.bytes()).next().is_some_and(|(a, b)| a.eq_ignore_ascii_case(&b));
        let hosts = || ours.parse::<Host>().ok().zip(theirs.parse().ok());
        let reaches = |(ours, theirs): (Host, Host)| ours.reaches(&theirs, self.scheme.unwrap_or(Scheme::Https));
        self.host == registry || (may_match && hosts().is_some_and(reaches))
    }
}

impl fmt::Display for ApiRoot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.scheme.map_or("", Scheme::prefix), self.host, self.path)
    }
}

pub fn in_query(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
