//! Spegel and Dragonfly, and bootstrap steps that replace the list of mirrors.

use crate::rules::bottlerocket::rule;
use crate::support::{Run, Sandbox, encoded};

const SPEGEL: &str = "mirrors.'*' = 'http://127.0.0.1:30020'\n";
const HUB: &str = "container-registry.mirrors = [{ registry = 'docker.io', endpoint = ['https://h.example'] }]\n";

fn render(spec: &str, flags: &str) -> Run {
    Sandbox::new().file("node.toml", spec).run(&format!("render node.toml {flags}"))
}

#[test]
fn a_correct_set_up_gets_no_warning() {
    render(SPEGEL, "--strict").ok().finds(&["note[peer-mirror]"]).says("pull-only");
    render(SPEGEL, "--strict --os cloud-init").ok().says("moves the node's `hosts.toml` files away");
    render("mirrors.'*' = 'http://127.0.0.1:4001'", "--strict").ok().finds(&["note[peer-mirror]"]).says("1.3.5");
    render("mirrors.'*' = 'h.example:30020'", "").ok().finds(&[]);
}

#[test]
fn each_trap_is_named() {
    let warning = ["warning[peer-mirror]"];
    render("mirrors.'*' = 'https://127.0.0.1:4001'", "--quiet").finds(&warning).says("plain HTTP");
    render(SPEGEL, "--quiet --os-version 1.55.0").finds(&warning).says("1.56.0 or later");
    render(&SPEGEL.replace("30020", "30021"), "").says("only up to 0.7.4");
    render(&format!("{SPEGEL}mirrors.'docker.io' = 'h.example'"), "").says("`docker.io` bypass Spegel");
}

#[test]
fn al2023_must_keep_its_layers() {
    let flags = "--os al2023 --quiet";
    let table = r#"[al2023.containerd.config.plugins."io.containerd.grpc.v1.cri".containerd]"#;
    render(SPEGEL, flags).finds(&["warning[peer-mirror]"]).says(table);
    render(&format!("{SPEGEL}{table}\ndiscard_unpacked_layers = false"), flags).ok().finds(&[]);
}

#[test]
fn a_bootstrap_container_must_not_drop_the_mirrors_of_the_user_data() {
    let script = |before: &str, registries: &[&str]| {
        let mirrors =
            registries.iter().map(|name| format!(r#"{{"registry": "{name}", "endpoint": ["http://$IP:30021"]}}"#));
        let mirrors = Vec::from_iter(mirrors).join(",");
        encoded(format!(
            "#!/bin/sh\n{before}apiclient set --json '{{\"container-registry\": {{\"mirrors\": [{mirrors}]}}}}'\n"
        ))
    };
    rule(
        "",
        "warning[mirrors-replaced]",
        &format!("{HUB}bootstrap-containers.spegel = {{ mode = 'always', user-data = '?' }}"),
        &[&script("", &["*"])],
        &[
            &script("", &["*", "docker.io"]),
            &script("# ", &["*"]),
            &script("apiclient get settings.container-registry\n", &["*"]),
        ],
    );
}

#[test]
fn a_bootstrap_command_must_not_drop_them_either() {
    let json = r#"{"container-registry": {"mirrors": [{"registry": "?", "endpoint": ["https://m.example"]}]}}"#;
    rule(
        "",
        "warning[mirrors-replaced]",
        &format!(
            "{HUB}bootstrap-commands.a = {{ mode = 'always', commands = [['apiclient', 'set', '--json', '{json}']] }}"
        ),
        &["*", "quay.io"],
        &["docker.io"],
    );
}
