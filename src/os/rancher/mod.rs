//! k3s and RKE2: `registries.yaml`, the files that it names, and the switch against fallback.
//!
//! They turn each `configs` entry into a folder of its own that ends at that host. So such an entry
//! hides the `*` mirror, and keeps a way to its host that the switch does not close.

pub mod pulls;

use super::files::{Content, File, TlsFiles, path_of};
use super::passthrough::{PassthroughConfig, Syntax};
use super::{CloudInit, EmitContext, containerd, login_table};
use crate::base::base64;
use crate::document::Node;
use crate::model::registry::{Login, WILDCARD, api_host};
use crate::model::target::Keyword;
use crate::model::version::{Version, v};
use crate::plan::routing::{ContactedHost, Hop, Route};
use crate::report::origin::Origin;
use crate::report::{Code, Findings, Severity};
use crate::secret::Text;

pub const REGISTRIES: &str = "registries.yaml";
pub const NO_FALLBACK: &str = "disable-default-registry-endpoint";

/// The first release of each series that has a feature.
type FirstReleases = [Version; 4];
const HAS_SWITCH: FirstReleases = [v(1, 26, 13), v(1, 27, 10), v(1, 28, 6), v(1, 29, 1)];
pub const HAS_WILDCARD: FirstReleases = [v(1, 26, 15), v(1, 27, 12), v(1, 28, 8), v(1, 29, 3)];
/// Earlier releases may write a file with no `[host]` table, which their containerd discards.
const ALWAYS_WRITES_HOST_TABLE: Version = v(1, 30, 0);
pub const HAS_CONTAINERD_2: Version = v(1, 32, 2);

pub fn emit(context: &EmitContext<'_>, mut own: PassthroughConfig, findings: &mut Findings) -> CloudInit {
    let (program, origin) = (context.target.os().word(), context.origin);
    let root = format!("/etc/rancher/{program}");
    let mut setup = CloudInit::new(context, own.take_inner());
    let barrier = context.routing.routes.iter().find_map(|route| route.barred.as_ref());
    check_release(context, barrier, findings);

    let mut registries = Node::new_table([], origin);
    for route in &context.routing.routes {
        check_route(context, route, barrier, findings);
        if let Some(endpoints) = endpoints(context, route, barrier.is_some()) {
            registries.combine(endpoints.under(&["mirrors", &route.registry, "endpoint"]), findings);
        }
    }
    let tls_folder = format!("{root}/pki");
    for (host, contact) in context.routing.contacts.iter().filter(|(_, contact)| has_config(contact)) {
        registries.combine(config(contact, &tls_folder, findings).under(&["configs", host]), findings);
    }
    setup.files.push(File::new(format!("{root}/{REGISTRIES}"), Content::Yaml, registries).private());
    setup.files.extend(TlsFiles::of_all(&tls_folder, context));

    let switch = barrier.map(|origin| (NO_FALLBACK, Node::new_flag(true, origin)));
    let pause_image = context.plan.pause_image.clone().map(|image| ("pause-image", image));
    let mut flags = Node::new_table(switch.into_iter().chain(pause_image), origin);
    let own = own.document(Syntax::Yaml, findings);
    let own_switch = own.get(NO_FALLBACK).filter(|_| barrier.is_none() && own.flag(NO_FALLBACK) == Some(true));
    for flag in own.get("private-registry").into_iter().chain(own_switch) {
        findings
            .add(
                Code::OwnRoutes,
                &flag.origin.on_key(),
                "with this flag, the node does not take the routes of this spec",
            )
            .with_severity(Severity::Error)
            .hint("take it out; `[mirrors]` and `fallback` say where pulls go");
    }
    flags.combine(own, findings);
    if flags.has_entries() {
        setup.files.push(File::new(format!("{root}/config.yaml.d/50-bootdata.yaml"), Content::Yaml, flags).private());
    }
    // A pattern matches only units that are loaded, so this passes before the installation too.
    setup.commands.push(format!("systemctl try-restart '{program}*.service'"));
    setup
}

fn has_config(contact: &ContactedHost<'_>) -> bool {
    contact.uses_tls_settings || contact.settings.login.is_some()
}

fn has_own_config(context: &EmitContext<'_>, route: &Route<'_>) -> bool {
    context.routing.contacts.get(&route.registry).is_some_and(has_config)
}

fn is_default_endpoint(hop: &Hop<'_>, route: &Route<'_>) -> bool {
    let is_loopback = hop.root.as_ref().is_ok_and(|root| root.host.is_loopback());
    !is_loopback && hop.url() == format!("https://{}", api_host(&route.registry))
}

/// `None` if the registry needs no entry under `mirrors`.
fn endpoints(context: &EmitContext<'_>, route: &Route<'_>, has_switch: bool) -> Option<Node> {
    let has_own_config = has_own_config(context, route);
    if route.is_implied
        && (!has_own_config || route.mirrors.is_empty())
        && !context.target.is_before(ALWAYS_WRITES_HOST_TABLE)
    {
        return None;
    }
    let hops: Vec<&Hop<'_>> = if has_switch { route.hops().collect() } else { route.explicit_hops().0 };
    let urls = match hops[..] {
        [] => return None,
        [only] if is_default_endpoint(only, route) => {
            if has_own_config && !context.target.is_before(ALWAYS_WRITES_HOST_TABLE) {
                return None;
            }
            // A lone default endpoint is moved out of `[host]`, or dropped with its file. This spelling stays.
            vec![Node::new_text(format!("{}/v2/", only.url()), &only.origin)]
        }
        _ => hops.iter().map(|hop| Node::new_text(hop.url(), &hop.origin)).collect(),
    };
    Some(Node::new_list(urls, &route.origin))
}

fn config(contact: &ContactedHost<'_>, tls_folder: &str, findings: &mut Findings) -> Node {
    let settings = contact.settings;
    let mut entry = Node::new_table([], &settings.origin);
    if let Some((login, origin)) = &settings.login {
        entry.set("auth", auth(login, origin, findings));
    }
    if contact.uses_tls_settings {
        let files = TlsFiles::new(tls_folder, settings);
        let client = ["cert_file", "key_file"].into_iter().zip(files.client.iter().flatten());
        let paths = files.ca.iter().map(|ca| ("ca_file", ca)).chain(client).map(|(key, file)| (key, path_of(file)));
        let skip = settings.skip_verify.iter().map(|origin| ("insecure_skip_verify", Node::new_flag(true, origin)));
        entry.set("tls", Node::new_table(paths.chain(skip), &settings.origin));
    }
    entry
}

/// A login goes into containerd's TOML in Go's quoting, which spells control characters otherwise.
fn auth(login: &Login, origin: &Origin, findings: &mut Findings) -> Node {
    let is_safe = |text: &Text| {
        text.expose().is_none_or(|text| !text.contains(|c: char| c.is_control() && !"\t\r\n".contains(c)))
    };
    match login {
        Login::Password { username, password } if is_safe(username) && is_safe(password) => {}
        Login::IdentityToken(token) if is_safe(token) => {}
        Login::Password { username, password } if username.expose().is_some_and(|name| !name.contains(':')) => {
            let pair = Text::derive(&[username, password], |pair| base64::encode(pair.join(":")));
            return Node::new_text(pair, origin).under(&["auth"]);
        }
        _ => {
            findings.add(
                Code::Inexpressible,
                origin,
                "this login has a control character, and no form that can carry it",
            );
        }
    }
    login_table(login, "identity_token", origin)
}

fn check_release(context: &EmitContext<'_>, barrier: Option<&Origin>, findings: &mut Findings) {
    let Some(version) = context.target.version else { return };
    let wildcard = context.routing.wildcard().map(|route| &route.origin);
    for (origin, what, since) in
        [(barrier, "a switch against fallback", HAS_SWITCH), (wildcard, "the `\"*\"` mirror", HAS_WILDCARD)]
    {
        let first = since.into_iter().find(|first| !version.is_past(*first));
        if let (Some(origin), Some(first)) = (origin, first.filter(|first| version < *first)) {
            context.refuse_too_old(what, first, origin, findings);
        }
    }
}

fn check_route(context: &EmitContext<'_>, route: &Route<'_>, barrier: Option<&Origin>, findings: &mut Findings) {
    let (program, name) = (context.target.os().word(), &route.registry);
    for hop in &route.mirrors {
        if hop.root.as_ref().is_ok_and(|root| root.path == "/") {
            findings.add(
                Code::Inexpressible,
                &hop.origin,
                format!("`{program}` adds `/v2` to an API root that has no path"),
            );
        }
        if context.target.is_before(HAS_CONTAINERD_2) {
            containerd::check_for_version_1(hop, findings);
        }
    }
    match (&route.barred, barrier) {
        (None, Some(barrier)) if name == WILDCARD => {
            findings
                .add(
                    Code::Inexpressible,
                    barrier,
                    format!("`{program}` has one switch against fallback, and it would cover the `\"*\"` mirror too"),
                )
                .also(&route.origin, "this one may fall back")
                .hint("set `fallback = false` for `\"*\"` too, and `fallback = true` for each registry that needs it");
        }
        (Some(barred), _) if has_own_config(context, route) && route.is_stated => {
            findings
                .add(
                    Code::Inexpressible,
                    barred,
                    format!("`{program}` always falls back to `{name}`, because that host has a login or TLS settings"),
                )
                .also(&route.origin, "for this registry")
                .hint(format!("list `{name}` as its own last endpoint to accept that"));
        }
        (Some(_), _) if has_own_config(context, route) => {
            let message =
                format!("for images on the mirror `{name}`, `{program}` asks that host too, after the `\"*\"` mirror");
            findings.add(Code::FallbackKept, &route.origin, message);
        }
        _ => {}
    }
}
