//! Reads `[registries]`.

use std::collections::HashMap;

use super::registries::{stated_flag, switched};
use super::{Bundle, ClientIdentity, Resolver};
use crate::document::Node;
use crate::load::formats;
use crate::model::registry::{Host, Login, Scheme};
use crate::model::{Expr, ValueRole};
use crate::report::{Code, Problem};
use crate::secret::{Ciphertext, Text};
use crate::source::Origin;

/// How to talk to one host. An `Origin` is a switch that is on.
pub struct HostSettings {
    pub host: Host,
    pub ca: Option<Bundle>,
    pub login: Option<(Login, Origin)>,
    pub node_role: Option<Origin>,
    pub plain_http: Option<Origin>,
    pub skip_verify: Option<Origin>,
    pub client: Option<ClientIdentity>,
    /// Whether it is reached through the proxy, and where the spec says so.
    pub proxy: Option<(bool, Origin)>,
    pub origin: Origin,
}

impl HostSettings {
    pub fn scheme(&self) -> Scheme {
        if self.plain_http.is_some() { Scheme::Http } else { Scheme::Https }
    }

    pub fn read(name: &str, entry: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Option<Self> {
        let host = name.parse().map_err(|fault| {
            let message = format!("this name under `[registries]` {fault}");
            resolver.findings.add(Code::InvalidSpec, &entry.origin.on_key(), message).hint(
                "write the host alone, with its port if it has one; a login for a `\"*\"` mirror goes under that \
                     mirror's host",
            );
        });
        let host = Host::canonical(host.ok()?);
        Some(Self {
            ca: entry.get("ca").map(|sources| Bundle::read(name, sources, resolver)),
            login: login(entry, &host, resolver),
            node_role: switched(entry, "node-role", true),
            plain_http: switched(entry, "plain-http", true),
            skip_verify: switched(entry, "skip-verify", true),
            client: ClientIdentity::read(name, entry, resolver),
            proxy: stated_flag(entry, "proxy"),
            origin: entry.origin.on_key(),
            host,
        })
    }

    /// The host's CA and its client certificate.
    pub fn bundles(&self) -> impl Iterator<Item = &Bundle> {
        self.ca.iter().chain(self.client.iter().map(|client| &client.chain))
    }

    pub fn has_tls_settings(&self) -> bool {
        self.ca.is_some() || self.skip_verify.is_some() || self.client.is_some()
    }
}

/// Reads the login of a host, or that of the proxy.
pub(super) fn login(entry: &Node<Expr>, host: &Host, resolver: &mut Resolver<'_, '_>) -> Option<(Login, Origin)> {
    let (node, message) = match ["login", "username", "password", "identity-token"].map(|key| entry.get(key)) {
        [None, None, None, None] => return None,
        [Some(node), ..] | [_, Some(node), ..] | [.., Some(node), _] | [.., Some(node)]
            if entry.flag("node-role") == Some(true) =>
        {
            (node, "this host has both a login and `node-role`")
        }
        [Some(document), None, None, None] => {
            return Some((from_document(document, host, resolver)?, document.origin.clone()));
        }
        [None, Some(username), Some(password), None] => {
            let login = Login::Password {
                username: filled(username, ValueRole::Username, resolver)?,
                password: filled(password, ValueRole::Password, resolver)?,
            };
            return Some((login, password.origin.clone()));
        }
        [None, None, None, Some(token)] => {
            return Some((Login::IdentityToken(filled(token, ValueRole::Password, resolver)?), token.origin.clone()));
        }
        [None, Some(username), None, None] => (username, "`username` has no `password` beside it"),
        [None, None, Some(password), None] => (password, "`password` has no `username` beside it"),
        [Some(node), ..] | [.., Some(node)] => (node, "this table has more than one kind of login"),
    };
    let others =
        if entry.origin.key().is_beneath(&["registries"]) { ", or `identity-token`, or `node-role`" } else { "" };
    resolver.findings.add(Code::InvalidSpec, &node.origin.on_key(), message).hint(format!(
        "give `login`, or `username` with `password`{others}; a layer that sets any of them replaces the whole login"
    ));
    None
}

fn filled(node: &Node<Expr>, role: ValueRole, resolver: &mut Resolver<'_, '_>) -> Option<Text> {
    let text = resolver.text(node.text()?, &node.origin, role);
    if text.expose() == Some("") {
        resolver.findings.add(Code::SourceEmpty, &node.origin, format!("`{}` is empty", node.origin.key()));
        return Some(Text::Faulty);
    }
    Some(text)
}

fn from_document(node: &Node<Expr>, host: &Host, resolver: &mut Resolver<'_, '_>) -> Option<Login> {
    let expr = node.text()?;
    let document = resolver.text(expr, &node.origin, ValueRole::Login);
    let source = if let Expr::From(source, _) = expr { Some(source) } else { None };
    let login = Login::from_document(&document, host, source);
    let subject = source.map_or("this login".to_owned(), |source| format!("`{source}`"));
    let ciphertext = login.iter().flat_map(Login::parts).find_map(|(_, text)| Ciphertext::detect(text.expose()?));
    if let Some(kind) = ciphertext {
        formats::report_ciphertext(kind, &subject, &node.origin, resolver.findings);
    }
    let report = |problem: Problem| {
        resolver.findings.add(problem.code, &node.origin, format!("{subject} {}", problem.message)).hint(problem.hint);
    };
    login.map_err(report).ok()
}

/// The hosts that have `plain-http`, by name.
pub struct PlainHttp<'a>(HashMap<String, Vec<&'a HostSettings>>);

impl<'a> PlainHttp<'a> {
    pub fn among(hosts: &'a [HostSettings]) -> Self {
        let mut by_name: HashMap<String, Vec<_>> = HashMap::new();
        for settings in hosts.iter().filter(|settings| settings.plain_http.is_some()) {
            by_name.entry(settings.host.name.to_ascii_lowercase()).or_default().push(settings);
        }
        Self(by_name)
    }

    /// Where it is set for the server that `host` reaches over `scheme`.
    pub fn switch(&self, host: &Host, scheme: Scheme) -> Option<&'a Origin> {
        let named = self.0.get(&host.name.to_ascii_lowercase())?;
        named.iter().find(|settings| settings.host.reaches(host, scheme))?.plain_http.as_ref()
    }
}
