//! Makes a spec of a call of bootdata's own Terraform module, as `terraform/main.tf` does when Terraform runs.
//!
//! If one argument is unknown, Terraform runs bootdata only during the apply. This finds the faults of the others before.

use std::path::PathBuf;
use std::sync::Arc;

use super::context::DocumentContext;
use super::terraform::{OwnCall, without_detours};
use super::{Content, Discovery, Document, HostFormat};
use crate::base::{choices, first_of};
use crate::document::toml::read::Parsed;
use crate::document::{Node, Value};
use crate::load::Input;
use crate::load::template::unknown;
use crate::model::{Expr, Os, Target};
use crate::pipeline::Job;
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
/// The arguments that are a map of values, each with the key that those values have in a mirror.
const OF_MIRRORS: [(&str, &str); 3] =
    [("mirrors", "endpoints"), ("mirror_fallback", "fallback"), ("host_login", "host-login")];
#[rustfmt::skip]
const REGISTRY_KEYS: [&str; 11] = [
    "ca", "login", "username", "password_from", "identity_token_from", "node_role", "plain_http", "skip_verify", "client_cert",
    "client_key", "proxy",
];
const FLAGS: [&str; 4] = ["node_role", "plain_http", "skip_verify", "proxy"];
const PROXY_KEYS: [&str; 6] = ["url", "login", "username", "password_from", "ca", "no_proxy"];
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

fn is_unknown(value: &Node<Expr>) -> bool {
    value.text().is_some_and(|text| text.literal().is_none())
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

    fn files(&self, name: &str) -> Vec<Input> {
        let paths = self.argument(name).into_iter().flat_map(Node::items).filter_map(Node::literal);
        paths.map(|path| Input::file(without_detours(&self.base.join(path), &*self.flags.load.system))).collect()
    }

    /// Returns the spec, and the files that are checked as a part of it.
    fn load(&mut self) -> Option<(Content, Vec<PathBuf>)> {
        let is_whole = self.report_unknown_arguments();
        let mut request = self.request()?;
        self.target = request.target.clone();
        let layer = Parsed { root: self.layer(request.target.os), parsed_completely: is_whole };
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
        let load = |version: usize| {
            let mut options = request.options();
            options.load.template_version = lacks_variables.then_some(version);
            let mut job = Job::load(&input, &options);
            job.spec.unknown_values.files.extend(text.as_ref().map(|(text, _)| Arc::clone(text)));
            if file.is_none() {
                job.spec.root.origin = self.call.key.with_key_of(&job.spec.root.origin);
            }
            job
        };
        let first = load(0);
        // A spec of which only the keys are checked here stays a document of its own.
        let parts = if is_whole { first.spec.files.clone() } else { Vec::new() };
        let count = first.spec.unknown_values.versions;
        Some((Content::Spec(std::iter::once(first).chain((1..count).map(load)).collect()), parts))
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
            let Some(text) = name.literal() else { continue };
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

    /// The topmost layer, in which each value has its place in the call.
    fn layer(&mut self, os: Option<Os>) -> Node<Expr> {
        let (arguments, mut layer) = (&self.call.arguments, Node::new_table([], &self.call.key));
        let mut add =
            |path: &[&str], value: Option<Node<Expr>>| value.into_iter().for_each(|it| layer.merge(it.under(path)));
        add(&["target", "fallback"], arguments.get("fallback").map(as_flag));
        add(&["target", "pause-image"], arguments.get("pause_image").cloned());
        for (argument, key) in OF_MIRRORS {
            for (registry, value) in arguments.entries_at(argument) {
                add(&["mirrors", registry, key], Some(as_flag(value)));
            }
        }
        for (host, entry) in arguments.entries_at("registries") {
            add(&["registries", host], as_table_of_spec(entry, &REGISTRY_KEYS, &mut self.findings));
        }
        add(&["proxy"], arguments.get("proxy").and_then(|it| as_table_of_spec(it, &PROXY_KEYS, &mut self.findings)));
        let has_unknown_os = arguments.get("os").is_some_and(is_unknown);
        let own_table = (!has_unknown_os).then_some(("settings", os.unwrap_or(Os::Bottlerocket).table()));
        for (argument, table) in [("trust", "trust"), ("secrets", "secrets")].into_iter().chain(own_table) {
            add(&[table], arguments.get(argument).filter(|it| !is_unknown(it)).cloned());
        }
        with_keys(&mut layer, &Origin::named(""));
        layer
    }
}

/// Terraform converts between a boolean and its name.
fn flag_of(value: &Node<Expr>) -> Option<bool> {
    if let Value::Bool(flag) = value.value { Some(flag) } else { value.literal()?.parse().ok() }
}

fn as_flag(value: &Node<Expr>) -> Node<Expr> {
    flag_of(value).map_or_else(|| value.clone(), |flag| Node::new_flag(flag, &value.origin))
}

/// A host or the proxy. The module spells the keys with `_`, and names the source of a password directly.
fn as_table_of_spec(object: &Node<Expr>, keys: &[&str], findings: &mut Findings) -> Option<Node<Expr>> {
    let mut table = Node::new_table([], &object.origin);
    for (key, value) in object.table()? {
        let (name, value) = match (key.strip_suffix("_from"), flag_of(value)) {
            _ if !keys.contains(&key.as_str()) => {
                findings
                    .add(Code::UnknownKey, &value.origin, format!("the module takes no `{key}` here"))
                    .hint(choices(key, keys));
                continue;
            }
            (_, Some(flag)) if FLAGS.contains(&key.as_str()) => (key.as_str(), Node::new_flag(flag, &value.origin)),
            (source, _) if is_unknown(value) && !["url", "username"].contains(&key.as_str()) => {
                (source.unwrap_or(key), Node::new_text(Expr::Faulty, &value.origin))
            }
            (Some(name), _) => (name, value.clone().under(&["from"])),
            (None, _) if let Some(number) = value.integer() => {
                (key.as_str(), Node::new_text(&*number.to_string(), &value.origin))
            }
            (None, _) => (key.as_str(), value.clone()),
        };
        table.set(&name.replace('_', "-"), value);
    }
    Some(table)
}

/// Gives each value the key that it has in a spec, by which findings name it and `allow` accepts it.
fn with_keys(node: &mut Node<Expr>, key: &Origin) {
    node.origin = node.origin.with_key_of(key);
    match &mut node.value {
        Value::Table(table) => table.iter_mut().for_each(|(name, inner)| with_keys(inner, &key.child(name))),
        // What was not worked out gets no finding, also where only a plain string may stand.
        Value::Text(text @ Expr::Unknown(_)) => *text = Expr::Faulty,
        Value::List(items) => items.iter_mut().enumerate().for_each(|(index, item)| with_keys(item, &key.item(index))),
        _ => {}
    }
}
