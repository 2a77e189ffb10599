//! Reads CAs, from `[trust]` or from a host's `ca`.

use super::Resolver;
use crate::base::outline;
use crate::document::Node;
use crate::model::Expr;
use crate::model::certificate::{self, Certificate, CertificateFault};
use crate::report::Code;
use crate::secret::Text;
use crate::source::Origin;

pub struct Bundle {
    /// The bundle's name as the user wrote it.
    pub name: String,
    pub certificates: Vec<Certificate>,
    /// This stands for the whole bundle if a source was not read, in which case `certificates` is incomplete.
    pub unknown: Option<Text>,
    pub origin: Origin,
}

impl Bundle {
    pub fn read(name: &str, sources: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Self {
        Self::read_with(certificate::read, name, sources, resolver)
    }

    pub fn read_with(
        read: fn(&[u8]) -> Result<Vec<Certificate>, CertificateFault>,
        name: &str,
        sources: &Node<Expr>,
        resolver: &mut Resolver<'_, '_>,
    ) -> Self {
        let mut bundle =
            Self { name: name.to_owned(), certificates: Vec::new(), unknown: None, origin: sources.origin.clone() };
        let mut parts = Vec::new();
        for (item, expr) in sources.items().iter().filter_map(|item| Some((item, item.text()?))) {
            match resolver.certificates(expr, &item.origin).map(|bytes| read(&bytes)) {
                Ok(Ok(certificates)) => {
                    parts.extend(certificates.iter().map(|certificate| Text::from(certificate.fingerprint())));
                    bundle.certificates.extend(certificates);
                }
                Ok(Err(fault)) => {
                    let subject = expr.sources().first().map_or("this text".to_owned(), |source| format!("`{source}`"));
                    let (code, hint) = match fault {
                        CertificateFault::PrivateKey => (
                            Code::PrivateKey,
                            "a node needs only the certificate, and user data is readable by many; remove the key",
                        ),
                        _ => (
                            Code::InvalidCertificate,
                            "give the CA's certificate, as PEM or DER; `openssl x509 -in FILE -noout -subject` should \
                             name it",
                        ),
                    };
                    resolver.findings.add(code, &item.origin, format!("{subject} {fault}")).hint(hint);
                }
                Err(unknown) => parts.push(unknown),
            }
        }
        // The certificates that were read are a part of its marker, so that a change of them is seen.
        let whole = Text::derive(&Vec::from_iter(&parts), |parts| outline::marker(&parts.join(" ")));
        bundle.unknown = whole.expose().is_none().then_some(whole);
        bundle
    }

    pub fn pem(&self) -> Node {
        let known = || Text::from(self.certificates.iter().map(Certificate::pem).collect::<String>());
        Node::new_text(self.unknown.clone().unwrap_or_else(known), &self.origin)
    }
}
