//! Parses a bootstrap command as `apiclient` does. The grammar is that of the core kit of February 2026.

use crate::base::choices;
use crate::document::Node;
use crate::model::{Version, v};

const SUBCOMMANDS: [&str; 11] =
    ["set", "apply", "ephemeral-storage", "get", "exec", "lockdown", "network", "raw", "reboot", "report", "update"];
const LOG_LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];
/// The words that came after bootstrap commands did, each with its first release.
const LATER_WORDS: [(&str, Version); 8] = [
    ("fips", v(1, 27, 0)),
    ("lockdown", v(1, 51, 0)),
    ("network", v(1, 51, 0)),
    ("list-ebs-volumes", v(1, 51, 0)),
    ("--ebs-volumes", v(1, 51, 0)),
    ("--prefer", v(1, 51, 0)),
    ("--exclude", v(1, 51, 0)),
    ("--canonicalize", v(1, 51, 0)),
];

/// What a command does, as far as that matters to the boot.
pub enum ApiCommand<'a> {
    /// `set` with words of the form `KEY=VALUE`.
    SetPairs(Vec<&'a Node>),
    SetJson(&'a Node),
    /// `apply` with its addresses.
    Apply(Vec<&'a Node>),
    InitStorage {
        filesystem: &'a str,
        disks: Vec<&'a Node>,
        ebs_volumes: Vec<&'a Node>,
    },
    /// `ephemeral-storage bind` with its directories. With none, it binds the variant's usual ones.
    BindStorage(Vec<&'a Node>),
    Lockdown,
    Reboot,
    Exec,
    /// A raw request, or a command with a word that was not read. It may change any setting.
    Opaque,
    /// A command that changes no setting.
    Other,
}

/// Why `apiclient` exits with its usage text.
pub struct UsageError<'a> {
    /// The word at fault.
    pub word: &'a Node,
    /// Completes the sentence "apiclient …".
    pub problem: String,
    pub hint: String,
}

pub struct ParsedWords<'a> {
    pub command: ApiCommand<'a>,
    /// The words that only later releases know, each with the first of those.
    pub later_words: Vec<(&'a Node, Version)>,
}

/// How many words follow a flag.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    One,
    /// One or more, up to the next flag.
    Several,
}

/// A flag's long name, its short names, and its values.
type Flag = (&'static str, &'static [&'static str], Takes);

const FORMAT: Flag = ("--format", &["-f"], Takes::One);

/// `words` start with `apiclient`.
pub fn parse(words: &[Node]) -> Result<ParsedWords<'_>, UsageError<'_>> {
    let (Some(program), true) = (words.first(), words.iter().all(|word| word.expose().is_some())) else {
        return Ok(ParsedWords { command: ApiCommand::Opaque, later_words: Vec::new() });
    };
    let mut parser = Parser { words: without_global_flags(&words[1..])?, last: program, later_words: Vec::new() };
    let command = parser.command()?;
    Ok(ParsedWords { command, later_words: parser.later_words })
}

fn text(word: &Node) -> &str {
    word.expose().unwrap_or_default()
}

fn error<'a, T>(word: &'a Node, problem: impl Into<String>, hint: impl Into<String>) -> Result<T, UsageError<'a>> {
    Err(UsageError { word, problem: problem.into(), hint: hint.into() })
}

/// These flags may stand anywhere, except after the `--` of `exec`.
fn without_global_flags(words: &[Node]) -> Result<Vec<&Node>, UsageError<'_>> {
    let (mut kept, mut rest) = (Vec::<&Node>::new(), words.iter());
    while let Some(word) = rest.next() {
        match text(word) {
            "--" if kept.iter().any(|word| text(word) == "exec") => kept.extend(rest.by_ref()),
            "-h" | "--help" => return error(word, "only prints its usage with this flag", "remove the flag"),
            "-v" | "--verbose" => {}
            flag @ ("--log-level" | "-s" | "--socket-path") => match rest.next() {
                None => return error(word, format!("needs a value after `{flag}`"), "add it as the next item"),
                Some(level) if flag == "--log-level" => {
                    require_one_of(level, &text(level).to_lowercase(), &LOG_LEVELS)?
                }
                Some(_) => {}
            },
            _ => kept.push(word),
        }
    }
    Ok(kept)
}

fn require_one_of<'a>(word: &'a Node, value: &str, allowed: &[&str]) -> Result<(), UsageError<'a>> {
    if allowed.contains(&value) {
        return Ok(());
    }
    error(word, format!("does not take {} here", word.shown()), choices(value, allowed))
}

struct Parser<'a> {
    /// The words that are not parsed yet.
    words: Vec<&'a Node>,
    /// The last subcommand, where something that is missing is reported.
    last: &'a Node,
    later_words: Vec<(&'a Node, Version)>,
}

/// The values of each flag that was given, under its long name, and the words that belong to no flag.
struct Arguments<'a> {
    flags: Vec<(&'static str, Vec<&'a Node>)>,
    operands: Vec<&'a Node>,
}

impl<'a> Arguments<'a> {
    fn values(&self, flag: &str) -> Vec<&'a Node> {
        self.flags.iter().filter(|(name, _)| *name == flag).flat_map(|(_, values)| values.clone()).collect()
    }
}

impl<'a> Parser<'a> {
    fn command(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        let is_named = self.words.iter().any(|word| SUBCOMMANDS.contains(&text(word)));
        let is_raw = !is_named && self.words.first().is_some_and(|word| text(word).starts_with('-'));
        match if is_raw { "raw" } else { self.subcommand(&SUBCOMMANDS)? } {
            "set" => self.set(),
            "apply" => self.apply(),
            "ephemeral-storage" => self.storage(),
            "get" => self.get(),
            "exec" => self.exec(),
            "raw" => self.raw(),
            "lockdown" => self.flags(&[]).map(|_| ApiCommand::Lockdown),
            "reboot" => self.flags(&[]).map(|_| ApiCommand::Reboot),
            "network" => {
                self.subcommand(&["configure"])?;
                match self.words[..] {
                    [_] => Ok(ApiCommand::Other),
                    _ => {
                        error(self.last, "needs exactly one address after `configure`", "use `base64:…` or `file://…`")
                    }
                }
            }
            "report" => self.report(),
            _ => {
                let of_apply: &[Flag] = &[("--check", &["-c"], Takes::Nothing), ("--reboot", &["-r"], Takes::Nothing)];
                let flags = if self.subcommand(&["check", "apply", "cancel"])? == "apply" { of_apply } else { &[] };
                self.flags(flags).map(|_| ApiCommand::Other)
            }
        }
    }

    /// Takes the first word that is one of `names`, wherever it stands.
    fn subcommand(&mut self, names: &[&str]) -> Result<&'a str, UsageError<'a>> {
        if let Some(index) = self.words.iter().position(|word| names.contains(&text(word))) {
            self.last = self.words.remove(index);
            self.note_release(self.last);
            return Ok(text(self.last));
        }
        match self.words.first() {
            Some(word) => error(word, format!("has no subcommand {} here", word.shown()), advice(text(word), names)),
            None => error(self.last, format!("needs a subcommand after {}", self.last.shown()), choices("", names)),
        }
    }

    fn note_release(&mut self, word: &'a Node) {
        let later = LATER_WORDS.iter().find(|(name, _)| *name == text(word));
        self.later_words.extend(later.map(|(_, release)| (word, *release)));
    }

    fn arguments(&mut self, known: &[Flag]) -> Result<Arguments<'a>, UsageError<'a>> {
        let mut arguments = Arguments { flags: Vec::new(), operands: Vec::new() };
        let mut words = std::mem::take(&mut self.words).into_iter().peekable();
        while let Some(word) = words.next() {
            let flag = known.iter().find(|(long, short, _)| *long == text(word) || short.contains(&text(word)));
            let Some((name, _, takes)) = flag else {
                if text(word).starts_with('-') && text(word) != "-" {
                    return self.unexpected(word, known);
                }
                arguments.operands.push(word);
                continue;
            };
            let is_value = |next: &&Node| !text(next).is_empty() && !text(next).starts_with('-');
            let values: Vec<&Node> = match takes {
                Takes::Nothing => Vec::new(),
                Takes::One => words.next().into_iter().collect(),
                Takes::Several => std::iter::from_fn(|| words.next_if(is_value)).collect(),
            };
            if values.is_empty() && *takes != Takes::Nothing {
                return error(word, format!("needs a value after `{name}`"), "add it as the next item");
            }
            self.note_release(word);
            arguments.flags.push((name, values));
        }
        Ok(arguments)
    }

    /// Parses the arguments of a subcommand that takes nothing but flags.
    fn flags(&mut self, known: &[Flag]) -> Result<Arguments<'a>, UsageError<'a>> {
        let arguments = self.arguments(known)?;
        arguments.operands.first().map_or(Ok(()), |word| self.unexpected(word, known))?;
        Ok(arguments)
    }

    fn unexpected<T>(&self, word: &'a Node, known: &[Flag]) -> Result<T, UsageError<'a>> {
        let names: Vec<&str> = known.iter().map(|(name, ..)| *name).collect();
        let hint = if names.is_empty() { "remove it".to_owned() } else { advice(text(word), &names) };
        error(word, format!("does not take {} after {}", word.shown(), self.last.shown()), hint)
    }

    fn set(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        let arguments = self.arguments(&[("--json", &["-j"], Takes::One)])?;
        if let Some(word) = arguments.operands.iter().find(|word| !text(word).contains('=')) {
            let hint = "write each `KEY=VALUE` as one item, with no spaces around `=`; JSON goes after `--json`";
            return error(word, format!("does not take {} after `set`", word.shown()), hint);
        }
        match (&arguments.values("--json")[..], arguments.operands.is_empty()) {
            ([], false) => Ok(ApiCommand::SetPairs(arguments.operands)),
            ([json], true) => Ok(ApiCommand::SetJson(json)),
            _ => error(self.last, "needs either `KEY=VALUE` items or one `--json` after `set`", "give one of the two"),
        }
    }

    fn apply(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        let addresses = self.arguments(&[])?.operands;
        if addresses.is_empty() || addresses.iter().any(|word| text(word) == "-") {
            let hint = "name the settings with an address, such as `base64:…` or `s3://…`";
            return error(self.last, "reads the settings from standard input, which is empty here", hint);
        }
        Ok(ApiCommand::Apply(addresses))
    }

    fn storage(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        match self.subcommand(&["init", "bind", "list-disks", "list-ebs-volumes", "list-dirs"])? {
            "init" => {}
            "bind" => {
                return Ok(ApiCommand::BindStorage(self.flags(&[("--dirs", &[], Takes::Several)])?.values("--dirs")));
            }
            _ => return self.flags(&[FORMAT]).map(|_| ApiCommand::Other),
        }
        let arguments = self.flags(&[
            ("--filesystem", &["-t"], Takes::One),
            ("--disks", &[], Takes::Several),
            ("--ebs-volumes", &[], Takes::Several),
            ("--prefer", &[], Takes::Several),
        ])?;
        let mut filesystem = "xfs";
        for word in arguments.values("--filesystem") {
            filesystem = text(word);
            require_one_of(word, filesystem, &["xfs", "ext4"])?;
        }
        for word in arguments.values("--prefer") {
            text(word).split('+').try_for_each(|kind| require_one_of(word, kind, &["ephemeral-disk", "ebs-volume"]))?;
        }
        let (disks, ebs_volumes) = (arguments.values("--disks"), arguments.values("--ebs-volumes"));
        Ok(ApiCommand::InitStorage { filesystem, disks, ebs_volumes })
    }

    fn get(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        let arguments = self.arguments(&[("--exclude", &[], Takes::One), ("--canonicalize", &[], Takes::Nothing)])?;
        let count = arguments.operands.len() + arguments.values("--exclude").len();
        match arguments.operands.iter().find(|word| text(word).starts_with('/')) {
            Some(uri) if count > 1 => error(uri, "takes either one URI or prefixes after `get`", "split the command"),
            _ => Ok(ApiCommand::Other),
        }
    }

    fn exec(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        // Flags end where the command inside the container starts.
        let mut operands = self.words.iter().enumerate().filter(|(_, word)| !text(word).starts_with('-'));
        let Some((command, _)) = operands.nth(1) else {
            return error(self.last, "needs a host container and a command after `exec`", "add them as the next items");
        };
        self.words.truncate(command);
        self.arguments(&[("--tty", &["-t"], Takes::Nothing), ("--no-tty", &["-T"], Takes::Nothing)])?;
        Ok(ApiCommand::Exec)
    }

    fn raw(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        let method: Flag = ("--method", &["-m", "-X"], Takes::One);
        let arguments = self.flags(&[("--uri", &["-u"], Takes::One), method, ("--data", &["-d"], Takes::One)])?;
        if arguments.values("--uri").is_empty() {
            return error(self.last, "needs `--uri` for a raw request", "add it, or name a subcommand");
        }
        Ok(if arguments.values("--method").is_empty() { ApiCommand::Other } else { ApiCommand::Opaque })
    }

    fn report(&mut self) -> Result<ApiCommand<'a>, UsageError<'a>> {
        let has_levels = self.subcommand(&["cis", "cis-k8s", "fips"])? != "fips";
        let arguments = self.flags(if has_levels { &[FORMAT, ("--level", &["-l"], Takes::One)] } else { &[FORMAT] })?;
        match arguments.values("--level").into_iter().find(|word| text(word).parse::<i32>().is_err()) {
            Some(word) => error(word, "needs a number after `--level`", "use `1` or `2`"),
            None => Ok(ApiCommand::Other),
        }
    }
}

fn advice(word: &str, known: &[&str]) -> String {
    match word.split_once([' ', '=']) {
        Some((first, _)) if known.contains(&first) || first.starts_with('-') => {
            "give each word as an item of its own; no shell splits them, and no flag takes `=`".to_owned()
        }
        _ => choices(word, known),
    }
}
