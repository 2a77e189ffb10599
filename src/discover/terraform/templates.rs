//! Fills in strings, heredocs and template files.

use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::expr::Expression;

use super::evaluate::{Environment, Evaluator};
use super::modules::without_detours;
use super::spelling::{append, span};
use super::syntax::{EXPRESSION_START, parse_expression};
use super::text::{ReadFile, Text};
use super::value::Value;
use crate::base::{PathText, pattern, read_text};
use crate::source::tags::{self, TemplateSyntax};
use crate::source::template::{self, Rounds, Scope};
use crate::source::versions::Texts;
use crate::source::{Extract, Origin, SourceFile, edit, holes};

#[derive(Clone)]
struct TemplateScope<'a, 'b> {
    evaluator: &'b Evaluator<'a>,
    environment: Environment,
}

impl Evaluator<'_> {
    pub fn string(&self, expression: &Expression, environment: &Environment) -> Value {
        let origin = environment.key.at(span(expression));
        let mut text = Extract::at(&origin.on_key());
        append(&mut text, expression, origin.file());
        let scope = TemplateScope { evaluator: self, environment: environment.clone() };
        let template = template::expand(&Arc::new(text.finish()), TemplateSyntax::Hcl, scope);
        self.text_of(&template, &origin).map_or(Value::Unknown, |text| self.keep(text))
    }

    /// `call` is the expression that reads it. A file that is no text is a hole, and may still be user data in gzip.
    pub fn read_file(&self, path: &Value, call: &Origin, environment: &Environment) -> Value {
        let Some(name) = path.as_string() else { return Value::Unknown };
        // The root module may be one that the run has not seen.
        let paths =
            [0, environment.instance].map(|it| without_detours(&self.module(it).folder.join(&name), self.system));
        let Some(path) = paths.into_iter().find(|path| self.system.open(path).is_ok()) else { return Value::Unknown };
        let text = match read_text(self.system, &path) {
            Some(text) if !self.spend(100 + text.len() / 64) => return Value::Unknown,
            Some(text) => Arc::new(SourceFile::new(path.with_slashes(), text)),
            None => edit::computed(call, &holes::marker(call.host_offset().unwrap_or_default())),
        };
        let is_secret = path.file_name().is_some_and(|name| crate::secret::names_a_secret(&name.to_string_lossy()));
        self.keep(Text { file: Some(ReadFile { path, is_template: false }), is_secret, ..Text::new(vec![text], call) })
    }

    /// Fills in a template that is not in the module's own text.
    pub fn render(&self, template: &Value, variables: &Value, environment: &Environment) -> Value {
        let Value::Text(source) = template else { return Value::Unknown };
        let Some(text) = source.versions.first().filter(|_| source.encodings.is_empty()) else { return Value::Unknown };
        self.supersede(source);
        let names = match variables {
            Value::Map(map) => map.items.iter().map(|(name, (_, value))| (name.clone(), value.clone())).collect(),
            _ => Vec::new(),
        };
        let environment = Environment { names: Rc::new(names), is_template_file: true, ..environment.clone() };
        let template =
            template::expand(text, TemplateSyntax::Terraform, TemplateScope { evaluator: self, environment });
        let Some(Text { versions, is_covered, .. }) = self.text_of(&template, &source.origin) else {
            return Value::Unknown;
        };
        let file = source.file.clone().map(|file| ReadFile { is_template: true, ..file });
        self.keep(Text { versions, is_covered, file, ..Text::clone(source) })
    }

    /// Forgets a text that another is made from, since that may fill in its placeholders.
    pub fn supersede(&self, source: &Text) {
        let is_source =
            |text: &Rc<Text>| text.versions.iter().zip(&source.versions).all(|(one, other)| Arc::ptr_eq(one, other));
        let mut texts = self.texts.borrow_mut();
        if source.may_hold_user_data() && self.spend(texts.len() / 16) {
            texts.retain(|text| !is_source(text));
        }
    }

    /// Remembers a text that may be user data, so that it is checked with its values even if nothing is seen to take it.
    pub fn keep(&self, text: Text) -> Value {
        let text = Rc::new(text);
        if text.may_hold_user_data() {
            self.texts.borrow_mut().push(Rc::clone(&text));
        }
        Value::Text(text)
    }
}

impl TemplateScope<'_, '_> {
    /// The value of `expression`, which is a part of the text of `tag`.
    fn evaluate(&self, tag: &Origin, expression: &str) -> Value {
        let mut tags = self.evaluator.tags.borrow_mut();
        let parsed =
            tags.entry(expression.to_owned()).or_insert_with(|| parse_expression(expression).map(Rc::new)).clone();
        drop(tags);
        let Some(parsed) = parsed.filter(|_| self.evaluator.spend(expression.len() / 16)) else {
            return Value::Unknown;
        };
        let start = expression.as_ptr().addr() - tag.expose_file().as_ptr().addr();
        let mut text = Extract::at(tag);
        text.replace(tag.file(), start..start, EXPRESSION_START);
        text.copy(tag.file(), start..start + expression.len());
        self.evaluator.evaluate(&parsed, &self.environment.under(Origin::whole(&Arc::new(text.finish()))))
    }
}

impl Scope for TemplateScope<'_, '_> {
    fn print(&self, tag: &Origin) -> Texts {
        match self.evaluate(tag, tags::inside(tag.expose_spelling())) {
            // An empty default asks the caller for a value, unless it stands for lines that may be added.
            Value::Text(text)
                if text.is_default && text.versions.iter().all(|it| it.text().is_empty()) && !tag.starts_line() =>
            {
                Texts::new()
            }
            value => value.printed(tag),
        }
    }

    fn enter(&self, tag: &Origin) -> Rounds<Self> {
        let inside = tags::inside(tag.expose_spelling());
        let Some(names) = pattern(r"(?s)^for\s+(?:([\w-]+)\s*,\s*)?([\w-]+)\s+in\b(.*)").captures(inside) else {
            return match inside.strip_prefix("if").and_then(|condition| self.evaluate(tag, condition).as_bool()) {
                Some(holds) => Rounds::Known(Vec::from_iter(holds.then(|| self.clone()))),
                None => Rounds::Unknown(self.clone()),
            };
        };
        let round = |(key, item): (Value, Value)| {
            let bound = [(names.get(1), key), (names.get(2), item)].into_iter();
            let bound = bound.filter_map(|(name, value)| Some((name?.as_str().to_owned(), value)));
            Self { evaluator: self.evaluator, environment: self.environment.with(bound) }
        };
        let collection = self.evaluate(tag, names.get(3).map_or(inside, |found| found.as_str()));
        match collection.items(tag) {
            (items, None) if self.evaluator.spend(items.len()) => Rounds::Known(items.into_iter().map(round).collect()),
            _ => Rounds::Unknown(round((Value::Unknown, Value::Unknown))),
        }
    }

    fn may_go_on(&self) -> bool {
        self.evaluator.spend(1)
    }
}
