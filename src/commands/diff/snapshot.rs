//! One side of a comparison: what each member gives its nodes, as far as that is known without a store.

use std::sync::Arc;

use indexmap::IndexMap;
use strum::VariantArray;

use crate::commands::check::{Document, check_all};
use crate::deliver::Rendering;
use crate::discover::find::Kind;
use crate::discover::{self, Content, UserData};
use crate::document::Node;
use crate::load::Input;
use crate::model::source::StoreAddress;
use crate::model::{Form, Os, Target, Via};
use crate::os::files::{Serialized, WriteOptions};
use crate::os::{OsDocuments, bottlerocket};
use crate::pipeline::consumer::Operator;
use crate::pipeline::members::{self, Member};
use crate::pipeline::{self, Job};
use crate::report::{Code, Concealed, Findings, Report};
use crate::request::Options;
use crate::resolve::ReadLevel;
use crate::secret::Text;
use crate::source::Origin;

#[derive(Default)]
pub struct Side {
    pub(super) snapshots: IndexMap<Arc<str>, Snapshot>,
    pub(super) is_fleet: bool,
    /// All members of its fleet, selected or not.
    pub members: Vec<Arc<str>>,
    pub report: Report,
    /// Whether a member could not be read at all.
    pub is_incomplete: bool,
}

pub struct Snapshot {
    pub target: Target,
    pub is_spec: bool,
    /// The EC2NodeClass that the output patches.
    pub node_class: Option<String>,
    /// The user data and the stored document together. This is `None` for finished user data of another OS.
    pub documents: Option<OsDocuments>,
    /// The settings that are in the stored document.
    pub stored_settings: Option<Node>,
    /// The store, and the text of its document.
    pub stored: Option<((String, StoreAddress), String)>,
    /// The user data, with the name of its source for each value that was not read. It holds secrets.
    pub text: String,
    /// Whether `text` is what bootdata writes for these settings.
    is_canonical: bool,
    is_compressed: bool,
    pub concealed: Concealed,
}

impl Side {
    pub fn read(input: &Input, options: &Options) -> Self {
        let mut members = match members::members(std::slice::from_ref(input), options) {
            Ok(members) => members,
            Err(report) => return Self { report, is_incomplete: true, ..Self::default() },
        };
        if let [Member { input, in_fleet: None, .. }] = &members[..] {
            let checked = check_all(std::slice::from_ref(input), false, options);
            if !matches!(checked.documents[..], [Document { kind: Kind::Spec, .. }]) {
                return Self::of_finished(input, checked.documents, checked.report, options);
            }
        }
        let names: Vec<Arc<str>> = members.iter().filter_map(Member::name).cloned().collect();
        let mut side =
            Self { is_fleet: members.iter().all(|it| it.in_fleet.is_some()), members: names, ..Self::default() };
        members.retain(Member::is_selected);
        let (mut jobs, mut sources) = (members::load_all(&members), options.sources());
        jobs.iter_mut().for_each(|job| job.read_level = ReadLevel::Offline);
        sources.reader.reads_secret_files = true;
        let renderings = pipeline::run(&mut jobs, &mut sources, &Operator);
        members::refuse_shared_stores(&members, &mut jobs, &renderings);
        for ((member, mut job), rendering) in members.iter().zip(jobs).zip(renderings) {
            let name = member.name().cloned().unwrap_or_else(|| member.input.name().into());
            side.is_incomplete |= rendering.is_none();
            side.snapshots.extend(rendering.map(|rendering| (name, Snapshot::of_spec(rendering, &job))));
            job.findings.drop_notes();
            side.report.append(job.into_report().of_member(member.name()));
        }
        side
    }

    /// The faults of finished user data are shown only if they keep it from being compared.
    fn of_finished(input: &Input, mut documents: Vec<Document>, mut report: Report, options: &Options) -> Self {
        let count = documents.len();
        let versions = documents.pop().map(|document| document.versions).unwrap_or_default();
        let problem = match (count, <[UserData; 1]>::try_from(versions)) {
            (1, Ok([only])) => match Snapshot::of_user_data(only, options) {
                Some(snapshot) => {
                    return Self { snapshots: IndexMap::from([(input.name().into(), snapshot)]), ..Self::default() };
                }
                None => "its user data cannot be read".to_owned(),
            },
            (0, _) => "it has no user data".to_owned(),
            (1, Err(_)) => "its user data has conditions, or is not known yet".to_owned(),
            _ => format!("it has {count} documents of user data"),
        };
        let mut findings = Findings::default();
        let hint = "give a spec, a fleet, or a file with one finished document";
        findings
            .add(Code::CannotCompare, &Origin::named(input.name()), format!("this cannot be compared: {problem}"))
            .hint(hint);
        report.append(findings.into_report(false));
        Self { report, is_incomplete: true, ..Self::default() }
    }

    /// Whether one side is a fleet and the other a single file, which takes exactly one member to compare it with.
    pub fn is_unlike(&self, other: &Self) -> bool {
        let sizes = [self.snapshots.len(), other.snapshots.len()];
        self.is_fleet != other.is_fleet && !sizes.contains(&0) && sizes != [1, 1]
    }
}

impl Snapshot {
    fn of_spec(rendering: Rendering, job: &Job) -> Self {
        let Rendering { origin, target, form, via, encoding, documents, stored, .. } = rendering;
        let options = WriteOptions { form, via, write_text: Text::exposed_or_named, origin: &origin };
        let text = match documents.write(options, &mut Findings::default()) {
            Serialized::Text(text) => text,
            Serialized::Tree(tree) => tree.files.into_iter().flat_map(|file| [file.path, file.text]).collect(),
        };

        let mut snapshot = Self {
            target,
            is_spec: true,
            node_class: if form == Form::Ec2NodeClass { job.options.output.name.clone() } else { None },
            documents: Some(documents),
            stored_settings: None,
            stored: None,
            text,
            is_canonical: true,
            is_compressed: encoding.has_gzip(),
            concealed: job.findings.concealed.clone(),
        };
        if let Some(stored) = stored {
            let document = stored.outline();
            snapshot.stored = Some((job.options.stores.access(&stored.store.store_address()).of_account(), document));
            snapshot.documents = Some(OsDocuments::Bottlerocket(stored.whole));
            snapshot.stored_settings = Some(stored.settings);
        }
        snapshot
    }

    fn of_user_data(user_data: UserData, options: &Options) -> Option<Self> {
        let (target, is_compressed, mut findings) =
            (user_data.target.clone(), user_data.compressed.is_some(), Findings::default());
        // Any key or number of a sensitive value may be the secret, so it is compared as one text.
        let is_sensitive = user_data.origin().is_in_secret_file();
        let written = if let Content::Text(file) = &user_data.content { Some(file.text().to_owned()) } else { None };
        let settings = match written.as_deref().map(str::trim) {
            _ if target.os() != Os::Bottlerocket || is_sensitive => None,
            Some("") => Some(Node::new_table([], &user_data.origin())),
            _ => {
                let checked = discover::bottlerocket::check(user_data, options.check_options(), &mut findings)?;
                Some(checked.node.and(Some(checked.settings))?)
            }
        };
        let as_written_for =
            |via| settings.as_ref().map(|it| bottlerocket::write::user_data(it, via, Text::exposed_or_named));
        let text = written.or_else(|| as_written_for(target.via()))?;
        let is_canonical = Via::VARIANTS.iter().any(|via| as_written_for(*via).as_ref() == Some(&text));
        let (documents, concealed) = (settings.map(OsDocuments::Bottlerocket), findings.concealed);
        let (stored_settings, stored) = (None, None);
        Some(Self {
            target,
            is_spec: false,
            node_class: None,
            documents,
            stored_settings,
            stored,
            text,
            is_canonical,
            is_compressed,
            concealed,
        })
    }

    /// It is asked only if no value differs. Where some were read on one side only, the texts cannot be equal, and it is
    /// enough that both have the form that bootdata writes.
    pub fn has_same_bytes(&self, other: &Self, has_unseen_values: bool) -> bool {
        let is_alike = has_unseen_values && self.is_spec != other.is_spec && self.is_canonical && other.is_canonical;
        self.is_compressed == other.is_compressed && (self.text == other.text || is_alike)
    }
}
