//! `bootdata render`: where the output goes.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::arguments::{As, Inputs, Render};
use super::{Failure, files, report_beside_data, to_stdout};
use crate::deliver::Form;
use crate::options::Options;
use crate::render::{Rendered, render_all};
use crate::report::Report;

pub fn run(arguments: &Render) -> Result<(), Failure> {
    let destinations = destinations(arguments)?;
    let mut inputs = Inputs::default();
    let form = match arguments.form {
        Some(As::Ec2NodeClass) => Form::Ec2NodeClass { name: arguments.name.clone() },
        None => Form::UserData,
    };
    let options = Options { redact: arguments.redact, form, ..arguments.shared.options(&mut inputs)? };
    let specs = inputs.open_all(&arguments.specs)?;

    let (mut report, mut outputs) = (Report::default(), Vec::new());
    for result in render_all(&specs, &options) {
        report.append(result.as_ref().map_or_else(Report::clone, |rendered| rendered.report().clone()));
        outputs.extend(result);
    }
    // If one spec fails, none is written, so a folder never mixes old and new.
    report_beside_data(&report, arguments.shared.format)?;

    match (destinations, &outputs[..]) {
        (Some(paths), _) => {
            let inputs = outputs.iter().flat_map(|rendered| &rendered.inputs);
            files::refuse_to_replace_inputs(&paths, inputs)?;
            files::replace_all(
                paths.iter().map(PathBuf::as_path).zip(outputs.iter().map(Rendered::bytes)),
                arguments.out_dir.as_deref(),
            )
        }
        (None, [only]) if options.encoding.base64 && io::stdout().is_terminal() => {
            to_stdout(&[only.bytes(), b"\n"].concat())
        }
        (None, _) => outputs.iter().try_for_each(|rendered| to_stdout(rendered.bytes())),
    }
}

/// One path for each spec, or `None` for standard output.
fn destinations(arguments: &Render) -> Result<Option<Vec<PathBuf>>, Failure> {
    let encoding = arguments.shared.encode;
    let Some(folder) = &arguments.out_dir else {
        let file = arguments.output.clone().filter(|path| path != "-");
        return match file {
            _ if arguments.specs.len() > 1 => Err(Failure::Call(
                "several specs need `--out-dir`; to combine files into one output, use `--with`".to_owned(),
            )),
            None if encoding.gzip && !encoding.base64 && io::stdout().is_terminal() => {
                Err(Failure::Call("gzip is not written to a terminal; use `-o FILE`".to_owned()))
            }
            file => Ok(file.map(|file| vec![file])),
        };
    };
    let mut extension = if arguments.form.is_some() { "yaml" } else { "toml" }.to_owned();
    extension.extend(
        [(encoding.gzip, ".gz"), (encoding.base64, ".b64")]
            .iter()
            .filter(|(is_used, _)| *is_used)
            .map(|(_, suffix)| *suffix),
    );
    let mut taken: HashMap<PathBuf, &Path> = HashMap::new();
    let path_for = |spec| {
        let path = folder.join(format!("{}.{extension}", stem(spec)));
        match taken.insert(path.clone(), spec) {
            Some(other) => Err(Failure::Call(format!(
                "`{}` and `{}` would both be written to `{}`",
                other.display(),
                spec.display(),
                path.display()
            ))),
            None => Ok(path),
        }
    };
    arguments.specs.iter().map(PathBuf::as_path).map(path_for).collect::<Result<_, _>>().map(Some)
}

fn stem(spec: &Path) -> String {
    let name = spec.file_name().filter(|name| *name != "-").map_or("stdin".into(), |name| name.to_string_lossy());
    let name = name.strip_suffix(".tera").unwrap_or(&name);
    name.strip_suffix(".toml").unwrap_or(name).to_owned()
}
