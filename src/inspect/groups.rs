//! Sorts documents into the node groups that get them, and judges each group by its policies.
//!
//! A document is a text. Terraform may give one text to several groups, and a group may get several texts, either as the
//! parts of a MIME message or as the branches of a condition.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::versions::name_setters;
use super::{DocumentEntry, Inspection};
use crate::base::parallel;
use crate::discover::{Choice, GapKind, HostFormat, Recipient};
use crate::model::Target;
use crate::pipeline::policy::group_of_spec;
use crate::policy::{NodeGroup, Outcome, judge};
use crate::request::Request;
use crate::source::Origin;

/// One row of the evidence.
pub struct JudgedGroup {
    pub name: String,
    pub origin: Origin,
    pub target: Target,
    /// Each outcome, and whether its finding is accepted.
    pub outcomes: Vec<(Outcome, bool)>,
}

/// One document of a group: its index, and how Terraform gives it to that group.
type Share<'a> = (usize, Option<&'a Recipient>);

/// Adds the findings of each group to its first document. It returns no group if no policy applies to any.
pub fn judge_all(inspections: &mut [Inspection], request: &Request) -> Vec<JudgedGroup> {
    let documents = &*inspections;
    let results = parallel::map(sorted(documents), |shares| (shares[0].0, judge_group(&shares, documents, request)));
    let mut groups = Vec::new();
    for (index, mut group) in results {
        let findings = &mut inspections[index].findings;
        for (outcome, _) in &mut group.outcomes {
            outcome.detail = findings.concealed.mask(&outcome.detail);
            outcome.findings.drain(..).for_each(|finding| findings.push(finding));
        }
        groups.push(group);
    }
    if groups.iter().all(|group| group.outcomes.is_empty()) { Vec::new() } else { groups }
}

/// The gaps come last in `documents`, since each depends on whether a document has its group.
fn sorted(documents: &[Inspection]) -> Vec<Vec<Share<'_>>> {
    let (mut groups, mut known) = (Vec::<Vec<Share<'_>>>::new(), IndexMap::new());
    let mut with_documents = HashSet::new();
    for (index, Inspection { entry, source, .. }) in documents.iter().enumerate() {
        let Some(source) = source else { continue };
        let recipients = source.recipients.iter().map(|it| (Some(it.identity()), Some(it)));
        // Each command of a group of eksctl is a document, and so is each argument of a group that is not evaluated.
        let is_group =
            |name: &&str| entry.host == HostFormat::Eksctl || (entry.host == HostFormat::Hcl && name.contains(": "));
        let own = (entry.name.as_deref().filter(is_group).map(|name| (name, entry.origin.file_name(), None)), None);
        for (identity, recipient) in recipients.chain(source.recipients.is_empty().then_some(own)) {
            let has_documents = identity.is_some() && with_documents.contains(&identity);
            if source.gap.is_some_and(|gap| has_documents != (gap == GapKind::UnknownText)) {
                continue;
            }
            with_documents.extend(source.gap.is_none().then_some(identity));
            let position = identity.map_or(groups.len(), |identity| *known.entry(identity).or_insert(groups.len()));
            match groups.get_mut(position) {
                Some(shares) => shares.push((index, recipient)),
                None => groups.push(vec![(index, recipient)]),
            }
        }
    }
    groups
}

fn judge_group(shares: &[Share<'_>], documents: &[Inspection], request: &Request) -> JudgedGroup {
    let (first, mut group) = (&documents[shares[0].0], node_group(shares, documents));
    let name = group.label.clone().unwrap_or_else(|| first.entry.label().to_owned());
    let configured;
    let options = match first.source.as_ref().and_then(|source| source.spec.as_ref()) {
        Some((spec, member)) => {
            // A call of our Terraform module is in another file than its spec.
            let files = group.files;
            group = group_of_spec(spec, member.as_ref(), group.parts.concat());
            group.files.extend(files);
            &first.options
        }
        None => {
            configured = request.for_files(&group.files).into_options();
            &configured
        }
    };
    let shares_values = shares.iter().any(|(_, recipient)| recipient.is_some_and(|it| it.shares_values));
    let settle = |mut outcome: Outcome| {
        let is_accepted = outcome.findings.first().is_some_and(|finding| options.acceptance.allows(finding));
        if is_accepted {
            outcome.findings.clear();
        }
        if shares_values {
            // The places of the values would be those of another group, so this one is named in their stead.
            outcome
                .findings
                .iter_mut()
                .filter(|_| outcome.place.is_some())
                .for_each(|it| it.append(&format!(" (for `{name}`)")));
        } else {
            outcome.findings.iter_mut().for_each(name_setters);
            outcome.place = outcome.place.map(|place| place.in_filled_text().unwrap_or(place));
        }
        (outcome, is_accepted)
    };
    let outcomes = judge(&options.policies, &group).into_iter().map(settle).collect();
    JudgedGroup { name, origin: group.origin, target: first.entry.target.clone(), outcomes }
}

fn node_group<'a>(shares: &[Share<'_>], documents: &'a [Inspection]) -> NodeGroup<'a> {
    let (DocumentEntry { origin, name, .. }, recipient) = (&documents[shares[0].0].entry, shares[0].1);
    let files = recipient.iter().flat_map(|it| it.callers.iter().cloned().chain([it.origin.file_name().into()]));
    let mut group = NodeGroup {
        origin: recipient.map_or(origin, |it| &it.origin).clone(),
        label: recipient.map(Recipient::label).or(name.clone()),
        names: recipient.map(|it| it.name.clone()).into_iter().collect(),
        files: files.collect(),
        parts: Vec::new(),
        is_node: false,
    };
    let mut branches = Vec::new();
    for (index, recipient) in shares {
        let Inspection { entry, source: Some(source), .. } = &documents[*index] else { continue };
        let choice = recipient.map_or(Choice::Certain, |it| it.choice);
        let absent = source.without_it.iter().filter(|_| source.may_be_absent || choice == Choice::OrNothing);
        let nodes = source.nodes.iter().chain(absent);
        match choice {
            Choice::Certain => group.parts.push(nodes.collect()),
            Choice::AmongTexts | Choice::OrNothing => branches.extend(nodes),
        }
        group.names.extend(entry.name.clone());
        group.files.extend(source.files.iter().cloned());
        group.is_node |= source.is_node;
    }
    group.parts.extend((!branches.is_empty()).then_some(branches));
    // A pattern may name a group without the module that has it.
    let short_names = Vec::from_iter(group.names.iter().filter_map(|name| Some(name.rsplit_once(": ")?.1.to_owned())));
    group.names.extend(short_names);
    group
}
