//! Findings that arise only because the result goes through Terraform.

use super::query::Query;
use crate::commands::options::Options;
use crate::commands::pipeline::Job;
use crate::commands::render::Rendered;
use crate::report::machine::DATA_LAYER;
use crate::report::origin::Origin;
use crate::report::{Code, Report, Severity};
use crate::resolve::{ReadScope, Sources};

pub fn on(query: &Query, rendered: &Rendered, user_data: &str) -> Report {
    let mut findings = query.options.findings();
    if rendered.is_tree() {
        findings
            .add(Code::InvalidSpec, &Origin::named(query.spec.name()), "a tree of files cannot be a result")
            .hint("use `os = \"cloud-init\"`, or run `bootdata render --out-dir`");
    }
    if !unicode_normalization::is_nfc(user_data) {
        findings
            .add(
                Code::Encoding,
                &Origin::named(query.spec.name()),
                "Terraform changes this `user_data`, since it normalises Unicode",
            )
            .with_severity(Severity::Warning)
            .hint("use `user_data_base64`");
    }
    if query.has_layer && rendered.boot.is_some() && layer_changes_document(query) {
        findings
            .add(
                Code::UnpublishedLayer,
                &Origin::named(DATA_LAYER),
                "these variables change the stored document, but `bootdata publish` does not see them",
            )
            .hint("move the logins, the mirrors that use them and the tables that hold a secret into the spec");
    }
    findings.into_report(query.options.strict)
}

fn layer_changes_document(query: &Query) -> bool {
    let outline = |options: &Options| {
        let (_, withheld) =
            Job::load(&query.spec, options).build(options, ReadScope::Offline, &mut Sources::default())?.boot?;
        let known = withheld.map(&mut |text, _| text.exposed_or_named().as_str().into());
        known.expose_as_json().filter(|_| known.entries().next().is_some())
    };
    let mut without_layer = query.options.clone();
    // With nothing beneath it, the layer is the spec.
    let published = without_layer.load.layers.pop().and_then(|_| outline(&without_layer));
    outline(&query.options) != published
}
