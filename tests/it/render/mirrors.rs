//! `[mirrors]`, and mirrors written by hand.

use crate::support::{render, render_for};

#[test]
fn endpoints_become_api_roots() {
    for (written, api_root) in [
        (r#""h.example""#, "https://h.example/v2"),
        (r#""H.example/hub/""#, "https://h.example/v2/hub"),
        (r#""h.example:443/a/b""#, "https://h.example/v2/a/b"),
        (r#""h.example:5000""#, "https://h.example:5000/v2"),
        (r#""https://h.example/v2/hub""#, "https://h.example/v2/hub"),
        (r#""h.example/artifactory/api/docker/hub/v2""#, "https://h.example/artifactory/api/docker/hub/v2"),
        (r#""h.example/artifactory/api/docker/hub""#, "https://h.example/artifactory/api/docker/hub/v2"),
        (r#""h.example/api/docker/hub/team/""#, "https://h.example/api/docker/hub/v2/team"),
        (r#""h.example/v2cache""#, "https://h.example/v2/v2cache"),
        (r#""http://10.0.0.5:80""#, "http://10.0.0.5/v2"),
        (r#""http://h.example:443""#, "http://h.example:443/v2"),
        (r#""[fd00::5]:5000/hub""#, "https://[fd00::5]:5000/v2/hub"),
        (r#""[fd00::5]""#, "https://[fd00::5]/v2"),
        (r#""httpcache.example""#, "https://httpcache.example/v2"),
        (r#""localhost:5000""#, "https://localhost:5000/v2"),
        (r#""docker.io""#, "https://registry-1.docker.io/v2"),
        (r#"{ api-root = "https://h.example/proxy" }"#, "https://h.example/proxy"),
        (r#"{ endpoints = [{ api-root = "h.example" }] }"#, "https://h.example/"),
    ] {
        let run = render(&format!("mirrors.\"quay.io\" = {written}"));
        assert_eq!(run.finds(&[]).mirrors(), [format!("quay.io {api_root}")]);
    }
}

#[test]
fn a_faulty_endpoint_or_name_is_refused() {
    for endpoint in ["", "htps://h", "h:99999", "fd00::5", "h/a b", "h?x", "https:/h", "u:CANARY-7f3a9@h"] {
        render(&format!("mirrors.\"quay.io\" = \"{endpoint}\"")).fails(1).finds(&["error[invalid-spec]"]);
    }
    for name in ["*.example.com", "https://quay.io", "quay.io/team"] {
        render(&format!("mirrors.\"{name}\" = \"h.example\"")).fails(1).finds(&["error[invalid-spec]"]);
    }
}

#[test]
fn plain_http_holds_for_a_mirror_and_for_direct_pulls() {
    let run = render(
        r#"
        mirrors."docker.io" = "10.0.0.5:5000/hub"
        registries."10.0.0.5:5000" = { plain-http = true, username = "u", password = "p" }
        "#,
    );
    assert_eq!(run.mirrors(), ["10.0.0.5:5000 http://10.0.0.5:5000", "docker.io http://10.0.0.5:5000/v2/hub"]);
    run.finds(&["warning[plain-http-login]"]);
    render("mirrors.\"docker.io\" = \"https://h.example\"\nregistries.\"h.example\".plain-http = true")
        .fails(1)
        .says("plain-http");
}

#[test]
fn a_login_does_not_hide_the_wildcard() {
    let spec = r#"
        mirrors."*" = { endpoints = "cache.example/all", host-login = false }
        registries."cache.example" = { username = "u", password = "p" }
        registries."ghcr.io" = { username = "g", password = "p" }
        registries."registry-1.docker.io" = { username = "d", password = "p" }
    "#;
    let kept = [
        "* https://cache.example/v2/all",
        "docker.io https://cache.example/v2/all",
        "ghcr.io https://cache.example/v2/all",
    ];
    assert_eq!(render_for("vmware-k8s-1.33", spec).finds(&["note[wildcard-kept]"; 2]).mirrors(), kept);
    assert_eq!(render_for("vmware-k8s-1.33 --os-version 1.56.0", spec).mirrors(), kept);
    for inline in ["vmware-k8s-1.33 --os-version 1.55.0", "vmware-k8s-1.32 --os-version 1.64.0"] {
        assert_eq!(render_for(inline, spec).mirrors(), kept[..1]);
    }
}

#[test]
fn what_bottlerocket_cannot_do_is_an_error() {
    for spec in [
        "mirrors.'*' = { endpoints = 'h.example', fallback = false }",
        "target.fallback = false\nmirrors.'*' = 'h.example'",
        "registries.\"h.example\".skip-verify = true",
    ] {
        render(spec).fails(1).finds(&["error[inexpressible]"]);
    }
    for key in ["client-cert", "client-key"] {
        render(&format!("registries.\"h.example\".{key} = \"client.pem\"")).fails(1).says("Bottlerocket cannot");
    }
    render("[settings]\n[registries.\"h.example\"]\nskip-verify = false").ok();
}

#[test]
fn an_order_that_the_os_loses_is_a_warning() {
    let spec = r#"mirrors."quay.io" = ["primary.example", "backup.example"]"#;
    let run = render(spec);
    assert_eq!(
        run.finds(&["warning[endpoint-order]"]).mirrors(),
        ["quay.io https://primary.example/v2 https://backup.example/v2"]
    );
    render_for("aws-k8s-1.31", spec).finds(&[]);
}

#[test]
fn a_mirror_behind_the_proxy_is_pointed_out() {
    let with = |endpoint: &str, excluded: &str| {
        render(&format!(
            "mirrors.\"docker.io\" = \"{endpoint}\"\n[settings.network]\nhttps-proxy = \
             \"proxy.example:3128\"\nno-proxy = [\"{excluded}\"]"
        ))
    };
    for (endpoint, excluded) in [
        ("h.corp", "other.corp"),
        ("h.corp", ".h.corp"),
        ("xh.corp", "h.corp"),
        ("h.corp:5000", "h.corp:443"),
        ("10.1.0.5", "10.0.0.0/16"),
    ] {
        with(endpoint, excluded).ok().finds(&["warning[mirror-behind-proxy]"]).says("no-proxy");
    }
    for (endpoint, excluded) in [
        ("h.corp", "h.corp"),
        ("h.corp", "corp"),
        ("h.corp:5000", ".corp"),
        ("h.corp", "*.corp"),
        ("h.corp", "*"),
        ("10.0.0.5:5000", "10.0.0.0/8"),
        ("[fd00::5]", "fd00::5"),
        ("http://h.corp", "other"),
    ] {
        with(endpoint, excluded).ok().finds(&[]);
    }
}

#[test]
fn mirrors_written_by_hand_join_the_list() {
    let run = render(
        r#"
        mirrors."docker.io" = "h.example"
        mirrors."ghcr.io" = "h.example/ghcr"
        [settings.container-registry.mirrors]
        "docker.io" = ["https://h.example"]
        "quay.io" = ["h.example:443/v2/quay"]
        "#,
    );
    assert_eq!(
        run.mirrors(),
        ["docker.io https://h.example", "ghcr.io https://h.example/v2/ghcr", "quay.io https://h.example/v2/quay"]
    );
    run.finds(&["note[repaired]"; 2]);
}

#[test]
fn two_different_mirrors_for_one_registry_stop_the_run() {
    let spec = "mirrors.\"docker.io\" = \"a.example\"\nsettings.container-registry.mirrors.\"docker.io\" = [\"https://b.example\"]";
    render(spec).fails(1).finds(&["error[duplicate-registry]"]).says("1 | mirrors").says("2 | settings");
}

#[test]
fn a_path_that_may_be_a_repository_of_nexus_is_pointed_out() {
    render("mirrors.'docker.io' = 'h.example/repository/hub'").ok().finds(&["warning[endpoint-path]"]);
    for path in ["repository/hub/v2", "v2/repository/hub", "repository"] {
        render(&format!("mirrors.'docker.io' = 'h.example/{path}'")).ok().finds(&[]);
    }
}
