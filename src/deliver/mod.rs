//! From data to bytes: what the delivery demands of them, their size, and their encoding.

mod eks;
pub mod form;
pub mod karpenter;
mod size;

pub use self::eks::{MODULE_TABLE, check_spelling as check_eks_spelling};
use crate::document::Node;
use crate::document::toml::write;
use crate::model::encoding::Encoding;
use crate::model::form::Form;
use crate::model::target::{Keyword, Os, Via};
use crate::os::output::{Serialized, Tree};
use crate::os::{Emitted, File};
use crate::report::origin::Origin;
use crate::report::{Code, Findings, Severity};
use crate::resolve::FullyResolved;
use crate::secret::Text;

/// The bytes that reach the delivery, after any base64 is taken off.
pub struct Payload<'a> {
    pub text: &'a str,
    /// The size after gzip, if it is compressed.
    pub compressed: Option<usize>,
}

/// What a run writes for one spec.
pub enum Output {
    Bytes(Vec<u8>),
    Tree(Tree),
}

/// Whether the output has the real values, or a placeholder for each secret and each value that was not read.
#[derive(Clone, Copy)]
pub enum Values {
    Real(FullyResolved),
    /// Sizes are still those of the real text.
    Redacted,
}

/// How the output leaves.
pub struct Delivery<'a> {
    pub os: Os,
    pub form: Form,
    pub via: Via,
    pub encoding: Encoding,
    /// Of an EC2NodeClass.
    pub name: Option<&'a str>,
    pub values: Values,
    pub is_for_cluster_api: bool,
    pub spec: Origin,
}

/// What the delivery does to Bottlerocket's settings, or refuses in them.
pub fn check(settings: &Node, payload: &Payload<'_>, via: Via, findings: &mut Findings) {
    match via {
        Via::Karpenter => karpenter::check(settings, findings),
        Via::EksManaged => eks::check_values(settings, findings),
        Via::EksModuleAppend => eks::check_module_keys(settings, findings),
        Via::Ec2 | Via::Vmware | Via::File => {}
    }
    // Karpenter writes the settings out again, without comments.
    let rewritten = (via == Via::Karpenter).then(|| serialize(settings, via, Text::exposed_or_named));
    let payload = Payload { text: rewritten.as_deref().unwrap_or(payload.text), ..*payload };
    // A CA that is there already is replaced, not added.
    let own_ca = settings.expose_at("kubernetes.cluster-certificate").map_or(0, str::len);
    size::check(&payload, via, own_ca, &|| size::parts_of_settings(settings), &settings.origin.of_file(), findings);
}

impl Delivery<'_> {
    pub fn of_settings(&self, settings: &Node, findings: &mut Findings) -> Output {
        let text = serialize(settings, self.via, Text::exposed_or_named);
        let compressed = self.encoding.compressed_size(&text);
        check(settings, &Payload { text: &text, compressed }, self.via, findings);
        match self.values {
            Values::Real(_) => self.wrap(text, findings),
            Values::Redacted => self.wrap(serialize(settings, self.via, Text::redacted), findings),
        }
    }

    pub fn of_other_os(&self, emitted: &Emitted, findings: &mut Findings) -> Output {
        let mut write = |write_text| emitted.write(&self.form, self.via, write_text, &self.spec, findings);
        let real = write(Text::exposed_or_named);
        let redacted = matches!(self.values, Values::Redacted).then(|| write(Text::redacted));
        if let (Serialized::Text(text), true) = (&real, self.form.is_user_data(self.os)) {
            let payload = Payload { text, compressed: self.encoding.compressed_size(text) };
            let weigh = |file: &File| (file.path.clone(), file.text(Text::exposed_or_named).len());
            size::check(&payload, self.via, 0, &|| emitted.files().iter().map(weigh).collect(), &self.spec, findings);
        }
        match redacted.unwrap_or(real) {
            Serialized::Text(text) => self.wrap(text, findings),
            Serialized::Tree(tree) => {
                if self.encoding != Encoding::default() {
                    findings
                        .add(Code::InvalidSpec, &self.spec, "a tree of files cannot be encoded")
                        .hint("leave `--encode` out");
                }
                Output::Tree(tree)
            }
        }
    }

    fn wrap(&self, text: String, findings: &mut Findings) -> Output {
        if self.is_for_cluster_api && self.via == Via::Vmware {
            check_encoding_for_vsphere_provider(&self.spec, self.os, self.encoding, findings);
        } else if self.form.is_user_data(self.os) {
            check_encoding(&self.spec, self.os, self.via, self.encoding, findings);
        }
        Output::Bytes(match self.form {
            Form::Ec2NodeClass => karpenter::patch(&text, self.name, &self.spec, findings).into_bytes(),
            _ => self.encoding.apply(text),
        })
    }
}

fn serialize(settings: &Node, via: Via, write_text: fn(&Text) -> String) -> String {
    let plain = settings.map(&mut |text, _| write_text(text));
    if via == Via::EksModuleAppend { eks::after_module_header(plain) } else { write::user_data(plain) }
}

fn is_parsed_on_the_way(via: Via) -> bool {
    matches!(via, Via::EksManaged | Via::EksModuleAppend | Via::Karpenter)
}

/// Cluster API's vSphere provider adds base64, and always gives `base64` as the encoding. Only
/// Bottlerocket then recognises gzip by its content.
fn check_encoding_for_vsphere_provider(file: &Origin, os: Os, encoding: Encoding, findings: &mut Findings) {
    if encoding.gzip && os != Os::Bottlerocket {
        findings
            .add(
                Code::Encoding,
                file,
                format!("the vSphere provider does not tell `{}` that the data is gzip", os.word()),
            )
            .hint("leave it uncompressed");
    }
}

pub fn check_encoding(file: &Origin, os: Os, via: Via, encoding: Encoding, findings: &mut Findings) {
    let guestinfo = if os == Os::Flatcar { "guestinfo.ignition.config.data" } else { "guestinfo.userdata" };
    if os == Os::Flatcar && encoding.gzip && via != Via::Vmware {
        findings
            .add(Code::Encoding, file, "Ignition may not undo gzip with this delivery")
            .hint("leave it uncompressed; a large config can be merged from a URL, with `ignition.config.merge`");
    }
    match (via, encoding.base64) {
        (Via::EksModuleAppend | Via::Karpenter, true) if !encoding.gzip => {
            findings
                .add(Code::Encoding, file, format!("`{}` takes plain text and encodes it by itself", via.word()))
                .hint("leave `--encode` out");
        }
        (Via::Vmware, true) => {
            findings.add(Code::Guestinfo, file, format!("set `{guestinfo}.encoding` to `{}`", encoding.word()));
        }
        (Via::Vmware, false) if encoding.gzip => {
            findings
                .add(Code::Encoding, file, format!("`{guestinfo}` holds text, so it cannot take bare gzip"))
                .hint("use `gzip+base64`, or `--via file` for a file on the CD-ROM");
        }
        (Via::File, true) => {
            findings
                .add(Code::Encoding, file, "the node does not decode base64 in a file")
                .with_severity(Severity::Warning)
                .hint("use `plain` or `gzip`, unless something decodes it first");
        }
        _ => {}
    }
}
