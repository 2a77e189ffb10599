//! Finds the node groups that a call of the EKS module takes from locals, so that each is compared by itself.

use std::sync::Arc;

use super::hcl::{EXPRESSION, insert};
use super::owner::{Owner, OwnerKind};
use crate::base::{outline, pattern};
use crate::discover::TreePlace;
use crate::document::{Node, Table, Value};

/// Locals may refer to each other in a circle, or each to many others.
const LOOKUPS: usize = 2_000;
const NESTING: usize = 16;

/// Gives the only definition of a name such as `local.groups`.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Node>;

/// Returns the name of each group of the list at `list`, and its place in a copy of the call that has them written out.
/// It is `None` unless the locals show all groups.
pub fn written_out(list: &TreePlace, lookup: Lookup<'_>) -> Option<Vec<(String, TreePlace)>> {
    let owner = Owner::of(list);
    let is_list = owner.kind == OwnerKind::ModuleGroup && owner.steps.len() == 3 && owner.key().ends_with("_groups");
    let mut inliner = Inliner { lookup, lookups: 0 };
    let mut groups = inliner.table(Some(owner.table()).filter(|it| is_list && it.table().is_none())?, 0)?;
    let mut names = Vec::new();
    for (index, (name, group)) in groups.table_mut()?.iter_mut().enumerate() {
        match name.as_str() {
            // What else the expression refers to may be more groups.
            EXPRESSION if pattern(r"[(,?:][a-z_]\w*\.[\w.-]+[,):]").is_match(&super::spelling(group)) => return None,
            EXPRESSION => {}
            _ if name.contains(' ') || outline::has_marker(name) => return None,
            _ => {
                *group = inliner.table(group, 0).unwrap_or_else(|| group.clone());
                names.push((name.clone(), index));
            }
        }
    }
    let (call_name, mut call) = (owner.block().0, owner.block().1.clone());
    *call.get_mut(owner.key())? = groups;
    let root = Arc::new(Node::new_table([(call_name, call)], &owner.root().origin));
    let place = |index| Some(TreePlace { root: Arc::clone(&root), path: vec![0, *list.path.get(1)?, index] });
    let places: Vec<_> = names.into_iter().filter_map(|(name, index)| Some((name, place(index)?))).collect();
    (!places.is_empty()).then_some(places)
}

struct Inliner<'a> {
    lookup: Lookup<'a>,
    lookups: usize,
}

impl Inliner<'_> {
    /// `node` as one table, if it is made of objects and locals with no more than `merge` and conditions.
    fn table(&mut self, node: &Node, depth: usize) -> Option<Node> {
        let Some(marker) = node.get(EXPRESSION).unwrap_or(node).expose() else {
            return node.table().map(|_| node.clone());
        };
        let whole = outline::as_expression(marker)?;
        let expression = whole.strip_prefix("${")?.strip_suffix('}')?;
        if pattern(r"^local\.[\w-]+$").is_match(expression) {
            return self.local(expression, depth);
        }
        let calls = pattern(r"(\w+)\(");
        let is_only_merge =
            expression.starts_with("merge(") && calls.captures_iter(expression).all(|it| &it[1] == "merge");
        if !is_only_merge || pattern(r"\bfor |\[|[)}]\.").is_match(expression) {
            return None;
        }
        let mut table = node.table().cloned().unwrap_or_else(Table::new);
        // The name of a local stays in the expression for its order, in a form that is not followed.
        let operand = pattern(r"local\.([\w-]+)[,):]");
        let rest = operand.replace_all(expression, |found: &regex_lite::Captures<'_>| {
            let (reference, next) = found[0].split_at(found[0].len() - 1);
            match self.local(reference, depth).map(|it| it.value) {
                Some(Value::Table(entries)) if !entries.contains_key(EXPRESSION) => {
                    entries.into_iter().for_each(|(key, value)| insert(&mut table, &key, value));
                    format!("<{}>{next}", &found[1])
                }
                _ => found[0].to_owned(),
            }
        });
        table.insert(EXPRESSION.to_owned(), Node::new_text(outline::marker(&format!("${{{rest}}}")), &node.origin));
        Some(Node::new(Value::Table(table), &node.origin))
    }

    fn local(&mut self, name: &str, depth: usize) -> Option<Node> {
        self.lookups += 1;
        let definition = (self.lookups < LOOKUPS && depth < NESTING).then(|| (self.lookup)(name))??;
        self.table(&definition, depth + 1)
    }
}
