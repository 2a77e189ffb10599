//! Makes a spec of a call of bootdata's own Terraform module, as `terraform/main.tf` does when Terraform runs.
//!
//! If one argument is unknown, Terraform runs bootdata only during the apply. This finds the faults of the others before.

mod layer;

use std::path::PathBuf;
use std::sync::Arc;

use self::layer::{flag_of, is_unknown};
use super::context::DocumentContext;
use super::specs::load_versions_as_requested;
use super::terraform::{OwnCall, without_detours};
use super::{Content, Discovery, Document, HostFormat};
use crate::base::first_of;
use crate::document::Node;
use crate::document::toml::read::Parsed;
use crate::load::Input;
use crate::load::template::unknown;
use crate::model::{Expr, Target};
use crate::pipeline::members;
use crate::report::machine::DATA_LAYER;
use crate::report::{Code, Findings};
use crate::request::{Request, TerraformOptions};
use crate::source::Origin;

/// The arguments that are options, each with the name of its flag.
const OPTIONS: [(&str, &str); 9] = [
    ("os", "os"),
    ("variant", "variant"),
    ("os_version", "os-version"),
    ("via", "via"),
    ("form", "as"),
    ("strict", "strict"),
    ("region", "region"),
    ("role_arn", "role-arn"),
    ("allow", "allow"),
];
/// Without all of one of these, only the keys and the types of the rest can be judged.
#[rustfmt::skip]
const NEEDED_WHOLE: [&str; 15] = [
    "spec", "spec_text", "member", "base_dir", "with", "vars_files", "os", "mirrors", "mirror_fallback", "host_login",
    "registries", "trust", "proxy", "secrets", "settings",
];

struct CallReader<'a> {
    call: &'a OwnCall,
    flags: &'a Request,
    /// The folder from which its paths start.
    base: PathBuf,
    /// What its arguments say of the node.
    target: Target,
    findings: Findings,
}

pub fn read(call: &OwnCall, flags: &Request) -> Discovery {
    let base = call.root_folder.join(call.arguments.get("base_dir").and_then(Node::literal).unwrap_or_default());
    let mut reader = CallReader { call, flags, base, target: Target::default(), findings: Findings::default() };
    let (content, parts) = reader.load().unwrap_or((Content::Unknown, Vec::new()));
    let context =
        DocumentContext { name: Some(call.name.clone()), target: reader.target, ..DocumentContext::default() };
    let document = Document::new(content, &call.key, HostFormat::Spec, &context);
    Discovery {
        documents: vec![Document { findings: reader.findings.into_findings(), ..document }],
        parts,
        parts_of_documents: Vec::from_iter(call.spec_text.as_ref().map(Origin::whole)),
        ..Discovery::default()
    }
}

fn has_unknown(value: &Node<Expr>) -> bool {
    is_unknown(value) || value.children().any(|(_, inner)| has_unknown(inner))
}

impl<'a> CallReader<'a> {
    fn argument(&self, name: &str) -> Option<&'a Node<Expr>> {
        self.call.arguments.get(name).filter(|value| value.literal() != Some(""))
    }

    fn is_open(&self, name: &str) -> bool {
        self.call.open_arguments.iter().any(|open| open == name)
    }

    /// Without it, no path in the call can be followed.
    fn knows_base(&self) -> bool {
        !self.argument("base_dir").is_some_and(is_unknown)
    }

    fn files(&self, name: &str) -> Vec<Input> {
        let paths = self.argument(name).filter(|_| self.knows_base());
        let paths = paths.into_iter().flat_map(Node::items).filter_map(Node::literal);
        paths.map(|path| Input::file(without_detours(&self.base.join(path), &*self.flags.load.system))).collect()
    }

    /// Returns the spec, and the files that are checked as a part of it.
    fn load(&mut self) -> Option<(Content, Vec<PathBuf>)> {
        let is_whole = self.report_unknown_arguments();
        let mut request = self.request()?;
        self.target = request.target.clone();
        let root = layer::of(self.call, request.target.os, &mut self.findings);
        let layer = Parsed { root, parsed_completely: is_whole };
        request.load.layers.push(Input::parsed(self.base.join(DATA_LAYER), layer));
        let mut request = self.flags.clone().over(&request).for_files(&[self.call.key.file_name()]);
        request.load.variable_files.splice(0..0, self.files("vars_files"));
        request.load.variables = self.known_variables().chain(request.load.variables).collect();
        let lacks_variables = self.is_open("vars") || self.argument("vars").is_some_and(has_unknown) || !is_whole;
        request.load.template_version = lacks_variables.then_some(0);

        let member = self.argument("member");
        // A fleet is checked by itself too, so without the member's name only the layer is left to check.
        let file = self.files("spec").pop().filter(|_| !member.is_some_and(is_unknown));
        if let Some((fleet, member)) = file.as_ref().zip(member) {
            let name = member.literal()?;
            let mut of_fleet = Findings::default();
            let member = members::named(fleet, name, &member.origin, &request, &mut of_fleet);
            self.findings.absorb(of_fleet);
            let member = member?;
            let job = member.load();
            return Some((Content::Member(Box::new((member, job))), Vec::new()));
        }
        let text = self.call.spec_text.as_ref().map(|text| unknown::parse_with_holes(text, &mut self.findings));
        let input = match (&file, &text) {
            (Some(file), _) => file.clone(),
            (None, Some((_, parsed))) => Input::parsed(self.base.join("<spec_text>"), parsed.clone()),
            (None, None) => request.load.layers.remove(0),
        };
        let mut versions = load_versions_as_requested(&input, &request, !lacks_variables);
        for job in &mut versions {
            job.spec.unknown_values.files.extend(text.as_ref().map(|(text, _)| Arc::clone(text)));
            if file.is_none() {
                job.spec.root.origin = self.call.key.with_key_of(&job.spec.root.origin);
            }
        }
        // A spec of which only the keys are checked here stays a document of its own.
        let parts = if is_whole { versions.first()?.spec.files.clone() } else { Vec::new() };
        Some((Content::Spec(versions), parts))
    }

    /// Returns whether the spec can be read whole.
    fn report_unknown_arguments(&mut self) -> bool {
        let is_about_output =
            |name: &&str| !["source", "version", "program", "profile", "timeout", "role_arn"].contains(name);
        let arguments = self.call.arguments.entries().filter(|(name, _)| is_about_output(name));
        let unknown = Vec::from_iter(arguments.filter(|(name, value)| self.is_open(name) || has_unknown(value)));
        let lacks_structure = |(name, value): &(&str, &Node<Expr>)| {
            let is_table_of_tables =
                ["mirrors", "registries", "secrets", "settings", "with", "vars_files"].contains(name);
            let has_unknown_entry = value
                .children()
                .any(|(_, it)| matches!(it.text(), Some(Expr::Faulty)) || (value.list().is_some() && is_unknown(it)));
            let is_missing = if *name == "spec_text" { self.call.spec_text.is_none() } else { is_unknown(value) };
            NEEDED_WHOLE.contains(name)
                && (self.is_open(name) || is_missing || (is_table_of_tables && has_unknown_entry))
        };
        let is_whole = !unknown.iter().any(lacks_structure);
        if !unknown.is_empty() {
            let names = first_of(unknown.iter().map(|(name, _)| format!("`{name}`")), 4);
            let message = match is_whole {
                true => format!("what Terraform works out later for {names} is not checked"),
                false => format!("only the keys of this call are checked, because Terraform works out {names} later"),
            };
            self.findings.add(Code::NotChecked, &self.call.key, message);
        }
        is_whole
    }

    fn request(&mut self) -> Option<Request> {
        let mut request = Request::default();
        for (argument, flag) in OPTIONS {
            for value in self.call.arguments.get(argument).into_iter().flat_map(Node::items) {
                let text = value.literal().map(str::to_owned).or_else(|| Some(flag_of(value)?.to_string()));
                if let Some(Err(reason)) = text.filter(|text| !text.is_empty()).map(|text| request.set(flag, &text)) {
                    self.findings.add(Code::InvalidSpec, &value.origin, reason);
                }
            }
        }
        if self.argument("gzip").and_then(flag_of) == Some(true) {
            request.set("encode", "gzip+base64").ok()?;
        }
        let may_be_on = |name: &str| self.argument(name).is_some_and(|it| flag_of(it) != Some(false));
        let decides_logins = |name: &&str| self.argument(name).is_some_and(has_unknown);
        request.terraform = Some(TerraformOptions {
            allows_secrets: may_be_on("allow_secrets_in_state"),
            allows_proxy_login: may_be_on("allow_proxy_login_in_state"),
            part_count: self.argument("part_count").and_then(|count| count.integer()?.try_into().ok()),
            layer: (!["mirrors", "registries", "vars"].iter().any(decides_logins)).then(|| self.call.key.clone()),
        });
        let has = |name: &str| self.argument(name).is_some();
        // A value that is not known at all may be null.
        let is_set = |name: &str| self.argument(name).is_some_and(|it| !matches!(it.text(), Some(Expr::Faulty)));
        let faults = [
            (!has("via") && !has("member"), "this call needs `via`, unless it renders a `member` of a fleet"),
            (is_set("member") && !has("spec"), "`member` needs the path of its fleet in `spec`"),
            (is_set("spec") && is_set("spec_text"), "this call has both `spec` and `spec_text`"),
        ];
        for (_, message) in faults.into_iter().filter(|(is_faulty, _)| *is_faulty) {
            self.findings.add(Code::InvalidSpec, &self.call.key, message);
        }
        request.load.layers = self.files("with");
        for name in self.call.arguments.items_at("policy") {
            let Some(text) = name.literal().filter(|_| self.knows_base()) else { continue };
            request.add_policy(text, &self.base, Some(&name.origin), self.flags, &mut self.findings);
        }
        (!self.findings.has_errors()).then_some(request)
    }

    fn known_variables(&self) -> impl Iterator<Item = (String, serde_json::Value)> {
        let known = self.call.arguments.entries_at("vars").filter(|(_, value)| !has_unknown(value));
        known.filter_map(|(name, value)| {
            let plain = value.map(&mut |text, _| text.literal().unwrap_or_default().to_owned());
            Some((name.to_owned(), plain.as_json()?))
        })
    }
}
