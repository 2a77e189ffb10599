//! Reads a host's `client-cert` and `client-key`.

use super::{Bundle, Resolver};
use crate::document::Node;
use crate::model::certificate::{self, KeyFault};
use crate::model::{Expr, ValueRole};
use crate::report::Code;
use crate::secret::Text;
use crate::source::Origin;

pub struct ClientIdentity {
    pub chain: Bundle,
    /// The private key in PEM.
    pub key: Node,
    pub origin: Origin,
}

impl ClientIdentity {
    pub fn read(name: &str, entry: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Option<Self> {
        let faulty;
        let (chain, key) = match (entry.get("client-cert"), entry.get("client-key")) {
            (Some(chain), Some(key)) => (chain, key),
            (None, None) => return None,
            (Some(only), None) | (None, Some(only)) => {
                let message = "`client-cert` and `client-key` go together, and one of them is missing";
                resolver.findings.add(Code::InvalidSpec, &only.origin.on_key(), message);
                faulty = Node::new_text(Expr::Faulty, &only.origin);
                (&faulty, &faulty)
            }
        };
        let (origin, chain) =
            (chain.origin.on_key(), Bundle::read_with(certificate::read_beside_key, name, chain, resolver));
        let mut text = resolver.text(key.text()?, &key.origin, ValueRole::Key);
        match text.expose().map(|pem| certificate::private_key(pem, chain.certificates.first())) {
            Some(Ok(pem)) => text = Text::new(pem, true),
            Some(Err(fault)) => {
                let hint = match fault {
                    KeyFault::NoKey | KeyFault::Encrypted => {
                        "`openssl pkey -in FILE` writes the key in the form that is needed"
                    }
                    KeyFault::OddCurve => "use RSA, Ed25519, or P-256, P-384 or P-521 as a named curve",
                    KeyFault::OfAnother => "the first certificate of `client-cert` must be the one for this key",
                };
                let message = format!("this key {fault}, so every pull that could reach `{name}` would fail");
                resolver.findings.add(Code::InvalidCertificate, &key.origin, message).hint(hint);
            }
            None => {}
        }
        Some(Self { chain, key: Node::new_text(text, &key.origin), origin })
    }
}
