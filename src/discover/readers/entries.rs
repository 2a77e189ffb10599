//! Adds what the readers find to the list of documents.

use super::{DocumentKey, Finder};
use crate::base::limits::VERSIONS;
use crate::discover::context::DocumentContext;
use crate::discover::recognise::Evidence;
use crate::discover::{Body, Content, Document, HostFormat, Recipient, UserData};
use crate::document::TextFormat;
use crate::report::{Code, Finding};
use crate::source::Origin;

impl Finder<'_> {
    pub(super) fn add(&mut self, body: Body, unchecked: Option<Finding>, origin: &Origin, context: &DocumentContext) {
        let start = match &body {
            Body::Text(file) => Origin::whole(file).at(0..0),
            Body::Settings(settings) => settings.origin.clone(),
        };
        let version = UserData::new(body, unchecked, context);
        let document = self.document_at(origin, context);
        document.add_findings(&context.findings);
        document.is_delivered |= context.evidence >= Evidence::Machine;
        match &mut document.content {
            Content::UserData(versions)
                if versions.len() >= VERSIONS || versions.iter().any(|it| it.is_same_as(&version)) => {}
            Content::UserData(versions) => versions.push(version),
            content => {
                (document.line, document.target) =
                    (start.position().map_or(1, |(line, _)| line), version.target.clone());
                *content = Content::UserData(vec![version]);
            }
        }
    }

    /// Says why a place is not checked, unless Terraform gives it only what is checked elsewhere.
    pub(super) fn add_unchecked(&mut self, reason: &str, origin: &Origin, context: &DocumentContext) {
        if self.is_covered(origin) {
            self.document_at(origin, context);
            return;
        }
        let context = self.evaluated(origin, context);
        let mut finding = not_checked_because(reason, origin);
        let is_refused = context.findings.iter().any(|other| other.is_at_place_of(&finding));
        finding.note_if(context.evidence < Evidence::Machine || is_refused);
        self.add_unknown(finding, &context);
    }

    /// Adds a document of which `finding` says why nothing is known.
    pub(super) fn add_unknown(&mut self, finding: Finding, context: &DocumentContext) {
        let document = self.document_at(&finding.origin().clone(), context);
        document.findings.push(finding);
        document.add_findings(&context.findings);
    }

    /// Adds a node group or a node class that has no user data.
    pub(super) fn add_empty(&mut self, origin: &Origin, context: &DocumentContext) {
        let context = self.evaluated(origin, context);
        let document = self.document_at(origin, &context);
        document.content = Content::Empty;
        document.add_findings(&context.findings);
    }

    pub(super) fn key_of(&self, origin: &Origin) -> DocumentKey {
        (self.scope, origin.file_name().to_owned(), origin.host_offset())
    }

    /// The document at `origin`. All versions of a template give the same one.
    pub(super) fn document_at(&mut self, origin: &Origin, context: &DocumentContext) -> &mut Document {
        let host = match self.host {
            HostFormat::Yaml | HostFormat::Shell if !origin.file().is_embedded() && origin.offset().is_none() => {
                HostFormat::UserData
            }
            HostFormat::Yaml if origin.host_offset().is_none() => HostFormat::UserData,
            HostFormat::Yaml | HostFormat::UserData if origin.host_offset().is_some() => {
                context.host.unwrap_or(HostFormat::Yaml)
            }
            other => other,
        };
        (self.additions, self.latest) = (self.additions + 1, self.key_of(origin));
        let new = || Document::new(Content::Unknown, origin, host, context);
        let document = self.documents.entry(self.latest.clone()).or_insert_with(new);
        document.holder.add(&self.holder);
        Recipient::add_all(&mut document.recipients, &context.recipients);
        document
    }

    /// Adds a place that decides what nodes get, and has no user data of its own.
    pub(super) fn add_related(&mut self, origin: &Origin, context: &DocumentContext) {
        let mut document = Document::new(Content::Empty, origin, self.host, context);
        document.holder.add(&self.holder);
        self.found.related.push(document);
    }
}

pub fn not_checked_because(reason: &str, origin: &Origin) -> Finding {
    Finding::new(Code::NotChecked, origin, format!("this user data is not checked: {reason}"))
}

/// Says that user data of this format is not checked.
pub fn not_checked(origin: &Origin, format: TextFormat) -> Finding {
    not_checked_because(&format!("it is {}", format.description()), origin)
}
