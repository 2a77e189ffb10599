//! Tera templates whose values cannot change the document around them.
//!
//! Values never enter the text that is parsed. The template is rewritten so that every print
//! writes a stand-in (see [`markers`]), and the stand-ins are replaced after parsing.

pub mod builtin;
mod guards;
mod instrument;
mod markers;
mod output;
mod scan;
pub mod variables;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use tera::{Context, ErrorKind, Tera};

use self::guards::Guards;
use self::instrument::Instrumented;
use self::output::Output;
use self::variables::Variables;
use crate::document::parse::{Parsed, parse};
use crate::expr::Expr;
use crate::origin::{Origin, SourceFile};
use crate::pattern::pattern;
use crate::report::{Code, Findings};
use crate::suggest::near_miss;

const NAME: &str = "template";

pub struct Expanded {
    /// `None` if the template could not be run.
    pub document: Option<Parsed<Expr>>,
    /// The variables that the template mentions.
    pub mentions: Vec<String>,
}

/// Runs the template in `file` and parses what it writes. Its sources start from `folder`.
pub fn expand(file: &Arc<SourceFile>, folder: &Path, variables: &Variables, findings: &mut Findings) -> Expanded {
    let root = Origin::whole(file);
    if let Some(span) = scan::oversized_tag(file.text()) {
        findings
            .add(Code::Template, &root.at(span), format!("this tag has more than {} parts", scan::MAX_TOKENS))
            .hint("put long data into a file of variables");
        return Expanded { document: None, mentions: Vec::new() };
    }
    let instrumented = Instrumented::new(file.text());
    let guards = Guards::new(instrumented.markers.clone());
    let mut tera = Tera::default();
    guards.register(&mut tera);
    if let Err(error) = tera.add_raw_template(NAME, &instrumented.text) {
        // The user's own text gives the message that fits the user's own line.
        match tera.add_raw_template(NAME, file.text()) {
            Err(error) => report(&error, file, |span| span, findings),
            Ok(()) => report(&error, file, |span| instrumented.original_span(span), findings),
        }
        return Expanded { document: None, mentions: Vec::new() };
    }
    let mut mentions: Vec<String> =
        tera.get_template_variables(NAME).into_iter().flatten().map(str::to_owned).collect();
    mentions.sort();

    let rendered = Context::from_serialize(variables).and_then(|context| tera.render(NAME, &context));
    let (markers, undefined) = guards.finish();
    for span in &undefined {
        report_undefined(&root.at(span.clone()), variables, findings);
    }
    let document = match rendered {
        Ok(text) if undefined.is_empty() => {
            let output = Output::new(&text, markers, folder);
            Some(parse(file, &output.text, &output, findings))
        }
        Ok(_) => None,
        Err(error) => {
            match error.kind() {
                ErrorKind::RenderingError(fault) if fault.message().contains("is not defined") => {
                    let span = instrumented.original_span(fault.span().range.clone());
                    report_undefined(&root.at(span), variables, findings);
                }
                // Any other fault may only follow from the value that was missing.
                _ if !undefined.is_empty() => {}
                _ => report(&error, file, |span| instrumented.original_span(span), findings),
            }
            None
        }
    };
    Expanded { document, mentions }
}

fn report_undefined(origin: &Origin, variables: &Variables, findings: &mut Findings) {
    let spelling = origin.expose_spelling();
    let length = spelling.find(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.'))).unwrap_or(spelling.len());
    let name = &spelling[..length];
    let subject =
        if name.is_empty() || length < spelling.len() { "this value".to_owned() } else { format!("`{name}`") };
    let hint = match near_miss(name, variables.keys().map(String::as_str)).filter(|meant| *meant != name) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "set it with `--var`, `--var-json` or `--vars`; if it is optional, use `is defined` or `| \
                 default(value=…)`"
            .to_owned(),
    };
    findings.add(Code::UndefinedVariable, origin, format!("{subject} is not defined")).hint(hint);
}

fn report(
    error: &tera::Error,
    file: &Arc<SourceFile>,
    locate: impl Fn(Range<usize>) -> Range<usize>,
    findings: &mut Findings,
) {
    static UNKNOWN_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^error: (Unknown (\w+) `([^`]*)`)"));
    let root = Origin::whole(file);
    match error.kind() {
        ErrorKind::SyntaxError(fault) => {
            let origin = root.at(locate(fault.span().range.clone()));
            findings.add(Code::Template, &origin, fault.message()).hint(
                "text that only looks like a tag, such as a shell's `${#a[@]}`, goes between `{% raw %}` and `{% \
                 endraw %}`",
            );
        }
        ErrorKind::RenderingError(fault) => {
            let origin = root.at(locate(fault.span().range.clone()));

            findings.add(Code::Template, &origin, without_values(fault.message()));
        }
        // Tera gives these only as finished text, with the unmasked line in it.
        ErrorKind::Msg(text) if UNKNOWN_NAME.is_match(text) => {
            for found in UNKNOWN_NAME.captures_iter(text) {
                let origin = scan::first_name(file.text(), &found[3]).map_or(root.clone(), |span| root.at(span));
                findings.add(Code::Template, &origin, &found[1]).hint(match &found[2] {
                    "template" => "combine files with `extends = […]`",
                    _ => {
                        "Tera 2's built-ins are there, with `toml` and `secret`; base64 and JSON come from `{ value = \
                         …, encode = \"base64\" }`, the environment from `env://`"
                    }
                });
            }
        }
        ErrorKind::MissingParent { .. } | ErrorKind::TemplateNotFound(_) => {
            findings
                .add(Code::Template, &root, "a template cannot include or extend another")
                .hint("combine files with `extends = […]`");
        }
        ErrorKind::Msg(text) if text.contains("recursion") => {
            findings.add(Code::Template, &root, "a component calls itself too many times");
        }
        _ => {
            findings.add(Code::Template, &root, "the template cannot be run");
        }
    }
}

/// These are the messages in which Tera quotes a value, and a variable may hold a password.
fn without_values(message: &str) -> String {
    static QUOTING: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?s)^(The string `|Value `|Map does not have a key ).*(` cannot be conv|` is | and no default)")
    });
    QUOTING.replace(message, "${1}***${2}").into_owned()
}
