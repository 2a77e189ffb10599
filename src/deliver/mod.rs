//! The last stage: turns a configuration into bytes, and checks them against what the delivery demands.

mod eks;
mod encoding;
mod form;
pub mod karpenter;
mod size;

pub use self::eks::{MODULE_TABLE, check_spelling as check_eks_spelling};
pub use self::encoding::check_encoding;
pub use self::form::choose_form;
use crate::document::Node;
use crate::model::{Encoding, Form, Os, Target, Via};
use crate::os::boot::{self, BootContent, StoredSecrets};
use crate::os::bottlerocket::node::NodeSettings;
use crate::os::bottlerocket::{self};
use crate::os::files::{File, Serialized, Tree, WriteOptions};
use crate::os::view::NodeView;
use crate::os::{CheckedSpec, EmitResult, OsDocuments};
use crate::report::{Code, Findings};
use crate::resolve::Unresolved;
use crate::secret::Text;
use crate::source::Origin;

/// How the caller wants the output.
#[derive(Clone, Default)]
pub struct OutputOptions {
    pub form: Option<Form>,
    pub encoding: Encoding,
    /// The `metadata.name` of an EC2NodeClass.
    pub name: Option<String>,
    /// Whether a placeholder is written for each secret. Sizes are still those of the real text.
    pub redact: bool,
}

/// The result of the pipeline for one spec: the output, and the data that it was written from.
/// It must not be used if there was an error.
pub struct Rendering {
    /// The spec as a whole.
    pub origin: Origin,
    pub target: Target,
    pub os: Os,
    pub form: Form,
    pub via: Via,
    pub encoding: Encoding,
    /// What is in the output.
    pub documents: OsDocuments,
    /// On Bottlerocket, the settings that the node ends up with, until they are [taken](Self::take_view).
    node: Option<NodeSettings>,
    /// Where the first secret in the output comes from.
    pub first_secret: Option<Origin>,
    /// What the node fetches at boot, if it does.
    pub stored: Option<StoredSecrets>,
    pub unresolved: Unresolved,
    pub output: Output,
}

impl Rendering {
    /// The node that boots from this output, with what it fetches at boot. A job may have dropped it.
    pub fn take_view(&mut self) -> Option<NodeView> {
        Some(match self.documents {
            OsDocuments::Bottlerocket(_) => {
                let stored = match &self.stored {
                    Some(StoredSecrets { content: BootContent::Settings { stored, .. }, .. }) => Some(stored),
                    _ => None,
                };
                NodeView::of_settings(self.node.take()?, stored, &self.target)
            }
            _ => NodeView::of_files(self.documents.node_files(), &self.target),
        })
    }

    /// Completes the sentence "keep the secret out, …", unless there is no way to.
    pub fn way_to_keep_out(&self) -> Option<&'static str> {
        way_to_keep_out(&self.target, self.stored.is_some())
    }

    pub fn needs_all_secrets(&self) -> bool {
        needs_all_secrets(self.first_secret.as_ref(), self.stored.as_ref())
    }
}

fn way_to_keep_out(target: &Target, is_fetched_at_boot: bool) -> Option<&'static str> {
    if is_fetched_at_boot {
        return Some("with a proxy that needs no login");
    }
    boot::obstacle(target).is_none().then_some("with `deliver = \"boot\"` under `[secrets]` and `bootdata publish`")
}

/// Whether the output has secrets, and none are withheld from it.
fn needs_all_secrets(first_secret: Option<&Origin>, stored: Option<&StoredSecrets>) -> bool {
    first_secret.is_some() && stored.is_none()
}

pub enum Output {
    Bytes(Vec<u8>),
    Tree(Tree),
}

/// The bytes that reach the delivery, after any base64 is taken off.
pub struct Payload<'a> {
    pub text: &'a str,
    /// The size after gzip, if it is compressed.
    pub compressed: Option<usize>,
}

pub fn deliver(spec: CheckedSpec, options: &OutputOptions, findings: &mut Findings) -> Rendering {
    let CheckedSpec { origin, target, form, emit_result, node, unresolved } = spec;
    let EmitResult { mut documents, boot_store, mut first_secret, proxy_secret, .. } = emit_result;
    let (os, via, encoding) = (target.os(), target.via(), options.encoding);
    let mut stored = None;
    if let Some((withheld, inline_secret)) = boot_store.and_then(|store| documents.withhold_secrets(store, findings)) {
        withheld.check_size(findings);
        if form == Form::Tree {
            let message = "secrets cannot be fetched at boot: a tree of files is not user data";
            findings.add(Code::BootDelivery, &withheld.store.origin, message).hint("leave out `--as tree`");
        }
        (stored, first_secret) = (Some(withheld), inline_secret.map(|in_url| proxy_secret.unwrap_or(in_url)));
    }
    if form == Form::Ec2NodeClass
        && !options.redact
        && let Some(secret) = &first_secret
    {
        karpenter::report_secret_in_manifest(secret, way_to_keep_out(&target, stored.is_some()), findings);
    }

    let write_options = WriteOptions { form, via, write_text: Text::exposed_or_named, origin: &origin };
    let mut written = documents.write(write_options);
    if os.boots_from(form)
        && let Serialized::Text(text) = &written
    {
        check(&documents, &Payload { text, compressed: encoding.compressed_size(text) }, via, &origin, findings);
    }
    if options.redact || unresolved.verify(needs_all_secrets(first_secret.as_ref(), stored.as_ref())).is_err() {
        written = documents.write(WriteOptions { write_text: Text::redacted, ..write_options });
    }
    let output = match written {
        Serialized::Text(text) if form == Form::Ec2NodeClass => {
            Output::Bytes(karpenter::patch(&text, options.name.as_deref(), &origin, findings).into_bytes())
        }
        Serialized::Text(text) => Output::Bytes(encoding.apply(text)),
        Serialized::Tree(tree) => Output::Tree(tree),
    };
    if matches!(output, Output::Tree(_)) && encoding != Encoding::default() {
        findings.add(Code::InvalidSpec, &origin, "a tree of files cannot be encoded").hint("leave `--encode` out");
    }
    Rendering { origin, target, os, form, via, encoding, documents, node, first_secret, stored, unresolved, output }
}

fn check(documents: &OsDocuments, payload: &Payload<'_>, via: Via, spec: &Origin, findings: &mut Findings) {
    if let OsDocuments::Bottlerocket(settings) = documents {
        return check_settings(settings, payload, via, findings);
    }
    let weigh = |file: &File| (file.path.clone(), file.text(Text::exposed_or_named).len());
    size::check(payload, via, 0, &|| documents.files().iter().map(weigh).collect(), spec, findings);
}

/// Reports what the delivery does to Bottlerocket's settings, or refuses in them.
pub fn check_settings(settings: &Node, payload: &Payload<'_>, via: Via, findings: &mut Findings) {
    match via {
        Via::Karpenter => karpenter::check(settings, findings),
        Via::EksManaged => eks::check_values(settings, findings),
        Via::EksModuleAppend => eks::check_module_keys(settings, findings),
        Via::Ec2 | Via::Vmware | Via::File => {}
    }
    // Karpenter writes the settings out again, without comments.
    let rewritten =
        (via == Via::Karpenter).then(|| bottlerocket::write::user_data(settings, via, Text::exposed_or_named));
    let payload = Payload { text: rewritten.as_deref().unwrap_or(payload.text), ..*payload };
    // A CA that is there already is replaced, not added.
    let stated_ca = settings.expose_at("kubernetes.cluster-certificate").map_or(0, str::len);
    size::check(&payload, via, stated_ca, &|| size::parts_of_settings(settings), &settings.origin.of_file(), findings);
}
