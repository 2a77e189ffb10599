//! One side of a comparison: the documents of a file or a folder, and what was found in each.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

use super::context::{ContextReader, Owner, OwnerKind, names_user_data};
use super::finished::FinishedValues;
use super::policies;
use super::specs::{SpecInputs, SpecOutput};
use crate::base::{HostSystem, PathText, RealPath, parallel, read_text};
use crate::discover::{
    Content, DiscoverOptions, Document, Holder, HostFormat, PlanSide, TreePlace, UserData, discover,
};
use crate::document::{Node, yaml};
use crate::inspect::{Inspection, Purpose, inspect, may_have_policies};
use crate::load::Input;
use crate::model::Target;
use crate::os::view::NodeView;
use crate::report::{Code, Finding, Report, Severity};
use crate::request::Request;
use crate::source::{Origin, SourceFile};

pub struct Side {
    pub(super) files: Files,
    pub(super) parts: Vec<Part>,
    /// The names of the members of its fleets, which `--only` can select from.
    pub(super) fleet_members: Vec<String>,
    /// The files of its folder that may hold user data.
    pub searched: Vec<PathBuf>,
    pub has_plan: bool,
    pub(super) policy_findings: Report,
}

/// Where a side's files come from.
pub struct Files {
    pub system: Arc<dyn HostSystem>,
    /// The file or the folder that was named.
    pub input: PathBuf,
    pub is_folder: bool,
    /// The real paths of the files that may differ between the sides, in order.
    pub changed: Vec<PathBuf>,
}

/// One document, or one place that is related to documents.
pub struct Part {
    pub origin: Origin,
    pub line: usize,
    pub host: HostFormat,
    pub name: Option<String>,
    pub target: Target,
    pub content: PartContent,
    pub holder: Holder,
    /// Its place in the Terraform file that holds it or reads it.
    pub terraform: Option<TreePlace>,
    pub is_related: bool,
    /// Its errors and warnings.
    pub report: Report,
    /// It is taken to find the pulls.
    pub node: Mutex<Option<NodeView>>,
    /// The real path of its file, and of its Terraform file with the extent of its value there.
    real_paths: (PathBuf, Option<(PathBuf, Range<usize>)>),
}

pub enum PartContent {
    Spec(Box<SpecOutput>),
    UserData(Vec<UserData>),
    Empty,
    Unknown,
}

/// What is compared as one: a spec, a member of a fleet, or all documents that make the user data of one group.
pub struct Member {
    /// The file that holds it or reads it, from the side's folder. It is empty if the side is that file.
    pub file: PathBuf,
    /// What tells it from the others of its name in that file.
    pub identity: String,
    first: Part,
    others: Vec<Part>,
}

impl Side {
    pub fn read(input: &Input, request: &Request, plan_side: PlanSide) -> Self {
        let is_folder = request.load.system.is_folder(input.path());
        // In a folder, the variables of a spec come from whatever renders it.
        let options = DiscoverOptions {
            needs_variables: !is_folder,
            plan_side,
            skips_other_files: false,
            keeps_expressions: true,
        };
        let mut found = discover(std::slice::from_ref(input), request, options);
        let (documents, has_policies) = (found.documents.len(), may_have_policies(&found.documents, request));
        found.documents.append(&mut found.related);
        let kept: Vec<_> = found.documents.iter_mut().map(kept_from_inspection).collect();
        let inspections = inspect(found.documents, request, Purpose::Compare).into_iter().zip(kept).enumerate();
        let part =
            |(index, (inspection, (holder, content)))| Part::new(inspection, holder, content, index >= documents);
        Self {
            parts: parallel::map(inspections.collect(), part),
            fleet_members: found.members,
            searched: found.searched,
            has_plan: found.has_plan,
            policy_findings: if has_policies {
                policies::findings(input, request, plan_side)
            } else {
                Report::default()
            },
            ..Self::absent(input, request, is_folder)
        }
    }

    /// A side on which the file or the folder does not exist.
    pub fn absent(input: &Input, request: &Request, is_folder: bool) -> Self {
        let (system, input) = (Arc::clone(&request.load.system), input.path().to_owned());
        let files = Files { system, input, is_folder, changed: Vec::new() };
        let (parts, fleet_members, searched, policy_findings) = Default::default();
        Self { files, parts, fleet_members, searched, has_plan: false, policy_findings }
    }

    pub fn is_folder(&self) -> bool {
        self.files.is_folder
    }

    pub fn set_changed_files(&mut self, changed: Vec<PathBuf>) {
        self.files.changed = changed;
    }

    /// Whether it is a spec or a fleet that the user has named.
    pub fn is_spec(&self) -> bool {
        !self.is_folder() && self.parts.iter().any(|part| matches!(part.host, HostFormat::Spec | HostFormat::Fleet))
    }

    /// Whether it is a named file in which nothing was found that could be user data.
    pub(super) fn has_no_user_data(&self) -> bool {
        let says_so = |part: &Part| match &part.content {
            PartContent::UserData(versions) => {
                versions.iter().any(|it| it.unchecked.as_ref().is_some_and(|it| it.is(Code::WrongFormat)))
                    && part.target.os.is_none()
            }
            _ => part.report.findings().iter().any(|finding| finding.is(Code::NoUserData)),
        };
        !self.is_folder() && self.parts.iter().filter(|part| !part.is_related).all(says_so)
    }

    /// Whether it is a named file that cannot be read far enough to be compared.
    pub fn is_unreadable(&self) -> bool {
        let is_unread = |part: &Part| match &part.content {
            PartContent::Unknown => part.report.findings().iter().any(Finding::is_error),
            PartContent::UserData(versions) => !part.report.passed() && !FinishedValues::default().add(versions),
            PartContent::Spec(_) | PartContent::Empty => false,
        };
        match self.is_spec() {
            true => self.parts.iter().any(is_unread),
            false => !self.is_folder() && !self.has_no_user_data() && self.parts.iter().all(is_unread),
        }
    }

    pub fn report(&self) -> Report {
        Report::joined(self.parts.iter().map(|part| &part.report))
    }
}

/// `inspect` consumes a document, and the comparison needs these parts of it too.
fn kept_from_inspection(document: &mut Document) -> (Holder, Result<SpecInputs, PartContent>) {
    let content = match &document.content {
        Content::Spec(jobs) => Ok(SpecInputs::of(jobs)),
        Content::Member(member) => Ok(SpecInputs::of_member(member)),
        Content::UserData(versions) => Err(PartContent::UserData(versions.clone())),
        Content::Empty => Err(PartContent::Empty),
        Content::Unknown => Err(PartContent::Unknown),
    };
    (std::mem::take(&mut document.holder), content)
}

impl Files {
    /// A file that is too large, or is no text, has none.
    pub fn text(&self, path: &Path) -> Option<String> {
        read_text(&*self.system, path)
    }

    /// The documents of a file of YAML or JSON, if it can be parsed.
    pub fn documents(&self, path: &Path) -> Option<Vec<Node>> {
        yaml::read::documents(SourceFile::new("", self.text(path)?)).ok()
    }

    /// The changed files that are at the real path `place`, or beneath it.
    pub fn changed_beneath<'a>(&'a self, place: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let first = self.changed.partition_point(|path| path.as_path() < place);
        self.changed.iter().skip(first).take_while(move |path| path.starts_with(place))
    }

    /// The name that `path` has on both sides.
    pub fn label(&self, path: &Path) -> String {
        let folder = if self.is_folder { &self.input } else { self.input.parent().unwrap_or(Path::new("")) };
        RealPath::of(folder).path_to(&RealPath::of(path))
    }

    /// The path of a member's [`Member::file`].
    pub fn path_of(&self, file: &Path) -> PathBuf {
        match self.input.strip_prefix(".").unwrap_or(&self.input) {
            _ if !self.is_folder => self.input.clone(),
            folder => folder.join(file),
        }
    }

    pub(super) fn inside(&self, name: &str) -> PathBuf {
        let (path, folder) = (Path::new(name), self.input.strip_prefix(".").unwrap_or(&self.input));
        if self.is_folder { path.strip_prefix(folder).unwrap_or(path).to_owned() } else { PathBuf::new() }
    }
}

impl Part {
    fn new(
        mut inspection: Inspection,
        holder: Holder,
        content: Result<SpecInputs, PartContent>,
        is_related: bool,
    ) -> Self {
        let content = match content {
            Ok(inputs) => {
                SpecOutput::new(&mut inspection, inputs).map_or(PartContent::Unknown, |it| PartContent::Spec(it.into()))
            }
            Err(content) => content,
        };
        if let Some(reason) = inspection.unchecked.take() {
            inspection.findings.push(reason);
        }
        inspection.findings.retain(|finding| finding.severity() > Severity::Note && !is_related);
        let (entry, node) = (inspection.entry.clone(), inspection.nodes.drain(..).next());
        Self {
            origin: entry.origin,
            line: entry.line,
            host: entry.host,
            name: entry.name,
            target: entry.target,
            content,
            holder,
            terraform: None,
            is_related,
            report: inspection.into_report(),
            node: Mutex::new(node),
            real_paths: Default::default(),
        }
    }

    pub fn is_known(&self) -> bool {
        matches!(self.content, PartContent::UserData(_))
    }

    pub fn places(&self) -> impl Iterator<Item = &TreePlace> {
        self.holder.places.iter().chain(&self.terraform)
    }

    /// The places whose owners say something about its nodes. Terraform around a manifest only applies that.
    pub fn owner_places(&self) -> Vec<TreePlace> {
        let is_wrapper = |place: &&TreePlace| {
            !self.holder.places.is_empty() && matches!(Owner::of(place).kind, OwnerKind::Other | OwnerKind::Module)
        };
        self.holder.places.iter().chain(self.terraform.iter().filter(|place| !is_wrapper(place))).cloned().collect()
    }

    /// Whether it is the file at the real path `file`, or is held by the value at `offset` of that file.
    pub fn is_at(&self, file: &Path, offset: Option<usize>) -> bool {
        match (offset, &self.real_paths) {
            (None, (own, _)) => own == file,
            (Some(offset), (_, held)) => {
                held.as_ref().is_some_and(|(own, extent)| own == file && extent.contains(&offset))
            }
        }
    }

    /// One part for each node group that this one stands for, or else itself.
    fn into_groups(self, reader: &ContextReader<'_>) -> Vec<Self> {
        let list = self.terraform.as_ref().filter(|_| matches!(self.content, PartContent::Unknown));
        let Some(groups) = list.and_then(|list| reader.groups_in_locals(list)) else { return vec![self] };
        let part = |(name, place): (String, TreePlace)| {
            let owner = Owner::of(&place);
            let keys = owner.table().table();
            let is_empty = keys.is_some_and(|it| it.keys().all(|key| !key.is_empty() && !names_user_data(key)));
            Self {
                origin: self.origin.clone(),
                name: Some(format!("{}: {name}", owner.block().0)),
                target: self.target.clone(),
                content: if is_empty { PartContent::Empty } else { PartContent::Unknown },
                holder: Holder::default(),
                terraform: Some(place.clone()),
                report: self.report.clone(),
                node: Mutex::new(None),
                real_paths: Default::default(),
                ..self
            }
        };
        groups.into_iter().map(part).collect()
    }

    /// The file that holds it or reads it.
    fn holding_origin(&self) -> &Origin {
        self.holder.call.as_ref().unwrap_or(&self.origin)
    }
}

impl Member {
    /// Joins the parts that have one owner.
    pub fn group(parts: Vec<Part>, reader: &ContextReader<'_>) -> Vec<Self> {
        let files = reader.files;
        let locate = |mut part: Part| {
            if part.host == HostFormat::Hcl || part.holder.call.is_some() {
                part.terraform = reader.terraform_place(part.holding_origin());
            }
            part.into_groups(reader)
        };
        let identify = |mut part: Part| {
            let real = |origin: &Origin| files.system.identity(Path::new(origin.file_name()));
            let held = part.terraform.as_ref().map(|place| &Owner::of(place).holder().origin).map(|value| {
                let start = value.offset().unwrap_or_default();
                (real(value), start..start + value.expose_spelling().len())
            });
            part.real_paths = (if part.host == HostFormat::Fleet { PathBuf::new() } else { real(&part.origin) }, held);
            let places = part.terraform.iter().chain(part.holder.places.first());
            let identity = places.map(|place| Owner::of(place).identity()).collect::<Vec<_>>().join(" ");
            ((files.inside(part.holding_origin().file_name()), part.name.clone(), identity), part)
        };
        let mut members: IndexMap<_, Self> = IndexMap::new();
        for (key, part) in parallel::map(parallel::map(parts, locate).into_iter().flatten().collect(), identify) {
            match members.get_mut(&key) {
                Some(member) => member.others.push(part),
                None => drop(
                    members.insert(key.clone(), Self { file: key.0, identity: key.2, first: part, others: Vec::new() }),
                ),
            }
        }
        members.into_values().collect()
    }

    /// What stands for `other` on a side that has no document for it.
    pub fn stand_in(other: &Self, file: &Path, content: PartContent, place: Option<TreePlace>) -> Self {
        let like = other.first();
        let (terraform, places) =
            if like.terraform.is_some() { (place, Vec::new()) } else { (None, Vec::from_iter(place)) };
        let first = Part {
            origin: Origin::named(file.with_slashes()),
            line: 1,
            host: like.host,
            name: like.name.clone(),
            target: like.target.clone(),
            content,
            holder: Holder { places, ..Holder::default() },
            terraform,
            is_related: true,
            report: Report::default(),
            node: Mutex::new(None),
            real_paths: Default::default(),
        };
        Self { file: other.file.clone(), identity: other.identity.clone(), first, others: Vec::new() }
    }

    pub fn first(&self) -> &Part {
        &self.first
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> + Clone {
        std::iter::once(&self.first).chain(&self.others)
    }

    /// Whether it has no entry in what `check` lists.
    pub fn is_related(&self) -> bool {
        self.parts().all(|part| part.is_related)
    }

    /// Whether nothing of its user data is known.
    pub fn is_opaque(&self) -> bool {
        self.parts().all(|part| matches!(part.content, PartContent::Unknown))
    }

    /// Whether it stands for a whole file that cannot be parsed.
    pub fn is_unreadable_file(&self) -> bool {
        self.first.name.is_none() && self.is_unreadable_side()
    }

    /// Whether neither its user data nor its place is known.
    pub fn is_unreadable_side(&self) -> bool {
        self.is_opaque() && self.first.places().next().is_none()
    }

    pub fn is_sensitive(&self) -> bool {
        self.parts().any(|part| part.origin.is_in_secret_file())
    }

    pub fn spec(&self) -> Option<&SpecOutput> {
        if let PartContent::Spec(output) = &self.first.content { Some(output) } else { None }
    }

    pub fn owner_kind(&self) -> Option<OwnerKind> {
        self.first.places().next().map(|place| Owner::of(place).kind)
    }

    pub fn report(&self) -> Report {
        Report::joined(self.parts().map(|part| &part.report))
    }
}
