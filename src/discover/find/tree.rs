//! Searches YAML and JSON: Kubernetes manifests, Kustomize patches, Helm charts, eksctl's config and CloudFormation.

use std::sync::Arc;

use super::surroundings::{self, AncestorKeys, DocumentContext, NODE_CLASS};
use super::{Finder, holes, recognise};
use crate::base::line_spans;
use crate::discover::Content;
use crate::discover::al2023::has_node_config;
use crate::document::toml::read::top_level_keys;
use crate::document::{Node, Value, yaml};
use crate::model::Os;
use crate::report::{Code, Severity};
use crate::source::tags::TemplateSyntax;
use crate::source::{Extract, Origin, SourceFile};

/// Calls `on_value` for `node` and all values in it, parents first.
pub fn visit<'a>(node: &'a Node, trail: &mut AncestorKeys<'a>, on_value: &mut impl FnMut(&'a Node, &AncestorKeys<'a>)) {
    on_value(node, trail);
    for (key, inner) in node.entries().chain(node.list().into_iter().flatten().map(|item| ("", item))) {
        trail.steps.push((node, key));
        visit(inner, trail, on_value);
        trail.steps.pop();
    }
}

impl Finder<'_> {
    pub(super) fn search_yaml(&mut self, file: &Arc<SourceFile>, outer: &DocumentContext) {
        let text = Arc::new(holes::for_yaml(file));
        match yaml::read::documents(SourceFile::clone(&text)) {
            // A script with no first line that says so may be one long string in YAML.
            Ok(documents) if documents.iter().all(|it| it.text().is_some()) => self.search_script(file, outer),
            Ok(documents) => {
                for document in documents.iter().filter(|document| document.text().is_none()) {
                    visit(document, &mut AncestorKeys::default(), &mut |node, trail| {
                        self.search_value(node, trail, outer)
                    });
                }
            }
            Err(_) if self.depth > 1 && text.text().contains("<<") => self.search_script(file, outer),
            // What a template prints may be needed to make it YAML.
            Err(_) if holes::is_in(text.text()) || text.text().len() != text.host().text().len() => {
                self.search_blocks(&text, outer);
            }
            Err(fault) => {
                let subject = match text.text() {
                    text if text.contains("userData") && text.contains(NODE_CLASS) => format!("this {NODE_CLASS}"),
                    text if recognise::mentions_settings(text)
                        || (text.contains("eksctl.io") && text.contains("bottlerocket:")) =>
                    {
                        "this".to_owned()
                    }
                    text if self.is_named && text.contains(NODE_CLASS) => format!("this {NODE_CLASS}"),
                    _ => return,
                };
                yaml::read::report(&fault, &Origin::whole(&text), &subject, self.findings);
            }
        }
    }

    fn search_value(&mut self, node: &Node, trail: &AncestorKeys<'_>, outer: &DocumentContext) {
        let keys: Vec<&str> = trail.steps.iter().rev().take(2).map(|(_, key)| *key).collect();
        if node.expose_at("kind") == Some(NODE_CLASS) && trail.key() != "target" && !self.accepts_node_class(node) {
            self.skipped.extend(node.at("spec.userData").map(|value| value.origin.place()));
        }
        match &node.value {
            _ if self.skipped.contains(&node.origin.place()) || trail.steps.iter().any(is_join) => {}
            Value::Table(_) if keys == ["settings", "bottlerocket"] && trail.is_in_kind("ClusterConfig") => {
                let settings = under_key(node, &node.origin.of_file().child("settings"));
                self.add(Content::Settings(settings), &node.origin.on_key(), &trail.surroundings_in_eksctl(node));
            }
            Value::List(arguments) if is_join(&(node, "")) || keys.first() == Some(&"Fn::Join") => {
                if let [separator, items] = &arguments[..] {
                    let text = join(separator.expose().unwrap_or_default(), items.items(), &node.origin.on_key());
                    self.search_template(&Arc::new(text), &[TemplateSyntax::Terraform], &trail.surroundings(outer));
                }
            }
            Value::Text(text) if super::is_worth_reading(text.expose().unwrap_or_default(), trail) => {
                let is_substituted =
                    trail.steps.iter().any(|(_, key)| *key == "Fn::Sub") || yaml::read::tag(node) == Some("!Sub");
                let syntax = if is_substituted { TemplateSyntax::Terraform } else { TemplateSyntax::Literal };
                self.search_template(&Arc::new(yaml::scalar::extract(node)), &[syntax], &trail.surroundings(outer));
            }
            _ => {}
        }
    }

    /// Says what is done with an EC2NodeClass, and returns whether its `userData` is to be read.
    fn accepts_node_class(&mut self, class: &Node) -> bool {
        let name = surroundings::known(class.at("metadata.name"));
        let subject = name.map_or(format!("the {NODE_CLASS}"), |name| format!("the {NODE_CLASS} `{name}`"));
        let family = class.get("spec").and_then(surroundings::family).filter(|family| !holes::is_in(family));
        let value = class.at("spec.userData").filter(|value| !matches!(value.value, Value::Null));
        if let Some(value) = value.filter(|value| value.text().is_none()) {
            let message = format!("the `userData` of {subject} is {}, where a string belongs", value.kind());
            let hint = "write `userData: |` above its text";
            self.findings.add(Code::UnreadableFile, &value.origin.on_key(), message).hint(hint);
            return false;
        }
        let text = value.and_then(Node::expose);
        let is_read = match (family.map(str::to_ascii_lowercase).as_deref(), text) {
            (_, None) => false,
            (Some("bottlerocket") | None, _) => true,
            (Some("custom"), Some(text)) => text.contains("[settings") || has_node_config(text),
            (Some(family), Some(text)) => family == "al2023" && has_node_config(text),
        };
        if self.is_named && self.depth == 1 {
            let message = match family.filter(|family| !family.eq_ignore_ascii_case("bottlerocket")) {
                _ if is_read => format!("unwrapped the `userData` of {subject}"),
                Some(family) => format!("{subject} is not checked: its family is `{family}`, and it has no NodeConfig"),
                None => format!("{subject} is not checked: it has no `userData`"),
            };
            self.findings.add(Code::Unwrapped, &Origin::named(class.origin.file_name()), message);
        }
        match value.filter(|value| is_read && yaml::read::style(value) == Some('>')) {
            Some(folded) => self.report_folded(folded),
            None => is_read,
        }
    }

    /// Returns whether the text is TOML all the same.
    fn report_folded(&mut self, value: &Node) -> bool {
        let text = value.expose().unwrap_or_default();
        let is_still_toml = top_level_keys(text).is_some() || holes::is_in(text);
        self.findings
            .add(Code::Encoding, &value.origin.on_key(), "`userData` is a folded block (`>`), which joins its lines")
            .with_severity(if is_still_toml { Severity::Warning } else { Severity::Error })
            .hint("write `userData: |`, as `bootdata render --as ec2nodeclass` does");
        is_still_toml
    }

    /// Finds the literal blocks by their indentation alone.
    fn search_blocks(&mut self, file: &Arc<SourceFile>, outer: &DocumentContext) {
        let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
        let mut lines = line_spans(file.text()).peekable();
        while let Some((header, line)) = lines.next() {
            if !holes::opens_block(line) {
                continue;
            }
            let key = Origin::whole(file).at(header.start + indentation(line)..header.end);
            let (mut block, mut removed) = (Extract::at(&key), None);
            let is_inside =
                |inner: &str| inner.trim().is_empty() || inner.bytes().take(indentation(line) + 1).all(|it| it == b' ');
            while let Some((range, inner)) = lines.next_if(|(_, inner)| is_inside(inner)) {
                let blanks = inner.len() - inner.trim_start_matches(' ').len();
                removed = removed.or((!inner.trim().is_empty()).then_some(blanks));
                block.copy(file, range.start + blanks.min(removed.unwrap_or(0))..range.end);
            }
            let is_named_as_user_data = recognise::names_user_data(line);
            let surroundings =
                DocumentContext { name: outer.name.clone(), is_named_as_user_data, ..DocumentContext::default() };
            self.search_text(&Arc::new(block.finish()), &surroundings);
        }
    }

    /// The OS that the surroundings state. In a file that the user names, a node class with no family is for Bottlerocket.
    pub(super) fn stated_os(&self, text: &str, surroundings: &DocumentContext) -> Option<Os> {
        let is_implied =
            self.is_named && self.depth == 2 && surroundings.node_class.is_some() && surroundings.kind.is_some();
        surroundings.target.os.or((is_implied && !has_node_config(text)).then_some(Os::Bottlerocket))
    }
}

/// Whether this step leads into the arguments of CloudFormation's `Join`.
fn is_join((node, _): &(&Node, &str)) -> bool {
    node.list().is_some()
        && (node.origin.key().names().last() == Some(&"Fn::Join") && node.origin.key().split_name().is_some()
            || yaml::read::tag(node) == Some("!Join"))
}

fn join(separator: &str, items: &[Node], key: &Origin) -> SourceFile {
    let mut text = Extract::at(key);
    for item in items {
        let literal = item.get("Fn::Sub").unwrap_or(item);
        if literal.text().is_some() && yaml::read::tag(literal).is_none_or(|tag| tag == "!Sub") {
            let part = yaml::scalar::extract(literal);
            text.copy(&part, 0..part.text().len());
        } else if let Some(start) = item.origin.offset() {
            let (file, end) = (item.origin.file(), start + item.origin.expose_spelling().len());
            text.replace(file, start..end, &holes::marker(file.host_offset(start)));
        }
        text.insert(separator);
    }
    text.finish()
}

/// `node` with the keys that it would have at `place`. It keeps its lines.
fn under_key(node: &Node, place: &Origin) -> Node {
    let value = match &node.value {
        Value::Table(table) => {
            let entries = table.iter().filter(|(_, inner)| !matches!(inner.value, Value::Null));
            Value::Table(entries.map(|(key, inner)| (key.clone(), under_key(inner, &place.child(key)))).collect())
        }
        Value::List(items) => {
            Value::List(items.iter().enumerate().map(|(index, item)| under_key(item, &place.item(index))).collect())
        }
        other => other.clone(),
    };
    Node::new(value, &node.origin.with_key_of(place))
}
