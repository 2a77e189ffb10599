//! Reads `[proxy]`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Resolver, hosts};
use crate::document::Node;
use crate::model::proxy::valid_exclusions;
use crate::model::registry::{Endpoint, Host, Login};
use crate::model::source::Source;
use crate::model::{Expr, ValueRole};
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::Origin;

/// Only the characters that mean nothing in a URL, a shell, a unit file or HTML are left as they are.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct ProxySettings {
    /// The URL, with any login in it.
    pub url: Node,
    /// The login, with the origin of its secret.
    pub login: Option<(Login, Origin)>,
    /// One node for each entry. An item that was not read stands for all its entries.
    pub no_proxy: Vec<Node>,
    /// Where the CA is named. That is kept with the CAs of `[trust]`.
    pub ca: Option<Origin>,
    pub origin: Origin,
}

impl ProxySettings {
    pub fn read(table: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Option<Self> {
        table.table()?;
        let origin = table.origin.on_key();
        let no_proxy = table.items_at("no-proxy").iter().flat_map(|item| read_exclusions(item, resolver)).collect();
        let Some(stated) = table.get("url") else {
            let hint = "such as `url = \"http://proxy.example.com:3128\"`";
            resolver.findings.add(Code::InvalidSpec, &origin, "`[proxy]` has no `url`").hint(hint);
            return None;
        };
        let address = read_address(&resolver.node(stated, ValueRole::Public), resolver.findings)?;
        let endpoint = address.expose().and_then(|url| url.parse::<Endpoint>().ok());
        let host = endpoint.map_or(Host { name: "proxy".to_owned(), port: None }, |endpoint| endpoint.host);
        let login = hosts::login(table, &host, resolver);
        let url = match &login {
            Some((login, origin)) => with_login(&address, login, origin, resolver.findings)?,
            None => address,
        };
        let ca = table.get("ca").map(|ca| ca.origin.clone());
        Some(Self { url: Node::new_text(url, &stated.origin), login, no_proxy, ca, origin })
    }

    /// Where the secret in the URL comes from, if it has one.
    pub fn secret(&self) -> Option<&Origin> {
        self.login.as_ref().map(|(_, origin)| origin).or(self.url.first_secret())
    }
}

/// Whether `origin` is in `[proxy]`, or in Bottlerocket's own settings for a proxy.
pub fn is_set_at(origin: &Origin) -> bool {
    const KEYS: [&[&str]; 3] =
        [&["proxy"], &["settings", "network", "https-proxy"], &["settings", "network", "no-proxy"]];
    KEYS.iter().any(|keys| origin.key().names().starts_with(keys))
}

/// Returns the URL as `SCHEME://HOST[:PORT]`. No message quotes it, since it may have a password.
fn read_address(url: &Node, findings: &mut Findings) -> Option<Text> {
    const FORM: &str = "write it as `http://HOST:PORT`";
    let text = url.text()?;
    let Some(written) = text.expose() else { return Some(text.clone()) };
    let (fault, hint) = match written.parse::<Endpoint>() {
        _ if written.contains('@') => {
            ("has a login in it", "give that as `login`, or as `username` and `password`, which bootdata encodes")
        }
        _ if Source::has_scheme(written) => ("names a source", "write `url = { from = SOURCE }`"),
        Err(fault) => (fault, FORM),
        Ok(Endpoint { scheme: None, .. }) => ("has no scheme", FORM),
        Ok(Endpoint { path, .. }) if path.len() > 1 => {
            ("has a path", "name the proxy itself; the programs on a node read no PAC file")
        }
        Ok(endpoint) => {
            return Some(Text::derive(&[text], |_| Endpoint { path: String::new(), ..endpoint }.to_string()));
        }
    };
    findings.add(Code::InvalidSpec, &url.origin, format!("the proxy's `url` {fault}")).hint(hint);
    None
}

fn with_login(address: &Text, login: &Login, origin: &Origin, findings: &mut Findings) -> Option<Text> {
    let fault = match login {
        Login::IdentityToken(_) => "is a token, and a proxy takes a user name and a password",
        Login::Password { username, .. } if username.expose().is_some_and(|name| name.contains(':')) => {
            "has a colon in its user name, where the proxy would take the password to start"
        }
        Login::Password { username, password } => {
            let url = Text::derive(&[address, username, password], |parts| {
                let [username, password] = [parts[1], parts[2]].map(|part| utf8_percent_encode(part, ESCAPED));
                parts[0].replacen("://", &format!("://{username}:{password}@"), 1)
            });
            let user = username.public().map(|name| format!(" for {}", utf8_percent_encode(name, ESCAPED)));
            let (user, address) = (user.unwrap_or_default(), address.public().unwrap_or("the proxy"));
            return Some(url.described(|sources| format!("{sources}{user} at {address}")));
        }
    };
    findings.add(Code::InvalidSpec, origin, format!("the proxy's login {fault}"));
    None
}

fn read_exclusions(item: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Vec<Node> {
    // A file may have one entry on each line.
    let with_commas = |text: &Text| Text::derive(&[text], |text| text[0].replace(['\r', '\n'], ","));
    let item = resolver.node(item, ValueRole::Public).map(&mut |text, _| with_commas(text));
    let Some(text) = item.text().filter(|text| text.expose().is_some()) else { return vec![item] };
    let entries = valid_exclusions(&item, resolver.findings).into_iter();
    entries.map(|entry| Node::new_text(Text::new(entry, text.is_secret()), &item.origin)).collect()
}
