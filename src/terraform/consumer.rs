//! Findings that arise only because the result goes through Terraform.

use serde_json::Value;

use super::query::Query;
use crate::commands::render::Rendered;
use crate::deliver::Rendering;
use crate::document::Node;
use crate::os::boot::{BootContent, StoredSecrets};
use crate::os::files::File;
use crate::pipeline::Job;
use crate::pipeline::consumer::{Consumer, Operator};
use crate::report::machine::DATA_LAYER;
use crate::report::{Code, Findings, Report};
use crate::resolve::{ReadLevel, Sources};
use crate::source::Origin;

pub struct Terraform {
    /// Whether a secret in the output is an error.
    pub forbids_secrets: bool,
}

impl Consumer for Terraform {
    fn check(&self, rendering: &Rendering, findings: &mut Findings) {
        Operator.check(rendering, findings);
        let (true, Some(origin)) = (self.forbids_secrets, &rendering.first_secret) else { return };
        let keep_out = match rendering.way_to_keep_out() {
            Some(way) => format!("either keep it out, {way}"),
            None => "these nodes cannot fetch it at boot, so either run `bootdata render` outside Terraform".to_owned(),
        };
        let message =
            "this secret would be stored in plain text in Terraform's state, its plans and the launch template";
        let hint = format!("{keep_out}, or accept that, with `allow_secrets_in_state = \"true\"`");
        findings.add(Code::SecretInState, origin, message).hint(hint);
    }
}

/// Checks the result of a query that has passed.
pub fn check_result(query: &Query, rendered: &Rendered, user_data: &str, sources: &mut Sources<'_>) -> Report {
    let mut findings = Findings::default();

    if rendered.is_tree() {
        findings
            .add(Code::InvalidSpec, &Origin::named(query.spec.name()), "a tree of files cannot be a result")
            .hint("use `os = \"cloud-init\"`, or run `bootdata render --out-dir`");
    }
    if !unicode_normalization::is_nfc(user_data) {
        let message = "Terraform changes this `user_data`, since it normalises Unicode";
        findings.add(Code::FragileEncoding, &Origin::named(query.spec.name()), message).hint("use `user_data_base64`");
    }
    if query.has_layer
        && let Some(stored) = &rendered.rendering.stored
        && outline(stored) != outline_without_layer(query, sources)
    {
        let message = "these variables change the stored document, but `bootdata publish` does not see them";
        let hint = "move the logins, the mirrors that use them and the tables that hold a secret into the spec";
        findings.add(Code::UnpublishedLayer, &Origin::named(DATA_LAYER), message).hint(hint);
    }
    findings.into_report(&rendered.acceptance)
}

/// The stored values, with the name of its source for each secret. Returns `None` if there are none.
fn outline(stored: &StoredSecrets) -> Option<Value> {
    let named = |values: &Node| values.map(&mut |text, _| text.exposed_or_named().into()).expose_as_json();
    match &stored.content {
        BootContent::Settings { stored, .. } if stored.has_entries() => named(stored),
        BootContent::Files(files) if files.iter().any(File::is_secret) => {
            files.iter().map(|file| Some((file.path.clone(), named(&file.data)?))).collect()
        }
        _ => None,
    }
}

/// Outlines the document that `publish` makes, which does not see the layer. Nothing more is fetched for it.
fn outline_without_layer(query: &Query, sources: &mut Sources<'_>) -> Option<Value> {
    let mut options = query.options.clone();
    // With nothing beneath it, the layer is the spec.
    options.load.layers.pop()?;
    let mut job = Job { read_level: ReadLevel::Offline, ..Job::load(&query.spec, &options) };
    outline(&job.run(sources, &Operator)?.stored?)
}
