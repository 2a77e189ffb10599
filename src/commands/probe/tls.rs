//! TLS with the roots that the node will have, and never those of this machine.

use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::oid_registry::OID_PKIX_AUTHORITY_INFO_ACCESS;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::os::pulls::{Hop, Pem, PullConfig};
use crate::report::{Code, Problem};

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(crypto::aws_lc_rs::default_provider()));

type Der = CertificateDer<'static>;

/// A client's configuration, and where the reason for a refused certificate is left.
pub fn client(hop: &Hop, pulls: &PullConfig) -> Result<(ClientConfig, Arc<OnceLock<Problem>>), Problem> {
    let unusable =
        |name: &str| Problem::new(Code::TlsFailure, format!("`{name}` is unusable"), "check that it is PEM, and whole");
    if let Some(absent) = hop.tls.files().find(|pem| text(pem).is_empty()) {
        let message = format!("`{}` is a file on the node, which this user data does not write", absent.name);
        let hint = "`bootdata import` takes such a file from this machine; probe the spec that it makes";
        return Err(Problem::new(Code::TlsFailure, message, hint));
    }
    let refusal = Arc::default();
    let verifier = Verifier {
        own: hop.tls.cas.iter().chain(&pulls.trusted).flat_map(certificates).collect(),
        distrusted: pulls.distrusted.iter().flat_map(certificates).collect(),
        is_skipped: hop.tls.skips_verification,
        refusal: Arc::clone(&refusal),
    };
    let builder = ClientConfig::builder_with_provider(Arc::clone(&PROVIDER)).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(|_| unusable("TLS"))?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some([chain, key]) = &hop.tls.client else { return Ok((builder.with_no_client_auth(), refusal)) };
    let private = PrivateKeyDer::from_pem_slice(text(key).as_bytes()).map_err(|_| unusable(&key.name))?;
    Ok((builder.with_client_auth_cert(certificates(chain), private).map_err(|_| unusable(&key.name))?, refusal))
}

fn text(pem: &Pem) -> &str {
    pem.content.as_ref().and_then(|content| content.expose()).unwrap_or_default()
}

fn certificates(pem: &Pem) -> Vec<Der> {
    CertificateDer::pem_slice_iter(text(pem).as_bytes()).flatten().collect()
}

fn parsed<'a>(der: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    X509Certificate::from_der(der).ok().map(|(_, certificate)| certificate)
}

struct Verifier {
    own: Vec<Der>,
    distrusted: Vec<Der>,
    is_skipped: bool,
    refusal: Arc<OnceLock<Problem>>,
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Verifier")
    }
}

impl Verifier {
    /// Go's rules differ from rustls's in two ways: a root has dates too, and a root may be the server's own certificate.
    fn verify(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let is_current = |der: &&Der| parsed(der).is_some_and(|certificate| certificate.validity().is_valid());
        let roots = self.own.iter().filter(is_current).chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
        let roots: Vec<&Der> = roots.filter(|root| !self.distrusted.contains(root)).collect();
        if roots.contains(&leaf) {
            return rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name);
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.into_iter().cloned());
        let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(store), Arc::clone(&PROVIDER)).build();
        verifier
            .map_err(|error| Error::General(error.to_string()))?
            .verify_server_cert(leaf, rest, name, &[], now)
            .map(drop)
    }

    /// A certificate that is not verified may well be of a version that rustls cannot read.
    fn signature(&self, verdict: Result<HandshakeSignatureValid, Error>) -> Result<HandshakeSignatureValid, Error> {
        if self.is_skipped { Ok(HandshakeSignatureValid::assertion()) } else { verdict }
    }

    fn diagnose(&self, error: &Error, chain: &[X509Certificate<'_>], host: &str) -> Option<Problem> {
        let (leaf, top) = (chain.first()?, chain.last()?);
        let own: Vec<X509Certificate<'_>> = self.own.iter().filter_map(parsed).collect();
        let issuers = own.iter().filter(|ca| chain.iter().any(|it| it.issuer() == ca.subject()));
        // Such as one of version 1, which rustls cannot read.
        let has_no_names = matches!(leaf.subject_alternative_name(), Ok(None));
        if has_no_names
            || matches!(
                error,
                Error::InvalidCertificate(
                    CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
                )
            )
        {
            return Some(wrong_name(leaf, host));
        }
        if let Some(stale) = chain.iter().chain(issuers.clone()).find(|it| !it.validity().is_valid()) {
            let (from, to) =
                (stale.validity().not_before.to_datetime().date(), stale.validity().not_after.to_datetime().date());
            let message = format!(
                "`{host}` relies on the certificate `{}`, which is valid only from {from} to {to}",
                stale.subject()
            );
            let hint = "renew it; if the dates look right, check this machine's clock";
            return Some(Problem::new(Code::ExpiredCertificate, message, hint));
        }
        let (issuer, is_self_signed) = (top.issuer().to_string(), top.issuer() == top.subject());
        if !is_self_signed
            && !matches!(
                error,
                Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature)
            )
        {
            return None;
        }
        // The issuer's own certificate is not available, so only signs can tell an intermediate from a root.
        let points_to_issuer =
            leaf.extensions().iter().any(|extension| extension.oid == OID_PKIX_AUTHORITY_INFO_ACCESS);
        let may_be_intermediate =
            chain.len() == 1 && !is_self_signed && issuers.count() == 0 && !issuer.to_lowercase().contains("root");
        Some(if may_be_intermediate && (points_to_issuer || !own.is_empty()) {
            let message =
                format!("`{host}` sends only its own certificate, and the node does not know its issuer `{issuer}`");
            let hint = "if that is an intermediate CA, have the server send the whole chain, since a node fetches none; if it is a root, this is an unknown CA: give it as `ca`";
            Problem::new(Code::MissingIntermediate, message, hint)
        } else {
            let message = format!("the certificate of `{host}` comes from `{issuer}`, an unknown CA to the node");
            let hint = "give that CA as `ca` under `[registries]`; this machine's own trust store does not count";
            Problem::new(Code::UnknownCa, message, hint)
        })
    }
}

fn wrong_name(leaf: &X509Certificate<'_>, host: &str) -> Problem {
    let listed = leaf.subject_alternative_name().ok().flatten().map(|names| names.value.general_names.clone());
    let name = |name: &GeneralName<'_>| match name {
        GeneralName::DNSName(name) => Some(format!("`{name}`")),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(*bytes).map(std::net::IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(*bytes).map(Into::into)).ok().map(|address| format!("`{address}`"))
        }
        _ => None,
    };
    let names: Vec<String> = listed.iter().flatten().filter_map(name).take(8).collect();
    let names =
        if names.is_empty() { "no name, since a common name does not count".to_owned() } else { names.join(", ") };
    let hint = format!(
        "use such a name in the endpoint, or reissue the certificate with `{host}` among its alternative names"
    );
    Problem::new(Code::WrongName, format!("the certificate of `{host}` is for {names}"), hint)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict = if self.is_skipped { Ok(()) } else { self.verify(leaf, rest, name, now) };
        if let Err(error) = &verdict {
            let chain: Vec<_> = std::iter::once(leaf).chain(rest).filter_map(parsed).collect();
            let host = name.to_str();
            self.refusal.get_or_init(|| {
                self.diagnose(error, &chain, &host).unwrap_or_else(|| {
                    let hint =
                        "compare with `openssl s_client`; containerd may take a certificate that `probe` does not";
                    let message = format!("the certificate of `{host}` does not verify: {error}");
                    Problem::new(Code::TlsFailure, message, hint)
                })
            });
        }
        verdict.map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature(crypto::verify_tls12_signature(
            message,
            leaf,
            signed,
            &PROVIDER.signature_verification_algorithms,
        ))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature(crypto::verify_tls13_signature(
            message,
            leaf,
            signed,
            &PROVIDER.signature_verification_algorithms,
        ))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
