//! The functions of Go, Sprig and Helm that templates of user data commonly call. Any other gives an unknown value.

use std::sync::Arc;

use super::scope::{GoScope, Value};
use crate::base::limits::DEPTH;
use crate::base::{PathText, read_text};
use crate::document::Node;
use crate::source::{Origin, SourceFile, edit};

impl<'a> GoScope<'a> {
    pub fn call(&self, name: &str, arguments: &[Value<'a>], tag: &Origin) -> Option<Value<'a>> {
        let changed = |value: &Value<'_>, change: &dyn Fn(&Arc<SourceFile>) -> Arc<SourceFile>| {
            let texts = value.printed(tag);
            let is_affordable = !texts.is_empty() && self.spend(texts.iter().map(|text| text.text().len() / 8).sum());
            is_affordable.then(|| Value::Text(texts.iter().map(change).collect()))
        };
        let recased = |value: &Value<'_>, change: fn(&str) -> String| {
            value.as_str()?;
            changed(value, &|text| edit::spliced(text, [(0..text.text().len(), change(text.text()).as_str())]))
        };
        match (name, arguments) {
            ("quote", [value]) => changed(value, &|text| edit::quoted(text, edit::common_escape)),
            ("squote", [value]) => changed(value, &|text| edit::wrapped("'", text, "'")),
            ("toString", [value]) => changed(value, &Arc::clone),
            ("trim", [value]) => changed(value, &|text| edit::trimmed(text, str::trim)),
            ("lower", [value]) => recased(value, str::to_lowercase),
            ("upper", [value]) => recased(value, str::to_uppercase),
            ("indent" | "nindent", [Value::Integer(count, _), value @ Value::Text(_)]) => {
                let blanks = " ".repeat(usize::try_from(*count).ok().filter(|count| *count <= DEPTH)?);
                let start = if name == "indent" { blanks.clone() } else { format!("\n{blanks}") };
                changed(value, &|text| edit::wrapped(&start, &edit::indented(text, &blanks), ""))
            }
            ("int" | "int64", [value]) => {
                let number =
                    value.as_number().map(|it| it.trunc().to_string()).or(value.as_str().map(str::to_owned))?;
                let origin = if let Value::Data(node) = value { &node.origin } else { tag };
                Some(Value::Integer(number.parse().ok()?, origin.clone()))
            }
            ("toJson" | "mustToJson", [value @ Value::Text(_)]) => {
                changed(value, &|text| edit::quoted(text, edit::json_escape))
            }
            ("toJson" | "mustToJson", [Value::Data(node)]) if is_list_of_words(node) => {
                Some(Value::Text(vec![edit::computed(&node.origin, &node.expose_as_json()?.to_string())]))
            }
            ("toYaml", [Value::Data(node)]) if is_public(node) => {
                let text = serde_saphyr::to_string(&node.expose_as_json()?).ok()?;
                Some(Value::Text(vec![edit::computed(&node.origin.on_key(), text.trim_end())]))
            }
            ("default", [default, value]) => Some(if value.is_true()? { value } else { default }.clone()),
            ("required", [_, value]) => value.is_true()?.then(|| value.clone()),
            ("ternary", [then, otherwise, condition]) => {
                Some(if condition.is_true()? { then } else { otherwise }.clone())
            }
            ("not" | "empty", [value]) => Some(Value::Bool(!value.is_true()?)),
            ("and" | "or", [earlier @ .., last]) => {
                for value in earlier {
                    if value.is_true()? == (name == "or") {
                        return Some(value.clone());
                    }
                }
                Some(last.clone())
            }
            ("eq" | "ne", [one, other]) => Some(Value::Bool((one.as_str()? == other.as_str()?) == (name == "eq"))),
            ("hasKey", [Value::Data(table), key]) => Some(Value::Bool(table.table()?.contains_key(key.as_str()?))),
            ("index", [Value::Data(table), key]) => {
                let key = key.as_str()?;
                Some(table.table()?.get(key).map_or(Value::Nil, |value| Value::of_node(value, key)))
            }
            ("include" | "template", [name, dot]) => {
                Some(self.render(self.chart.definition(name.as_str()?)?, dot.clone()))
            }
            ("tpl", [Value::Text(versions), dot]) if let [only] = &versions[..] => Some(self.render(only, dot.clone())),
            (_, [path]) if name.ends_with("Files.Get") => {
                let name = path.as_str().filter(|name| !name.contains("..") && !name.starts_with('/'))?;
                let path = self.chart.folder.join(name);
                let text = read_text(self.chart.system, &path).filter(|text| self.spend(100 + text.len() / 64))?;
                let is_user_data = crate::discover::recognise::has_sign(text.as_bytes());
                is_user_data.then(|| Value::Text(vec![Arc::new(SourceFile::new(path.with_slashes(), text))]))
            }
            _ => None,
        }
    }
}

/// Whether JSON spells `node` in only one way.
fn is_list_of_words(node: &Node) -> bool {
    let is_word = |item: &Node| item.expose().is_some_and(|text| !text.chars().any(|c| edit::json_escape(c).is_some()));
    node.list().is_some_and(|items| items.iter().all(is_word))
}

/// Whether `node` has neither a secret nor user data, whose lines could then not be shown where they are written.
fn is_public(node: &Node) -> bool {
    let mut is_public = true;
    node.walk(&mut |inner| {
        let has_secret = inner.entries().any(|(key, _)| key != "key" && crate::secret::names_a_secret(key));
        is_public &= !has_secret && inner.expose().is_none_or(|text| !text.contains('\n'));
    });
    is_public
}
