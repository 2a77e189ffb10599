//! Tells whether an argument such as `user_data = local.text` only refers to documents that are checked where
//! Terraform defines them. Such an argument is no document of its own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::base::pattern;
use crate::document::{Node, Value};
use crate::source::Origin;

/// The keys under which the tree of an HCL file has the arguments of a call that are not its result.
pub const ARGUMENTS: &str = "arguments";
pub const VARIABLES: &str = "variables";

/// A traversal such as `local.groups[each.key].user_data`.
#[derive(Clone)]
pub struct Reference {
    /// The name of the definition, as a document has it.
    name: String,
    /// The keys below that name. A key that is computed is `None`.
    keys: Vec<Option<String>>,
}

impl Reference {
    /// All that `value` is taken from. The list is empty if some part of it is no reference.
    pub fn all_in(value: &Node) -> Vec<Self> {
        let parts = match &value.value {
            Value::Text(_) => return Self::in_expression(value.origin.expose_spelling()),
            Value::List(items) => items,
            // Of a part of a MIME message, only the content is user data.
            _ => return value.get("content").map_or_else(Vec::new, Self::all_in),
        };
        let is_result = |part: &&Node| part.get(ARGUMENTS).or(part.get(VARIABLES)).is_none() && !is_empty(part);
        let parts: Vec<Vec<Self>> = parts.iter().filter(is_result).map(Self::all_in).collect();
        if parts.iter().any(Vec::is_empty) { Vec::new() } else { parts.concat() }
    }

    /// A text is made of all the names in it. Any other expression, such as a call of `lookup`, picks from the first.
    fn in_expression(expression: &str) -> Vec<Self> {
        let is_text = ["\"", "<<", "join(", "format("].iter().any(|start| expression.starts_with(start));
        let traversal = pattern(r"\b(data\.\w+|[A-Za-z_]\w*)\.([\w-]+)((?:\.[\w*-]+|\[[^\]]*\])*)");
        let references = traversal.captures_iter(expression).map(|found| {
            let kind = if &found[1] == "var" { "variable" } else { &found[1] };
            let step = pattern(r#"\.([A-Za-z_][\w-]*)|\["([^"$]*)"\]|\[[^\]\d*][^\]]*\]"#);
            let keys = step.captures_iter(&found[3]).map(|key| Some(key.get(1).or(key.get(2))?.as_str().to_owned()));
            Self { name: format!("{kind}.{}", &found[2]), keys: keys.collect() }
        });
        references.take(if is_text { usize::MAX } else { 1 }).collect()
    }

    /// Whether the value at `keys` is what this refers to, or may hold it.
    fn may_lead_to(&self, keys: &[String]) -> bool {
        keys.len() <= self.keys.len()
            && keys.iter().zip(&self.keys).all(|(key, wanted)| wanted.as_ref().is_none_or(|wanted| wanted == key))
    }
}

/// Whether `value` adds nothing to user data.
pub fn is_empty(value: &Node) -> bool {
    matches!(value.value, Value::Null)
        || value.list().is_some_and(<[Node]>::is_empty)
        || value.expose().is_some_and(|text| text.trim().is_empty())
}

/// The Terraform names, such as `local.text`, that hold a document or render a spec.
#[derive(Default)]
pub struct Definitions {
    /// For each module's folder and name, the key paths of the values that gave no document.
    unchecked_values: HashMap<(PathBuf, String), Vec<Vec<String>>>,
}

impl Definitions {
    pub fn add(&mut self, file: &Origin, name: String, unchecked_values: Vec<Vec<String>>) {
        self.unchecked_values.entry((module_of(file), name)).or_default().extend(unchecked_values);
    }

    pub fn extend(&mut self, other: Self) {
        self.unchecked_values.extend(other.unchecked_values);
    }

    /// Whether all that the references in `file` may lead to is checked already.
    pub fn cover(&self, references: &[Reference], file: &Origin) -> bool {
        let is_covered = |reference: &Reference| {
            let unchecked = self.unchecked_values.get(&(module_of(file), reference.name.clone()));
            unchecked.is_some_and(|values| !values.iter().any(|keys| reference.may_lead_to(keys)))
        };
        !references.is_empty() && references.iter().all(is_covered)
    }
}

fn module_of(file: &Origin) -> PathBuf {
    Path::new(file.file_name()).parent().map(Path::to_owned).unwrap_or_default()
}
