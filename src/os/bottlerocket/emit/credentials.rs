//! Builds the `credentials` list, in forms that survive the OS's unescaped templates.

use std::collections::HashSet;

use super::drop_repeats;
use crate::base::base64;
use crate::document::Node;
use crate::model::Target;
use crate::model::registry::{Host, Login, login_name};
use crate::model::settings::lists::{self, Lists, logins_differ, registry};
use crate::os::bottlerocket::containers;
use crate::report::{Code, Findings};
use crate::resolve::Registries;
use crate::secret::Text;
use crate::source::Origin;

/// The ECS agent never reads this; it only makes the OS's template close a brace.
const ECS_FILLER: &str = "unused";

pub fn gather(
    mut credentials: Vec<Node>,
    registries: &Registries,
    mirrors: &[Node],
    settings: &Node,
    is_ecs: bool,
    findings: &mut Findings,
) -> Vec<Node> {
    for credential in &mut credentials {
        repair(credential, is_ecs, findings);
    }
    let by_hand = credentials.len();
    for (host, (login, origin)) in registries.hosts.iter().filter_map(|host| Some((&host.host, host.login.as_ref()?))) {
        let mut credential =
            Node::new_table([("registry", Node::new_text(login_name(&host.to_string()), origin))], origin);
        write_login(&mut credential, login, origin, is_ecs, findings);
        credentials.push(credential);
    }
    follow_endpoint_spelling(&mut credentials, by_hand, mirrors, settings, findings);
    drop_repeats(&mut credentials, login_name, logins_differ, findings);
    credentials
}

/// The agent's JSON is well-formed only if every entry but the last has a `password`.
///
/// Docker 29 pulls through containerd, which prefers that `password` to `auth`. So there it is the real one, and a login
/// that cannot be pasted goes last. A second such login keeps the filler, which the checks report.
pub fn adapt_to_ecs_agent(credentials: &mut [Node], mirrors: &[Node], target: &Target) {
    let needs_real_login = target.has_docker_29() && target.may_use_hosts_toml();
    let lists = Lists::new(mirrors, &[]);
    let cannot_be_pasted =
        credentials.iter().enumerate().filter(|(_, it)| it.get("auth").is_some() && pasted_login(it).is_none());
    let needs_it_most =
        cannot_be_pasted.max_by_key(|(_, it)| registry(it).is_some_and(|(name, _)| lists.is_a_mirror(name)));
    if needs_real_login && let Some((index, _)) = needs_it_most {
        credentials[index..].rotate_left(1);
    }
    let last = credentials.len().saturating_sub(1);
    for (index, credential) in credentials.iter_mut().enumerate().filter(|(_, it)| it.get("username").is_none()) {
        credential.take("password");
        let fields = match pasted_login(credential) {
            _ if index == last => Vec::new(),
            Some([username, password]) if needs_real_login => vec![("username", username), ("password", password)],
            _ => vec![("password", ECS_FILLER.into())],
        };
        for (key, text) in fields {
            credential.set(key, Node::new_text(text, &credential.origin.clone()));
        }
    }
}

/// The user name and the password in `auth`, if they survive the agent's systemd unit too.
fn pasted_login(credential: &Node) -> Option<[Text; 2]> {
    let Login::Password { username, password } = Login::from_auth(lists::field(credential, "auth")?)? else {
        return None;
    };
    let is_safe = |text: &Text| is_safe_to_paste(text) && text.expose().is_none_or(|text| !text.contains(['\'', '%']));
    (is_safe(&username) && is_safe(&password)).then_some([username, password])
}

pub fn renamed(credential: &Node, name: Text, origin: &Origin) -> Node {
    let mut copy = credential.clone();
    copy.set("registry", Node::new_text(name, origin));
    copy
}

fn is_safe_to_paste(text: &Text) -> bool {
    text.expose().is_none_or(|text| text.chars().all(|c| matches!(c, ' '..='~') && !matches!(c, '"' | '\\')))
}

fn write_login(credential: &mut Node, login: &Login, origin: &Origin, is_ecs: bool, findings: &mut Findings) {
    let mut set = |key, text: Text| credential.set(key, Node::new_text(text, origin));
    match login {
        Login::IdentityToken(token) => set("identitytoken", token.clone()),
        Login::Password { username, password }
            if !is_ecs && is_safe_to_paste(username) && is_safe_to_paste(password) =>
        {
            set("username", username.clone());
            set("password", password.clone());
        }
        Login::Password { username, password } => {
            if username.expose().is_some_and(|name| name.contains(':')) {
                let message = "this login must be written as `auth`, where a user name cannot hold a colon";
                let hint = "use another user name, or off ECS a password of plain ASCII without `\"` and `\\`";
                findings.add(Code::Inexpressible, origin, message).hint(hint);
            }
            if password.expose().is_some_and(|password| password.starts_with('\0') || password.ends_with('\0')) {
                let message = "this password starts or ends with a NUL byte, which containerd cuts off";
                findings.add(Code::Inexpressible, origin, message);
            }
            set("auth", Text::derive(&[username, password], |pair| base64::encode(pair.join(":"))));
        }
    }
}

fn repair(credential: &mut Node, is_ecs: bool, findings: &mut Findings) {
    let (Some(login @ Login::Password { .. }), Some(password)) = (lists::login(credential), credential.get("password"))
    else {
        return;
    };
    let Some(username) = lists::field(credential, "username") else { return };
    if is_ecs || !is_safe_to_paste(username) || !password.text().is_none_or(is_safe_to_paste) {
        let origin = password.origin.clone();
        let reason = if is_ecs {
            "which is all that the ECS agent reads"
        } else {
            "because the OS would paste it unescaped into its own files"
        };
        findings.add(Code::Repaired, &origin, format!("this login is written as `auth`, {reason}"));
        ["username", "password", "identitytoken"].into_iter().for_each(|key| drop(credential.take(key)));
        write_login(credential, &login, &origin, is_ecs, findings);
    }
}

/// Endpoints have lost their default ports, and a login is found only under the same spelling.
/// A name that images use as it stands keeps its entry too.
fn follow_endpoint_spelling(
    credentials: &mut Vec<Node>,
    by_hand: usize,
    mirrors: &[Node],
    settings: &Node,
    findings: &mut Findings,
) {
    let on_default_port =
        mirrors.iter().flat_map(lists::endpoints).filter(|(endpoint, _)| endpoint.host.port.is_none());
    let explicit_hops: HashSet<Host> = on_default_port
        .map(|(endpoint, _)| Host { port: Some(endpoint.effective_scheme().default_port()), ..endpoint.host })
        .collect();
    let upstreams: HashSet<&str> =
        mirrors.iter().filter_map(registry).chain(containers::stated_pulls(settings)).map(|(name, _)| name).collect();
    for index in 0..credentials.len() {
        let Some((name, node)) = registry(&credentials[index]) else { continue };
        let Some(host) = name.parse().ok().filter(|host| explicit_hops.contains(host)) else {
            continue;
        };
        let host: Host = host;
        if index < by_hand {
            let message = format!("this login is written for `{}`, as its endpoint is", host.name);
            findings.add(Code::Repaired, &node.origin, message);
        }
        let copy =
            renamed(&credentials[index], Text::new(host.name, node.text().is_some_and(Text::is_secret)), &node.origin);
        if upstreams.contains(name) {
            credentials.push(copy);
        } else {
            credentials[index] = copy;
        }
    }
}
