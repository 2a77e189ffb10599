//! The built-in policies and the layer for the CIS benchmark.

use serde_json::Value;

use super::groups_of;
use crate::support::{Sandbox, render_for};

const LAYER: &str = "extends = ['builtin:cis-level-2']\n";
/// What a node with no user data fails, apart from its firewall.
const FAILING: [&str; 6] = ["1.1.1.1", "3.1.1", "3.2.2", "3.2.3", "3.2.4", "3.3.1"];

/// The numbers of the controls of this level for which `key` has `value`.
fn controls(text: &str, flags: &str, key: &str, value: &str) -> Vec<String> {
    let groups = groups_of(&Sandbox::new().file("a.toml", text), &format!("a.toml {flags}"));
    let number = |result: &Value| result["rule"].as_str().unwrap().trim_start_matches("cis-").to_owned();
    groups[0]["results"].as_array().unwrap().iter().filter(|it| it[key] == value).map(number).collect()
}

fn failing(text: &str, variant: &str) -> Vec<String> {
    controls(text, &format!("--policy builtin:cis-level-2 --variant {variant}"), "result", "fail")
}

#[test]
fn the_defaults_meet_level_1_and_not_level_2() {
    let (plain, level_2) =
        ("settings.motd = 'a'", "--policy builtin:cis-level-2 --policy builtin:cis-level-1 --variant aws-k8s-1.33");
    Sandbox::new()
        .file("a.toml", plain)
        .run("check . --policy builtin:cis-level-1 --strict")
        .ok()
        .finds(&["note[policy-undecided]"]);
    assert_eq!(controls(plain, "--policy builtin:cis-level-1", "result", "pass").len(), 11);
    assert_eq!(controls(plain, level_2, "result", "fail"), FAILING);
    assert_eq!(controls(plain, level_2, "basis", "image"), ["1.3.1", "1.5.1", "4.1.1.1", "4.1.2"]);
    assert_eq!(controls(plain, level_2, "basis", "manual"), ["1.2.1", "1.6", "3.4.1.3", "3.4.2.3"]);
    assert_eq!(controls(plain, level_2, "basis", "running-node"), ["3.4.1.1", "3.4.1.2", "3.4.2.1", "3.4.2.2"]);
    assert_eq!(controls(plain, level_2, "result", "undecided").len(), 8);
    assert!(failing(plain, "aws-k8s-1.33-nvidia").contains(&"1.5.2".to_owned()));
    assert_eq!(
        controls("target.os = 'k3s'\nk3s.node-name = 'a'", "--policy builtin:cis-level-2", "result", "not-applicable")
            .len(),
        28
    );
}

#[test]
fn the_layer_meets_level_2_with_every_delivery() {
    for flags in [
        "",
        "--variant aws-k8s-1.33 --via eks-managed",
        "--variant aws-k8s-1.33 --via eks-module-append",
        "--variant aws-k8s-1.33 --as ec2nodeclass",
        "--variant aws-ecs-2",
        "--variant vmware-k8s-1.33",
    ] {
        let sandbox = Sandbox::new().file("a.toml", LAYER);
        sandbox
            .run(&format!("render a.toml {flags} --policy builtin:cis-level-2 --strict -o out"))
            .ok()
            .says("note[hardened]");
        sandbox.run("check out --policy builtin:cis-level-2 --strict").ok().says("20 pass, 0 fail");
    }
    insta::assert_snapshot!(render_for("aws-k8s-1.33", LAYER).ok().stdout());
}

#[test]
fn each_slip_fails_its_own_control() {
    let sysctl = |name: &str, value: u8| format!("kernel.sysctl.'{name}' = '{value}'");
    for (control, setting) in [
        ("1.1.1.1", "kernel.modules.udf.allowed = true".to_owned()),
        ("1.4.1", sysctl("fs.suid_dumpable", 2)),
        ("1.4.2", sysctl("kernel.randomize_va_space", 1)),
        ("1.4.3", sysctl("kernel.unprivileged_bpf_disabled", 0)),
        ("1.4.4", sysctl("user/max_user_namespaces", 9)),
        ("1.5.2", "kernel.lockdown = 'none'".to_owned()),
        ("1.5.2", "kernel.lockdown = 'confidentiality'".to_owned()),
        ("2.1.1.1", "ntp.time-servers = []".to_owned()),
        ("2.1.1.1", "ntp.options = ['iburts']".to_owned()),
        ("3.1.1", sysctl("net.ipv4.conf.default.send_redirects", 1)),
        ("3.2.1", sysctl("net.ipv6.conf.all.accept_source_route", 1)),
        ("3.2.2", sysctl("net.ipv6.conf.default.accept_redirects", 1)),
        ("3.2.3", sysctl("net.ipv4.conf.all.secure_redirects", 1)),
        ("3.2.4", sysctl("net.ipv4.conf.all.log_martians", 0)),
        ("3.2.5", sysctl("net.ipv4.icmp_echo_ignore_broadcasts", 0)),
        ("3.2.6", sysctl("net.ipv4.icmp_ignore_bogus_error_responses", 0)),
        ("3.2.7", sysctl("net.ipv4.tcp_syncookies", 0)),
        ("3.3.1", "kernel.modules.sctp.allowed = true".to_owned()),
    ] {
        assert_eq!(failing(&format!("{LAYER}settings.{setting}"), "aws-k8s-1.33"), [control], "{setting}");
    }
    assert!(!failing("settings.kernel.modules.udf.autoload = false", "aws-k8s-1.33").contains(&"1.1.1.1".to_owned()));
    let permissive = "settings.boot.kernel-parameters.enforcing = ['0']";
    assert!(controls(permissive, "--policy builtin:cis-level-1", "result", "undecided").contains(&"1.5.1".to_owned()));
}

#[test]
fn the_layer_never_takes_the_gpus_away_in_silence() {
    render_for("aws-k8s-1.33-nvidia", LAYER).fails(1).says("error[service-fails]").says("without GPUs");
    let unlocked = format!("{LAYER}settings.kernel.lockdown = 'none'");
    render_for("aws-k8s-1.33-nvidia", &unlocked).ok().finds(&["note[hardened]"]);
    assert_eq!(failing(&unlocked, "aws-k8s-1.33-nvidia"), ["1.5.2"]);
    let sandbox = Sandbox::new().file("a.toml", LAYER);
    sandbox.run("render a.toml").ok().says("note[service-fails]");
    sandbox.run("render a.toml --as ec2nodeclass").ok().says("warning[service-fails]");
}

#[test]
fn only_the_repository_can_accept_a_control() {
    let config =
        "[check]\npolicy = 'builtin:cis-level-2'\n[[check.override]]\npaths = 'gpu.toml'\nallow = 'policy:cis-1.5.2'";
    let (unlocked, fleet) =
        ("settings.kernel.lockdown = 'none'", "[fleet]\n[clusters.a]\n[groups.a]\nspec = 'gpu.toml'\n");
    let sandbox = Sandbox::new()
        .file(".bootdata.toml", config)
        .file("gpu.toml", format!("{LAYER}{unlocked}"))
        .file("fleet.toml", fleet);
    sandbox.run("check . --strict --format markdown").ok().says("| **fail** (accepted) |");
    let sandbox = sandbox.file("other.toml", format!("{LAYER}# bootdata: allow policy:cis-1.5.2\n{unlocked}"));
    assert_eq!(sandbox.run("check . -q").finds(&["error[policy]"]).says("other.toml:3").code, 1);
    sandbox.run("check . --allow policy:cis-1.5.2").ok();
    sandbox
        .file("fleet.toml", format!("{fleet}allow = 'policy:cis-1.5.2'"))
        .run("check fleet.toml")
        .says("cannot be allowed here");
}
