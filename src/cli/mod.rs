//! The command line. Data goes to standard output, and all else to standard error.

mod arguments;
mod capi;
mod changes;
mod explain;
mod files;
mod import;
mod manual;
#[cfg(feature = "probe")]
mod probe;
mod publish;
mod render;
mod shared;
mod terraform;
mod tree;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::arguments::{Cli, Command, Page, SchemaKind};
use self::shared::{Format, Inputs};
use crate::base::printable::printable;
use crate::commands::reference::{pages, schema};
use crate::load::input::reason;
use crate::report::{Report, machine, text};

const STARTER: &str = include_str!("../../templates/starter.toml");

/// Why a command failed, in the order of the exit codes 1 to 3.
enum Failure {
    /// The findings have said why.
    Input,
    Call(String),
    Outside(Option<String>),
}

impl Failure {
    fn unless_passed(report: &Report) -> Result<(), Self> {
        match report.passed() {
            true => Ok(()),
            false if report.failed_outside() => Err(Self::Outside(None)),
            false => Err(Self::Input),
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
    let (code, message) = match run(Cli::parse().command) {
        Ok(()) => (0, None),
        Err(Failure::Input) => (1, None),
        Err(Failure::Call(message)) => (2, Some(message)),
        Err(Failure::Outside(message)) => (3, message),
    };
    if let Some(message) = message {
        to_stderr(&format!("error: {}\n", printable(&message)));
    }
    ExitCode::from(code)
}

fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Render(arguments) => render::run(&arguments),
        Command::Check { files, shared } => {
            let mut inputs = Inputs::default();
            let options = shared.options(&mut inputs)?;
            let mut report = Report::default();
            for file in inputs.open_all(&files)? {
                report.append(crate::commands::check::check(&file, &options));
            }
            to_stdout(format_report(&report, shared.format, has_colour(&io::stdout())).as_bytes())?;
            summarise(&report, shared.format);
            Failure::unless_passed(&report)
        }
        Command::Explain(arguments) => explain::run(&arguments),
        #[cfg(feature = "probe")]
        Command::Probe(arguments) => probe::run(&arguments),
        #[cfg(not(feature = "probe"))]
        Command::Probe(_) => {
            Err(Failure::Call("this build has no `probe`; build it with the feature `probe`".to_owned()))
        }
        Command::Import(arguments) => import::run(&arguments),
        Command::Publish(arguments) => publish::run(&arguments),
        Command::Capi(command) => capi::run(command),
        Command::Terraform => terraform::run(),
        Command::Init { output: None } => to_stdout(STARTER.as_bytes()),
        Command::Init { output: Some(path) } => files::create(&path, STARTER),
        Command::Schema { kind: SchemaKind::Spec } => to_stdout(format!("{:#}\n", schema::spec()).as_bytes()),
        Command::Schema { kind: SchemaKind::Settings } => to_stdout(format!("{:#}\n", schema::user_data()).as_bytes()),
        Command::Reference { page: Page::Codes } => to_stdout(pages::codes().as_bytes()),
        Command::Reference { page: Page::Settings } => to_stdout(pages::settings().as_bytes()),
        #[cfg(feature = "controller")]
        Command::Reference { page: Page::Crds } => to_stdout(crate::capi::resource::crds().as_bytes()),
        Command::Man => to_stdout(manual::page(Cli::command()).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "bootdata", &mut script);
            to_stdout(&script)
        }
    }
}

/// For commands whose standard output is not the findings.
fn report_beside_data(report: &Report, format: Format) -> Result<(), Failure> {
    to_stderr(&format_report(report, format, has_colour(&io::stderr())));
    summarise(report, format);
    Failure::unless_passed(report)
}

fn has_colour(stream: &impl anstream::stream::RawStream) -> bool {
    anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never
}

fn format_report(report: &Report, format: Format, colour: bool) -> String {
    match format {
        Format::Text => text::render(report, colour),
        Format::Json => machine::json(report),
        Format::Github => machine::github(report),
    }
}

fn summarise(report: &Report, format: Format) {
    if let Some(summary) = text::summary(report).filter(|_| format == Format::Text) {
        to_stderr(&format!("{summary}\n"));
    }
}

/// A closed pipe is the reader's choice, not a failure.
fn to_stdout(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Outside(Some(format!("cannot write to standard output: {}", reason(&error)))))
        }
        _ => Ok(()),
    }
}

/// If even this fails, the exit code is all that is left.
fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
