//! `bootdata import`: where the spec goes.

use super::arguments::ImportArguments;
use super::shared::Inputs;
use super::{CommandError, files, report_to_stderr, to_stdout};
use crate::commands::import;
use crate::report::Findings;

pub fn run(arguments: &ImportArguments) -> Result<(), CommandError> {
    let mut findings = Findings::default();
    findings.allow(arguments.allow.iter().cloned());
    let config = arguments.containerd_config.as_deref();
    let draft = match (arguments.file.is_dir(), config) {
        (true, _) => import::from_folder(&arguments.file, config, &mut findings),
        (false, None) => import::from_file(&Inputs::default().open(&arguments.file)?, &mut findings),
        (false, Some(_)) => {
            return Err(CommandError::Usage("`--containerd-config` goes with a certs.d folder".to_owned()));
        }
    };
    let spec = draft.map(|draft| draft.into_spec(arguments.os, &mut findings)).unwrap_or_default();
    report_to_stderr(&findings.into_report(arguments.strict), arguments.format)?;
    match arguments.output.as_deref().filter(|path| *path != "-") {
        Some(path) => files::create(path, &spec),
        None => to_stdout(spec.as_bytes()),
    }
}
