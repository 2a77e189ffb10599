//! From settings to bytes: what the route demands of them, their size, and their encoding.

mod eks;
mod encoding;
pub mod karpenter;
mod size;

pub use self::eks::{MODULE_TABLE, check_spelling as check_eks_spelling};
pub use self::encoding::{Encoding, Form};
use crate::document::{Node, write};
use crate::origin::Origin;
use crate::report::{Code, Findings, Severity};
use crate::secret::Text;
use crate::target::{Via, Word};

/// The bytes that reach the route, after any base64 is taken off.
pub struct Payload<'a> {
    pub text: &'a str,
    /// The size after gzip, if it is compressed.
    pub compressed: Option<usize>,
}

/// What the route does to these settings, or refuses in them.
pub fn check(settings: &Node, payload: &Payload<'_>, via: Via, findings: &mut Findings) {
    match via {
        Via::Karpenter => karpenter::check(settings, findings),
        Via::EksManaged => eks::check_values(settings, findings),
        Via::EksModuleAppend => eks::check_module_keys(settings, findings),
        Via::Ec2 | Via::Vmware | Via::File => {}
    }
    if payload.compressed.is_some() && is_parsed_on_the_way(via) {
        findings
            .add(
                Code::Encoding,
                &settings.origin.of_file(),
                format!("gzip cannot go by `{}`, where the text is read before the node gets it", via.word()),
            )
            .hint("leave it uncompressed");
    }
    if via == Via::Karpenter {
        // It writes the settings out again, without comments.
        size::check(
            settings,
            &Payload { text: &serialize(settings, via, Text::exposed_or_named), ..*payload },
            via,
            findings,
        );
    } else {
        size::check(settings, payload, via, findings);
    }
}

/// Serializes, checks and encodes. With `redact`, sizes are still those of the real text.
pub fn deliver(
    settings: &Node,
    via: Via,
    encoding: Encoding,
    form: &Form,
    redact: bool,
    findings: &mut Findings,
) -> Vec<u8> {
    let mut text = serialize(settings, via, Text::exposed_or_named);
    let compressed = encoding.compressed_size(&text);
    check(settings, &Payload { text: &text, compressed }, via, findings);
    check_encoding(&settings.origin.of_file(), via, encoding, findings);
    if redact {
        text = serialize(settings, via, Text::redacted);
    }
    match form {
        Form::UserData => encoding.apply(text),
        Form::Ec2NodeClass { name } => {
            karpenter::patch(&text, name.as_deref(), &settings.origin.of_file(), findings).into_bytes()
        }
    }
}

fn serialize(settings: &Node, via: Via, spell: fn(&Text) -> String) -> String {
    let plain = settings.map(&mut |text, _| spell(text));
    if via == Via::EksModuleAppend { eks::after_module_header(plain) } else { write::user_data(plain) }
}

fn is_parsed_on_the_way(via: Via) -> bool {
    matches!(via, Via::EksManaged | Via::EksModuleAppend | Via::Karpenter)
}

pub fn check_encoding(file: &Origin, via: Via, encoding: Encoding, findings: &mut Findings) {
    match (via, encoding.base64) {
        (Via::EksModuleAppend | Via::Karpenter, true) if !encoding.gzip => {
            findings
                .add(Code::Encoding, file, format!("`{}` takes plain text and encodes it by itself", via.word()))
                .hint("leave `--encode` out");
        }
        (Via::Vmware, true) => {
            findings.add(Code::Guestinfo, file, format!("set `guestinfo.userdata.encoding` to `{}`", encoding.word()));
        }
        (Via::Vmware, false) if encoding.gzip => {
            findings
                .add(Code::Encoding, file, "`guestinfo.userdata` holds text, so it cannot take bare gzip")
                .hint("use `gzip+base64`, or `--via file` for a file on the CD-ROM");
        }
        (Via::File, true) => {
            findings
                .add(Code::Encoding, file, "the node does not decode base64 in a file")
                .rated(Severity::Warning)
                .hint("use `plain` or `gzip`, unless something decodes it first");
        }
        _ => {}
    }
}
