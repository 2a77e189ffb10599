//! Finds the calls of bootdata's own module, and gives their arguments as the values of a spec.

use std::path::PathBuf;
use std::sync::Arc;

use super::evaluate::Evaluator;
use super::value::{Computed, Value};
use crate::base::pattern;
use crate::document::{self, Node};
use crate::model::Expr;
use crate::source::{Origin, SourceFile, holes};

/// One instance of a call.
#[derive(Clone)]
pub struct OwnCall {
    /// Its address from the root module.
    pub name: String,
    pub key: Origin,
    /// The name of the searched file that leads to it.
    pub reporter: String,
    /// The folder that Terraform runs in.
    pub root_folder: PathBuf,
    /// A value that is not known is faulty here, and a null is left out.
    pub arguments: Node<Expr>,
    /// The arguments that have a table or a list of which not all entries are known.
    pub open_arguments: Vec<String>,
    /// The text of `spec_text`, which knows its place in the file.
    pub spec_text: Option<Arc<SourceFile>>,
}

impl Evaluator<'_> {
    /// A local copy is known by its content, and any other by its address.
    pub fn calls_own_module(&self, block: usize) -> bool {
        match self.callee(block).map(|callee| self.module(callee)).filter(|module| !module.files.is_empty()) {
            Some(module) => module.definition("data.external.bootdata", "").is_some(),
            None => {
                let source = self.argument(block, "source").and_then(|source| source.as_string());
                source.is_some_and(|it| pattern(r"(?i)\bbootdata(\.git)?(//?terraform)/?(\?.*)?$").is_match(&it))
            }
        }
    }

    pub fn own_call(&self, block: usize, name: String, reporter: &str) -> OwnCall {
        let (key, arguments) = (self.block(block).environment.key, self.arguments(block));
        let (mut table, mut open_arguments) = (Node::new_table([], &key), Vec::new());
        if let Value::Map(map) = &arguments {
            for (name, (key, value)) in &map.items {
                let mut is_open = false;
                as_tree(value, key, &mut is_open).into_iter().for_each(|tree| table.set(name, tree));
                open_arguments.extend(is_open.then(|| name.clone()));
            }
        }
        let spec_text = <[_; 1]>::try_from(arguments.attribute("spec_text").printed(&key)).ok().map(|[text]| text);
        let root_folder = self.module(0).folder.clone();
        OwnCall { name, key, reporter: reporter.to_owned(), root_folder, arguments: table, open_arguments, spec_text }
    }
}

/// Returns `None` for null. Tables among which a condition chooses become one table with the keys of all.
fn as_tree(value: &Value, key: &Origin, is_open: &mut bool) -> Option<Node<Expr>> {
    let converted = match value {
        Value::Null => return None,
        Value::Bool(flag, _) => document::Value::Bool(*flag),
        Value::Number(number, _) => {
            number.to_string().parse().map_or(document::Value::Float(*number), document::Value::Integer)
        }
        Value::List(list) => {
            *is_open |= list.rest.is_some();
            document::Value::List(list.items.iter().filter_map(|item| as_tree(item, key, is_open)).collect())
        }
        Value::Map(map) => {
            *is_open |= map.rest.is_some() || map.items.keys().any(|name| holes::is_in(name));
            let known = map.items.iter().filter(|(name, _)| !holes::is_in(name));
            document::Value::Table(
                known.filter_map(|(name, (key, it))| Some((name.clone(), as_tree(it, key, is_open)?))).collect(),
            )
        }
        Value::Either(either) if either.items.iter().any(|it| matches!(it, Value::Map(_))) => {
            *is_open = true;
            let tables = either.items.iter().filter(|it| matches!(it, Value::Map(_)));
            return tables.filter_map(|it| as_tree(it, key, is_open)).reduce(|mut all, more| {
                all.merge(more);
                all
            });
        }
        Value::Text(_) | Value::Encoded(_) => document::Value::Text(match &value.printed(key)[..] {
            [only] if !holes::is_in(only.text()) => Expr::from(only.text()),
            _ => Expr::Unknown("a value of Terraform".to_owned()),
        }),
        Value::Computed(computed) if matches!(**computed, Computed::Name) => {
            document::Value::Text(Expr::Unknown("a value of Terraform".to_owned()))
        }
        _ => document::Value::Text(Expr::Faulty),
    };
    Some(Node::new(converted, key))
}
