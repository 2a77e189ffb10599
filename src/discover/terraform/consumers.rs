//! Walks the evaluated blocks, and records the context in which each text arrives.

use std::rc::Rc;
use std::sync::Arc;

use super::evaluate::Evaluator;
use super::flows::{Argument, Flows, Group, Use};
use super::gaps::{WithUserData, without_key};
use super::holders::{self, Holder, collect, groups_with_templates, with_entry};
use super::modules::Module;
use super::text::Text;
use super::value::{Computed, Entries, Value};
use crate::base::limits::EVALUATION_STEPS;
use crate::discover::context::{AncestorKeys, DocumentContext, known};
use crate::discover::owners::eks_module::{self, ModuleGroup, TEMPLATE_PATH};
use crate::discover::owners::machine::{self, USED_BY};
use crate::discover::owners::{NodeGroup, adds_nothing};
use crate::discover::recognise::{self, Evidence};
use crate::discover::unwrap::decodes_base64;
use crate::discover::{Choice, Gap, GapKind, Recipient};
use crate::document::{Node, TextFormat};
use crate::model::Via;
use crate::os::cloud_init::mime;
use crate::report::{Code, Finding};
use crate::source::{Origin, holes};

const USER_DATA_KEYS: [&str; 3] = ["userData", "user_data", "user_data_base64"];

/// What was seen in a value.
#[derive(Clone, Copy)]
struct Seen {
    is_covered: bool,
    has_text: bool,
    /// Whether each text in it that is not covered is still handed on to be read.
    is_read: bool,
}

struct Visitor<'a, 'b> {
    evaluator: &'b Evaluator<'a>,
    flows: &'b mut Flows,
    holder: &'b Holder,
    with_user_data: &'b WithUserData<'b>,
    /// The findings about the node groups around the current value.
    findings: Vec<Finding>,
    /// The name and the key of the node group around the current value, if there is one.
    group: Option<(String, Origin)>,
    /// What decides whether that group, or else the holder, gets the current value.
    choice: Choice,
}

pub fn visit_root<'a>(evaluator: &Evaluator<'a>, root: &'a Module, flows: &mut Flows) {
    let mut holders = Vec::new();
    collect(evaluator, evaluator.add_root(root), ("", &[]), &mut holders, flows);
    // An argument keeps the first context that it gets, and a local says less than the block that takes it.
    holders.sort_by_key(|holder| !holder.is_consumer);
    let groups = Vec::from_iter(holders.iter().flat_map(|holder| groups_with_templates(evaluator, holder)));
    let with_user_data = &WithUserData::among(&holders);
    for holder in &holders {
        let is_user = |(address, _): &&(String, Value)| {
            *address == holder.address
                || (without_key(address) == without_key(&holder.address)
                    && !(address.contains('[') && holder.address.contains('[')))
        };
        let users = groups
            .iter()
            .filter(is_user)
            .map(|(_, group)| with_entry(&holder.value, USED_BY, &holder.key, group.clone()));
        let values =
            Some(Vec::from_iter(users)).filter(|it| !it.is_empty()).unwrap_or_else(|| vec![holder.value.clone()]);
        for value in values.iter().filter(|value| evaluator.spend(value.weight())) {
            let root = Node::new_table([(holder.name.as_str(), value.to_node(&holder.key))], &holder.key.of_file());
            let mut keys = AncestorKeys { steps: vec![(&root, holder.name.as_str())], is_evaluated: true };
            if let Some((_, node)) = root.child(0) {
                let (findings, group, choice) = Default::default();
                Visitor { evaluator, flows, holder, with_user_data, findings, group, choice }
                    .visit(value, node, &mut keys);
            }
        }
    }
    flows.add_loose_texts(evaluator.texts.take());
    if let Some(file) = root.files.iter().find(|file| file.is_searched).filter(|_| evaluator.is_past_limit()) {
        let message = format!(
            "this module takes more than {EVALUATION_STEPS} steps to evaluate, so the rest of it is \
             checked without its values and its owners"
        );
        flows.findings.push((
            file.source.name().to_owned(),
            Finding::new(Code::NotChecked, &Origin::named(file.source.name()), message),
        ));
    }
}

impl Visitor<'_, '_> {
    fn add_gap(&mut self, kind: GapKind, origin: &Origin, context: &DocumentContext) {
        if self.holder.is_consumer {
            let context = DocumentContext { recipients: self.recipients(), findings: Vec::new(), ..context.clone() };
            self.flows.gaps.push(Gap {
                kind,
                origin: origin.on_key(),
                context,
                consumer: self.holder.reporter.clone(),
            });
        }
    }

    fn consumer(&self) -> Option<String> {
        self.holder.is_consumer.then(|| self.holder.reporter.clone())
    }

    fn context(&self, keys: &AncestorKeys<'_>) -> DocumentContext {
        let context = keys.context(&DocumentContext::default());
        DocumentContext { host: None, findings: self.findings.clone(), ..context }
    }

    /// What takes the current value, unless that is only a local or an output.
    fn recipients(&self) -> Vec<Recipient> {
        let Holder { name, address, key, calls, is_consumer, .. } = self.holder;
        let (own, origin) = self.group.clone().unwrap_or_else(|| (name.clone(), key.clone()));
        let in_module = |address: &str| holders::in_module(address).unwrap_or(name).to_owned();
        let own = own.replacen(name.as_str(), &in_module(address), 1);
        let addresses = calls.iter().map(|(address, _)| in_module(address)).chain([own]);
        let (name, callers) =
            (holes::elided(&Vec::from_iter(addresses).join(".")), calls.iter().map(|(_, file)| file.clone()));
        Vec::from_iter(is_consumer.then(|| Recipient {
            name,
            origin,
            callers: callers.collect(),
            choice: self.choice,
            shares_values: false,
        }))
    }

    fn visit<'n>(&mut self, value: &Value, node: &'n Node, keys: &mut AncestorKeys<'n>) -> Seen {
        match value {
            Value::Text(text) if keys.key() == TEMPLATE_PATH && value.is_empty_string() != Some(true) => {
                self.visit_template_path(text, keys)
            }
            // Whatever takes a file under such a name may fill it in.
            Value::Text(text)
                if text.is_exact
                    && keys.key().contains("template")
                    && text.file.as_ref().is_some_and(|it| !it.is_template) =>
            {
                self.evaluator.supersede(text);
                self.visit(&self.evaluator.keep(Text { is_exact: false, ..Text::clone(text) }), node, keys)
            }
            Value::Text(text) => self.visit_text(text, keys),
            Value::Encoded(encoded) if node.expose_at("kind") == Some("NodeConfig") || is_encoded_file(&encoded.1) => {
                self.visit_text(&encoded.1, keys)
            }
            Value::Encoded(_) => Seen { is_covered: false, is_read: false, ..self.visit_children(value, node, keys) },
            Value::List(_) | Value::Either(_) | Value::Map(_) => self.visit_children(value, node, keys),
            Value::Computed(computed) => {
                Seen { is_covered: matches!(**computed, Computed::Rendered), has_text: true, is_read: false }
            }
            other => Seen { is_covered: matches!(other, Value::Null), has_text: false, is_read: false },
        }
    }

    fn visit_children<'n>(&mut self, value: &Value, node: &'n Node, keys: &mut AncestorKeys<'n>) -> Seen {
        let group = node.table().and_then(|_| NodeGroup::at(node, keys, &DocumentContext::default()));
        let (group, outer_findings) = (group.filter(|_| self.holder.is_consumer), self.findings.len());
        self.findings.extend(group.iter().flat_map(|group| group.context.findings.clone()));
        let (outer_group, outer_choice) = (self.group.clone(), self.choice);
        if let Some(group) = &group {
            let name = group.context.name.clone().filter(|name| name.starts_with(&self.holder.name));
            self.group = Some((name.unwrap_or_else(|| self.holder.name.clone()), node.origin.on_key()));
            self.choice = Choice::Certain;
        } else if let Value::Either(_) = value {
            let is_nothing = |it: &Node| adds_nothing(it) || it.expose().is_some_and(|text| text.trim().is_empty());
            let may_be_nothing = node.items().iter().any(is_nothing);
            self.choice = self.choice.max(if may_be_nothing { Choice::OrNothing } else { Choice::AmongTexts });
        }
        let (mut all, mut unread) = (Seen { is_covered: true, has_text: false, is_read: true }, None);
        for (inner, (key, inner_node)) in value.children().into_iter().zip(node.children()) {
            let list_key = key.strip_suffix("_defaults").map(|start| format!("{start}s"));
            if key == USED_BY
                || list_key
                    .and_then(|it| node.get(&it))
                    .is_some_and(|groups| groups.entries().any(|(_, it)| it.table().is_some()))
            {
                continue;
            }
            let has_groups = keys.key().ends_with("managed_node_groups");
            keys.steps.push((node, key));
            let mut seen = self.visit(inner, inner_node, keys);
            // Groups of which the names are not known cannot be listed.
            seen.is_covered &= !(has_groups && holes::is_in(key)) || seen.has_text;
            if has_groups && holes::is_in(key) && inner_node.table().is_none() {
                let kind = GapKind::UnknownUserData("it may have further node groups, which are not known here");
                self.add_gap(kind, &inner_node.origin, &DocumentContext::default());
            } else if !(seen.is_covered || seen.is_read)
                && (eks_module::KEYS.contains(&key) || USER_DATA_KEYS.contains(&key))
            {
                self.add_gap(GapKind::UnknownText, &inner_node.origin, &self.context(keys));
            }
            let is_user_data = eks_module::KEYS.contains(&key) || ["content", "userData", "spec"].contains(&key);
            if !key.is_empty()
                && !holes::is_in(key)
                && (has_groups
                    || is_user_data
                    || seen.has_text
                    || keys.is_certain_place()
                    || key.ends_with("node_groups"))
            {
                let Seen { is_covered, has_text, .. } = seen;
                // A document is made of an argument only for those of whom it is not known what they get.
                let recipients = if is_covered || has_groups { Vec::new() } else { self.recipients() };
                let context = DocumentContext { recipients, ..self.context(keys) };
                self.flows.add_argument(&inner_node.origin.on_key(), Argument { context, is_covered, has_text });
            }
            keys.steps.pop();
            if key.is_empty() || holes::is_in(key) || has_groups || is_user_data {
                all = Seen {
                    is_covered: all.is_covered && seen.is_covered,
                    has_text: all.has_text || seen.has_text,
                    is_read: all.is_read && (seen.is_read || seen.is_covered),
                };
                unread = unread.or((!seen.is_covered).then(|| inner_node.origin.on_key()));
            }
        }
        self.findings.truncate(outer_findings);
        let without_text = group.as_ref().filter(|_| !all.has_text);
        if let Some((kind, origin, context)) =
            without_text.and_then(|it| self.with_user_data.gap_of(it, self.holder, unread.as_ref()))
        {
            self.add_gap(kind, &origin, &context);
        }
        let recipients = if group.is_some() && !all.has_text { self.recipients() } else { Vec::new() };
        (self.group, self.choice) = (outer_group, outer_choice);
        let Some(NodeGroup { context, has_entry, .. }) = group else { return all };
        let context = DocumentContext { recipients, ..context };
        let (origin, consumer) = (node.origin.on_key(), self.holder.reporter.clone());
        self.flows.findings.extend(context.findings.iter().map(|finding| (consumer.clone(), finding.clone())));
        self.flows.add_argument(
            &origin,
            Argument { context: context.clone(), is_covered: all.is_covered, has_text: all.has_text },
        );
        if has_entry && !all.has_text && !context.name.as_deref().is_some_and(holes::is_in) {
            self.flows.groups.push(Group { origin, context, unread, consumer });
        }
        all
    }

    /// The module fills this template with the group's own arguments.
    fn visit_template_path(&mut self, path: &Rc<Text>, keys: &AncestorKeys<'_>) -> Seen {
        let environment = self.evaluator.top_level(self.holder.instance, path.origin.clone());
        let mut variables = Entries::new();
        if let Some(table) = keys.tables().next() {
            let mut group = &self.holder.value;
            for (node, key) in keys.steps.iter().skip(1).take_while(|(node, _)| !std::ptr::eq(*node, table)) {
                let index = node.table().and_then(|it| it.get_index_of(*key));
                group = index.and_then(|index| group.children().get(index).copied()).unwrap_or(&Value::Unknown);
            }
            for key in &eks_module::KEYS[..3] {
                let value = group.attribute(key);
                let value =
                    if matches!(value, Value::Failed | Value::Null) { Value::string("", &path.origin) } else { value };
                variables.insert((*key).to_owned(), (path.origin.clone(), value));
            }
            let has_header = Value::flag(ModuleGroup::new(table, keys).has_header(), &path.origin);
            variables.insert(eks_module::HEADER.to_owned(), (path.origin.clone(), has_header));
        }
        let template = self.evaluator.read_file(&Value::Text(Rc::clone(path)), &path.origin, &environment);
        match self.evaluator.render(&template, &Value::map(variables, None), &environment) {
            Value::Text(text) => self.visit_text(&text, keys),
            _ => Seen { is_covered: false, has_text: false, is_read: false },
        }
    }

    fn visit_text(&mut self, text: &Rc<Text>, keys: &AncestorKeys<'_>) -> Seen {
        let texts = || text.versions.iter().map(|version| version.text());
        let is_blank = texts().all(|text| text.trim().is_empty());
        if is_blank || !(texts().any(|text| keys.is_worth_reading(text)) || text.file.is_some()) {
            let is_dropped = || keys.has_key(|key| eks_module::KEYS.contains(&key)) && self.context(keys).is_dropped;
            return Seen { is_covered: is_blank || is_dropped(), has_text: false, is_read: false };
        }
        let mut context = DocumentContext { recipients: self.recipients(), ..self.context(keys) };
        let is_recognised = texts().any(|text| recognise::has_node_config(text) || recognise::has_settings_line(text))
            || is_encoded_file(text);
        let is_user_data = is_recognised || context.evidence >= Evidence::Machine;
        let is_dropped = context.is_dropped;
        let is_readable = text.file.is_some() || !texts().all(holes::is_only_holes);
        context.findings.extend(check_content_type(text, keys));
        if self.holder.is_consumer && text.is_exact {
            context.findings.extend(self.check_encoding(text, keys, &context));
        }
        let says_something = context.evidence >= Evidence::Machine
            || context.target.via.is_some()
            || (self.holder.is_consumer && context.evidence >= Evidence::Name);
        let consumer = self.consumer().filter(|_| says_something || is_recognised);
        // A manifest is searched as a whole where it is written.
        let is_in_manifest =
            |table: &Node| table.get("kind").is_some_and(|kind| Arc::ptr_eq(kind.origin.file(), text.origin.file()));
        let is_read = is_readable
            && !(text.is_decoded && keys.tables().any(is_in_manifest))
            && (says_something || consumer.is_some());
        if is_read {
            self.flows.add_use(Use { text: Rc::clone(text), context: Some(context), consumer });
        }
        let has_text = is_user_data && is_readable && !is_dropped;
        Seen { is_covered: has_text || is_dropped, has_text, is_read }
    }

    fn check_encoding(&self, text: &Text, keys: &AncestorKeys<'_>, context: &DocumentContext) -> Option<Finding> {
        let (table, key) = *keys.steps.iter().rev().find(|(_, key)| !key.is_empty() && *key != "content")?;
        // A condition may choose between two encodings of one text.
        let alternatives = keys.steps.last().and_then(|(node, _)| node.list()).unwrap_or_default();
        let is_chosen =
            alternatives.iter().filter(|it| it.expose() == text.versions.first().map(|it| it.text())).count() > 1;
        let is_needed = match key {
            _ if context.evidence < Evidence::Machine || is_chosen => return None,
            "user_data_base64" => Some(true),
            "user_data" if self.holder.name.starts_with("aws_launch_template.") => Some(true),
            "bootstrap_extra_args" | "userData" if context.target.via != Some(Via::Ec2) => Some(false),
            _ => None,
        };
        let (first, layers) = (text.versions.first()?.text(), text.encodings.len());
        let layers = layers - usize::from(layers > 1 && decodes_base64(context.target.via, first));
        machine::check_base64(first, layers, table, key, is_needed)
    }
}

/// Whether `yamlencode` or `jsonencode` has made this of a Talos patch, a `registries.yaml` or the like.
fn is_encoded_file(text: &Text) -> bool {
    let mut texts = text.versions.iter().map(|version| version.text());
    texts.any(|text| text.starts_with(['{', '[']) && TextFormat::of(text).is_for_other_os())
}

/// nodeadm reads only the parts of its own type.
fn check_content_type(text: &Text, keys: &AncestorKeys<'_>) -> Option<Finding> {
    let part = keys.tables().next().filter(|_| keys.key() == "content")?;
    let is_part = keys.has_key(|key| key.contains("cloudinit_") || key.starts_with("user_data"));
    let kind = part.get("content_type").filter(|kind| known(Some(kind)).is_some_and(|it| it != mime::NODE_CONFIG))?;
    (is_part && text.versions.iter().all(|it| TextFormat::of(it.text()) == TextFormat::NodeConfig)).then(|| {
        let message = "nodeadm does not find the NodeConfig in a part of this type";
        let mut finding = Finding::new(Code::IgnoredNodeConfig, &kind.origin.on_key(), message);
        finding.hint(format!("write `{}`", mime::NODE_CONFIG));
        finding
    })
}
