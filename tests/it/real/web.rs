//! Small web servers beside the registries: a token service, and what stands where a registry should.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rcgen::SigningKey;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::registries::{Registries, USER};
use crate::support::encoded;

/// The requests so far, each whole.
pub type Requests = Arc<Mutex<Vec<String>>>;

/// `answer` gives the status line's end, further headers, a blank line and the body. Port 80 has no TLS.
pub fn serve(
    registries: &mut Registries,
    name: &str,
    port: u16,
    answer: impl Fn(&str) -> String + Send + 'static,
) -> Requests {
    let listener = TcpListener::bind((registries.address(name), port)).unwrap();
    let identity = registries.authority.issue(name);
    let chain = vec![CertificateDer::from_pem_slice(identity.pem.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key_pem.as_bytes()).unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let requests = Requests::default();
    let seen = Arc::clone(&requests);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = match port {
                80 => exchange(stream, &seen, &answer),
                _ => exchange(
                    rustls::StreamOwned::new(rustls::ServerConnection::new(Arc::clone(&config)).unwrap(), stream),
                    &seen,
                    &answer,
                ),
            };
        }
    });
    requests
}

fn exchange(mut stream: impl Read + Write, seen: &Requests, answer: &impl Fn(&str) -> String) -> std::io::Result<()> {
    let (mut reader, mut request) = (BufReader::new(&mut stream), String::new());
    while reader.read_line(&mut request)? > 2 {}
    let length = request.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    let text = answer(&request);
    seen.lock().unwrap().push(request);
    let (head, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    write!(
        stream,
        "HTTP/1.1 {}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        head.replace('\n', "\r\n"),
        body.len()
    )?;
    stream.flush()
}

/// Gives [`USER`] tokens for the project `team`, for `secret` as a password or as a refresh token, and anyone
/// tokens for `public`. Returns a registry's `auth` for it.
///
/// As Harbor does, it takes a wrong password for none if a scope is asked for. Harbor's `post_status` is 405.
pub fn token_service(registries: &mut Registries, name: &str, secret: &str, post_status: u16) -> Value {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap();
    let bundle = registries.save(name, "signer.pem", certificate.pem().as_bytes());
    let auth = json!({ "token": { "realm": format!("https://{name}/token"), "service": "test", "issuer": "test", "rootcertbundle": bundle } });
    let basic = format!("Basic {}", encoded(format!("{USER}:{secret}")));
    let accepted = [basic, format!("refresh_token={secret}"), format!("password={secret}")];
    let answer = move |request: &str| {
        let is_known = accepted.iter().any(|sign| request.contains(sign));
        let scopes = request.split("repository%3A").skip(1).filter_map(|rest| rest.split_once("%3A"));
        let repositories: Vec<String> = scopes.map(|(name, _)| name.replace("%2F", "/")).collect();
        if request.starts_with("POST") && post_status != 200 {
            return format!("{post_status} No");
        } else if !is_known && (request.starts_with("POST") || repositories.is_empty()) {
            return "401 Unauthorized".to_owned();
        }
        let granted =
            repositories.iter().filter(|name| name.starts_with("public/") || (is_known && name.starts_with("team/")));
        let access = granted.map(|name| json!({ "type": "repository", "name": name, "actions": ["pull"] }));
        let claims =
            json!({ "iss": "test", "aud": "test", "sub": USER, "exp": u32::MAX, "access": Vec::from_iter(access) });
        let head = json!({ "alg": "ES256", "x5c": [encoded(certificate.der())] });
        let signed = [head, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = URL_SAFE_NO_PAD.encode(as_two_numbers(&key.sign(signed.as_bytes()).unwrap()));
        let field = if request.starts_with("POST") { "access_token" } else { "token" };
        format!("200 OK\n\n{}", json!({ field: format!("{signed}.{signature}") }))
    };
    serve(registries, name, 443, answer);
    auth
}

/// A JWT has an ECDSA signature as two numbers of 32 bytes, and not as DER.
fn as_two_numbers(der: &[u8]) -> Vec<u8> {
    let (first, second) = der[4..].split_at(usize::from(der[3]));
    [first, &second[2..]].iter().flat_map(|number| [&[0; 32], *number].concat().split_off(number.len())).collect()
}
