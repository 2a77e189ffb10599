//! Tera templates whose values cannot change the document around them.
//!
//! Values never enter the text that is parsed. The template is rewritten so that every print
//! writes a stand-in (see [`markers`]), and the stand-ins are replaced after parsing.

mod arguments;
mod budget;
pub mod builtin;
mod comparisons;
mod conditions;
mod guards;
mod instrument;
mod markers;
mod names;
mod numbers;
mod output;
pub mod provenance;
mod scan;
pub mod spelling;
pub mod unknown;
pub mod variables;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use tera::{Context, ErrorKind, Tera, TeraResult};

use self::budget::Budget;
use self::guards::{Guards, TemplateState};
use self::instrument::Instrumented;
use self::output::TemplateOutput;
use self::scan::Piece;
use self::variables::{VariableSet, Variables};
use super::cache::LoadCache;
use crate::base::limits::{FILE_BYTES, FINDINGS, in_mib};
use crate::base::{Pattern, near_miss, pattern};
use crate::document::toml::read::{Parsed, parse};
use crate::model::Expr;
use crate::report::{Code, Finding, Findings};
use crate::source::{Origin, SourceFile};

const NAME: &str = "template";
/// Each is compared with every variable.
const MAX_UNDEFINED: usize = 50;

pub struct Expanded {
    /// `None` if the template could not be run.
    pub document: Option<Parsed<Expr>>,
    /// The variables that the template mentions.
    pub mentions: Vec<String>,
    /// Whether it needs variables that are not set, of which none looks like a misspelling of one that is.
    pub lacks_variables: bool,
}

/// Runs the templates of one spec.
pub struct Runner {
    pub variables: VariableSet,
    context: Option<Context>,
    budget: Budget,
    cache: Option<Arc<LoadCache>>,
}

/// A template that is ready to run.
pub struct Compiled {
    instrumented: Instrumented,
    guards: Guards,
    tera: Tera,
    mentions: Vec<String>,
}

impl Compiled {
    fn new(file: &Arc<SourceFile>, pieces: &[Piece<'_>], findings: &mut Findings) -> Option<Self> {
        let (instrumented, guards) = (Instrumented::new(file.text(), pieces), Guards::default());
        let mut tera = Tera::default();
        guards.register(&mut tera);
        let of_sample = tera.add_raw_template(NAME, &names::sample(pieces)).err();
        if let Some(error) = of_sample.filter(|error| matches!(error.kind(), ErrorKind::Msg(_))) {
            report(&error, file, |span| span, findings);
            return None;
        }
        let faults = arguments::faults(pieces);
        for fault in faults.iter().take(FINDINGS) {
            findings.add(Code::Template, &Origin::whole(file).at(fault.span.clone()), &fault.message).hint(&fault.hint);
        }
        if !faults.is_empty() {
            return None;
        }
        if let Err(error) = tera.add_raw_template(NAME, &instrumented.text) {
            // The user's own text gives the message that fits the user's own line.
            match tera.add_raw_template(NAME, file.text()) {
                Err(error) => report(&error, file, |span| span, findings),
                Ok(()) => report(&error, file, |span| instrumented.original_span(span), findings),
            }
            return None;
        }
        let mut mentions: Vec<String> =
            tera.get_template_variables(NAME).into_iter().flatten().map(str::to_owned).collect();
        mentions.sort();
        Some(Self { instrumented, guards, tera, mentions })
    }
}

impl Runner {
    pub fn new(sets: &[Arc<VariableSet>], flags: &VariableSet, cache: Option<Arc<LoadCache>>) -> Self {
        let variables = variables::combine(sets.iter().map(Arc::as_ref)).with_flags(flags);
        Self { variables, context: None, budget: Budget::new(), cache }
    }

    /// Returns the variables as they were.
    pub fn replace_variables(&mut self, variables: VariableSet) -> VariableSet {
        self.context = None;
        std::mem::replace(&mut self.variables, variables)
    }

    /// Runs the template in `file` and parses what it writes. Its sources start from `folder`.
    pub fn expand(&mut self, file: &Arc<SourceFile>, folder: &Path, findings: &mut Findings) -> Expanded {
        let (root, nothing) =
            (Origin::whole(file), Expanded { document: None, mentions: Vec::new(), lacks_variables: false });
        if self.budget.is_exhausted() {
            return nothing;
        }
        let pieces = scan::pieces(file.text());
        if let Some((span, message)) = self.budget.admit(&pieces) {
            findings.add(Code::PastLimit, &root.at(span), message).hint("put long data into a file of variables");
            return nothing;
        }
        let cached = self.cache.as_ref().and_then(|cache| cache.take_template(file.name()));
        let Some(compiled) = cached.or_else(|| Compiled::new(file, &pieces, findings)) else { return nothing };
        let document = self.run(&compiled, file, folder, findings);
        let undefined: Vec<&Finding> = findings.iter().filter(|finding| finding.is(Code::UndefinedVariable)).collect();
        let lacks_variables = !undefined.is_empty()
            && undefined.iter().all(|it| meant_variable(it.origin(), &self.variables.values).is_none());
        let expanded = Expanded { document, mentions: compiled.mentions.clone(), lacks_variables };
        if let Some(cache) = &self.cache {
            cache.return_template(file.name(), compiled);
        }
        expanded
    }

    fn run(
        &mut self,
        compiled: &Compiled,
        file: &Arc<SourceFile>,
        folder: &Path,
        findings: &mut Findings,
    ) -> Option<Parsed<Expr>> {
        let (Compiled { instrumented, guards, tera, .. }, root) = (compiled, Origin::whole(file));
        let mut markers = instrumented.markers.clone();
        let marked = self.variables.with_marked_numbers(&mut markers);
        guards.start(markers, self.budget, self.variables.falsy_strings().clone(), marked.is_some());
        let rendered = match marked {
            // Each template has markers of its own, so this context cannot be kept.
            Some(marked) => Context::from_serialize(&marked).and_then(|context| tera.render(NAME, &context)),
            None => self.context().and_then(|context| tera.render(NAME, context)),
        };
        let TemplateState {
            markers, undefined, doubtful_conditions, mixed_comparisons, respelt_numbers, budget, ..
        } = guards.finish();
        self.budget = budget;
        for span in doubtful_conditions {
            findings
                .add(Code::TextCondition, &root.at(span), "this is a text that reads as false, but it counts as true")
                .hint("set a boolean, as with `--var-json`, or compare it with a text in quotes");
        }
        for span in mixed_comparisons {
            findings
                .add(
                    Code::TextCondition,
                    &root.at(span),
                    "a text never equals a boolean or a number, so this test has one result",
                )
                .hint("`--var` and quotes give text, and `--var-json` does not; write both sides in the same way");
        }
        for span in respelt_numbers {
            numbers::report_respelt(&root.at(span), findings);
        }
        for span in undefined.iter().take(MAX_UNDEFINED) {
            report_undefined(&root.at(span.clone()), &self.variables.values, findings);
        }
        match rendered {
            Ok(text) if undefined.is_empty() => {
                self.parse(file, &TemplateOutput::new(&text, markers, folder), findings)
            }
            Ok(_) => None,
            Err(error) => {
                let place = |span: &Range<usize>| root.at(instrumented.original_span(span.clone()));
                match error.kind() {
                    ErrorKind::RenderingError(fault) if budget.is_exhausted() => {
                        findings.add(Code::PastLimit, &place(&fault.span().range), fault.message());
                    }
                    ErrorKind::RenderingError(fault) if fault.message().contains("is not defined") => {
                        report_undefined(&place(&fault.span().range), &self.variables.values, findings);
                    }
                    // Any other fault may only follow from the value that was missing.
                    _ if !undefined.is_empty() => {}
                    _ => report(&error, file, |span| instrumented.original_span(span), findings),
                }
                None
            }
        }
    }

    fn context(&mut self) -> TeraResult<&Context> {
        let context = self.context.take().map_or_else(|| Context::from_serialize(&self.variables.values), Ok)?;
        Ok(self.context.insert(context))
    }

    fn parse(
        &mut self,
        file: &Arc<SourceFile>,
        output: &TemplateOutput<'_>,
        findings: &mut Findings,
    ) -> Option<Parsed<Expr>> {
        if !self.budget.may_write(output.text.len()) {
            let message = format!("the templates of a spec may write {}", in_mib(FILE_BYTES));
            findings.add(Code::PastLimit, &Origin::whole(file), message);
            return None;
        }
        Some(parse(file, &output.text, output, findings))
    }
}

/// The name with which the expression at `origin` starts.
fn name_at(origin: &Origin) -> &str {
    let spelling = origin.expose_spelling();
    &spelling[..spelling.find(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.'))).unwrap_or(spelling.len())]
}

fn meant_variable<'a>(origin: &Origin, variables: &'a Variables) -> Option<&'a str> {
    near_miss(name_at(origin), variables.keys().map(String::as_str)).filter(|meant| *meant != name_at(origin))
}

fn report_undefined(origin: &Origin, variables: &Variables, findings: &mut Findings) {
    let name = name_at(origin);
    let subject =
        if name.is_empty() || name != origin.expose_spelling() { "this value".to_owned() } else { format!("`{name}`") };
    let hint = match meant_variable(origin, variables) {
        Some(set) if origin.outside_built_in().is_some() => format!("`{set}` is set; rename it to `{name}`"),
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
    static UNKNOWN_NAME: LazyLock<Pattern> = LazyLock::new(|| pattern(r"(?m)^error: (Unknown (\w+) `([^`]*)`)"));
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
            let message = "a template cannot include or extend another";
            findings.add(Code::Template, &root, message).hint("combine files with `extends = […]`");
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
    static QUOTING: LazyLock<Pattern> = LazyLock::new(|| {
        pattern("(?s)^(The string `|Value `|Map does not have a key ).*(` cannot be conv|` is | and no default)")
    });
    QUOTING.replace(message, "${1}***${2}").into_owned()
}
