//! `extends`, `--with` and `remove`.

use serde_json::json;

use crate::support::Sandbox;

fn layered(base: &str, top: &str) -> crate::support::Run {
    Sandbox::new().file("base.toml", base).render(&format!("extends = [\"base.toml\"]\n{top}"))
}

#[test]
fn tables_merge_and_later_values_and_lists_win() {
    let sandbox = Sandbox::new()
        .file(
            "common/base.toml",
            "[settings]\nmotd = { from = \"motd\" }\nntp.time-servers = [\"a\", \"b\"]\nkubernetes = { max-pods = 1, \
             log-level = 1 }",
        )
        .file("common/motd", "from the base's folder\n")
        .file(
            "site/node.toml",
            "extends = [\"../common/base.toml\"]\n[settings]\nntp.time-servers = [\"c\"]\nkubernetes.max-pods = 2",
        )
        .file("top.toml", "settings.kubernetes.log-level = 3");
    let expected = json!({"motd": "from the base's folder\n", "ntp": {"time-servers": ["c"]}, "kubernetes": {"max-pods": 2, "log-level": 3}});
    assert_eq!(sandbox.run("render site/node.toml --with top.toml").settings(), expected);
}

#[test]
fn shorthands_are_expanded_before_merging() {
    let base = "mirrors.\"public.ecr.aws\" = { endpoints = \"old.example\", host-login = false }\nsettings.motd = { \
                from = \"absent\", encode = \"base64\" }";
    let top = "mirrors.\"public.ecr.aws\" = \"new.example\"\nregistries.\"new.example\".login = { value = \"u:p\" \
               }\nsettings.motd = { value = \"hi\" }";
    let run = layered(base, top);
    assert_eq!(
        (run.mirrors(), run.logins()),
        (vec!["public.ecr.aws https://new.example/v2".into()], vec!["new.example u:p".into()])
    );
    assert_eq!(run.settings()["motd"], "hi");
}

#[test]
fn a_login_is_replaced_whole_and_the_old_one_is_never_read() {
    let base = "[registries.\"h.example\"]\nusername = \"old\"\npassword = { from = \"env://ABSENT\" }";
    assert_eq!(layered(base, "registries.\"h.example\".identity-token = \"t\"").logins(), ["h.example token t"]);
    layered(base, "registries.\"h.example\".password = \"CANARY-7f3a9\"").fails(1).says("has no `username`");
}

#[test]
fn lists_written_by_hand_merge_by_registry() {
    let base = r#"
        [settings.container-registry]
        mirrors = { "docker.io" = ["https://old.example"], "quay.io" = ["https://kept.example"], "ghcr.io" = ["https://old.example"] }
        creds = [{ registry = "docker.io", username = "old", password = "p" }, { registry = "r.example", username = "kept", password = "p" }]
    "#;
    let top = r#"
        mirrors."ghcr.io" = "declared.example"
        [settings.container-registry]
        mirrors = [{ registry = "docker.io", endpoint = ["https://new.example"] }]
        credentials = [{ registry = "registry-1.docker.io", username = "new", password = "p" }]
    "#;
    let run = layered(base, top);
    assert_eq!(
        run.mirrors(),
        ["docker.io https://new.example", "ghcr.io https://declared.example/v2", "quay.io https://kept.example"]
    );
    assert_eq!(run.logins(), ["r.example kept:p", "registry-1.docker.io new:p"]);
}

#[test]
fn remove_takes_keys_out_of_the_layers_beneath() {
    let base = "mirrors.\"docker.io\" = \"h.example\"\n[settings]\nmotd = \"a\"\nntp.options = []\ncontainer-registry.mirrors.\"quay.io\" = [\"https://h.example\"]";
    let top = "remove = ['mirrors.\"docker.io\"', 'settings.ntp', 'settings.motd', \
               'settings.container-registry.mirrors.\"quay.io\"']\nsettings.motd = \"b\"";
    assert_eq!(layered(base, top).finds(&[]).settings(), json!({"motd": "b", "container-registry": {"mirrors": []}}));
    layered(base, "remove = ['mirrors.docker.io']").ok().finds(&["warning[nothing-to-remove]"]);
}

#[test]
fn a_shared_base_does_not_undo_the_first_layer() {
    let run = Sandbox::new()
        .file("base.toml", "settings.motd = \"base\"")
        .file("a.toml", "extends = [\"base.toml\"]\nsettings.motd = \"a\"")
        .file("b.toml", "extends = [\"./base.toml\"]")
        .render("extends = [\"a.toml\", \"b.toml\"]");
    assert_eq!(run.settings()["motd"], "a");
}

#[test]
fn a_cycle_or_a_missing_layer_is_shown_on_its_line() {
    layered("extends = [\"node.toml\"]", "").fails(1).says("extending itself").says("base.toml:1:12");
    Sandbox::new()
        .render("extends = [\"absent.toml\"]")
        .fails(1)
        .finds(&["error[unreadable-file]"])
        .says("node.toml:1:12");
    Sandbox::new().render("extends = [\"builtin:ekss\"]").fails(1).says("did you mean `eks`?");
}

#[test]
fn a_login_is_replaced_under_either_spelling_of_its_port() {
    let base = "mirrors.\"quay.io\" = \"h.example\"\nregistries.\"h.example:443\".identity-token = \"old\"";
    assert_eq!(layered(base, "registries.\"h.example\".identity-token = \"new\"").logins(), ["h.example token new"]);
}

#[test]
fn an_empty_list_that_takes_nothing_away_is_pointed_out() {
    let base = "settings.container-registry.mirrors.\"quay.io\" = [\"https://h.example\"]";
    layered(base, "settings.container-registry.mirrors = []")
        .fails(1)
        .finds(&["error[unused-option]"])
        .says("remove = ");
}
