//! What a spec gives its nodes, as far as that is known without a store, and what differs between two specs beside values.

use std::path::PathBuf;

use super::keys;
use super::side::Files;
use super::values::{Change, Effect, Entry, Stage, Values, Visibility};
use crate::base::{Keyword, outline};
use crate::deliver::Rendering;
use crate::discover::{Packing, output_paths};
use crate::document::Node;
use crate::inspect::Inspection;
use crate::model::source::{Location, Source, StoreAddress};
use crate::model::{Encoding, Form, Target};
use crate::os::boot::{BootContent, StoredSecrets};
use crate::os::files::{File, Serialized, WriteOptions};
use crate::os::{OsDocuments, bottlerocket};
use crate::pipeline::Job;
use crate::pipeline::members::Member as FleetMember;
use crate::report::Concealed;
use crate::secret::Text;

/// What a spec reads, where its output cannot show a change of it.
pub struct SpecInputs {
    sops_files: Vec<PathBuf>,
    /// Its layers, if some of its variables are not known.
    templates: Vec<PathBuf>,
    reads_aws: bool,
    /// Where its fleet may have written its output.
    outputs: Vec<PathBuf>,
}

pub struct SpecOutput {
    pub target: Target,
    form: Form,
    encoding: Encoding,
    /// The EC2NodeClass that the output patches.
    node_class: Option<String>,
    /// The user data and the stored document together, for each way through the spec's conditions.
    documents: Vec<OsDocuments>,
    /// The outline of each of those texts of user data. They hold secrets.
    pub texts: Vec<String>,
    /// What is in the stored document.
    stored_content: Option<BootContent>,
    /// The store, and the outline of its document.
    stored: Option<((String, StoreAddress), String)>,
    /// The region, the profile and the role with which its sources are read.
    access: [(&'static str, Option<String>); 3],
    inputs: SpecInputs,
    pub concealed: Concealed,
}

impl SpecInputs {
    pub fn of(jobs: &[Job]) -> Self {
        let sources: Vec<&Source> = jobs.iter().flat_map(|job| job.spec.root.sources()).collect();
        let with_holes = jobs.first().filter(|job| job.spec.unknown_values.versions > 0);
        Self {
            sops_files: sources.iter().filter(|it| it.is_sops()).filter_map(|it| Some(it.path()?.to_owned())).collect(),
            templates: with_holes.map(|job| job.spec.files.clone()).unwrap_or_default(),
            reads_aws: sources.iter().any(|it| matches!(&it.location, Location::Store(store) if store.aws().is_some())),
            outputs: Vec::new(),
        }
    }

    pub fn of_member((member, job): &(FleetMember, Job)) -> Self {
        let outputs = member.in_fleet.iter().flat_map(|it| output_paths(it, member.options.output.encoding));
        Self { outputs: outputs.collect(), ..Self::of(std::slice::from_ref(job)) }
    }
}

impl SpecOutput {
    /// Returns `None` if the spec gives no output. Its node is left in `inspection`.
    pub fn new(inspection: &mut Inspection, inputs: SpecInputs) -> Option<Self> {
        let mut renderings = std::mem::take(&mut inspection.renderings);
        let (first, options) = (renderings.first_mut()?, &inspection.options);
        inspection.nodes.extend(first.take_view());
        let stores = &options.stores;
        let mut output = Self {
            target: first.target.clone(),
            form: first.form,
            encoding: first.encoding,
            node_class: if first.form == Form::Ec2NodeClass { options.output.name.clone() } else { None },
            documents: Vec::new(),
            stored_content: first.stored.as_ref().map(|stored| stored.content.clone()),
            stored: first
                .stored
                .as_ref()
                .map(|it| (stores.access(&it.store.store_address()).of_account(), it.outline())),
            texts: renderings.iter().map(outline_of).collect(),
            access: [
                ("region", stores.region.clone()),
                ("profile", stores.profile.clone()),
                ("role-arn", stores.role_arn.clone()),
            ],
            inputs,
            concealed: inspection.findings.concealed.clone(),
        };
        let whole = |it: Rendering| match it.stored {
            Some(StoredSecrets { content: BootContent::Settings { whole, .. }, .. }) => {
                OsDocuments::Bottlerocket(*whole)
            }
            _ => it.documents,
        };
        output.documents = renderings.into_iter().map(whole).collect();
        Some(output)
    }

    /// Whether the user data has a value that was not read.
    fn has_unread(&self) -> bool {
        self.texts.iter().any(|text| outline::has_marker(text))
    }

    pub fn values(&self) -> Values {
        let mut values = Values::default();
        for documents in &self.documents {
            match documents {
                OsDocuments::Bottlerocket(settings) => keys::add_settings("settings", settings, &mut values),
                other => other.parts().iter().for_each(|(name, part)| keys::add_marked(name, part, &mut values)),
            }
        }
        values
    }

    /// The values of the stored document.
    pub fn stored_values(&self) -> Values {
        let mut values = Values::default();
        match &self.stored_content {
            Some(BootContent::Settings { stored, .. }) => keys::add_settings("settings", stored, &mut values),
            Some(BootContent::Files(files)) => {
                files.iter().map(File::as_part).for_each(|(name, part)| keys::add_marked(&name, &part, &mut values));
            }
            None => {}
        }
        values
    }

    /// The lines of the secrets that were read.
    pub fn secrets(&self) -> Vec<String> {
        let parts: Vec<(String, Node)> = self.documents.iter().flat_map(OsDocuments::parts).collect();
        let secrets = parts.iter().flat_map(|(_, part)| part.texts()).filter(|text| text.is_secret());
        secrets
            .filter_map(Text::expose)
            .flat_map(str::lines)
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn packing(&self) -> Packing {
        let text = self.texts.first().filter(|_| self.encoding.has_gzip() && !self.has_unread());
        Packing {
            layers: if self.encoding.has_gzip() { vec!["gzip"] } else { Vec::new() },
            gzip: text.map(|text| Encoding::Gzip.apply(text.clone()).into()),
        }
    }

    pub fn has_store(&self) -> bool {
        self.stored.is_some()
    }

    pub fn needs_publish_after(&self, old: Option<&Self>) -> bool {
        self.has_store() && old.is_none_or(|old| old.stored != self.stored)
    }

    /// The keys that leave the stored document of `old`, and that running nodes keep.
    pub fn kept_on_nodes_after(&self, old: &Self) -> Vec<String> {
        match (&old.stored_content, &self.stored_content, self.documents.first()) {
            (Some(earlier), Some(now), _) => now.removed_since(earlier),
            (Some(BootContent::Settings { stored, .. }), None, Some(OsDocuments::Bottlerocket(now))) => {
                bottlerocket::boot::kept_on_nodes(stored, now)
            }
            _ => Vec::new(),
        }
    }

    /// Its layers, if some of its variables are not known.
    pub fn templates(&self) -> &[PathBuf] {
        &self.inputs.templates
    }

    /// What decides the values that were not read. `is_in_fleet` holds if both sides are members of fleets.
    pub fn context(&self, files: &Files, is_in_fleet: bool) -> Values {
        let mut values = Values::default();
        // A secret that is only in the stored document needs `publish`, and no new nodes.
        let effect = if self.has_unread() { Effect::Uncertain } else { Effect::InPlace };
        for path in &self.inputs.sops_files {
            let key = format!("the file {}", files.label(path));
            let entry = Entry::of_text(&files.text(path).unwrap_or_default(), effect, Visibility::Withheld);
            values.define(key, entry);
        }
        if !self.inputs.templates.is_empty() {
            let text: String = self.inputs.templates.iter().filter_map(|path| files.text(path)).collect();
            let lines: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
            let entry = Entry::of_text(&lines.join("\n"), Effect::Uncertain, Visibility::Withheld);
            values.insert("the template".to_owned(), entry.at(Stage::IfTextsAreEqual));
        }
        // Nodes get the output that is committed, which may be edited, or rendered later than its spec was changed.
        for output in self.inputs.outputs.iter().map(|path| files.system.identity(path)) {
            for (path, text) in files.changed_beneath(&output).filter_map(|path| Some((path, files.text(path)?))) {
                let key = format!("the output {}", files.label(path));
                let entry =
                    Entry::of_text(&text, Effect::Uncertain, Visibility::Withheld).at(Stage::IfNothingIsCertain);
                values.define(key, entry);
            }
        }
        for (key, value) in self.access.iter().filter(|_| is_in_fleet && self.has_unread() && self.inputs.reads_aws) {
            let entries = value.iter().map(|value| Entry::of_text(value, Effect::Uncertain, Visibility::Shown));
            entries.for_each(|entry| values.insert(format!("sources.{key}"), entry));
        }
        values
    }

    /// What is said of it that is no setting, each with its key and with whether a change of it alone replaces nodes.
    fn facts(&self) -> Vec<(&'static str, Option<String>, bool)> {
        let (target, store) = (&self.target, self.stored.as_ref().map(|(store, _)| store));
        vec![
            ("target.os", Some(target.os().word().to_owned()), true),
            ("target.variant", target.variant.as_ref().map(ToString::to_string), true),
            ("target.version", target.version.map(|version| version.to_string()), true),
            ("target.via", Some(target.via().word().to_owned()), true),
            ("node-class", self.node_class.clone(), true),
            // The user data has the store's name, but not always its account and region.
            ("store.account", store.map(|(account, _)| account.clone()).filter(|it| !it.is_empty()), false),
            ("store.region", store.and_then(|(_, address)| address.aws()?.region.clone()), false),
        ]
    }

    /// What a reviewer needs to know of a new member: what its nodes are, and where their secrets are stored.
    pub fn as_added(&self) -> Vec<Change> {
        let stated = self.facts().into_iter().filter(|(_, value, _)| value.is_some());
        stated.map(|(key, value, _)| Change::public(key, [None, value], Effect::InPlace)).collect()
    }

    pub fn changes_after(&self, old: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        for ((key, before, is_replacing), (_, after, _)) in old.facts().into_iter().zip(self.facts()) {
            // A variant or a release that is named on one side only may be the one that the nodes had all along.
            let is_on_both = before.is_some() && after.is_some();
            let is_comparable = match key.split('.').next() {
                Some("store") => old.has_store() && self.has_store(),
                Some("target") => true,
                _ => is_on_both,
            };
            let effect = if is_replacing && is_on_both { Effect::Replaces } else { Effect::InPlace };
            changes.extend((is_comparable && before != after).then(|| Change::public(key, [before, after], effect)));
        }
        let [forms, encodings] =
            [|it: &Self| it.form.word(), |it: &Self| it.encoding.word()].map(|word| [old, self].map(word));
        for (key, words, effect) in [("form", forms, Effect::InPlace), ("encoding", encodings, Effect::Replaces)] {
            changes.extend(
                (words[0] != words[1]).then(|| Change::public(key, words.map(|it| Some(it.to_owned())), effect)),
            );
        }
        changes
    }
}

fn outline_of(Rendering { origin, form, via, documents, .. }: &Rendering) -> String {
    match documents.write(WriteOptions { form: *form, via: *via, write_text: Text::outline, origin }) {
        Serialized::Text(text) => text,
        Serialized::Tree(tree) => {
            let files = tree.files.into_iter().flat_map(|file| [file.path, file.mode.to_owned(), file.text]);
            files.chain(tree.commands).collect::<Vec<_>>().join("\n")
        }
    }
}
