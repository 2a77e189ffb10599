//! Reads CloudFormation, and so what `cdk synth` writes: its functions in their long and their short form, its
//! parameters, and the node groups that use its launch templates.

use std::cell::Cell;
use std::sync::Arc;

use super::Finder;
use crate::base::pattern;
use crate::discover::context::{AncestorKeys, DocumentContext};
use crate::discover::owners::image::{Image, ImageOs, is_set};
use crate::discover::owners::{labels, machine, settings_for_remote_access};
use crate::discover::recognise;
use crate::document::{Node, yaml};
use crate::report::Findings;
use crate::secret::names_a_secret;
use crate::source::tags::{self, TemplateSyntax};
use crate::source::template::{self, Scope};
use crate::source::versions::{Composition, TemplateVersions, Texts};
use crate::source::{Origin, SourceFile, edit, holes};

pub const NODE_GROUP: &str = "AWS::EKS::Nodegroup";
/// Conditions may refer to each other, also in a circle.
const NESTED_CONDITIONS: usize = 6;

/// One template of CloudFormation.
#[derive(Clone, Copy)]
struct Stack<'a> {
    root: &'a Node,
    uses_defaults: bool,
    has_met_default: &'a Cell<bool>,
}

/// The names in the text of a `Sub`, or in a text outside any.
#[derive(Clone, Copy)]
struct SubScope<'a> {
    stack: Stack<'a>,
    variables: Option<&'a Node>,
    is_substituted: bool,
}

/// The functions that `node` calls, from the outermost, each by its long name and with its argument.
fn calls(node: &Node) -> impl Iterator<Item = (String, &Node)> {
    let short = yaml::read::tag(node).and_then(|tag| tag.strip_prefix('!')).filter(|name| !name.starts_with('!'));
    let short = short.map(|name| (if name == "Ref" { name.to_owned() } else { format!("Fn::{name}") }, node));
    let long = node.entries().filter(|(key, _)| *key == "Ref" || key.starts_with("Fn::"));
    short.into_iter().chain(long.map(|(name, argument)| (name.to_owned(), argument)))
}

/// Whether `node` is a call that spells a text which may be user data.
pub fn spells_text(node: &Node) -> bool {
    calls(node).any(|(name, _)| name == "Fn::Sub" || name == "Fn::Join")
}

/// The name of the parameter or the resource that `node` refers to.
fn referred_name(node: &Node) -> Option<&str> {
    let (name, argument) = calls(node).next()?;
    let target = argument.items().first()?.expose()?;
    ["Ref", "Fn::GetAtt"].contains(&name.as_str()).then(|| target.split('.').next())?
}

/// A string, a number or a boolean as CloudFormation puts it into a text.
fn spelling_of(scalar: &Node) -> Arc<SourceFile> {
    match scalar.text() {
        Some(_) => Arc::new(yaml::scalar::extract(scalar)),
        None => edit::computed(&scalar.origin, scalar.origin.expose_spelling()),
    }
}

impl<'a> Stack<'a> {
    fn text(self, node: &'a Node) -> TemplateVersions {
        let mut text = Composition::at(&node.origin.on_key());
        self.append(&mut text, node, true);
        text.finish()
    }

    /// `is_whole` says whether `node` is all of the text, so that a `Base64` around it is only its wrapping.
    fn append(self, text: &mut Composition, node: &'a Node, is_whole: bool) {
        let mut all =
            calls(node).skip_while(|(name, inner)| is_whole && name == "Fn::Base64" && std::ptr::eq(*inner, node));
        let (place, call) = (node.origin.span(), all.next());
        let Some((name, argument)) = call else { return self.append_scalar(text, node, None, false) };
        match (name.as_str(), argument.items()) {
            ("Fn::Base64", _) if is_whole => self.append(text, argument, true),
            ("Fn::Sub", [template, variables @ ..]) => self.append_scalar(text, template, variables.first(), true),
            ("Fn::Join", [separator, list])
                if let (Some(separator), Some(items), None) = (separator.expose(), list.list(), calls(list).next()) =>
            {
                for (index, item) in items.iter().enumerate() {
                    text.insert(if index == 0 { "" } else { separator });
                    self.append(text, item, false);
                }
            }
            ("Fn::If", [condition, then, otherwise]) if let Some(holds) = self.holds(condition, 0) => {
                self.append(text, if holds { then } else { otherwise }, is_whole);
            }
            ("Fn::If", [condition, then, otherwise]) => {
                text.open(condition.expose().unwrap_or_default(), false);
                self.append(text, then, is_whole);
                text.next_branch(true);
                self.append(text, otherwise, is_whole);
                text.close();
            }
            ("Ref", [target]) if let Some(name) = target.expose() => {
                text.print(place, &self.value_of(name, &node.origin))
            }
            ("Fn::FindInMap", keys) if let Some(value) = self.find_in_map(keys) => {
                text.print(place, &[spelling_of(value)]);
            }
            _ => text.print(place, &[]),
        }
    }

    /// The outcome of a condition or of its name, if the defaults of the parameters are used and decide it.
    fn holds(self, condition: &'a Node, depth: usize) -> Option<bool> {
        if !self.uses_defaults || depth > NESTED_CONDITIONS {
            return None;
        }
        let Some((name, arguments)) = calls(condition).next().filter(|(name, _)| name != "Fn::Condition") else {
            let name = condition.get("Condition").unwrap_or(condition).expose()?;
            return self.holds(self.root.get("Conditions")?.get(name)?, depth + 1);
        };
        let value = |node: &'a Node| {
            let scalar = if calls(node).next().is_some() { self.default_of(node)? } else { node };
            Some(scalar.scalar()?.expose()?.to_owned())
        };
        let each = || arguments.items().iter().take(10).map(|it| self.holds(it, depth + 1));
        match (name.as_str(), arguments.items()) {
            ("Fn::Equals", [one, other]) => Some(value(one)? == value(other)?),
            ("Fn::Not", [inner]) => self.holds(inner, depth + 1).map(|holds| !holds),
            ("Fn::And", _) => each().try_fold(true, |all, holds| Some(all & holds?)),
            ("Fn::Or", _) => each().try_fold(false, |any, holds| Some(any | holds?)),
            _ => None,
        }
    }

    /// The scalar that `FindInMap` gives, if its keys are written out and do not name a secret.
    fn find_in_map(self, keys: &[Node]) -> Option<&'a Node> {
        let name = |key: &'_ Node| {
            key.expose().filter(|it| calls(key).next().is_none() && !names_a_secret(it)).map(str::to_owned)
        };
        keys.iter()
            .try_fold(self.root.get("Mappings")?, |table, key| table.get(&name(key)?))
            .filter(|it| it.scalar().is_some())
    }

    fn append_scalar(self, text: &mut Composition, node: &'a Node, variables: Option<&'a Node>, is_substituted: bool) {
        match (node.text(), node.scalar()) {
            (Some(_), _) => {
                let (scalar, scope) =
                    (Arc::new(yaml::scalar::extract(node)), SubScope { stack: self, variables, is_substituted });
                match &Vec::from_iter(template::expand(&scalar, TemplateSyntax::Sub, scope).versions())[..] {
                    [only] => text.embed(Arc::clone(only)),
                    versions => text.print(node.origin.span(), versions),
                }
            }
            (None, Some(_)) => text.copy(node.origin.span()),
            (None, None) => text.print(node.origin.span(), &[]),
        }
    }

    /// What `Ref` gives for `name`, which stands at `origin`.
    fn value_of(self, name: &str, origin: &Origin) -> Texts {
        let is_name = ["AWS::Region", "AWS::StackName"].contains(&name)
            || self.root.get("Resources").is_some_and(|it| it.get(name).is_some());
        if name == "AWS::NoValue" || is_name {
            let text =
                if is_name { holes::marker_of_name(origin.host_offset().unwrap_or_default()) } else { String::new() };
            return vec![edit::computed(origin, &text)];
        }
        let parameter = self.root.get("Parameters").and_then(|it| it.get(name));
        let is_plain = |it: &&Node| {
            matches!(it.expose_at("Type"), Some("String" | "Number"))
                && it.get("NoEcho").is_none()
                && !names_a_secret(name)
        };
        // An empty default asks the caller for a value.
        let Some(default) = parameter.filter(is_plain).and_then(|it| it.get("Default")) else { return Texts::new() };
        let Some(spelling) = default.scalar().filter(|it| it.expose() != Some("")) else { return Texts::new() };
        // A default with a key or a header is user data that this file spells, and no mere value.
        let has_settings =
            pattern(r#"(?m)^\s*(\[settings|["\w./-]+ *= *[^\s=])"#).is_match(spelling.expose().unwrap_or_default());
        self.has_met_default.update(|has_met| has_met || !has_settings);
        Vec::from_iter((has_settings || self.uses_defaults).then(|| spelling_of(default)))
    }

    /// The default of the parameter that `node` refers to.
    fn default_of(self, node: &Node) -> Option<&'a Node> {
        self.root.get("Parameters")?.get(referred_name(node)?)?.get("Default")
    }

    /// The value of a property as a plain tree, with a hole for what is computed.
    fn resolved(self, node: &'a Node) -> Node {
        // The path of a public parameter says which image the template is written for, even if a caller pins another.
        let is_path = |default: &&Node| default.expose().is_some_and(|it| it.starts_with("/aws/service/"));
        let (node, hole) = (self.default_of(node).filter(is_path).unwrap_or(node), holes::marker(0));
        if let Some((_, arguments)) = calls(node).find(|(name, _)| name == "Fn::If")
            && let [condition, branches @ ..] = arguments.items()
        {
            if let Some(branch) = self.holds(condition, 0).and_then(|holds| branches.get(usize::from(!holds))) {
                return self.resolved(branch);
            }
            let mut values = Vec::from_iter(branches.iter().map(|branch| (branch, self.resolved(branch))));
            // A parameter with an empty default only lets a caller override the other branch.
            if values.iter().any(|(_, value)| is_set(Some(value)) == Some(true)) {
                values.retain(|(branch, _)| self.default_of(branch).and_then(Node::expose) != Some(""));
            }
            return Node::new_list(values.into_iter().map(|(_, value)| value), &node.origin);
        }
        let Some(text) = self.text(node).versions().next() else { return node.clone() };
        // A dynamic reference is a hole, and the rest of its line has the name of its parameter.
        let spelt = holes::replaced(text.text(), |offset, _| {
            let rest = text.host().text().get(offset..).unwrap_or_default();
            rest.lines().next().filter(|line| line.starts_with("{{resolve:")).unwrap_or(&hole).to_owned()
        });
        Node::new_text(spelt.as_str(), &node.origin)
    }

    /// The image that a managed node group asks for.
    fn image_of_group(self, group: &'a Node) -> Image {
        let property = |name: &str| Some(self.resolved(group.get("Properties")?.get(name)?));
        let image = property("AmiType").map(|ami_type| Image::of_ami_type(&ami_type, property("Version").as_ref()));
        image.unwrap_or(Image::of_os(Some(ImageOs::Linux))).with_release(property("ReleaseVersion").as_ref())
    }

    fn groups_using(self, resource: &str) -> impl Iterator<Item = &'a Node> {
        let groups =
            self.root.entries_at("Resources").map(|(_, it)| it).filter(|it| it.expose_at("Type") == Some(NODE_GROUP));
        let own_name = self.root.get("Resources").and_then(|it| it.get(resource)?.at("Properties.LaunchTemplateName"));
        groups.filter(move |group| {
            let is_same_name =
                |name: &Node| own_name.is_some_and(|own| own.expose().is_some() && own.expose() == name.expose());
            group
                .entries_at("Properties.LaunchTemplate")
                .any(|(_, it)| referred_name(it) == Some(resource) || is_same_name(it))
        })
    }
}

impl Scope for SubScope<'_> {
    fn print(&self, tag: &Origin) -> Texts {
        let name = tags::inside(tag.expose_spelling());
        let is_declared = |section: &str| self.stack.root.get(section).is_some_and(|it| it.get(name).is_some());
        match self.variables.and_then(|variables| variables.get(name)) {
            Some(value) if !names_a_secret(name) => {
                let mut text = Composition::at(&value.origin.on_key());
                self.stack.append(&mut text, value, false);
                text.finish().versions().collect()
            }
            Some(_) => Texts::new(),
            None if self.is_substituted => self.stack.value_of(name, tag),
            // Without `Sub` nothing is filled in. A name that the template does not have may be for another tool.
            None if is_declared("Parameters")
                || is_declared("Resources")
                || name.starts_with("AWS::")
                || pattern(r"^[A-Z][a-z]\w*$").is_match(name) =>
            {
                vec![edit::computed(tag, tag.expose_spelling())]
            }
            None => Texts::new(),
        }
    }
}

impl Finder<'_> {
    fn with_stack<T>(&mut self, keys: &AncestorKeys<'_>, work: impl FnOnce(Stack<'_>) -> T) -> Option<T> {
        let has_met_default = Cell::default();
        let stack =
            Stack { root: keys.steps.first()?.0, uses_defaults: self.uses_defaults, has_met_default: &has_met_default };
        let result = work(stack);
        self.found.has_met_default |= has_met_default.get();
        Some(result)
    }

    /// Searches a value that functions spell, and is not known to be user data.
    pub(super) fn search_stack_text(&mut self, node: &Node, keys: &AncestorKeys<'_>, context: &DocumentContext) {
        let has_sign =
            node.texts().iter().any(|text| recognise::has_sign(text.expose().unwrap_or_default().as_bytes()));
        if has_sign && let Some(text) = self.with_stack(keys, |stack| stack.text(node)) {
            self.search_versions(text.versions(), text.is_covered, &[], context);
        }
    }

    /// `node` is the `UserData` of an instance, a launch template or a launch configuration.
    pub(super) fn search_stack_user_data(&mut self, node: &Node, keys: &AncestorKeys<'_>, context: DocumentContext) {
        let resource = keys.steps.iter().skip_while(|(_, key)| *key != "Resources").nth(1).map_or("", |(_, key)| key);
        let is_of_aws = keys.tables().any(|it| it.expose_at("Type").is_some_and(|kind| kind.starts_with("AWS::")));
        let Some((text, contexts)) = self.with_stack(keys, |stack| {
            let image = keys.tables().next().and_then(|table| table.get("ImageId")).map(|it| stack.resolved(it));
            let groups = Vec::from_iter(stack.groups_using(resource).map(|group| Some(stack.image_of_group(group))));
            let contexts = if groups.is_empty() { vec![None] } else { groups }.into_iter().map(|group| {
                let mut context = context.clone();
                machine::add_machine(image.as_ref(), group, &mut context);
                context
            });
            (stack.text(node), Vec::from_iter(contexts))
        }) else {
            return;
        };
        let plain = (is_of_aws && !has_base64(node)).then(|| text.versions().next()).flatten();
        let fault = plain.and_then(|text| machine::refuse_plain_text(text.text(), &node.origin.on_key()));
        let (outer, tentative) = (self.scope, self.tentative.len());
        for (index, context) in contexts.iter().enumerate() {
            if contexts[..index].iter().all(|earlier| !earlier.is_same_as(context)) {
                let context = DocumentContext { findings: Vec::from_iter(fault.clone()), ..context.clone() };
                self.scope = outer + index;
                self.search_versions(text.versions(), text.is_covered, &[], &context);
            }
        }
        self.scope = outer;
        // The condition that chooses the text may be one on the image.
        if text.versions().len() > 1 {
            self.tentative.truncate(tentative);
        }
    }

    /// Checks the labels and the taints of a managed node group, and lists it if it has no launch template.
    pub(super) fn add_stack_group(&mut self, group: &Node, keys: &AncestorKeys<'_>, mut context: DocumentContext) {
        let mut findings = Findings::default();
        let without_calls = |key: &str| {
            let mut value = group.get("Properties")?.get(key)?.clone();
            value.walk_mut(&mut |node| {
                if calls(node).next().is_some() {
                    *node = Node::new_text(holes::marker(0).as_str(), &node.origin);
                }
            });
            Some(value)
        };
        labels::check_labels(without_calls("Labels").as_ref(), &mut findings);
        labels::check_taints(without_calls("Taints").as_ref(), true, &mut findings);
        self.found.findings.extend(findings.into_findings());
        if group.at("Properties.LaunchTemplate").is_none() && !self.options.keeps_expressions {
            context.owner_settings = settings_for_remote_access(group.at("Properties.RemoteAccess"));
            machine::add_machine(None, self.with_stack(keys, |stack| stack.image_of_group(group)), &mut context);
            self.add_empty(&group.origin.on_key(), &context);
        }
    }
}

/// Whether `Base64` encodes some of what `node` may give.
fn has_base64(node: &Node) -> bool {
    let mut is_found = false;
    node.walk(&mut |inner| is_found |= calls(inner).any(|(name, _)| name == "Fn::Base64" || name == "Fn::Transform"));
    is_found
}
