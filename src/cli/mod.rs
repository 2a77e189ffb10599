//! The command line. Data goes to standard output, and all else to standard error.

mod arguments;
mod capi;
mod check;
mod diff;
mod documents;
mod examples;
mod explain;
mod import;
mod manual;
mod members;
#[cfg(feature = "probe")]
mod probe;
mod progress;
mod publish;
mod render;
mod shared;
mod terraform;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::arguments::{Cli, Command, ReferencePage, SchemaKind};
use self::shared::{Format, Style};
use crate::base::parallel::STACK_AS_MAIN_THREADS;
use crate::base::printable::printable;
use crate::base::reason;
use crate::commands::reference::{pages, schema};
use crate::output::{OutputError, files};
use crate::report::{Report, machine, sarif, text};

const STARTER: &str = include_str!("../../templates/starter.toml");

/// Why a command failed, in the order of the exit codes 1 to 4.
enum CommandError {
    /// The findings have said why.
    Input,
    Usage(String),
    External(Option<String>),
    /// With `diff --exit-code`.
    ReplacesNodes,
}

impl CommandError {
    fn unless_passed(report: &Report) -> Result<(), Self> {
        match report.passed() {
            true => Ok(()),
            false if report.failed_outside() => Err(Self::External(None)),
            false => Err(Self::Input),
        }
    }
}

impl From<OutputError> for CommandError {
    fn from(error: OutputError) -> Self {
        match error {
            OutputError::Refused(message) => Self::Usage(message),
            OutputError::Failed(message) => Self::External(Some(message)),
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    // A panic's message can quote the text that it was working on, which may be a secret.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        to_stderr(&format!("error: bootdata has a bug at {place}; please report it\n"));
    }));
    let (code, message) = match run_with_full_stack() {
        Ok(()) => (0, None),
        Err(CommandError::Input) => (1, None),
        Err(CommandError::Usage(message)) => (2, Some(message)),
        Err(CommandError::External(message)) => (3, message),
        Err(CommandError::ReplacesNodes) => (4, None),
    };
    if let Some(message) = message {
        to_stderr(&format!("error: {}\n", printable(&message)));
    }
    ExitCode::from(code)
}

/// Windows gives the main thread an eighth of the stack that the limits on nesting are made for.
fn run_with_full_stack() -> Result<(), CommandError> {
    let work = || run(Cli::parse().command);
    if cfg!(unix) {
        return work();
    }
    match std::thread::Builder::new().stack_size(STACK_AS_MAIN_THREADS).spawn(work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(CommandError::External(Some(format!("cannot start a thread: {}", reason(&error))))),
    }
}

fn run(command: Command) -> Result<(), CommandError> {
    match command {
        Command::Render(arguments) => render::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        #[cfg(feature = "probe")]
        Command::Probe(arguments) => probe::run(&arguments),
        #[cfg(not(feature = "probe"))]
        Command::Probe(_) => {
            Err(CommandError::Usage("this build has no `probe`; build it with the feature `probe`".to_owned()))
        }
        Command::Import(arguments) => import::run(&arguments),
        Command::Publish(arguments) => publish::run(&arguments),
        Command::Capi(command) => capi::run(command),
        Command::Terraform => terraform::run(),
        Command::Rule { code: Some(code) } => to_stdout(code.page().as_bytes()),
        Command::Rule { code: None } => to_stdout(pages::code_list().as_bytes()),
        Command::Init { output: None } => to_stdout(STARTER.as_bytes()),
        Command::Init { output: Some(path) } => Ok(files::create(&path, STARTER)?),
        Command::Schema { kind } => {
            let schema = match kind {
                SchemaKind::Spec => schema::spec(),
                SchemaKind::Settings => schema::user_data(),
                SchemaKind::Fleet => schema::fleet(),
                SchemaKind::Config => schema::config(),
                SchemaKind::Policy => schema::policy(),
            };
            to_stdout(format!("{schema:#}\n").as_bytes())
        }
        Command::Reference { page: ReferencePage::Codes } => to_stdout(pages::codes().as_bytes()),
        Command::Reference { page: ReferencePage::Settings } => to_stdout(pages::settings().as_bytes()),
        #[cfg(feature = "controller")]
        Command::Reference { page: ReferencePage::Crds } => to_stdout(crate::capi::resource::crds().as_bytes()),
        Command::Man => to_stdout(manual::page(Cli::command()).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "bootdata", &mut script);
            to_stdout(&script)
        }
    }
}

/// Writes the findings to standard error, for a command whose standard output is data.
fn report_to_stderr(report: &Report, style: impl Into<Style>) -> Result<(), CommandError> {
    let style = style.into();
    to_stderr(&format_report(report, style, has_colour(&io::stderr())));
    summarise(report, style.format);
    CommandError::unless_passed(report)
}

fn has_colour(stream: &impl anstream::stream::RawStream) -> bool {
    anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never
}

fn format_report(report: &Report, style: Style, colour: bool) -> String {
    match style.format {
        Format::Text | Format::Markdown => text::render(report, style.verbosity, colour),
        Format::Json => machine::json(report),
        Format::Github => machine::github(report, style.verbosity != text::Verbosity::Quiet),
        Format::Sarif => sarif::log(report, style.verbosity != text::Verbosity::Quiet, None),
    }
}

fn summarise(report: &Report, format: Format) {
    if let Some(summary) = text::summary(report)
        && format == Format::Text
    {
        to_stderr(&format!("{summary}\n"));
    }
}

/// A closed pipe is the reader's choice, not a failure.
fn to_stdout(bytes: &[u8]) -> Result<(), CommandError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::External(Some(format!("cannot write to standard output: {}", reason(&error)))))
        }
        _ => Ok(()),
    }
}

/// If even this fails, the exit code is all that is left.
fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
