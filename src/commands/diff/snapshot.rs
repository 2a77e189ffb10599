//! One side of a comparison: what each member gives its nodes, as far as that is known without a store.

use std::sync::Arc;

use indexmap::IndexMap;
use strum::VariantArray;

use crate::commands::check::Checked;
use crate::deliver::Rendering;
use crate::discover::{Body, Content, DiscoverOptions, Discovery, HostFormat, UserData, discover};
use crate::document::Node;
use crate::inspect;
use crate::load::Input;
use crate::model::source::StoreAddress;
use crate::model::{Form, Os, Target, Via};
use crate::os::files::{Serialized, WriteOptions};
use crate::os::view::NodeView;
use crate::os::{OsDocuments, bottlerocket};
use crate::pipeline::consumer::Operator;
use crate::pipeline::{self, Job, members};
use crate::report::{Acceptance, Code, Concealed, Finding, Findings, Report, Severity};
use crate::request::{Request, RunOptions};
use crate::resolve::ReadLevel;
use crate::secret::Text;
use crate::source::Origin;

#[derive(Default)]
pub struct Side {
    pub(super) snapshots: IndexMap<Arc<str>, Snapshot>,
    pub(super) is_fleet: bool,
    /// The names that `--only` can select from.
    pub members: Vec<String>,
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
    pub node: Option<NodeView>,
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
    pub fn read(input: &Input, request: &Request) -> Self {
        let mut found = discover(
            std::slice::from_ref(input),
            request,
            DiscoverOptions { needs_variables: true, ..DiscoverOptions::default() },
        );
        let mut side = Self { is_fleet: !found.members.is_empty(), members: found.members.clone(), ..Self::default() };
        if !side.is_fleet && found.documents.len() > 1 {
            side.members.extend(found.documents.iter().map(|document| document.label().to_owned()));
            // The other side may be the one that the patterns are for.
            let _ = found.select(&request.only);
        }
        if found.documents.iter().any(|it| it.host == HostFormat::Fleet && it.name.is_none()) {
            return Self { report: Checked::of(found, request).report, is_incomplete: true, ..side };
        } else if !side.is_fleet && !found.documents.iter().any(|it| it.host == HostFormat::Spec) {
            return Self { members: side.members, ..Self::of_finished(input, found, request) };
        }
        let (mut names, mut jobs) = (Vec::new(), Vec::new());
        for document in found.documents {
            match document.content {
                Content::Member(member) => jobs.push(member.1),
                Content::Spec(versions) => jobs.extend(versions),
                _ => continue,
            }
            names.push(document.name.map(Arc::<str>::from));
        }
        let options = request.options();
        let mut sources = options.sources();
        jobs.iter_mut().for_each(|job| job.read_level = ReadLevel::Offline);
        sources.reader.reads_secret_files = true;
        let renderings = pipeline::run(&mut jobs, &mut sources, &Operator);
        members::refuse_shared_stores(names.iter().map(Option::as_ref), &mut jobs, &renderings);
        for ((member, mut job), rendering) in names.iter().zip(jobs).zip(renderings) {
            let name = member.clone().unwrap_or_else(|| input.name().into());
            side.is_incomplete |= rendering.is_none();
            side.snapshots.extend(rendering.map(|rendering| (name, Snapshot::of_spec(rendering, &job))));
            job.findings.retain(|finding| finding.severity() > Severity::Note);
            side.report.append(job.into_report().of_member(member.as_ref()));
        }
        side
    }

    /// The faults of finished user data are shown only if they keep it from being compared.
    fn of_finished(input: &Input, found: Discovery, request: &Request) -> Self {
        let contents: Vec<&Content> =
            found.documents.iter().map(|it| &it.content).filter(|it| !matches!(it, Content::Empty)).collect();
        let problem = match contents[..] {
            [Content::UserData(versions)] if versions.len() == 1 => {
                match Snapshot::of_user_data(&versions[0], &request.options()) {
                    Some(snapshot) => {
                        return Self {
                            snapshots: IndexMap::from([(input.name().into(), snapshot)]),
                            ..Self::default()
                        };
                    }
                    None => "its user data cannot be read".to_owned(),
                }
            }
            [] => "it has no user data".to_owned(),
            [_] => "its user data has conditions, or is not known yet".to_owned(),
            _ => format!("it has {} documents of user data", contents.len()),
        };
        let mut finding = Finding::new(
            Code::CannotCompare,
            &Origin::named(input.name()),
            format!("this cannot be compared: {problem}"),
        );
        finding.hint("give a spec, a fleet, or a file with one finished document, or select one with `--only`");
        let mut report = Checked::of(found, request).report;
        report.append(Report::of(vec![finding], &Acceptance::default()));
        Self { report, is_incomplete: true, ..Self::default() }
    }

    /// Whether one side is a fleet and the other a single file, which takes exactly one member to compare it with.
    pub fn is_unlike(&self, other: &Self) -> bool {
        let sizes = [self.snapshots.len(), other.snapshots.len()];
        self.is_fleet != other.is_fleet && !sizes.contains(&0) && sizes != [1, 1]
    }
}

impl Snapshot {
    fn of_spec(mut rendering: Rendering, job: &Job) -> Self {
        let node = rendering.take_view();
        let Rendering { origin, target, form, via, encoding, documents, stored, .. } = rendering;
        let options = WriteOptions { form, via, write_text: Text::exposed_or_named, origin: &origin };
        let text = match documents.write(options) {
            Serialized::Text(text) => text,
            Serialized::Tree(tree) => tree.files.into_iter().flat_map(|file| [file.path, file.text]).collect(),
        };

        let mut snapshot = Self {
            target,
            is_spec: true,
            node_class: if form == Form::Ec2NodeClass { job.options.output.name.clone() } else { None },
            documents: Some(documents),
            node,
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

    fn of_user_data(user_data: &UserData, options: &RunOptions) -> Option<Self> {
        let (target, is_compressed, mut findings) =
            (user_data.target.clone(), user_data.compressed.is_some(), Findings::default());
        if user_data.unchecked.as_ref().is_some_and(Finding::is_error) {
            return None;
        }
        let written = if let Body::Text(file) = &user_data.body { Some(file.text().to_owned()) } else { None };
        // Any key or number of a sensitive value may be the secret, so it is compared as one text.
        let (mut settings, mut node) = (None, None);
        if target.os == Some(Os::Bottlerocket) && !user_data.origin().is_in_secret_file() {
            let parsed =
                inspect::bottlerocket::read(user_data, &mut Findings::default()).filter(|it| it.parsed_completely)?;
            settings = Some(inspect::bottlerocket::resolve(parsed.root.get("settings")?, &mut findings));
            node = inspect::bottlerocket::check(user_data, options.check_options(), &mut findings).0;
        }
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
            node,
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
