//! `bootdata render`: where the output goes.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::arguments::Render;
use super::changes::{self, Change, Lock};
use super::files::{self, stem};
use super::shared::Inputs;
use super::tree::{self, Tree};
use super::{Failure, report_beside_data, to_stdout};
use crate::commands::options::Options;
use crate::commands::render::{Rendered, render_all};
use crate::model::form::Form;
use crate::report::origin::Origin;
use crate::report::{Code, Report};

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
    if let Some(folder) = arguments.out_dir.as_ref().filter(|_| report.passed()) {
        report.append(stale_trees(folder, arguments, &outputs, &options));
    }
    // If one spec fails, none is written, so a folder never mixes old and new.
    report_beside_data(&report, arguments.shared.format)?;

    match (&arguments.out_dir, file, &outputs[..]) {
        (Some(folder), ..) => into_folder(folder, arguments, &outputs),
        (None, Some(path), [only]) => {
            write(&[Change { path: path.to_owned(), content: Some(only.bytes()) }], &outputs, None)
        }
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
fn tree_root(folder: &Path, spec: &Path, arguments: &Render) -> PathBuf {
    if arguments.specs.len() == 1 { folder.to_owned() } else { folder.join(stem(spec)) }
}

/// Warns of the trees in `folder` that this run does not write.
fn stale_trees(folder: &Path, arguments: &Render, outputs: &[Rendered], options: &Options) -> Report {
    let mut findings = options.findings();
    findings.allow(outputs.iter().flat_map(|rendered| rendered.allowed.iter().cloned()));
    let mut roots = tree::roots_in(folder);
    if !outputs.iter().any(Rendered::is_tree) {
        roots.retain(|root| arguments.specs.iter().any(|spec| *root == folder.join(stem(spec))));
    }
    for (spec, _) in arguments.specs.iter().zip(outputs).filter(|(_, rendered)| rendered.is_tree()) {
        roots.remove(&tree_root(folder, spec, arguments));
    }
    for root in roots {
        let shown = if root == folder { root.join("etc") } else { root }.display().to_string();
        let message = format!("`{shown}` is a stale tree from an earlier run, and keeps its old routes and logins");
        findings
            .add(Code::StaleOutput, &Origin::named(&shown), message)
            .hint("remove it if it is no longer used; the tree of a lone spec is `--out-dir` itself");
    }
    findings.into_report(options.strict)
}

fn into_folder(folder: &Path, arguments: &Render, outputs: &[Rendered]) -> Result<(), Failure> {
    let lock = changes::lock(folder)?;
    let (mut files, mut trees) = (Vec::new(), Vec::new());
    for (spec, rendered) in arguments.specs.iter().zip(outputs) {
        if rendered.is_tree() {
            trees.push(Tree::new(tree_root(folder, spec, arguments), rendered, &lock));
        } else {
            let name =
                format!("{}{}{}", stem(spec), rendered.form.extension(rendered.os), arguments.shared.encode.suffix());
            files.push(Change { path: folder.join(name), content: Some(rendered.bytes()) });
        }
    }
    files.extend(trees.iter().flat_map(Tree::changes));
    write(&files, outputs, Some(&lock))?;
    trees.iter().for_each(Tree::tidy);
    Ok(())
}

fn write(changes: &[Change<'_>], outputs: &[Rendered], lock: Option<&Lock>) -> Result<(), Failure> {
    let inputs = outputs.iter().flat_map(|rendered| &rendered.inputs);
    files::refuse_to_replace_inputs(changes.iter().map(|change| &change.path), inputs)?;
    changes::apply(changes, lock)
}
