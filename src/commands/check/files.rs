//! Decides what each file is, and has it checked as that.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Checked, Document, whole};
use crate::base::charset;
use crate::discover::find::{self, DocumentContext, Found, Kind, Reference, Search, TemplateSyntax, recognise};
use crate::discover::{versions, walk};
use crate::load::{Input, fleet};
use crate::model::Os;
use crate::pipeline::Job;
use crate::report::{Code, Findings, Severity};
use crate::request::Options;
use crate::source::{Origin, SourceFile};

struct File {
    input: Input,
    /// Whether it is an error if the file has no user data.
    is_named: bool,
    checked: Checked,
}

pub struct Checker<'a> {
    options: &'a Options,
    files: Vec<File>,
    /// The files that are checked as a part of another: the layers of a spec, and what a fleet reads and writes.
    parts: HashSet<PathBuf>,
    read_by_terraform: HashSet<PathBuf>,
    has_folder: bool,
    unreadable: Findings,
}

impl<'a> Checker<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            files: Vec::new(),
            parts: HashSet::new(),
            read_by_terraform: HashSet::new(),
            has_folder: false,
            unreadable: options.findings(),
        }
    }

    pub fn add(&mut self, input: &Input, is_named: bool) {
        if !input.is_folder() {
            return self.files.push(File { input: input.clone(), is_named, checked: Checked::default() });
        }
        self.has_folder = true;
        for candidate in walk::candidates(input.path()) {
            match candidate {
                Ok(path) => {
                    self.files.push(File { input: Input::file(path), is_named: false, checked: Checked::default() })
                }
                Err(walk::Unreadable { path, reason }) => {
                    let origin = Origin::named(path.display().to_string());
                    let message = format!("this cannot be read, so it is not checked: {reason}");
                    self.unreadable.add(Code::NotChecked, &origin, message).with_severity(Severity::Warning);
                }
            }
        }
    }

    pub fn run(mut self) -> Checked {
        // Terraform goes first, because its calls say how the files that they read are meant.
        let mut files = std::mem::take(&mut self.files);
        let is_hcl = |file: &File| Kind::of_path(file.input.path()) == Some(Kind::Hcl);
        for wants_hcl in [true, false] {
            for file in files.iter_mut().filter(|file| is_hcl(file) == wants_hcl) {
                let is_read_by_terraform = self.read_by_terraform.contains(&self.identity(&file.input));
                if !is_read_by_terraform && (file.is_named || !self.is_part(&file.input)) {
                    file.checked = self.check_file(&file.input, file.is_named);
                }
            }
        }
        let unreadable = std::mem::take(&mut self.unreadable);
        let mut all = Checked { report: unreadable.into_report(self.options.strict), ..Checked::default() };
        for file in files.into_iter().filter(|file| file.is_named || !self.is_part(&file.input)) {
            all.append(file.checked);
        }
        if self.has_folder || !self.read_by_terraform.is_empty() {
            all.report.drop_repeats();
        }
        all
    }

    fn identity(&self, input: &Input) -> PathBuf {
        self.options.load.system.identity(input.path())
    }

    fn is_part(&self, input: &Input) -> bool {
        !self.parts.is_empty() && self.identity(input).ancestors().any(|it| self.parts.contains(it))
    }

    fn check_file(&mut self, input: &Input, is_named: bool) -> Checked {
        let Some((input, text)) = self.read(input, is_named) else { return Checked::default() };
        let Ok(text) = text else { return whole::check(&input, self.options) };
        let (path, is_template) = (input.path(), self.options.is_template);
        let by_content = if recognise::is_script(&text) && !input.is_stdin() { Kind::Shell } else { Kind::Yaml };
        let kind = match Kind::of_path(path) {
            Some(Kind::UserData) if is_template => Kind::Template,
            None if recognise::starts_as_toml(&text) => {
                if is_template {
                    Kind::Template
                } else {
                    Kind::UserData
                }
            }
            known => known.unwrap_or(by_content),
        };
        if kind == Kind::UserData && fleet::is_fleet(&text) && (is_named || recognise::has_groups_and_clusters(&text)) {
            let (checked, parts) = whole::check_fleet(&input, self.options);
            self.parts.extend(parts.iter().map(|part| self.options.load.system.identity(part)));
            return checked;
        }
        let searches =
            matches!(self.options.target.os(), Os::Bottlerocket | Os::Al2023) && self.options.load.layers.is_empty();
        if matches!(kind, Kind::Spec | Kind::UserData) || (is_named && !searches) {
            return if is_named { whole::check(&input, self.options) } else { self.check_if_ours(&input, &text) };
        }
        let syntax = match path.extension() {
            _ if input.is_stdin() && !is_template => TemplateSyntax::Literal,
            Some(extension) if extension == "tftpl" => TemplateSyntax::Terraform,
            _ => TemplateSyntax::Any,
        };
        let is_named_as_user_data = recognise::is_named_for_user_data(input.path());
        let surroundings = &DocumentContext { is_named_as_user_data, ..DocumentContext::default() };
        let checked = self.search(&input, &text, &Search { kind, syntax, surroundings, is_named });
        match checked {
            Some(checked) => checked,
            None if !is_named => Checked::default(),
            None if kind == Kind::Hcl || find::is_plan(&text) => self.refuse(&input),
            None => whole::check(&input, self.options),
        }
    }

    /// Returns the input with its bytes, since a pipe can be read only once, and its text or else why it has none.
    /// A file that nobody has asked for is left out if it does not look like user data.
    fn read(&self, input: &Input, is_named: bool) -> Option<(Input, Result<String, ()>)> {
        if !is_named && !walk::has_fitting_name(input.path()) {
            return None;
        }
        let Ok(bytes) = input.read(&*self.options.load.system) else {
            let start = walk::start_of(input.path()).unwrap_or_default();
            return (is_named || looks_like_user_data(&start)).then(|| (input.clone(), Err(())));
        };
        let text = charset::decode(&bytes).map(|(text, _)| text).map_err(drop);
        let is_binary = || bytes.contains(&0) && Kind::of_path(input.path()).is_none();
        let is_wanted = text.is_ok() || (looks_like_user_data(&bytes) && !is_binary());
        (is_named || is_wanted).then(|| (input.with_content(bytes), text))
    }

    /// Checks a TOML file or a `.tera` template of a folder, unless it belongs to another tool.
    fn check_if_ours(&mut self, input: &Input, text: &str) -> Checked {
        let as_toml = if input.is_template() { find::as_toml(text) } else { text.to_owned() };
        let is_named_so = recognise::is_named_for_user_data(input.path()) && recognise::has_settings_line(&as_toml);
        let is_spec = recognise::is_spec(&as_toml);
        if !is_spec && !is_named_so && !recognise::is_settings(&as_toml) {
            return Checked::default();
        }
        let job = Job::load(input, self.options);
        if !job.spec.uses_extensions {
            return whole::check(input, self.options);
        }
        let system = &self.options.load.system;
        self.parts.extend(job.spec.files.iter().skip(1).map(|layer| system.identity(layer)));
        let mut checked = whole::check_spec(job, self.options);
        if checked.report.findings().iter().any(|finding| finding.is(Code::UndefinedVariable)) {
            let mut findings = self.options.findings();
            let message = "this spec is not checked, because its template needs variables";
            findings.add(Code::NotChecked, &Origin::named(input.name()), message).hint("name the file, with `--vars`");
            checked.report = findings.into_report(self.options.strict);
            checked.documents.iter_mut().for_each(|document| document.is_checked = false);
        }
        checked
    }

    /// Returns `None` if the file holds no user data, or if it is itself finished user data that the user has named.
    fn search(&mut self, input: &Input, text: &str, search: &Search<'_>) -> Option<Checked> {
        let mut findings = self.options.findings();
        let (documents, references) =
            find::search(SourceFile::new(input.name(), text), search, &mut findings).into_parts();
        let is_whole_file = |found: &Found| {
            !matches!(found.kind, Kind::TerraformPlan | Kind::Eksctl) && found.origin.expose_file() == text
        };
        let is_spec = || recognise::is_spec(text) && documents.iter().all(|it| it.origin.host_offset().is_none());
        if search.is_named && documents.first().is_some_and(|it| is_whole_file(it) || is_spec()) {
            return None;
        }
        let mut checked = Checked { report: findings.into_report(self.options.strict), ..Checked::default() };
        documents.into_iter().for_each(|found| checked.append(self.check_found(found)));
        references.into_iter().for_each(|reference| checked.append(self.follow(reference)));
        (!checked.documents.is_empty() || !checked.report.findings().is_empty()).then_some(checked)
    }

    fn check_found(&self, found: Found) -> Checked {
        let (options, mut findings) = (self.options, self.options.findings());
        let document = Document {
            file: found.origin.file_name().to_owned(),
            line: found.line,
            kind: found.kind,
            name: found.name.clone(),
            via: options.target.via.or_else(|| found.versions.first()?.target.via),
            is_checked: !found.versions.is_empty(),
            versions: found.versions.iter().map(|it| it.clone().with_overrides(&options.target)).collect(),
        };
        versions::check(found, &options.target, options.check_options(), &mut findings);
        Checked { report: findings.into_report(options.strict), documents: vec![document], members: Vec::new() }
    }

    /// Checks a file that Terraform reads, with what the call says about it.
    fn follow(&mut self, reference: Reference) -> Checked {
        let Reference { path, is_template, origin, mut surroundings } = reference;
        let input = path.filter(|path| path.is_file() || !path.exists()).map(Input::file);
        let text = input.as_ref().and_then(|input| input.read_text(&*self.options.load.system).ok());
        let (Some(input), Some(text)) = (input, text) else {
            return match surroundings.target.os {
                Some(_) => {
                    self.check_found(Found::unchecked("its file cannot be read from here", &origin, &surroundings))
                }
                None => Checked::default(),
            };
        };
        surroundings.is_named_as_user_data |= recognise::is_named_for_user_data(input.path());
        let (kind, syntax) = match (is_template, recognise::starts_as_toml(&text)) {
            (true, _) => (Kind::Template, TemplateSyntax::Terraform),
            (false, true) if recognise::is_spec(&text) => return Checked::default(),
            (false, true) if Kind::of_path(input.path()) != Some(Kind::Template) => {
                (Kind::UserData, TemplateSyntax::Literal)
            }
            (false, _) => {
                (Kind::of_path(input.path()).filter(|it| *it != Kind::Hcl).unwrap_or(Kind::Yaml), TemplateSyntax::Any)
            }
        };
        let checked =
            self.search(&input, &text, &Search { kind, syntax, surroundings: &surroundings, is_named: false });
        if checked.is_some() {
            self.read_by_terraform.insert(self.identity(&input));
        }
        checked.unwrap_or_default()
    }

    fn refuse(&self, input: &Input) -> Checked {
        let mut findings = self.options.findings();
        let hint = "to pass over such files, name their folder or add `--skip-other-files`";
        findings.add(Code::NoUserData, &Origin::named(input.name()), "no user data was found in this file").hint(hint);
        Checked { report: findings.into_report(self.options.strict), ..Checked::default() }
    }
}

impl Checked {
    fn append(&mut self, other: Self) {
        self.report.append(other.report);
        self.documents.extend(other.documents);
        self.members.extend(other.members);
    }
}

/// For a file that cannot be read as a whole.
fn looks_like_user_data(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).replace('\0', "");
    text.contains("\"planned_values\"") || recognise::mentions_settings(&text)
}
