//! Spegel and Dragonfly, which run on each node and share images among nodes. They are known by their ports.

use crate::model::registry::{Endpoint, Scheme, WILDCARD};
use crate::model::{Os, Target, Version, v};
use crate::report::{Code, Findings};
use crate::source::Origin;

const SPEGEL_PORT: u16 = 30020;
/// Spegel's node port up to 0.7.4.
const SPEGEL_OLD_NODE_PORT: u16 = 30021;
const DRAGONFLY_PORT: u16 = 4001;
/// The first Bottlerocket that Spegel supports.
const SPEGEL_FROM: Version = v(1, 56, 0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Spegel,
    Dragonfly,
}

impl Peer {
    pub fn at(endpoint: &Endpoint) -> Option<Self> {
        if !endpoint.host.is_loopback() {
            return None;
        }
        match endpoint.host.port? {
            SPEGEL_PORT | SPEGEL_OLD_NODE_PORT => Some(Self::Spegel),
            DRAGONFLY_PORT => Some(Self::Dragonfly),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Spegel => "Spegel",
            Self::Dragonfly => "Dragonfly",
        }
    }
}

/// A registry's mirror, with the endpoints that are known.
pub struct ListedMirror<'a> {
    pub registry: &'a str,
    pub endpoints: Vec<(Endpoint, &'a Origin)>,
    pub origin: &'a Origin,
}

pub fn check(mirrors: &[ListedMirror<'_>], target: &Target, findings: &mut Findings) {
    let endpoints = || mirrors.iter().flat_map(|mirror| &mirror.endpoints);
    let of = |peer| endpoints().filter(move |(endpoint, _)| Peer::at(endpoint) == Some(peer));
    for peer in [Peer::Spegel, Peer::Dragonfly] {
        for (_, origin) in of(peer).filter(|(endpoint, _)| endpoint.scheme == Some(Scheme::Https)) {
            let message = format!("{} serves plain HTTP on this port, so pulls skip this mirror", peer.name());
            findings.add(Code::PeerMirror, origin, message).hint("write `http://`");
        }
    }
    if let Some((_, origin)) = of(Peer::Spegel).next() {
        check_spegel_release(origin, target, findings);
        let message = match target.os() {
            Os::Bottlerocket => "Bottlerocket cannot make Spegel pull-only, and pulls may fail while it starts",
            _ => "by default, Spegel's chart moves the node's `hosts.toml` files away, and these mirrors with them",
        };
        note(origin, message, "install it with `spegel.containerdMirrorAdd=false`", findings);
    }
    if let Some((_, origin)) = endpoints()
        .find(|(endpoint, _)| endpoint.host.is_loopback() && endpoint.host.port == Some(SPEGEL_OLD_NODE_PORT))
    {
        let message = format!("Spegel has port {SPEGEL_OLD_NODE_PORT} only up to 0.7.4");
        note(origin, &message, &format!("port {SPEGEL_PORT} also serves later releases"), findings);
    }
    if let Some((_, origin)) = of(Peer::Dragonfly).next() {
        let message = "Dragonfly's client finds the registry of such a pull only from 1.3.5";
        note(origin, message, "older clients need a header, which is not written", findings);
    }
    check_wildcard(mirrors, findings);
}

pub fn check_spegel_release(origin: &Origin, target: &Target, findings: &mut Findings) {
    if target.os() == Os::Bottlerocket && target.release() < SPEGEL_FROM {
        let message = format!("Spegel does not start on Bottlerocket {}, so pulls skip it", target.release());
        findings.add(Code::PeerMirror, origin, message).hint(format!("use {SPEGEL_FROM} or later"));
    }
}

/// A mirror for one registry replaces that for `*`.
fn check_wildcard(mirrors: &[ListedMirror<'_>], findings: &mut Findings) {
    let peer_of = |mirror: &ListedMirror<'_>| mirror.endpoints.iter().find_map(|(endpoint, _)| Peer::at(endpoint));
    let Some(peer) = mirrors.iter().find(|mirror| mirror.registry == WILDCARD).and_then(peer_of) else { return };
    for mirror in mirrors.iter().filter(|mirror| !mirror.endpoints.is_empty() && peer_of(mirror).is_none()) {
        let message = format!("pulls from `{}` bypass {}, since this replaces `\"*\"`", mirror.registry, peer.name());
        note(mirror.origin, &message, "if that is not meant, list its endpoint here too", findings);
    }
}

fn note(origin: &Origin, message: &str, hint: &str, findings: &mut Findings) {
    findings.add(Code::PeerMirror, origin, message).lower_to_note().hint(hint);
}
