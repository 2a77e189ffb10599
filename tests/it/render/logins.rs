//! Where logins are written: for containerd, for host-ctr and for the ECS agent.

use serde_json::json;

use crate::support::{encoded, entries, render, render_for};

const LOGIN: &str = "registries.\"h.example\" = { username = \"u\", password = \"p\" }\n";

fn with_login(variant: &str, spec: &str) -> crate::support::Run {
    render_for(variant, &format!("{LOGIN}{spec}"))
}

#[test]
fn public_ecr_gets_a_copy_by_name_and_through_the_wildcard() {
    for mirrors in ["mirrors.\"public.ecr.aws\" = \"h.example/ecr\"", "mirrors.\"*\" = \"h.example\""] {
        for run in [with_login("vmware-k8s-1.33", mirrors), render(&format!("{LOGIN}{mirrors}"))] {
            assert_eq!(run.logins(), ["h.example u:p", "public.ecr.aws u:p"]);
            run.says("note[host-login-copied]").says("must not fall back to that upstream").says("host-login = false");
            assert!(run.mirrors().iter().any(|mirror| mirror.starts_with("public.ecr.aws ")));
        }
    }
}

#[test]
fn on_aws_the_copy_is_left_out_unless_it_is_used_or_asked_for() {
    let mirror = "mirrors.\"public.ecr.aws\" = \"h.example/ecr\"\n";
    let run = with_login("aws-k8s-1.33", mirror);
    assert_eq!(run.says("note[host-login-left-out]").says("host-login = true").logins(), ["h.example u:p"]);

    let used =
        format!("{mirror}settings.host-containers.admin = {{ enabled = true, source = \"public.ecr.aws/a/admin:1\" }}");
    let asked = "mirrors.\"public.ecr.aws\" = { endpoints = \"h.example/ecr\", host-login = true }";
    for spec in [&used, asked] {
        assert_eq!(with_login("aws-k8s-1.33", spec).logins(), ["h.example u:p", "public.ecr.aws u:p"]);
    }
}

#[test]
fn any_registry_that_a_container_pulls_from_gets_a_copy() {
    let run = with_login(
        "aws-k8s-1.33 --os-version 1.50.0 --allow ecr-token-to-mirror",
        r#"
        mirrors."*" = "h.example"
        [settings]
        bootstrap-containers.setup = { mode = "once", source = "quay.io/team/setup:1" }
        bootstrap-containers.retired = { mode = "off", source = "ghcr.io/team/old:1" }
        host-containers.hub = { enabled = true, source = "docker.io/team/agent:1" }
        host-containers.direct = { enabled = true, source = "h.example/team/agent:1" }
        host-containers.ecr = { enabled = true, source = "111122223333.dkr.ecr.us-east-1.amazonaws.com/a:1" }
        "#,
    );
    assert_eq!(run.logins(), ["docker.io u:p", "h.example u:p", "quay.io u:p"]);
}

#[test]
fn host_login_false_wins_also_over_the_wildcard() {
    let admin = "settings.host-containers.admin.enabled = true\n";
    for mirrors in [
        "mirrors.\"public.ecr.aws\" = { endpoints = \"h.example\", host-login = false }",
        "mirrors.\"*\" = { endpoints = \"h.example\", host-login = false }",
        "mirrors.\"*\" = \"h.example\"\nmirrors.\"public.ecr.aws\".host-login = false",
    ] {
        assert_eq!(with_login("vmware-k8s-1.33", &format!("{admin}{mirrors}")).finds(&[]).logins(), ["h.example u:p"]);
    }
}

#[test]
fn one_name_cannot_have_two_logins() {
    for spec in [
        "mirrors.\"public.ecr.aws\" = [\"h.example\", \"i.example\"]\nregistries.\"i.example\" = { username = \"u\", \
         password = \"CANARY-7f3a9\" }",
        "mirrors.\"quay.io\" = { endpoints = \"h.example\", host-login = true }\nregistries.\"quay.io\" = { username \
         = \"q\", password = \"p\" }",
        "mirrors.\"public.ecr.aws\" = \"h.example\"\n[[settings.container-registry.credentials]]\nregistry = \
         \"public.ecr.aws\"\nusername = \"u\"\npassword = \"CANARY-7f3a9\"",
    ] {
        with_login("vmware-k8s-1.33", spec).fails(1).finds(&["error[login-conflict]"]);
    }
    let hub_twice = "[registries]\n\"docker.io\" = { username = \"a\", password = \"p\" }\n\"registry-1.docker.io\" = \
                     { username = \"b\", password = \"p\" }";
    render(hub_twice).fails(1).finds(&["error[duplicate-registry]"]);
}

#[test]
fn a_login_that_is_also_written_by_hand_appears_once() {
    let run = with_login(
        "vmware-k8s-1.33",
        &format!(
            r#"
            mirrors."public.ecr.aws" = "h.example"
            registries."docker.io" = {{ username = "d", password = "p" }}
            settings.container-registry.creds = [
                {{ registry = "public.ecr.aws", auth = "{}" }},
                {{ registry = "registry-1.docker.io", username = "d", password = "p" }},
            ]
            "#,
            encoded("u:p")
        ),
    );
    assert_eq!(run.logins(), ["h.example u:p", "public.ecr.aws u:p", "registry-1.docker.io d:p"]);
}

#[test]
fn a_login_follows_its_endpoint_off_the_default_port() {
    for (endpoint, host) in
        [("h.example:443", "h.example"), ("h.example", "h.example:443"), ("http://h.example", "h.example:80")]
    {
        let spec = format!(
            "mirrors.\"quay.io\" = \"{endpoint}\"\nregistries.\"{host}\" = {{ username = \"u\", password = \"p\" }}"
        );
        assert_eq!(render(&spec).logins(), ["h.example u:p"]);
    }
    let upstream = "registries.\"r.example:443\" = { identity-token = \"t\" }";
    assert_eq!(render(upstream).logins(), ["r.example:443 token t"]);
}

#[test]
fn finished_user_data_is_repaired_and_each_repair_is_reported() {
    let run = render(
        r#"
        [[settings.container-registry.mirrors]]
        registry = "public.ecr.aws"
        endpoint = ["h.example:443/v2"]
        [[settings.container-registry.credentials]]
        registry = "h.example:443"
        username = "u"
        password = 'CANARY-7f3a9"'
        "#,
    );
    run.finds(&["note[host-login-copied]", "note[repaired]", "note[repaired]", "note[repaired]"]);
    assert_eq!(run.logins(), ["h.example u:CANARY-7f3a9\"", "public.ecr.aws u:CANARY-7f3a9\""]);
}

#[test]
fn ecs_gets_auth_and_a_filler_on_all_but_the_last() {
    let spec = "registries.\"i.example\" = { username = \"v\", password = \"q\" }\nsettings.ecs.cluster = \"c\"";
    let expected = [
        json!({"registry": "h.example", "auth": encoded("u:p"), "password": "unused"}),
        json!({"registry": "i.example", "auth": encoded("v:q")}),
    ];
    assert_eq!(entries(&with_login("aws-ecs-2", spec).finds(&[]).settings(), "credentials"), expected);
}

#[test]
fn docker_29_gets_the_real_login_in_place_of_the_filler() {
    let spec = "registries.'i.example' = { username = 'v', password = 'q' }\nsettings.ecs.cluster = 'c'";
    let expected = [
        json!({"registry": "h.example", "auth": encoded("u:p"), "username": "u", "password": "p"}),
        json!({"registry": "i.example", "auth": encoded("v:q")}),
    ];
    for run in [with_login("aws-ecs-3", spec), render(&format!("{LOGIN}{spec}"))] {
        assert_eq!(entries(&run.finds(&[]).settings(), "credentials"), expected);
    }
    let mirrors = "mirrors = { 'docker.io' = 'h.example', 'quay.io' = 'i.example' }\n";
    let with_passwords = |first: &str, second: &str| {
        let login = |host, password| format!("registries.'{host}' = {{ username = 'u', password = {password:?} }}\n");
        render_for("aws-ecs-3", &format!("{mirrors}{}{}", login("h.example", first), login("i.example", second)))
    };
    for awkward in ["it's", "100%", "a\"b"] {
        let written = entries(&with_passwords(awkward, "p").finds(&[]).settings(), "credentials");
        assert_eq!(written[1], json!({"registry": "h.example", "auth": encoded(format!("u:{awkward}"))}));
        with_passwords(awkward, awkward).fails(1).finds(&["error[ecs-login]"]);
    }
    let filler = "container-registry.credentials = [{ registry = 'h.example', auth = 'dTpw', password = 'unused' }, \
                  { registry = 'i.example', auth = 'dTpw' }]";
    crate::rules::bottlerocket::check("--variant aws-ecs-3", filler).finds(&["warning[ecs-login]"]);
    crate::rules::bottlerocket::check("--variant aws-ecs-2", filler).finds(&[]);
}

#[test]
fn a_login_with_no_safe_form_is_refused() {
    render("registries.\"h.example\" = { username = \"a:b\", password = 'CANARY-7f3a9\\' }")
        .fails(1)
        .finds(&["error[inexpressible]"]);
    render("registries.\"h.example\".identity-token = 'CANARY-7f3a9\"'").fails(1).finds(&["error[unescaped-paste]"]);
}

#[test]
fn a_login_that_misses_its_mirror_is_pointed_out_or_put_right() {
    let with = |endpoint: &str, host: &str| {
        render(&format!("mirrors.\"quay.io\" = \"{endpoint}\"\nregistries.\"{host}\".identity-token = \"t\""))
    };
    assert_eq!(with("[FD00:0::5]:5000", "[fd00::5]:5000").finds(&[]).mirrors(), ["quay.io https://[fd00::5]:5000/v2"]);
    for typo in ["harbour.example.com", "harbor.exmaple.com"] {
        with("harbor.example.com", typo).finds(&["warning[unmatched-login]"]);
    }
    for (endpoint, sibling) in [
        ("harbor-a.example.com", "harbor-b.example.com"),
        ("harbor.example.com", "harbor2.example.com"),
        ("gcr.io", "ghcr.io"),
    ] {
        with(endpoint, sibling).finds(&[]);
    }
    with("h.example", "quay.io").finds(&["note[unmatched-login]"]);
    render("mirrors.\"quay.io\" = { endpoints = \"h.example\", host-login = true }").finds(&["warning[unused-option]"]);
}
