//! The legacy mirrors and the logins of containerd's `config.toml`.

use super::{SpecDraft, routes};
use crate::document::Node;
use crate::model::Os;
use crate::os::containerd::pulls::NEWEST;
use crate::os::containerd::pulls::config::Config;
use crate::os::pulls::files::OnDisk;

pub fn import(root: &Node, draft: &mut SpecDraft) {
    let mut config = Config::default();
    for (plugin, registry) in root.entries_at("plugins").filter_map(|(_, it)| Some((it, it.get("registry")?))) {
        // The first generation reads the legacy TLS settings.
        config.merge_plugin(plugin, &OnDisk::default(), true);
        report_unread(registry, draft);
        if let Some(path) = registry.get("config_path").filter(|path| path.expose() != Some("")) {
            let hint = "import their folder, with this file as `--containerd-config`";
            let message = "the `hosts.toml` files under `config_path` are not read";
            draft.report_not_imported(&path.origin.on_key(), message, hint);
        }
    }
    for import in root.items_at("imports") {
        let message = "this import is not read";
        draft.report_not_imported(&import.origin, message, "if it has registry settings, import it by itself");
    }
    draft.os = Some(Os::Containerd);
    routes::add(&config.into_inline(NEWEST), draft);
}

fn report_unread(registry: &Node, draft: &mut SpecDraft) {
    draft.report_unknown_keys(Some(registry), &["config_path", "mirrors", "configs", "auths", "headers"]);
    for (_, mirror) in draft.entries(registry.get("mirrors")) {
        draft.report_unknown_keys(Some(mirror), &["endpoint"]);
        draft.report_invalid_urls(mirror.get("endpoint"));
    }
    for (_, config) in draft.entries(registry.get("configs")) {
        draft.report_unknown_keys(Some(config), &["auth", "tls"]);
        draft.report_unknown_keys(config.get("auth"), &["username", "password", "auth", "identitytoken"]);
        draft.report_unknown_keys(config.get("tls"), &["ca_file", "cert_file", "key_file", "insecure_skip_verify"]);
    }
}
