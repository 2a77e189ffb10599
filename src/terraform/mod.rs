//! The protocol of Terraform's `external` data source.

mod query;

use std::collections::BTreeMap;

pub use self::query::Query;
use crate::base::base64;
use crate::base::digest::sha256;
use crate::commands::render::conclude;
use crate::deliver::Rendering;
use crate::os::OsDocuments;
use crate::os::boot::{BootContent, StoredSecrets};
use crate::os::cloud_init::mime;
use crate::os::files::{Serialized, WriteOptions};
use crate::pipeline::consumer::Operator;
use crate::pipeline::members::Member;
use crate::report::Acceptance;
use crate::report::{Code, Findings, Problem};
use crate::report::{Report, Severity, machine};
use crate::resolve::ReadLevel;
use crate::secret::Text;
use crate::stores::{Deadline, StoreOptions, StoredContent, read_documents};

pub fn answer(query: &Query, member: &Member) -> Result<BTreeMap<&'static str, String>, Report> {
    let (options, encoding) = (&member.options, member.options.output.encoding);
    let deadline = options.stores.start();
    let (mut job, mut sources) = (member.load(), options.sources());
    if options.terraform.as_ref().is_some_and(|it| !it.allows_secrets) {
        job.read_level = ReadLevel::Public;
    }
    let rendering = job.run(&mut sources, &Operator);
    let rendered = conclude(job, rendering, member.in_fleet.as_ref())?;
    let as_text = || String::from_utf8_lossy(rendered.bytes());
    let payload =
        if encoding.has_base64() { base64::decode(&as_text()).unwrap_or_default() } else { rendered.bytes().to_vec() };
    // Terraform's strings cannot hold gzip.
    let user_data = if encoding.has_gzip() { base64::encode(&payload) } else { as_text().into_owned() };
    let mut report = rendered.report().clone();
    if !unicode_normalization::is_nfc(&user_data) {
        let (mut findings, message) =
            (Findings::default(), "Terraform changes this `user_data`, since it normalises Unicode");
        findings.add(Code::FragileEncoding, &rendered.rendering.origin, message).hint("use `user_data_base64`");
        report.append(findings.into_report(&rendered.acceptance));
    }
    if let Some(stored) = rendered.rendering.stored.as_ref()
        && query.verifies_published
    {
        report.append(verify_published(stored, &options.stores, deadline));
    }
    if !report.passed() {
        return Err(report);
    }
    let report = query.masked(report);
    let mut result = BTreeMap::from([
        ("user_data", user_data),
        ("user_data_base64", base64::encode(&payload)),
        ("review", review(&rendered.rendering)),
        ("sha256", sha256(&payload)),
        ("bytes", payload.len().to_string()),
        ("warnings", machine::short(&report, |severity| severity == Severity::Warning)),
        ("notes", machine::short(&report, |severity| severity == Severity::Note)),
    ]);
    let part_count = options.terraform.as_ref().and_then(|it| it.part_count);
    result.extend(parts(&rendered.rendering, part_count).map(|parts| ("parts", parts)));
    if let Some(StoredSecrets { store, .. }) = &rendered.rendering.stored {
        result.extend([
            ("boot_store", store.to_string()),
            ("iam_policy", format!("{:#}\n", store.iam_policy(None, &options.stores))),
        ]);
    }
    Ok(result)
}

/// The document is read as a node reads it, and is then dropped.
fn verify_published(stored: &StoredSecrets, options: &StoreOptions, deadline: Deadline) -> Report {
    let (store, mut findings) = (&stored.store, Findings::default());
    for content in read_documents([options.access(&store.store_address())].iter(), deadline) {
        let problem = match content {
            Ok(StoredContent::Text(document)) => {
                let Some(missing) = missing_from(&document, stored) else { continue };
                let hint = "run `bootdata publish`, with the same variables and layers as here";
                Problem::new(Code::NotPublished, format!("is stale: it has no {missing}"), hint)
            }
            Ok(StoredContent::Absent | StoredContent::Binary) => Problem::new(
                Code::NotPublished,
                format!("has no document, so a node that launches now {}", stored.content.effect_of_failure()),
                "run `bootdata publish` first",
            ),
            Err(failure) => failure,
        };
        problem.report_about(store, &store.origin, &mut findings);
    }
    findings.into_report(&Acceptance::default())
}

/// No secret is read here, so only the names of the registries and of the files can be compared.
fn missing_from(document: &str, stored: &StoredSecrets) -> Option<String> {
    let needed = &stored.content;
    let Some(published) = BootContent::parse(document, &stored.store.origin).filter(|it| it.has_format_of(needed))
    else {
        return Some("document that this OS can read".to_owned());
    };
    let hosts = published.login_hosts();
    if let Some(host) = needed.login_hosts().into_iter().find(|host| !hosts.contains(host)) {
        return Some(format!("login for `{host}`"));
    }
    let BootContent::Files(_) = needed else { return None };
    published.removed_since(needed).first().map(|path| format!("file `{path}`"))
}

/// The user data with a placeholder for each secret, and not encoded.
fn review(rendering: &Rendering) -> String {
    let Rendering { form, via, ref origin, ref documents, .. } = *rendering;
    match documents.write(WriteOptions { form, via, write_text: Text::redacted, origin }) {
        Serialized::Text(text) => text,
        Serialized::Tree(_) => String::new(),
    }
}

/// The MIME parts of AL2023's user data, as a JSON list.
fn parts(rendering: &Rendering, count: Option<usize>) -> Option<String> {
    let Rendering { form, via, ref origin, documents: OsDocuments::Al2023(ref al2023), .. } = *rendering else {
        return None;
    };
    let write_text = Text::exposed_or_named;
    let node_config = al2023.node_config_text(WriteOptions { form, via, write_text, origin });
    let parts = al2023.cloud_init.mime_parts(Some(node_config), write_text);
    Some(mime::parts_for_terraform(&parts, count.unwrap_or(parts.len())).to_string())
}
