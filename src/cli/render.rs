//! `bootdata render`: where the output goes.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::arguments::Render;
use super::files::stem;
use super::shared::Inputs;
use super::tree::Tree;
use super::{Failure, files, report_beside_data, to_stdout};
use crate::options::Options;
use crate::render::{Rendered, render_all};
use crate::report::Report;
use crate::target::Form;

pub fn run(arguments: &Render) -> Result<(), Failure> {
    let file = arguments.output.as_deref().filter(|path| *path != "-");
    check_call(arguments, file)?;
    let mut inputs = Inputs::default();
    let shared = arguments.shared.options(&mut inputs)?;
    let options = Options { redact: arguments.redact, form: arguments.form, name: arguments.name.clone(), ..shared };
    let specs = inputs.open_all(&arguments.specs)?;

    let (mut report, mut outputs) = (Report::default(), Vec::new());
    for result in render_all(&specs, &options) {
        report.append(result.as_ref().map_or_else(Report::clone, |rendered| rendered.report().clone()));
        outputs.extend(result);
    }
    if arguments.out_dir.is_none() && outputs.iter().any(Rendered::is_tree) {
        return Err(Failure::Call("this output is a tree of files, so it needs `--out-dir`".to_owned()));
    }
    // If one spec fails, none is written, so a folder never mixes old and new.
    report_beside_data(&report, arguments.shared.format)?;

    match (&arguments.out_dir, file, &outputs[..]) {
        (Some(folder), ..) => into_folder(folder, arguments, &outputs),
        (None, Some(path), [only]) => write(&[(path.to_owned(), only.bytes())], &outputs, false),
        (.., [only]) if options.encoding.base64 && io::stdout().is_terminal() => {
            to_stdout(&[only.bytes(), b"\n"].concat())
        }
        _ => outputs.iter().try_for_each(|rendered| to_stdout(rendered.bytes())),
    }
}

fn check_call(arguments: &Render, file: Option<&Path>) -> Result<(), Failure> {
    let encoding = arguments.shared.encode;
    let mut taken: HashMap<String, &PathBuf> = HashMap::new();
    // On macOS, names that differ only in case are one file.
    let twins = arguments.specs.iter().find_map(|spec| Some((taken.insert(stem(spec).to_lowercase(), spec)?, spec)));
    Err(Failure::Call(match (&arguments.out_dir, twins) {
        _ if arguments.name.is_some() && arguments.form != Some(Form::Ec2NodeClass) => {
            "`--name` goes with `--as ec2nodeclass`".to_owned()
        }
        (None, _) if arguments.specs.len() > 1 => {
            "several specs need `--out-dir`; to combine files into one output, use `--with`".to_owned()
        }
        (None, _) if file.is_none() && encoding.gzip && !encoding.base64 && io::stdout().is_terminal() => {
            "gzip is not written to a terminal; use `-o FILE`".to_owned()
        }
        (Some(folder), Some((first, second))) => format!(
            "`{}` and `{}` would both be written to `{}.*`",
            first.display(),
            second.display(),
            folder.join(stem(first)).display()
        ),
        _ => return Ok(()),
    }))
}

/// The tree of a lone spec is the folder itself.
fn into_folder(folder: &Path, arguments: &Render, outputs: &[Rendered]) -> Result<(), Failure> {
    let (mut files, mut trees) = (Vec::new(), Vec::new());
    for (spec, rendered) in arguments.specs.iter().zip(outputs) {
        if rendered.is_tree() {
            trees.push(Tree::new(
                if outputs.len() == 1 { folder.to_owned() } else { folder.join(stem(spec)) },
                rendered,
            ));
        } else {
            let name =
                format!("{}{}{}", stem(spec), rendered.form.extension(rendered.os), arguments.shared.encode.suffix());
            files.push((folder.join(name), rendered.bytes()));
        }
    }
    files.extend(trees.iter().flat_map(Tree::files));
    write(&files, outputs, true)?;
    trees.iter().try_for_each(Tree::remove_stale)
}

fn write(files: &[(PathBuf, &[u8])], outputs: &[Rendered], makes_folders: bool) -> Result<(), Failure> {
    let inputs = outputs.iter().flat_map(|rendered| &rendered.inputs);
    files::refuse_to_replace_inputs(files.iter().map(|(path, _)| path), inputs)?;
    files::replace_all(files, makes_folders)
}
