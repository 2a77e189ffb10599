//! `explain --settings`: the settings that a Bottlerocket node ends up with, and where each comes from.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::base::Keyword;
use crate::base::printable::{self, printable};
use crate::discover::{self, Ingested};
use crate::document::Node;
use crate::document::toml::write;
use crate::load::Input;
use crate::model::{Os, Target};
use crate::os::bottlerocket::boot::split;
use crate::os::bottlerocket::node::{NodeSettings, Provenance};
use crate::pipeline::{self, Job};
use crate::report::{Code, Concealed, Findings};
use crate::request::Options;
use crate::resolve::{ReadLevel, ResolvedSpec};
use crate::secret::Text;
use crate::source::{Origin, Place, quote_key};

pub struct ExplainedSettings {
    node: NodeSettings,
    target: Target,
    /// The values that are left out of the user data and fetched at boot.
    stored: HashSet<Place>,
}

/// One setting, with its secrets masked.
struct Row<'a> {
    key: String,
    value: Node<String>,
    /// Whether the node or the delivery decides on the value.
    is_unknown: bool,
    provenance: Provenance<'a>,
    is_stored: bool,
}

/// Returns one for each document of user data in the input.
pub fn load(input: &Input, options: &Options) -> (Vec<ExplainedSettings>, Findings) {
    let mut findings = options.findings();
    let explained = match discover::read(input, &options.load, &mut findings) {
        Some(Ingested::Spec(spec)) => {
            return of_job(Job::new(spec, findings, options), options);
        }
        Some(Ingested::Document(document)) => {
            let embedded = document.embedded_user_data(&options.target, &mut findings);
            let all = embedded.unwrap_or_else(|| vec![document.as_user_data(&options.target)]);
            let explain = |user_data: discover::UserData| {
                let target = user_data.target.clone();
                require_bottlerocket(&target, &document.origin, &mut findings)?;
                let node = discover::bottlerocket::check(user_data, options.check_options(), &mut findings)?.node?;
                Some(ExplainedSettings { node, target, stored: HashSet::new() })
            };
            all.into_iter().filter_map(explain).collect()
        }
        None => Vec::new(),
    };
    (explained, findings)
}

fn require_bottlerocket(target: &Target, file: &Origin, findings: &mut Findings) -> Option<()> {
    if target.os() != Os::Bottlerocket {
        let message = format!("`--settings` shows Bottlerocket's settings, and this is for `{}`", target.os().word());
        findings.add(Code::WrongFormat, file, message).hint("leave the flag out to see its routes");
        return None;
    }
    Some(())
}

pub fn of_job(mut job: Job, options: &Options) -> (Vec<ExplainedSettings>, Findings) {
    job.read_level = ReadLevel::Offline;
    let explained = pipeline::resolve_then(std::slice::from_mut(&mut job), &mut options.sources(), of_spec);
    (explained.into_iter().flatten().collect(), job.findings)
}

fn of_spec(job: &mut Job, resolved: ResolvedSpec) -> Option<ExplainedSettings> {
    require_bottlerocket(&resolved.target, &resolved.origin, &mut job.findings)?;
    let checked = pipeline::configure(resolved, job);
    let mut stored = HashSet::new();
    if let Some(store) = &checked.emit_result.boot_store {
        let mut settings = checked.emit_result.documents.into_settings()?;
        split::take_secrets(&mut settings, store.inline).walk(&mut |value| {
            stored.insert(value.origin.place());
        });
    }
    Some(ExplainedSettings { node: checked.node?, target: checked.target, stored })
}

impl ExplainedSettings {
    fn rows(&self) -> Vec<Row<'_>> {
        let (all, mut rows) = (self.node.merged(), Vec::new());
        let mut pending = vec![("settings".to_owned(), &all)];
        while let Some((key, value)) = pending.pop() {
            if value.table().is_some() {
                pending.extend(value.entries().map(|(name, inner)| (format!("{key}.{}", quote_key(name)), inner)));
            } else if !matches!(value.text(), Some(Text::Faulty)) {
                let provenance = self.node.provenance(value);
                let is_unknown =
                    matches!(value.text(), Some(Text::Unknown { .. })) && provenance == Provenance::Delivery;
                let is_stored = self.stored.contains(&value.origin.place());
                rows.push(Row {
                    key,
                    value: value.map(&mut |text, _| text.redacted()),
                    is_unknown,
                    provenance,
                    is_stored,
                });
            }
        }
        rows.sort_by(|first, second| first.key.cmp(&second.key));
        rows
    }

    fn unknown_sources(&self) -> Vec<String> {
        let shown = |word: &Node| word.text().map_or_else(|| place(&word.origin), Text::redacted);
        self.node.unknown_sources.iter().map(shown).collect()
    }

    pub fn text(&self, concealed: &Concealed) -> String {
        let (via, assumed) = (self.target.via().word(), if self.target.variant.is_none() { " (assumed)" } else { "" });
        let mut lines = vec![
            format!("# {}{assumed} at {}, delivered by {via}", self.node.variant, self.target.release()),
            "# Only the defaults that bootdata knows are shown. The node has more, and generates some itself."
                .to_owned(),
        ];
        lines.extend(self.unknown_sources().iter().map(|source| format!("# Further settings may come from {source}.")));
        for row in self.rows() {
            let from = match row.provenance {
                Provenance::Default => "default".to_owned(),
                Provenance::Delivery => format!("delivery: {via}"),
                Provenance::UserData if row.is_stored => format!("fetched at boot: {}", place(&row.value.origin)),
                Provenance::UserData => place(&row.value.origin),
                Provenance::Command(name) => format!("bootstrap command {name}: {}", place(&row.value.origin)),
            };
            let value = if row.is_unknown { format!("\"<set by {via}>\"") } else { write::value(&row.value) };
            lines.push(format!("{} = {value}  # {from}", row.key));
        }
        for dropped in &self.node.dropped {
            lines.push(format!("# dropped: {} ({}): {}", dropped.origin.key(), place(&dropped.origin), dropped.reason));
        }
        lines.iter().map(|line| printable(&concealed.mask(line)) + "\n").collect()
    }

    fn json(&self) -> Value {
        let setting = |row: Row<'_>| {
            let (from, command) = match row.provenance {
                Provenance::Default => ("default", None),
                Provenance::Delivery => ("delivery", None),
                Provenance::UserData if row.is_stored => ("fetched-at-boot", None),
                Provenance::UserData => ("user-data", None),
                Provenance::Command(name) => ("bootstrap-command", Some(name)),
            };
            let value = row.value.map(&mut |text, _| Text::from(text.as_str())).expose_as_json();
            let is_in_file = !matches!(row.provenance, Provenance::Default | Provenance::Delivery);
            let origin = is_in_file.then(|| super::json::origin(&row.value.origin));
            let value = if row.is_unknown { None } else { value };
            json!({ "key": row.key, "value": value, "from": from, "command": command, "origin": origin })
        };
        let dropped = self.node.dropped.iter().map(|it| {
            json!({ "key": it.origin.key().to_string(), "reason": it.reason, "origin": super::json::origin(&it.origin) })
        });
        json!({
            "variant": self.node.variant.to_string(),
            "variant_is_assumed": self.target.variant.is_none(),
            "version": self.target.release().to_string(),
            "via": self.target.via().word(),
            "settings": self.rows().into_iter().map(setting).collect::<Vec<_>>(),
            "dropped": dropped.collect::<Vec<_>>(),
            "unknown_sources": self.unknown_sources(),
        })
    }
}

pub fn json(all: &[ExplainedSettings], concealed: &Concealed) -> String {
    let mut document = json!({ "nodes": all.iter().map(ExplainedSettings::json).collect::<Vec<_>>() });
    concealed.mask_json(&mut document);
    printable::json(&document)
}

fn place(origin: &Origin) -> String {
    origin
        .position()
        .map_or_else(|| origin.file_name().to_owned(), |(line, _)| format!("{}:{line}", origin.file_name()))
}
