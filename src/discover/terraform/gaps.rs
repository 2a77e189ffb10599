//! What a node group gets if no text reaches it: nothing, or the user data in a launch template.

use std::collections::HashSet;

use super::holders::Holder;
use super::tree::LAUNCH_TEMPLATE;
use super::value::Value;
use crate::discover::GapKind;
use crate::discover::context::{DocumentContext, known};
use crate::discover::owners::eks_module::TEMPLATE_PATH;
use crate::discover::owners::{NodeGroup, adds_nothing, machine};
use crate::source::Origin;

const PINNED: &str = "it is pinned to a version of its launch template, which may be an old one";

/// The addresses of the resources that have user data, without the keys of their instances.
pub struct WithUserData<'a>(HashSet<&'a str>);

impl<'a> WithUserData<'a> {
    pub fn among(holders: &'a [Holder]) -> Self {
        let has_user_data =
            |holder: &&Holder| !matches!(holder.value.attribute("user_data"), Value::Failed | Value::Null);
        Self(holders.iter().filter(has_user_data).map(|holder| without_key(&holder.address)).collect())
    }

    /// Returns nothing if a launch template stands for the group. `unread` is an argument that may still give it a text.
    pub fn gap_of(
        &self,
        group: &NodeGroup<'_>,
        holder: &Holder,
        unread: Option<&Origin>,
    ) -> Option<(GapKind, Origin, DocumentContext)> {
        let NodeGroup { table, context, keys, .. } = group;
        let (is_managed, mut context) = (holder.name.starts_with("aws_eks_node_group."), context.clone());
        if !(is_managed || keys.contains(&TEMPLATE_PATH)) || table.flag("create") == Some(false) {
            return None;
        }
        let is_reference = |key: &str| (is_managed && key.ends_with("launch_template")) || key == "launch_template_id";
        let Some((_, reference)) = table.entries().find(|(key, value)| is_reference(key) && !adds_nothing(value))
        else {
            let kind =
                unread.map_or(GapKind::NoUserData, |_| GapKind::UnknownUserData("its user data is not known here"));
            return Some((kind, unread.unwrap_or(&table.origin).clone(), context));
        };
        let template = reference.texts().into_iter().find_map(|it| Some(it.expose()?.split_once(LAUNCH_TEMPLATE)?.1));
        let version =
            reference.items().iter().find_map(|block| block.get("version")).or(table.get("launch_template_version"));
        let is_pinned = version
            .is_some_and(|it| it.integer().is_some() || known(Some(it)).is_some_and(|it| it.parse::<u32>().is_ok()));
        let kind = match template {
            None => GapKind::UnknownUserData("its launch template is not in these files"),
            Some(_) if is_pinned => GapKind::UnknownUserData(PINNED),
            Some(address) if self.0.contains(without_key(address)) => return None,
            Some(_) => GapKind::NoUserData,
        };
        if is_managed {
            machine::image_of_group(table).add_to(&mut context);
        }
        Some((kind, reference.origin.clone(), context))
    }
}

/// An address without the key that `count` or `for_each` gives it.
pub fn without_key(address: &str) -> &str {
    address.split('[').next().unwrap_or(address)
}
