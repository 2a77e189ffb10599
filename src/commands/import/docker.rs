//! Docker's `config.json`, alone or in a Kubernetes Secret.

use super::{SpecDraft, keys};
use crate::base::base64;
use crate::document::{Node, yaml};
use crate::model::registry::{Login, means_docker_hub};
use crate::os::pulls::ApiRoot;
use crate::report::Findings;

const IN_SECRET: &str = ".dockerconfigjson";

pub fn import(document: &Node, draft: &mut SpecDraft) -> bool {
    let in_secret = in_secret(document);
    let config = in_secret.as_ref().unwrap_or(document);
    if ["auths", "credHelpers", "credsStore"].iter().all(|key| config.get(key).is_none()) {
        return false;
    }
    let in_helper = "a node cannot use a credential helper; add the login to the spec by hand";
    // Docker keeps its own session under these two, beside the login.
    let logins = config
        .entries_at("auths")
        .filter(|(key, _)| !key.ends_with("/access-token") && !key.ends_with("/refresh-token"));
    for (key, entry) in logins {
        let (root, origin) = (ApiRoot::inline(key), entry.origin.on_key());
        let token = entry.filled("identity_token").map(|token| Login::IdentityToken(token.into_secret()));
        let Some(login) = token.or_else(|| Login::from_table(entry, "identity_token")) else {
            draft.report_not_imported(&origin, format!("this file has no password for `{}`", root.host), in_helper);
            continue;
        };
        if !matches!(root.path.as_str(), "" | "/v1" | "/v2") && !means_docker_hub(&root.host) {
            let message = format!("the login for `{}{}` now serves its whole host", root.host, root.path);
            let hint = "a runtime has one login for each host; use pull secrets to keep projects apart";
            draft.report_not_imported(&origin, message, hint);
        }
        draft.login(&root.host, &login, &origin);
    }
    for (host, helper) in config.entries_at("credHelpers") {
        let message = format!("the login for `{host}` is in a credential helper");
        draft.report_not_imported(&helper.origin.on_key(), message, in_helper);
    }
    if let Some(store) = config.get("credsStore")
        && config.entries_at("auths").next().is_none()
    {
        draft.report_not_imported(&store.origin.on_key(), "the logins are in a credential store", in_helper);
    }
    true
}

fn in_secret(document: &Node) -> Option<Node> {
    let field = |table: &str| document.get(table)?.get(IN_SECRET)?.expose();
    let text = field("stringData")
        .map(str::to_owned)
        .or_else(|| String::from_utf8(base64::decode_wrapped(field("data")?)?).ok())?;
    let name = format!("{} ({IN_SECRET})", document.origin.file_name());
    yaml::read::parse(&name, &text, &mut Findings::default())?.first().map(keys::respelt)
}
