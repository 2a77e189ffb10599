//! One thing to tell the user.

use std::sync::Arc;

use super::{Code, CodeClass, Severity};
use crate::base::printable::printable;
use crate::source::{Origin, SourceFile};

/// A fault or a remark, tied to the line that caused it. It never holds a secret.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(super) severity: Severity,
    pub(super) code: Code,
    /// Whether, as a warning, it keeps a spec from giving output.
    pub(super) stops_output: bool,
    pub(super) message: String,
    pub(super) help: Option<String>,
    pub(super) origin: Origin,
    /// The key of `origin`, as it is displayed.
    pub(super) key: String,
    pub(super) related: Vec<(Origin, &'static str)>,
    /// The member of a fleet that it is about.
    pub(super) member: Option<Arc<str>>,
    /// The rule of a policy that it is about.
    pub(super) rule: Option<Arc<str>>,
    /// Whether, as a warning, it fails the run. The files of one run may differ in that.
    pub(super) is_strict: bool,
}

impl Finding {
    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The stable name of this kind of finding, such as `unknown-setting`.
    pub fn code(&self) -> &str {
        self.code.name()
    }

    /// What is wrong. The wording may change between releases.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The file, as it was named.
    pub fn file(&self) -> &str {
        self.origin.file_name()
    }

    /// Line and column, counted from 1, unless the finding is about the whole file.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.origin.position()
    }

    /// The dotted key in that file or in the built-in that it names, such as `settings.kubernetes.max-pods`.
    pub fn key(&self) -> Option<&str> {
        Some(self.key.as_str()).filter(|key| !key.is_empty() && !self.origin.is_in_secret_file())
    }

    /// The `id` of the rule, if the finding comes from a policy.
    pub fn rule(&self) -> Option<&str> {
        self.rule.as_deref()
    }

    pub(crate) fn new(code: Code, origin: &Origin, message: impl AsRef<str>) -> Self {
        Self {
            severity: code.severity(),
            code,
            stops_output: code.stops_output(),
            message: presentable(message.as_ref(), origin),
            help: None,
            origin: origin.clone(),
            key: origin.shown_key(),
            related: Vec::new(),
            member: None,
            rule: None,
            is_strict: false,
        }
    }

    pub(crate) fn member(&self) -> Option<&str> {
        self.member.as_deref()
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether it is an error that nobody can allow, because a part of the input is missing.
    pub(crate) fn is_blocking(&self) -> bool {
        matches!(self.code.class(), CodeClass::Blocking | CodeClass::Outside)
    }

    pub(super) fn fails(&self) -> bool {
        self.severity >= if self.is_strict { Severity::Warning } else { Severity::Error }
    }

    /// Neither an editor nor an annotation can open a built-in.
    pub(super) fn leave_built_in(&mut self) {
        if let Some(outside) = self.origin.outside_built_in() {
            let inside = std::mem::replace(&mut self.origin, outside);
            self.related.retain(|(other, _)| !other.is_same_place(&inside));
            self.related.insert(0, (inside, "in the built-in"));
        }
    }

    pub(crate) fn is(&self, code: Code) -> bool {
        self.code == code
    }

    /// Its file, and its offset there.
    pub(crate) fn place(&self) -> (String, Option<usize>) {
        (self.file().to_owned(), self.origin.host_offset())
    }

    pub(crate) fn is_at_place_of(&self, other: &Self) -> bool {
        self.file() == other.file() && self.origin.host_offset() == other.origin.host_offset()
    }

    pub(crate) fn is_repeat_of(&self, other: &Self) -> bool {
        self.is_at_place_of(other) && self.message == other.message
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The other lines that have a part in the fault.
    pub(crate) fn related(&self) -> impl Iterator<Item = &Origin> {
        self.related.iter().map(|(origin, _)| origin)
    }

    /// Shows the finding at `cause`, and its present place second, with `label`.
    pub(crate) fn move_to(&mut self, cause: &Origin, label: &'static str) {
        let cause = cause.with_key_of(&self.origin);
        self.related.insert(0, (std::mem::replace(&mut self.origin, cause), label));
    }

    /// Shows each of its other lines at the place that `relocate` gives, if it gives one.
    pub(crate) fn move_related(&mut self, relocate: impl Fn(&Origin) -> Option<Origin>) {
        for (origin, _) in &mut self.related {
            *origin = relocate(origin).unwrap_or_else(|| origin.clone());
        }
    }

    /// Changes the message, the help and the key alike.
    pub(crate) fn reword(&mut self, reword: impl Fn(&str) -> String) {
        for text in [&mut self.message, &mut self.key].into_iter().chain(&mut self.help) {
            *text = reword(text);
        }
    }

    /// Adds a clause that quotes nothing to the end of the message.
    pub(crate) fn append(&mut self, clause: &str) {
        self.message.push_str(&printable(clause));
    }

    pub(crate) fn hint(&mut self, help: impl AsRef<str>) -> &mut Self {
        self.help = Some(presentable(help.as_ref(), &self.origin));
        self
    }

    pub(crate) fn of_rule(&mut self, id: &Arc<str>) -> &mut Self {
        self.rule = Some(Arc::clone(id));
        self
    }

    /// Shows a second line that has a part in the fault.
    pub(crate) fn also(&mut self, origin: &Origin, label: &'static str) -> &mut Self {
        self.related.push((origin.clone(), label));
        self
    }

    /// Says whether the harm of this warning is certain, where that differs from what is [usual](Code::stops_output).
    pub(crate) fn stops_output(&mut self, is_certain: bool) -> &mut Self {
        self.stops_output = is_certain;
        self
    }

    /// Shows its lines in `view`, if they are in `file`.
    pub(super) fn show_in(&mut self, file: &Arc<SourceFile>, view: &Arc<SourceFile>) {
        for origin in self.related.iter_mut().map(|(origin, _)| origin).chain([&mut self.origin]) {
            if Arc::ptr_eq(origin.file(), file) {
                *origin = origin.in_view(view);
            }
        }
    }

    /// Lowers a warning that is unlikely to matter here.
    pub(crate) fn lower_to_note(&mut self) -> &mut Self {
        debug_assert!(self.severity < Severity::Error, "an error needs a code of its own to be lowered");
        self.severity = Severity::Note;
        self
    }

    pub(crate) fn note_if(&mut self, is_note: bool) -> &mut Self {
        if is_note { self.lower_to_note() } else { self }
    }

    /// Says that it holds only with a default that a caller may override, which makes an error a warning.
    pub(crate) fn rest_on_default(&mut self) {
        if self.is_error() {
            self.append(", unless a caller overrides the defaults");
            self.recode(Code::FaultyDefault);
        }
    }

    /// Turns an error into the warning for the same fault.
    pub(crate) fn lower_to_warning(&mut self) -> &mut Self {
        self.recode(self.code.when_uncertain())
    }

    pub(crate) fn recode(&mut self, code: Code) -> &mut Self {
        (self.code, self.severity, self.stops_output) = (code, code.severity(), code.stops_output());
        self
    }
}

fn presentable(text: &str, origin: &Origin) -> String {
    printable(&origin.file().with_holes_elided(without_secret_text(text, origin)))
}

/// A message quotes keys and values in backticks. Those that are taken from a secret file are masked.
fn without_secret_text(message: &str, origin: &Origin) -> String {
    if !origin.is_in_secret_file() {
        return message.to_owned();
    }
    let key = origin.key().to_string();
    let is_taken = |quoted: &str| {
        let has_name = origin.key().names().last().is_some_and(|name| quoted.contains(name));
        quoted.contains(char::is_alphanumeric)
            && (has_name || key.contains(quoted) || origin.expose_file().contains(quoted))
    };
    let parts = message.split('`').enumerate();
    parts.map(|(index, part)| if index % 2 == 1 && is_taken(part) { "***" } else { part }).collect::<Vec<_>>().join("`")
}
