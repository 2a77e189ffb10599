//! Findings that arise only because the result goes through Terraform.

use serde_json::Value;

use super::query::Query;
use crate::commands::render::Rendered;
use crate::document::Node;
use crate::os::boot::{BootContent, StoredSecrets};
use crate::os::files::File;
use crate::pipeline::Job;
use crate::pipeline::consumer::Operator;
use crate::pipeline::members::Member;
use crate::report::machine::DATA_LAYER;
use crate::report::{Code, Findings, Report};
use crate::resolve::{ReadLevel, Sources};
use crate::source::Origin;

/// Checks the result of a query that has passed.
pub fn check_result(
    query: &Query,
    member: &Member,
    rendered: &Rendered,
    user_data: &str,
    sources: &mut Sources<'_>,
) -> Report {
    let mut findings = Findings::default();

    if rendered.is_tree() {
        findings
            .add(Code::InvalidSpec, &Origin::named(member.input.name()), "a tree of files cannot be a result")
            .hint("use `os = \"cloud-init\"`, or run `bootdata render --out-dir`");
    }
    if !unicode_normalization::is_nfc(user_data) {
        let message = "Terraform changes this `user_data`, since it normalises Unicode";
        findings
            .add(Code::FragileEncoding, &Origin::named(member.input.name()), message)
            .hint("use `user_data_base64`");
    }
    if query.has_layer
        && let Some(stored) = &rendered.rendering.stored
        && outline(stored) != outline_without_layer(member, sources)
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
fn outline_without_layer(member: &Member, sources: &mut Sources<'_>) -> Option<Value> {
    let mut options = member.options.clone();
    // With nothing beneath it, the layer is the spec.
    options.load.layers.pop()?;
    let mut job = Job { read_level: ReadLevel::Offline, ..Job::load(&member.input, &options) };
    outline(&job.run(sources, &Operator)?.stored?)
}
