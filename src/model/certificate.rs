//! X.509 certificates: read from files as people have them, written as plain PEM.

use std::cell::RefCell;
use std::time::SystemTime;

use x509_parser::prelude::{ASN1Time, FromDer, Pem, X509Certificate};
use x509_parser::public_key::PublicKey;

use crate::base::{base64, charset, pattern};
use crate::report::{Code, Findings};
use crate::secret::holds_private_key;
use crate::source::Origin;

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Certificate {
    der: Vec<u8>,
    pub subject: String,
    /// Seconds since 1970, and the same for a message.
    pub not_before: (i64, String),
    pub not_after: (i64, String),
}

#[derive(Debug, PartialEq, Eq)]
pub enum CertificateFault {
    PrivateKey,
    NoCertificate,
    DerAmongOtherData,
    /// The number of the PEM block, from 1.
    Truncated(usize),
    NotACertificate(usize),
}

impl std::fmt::Display for CertificateFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::PrivateKey => write!(f, "holds a private key"),
            Self::NoCertificate => write!(f, "holds no certificate, in PEM or in DER"),
            Self::DerAmongOtherData => {
                write!(f, "is DER that is damaged or joined with something else")
            }
            Self::Truncated(block) => {
                write!(f, "is cut short: PEM block {block} lacks its BEGIN or END line")
            }
            Self::NotACertificate(block) => {
                write!(f, "is damaged: PEM block {block} is not a plain X.509 certificate")
            }
        }
    }
}

impl Certificate {
    /// The SHA-256 fingerprint, in hexadecimal.
    pub fn fingerprint(&self) -> String {
        crate::base::digest::sha256(&self.der)
    }

    /// The certificate at the start of `der`, and what follows it.
    fn from_der(der: &[u8]) -> Option<(Self, &[u8])> {
        thread_local! {
            /// Several checks read each certificate, and the members of a fleet usually share it.
            static LAST: RefCell<Option<Certificate>> = const { RefCell::new(None) };
        }
        LAST.with_borrow_mut(|last| {
            if !last.as_ref().is_some_and(|known| der.starts_with(&known.der)) {
                *last = Self::parse(der);
            }
            last.clone().map(|certificate| {
                let rest = &der[certificate.der.len()..];
                (certificate, rest)
            })
        })
    }

    fn parse(der: &[u8]) -> Option<Self> {
        let (rest, parsed) = X509Certificate::from_der(der).ok()?;
        let moment = |time: ASN1Time| (time.timestamp(), time.to_datetime().date().to_string());
        Some(Self {
            der: der[..der.len() - rest.len()].to_vec(),
            subject: parsed.subject().to_string(),
            not_before: moment(parsed.validity().not_before),
            not_after: moment(parsed.validity().not_after),
        })
    }

    pub fn pem(&self) -> String {
        pem("CERTIFICATE", &self.der)
    }

    /// A private key's DER repeats its public part, except in forms that are too short to hold it.
    fn may_belong_to(&self, key: &[u8]) -> bool {
        let Ok((_, parsed)) = X509Certificate::from_der(&self.der) else { return true };
        let holds = |part: &[u8]| part.is_empty() || key.windows(part.len()).any(|window| window == part);
        let public = &parsed.public_key().subject_public_key.data;
        match parsed.public_key().parsed() {
            Ok(PublicKey::RSA(rsa)) => holds(rsa.modulus),
            _ => key.len() <= public.len() + 16 || holds(public.get(1..public.len() / 2).unwrap_or_default()),
        }
    }

    fn has_expired(&self, now: SystemTime) -> bool {
        self.not_after.0 < unix_seconds(now)
    }

    /// How the certificate's dates stand in the way, now or within a month.
    fn date_problem(&self, now: SystemTime) -> Option<String> {
        const SOON_SECONDS: i64 = 30 * 86_400;
        let now = unix_seconds(now);
        match self.not_after.0 - now {
            ..0 => Some(format!("expired on {}", self.not_after.1)),
            0..SOON_SECONDS => Some(format!("expires on {}", self.not_after.1)),
            _ => (self.not_before.0 > now).then(|| format!("is not valid before {}", self.not_before.1)),
        }
    }
}

fn unix_seconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
}

fn pem(label: &str, der: &[u8]) -> String {
    // 48 bytes make a line of 64 characters.
    let lines: String = der.chunks(48).map(|line| base64::encode(line) + "\n").collect();
    format!("{BEGIN}{label}{DASHES}\n{lines}{END}{label}{DASHES}\n")
}

/// `is_needed` says that the node cannot do without one of these, as it can with a CA that no server uses any more.
pub fn check_dates(
    certificates: &[Certificate],
    is_needed: bool,
    origin: &Origin,
    now: SystemTime,
    findings: &mut Findings,
) {
    let has_all_expired = certificates.iter().all(|certificate| certificate.has_expired(now));
    for certificate in certificates {
        if let Some(problem) = certificate.date_problem(now) {
            findings
                .add(Code::CertificateExpiry, origin, format!("the certificate `{}` {problem}", certificate.subject))
                .hint("outside its dates nothing that it signed verifies; replace it, or remove it from the bundle")
                .stops_output(is_needed && has_all_expired);
        }
    }
}

#[derive(Clone, Copy)]
pub enum KeyFault {
    NoKey,
    Encrypted,
    OddCurve,
    OfAnother,
}

impl std::fmt::Display for KeyFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NoKey => "is not a private key in PEM",
            Self::Encrypted => "is encrypted",
            Self::OddCurve => "is on a curve that Go's programs do not have, or spells its curve out",
            Self::OfAnother => "does not belong to the certificate",
        })
    }
}

/// The DER identifiers of explicit parameters, of secp256k1 and of the Brainpool curves, which Go lacks.
const ODD_CURVES: [&[u8]; 3] =
    [b"\x06\x07\x2A\x86\x48\xCE\x3D\x01\x01", b"\x06\x05\x2B\x81\x04\x00\x0A", b"\x06\x09\x2B\x24\x03\x03\x02\x08"];

/// Like [`read`], for a file that may hold the certificate's key too.
pub fn read_beside_key(bytes: &[u8]) -> Result<Vec<Certificate>, CertificateFault> {
    let Ok((text, _)) = charset::decode(bytes) else { return read(bytes) };
    let key = pattern(r"(?s)-----BEGIN [A-Z ]*(PRIVATE KEY|PARAMETERS)-----.*?-----END [A-Z ]*-----");
    read(key.replace_all(&text, "").as_bytes())
}

/// The first private key in `text`, as plain PEM.
pub fn private_key(text: &str, certificate: Option<&Certificate>) -> Result<String, KeyFault> {
    let mut blocks = text.split(BEGIN).skip(1).filter_map(|block| block.split_once(END)?.0.split_once(DASHES));
    let (label, body) = blocks.find(|(label, _)| label.ends_with("PRIVATE KEY")).ok_or(KeyFault::NoKey)?;
    if label.contains("ENCRYPTED") || body.contains(",ENCRYPTED") {
        return Err(KeyFault::Encrypted);
    }
    let der = base64::decode_wrapped(body).filter(|der| is_der_private_key(der)).ok_or(KeyFault::NoKey)?;
    match certificate {
        _ if ODD_CURVES.iter().any(|id| der.windows(id.len()).any(|window| window == *id)) => Err(KeyFault::OddCurve),
        Some(certificate) if !certificate.may_belong_to(&der) => Err(KeyFault::OfAnother),
        _ => Ok(pem(label, &der)),
    }
}

/// Reads DER, or PEM with any comments, line ends, indentation or missing newlines.
pub fn read(bytes: &[u8]) -> Result<Vec<Certificate>, CertificateFault> {
    let (mut certificates, mut rest) = (Vec::new(), bytes);
    while let Some((certificate, after)) = Certificate::from_der(rest) {
        certificates.push(certificate);
        rest = after;
    }
    if !certificates.is_empty() && rest.trim_ascii().is_empty() {
        return Ok(certificates);
    }
    let text = charset::decode(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), |(text, _)| text);
    if holds_private_key(&text) || is_der_private_key(rest) {
        return Err(CertificateFault::PrivateKey);
    }
    let has_der = !certificates.is_empty()
        || bytes.windows(6).any(|start| matches!(start, [0x30, 0x82, _, _, 0x30, 0x81 | 0x82]));
    if has_der {
        return Err(CertificateFault::DerAmongOtherData);
    }
    let text: String = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect();
    let mut pieces = text.split(BEGIN);
    if pieces.next().is_some_and(|before| before.contains(END)) {
        return Err(CertificateFault::Truncated(1));
    }
    for (block, number) in pieces.zip(1..) {
        let (body, after) = block.split_once(END).ok_or(CertificateFault::Truncated(number))?;
        if after.contains(END) {
            return Err(CertificateFault::Truncated(number + 1));
        }
        let der = body.split_once(DASHES).and_then(|(_, encoded)| base64::decode_wrapped(encoded)).unwrap_or_default();
        // What may follow is OpenSSL's own trust settings, which the node would lose.
        let whole = Certificate::from_der(&der).filter(|(_, rest)| rest.is_empty());
        certificates.push(whole.ok_or(CertificateFault::NotACertificate(number))?.0);
    }
    if certificates.is_empty() { Err(CertificateFault::NoCertificate) } else { Ok(certificates) }
}

/// Every private key format is a sequence that opens with a version of 0 or 1.
fn is_der_private_key(bytes: &[u8]) -> bool {
    bytes.first() == Some(&0x30) && bytes.windows(3).take(5).any(|field| matches!(field, [2, 1, 0 | 1]))
}

/// Reads PEM line by line, with the parser that the node uses. `None` where the node refuses it.
pub fn read_as_node(text: &str) -> Option<Vec<Certificate>> {
    let blocks = Pem::iter_from_buffer(text.as_bytes());
    let certificates: Vec<Certificate> =
        blocks.map(|block| Some(Certificate::from_der(&block.ok()?.contents)?.0)).collect::<Option<_>>()?;
    (!certificates.is_empty()).then_some(certificates)
}

pub fn count_blocks(text: &str) -> usize {
    text.matches(BEGIN).count()
}
