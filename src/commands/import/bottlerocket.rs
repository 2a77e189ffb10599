//! Bottlerocket user data: its mirrors, logins, CAs and proxy move into the tables that serve every OS.

use super::{SpecDraft, proxy};
use crate::base::base64;
use crate::discover::UserData;
use crate::document::{Node, Value};
use crate::inspect;
use crate::model::Os;
use crate::model::registry::{PUBLIC_ECR, WILDCARD, is_private_ecr, login_name};
use crate::model::settings::lists::{self, CREDENTIALS, GROUP, Lists, MIRRORS};
use crate::os::bottlerocket::containers;
use crate::os::pulls::ApiRoot;
use crate::report::Findings;
use crate::resolve::settings::is_encoded_value;
use crate::secret::{Text, holds_a_secret};

pub fn import_user_data(user_data: &UserData, draft: &mut SpecDraft, findings: &mut Findings) -> Option<()> {
    let mut faults = findings.trial();
    let parsed = inspect::bottlerocket::read(user_data, &mut faults).filter(|parsed| parsed.parsed_completely);
    let Some((root, written)) = parsed.as_ref().and_then(|parsed| Some((&parsed.root, parsed.root.get("settings")?)))
    else {
        findings.absorb(faults);
        return None;
    };
    let mut settings = inspect::bottlerocket::with_secrets_marked(written, |text, _| draft.template.unify(text));
    settings.rename_keys(&|key| draft.template.unify(key));
    import(settings, &root.map(&mut |_, _| Text::Faulty), draft);
    Some(())
}

/// `document` is the whole file, and `settings` its settings with their secrets marked.
fn import(mut settings: Node, document: &Node, draft: &mut SpecDraft) {
    draft.os = Some(Os::Bottlerocket);
    draft.report_unknown_keys(Some(document), &["settings"]);
    lists::use_current_forms(&mut settings);
    // What a variable in a name, an address or `auth` means for the routes cannot be told, so those lists stay as they are.
    let has_variable = |path: &str| {
        settings.items_at(path).iter().any(|entry| {
            ["registry", "endpoint", "auth"]
                .iter()
                .filter_map(|key| entry.get(key))
                .chain(entry.table().is_none().then_some(entry))
                .any(|it| draft.template.is_in(it))
        })
    };
    let keeps_lists = has_variable(MIRRORS) || has_variable(CREDENTIALS);
    if !keeps_lists {
        add_registries(&settings, draft);
        report_rest_of_group(settings.take(GROUP), draft);
    }
    if !keeps_lists && settings.get("network").is_none_or(|network| !draft.template.is_in(network)) {
        proxy::take_from_settings(&mut settings, draft);
    }
    if let Some(bundles) = settings.get_mut("pki").and_then(Node::table_mut) {
        bundles.retain(|name, bundle| {
            let pem = if bundle.flag("trusted") == Some(true) {
                bundle.expose_at("data").and_then(base64::decode)
            } else {
                None
            };
            let moved = pem.and_then(|pem| draft.certificates(&pem, &bundle.origin));
            moved.map(|pem| draft.set(&["trust", name], pem)).is_none()
        });
        if bundles.is_empty() {
            settings.take("pki");
        }
    }
    if settings.has_entries() {
        refer_to_secrets(&mut settings, draft);
        draft.set(&["settings"], settings);
    }
}

fn report_rest_of_group(group: Option<Node>, draft: &mut SpecDraft) {
    draft.report_unknown_keys(group.as_ref(), &["mirrors", "credentials"]);
    let lists = group.iter().flat_map(Node::entries).filter(|(key, _)| ["mirrors", "credentials"].contains(key));
    for (key, list) in lists.filter(|(_, list)| list.list().is_none()) {
        draft.report_not_imported(&list.origin.on_key(), format!("`{key}` is malformed"), "`bootdata check` says how");
    }
}

fn add_registries(settings: &Node, draft: &mut SpecDraft) {
    let lists = Lists::of(settings);
    // A login under a mirrored registry's name that is its mirror's too is the copy for host-ctr.
    let has_copy = |name: &str| {
        let own = lists.credential(name);
        own.is_some_and(|own| lists.mirror_credentials(name).iter().any(|other| !lists::logins_differ(own, other)))
    };
    let pulled: Vec<&str> = containers::stated_pulls(settings)
        .map(|(name, _)| name)
        .filter(|it| !is_private_ecr(it))
        .chain([PUBLIC_ECR])
        .collect();
    let named =
        lists.mirrors.iter().chain(lists.credentials).filter_map(lists::registry).map(|(name, _)| login_name(name));
    let mut names: Vec<&str> = named.chain(pulled.iter().copied()).collect();
    names.sort_unstable();
    names.dedup();
    for entry in lists.mirrors {
        draft.report_unknown_keys(Some(entry), &["registry", "endpoint"]);
        let is_first = lists::registry(entry)
            .and_then(|(name, _)| lists.named_mirror(name))
            .is_some_and(|it| std::ptr::eq(it, entry));
        if !is_first || entry.items_at("endpoint").is_empty() {
            let message = "this mirror repeats a registry, or lacks its name or its endpoints";
            draft.report_not_imported(&entry.origin, message, "`bootdata check` says more");
        }
    }
    for name in names {
        let would_get_copy = pulled.contains(&name) && !lists.mirror_credentials(name).is_empty();
        let host_login =
            (name != WILDCARD && (has_copy(name) || would_get_copy)).then(|| ("host-login", has_copy(name)));
        let mirror = if host_login.is_some() { lists.mirror_for(name) } else { None };
        let Some(mirror) = lists.named_mirror(name).or(mirror) else {
            continue;
        };
        if host_login.is_some_and(|(_, is_on)| !is_on) {
            let hint = "if a host or bootstrap container pulls from it, remove `host-login = false`";
            let message = format!("host-ctr has no login for the mirror of `{name}`, as it has none today");
            draft.note(&mirror.origin, message, hint);
        }
        let endpoint = |node: &Node| draft.endpoint(&ApiRoot::inline(node.expose()?), &node.origin);
        let endpoints: Vec<Node> = mirror.items_at("endpoint").iter().filter_map(endpoint).collect();
        if !endpoints.is_empty() && draft.accepts(name, &mirror.origin) {
            draft.mirror(name, endpoints, host_login.as_slice(), &mirror.origin);
        }
    }
    for credential in lists.credentials {
        draft.report_unknown_keys(Some(credential), &["registry", "username", "password", "auth", "identitytoken"]);
        match lists::registry(credential).zip(lists::login(credential)) {
            Some(((name, _), _)) if has_copy(name) => {}
            Some(((name, node), login)) => draft.login(name, &login, &node.origin),
            None => {
                draft.report_not_imported(&credential.origin, "this login is incomplete", "add it to the spec by hand")
            }
        }
    }
}

/// Puts a source in place of each secret.
pub fn refer_to_secrets(node: &mut Node, draft: &mut SpecDraft) {
    let encoded = if is_encoded_value(node) { node.get("value").and_then(Node::text) } else { None };
    if let Some(text) = encoded.filter(|text| text.is_secret()) {
        let mut reference = Node::new_text(text.clone(), &node.origin);
        refer_to_secrets(&mut reference, draft);
        node.take("encode").into_iter().for_each(|encoding| reference.set("encode", encoding));
        *node = reference;
        return;
    }
    match &mut node.value {
        // A value that is not secret by its key may still have a login inside it, such as one in JSON.
        Value::Text(text)
            if (text.is_secret() && text.expose() != Some("")) || text.public().is_some_and(holds_a_secret) =>
        {
            let key = node.origin.shown_key();
            let name = key.trim_start_matches("settings.").replace(['"', ']'], "");
            *node = draft.variable(&name, Some(text), &format!("the value of `{key}`"), &node.origin);
        }
        Value::Text(text) if text.is_secret() => *text = "".into(),
        _ => node.children_mut().for_each(|inner| refer_to_secrets(inner, draft)),
    }
}
