//! Finds what may fill the tags of a template that Terraform does not fill: Helm's values, Ansible's variables, a shell's
//! assignments and the like. Which files those come from cannot be seen, so every changed file is asked for the name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::Usage;
use super::hcl::HclFile;
use crate::base::{outline, pattern};
use crate::commands::diff::keys::{self, Step, visit_leaves};
use crate::commands::diff::side::Files;
use crate::commands::diff::values::{Effect, Entry, Values, Visibility};
use crate::discover::{HostFormat, is_prose_or_program};
use crate::document::{Node, yaml};
use crate::source::{Origin, SourceFile};

/// The keys under which manifests, playbooks and Terraform pass variables to a template.
const CONTAINERS: [&str; 10] =
    ["values", "valuesObject", "valuesInline", "data", "stringData", "vars", "inputs", "env", "substitute", "set_fact"];

/// The changed files of one side, each with the values that it defines.
pub struct Variables<'a> {
    files: &'a Files,
    defined: OnceLock<Vec<(PathBuf, Vec<Node>)>>,
}

impl<'a> Variables<'a> {
    pub fn new(files: &'a Files) -> Self {
        Self { files, defined: OnceLock::new() }
    }

    fn defined(&self) -> &[(PathBuf, Vec<Node>)] {
        self.defined.get_or_init(|| {
            let paths = self.files.changed.iter().filter(|path| !is_prose_or_program(path));
            paths.filter_map(|path| Some((path.clone(), trees(path, &self.files.text(path)?)))).collect()
        })
    }

    /// Adds the values that `usages` may stand for. They are those of the template at `template`.
    pub fn follow(&self, template: &Path, mut usages: Vec<Usage>, values: &mut Values) {
        let own = self.files.system.identity(template);
        let is_helm =
            usages.iter().any(|usage| usage.expression.contains(".Values") || usage.expression.contains("include \""));
        if is_helm {
            self.add_choices_of_values(&own, values);
        }
        let mut seen = HashSet::new();
        while let Some(usage) = usages.pop() {
            if usage.is_path || !seen.insert(usage.clone()) {
                continue;
            }
            let quoted = pattern(r#"["']([^"'\s]+)["']|\bcat +([^\s)]+)"#);
            for name in quoted.captures_iter(&usage.expression).filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str()))
            {
                usages.extend(self.add_included(&own, name, values));
            }
            self.add_chart_field(&own, &usage, values);
            for name in names(&usage.expression, is_helm) {
                let definition = name.join(".");
                values.consulted.insert(definition.clone());
                for (path, trees) in self.defined().iter().filter(|(path, _)| !self.is_of_other_chart(path, &own)) {
                    let setter = (*path != own).then(|| self.files.label(path));
                    values.consulted.extend(setter.clone());
                    // In a chart's own values, a value that a tag prints as it is decides the text.
                    let is_own_chart = is_helm && path.parent().is_some_and(|it| own.starts_with(it.join("templates")));
                    let is_direct = (is_own_chart || *path == own) && is_only_name(&usage.expression);
                    let effect = if is_direct { usage.effect } else { usage.effect.min(Effect::Uncertain) };
                    for (key, leaf, visibility) in trees.iter().flat_map(|tree| matches(tree, &name, is_helm)) {
                        let visibility = usage.visibility_of(visibility);
                        let key = setter.as_ref().map_or(key.clone(), |file| format!("{key} ({file})"));
                        let entry = Entry {
                            definition: Some(definition.clone()),
                            setter: setter.clone(),
                            ..Entry::new(leaf.clone(), effect, visibility)
                        };
                        usages.extend(Usage::all_in(&key, &entry));
                        values.insert(key, entry);
                    }
                }
            }
        }
    }

    /// Adds the version of a chart if a value prints it. Most charts have it only in labels, through a named template.
    fn add_chart_field(&self, template: &Path, usage: &Usage, values: &mut Values) {
        for (name, key) in [(".Chart.AppVersion", "appVersion"), (".Chart.Version", "version")] {
            if usage.effect == Effect::Replaces && usage.expression.contains(name) {
                let chart = template.ancestors().find_map(|folder| self.files.text(&folder.join("Chart.yaml")));
                let trees = trees(Path::new("Chart.yaml"), &chart.unwrap_or_default());
                for value in trees.iter().filter_map(|tree| tree.get(key)) {
                    values.insert(name.to_owned(), Entry::new(value.clone(), Effect::Uncertain, usage.visibility));
                }
            }
        }
    }

    /// Adds the lists of files with values that changed files give the chart of `template`.
    fn add_choices_of_values(&self, template: &Path, values: &mut Values) {
        let chart = template.ancestors().find(|it| it.ends_with("templates")).and_then(|it| it.parent()?.file_name());
        let Some(chart) = chart else { return };
        for (path, trees) in self.defined() {
            let setter = self.files.label(path);
            values.consulted.insert(setter.clone());
            let names_chart = |tree: &&Node| {
                tree.texts().iter().filter_map(|it| it.expose()).any(|text| Path::new(text).file_name() == Some(chart))
            };
            for tree in trees.iter().filter(names_chart) {
                tree.walk(&mut |table| {
                    for (key, files) in table.entries().filter(|(key, it)| chooses_values(key, it)) {
                        let entry = Entry::of_text(&super::spelling(files), Effect::Uncertain, Visibility::Withheld);
                        values.insert(format!("{key} ({setter})"), Entry { setter: Some(setter.clone()), ..entry });
                    }
                });
            }
        }
    }

    fn is_of_other_chart(&self, path: &Path, template: &Path) -> bool {
        path.parent().is_some_and(|folder| {
            !template.starts_with(folder) && self.files.system.open(&folder.join("Chart.yaml")).is_ok()
        })
    }

    /// Adds the changed file or the named template of a chart that has this name. Returns the tags in it.
    fn add_included(&self, template: &Path, name: &str, values: &mut Values) -> Vec<Usage> {
        let is_named = |path: &&PathBuf| name.contains('.') && path.ends_with(name.trim_start_matches("./"));
        let mut texts: Vec<String> =
            self.files.changed.iter().filter(is_named).filter_map(|path| self.files.text(path)).collect();
        let folder = template.ancestors().find(|folder| folder.ends_with("templates"));
        for helpers in folder
            .into_iter()
            .flat_map(|folder| self.files.system.names_in(folder).into_iter().map(|name| folder.join(name)))
        {
            let text = helpers
                .file_name()
                .filter(|it| it.to_string_lossy().starts_with('_'))
                .and_then(|_| self.files.text(&helpers));
            let text =
                pattern(r"(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}").replace_all(&text.unwrap_or_default(), "").into_owned();
            let parts = Vec::from_iter(pattern(r"\{\{-?\s*define\s+").split(&text).map(str::to_owned));
            texts.extend(
                parts
                    .into_iter()
                    .filter(|part| part.starts_with(&format!("\"{name}\"")))
                    .map(|it| it.trim().to_owned()),
            );
        }
        let (key, mut usages) = (format!("the template {name}"), Vec::new());
        values.consulted.insert(key.clone());
        for text in texts {
            usages.extend(Usage::of_tags(&text));
            let entry = Entry::of_text(&text, Effect::Uncertain, Visibility::Withheld);
            values.define(key.clone(), entry);
        }
        usages
    }
}

fn chooses_values(key: &str, value: &Node) -> bool {
    ["valueFiles", "valuesFiles", "valuesFile", "valuesFrom"].contains(&key)
        || (key == "values" && value.list().is_some())
}

/// The documents of YAML or HCL, or else the assignments of a script or an environment file.
fn trees(path: &Path, text: &str) -> Vec<Node> {
    match HostFormat::of_path(path) {
        Some(HostFormat::Yaml) => yaml::read::documents(SourceFile::new("", text)).unwrap_or_default(),
        Some(HostFormat::Hcl) => Vec::from_iter(HclFile::new("", text).tree().map(Arc::as_ref).cloned()),
        _ => {
            let origin = Origin::named("");
            let assignment = pattern(r"(?m)^[ \t]*(?:(?:export|local|readonly)[ \t]+)?(\w+)[ \t]*[:?]?=(.*)$");
            let tree = |found: regex_lite::Captures<'_>| {
                let value = found[2].trim();
                let text = if value.contains(['$', '`']) {
                    outline::marker(value)
                } else {
                    value.trim_matches(['"', '\'']).to_owned()
                };
                Node::new_text(text, &origin).under(&[&found[1]])
            };
            assignment.captures_iter(text).map(tree).collect()
        }
    }
}

/// The dotted names in a tag. Those of a chart are taken without `.Values`.
fn names(expression: &str, is_helm: bool) -> Vec<Vec<String>> {
    let name = if is_helm { pattern(r"\.Values((?:\.\w+)*)") } else { pattern(r"([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)") };
    let parts =
        |found: regex_lite::Captures<'_>| found[1].split('.').filter(|it| !it.is_empty()).map(str::to_owned).collect();
    // In a shell, names stand inside double quotes too.
    let strings = pattern(if expression.contains('$') && !is_helm { "'[^']*'" } else { r#""[^"]*"|'[^']*'"# });
    name.captures_iter(&strings.replace_all(expression, "")).map(parts).collect()
}

fn is_only_name(expression: &str) -> bool {
    pattern(r"^[${\s-]*(toYaml |toJson )?\$?[\w.]+(\s*\|\s*(quote|toYaml|toJson|int|n?indent \d+))*[}\s-]*$")
        .is_match(expression)
}

/// The values of `tree` that `name` may refer to, each with its key.
fn matches<'a>(tree: &'a Node, name: &[String], is_helm: bool) -> Vec<(String, &'a Node, Visibility)> {
    // The outermost keys of a manifest or a workflow are no variables.
    let has_variables = ["apiVersion", "jobs", "kind"].iter().all(|key| tree.get(key).is_none());
    let mut found = Vec::new();
    add_pairs(tree, name, &mut found);
    visit_leaves(tree, &mut Vec::new(), false, &mut |path: &[Step<'a>], leaf| {
        let keys: Vec<&str> = keys::names(path).filter(|key| !key.is_empty()).collect();
        let starts_at = |start: usize| {
            let is_start = match start {
                0 => has_variables,
                // An umbrella chart has the values of each chart under its name.
                1 if is_helm && has_variables && name.len() > 1 => true,
                _ => CONTAINERS.contains(&keys[start - 1]),
            };
            is_start && keys[start..].iter().zip(name).all(|(key, wanted)| key == wanted)
        };
        // A tool such as Argo CD may take all values as one text.
        let is_in_text = keys.last().is_some_and(|key| CONTAINERS.contains(key))
            && leaf.texts().iter().any(|it| name.last().is_some_and(|last| it.outline().contains(&format!("{last}:"))));
        if (0..keys.len()).any(starts_at) || is_in_text {
            let is_secret = tree.expose_at("kind") == Some("Secret");
            found.push((
                keys::dotted("", path),
                leaf,
                if is_secret { Visibility::Secret } else { keys::visibility(path, leaf) },
            ));
        }
    });
    found
}

/// Adds the values that stand beside their names, as in Helm's `set` and in the parameters of Argo CD and CloudFormation.
fn add_pairs<'a>(node: &'a Node, name: &[String], found: &mut Vec<(String, &'a Node, Visibility)>) {
    let keys = [["name", "value"], ["ParameterKey", "ParameterValue"]];
    let pair = keys.iter().filter_map(|[key, value]| node.expose_at(key).zip(node.get(value)));
    for (key, value) in pair.chain(node.entries_at("Parameters").filter(|(_, it)| it.table().is_none())) {
        if key.split(['.', '[']).zip(name).all(|(part, wanted)| part == wanted) {
            found.push((format!("the parameter {key}"), value, Visibility::Withheld));
        }
    }
    node.children().for_each(|(_, inner)| add_pairs(inner, name, found));
}
