//! A fleet file: its members, their output, and what is printed about them.

use serde_json::json;

use crate::docs::examples::schema_accepts;
use crate::support::{CANARY, Sandbox, in_repository, settings_of};

pub const FLEET: &str = r#"
[fleet]
out-dir = "out"
vars = { pods = 10, site = { name = "a", zone = "1" } }

[groups.general]
spec = "node.toml.tera"
via = "eks-managed"

[groups.gpu]
spec = "node.toml.tera"
as = "ec2nodeclass"
vars = { pods = 20 }

[clusters.prod]
vars-files = ["prod.yaml"]

[clusters.dev]
groups = ["general"]
"#;
pub const NODE: &str = r#"[settings]
motd = "{{ fleet.cluster }} {{ fleet.group }} {{ site.name }}{{ site.zone }}"
kubernetes.pod-pids-limit = {{ pods }}
"#;

pub fn fleet() -> Sandbox {
    Sandbox::new().file("fleet.toml", FLEET).file("node.toml.tera", NODE).file("prod.yaml", "site:\n  name: b\n")
}

#[test]
fn a_member_has_the_bytes_of_the_equivalent_single_call() {
    let sandbox = fleet();
    sandbox.run("render fleet.toml").ok().says("Rendered 3 members.");
    assert_eq!(
        settings_of(&sandbox.read("out/dev/general.toml")),
        json!({ "motd": "dev general a1", "kubernetes": { "pod-pids-limit": 10 } })
    );
    let variables =
        json!({ "pods": 20, "site": { "name": "b", "zone": "1" }, "fleet": { "cluster": "prod", "group": "gpu" } });
    let sandbox = sandbox.file("all.json", variables.to_string());
    let single = sandbox.run("render node.toml.tera --vars all.json --as ec2nodeclass --name gpu").ok().stdout();
    assert_eq!(sandbox.read("out/prod/gpu.yaml"), single);
    assert_eq!(sandbox.run("render fleet.toml --only prod/gpu -o -").ok().stdout(), single);
    let overridden = sandbox.run("render fleet.toml --only dev -o - --var-json pods=7");
    assert_eq!(overridden.settings()["kubernetes"]["pod-pids-limit"], 7);
    sandbox.run("render fleet.toml --only prod/gpus").fails(2).says("did you mean `prod/gpu`?");
}

#[test]
fn if_one_member_fails_nothing_is_written_and_the_fault_is_in_the_file_of_its_variable() {
    let sandbox = fleet().file("fleet.toml", FLEET.replace("vars = { pods = 20 }", ""));
    let sandbox = sandbox.file("prod.yaml", format!("password: {CANARY}\npods: many\n"));
    let run = sandbox.run("render fleet.toml");
    run.fails(1).finds(&["error[wrong-type]"]).says("--> prod.yaml:2:7").says("in 2 members: prod/general, prod/gpu");
    run.says("(from the variable `pods`)").says("node.toml.tera:3");
    assert!(!sandbox.path("out").exists());
    let findings = &sandbox.run("check fleet.toml --format json").json()["findings"];
    assert_eq!([0, 1].map(|index| &findings[index]["member"]), ["prod/general", "prod/gpu"]);
    sandbox.run("check fleet.toml --only dev").ok();
    sandbox.run("check .").finds(&["error[wrong-type]"]).says("Checked 3 documents in 1 file: 1 error.");
}

#[test]
fn an_item_of_a_list_or_a_loop_is_shown_on_its_own_line() {
    let template = "[mirrors]\n{% for name, host in hosts %}\"{{ name }}\" = \"{{ host }}\"\n{% endfor %}\
        [settings]\ndns.name-servers = {{ servers | toml }}\n";
    let variables = "hosts:\n  ghcr.io: h.example\n  quay.io: not a host\nservers:\n  - 10.0.0.2\n  - ten\n";
    Sandbox::new()
        .file("a.tera", template)
        .file("v.yaml", variables)
        .run("check a.tera --vars v.yaml")
        .says("--> v.yaml:3:")
        .says("--> v.yaml:6:");
}

#[test]
fn render_check_names_each_file_and_changes_nothing() {
    let sandbox = fleet();
    sandbox.run("render fleet.toml --check").fails(1).finds(&["error[out-of-date]"; 3]);
    assert!(!sandbox.path("out").exists());
    sandbox.run("render fleet.toml").ok();
    sandbox.run("render fleet.toml --check").ok();
    let sandbox = sandbox
        .file("fleet.toml", FLEET.replace("clusters.dev", "clusters.test"))
        .file("out/prod/gpu.yaml", "edited")
        .file("out/dev/notes.toml", "mine");
    let run = sandbox.run("render fleet.toml --check");
    run.fails(1).says("gpu.yaml` differs").says("test/general.toml` is missing").says("dev/general.toml` is stale");
    sandbox.run("render fleet.toml --only prod").ok();
    assert!(sandbox.path("out/dev/general.toml").exists());
    sandbox.run("render fleet.toml").ok();
    assert!(!sandbox.path("out/dev/general.toml").exists());
    assert_eq!(sandbox.read("out/dev/notes.toml"), "mine");

    let lone = Sandbox::new().file("a.toml", "settings.motd = 'a'");
    lone.run("render a.toml -o b.toml --check").fails(1).says("is missing");
    lone.run("render a.toml -o b.toml").ok();
    lone.run("render a.toml -o b.toml --check").ok();
}

#[test]
fn only_this_fleets_own_files_are_removed() {
    let other = "[fleet]\nout-dir = '../out'\n[groups.a]\nspec = 'a.toml'\n[clusters.edge]\n";
    let sandbox = fleet().file("other/fleet.toml", other).file("other/a.toml", "settings.motd = 'a'");
    sandbox.run("render other/fleet.toml").ok();
    let forged =
        sandbox.read("out/.bootdata-files") + "../prod.yaml\t../prod\t../fleet.toml\nkeep\tx/y\t../fleet.toml\n";
    let sandbox = sandbox.file("out/.bootdata-files", forged).file("out/keep", "");
    sandbox.run("render fleet.toml").ok();
    assert!(["out/edge/a.toml", "prod.yaml", "out/keep"].iter().all(|path| sandbox.path(path).exists()));
}

#[test]
fn a_malformed_fleet_is_explained_on_its_line() {
    let accepts = schema_accepts("fleet");
    assert!(
        accepts(FLEET) && accepts(&std::fs::read_to_string(in_repository("examples/clusters/fleet.toml")).unwrap())
    );
    for (from, to, line, said, is_in_schema) in [
        ("out-dir", "outdir", 3, "did you mean `out-dir`?", true),
        ("[groups.gpu]", "[group.gpu]", 10, "did you mean `groups`?", true),
        ("eks-managed", "eks-manged", 8, "did you mean `eks-managed`?", true),
        ("vars = { pods = 20 }", "vars = 'a.yaml'", 13, "`vars-files`", true),
        ("[\"general\"]", "[\"genral\"]", 19, "did you mean `general`?", false),
        ("groups = [\"general\"]", "groups.gpu = {}", 19, "a list of names, and not a table", true),
        ("prod.yaml", "prd.yaml", 16, "cannot read `prd.yaml`", false),
        ("clusters.dev", "clusters.'..'", 18, "this name cannot be used", false),
        ("clusters.dev", "clusters.Prod", 18, "would both be written", false),
        ("out-dir = \"out\"", "output = 'a.toml'", 15, "would both be written", false),
    ] {
        let text = FLEET.replace(from, to);
        fleet()
            .file("fleet.toml", &text)
            .run("render fleet.toml")
            .fails(1)
            .says(&format!("fleet.toml:{line}:"))
            .says(said);
        assert_eq!(accepts(&text), !is_in_schema, "{to}");
    }
}

#[test]
fn a_misspelt_override_is_reported_unless_some_member_uses_that_name() {
    let sandbox = fleet().file("fleet.toml", format!("{FLEET}vars = {{ pod = 30 }}"));
    sandbox.run("render fleet.toml --strict").fails(1).says("fleet.toml:20:").says("did you mean `pods`?");
    let other = FLEET.replace("spec = \"node.toml.tera\"\nas", "spec = \"gpu.toml.tera\"\nas");
    let sandbox = sandbox.file("fleet.toml", other.replace("[clusters.prod]", "[clusters.prod]\nvars.pod = 30"));
    let sandbox = sandbox.file("gpu.toml.tera", "settings.kubernetes.pod-pids-limit = {{ pod }}");
    for selection in ["", "--only prod/general"] {
        let run = sandbox.run(&format!("render fleet.toml {selection}"));
        assert!(!run.ok().stderr.contains("variable `pod`"), "{}", run.stderr);
    }
}

#[test]
fn a_value_of_a_group_gets_a_note_only_if_no_member_gets_it() {
    let sandbox = fleet().file("prod.yaml", "pods: 30");
    sandbox.run("render fleet.toml --strict").ok().says("no member gets this value of `pods`").says("fleet.toml:13:");
    let reaches_dev = sandbox.file("fleet.toml", FLEET.replace("groups = [\"general\"]", ""));
    for sandbox in [reaches_dev, fleet().file("prod.yaml", "pods: 20"), fleet()] {
        assert!(!sandbox.run("render fleet.toml").ok().stderr.contains("overridden-by-clusters"));
    }
}

#[test]
fn a_shared_note_says_so_if_the_members_have_their_own_values() {
    let spec = "secrets = { deliver = 'boot', store = 'secretsmanager://{{ fleet.cluster }}' }\n\
        registries.'h.example'.login = 'secretsmanager://login'";
    let run = fleet().file("node.toml.tera", spec).run("check fleet.toml");
    run.says("in 3 members, with their own values: prod/general").says("in 3 members: prod/general");
}

#[test]
fn members_with_one_store_must_have_one_document() {
    let spec = "secrets = { deliver = 'boot', store = 'secretsmanager://nodes' }\n\
        registries.'h.example'.login = 'secretsmanager://{{ fleet.cluster }}'\nsettings.motd = '{{ fleet.group }}'";
    let sandbox = fleet().file("node.toml.tera", spec);
    sandbox.run("check fleet.toml").says("error[store-taken]");
    let apart = FLEET.to_owned() + "role-arn = 'arn:aws:iam::222222222222:role/a'\n";
    sandbox.file("fleet.toml", apart).run("check fleet.toml").ok();
}

#[test]
fn a_valid_fleet_of_any_size_prints_under_30_lines() {
    let groups: String = (0..40).map(|it| format!("[groups.g{it}]\nspec = 'g{it}.tera'\n")).collect();
    let spec = "secrets = { deliver = 'boot', store = 'secretsmanager://{{ fleet.cluster }}/{{ fleet.group }}' }\n\
        mirrors.'*' = 'h.example'\nregistries.'h.example'.login = 'secretsmanager://login'";
    let sandbox =
        Sandbox::new().file("fleet.toml", format!("[fleet]\nout-dir = 'out'\n{groups}[clusters.a]\n[clusters.b]\n"));
    let sandbox = (0..40).fold(sandbox, |sandbox, it| sandbox.file(&format!("g{it}.tera"), spec));
    let lines = |line: &str| {
        let run = sandbox.run(line);
        (run.ok().stdout() + &run.stderr).lines().count()
    };
    assert!(lines("render fleet.toml") < 30 && lines("check .") < 30 && lines("check . --verbose") > 300);
    assert_eq!((lines("render fleet.toml --quiet"), lines("check . --quiet")), (0, 1));
    assert!(sandbox.run("check fleet.toml --format json --quiet").json()["findings"].as_array().unwrap().len() >= 160);
}

#[test]
fn explain_shows_members_with_the_same_routes_together() {
    let sandbox = fleet().file("node.toml.tera", "mirrors.'docker.io' = '{{ site.name }}.example'");
    sandbox.run("explain fleet.toml docker.io/a/b").ok().says("== prod/general, prod/gpu\n").says("== dev/general\n");
    let explained = sandbox.run("explain fleet.toml --only dev --format json").json();
    assert_eq!(explained["members"][0]["name"], "dev/general");
    assert!(explained["members"][0]["routes"][0]["hops"][0]["url"].as_str().unwrap().starts_with("https://a.example"));
    sandbox.run("explain fleet.toml --only dev --settings").says("delivered by eks-managed");
}

#[cfg(feature = "secretsmanager")]
#[test]
fn a_secret_is_fetched_once_for_each_identity() {
    let store = crate::support::stub::Stub::start(|request| {
        let key = request.head.split("credential=").nth(1)?.split('/').next()?;
        Some((200, json!({ "SecretString": format!("of-{key}") }).to_string()))
    });
    let clusters = "[clusters.a]\nprofile = 'one'\n[clusters.b]\nprofile = 'two'\n[clusters.c]\nprofile = 'one'\n";
    let profiles = ["one", "two"].map(|it| format!("[{it}]\naws_access_key_id = {it}\naws_secret_access_key = x\n"));
    let sandbox = store
        .sandbox()
        .file(".aws/credentials", profiles.concat())
        .file("fleet.toml", format!("[fleet]\nout-dir = 'out'\nspec = 'a.toml'\n[groups.x]\n[groups.y]\n{clusters}"))
        .file("a.toml", "settings.motd = { from = 'secretsmanager://shared' }");
    sandbox.run("render fleet.toml").ok();
    let read =
        ["a/x", "b/y", "c/y"].map(|name| settings_of(&sandbox.read(&format!("out/{name}.toml")))["motd"].clone());
    assert_eq!((read, store.requests().len()), (["of-one", "of-two", "of-one"].map(|it| json!(it)), 2));
}

#[test]
fn append_adds_to_the_list_beneath_and_vars_are_defaults() {
    let base = "mirrors.'docker.io' = '{{ host }}'\nsettings.dns.search-list = ['{{ site.a }}', '{{ site.b }}']";
    let spec = r#"
        extends = ["base.tera"]
        append = ["settings.dns.search-list", 'mirrors."docker.io"']
        vars = { host = "one.example", site = { a = "a.example", b = "b.example" } }
        mirrors."docker.io" = "two.example"
        settings.dns.search-list = ["c.example", "a.example"]
    "#;
    let sandbox =
        Sandbox::new().file("base.tera", base).file("node.toml", spec).file("v.yaml", "site: { b: d.example }");
    let run = sandbox.run("render node.toml --vars v.yaml");
    assert_eq!(run.settings()["dns"]["search-list"], json!(["a.example", "d.example", "c.example"]));
    assert_eq!(run.mirrors(), ["docker.io https://one.example/v2 https://two.example/v2"]);
    sandbox.render("append = ['settings.motd']\nsettings.motd = 'a'").fails(1).says("no list `settings.motd`");
}
