//! Specs whose output would be known to break the node or to lose a part of the spec.

use crate::check_rules::check;
use crate::support::{Sandbox, render, render_for};

const MIRROR: &str = "mirrors.'docker.io' = 'h.example/hub'\n";
const LOGIN: &str = "registries.'h.example' = { username = 'u', password = 'p' }\n";
const SOCI: &str = "settings.container-runtime.snapshotter = 'soci'\n";

#[test]
fn what_is_a_warning_in_finished_user_data_stops_a_spec_until_it_is_allowed() {
    let proxy = "settings.network.https-proxy = 'http://u:a#b@proxy.example:3128'";
    check("", proxy.trim_start_matches("settings.")).ok().finds(&["warning[bad-url]"]);
    render(proxy).fails(1).finds(&["error[bad-url]"]);
    render(&format!("allow = ['bad-url']\n{proxy}")).ok().finds(&[]);
    let sandbox = Sandbox::new().file("node.toml", proxy);
    sandbox.run("render node.toml --allow bad-url").ok().finds(&[]);
    sandbox.run_with(&["terraform"], br#"{"spec": "node.toml"}"#).fails(1).says("error[bad-url]");
    sandbox.run("capi secret node.toml --cluster a").fails(1).says("error[bad-url]");
}

#[test]
fn a_value_that_stops_a_service_of_the_os_is_an_error_everywhere() {
    for (setting, code) in [
        ("container-registry.mirrors = [{ registry = '', endpoint = ['https://h.example'] }]", "incomplete-entry"),
        ("kubernetes.api-server = 'api.example:6443'", "bad-url"),
        ("kubernetes.api-server = 'api.example'", "bad-url"),
    ] {
        let expected = format!("error[{code}]");
        assert_eq!(check("", setting).finds(&[&expected]).code, 1);
        render(&format!("settings.{setting}")).fails(1).finds(&[&expected]);
    }
}

#[test]
fn soci_is_refused_where_a_pull_would_fail_or_reach_a_barred_upstream() {
    let on_release =
        |release: &str, spec: &str| render_for("aws-k8s-1.34", &format!("target.version = '{release}'\n{SOCI}{spec}"));
    on_release("1.66.0", "").ok().finds(&[]);
    on_release("1.70.0", MIRROR).ok().finds(&["warning[soci-bypass]"]);
    on_release("1.66.0", &format!("{MIRROR}{LOGIN}")).fails(1).finds(&["error[soci-bypass]"]);
    on_release("1.66.0", &format!("{MIRROR}target.fallback = false")).fails(1).says("error[soci-bypass]");
    on_release("1.71.0", MIRROR).ok().says("note[soci-bypass]");

    let fast = format!("target.os = 'al2023'\nal2023.featureGates.FastImagePull = true\n{MIRROR}");
    render(&fast).ok().finds(&["warning[soci-bypass]"]);
    render(&format!("{fast}target.fallback = false")).fails(1).says("error[soci-bypass]");
    render(&fast.replace("true", "false")).ok().finds(&[]);
    for spec in [fast, format!("{SOCI}{MIRROR}")] {
        Sandbox::new().file("a", spec).run("explain a nginx").says("pods: takes its layers from the upstream");
    }
}

#[test]
fn tinkerbells_placeholder_must_be_readable_and_in_no_secret() {
    let secret = |password: &str, flags: &str| {
        let spec = format!("settings.kubernetes.provider-id = 'PROVIDER_ID'\n{}", LOGIN.replace("'p'", password));
        Sandbox::new().file("a.toml", spec).run(&format!("capi secret a.toml --cluster a {flags}"))
    };
    secret("'p'", "").ok();
    secret("'p'", "--encode gzip").fails(1).says("cannot replace `PROVIDER_ID` in gzip");
    secret("'aPROVIDER_IDb'", "").fails(1).says("would replace a part of this secret");
}

#[test]
fn text_with_nul_bytes_is_an_error_that_names_the_cause() {
    let without_mark = crate::support::utf16("[settings]\nmotd = 'a'\n").split_off(2);
    let sandbox = Sandbox::new().file("a/user-data.toml", without_mark);
    for line in ["render a/user-data.toml", "check a/user-data.toml", "check a", "import a/user-data.toml"] {
        assert_eq!(sandbox.run(line).says("UTF-16 without a byte-order mark").code, 1, "{line}");
    }
}

#[test]
fn a_node_that_joins_eks_is_known_to_get_an_ecr_token() {
    let joining = |server: &str| {
        render(&format!("mirrors.'*' = 'h.example'\n{LOGIN}settings.kubernetes.api-server = 'https://{server}'"))
    };
    joining("a1.gr7.eu-west-1.eks.amazonaws.com").fails(1).says("error[ecr-token-to-mirror]");
    joining("k8s.example.com").ok().says("note[ecr-token-to-mirror]");

    let spec =
        format!("mirrors.'*' = 'h.example'\n{LOGIN}settings.kubernetes.api-server = 'https://a.eks.amazonaws.com'");
    let line = format!("explain node.toml {}/app:1 --format json", crate::node_role::ECR);
    let explained = Sandbox::new().file("node.toml", spec).run(&line).json();
    assert_eq!(explained["routes"][0]["hops"][0]["ecr_token"], true);
}
