//! Findings that arise only because the output goes through Terraform. `check` gives them for a call of the module too.

use serde_json::Value;

use super::Job;
use super::consumer::Operator;
use crate::deliver::{Output, Rendering};
use crate::document::Node;
use crate::os::OsDocuments;
use crate::os::boot::{BootContent, StoredSecrets};
use crate::os::files::File;
use crate::report::{Code, Findings};
use crate::request::TerraformOptions;
use crate::resolve::{ReadLevel, Sources};
use crate::source::Origin;

pub fn check(job: &mut Job, rendering: &Rendering, sources: &mut Sources<'_>) {
    let Some(TerraformOptions { allows_secrets, allows_proxy_login, part_count, layer }) =
        job.options.terraform.clone()
    else {
        return;
    };
    // A store that is faulty or not known says nothing about where the secrets would go.
    let lacks_store = job.spec.fetch_at_boot().is_some() && rendering.stored.is_none();
    // If the node fetches its secrets, the proxy's login is the only one that can be left.
    let is_allowed = allows_secrets || (allows_proxy_login && rendering.stored.is_some());
    if !is_allowed && !lacks_store {
        refuse_secret_in_state(rendering, &mut job.findings);
    }
    if let Output::Tree(_) = rendering.output {
        job.findings
            .add(Code::InvalidSpec, &rendering.origin, "a tree of files cannot be a result")
            .hint("use `os = \"cloud-init\"`, or run `bootdata render --out-dir`");
    }
    if let OsDocuments::Al2023(al2023) = &rendering.documents
        && let count = al2023.cloud_init.user_config.files.len() + 2
        && part_count.is_some_and(|wanted| wanted > count)
    {
        let message = format!("`part_count` is more than the {count} MIME parts that this user data has");
        job.findings.add(Code::InvalidSpec, &rendering.origin, message);
    }
    if let Some((layer, stored)) = layer.zip(rendering.stored.as_ref())
        && !job.findings.has_blocking_errors()
        && outline(stored) != outline_without_layer(job, sources)
    {
        report_unpublished_layer(&layer, &mut job.findings);
    }
}

fn refuse_secret_in_state(rendering: &Rendering, findings: &mut Findings) {
    let Some(origin) = &rendering.first_secret else { return };
    let keep_out = match rendering.way_to_keep_out() {
        Some(way) => format!("either keep it out, {way}"),
        None => "these nodes cannot fetch it at boot, so either run `bootdata render` outside Terraform".to_owned(),
    };
    let message = "this secret would be stored in plain text in Terraform's state, its plans and the launch template";
    let switch = if rendering.stored.is_some() { "allow_proxy_login_in_state" } else { "allow_secrets_in_state" };
    findings
        .add(Code::SecretInState, origin, message)
        .hint(format!("{keep_out}, or accept that, with `{switch} = true`"));
}

fn report_unpublished_layer(layer: &Origin, findings: &mut Findings) {
    let message = "these variables change the stored document, but `bootdata publish` does not see them";
    let hint = "move the logins, the mirrors that use them and the tables that hold a secret into the spec";
    findings.add(Code::UnpublishedLayer, layer, message).hint(hint);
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
fn outline_without_layer(job: &Job, sources: &mut Sources<'_>) -> Option<Value> {
    let mut options = job.options.clone();
    options.terraform = None;
    // With nothing beneath it, the layer is the spec.
    options.load.layers.pop()?;
    let mut job = Job { read_level: ReadLevel::Offline, ..Job::load(&job.input, &options) };
    outline(&job.run(sources, &Operator)?.stored?)
}
