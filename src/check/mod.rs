//! `check`: judges a spec by rendering it without secrets, and finished user data as it is written.

mod finished;
mod node_class;
mod unwrap;

use std::sync::Arc;

use self::unwrap::Unwrapped;
use crate::fetch::Sources;
use crate::input::{Input, reason};
use crate::options::Options;
use crate::origin::{Origin, SourceFile};
use crate::render;
use crate::report::{Code, Findings, Report};
use crate::target::{Target, Via};

/// Reports what Bottlerocket, or the route to it, would refuse or misread in a spec or in
/// finished user data. It reads no secret and uses no network.
pub fn check(input: &Input, options: &Options) -> Report {
    let mut findings = Findings::default();
    findings.allow(options.allowed.iter().cloned());
    match input.read() {
        Ok(bytes) => {
            return check_bytes(input, &bytes, options, findings).into_report(options.strict);
        }
        Err(error) => findings.add(
            Code::UnreadableFile,
            &Origin::named(input.name()),
            format!("cannot read `{}`: {}", input.name(), reason(&error)),
        ),
    };
    findings.into_report(options.strict)
}

fn check_bytes(input: &Input, bytes: &[u8], options: &Options, mut findings: Findings) -> Findings {
    let (spec, mut of_spec) = render::load(&Input::memory(input.path(), bytes), options);
    if spec.uses_extensions {
        render::build(&spec, &options.clone().redact(true), &mut Sources::default(), &mut of_spec);
        return of_spec;
    }
    let file = Origin::named(input.name());
    let Some(Unwrapped { text, compressed }) =
        unwrap::unwrap(bytes, options.target.via, &file, &mut findings)
    else {
        return findings;
    };
    if let Some(classes) = node_class::find(&text, &input.name(), &mut findings) {
        let target = options.target.over(Target { via: Some(Via::Karpenter), ..Target::default() });
        for class in classes {
            if let Some(settings) =
                finished::check(&Arc::new(class.user_data), None, &target, &mut findings)
            {
                crate::deliver::karpenter::check_against_kubelet(
                    &settings,
                    &class.kubelet_keys,
                    &mut findings,
                );
            }
        }
    } else {
        // With `--encode gzip`, a plain file is judged at the size that it will have.
        let compressed = compressed.or_else(|| options.encoding.compressed_size(&text));
        finished::check(
            &Arc::new(SourceFile::new(input.name(), text)),
            compressed,
            &options.target,
            &mut findings,
        );
    }
    findings
}
