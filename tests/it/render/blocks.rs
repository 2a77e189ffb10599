//! Upstreams that a Bottlerocket node must not fall back to. `real::blocks` gives the same output to containerd.

use serde_json::{Value, json};

use crate::support::{CANARY, Run, Sandbox, render, render_for};

const NOTE: &str = "note[host-login-copied]";
const METAL: &str = "metal-k8s-1.29";
const LOGIN: &str = "registries.'h.example' = { username = 'u', password = 'CANARY-7f3a9' }\n";
const PROXY: &str = "settings.network.https-proxy = 'http://proxy.example:3128'\n";

fn with_copy() -> String {
    format!("mirrors.'public.ecr.aws' = 'h.example/ecr'\n{LOGIN}")
}

fn without_fallback(registry: &str) -> String {
    format!("mirrors.'{registry}' = {{ endpoints = 'h.example/cache', fallback = false }}\n")
}

fn blocking(names: &[&str]) -> Value {
    json!([["127.0.0.2", names]])
}

fn network(run: &Run) -> Value {
    run.settings()["network"].clone()
}

fn run(spec: &str, line: &str) -> Run {
    Sandbox::new().file("node.toml", spec).run(line)
}

#[test]
fn the_login_for_host_ctr_is_written_with_a_block() {
    for run in [render(&with_copy()), render_for(METAL, &with_copy())] {
        assert_eq!(
            run.finds(&[NOTE]).logins(),
            [format!("h.example u:{CANARY}"), format!("public.ecr.aws u:{CANARY}")]
        );
        assert_eq!(network(&run), json!({ "hosts": blocking(&["public.ecr.aws"]) }));
        Sandbox::new().run_with(&["check", "-", "--strict", "--variant", METAL], &run.bytes).ok().finds(&[]);
    }
    let from_hub = "mirrors.'docker.io' = 'h.example/hub'\n\
                    settings.host-containers.a = { enabled = true, source = 'docker.io/team/agent:1' }\n";
    let run = render_for("aws-k8s-1.33", &format!("{from_hub}{LOGIN}"));
    assert_eq!(network(&run)["hosts"], blocking(&["registry-1.docker.io"]));
}

#[test]
fn a_node_that_needs_no_copy_gets_neither_it_nor_the_block() {
    let opted_out = format!("mirrors.'public.ecr.aws' = {{ endpoints = 'h.example', host-login = false }}\n{LOGIN}");
    let on_aws = ["--variant aws-k8s-1.33", "--via eks-managed", "--via karpenter"];
    let runs = on_aws.map(|flags| run(&with_copy(), &format!("render node.toml {flags}")));
    for run in runs.iter().chain([&render(&opted_out)]) {
        assert_eq!((run.logins().len(), network(run)), (1, Value::Null));
    }
}

#[test]
fn with_a_proxy_the_name_is_kept_from_it_and_the_users_entries_stay() {
    let own = "settings.network.hosts = [['10.0.0.1', ['a.example']]]\nsettings.network.no-proxy = ['h.example']\n";
    assert_eq!(
        network(render_for(METAL, &format!("{}{PROXY}{own}", with_copy())).finds(&[NOTE])),
        json!({
            "https-proxy": "http://proxy.example:3128",
            "hosts": [["10.0.0.1", ["a.example"]], ["127.0.0.2", ["public.ecr.aws"]]],
            "no-proxy": ["h.example", "public.ecr.aws"],
        })
    );
    let blocked_by_hand = with_copy() + "settings.network.hosts = [['127.0.0.2', ['public.ecr.aws']]]";
    assert_eq!(render_for(METAL, &blocked_by_hand).bytes, render_for(METAL, &with_copy()).bytes);
}

#[test]
fn fallback_can_be_turned_off_for_a_named_registry() {
    let spec = without_fallback("docker.io") + &without_fallback("quay.io") + "mirrors.'ghcr.io' = 'h.example/ghcr'";
    assert_eq!(network(render(&spec).ok())["hosts"], blocking(&["quay.io", "registry-1.docker.io"]));
    let for_all = "target.fallback = false\nmirrors.'quay.io' = 'h.example/quay'";
    assert_eq!(network(&render(for_all))["hosts"], blocking(&["quay.io"]));
}

#[test]
fn a_block_that_would_not_hold_or_would_break_something_is_refused() {
    for (spec, cause) in [
        (without_fallback("*"), "blocked by its name"),
        (without_fallback("10.0.0.5:5000"), "only a name can be"),
        (without_fallback("quay.io") + "mirrors.'ghcr.io' = 'quay.io/cache'", "needs that host here"),
        (
            without_fallback("a.example") + "settings.kubernetes.api-server = 'https://a.example:6443'",
            "needs that host",
        ),
        (without_fallback("quay.io") + "settings.network.hosts = [['10.0.0.1', ['quay.io']]]", "another address"),
        (without_fallback("gcr.io") + PROXY + "mirrors.'docker.io' = 'mirror.gcr.io'", "off the proxy too"),
    ] {
        assert!(render(&spec).fails(1).says(cause).findings().contains(&"error[inexpressible]".to_owned()), "{spec}");
    }
    let stated = format!("mirrors.'public.ecr.aws' = {{ endpoints = 'h.example', fallback = true }}\n{LOGIN}");
    render_for(METAL, &stated).fails(1).finds(&[NOTE, "error[login-offered-to-upstream]"]).says("point the `source`");
}

#[test]
fn a_managed_group_is_blocked_by_a_command_unless_host_ctr_could_come_first() {
    let spec = without_fallback("quay.io");
    let settings = run(&spec, "render node.toml --via eks-managed --strict").settings();
    let hosts = json!({ "network": { "hosts": blocking(&["quay.io"]) } }).to_string();
    assert_eq!(
        (&settings["network"], &settings["bootstrap-commands"]["000-bootdata-hosts"]),
        (
            &Value::Null,
            &json!({ "commands": [["apiclient", "set", "--json", hosts]], "essential": true, "mode": "always" })
        )
    );
    run(&spec, "explain node.toml --via eks-managed quay.io/a/b").ok().says("upstream, blocked");
    let early = spec + "settings.host-containers.a = { enabled = true, source = 'quay.io/team/agent:1' }";
    run(&early, "render node.toml --via eks-managed").fails(1).says("too late for host-ctr");
}

#[test]
fn explain_keeps_the_blocked_hop() {
    let routes = run(&with_copy(), "explain node.toml public.ecr.aws/a/b --format json").json()["routes"].take();
    for route in routes.as_array().unwrap() {
        let last = &route["hops"][1];
        assert_eq!(
            [&route["reaches_upstream"], &route["hops"][0]["blocked"], &last["blocked"], &last["login_meant_for"]],
            [&json!(false), &json!(false), &json!(true), &Value::Null]
        );
    }
    assert_eq!(routes.as_array().unwrap().len(), 2);
}

#[test]
fn check_finds_a_block_that_is_missing_or_undone() {
    let user_data = render_for(METAL, &with_copy()).ok().stdout();
    let check = |text: &str| Sandbox::new().run_with(&["check", "-", "--variant", METAL], text.as_bytes());
    let open = user_data.split("[settings.network]").next().unwrap();
    check(open).ok().finds(&["warning[login-offered-to-upstream]"]);
    let proxied = format!("{user_data}https-proxy = 'http://proxy.example:3128'\nno-proxy = ['h.example']");
    check(&proxied).ok().finds(&["warning[block-bypassed]"]);
    let replacing = r#"[settings.bootstrap-commands.z]
        mode = "always"
        commands = [["apiclient", "set", "--json", '{"network": {"hosts": [["10.0.0.1", ["a.example"]]]}}']]"#;
    render_for(METAL, &(with_copy() + replacing)).fails(1).says("error[block-bypassed]");

    let with_script = |call: &str| {
        let script = crate::support::encoded(format!("#!/bin/sh\napiclient set {call}\n"));
        render(&format!(
            "{}settings.bootstrap-containers.a = {{ mode = 'once', user-data = '{script}' }}",
            without_fallback("quay.io")
        ))
    };
    let call = r#"--json '{"network": {"hosts": [["10.0.0.1", ["a.example"]]]}}'"#;
    with_script(call).fails(1).finds(&["error[block-bypassed]"]);
    with_script(&call.replace("]]]", r#"]], ["127.0.0.2", ["quay.io"]]]"#)).ok().finds(&[]);
    with_script("network.hostname=a\ncat /etc/hosts").ok().finds(&[]);
}

#[test]
fn a_containers_own_registry_is_not_sent_through_the_mirror_for_all() {
    let spec = "mirrors.'*' = 'cache.example'\nregistries.'own.example' = { username = 'u', password = 'p' }\n\
                settings.host-containers.a = { enabled = true, source = 'own.example/team/agent:1' }";
    let rendered = render_for(METAL, spec);
    assert!(rendered.mirrors().contains(&"own.example https://own.example/v2".to_owned()), "{:?}", rendered.mirrors());
    let explained = run(spec, &format!("explain node.toml --variant {METAL} own.example/team/agent:1"));
    assert!(!explained.ok().stdout().contains("cache.example"), "{}", explained.stdout());
}

#[test]
fn a_login_under_public_ecr_alone_is_the_mirrors_and_its_block_is_named() {
    let spec = "mirrors.'*' = 'h.example'\nregistries.'public.ecr.aws' = { username = 'u', password = 'p' }";
    let run = render_for(METAL, spec);
    assert_eq!(network(run.says("`public.ecr.aws` is blocked"))["hosts"], blocking(&["public.ecr.aws"]));
}
