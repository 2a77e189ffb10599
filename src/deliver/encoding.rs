//! Which encodings each delivery supports.

use crate::base::Keyword;
use crate::model::{Encoding, Os, Via};
use crate::report::{Code, Findings};
use crate::source::Origin;

pub fn check_encoding(file: &Origin, os: Os, via: Via, encoding: Encoding, findings: &mut Findings) {
    let guestinfo = if os == Os::Flatcar { "guestinfo.ignition.config.data" } else { "guestinfo.userdata" };
    if os == Os::Flatcar && encoding.has_gzip() && via != Via::Vmware {
        let hint = "leave it uncompressed; a large config can be merged from a URL, with `ignition.config.merge`";
        findings.add(Code::Encoding, file, "Ignition may not undo gzip with this delivery").hint(hint);
    }
    match (via, encoding.has_base64()) {
        (Via::EksModuleAppend | Via::Karpenter, true) if !encoding.has_gzip() => {
            let message = format!("`{}` takes plain text and encodes it by itself", via.word());
            findings.add(Code::Encoding, file, message).hint("leave `--encode` out");
        }
        (Via::Vmware, true) => {
            findings.add(Code::Guestinfo, file, format!("set `{guestinfo}.encoding` to `{}`", encoding.word()));
        }
        (Via::Vmware, false) if encoding.has_gzip() => {
            findings
                .add(Code::Encoding, file, format!("`{guestinfo}` holds text, so it cannot take bare gzip"))
                .hint("use `gzip+base64`, or `--via file` for a file on the CD-ROM");
        }
        (Via::File, true) => {
            findings
                .add(Code::FragileEncoding, file, "the node does not decode base64 in a file")
                .hint("use `plain` or `gzip`, unless something decodes it first");
        }
        _ => {}
    }
}
