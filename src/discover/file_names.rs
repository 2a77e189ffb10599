//! What its path says about a file for an OS other than Bottlerocket.

use std::path::Path;

use super::HostFormat;
use super::recognise::has_settings_line;
use crate::base::{PathText, pattern};
use crate::document::TextFormat;

/// The path that a file has once a template engine has filled it in.
pub fn without_template_extension(path: &Path) -> String {
    let is_template = HostFormat::of_path(path) == Some(HostFormat::Template);
    Path::new(".").join(if is_template { path.with_extension("") } else { path.to_owned() }).with_slashes()
}

/// Whether a file for an OS other than Bottlerocket is filled in before a node gets it, although its name does not say so.
pub fn is_unmarked_template(path: &Path, text: &str, format: TextFormat) -> bool {
    let is_for_other_os = match format {
        TextFormat::Toml | TextFormat::Other => {
            !has_settings_line(text) && (TextFormat::may_set_up_pulls(text) || is_named_as_node_file(path))
        }
        TextFormat::CloudConfig | TextFormat::HostsToml | TextFormat::ContainerdConfig => true,
        format => format.is_for_other_os(),
    };
    // A patch reaches Talos only through a tool, and most of those fill in variables.
    is_for_other_os
        && ["{{", "${", "{%", "%{"].iter().any(|tag| text.contains(tag))
        && (format == TextFormat::Talos
            || is_among_templates(path)
            || text.starts_with("## template")
            || pattern(r"(\{%-?|%\{~?|\{\{-?)\s*(if|for|range|with)\b").is_match(text))
}

pub fn is_among_templates(path: &Path) -> bool {
    path.iter().rev().take(4).any(|name| pattern("(?i)templ|t[fm]?pl").is_match(&name.to_string_lossy()))
}

/// Whether its name alone makes a file worth reading.
pub fn is_named_as_node_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("hosts.toml")
        || name.starts_with("registries.y")
        || (name == "config.yaml"
            && path.parent().is_some_and(|it| it.ends_with("rancher/k3s") || it.ends_with("rancher/rke2")))
}

/// Talos's patches may have the extension of git's.
pub fn may_be_talos_patch(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "patch")
}
