//! `check`: judges a spec by rendering it without secrets, and finished user data as it is written.

use crate::commands::options::Options;
use crate::commands::pipeline::Job;
use crate::deliver;
use crate::ingest::{finished, node_class, unwrap};
use crate::load::input::Input;
use crate::model::target::Os;
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings, Report};
use crate::resolve::{ReadScope, Sources};

/// Reports what the node, or the delivery to it, would refuse or misread in a spec or in Bottlerocket's
/// finished user data. It reads no secret and uses no network.
pub fn check(input: &Input, options: &Options) -> Report {
    let mut findings = options.findings();
    match input.read_or_report(&mut findings) {
        Some(bytes) => check_bytes(input, &bytes, options, findings).into_report(options.strict),
        None => findings.into_report(options.strict),
    }
}

fn check_bytes(input: &Input, bytes: &[u8], options: &Options, mut findings: Findings) -> Findings {
    let mut job = Job::load(&Input::memory(input.path(), bytes), options);
    if job.spec.uses_extensions || options.target.os() != Os::Bottlerocket {
        job.build(options, ReadScope::Offline, &mut Sources::default());
        if job.spec.uses_extensions || !job.findings.has(Code::WrongFormat) {
            return job.findings;
        }
        findings
            .add(
                Code::WrongFormat,
                &job.spec.root.origin,
                "this is no spec, and only Bottlerocket's user data is checked",
            )
            .hint("`bootdata explain` shows the routes in that of any OS");
        return findings;
    }
    drop(job);
    let file = Origin::named(input.name());
    let Some(unwrapped) = unwrap::unwrap(bytes, &file, &mut findings) else { return findings };
    if let Some(classes) = node_class::find(&unwrapped.text, &input.name(), &mut findings) {
        for class in classes {
            let target = options.target.over(class.target);
            if let Some(settings) = finished::check(class.user_data, None, &target, &mut findings) {
                deliver::karpenter::check_against_kubelet(&settings, &class.kubelet_keys, &mut findings);
            }
        }
    } else {
        unwrap::check_encodings(&unwrapped, options.target.via, &file, &mut findings);
        // With `--encode`, a plain file is judged as it will be once it is encoded.
        deliver::check_encoding(&file, Os::Bottlerocket, options.target.via(), options.encoding, &mut findings);
        let compressed = unwrapped.compressed.or_else(|| options.encoding.compressed_size(&unwrapped.text));
        finished::check(SourceFile::new(input.name(), unwrapped.text), compressed, &options.target, &mut findings);
    }
    findings
}
