//! All that decides what a member's nodes get, beside the values of its user data.
//!
//! That is what its owner says of the image, the version and the kubelet, the logic of its templates, and whatever their
//! expressions refer to. A member is the same only if all of this is.

mod facts;
mod groups;
mod hcl;
mod kustomize;
mod modules;
mod owner;
mod rollout;
mod stack;
mod templates;
mod terraform;
mod usage;
mod variables;

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use self::hcl::EXPRESSION;
use self::kustomize::Kustomizations;
use self::modules::{Modules, Scope};
pub use self::owner::{Owner, OwnerKind, names_user_data};
pub use self::rollout::Rollout;
use self::stack::follow_stack;
use self::templates::Templates;
use self::terraform::Follower;
use self::usage::Usage;
use self::variables::Variables;
use super::keys::{self, visit_leaves};
use super::side::{Files, Member, Part, PartContent};
use super::values::{Effect, Entry, Stage, Values, Visibility};
use crate::base::digest::sha256;
use crate::base::limits::FILE_BYTES;
use crate::base::{outline, pattern};
use crate::discover::{HostFormat, TreePlace};
use crate::document::{Node, Value, yaml};
use crate::source::{Origin, holes};

/// The key of the entry that stands for a file which cannot be parsed.
const WHOLE_FILE: &str = "the file";

pub struct Context {
    pub values: Values,
    /// It is `None` if the member has no owner that says.
    pub rollout: Option<Rollout>,
    pub has_gzip_call: bool,
    /// The indices of the documents that it takes its user data from.
    pub documents: Vec<usize>,
}

/// Reads the contexts of one side.
pub struct ContextReader<'a> {
    pub files: &'a Files,
    modules: Modules<'a>,
    variables: Variables<'a>,
    kustomizations: Kustomizations<'a>,
    /// The name of each changed link, and its real target.
    links: OnceLock<Vec<(String, PathBuf)>>,
}

impl<'a> ContextReader<'a> {
    pub fn new(files: &'a Files) -> Self {
        Self {
            files,
            modules: Modules::new(files),
            variables: Variables::new(files),
            kustomizations: Kustomizations::new(files),
            links: OnceLock::new(),
        }
    }

    /// The value of Terraform at `origin`, which is in a `.tf` file or in a text that was taken out of one.
    pub fn terraform_place(&self, origin: &Origin) -> Option<TreePlace> {
        self.modules.scope_of(origin.file().host()).own_file?.place_at(origin.host_offset()?)
    }

    /// The name and the place of each node group, if the value at `list` takes them from locals.
    pub fn groups_in_locals(&self, list: &TreePlace) -> Option<Vec<(String, TreePlace)>> {
        let scope = self.modules.scope_of(list.root.origin.file());
        let only = |name: &str| <[Node; 1]>::try_from(self.modules.definitions(&scope, name)).ok().map(|[it]| it);
        groups::written_out(list, &only)
    }

    /// Looks in the file at `path` for the owner of a document that the other side has. Returns its place, or that of the
    /// value that held the document if this side has one too.
    pub fn find_owner(&self, other: &Owner<'_>, path: &Path, is_terraform: bool) -> Option<(TreePlace, bool)> {
        let roots: Vec<Arc<Node>> = match is_terraform {
            true => Vec::from_iter(self.modules.file(path)?.tree().cloned()),
            false => self.files.documents(path)?.into_iter().map(Arc::new).collect(),
        };
        let names = |root: &Node| ["kind", "metadata.name"].map(|key| root.expose_at(key).map(str::to_owned));
        let root = TreePlace::of_root(roots.into_iter().find(|root| names(root) == names(other.root()))?);
        let [to_owner, to_holder] = other.paths();
        match owner::find(root.clone(), to_holder).filter(|_| to_holder != to_owner) {
            Some(place) => Some((place, true)),
            // The outermost keys of Terraform own nothing.
            None => owner::find(root, to_owner).filter(|_| !is_terraform || !to_owner.is_empty()).map(|it| (it, false)),
        }
    }

    /// Adds to `values` what may fill the `templates` of a spec, and the links to it.
    pub fn around_spec(&self, member: &Member, templates: &[PathBuf], mut values: Values) -> Context {
        for (path, text) in templates.iter().filter_map(|path| Some((path, self.files.text(path)?))) {
            self.variables.follow(path, Usage::of_tags(&text), &mut values);
        }
        self.add_links(member, &mut values);
        Context { values, rollout: None, has_gzip_call: false, documents: Vec::new() }
    }

    /// Adds each changed link that leads to the member's file, since whatever reads the link then gets other user data.
    fn add_links(&self, member: &Member, values: &mut Values) {
        let links = self.links.get_or_init(|| {
            let targets = self.files.changed.iter().map(|path| (path, self.files.system.identity(path)));
            let label = |link: &Path| {
                let folder = self.files.label(link.parent().unwrap_or(link));
                format!("the link {} in {folder}", link.file_name().unwrap_or_default().display())
            };
            targets.filter(|(path, target)| *path != target).map(|(link, target)| (label(link), target)).collect()
        });
        for (link, target) in links {
            values.consulted.insert(link.clone());
            if self.files.system.identity(Path::new(member.first().origin.file_name())).starts_with(target) {
                let entry = Entry::of_text("it leads here", Effect::Uncertain, Visibility::Shown);
                values.insert(link.clone(), Entry { setter: Some(link.clone()), ..entry });
            }
        }
    }

    /// `settings` and `outlines` are the member's own values and texts, and `documents` all members of its side.
    pub fn read(&self, member: &Member, settings: &Values, outlines: &[String], documents: &[Member]) -> Context {
        let (mut values, mut templates, mut rollouts) = (Values::default(), Templates::default(), Vec::new());
        let known = member.parts().filter(|part| part.is_known());
        let holders: Vec<&Node> = known.flat_map(Part::places).map(|place| Owner::of(place).holder()).collect();
        let scope =
            member.parts().find_map(|part| Some(self.modules.scope_of(part.terraform.as_ref()?.root.origin.file())));
        let (reached, takes_documents) = (RefCell::new(Vec::new()), member.is_related() || member.is_opaque());
        let is_document = |file: &str, value: Option<&Node>| {
            if value.is_some() && !takes_documents {
                return false;
            }
            let file = self.files.system.identity(Path::new(file));
            let has = |other: &Member| {
                other.parts().any(|part| part.is_at(&file, value.map(|it| it.origin.offset().unwrap_or_default())))
            };
            let is_source =
                |other: &Member| !other.is_related() && (member.is_related() || other.first().is_known()) && has(other);
            let index = documents.iter().position(|other| takes_documents && is_source(other));
            reached.borrow_mut().extend(index);
            index.is_some() || (value.is_none() && has(member))
        };
        let is_compared_apart = |node: &Node| {
            holders.iter().any(|holder| std::ptr::eq(*holder, node))
                || (member.is_opaque() && scope.is_some() && is_document(node.origin.file_name(), Some(node)))
        };
        for part in member.parts() {
            templates.add_part(part);
            for owner in part.owner_places().iter().map(Owner::of) {
                facts::add(&owner, &is_compared_apart, &mut values);
                templates.add_functions(&owner);
                rollouts.extend(Rollout::of_owner(&owner, &|kind| match &scope {
                    Some(scope) => self.modules.blocks(scope, kind),
                    None => neighbours(owner.root(), kind),
                }));
            }
            if let Some(place) = part.terraform.as_ref().filter(|_| part.is_known() || !part.holder.places.is_empty()) {
                templates.add_expression(Owner::of(place).holder(), part);
            }
            if matches!(part.content, PartContent::Unknown) && part.places().next().is_none() {
                let entry = Entry::of_text(
                    &self.digest(Path::new(part.origin.file_name())),
                    Effect::Uncertain,
                    Visibility::Withheld,
                );
                values.insert(WHOLE_FILE.to_owned(), entry);
            }
        }
        let has_gzip_call = templates.has_gzip_call;
        templates.finish(outlines, &mut values);

        let mut usages: Vec<Usage> = [settings, &values]
            .iter()
            .flat_map(|it| &it.entries)
            .flat_map(|(key, it)| Usage::all_in(key, it))
            .collect();
        let in_texts = outlines.iter().flat_map(|text| outline::expressions(text));
        usages.extend(in_texts.map(|expression| Usage {
            expression,
            is_path: false,
            effect: Effect::Replaces,
            visibility: Visibility::Withheld,
        }));
        match scope.as_ref().zip(member.parts().find_map(|part| part.terraform.as_ref())) {
            Some((scope, place)) => self.follow_terraform(member, scope, place, usages, &is_document, &mut values),
            None => self.follow_outside_hcl(member.first(), usages, &mut values),
        }
        self.add_links(member, &mut values);
        let rollout = (!rollouts.is_empty()).then(|| Rollout::of_all(rollouts));
        Context { values, rollout, has_gzip_call, documents: reached.into_inner() }
    }

    fn follow_outside_hcl(&self, part: &Part, mut usages: Vec<Usage>, values: &mut Values) {
        let path = Path::new(part.origin.file_name());
        match part.owner_places().first().map(Owner::of).filter(|it| it.kind == OwnerKind::CloudFormation) {
            Some(owner) => self.variables.follow(path, follow_stack(owner.root(), usages, values), values),
            None if part.host == HostFormat::TerraformPlan => {}
            None if part.origin.file_name().ends_with(".tf.json") => {
                // The expressions are spelt as they are inside a string of JSON.
                usages.iter_mut().for_each(|usage| usage.expression = usage.expression.replace("\\\"", "\""));
                let scope = self.modules.scope_of(part.origin.file().host());
                let no_block = Node::new_table([], &part.origin);
                Follower::new(&self.modules, values, &scope, &no_block, &|_, _| false).follow(&scope, &usages);
            }
            None => self.variables.follow(path, usages, values),
        }
        if let Some(manifest) = part.holder.places.first() {
            self.kustomizations.add(path, &manifest.root, values);
        }
    }

    fn follow_terraform(
        &self,
        member: &Member,
        scope: &Scope,
        place: &TreePlace,
        mut usages: Vec<Usage>,
        is_document: &dyn Fn(&str, Option<&Node>) -> bool,
        values: &mut Values,
    ) {
        let mut found = Values::default();
        for (part, owner) in member.parts().filter_map(|part| Some((part, Owner::of(part.terraform.as_ref()?)))) {
            // An expression above the owner, such as a `for`, has the names that the owner's values use.
            for (key, table) in &owner.steps[..owner.steps.len() - 1] {
                if let Some(expression) = table.get(EXPRESSION).filter(|_| !key.ends_with("node_groups")) {
                    let entry = Entry::new(expression.clone(), Effect::Uncertain, Visibility::Withheld);
                    found.insert(format!("the expression of {key}"), entry.at(Stage::IfValuesAreEqual));
                }
            }
            if part.holder.call.is_some() || owner.block().0.contains("template_file.") {
                let arguments = owner.holder().entries().chain(owner.block().1.entries_at("vars"));
                add_arguments(arguments, &usages, &mut found);
            }
        }
        usages.extend(found.entries.iter().flat_map(|(key, entry)| Usage::all_in(key, entry)));
        values.consulted.extend(found.consulted);
        found.entries.into_iter().for_each(|(key, entry)| values.insert(key, entry));
        let (name, block) = Owner::of(place).block();
        let mut follower = Follower::new(&self.modules, values, scope, block, is_document);
        follower.add_block(scope, name);
        follower.follow(scope, &usages);
    }

    /// Stands for a file that cannot be parsed, and for all files that it names in quotes, such as the layers of a spec.
    /// It is compared, and never shown.
    fn digest(&self, path: &Path) -> String {
        let (mut pending, mut seen, mut digests) = (vec![path.to_owned()], HashSet::new(), String::new());
        while let Some(path) = pending.pop() {
            let mut bytes = Vec::new();
            let read = |file: Box<dyn Read>| file.take(16 * FILE_BYTES as u64).read_to_end(&mut bytes).is_ok();
            if self.files.system.open(&path).is_ok_and(read) && seen.insert(self.files.system.identity(&path)) {
                let (text, folder) = (String::from_utf8_lossy(&bytes), path.parent().unwrap_or(Path::new("")));
                let quoted = pattern(r#"["'](?:\$\{path\.module\}/)?([\w.][\w./-]*)["']"#);
                pending.extend(quoted.captures_iter(&text).map(|name| folder.join(&name[1])));
                digests += &sha256(&bytes);
            }
        }
        digests
    }
}

/// Adds those arguments of `templatefile` that the template uses.
fn add_arguments<'a>(arguments: impl Iterator<Item = (&'a str, &'a Node)>, usages: &[Usage], values: &mut Values) {
    for (name, value) in arguments.filter(|(name, _)| *name != EXPRESSION) {
        let definition = format!("the argument {name}");
        let word = name.split(' ').next().unwrap_or(name);
        let has_name = |usage: &&Usage| {
            usage.expression.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(|it| it == word)
        };
        for usage in usages
            .iter()
            .filter(|usage| !usage.is_path && (outline::has_marker(name) || has_name(usage)))
            .map(|usage| usage.of_part(word))
        {
            values.consulted.insert(definition.clone());
            visit_leaves(value, &mut vec![keys::Step::Key(name)], false, &mut |path, leaf| {
                let visibility = usage.visibility_of(keys::visibility(path, leaf));
                let entry = Entry {
                    definition: Some(definition.clone()),
                    ..Entry::new(leaf.clone(), usage.effect, visibility)
                };
                values.insert(format!("the argument {}", keys::dotted("", path)), entry);
            });
        }
    }
}

/// The resources of one type in a plan.
fn neighbours(plan: &Node, kind: &str) -> Vec<(String, Node)> {
    let resources = plan.entries().filter(|(key, _)| key.split('.').next() == Some(kind));
    resources.map(|(key, resource)| (key.to_owned(), resource.clone())).collect()
}

/// A value on one line, with its tags and expressions. It may hold secrets.
fn spelling(node: &Node) -> String {
    let tag = if node.origin.is_in_yaml() { yaml::read::tag(node).map(|tag| format!("{tag} ")) } else { None };
    let text = match &node.value {
        Value::Table(table) => {
            format!(
                "{{{}}}",
                table.iter().map(|(key, it)| format!("{key}: {}", spelling(it))).collect::<Vec<_>>().join(", ")
            )
        }
        Value::List(items) => format!("[{}]", items.iter().map(spelling).collect::<Vec<_>>().join(", ")),
        Value::Text(text) => outline::replaced(&holes::outlined(&text.outline(), node.origin.file()), str::to_owned),
        _ => node.expose_as_json().unwrap_or_default().to_string(),
    };
    tag.unwrap_or_default() + &text
}
