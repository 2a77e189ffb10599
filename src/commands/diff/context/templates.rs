//! Lists what a document's own values do not show: the conditions of its templates, and the calls around it.

use std::path::Path;

use super::hcl::{EXPRESSION, TEXT_MARKS};
use super::owner::{Owner, OwnerKind};
use super::spelling;
use crate::base::{line_spans, outline, pattern};
use crate::commands::diff::side::Part;
use crate::commands::diff::values::{Effect, Entry, Stage, Values, Visibility};
use crate::document::Node;
use crate::source::tags::{self, TagAction, TemplateSyntax};
use crate::source::{SourceFile, holes};

/// Collects the entries of all parts of a member, so that each key has the text of all of them.
#[derive(Default)]
pub struct Templates {
    tags: Vec<String>,
    calls: Vec<String>,
    texts: Vec<String>,
    outer_texts: Vec<String>,
    pub has_gzip_call: bool,
}

impl Templates {
    pub fn add_part(&mut self, part: &Part) {
        let holder = &part.holder;
        self.calls.extend(
            holder
                .command
                .as_deref()
                .map(|command| pattern(r#"<<-?\s*['"]?\w+['"]?"#).replace(command, "<<").into_owned()),
        );
        self.outer_texts.extend(holder.outer_texts.iter().map(|file| holes::outlined(file.text(), file)));
        for (file, syntax) in holder.templates.iter().filter(|(_, syntax)| *syntax != TemplateSyntax::Literal) {
            self.add_template(part, file, *syntax);
        }
    }

    fn add_template(&mut self, part: &Part, file: &SourceFile, syntax: TemplateSyntax) {
        let (text, section) = (file.text(), section_around(file, part.origin.host_offset()));
        // If the text around the document cannot be parsed, any part of it may name the image.
        let is_unparsed = section.is_some() && part.holder.places.is_empty() && part.holder.command.is_none();
        let section = section.unwrap_or(0..text.len());
        let mut has_branches = false;
        for tag in tags::scan(text, syntax).into_iter().filter(|tag| tag.range.start < section.end) {
            let (spelling, is_inside) = (&text[tag.range.clone()], section.contains(&tag.range.start));
            let is_alone = text[file.line_at(tag.range.start).1].trim() == spelling;
            let is_wanted = match tag.action {
                TagAction::Escape(_) => false,
                TagAction::Print => is_inside && (is_alone || is_unparsed),
                TagAction::Nothing => spelling.contains('=') && !spelling.starts_with("{#") && !spelling.contains("/*"),
                _ => true,
            };
            has_branches |= is_inside && matches!(tag.action, TagAction::If | TagAction::ElseIf | TagAction::Else);
            self.tags.extend(is_wanted.then(|| outline::marker(spelling)));
        }
        if has_branches || is_unparsed {
            let lines = text[section].lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            self.texts.push(holes::outlined(&lines.collect::<Vec<_>>().join("\n"), file));
        }
    }

    /// Adds the value of YAML that holds a document, if functions of CloudFormation make the document from it.
    pub fn add_functions(&mut self, owner: &Owner<'_>) {
        let user_data = owner.steps.iter().find(|(key, _)| *key == "UserData");
        if let Some((_, value)) = user_data.filter(|_| owner.kind == OwnerKind::CloudFormation) {
            self.texts.push(outline::marker(&spelling(value)));
        }
    }

    /// Adds the expression of Terraform that holds a document, without the document's text or the name of its file.
    pub fn add_expression(&mut self, holder: &Node, part: &Part) {
        let texts = holder.get(EXPRESSION).unwrap_or(holder).texts();
        for expression in texts.into_iter().filter_map(|text| outline::as_expression(text.expose()?)) {
            let own_file = Path::new(part.origin.file_name()).file_name().unwrap_or_default().to_string_lossy();
            let read = pattern(r#"\b(file|templatefile|filebase64)\("([^"]*)"(,\{\})?\)"#);
            let unread = read.replace_all(&expression, |call: &regex_lite::Captures<'_>| match &call[1] {
                _ if part.holder.call.is_none() || !call[2].ends_with(&*own_file) => call[0].to_owned(),
                "filebase64" => "base64encode()".to_owned(),
                _ => String::new(),
            });
            let strings = pattern(&format!("{}[^{}]*{}", TEXT_MARKS[0], TEXT_MARKS[1], TEXT_MARKS[1]));
            let call = strings.replace_all(&unread, "");
            self.has_gzip_call |= call.contains("base64gzip(");
            self.calls.extend((call != "${}").then(|| outline::marker(&call)));
            // Only some of several texts may have been recognised as user data.
            if part.holder.places.is_empty() && strings.find_iter(&unread).count() > 1 {
                self.texts.push(outline::marker(&unread));
            }
        }
    }

    /// `outlines` are the texts of the member.
    pub fn finish(mut self, outlines: &[String], values: &mut Values) {
        self.tags.extend(outlines.iter().flat_map(|text| outline::expressions(text)).map(|it| outline::marker(&it)));
        for (key, texts, effect, stage) in [
            ("the text around the settings", self.outer_texts, Effect::Replaces, Stage::IfNothingIsCertain),
            ("the tags of the template", self.tags, Effect::Uncertain, Stage::IfValuesAreEqual),
            ("the expression around the user data", self.calls, Effect::Uncertain, Stage::IfValuesAreEqual),
            ("the template", self.texts, Effect::Uncertain, Stage::IfTextsAreEqual),
        ] {
            if !texts.is_empty() {
                values
                    .insert(key.to_owned(), Entry::of_text(&texts.join("\n"), effect, Visibility::Withheld).at(stage));
            }
        }
    }
}

/// The YAML document of `file` that has this offset of the host file. It is `None` if the user data is all of `file`.
fn section_around(file: &SourceFile, offset: Option<usize>) -> Option<std::ops::Range<usize>> {
    let offset = offset.filter(|offset| *offset >= file.host_offset(0))?;
    let separators = line_spans(file.text()).filter(|(_, line)| line.trim_end() == "---").map(|(range, _)| range.start);
    let (before, after): (Vec<usize>, Vec<usize>) = separators.partition(|start| file.host_offset(*start) <= offset);
    Some(before.last().copied().unwrap_or(0)..after.first().copied().unwrap_or(file.text().len()))
}
