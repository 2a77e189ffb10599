//! `require` and `forbid`.

use super::{ADMIN_ON, NO_ADMIN, assert_results, node_class, node_config, with_rule, with_script};
use crate::support::{CANARY, encoded};

fn command(words: &str) -> String {
    format!("[settings.bootstrap-commands.a]\ncommands = [['apiclient', {words}]]\nmode = 'always'\n")
}

fn container(script: &str) -> String {
    format!("[settings.bootstrap-containers.a]\nmode = 'once'\nuser-data = '{}'\n", encoded(script))
}

#[test]
fn a_value_counts_wherever_it_comes_from() {
    let off = ADMIN_ON.replace("true", "false");
    let (set, fetch) = (command("'set', 'host-containers.admin.enabled=true'"), command("'apply', 'ssm://a'"));
    let stored =
        format!("secrets = {{ deliver = 'boot', store = 'ssm://a' }}\n{ADMIN_ON}user-data = {{ from = 'env://A' }}");
    assert_results(
        NO_ADMIN,
        "",
        &[
            ("fail", "a.toml", ADMIN_ON),
            ("pass", "a.toml", &off),
            ("pass", "a.toml", "settings.motd = 'a'"),
            ("fail", "a.toml", &format!("{off}{set}")),
            ("fail", "a.toml", &stored),
            ("fail", "a.toml.tera", "extends = ['builtin:admin-ssh']\nvars.ssh_keys = 'ssh-ed25519 AAAA'"),
            ("fail", "a.b64", &encoded(ADMIN_ON)),
            ("fail", "a.yaml", &node_class("bottlerocket@latest", ADMIN_ON)),
            ("pass", "a.yaml", &node_class("bottlerocket@latest", "")),
            ("not-applicable", "a.yaml", &node_class("al2023@latest", "")),
            ("fail", "a.toml", &format!("{ADMIN_ON}{fetch}")),
        ],
    );
}

#[test]
fn what_cannot_be_known_is_never_a_pass() {
    let off = ADMIN_ON.replace("true", "false");
    assert_results(
        NO_ADMIN,
        "",
        &[
            ("undecided", "a.tftpl", &ADMIN_ON.replace("true", "${on}")),
            ("undecided", "a.toml.tera", &ADMIN_ON.replace("true", "{{ on }}")),
            ("undecided", "a.tftpl", &ADMIN_ON.replace("admin", "${name}")),
            ("undecided", "a.tftpl", &format!("settings.motd = 'a'\n%{{ if debug }}\n{ADMIN_ON}%{{ endif }}\n")),
            ("undecided", "a.toml.tera", &format!("target.via = 'ec2'\n{{% if debug %}}\n{ADMIN_ON}{{% endif %}}\n")),
            ("undecided", "a.tftpl", "[settings]\nmotd = 'a'\n${more}\n"),
            ("pass", "a.tftpl", &format!("{off}${{more}}\n")),
            ("pass", "a.tftpl", "[settings]\nmotd = '${text}'\n"),
            ("undecided", "a.toml", &format!("{off}{}", command("'apply', 'ssm://a'"))),
            ("undecided", "a.toml", &container("apiclient set host-containers.admin.enabled=true")),
            ("undecided", "a.toml", &container("apiclient apply /tmp/a.toml")),
            ("pass", "a.toml", &container("apiclient set motd=a")),
            ("undecided", "a.toml", &ADMIN_ON.replace("true", "'no'")),
            ("undecided", "a.toml", "[settings.host-containers.admin\n"),
            ("undecided", "a.toml", "extends = ['missing.toml']"),
        ],
    );
}

#[test]
fn a_default_that_depends_on_the_variant_needs_the_variant() {
    let (lockdown, plain) = ("require.settings.kernel.lockdown = 'integrity'", "settings.motd = 'a'");
    assert_results(
        lockdown,
        "",
        &[("undecided", "a.toml", plain), ("undecided", "a.yaml", &node_class("bottlerocket@latest", ""))],
    );
    assert_results(lockdown, "--variant aws-k8s-1.33", &[("pass", "a.toml", plain)]);
    assert_results(lockdown, "--variant aws-k8s-1.33-nvidia", &[("fail", "a.toml", plain)]);
    let of_kubelet = "require = { 'settings.kubernetes.seccomp-default' = true }";
    assert_results(of_kubelet, "--variant aws-ecs-2", &[("not-applicable", "a.toml", plain)]);
    assert_results(of_kubelet, "", &[("fail", "a.toml", plain)]);
}

#[test]
fn the_delivery_counts() {
    let limit = "[settings.kubernetes]\nmax-pods = 58\ncluster-domain = 'a'\nauthentication-mode = 'tls'";
    let class = node_class("bottlerocket@latest", limit);
    assert_results(
        "require = { 'settings.kubernetes.max-pods' = 58 }",
        "",
        &[("pass", "a.toml", limit), ("undecided", "a.yaml", &class)],
    );
    assert_results(
        "require = { 'settings.kubernetes.authentication-mode' = 'tls' }",
        "",
        &[("fail", "a.yaml", &class)],
    );
    let group = |keys: &str| {
        format!(
            "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nnodeGroups:\n- {{name: a, amiFamily: Bottlerocket, {keys}}}"
        )
    };
    let managed = "resource \"aws_eks_node_group\" \"a\" {\n  ami_type = \"BOTTLEROCKET_x86_64\"\n  remote_access {\n    ec2_ssh_key = \"a\"\n  }\n}";
    assert_results(
        NO_ADMIN,
        "",
        &[
            ("fail", "a.yaml", &group("ssh: {allow: true}")),
            ("fail", "a.yaml", &group("ssh: {publicKeyName: a}")),
            ("fail", "a.yaml", &group("bottlerocket: {enableAdminContainer: true, settings: {motd: a}}")),
            ("pass", "a.yaml", &group("ssh: {allow: true}, bottlerocket: {enableAdminContainer: false}")),
            ("pass", "a.yaml", &group("ssh: {allow: false, publicKeyName: a}")),
            ("undecided", "a.tf", managed),
        ],
    );
}

#[test]
fn the_name_of_a_sysctl_may_be_spelt_in_any_way() {
    for key in [
        "'settings.kernel.sysctl.vm.swappiness'",
        "'settings.kernel.sysctl.\"vm.swappiness\"'",
        "settings.kernel.sysctl.'vm.swappiness'",
    ] {
        assert_results(
            &format!("require = {{ {key} = 1 }}"),
            "",
            &[
                ("pass", "a.toml", "settings.kernel.sysctl.'vm.swappiness' = '1'"),
                ("pass", "a.toml", "settings.kernel.sysctl.'vm/swappiness' = '1'"),
                ("fail", "a.toml", "settings.kernel.sysctl.'vm.swappiness' = '10'"),
                ("undecided", "a.toml", "settings.kernel.sysctl = { 'vm.swappiness' = '1', 'vm/swappiness' = '10' }"),
                ("fail", "a.toml", "settings.motd = 'a'"),
            ],
        );
    }
}

#[test]
fn only_what_the_user_sets_is_forbidden() {
    assert_results(
        "forbid = ['settings.host-containers.admin', 'settings.container-registry.creds']",
        "",
        &[
            ("pass", "a.toml", "settings.motd = 'a'"),
            ("fail", "a.toml", &ADMIN_ON.replace("true", "false")),
            ("fail", "a.tftpl", &ADMIN_ON.replace("true", "${on}")),
            ("fail", "a.toml", &command("'set', 'host-containers.admin.superpowered=true'")),
            ("fail", "a.toml", "registries.'m.example' = { username = 'a', password.from = 'env://A' }"),
            ("undecided", "a.tftpl", "[settings]\n${more}\n"),
        ],
    );
    let class = node_class("bottlerocket@latest", "settings.motd = 'a'");
    assert_results("forbid = 'settings.kubernetes.max-pods'", "", &[("pass", "a.yaml", &class)]);
}

#[test]
fn the_other_systems_have_keys_of_their_own() {
    let (open, empty) = ("{kubelet: {config: {readOnlyPort: 10255}}}", "{kubelet: {}}");
    assert_results(
        "require = { 'spec.kubelet.config.readOnlyPort' = 0 }",
        "",
        &[
            ("fail", "a.yaml", &node_config(open)),
            ("pass", "a.yaml", &node_config(empty)),
            ("pass", "a.yaml", &node_class("al2023@latest", "")),
            ("fail", "a.toml", "target.os = 'al2023'\nal2023.kubelet.config.readOnlyPort = 10255"),
            ("undecided", "a.yaml", &node_config("{kubelet: {flags: ['--read-only-port=10255']}}")),
            ("undecided", "a.mime", &with_script(empty, "sed -i s/a/b/ /etc/kubernetes/kubelet/config.json")),
            ("pass", "a.mime", &with_script(empty, "dnf install -y jq")),
            ("not-applicable", "a.toml", ADMIN_ON),
        ],
    );
    let class = node_class("al2023@latest", "") + "  kubelet: {podsPerCore: 2}\n";
    assert_results("require = { 'spec.kubelet.config.podsPerCore' = 2 }", "", &[("pass", "a.yaml", &class)]);
    assert_results(
        "forbid = ['cloud-init.ssh_authorized_keys']",
        "",
        &[
            ("fail", "a.yaml", "#cloud-config\nssh_authorized_keys: [a]"),
            ("pass", "a.yaml", "#cloud-config\npackages: [a]"),
        ],
    );
    assert_results(
        "require = { 'k3s.protect-kernel-defaults' = true }",
        "",
        &[
            ("pass", "a.toml", "target.os = 'k3s'\nk3s.protect-kernel-defaults = true"),
            ("fail", "a.toml", "target.os = 'k3s'\nk3s.node-name = 'a'"),
            ("not-applicable", "a.toml", "target.os = 'rke2'\nrke2.node-name = 'a'"),
        ],
    );
    let talos = |flag: bool| format!("machine:\n  features:\n    rbac: {flag}\n  kubelet:\n    extraArgs: {{}}\n");
    assert_results(
        "require = { 'machine.features.rbac' = true }",
        "--os talos",
        &[
            ("pass", "a.yaml", &talos(true)),
            ("fail", "a.yaml", &talos(false)),
            ("undecided", "a.yaml", "machine:\n  kubelet:\n    extraArgs: {}\n"),
        ],
    );
}

#[test]
fn a_finding_has_the_line_the_rule_and_the_reason() {
    let found = with_rule(NO_ADMIN).file("a.toml", ADMIN_ON).run("check . --format json").json();
    let finding = &found["findings"][0];
    let fields = ["severity", "code", "rule", "file", "help"].map(|key| finding[key].as_str().unwrap());
    assert_eq!((fields, &finding["line"]), (["error", "policy", "r", "a.toml", "It is the rule."], &2.into()));
}

#[test]
fn no_secret_is_shown_from_either_side() {
    let rule = format!(
        "require = {{ 'settings.kubernetes.bootstrap-token' = '{CANARY}', 'settings.network.https-proxy' = 'a', 'cloud-init.a' = 'a' }}"
    );
    let sandbox = with_rule(&rule)
        .file("a.toml", format!("settings.network.https-proxy = 'http://a:{CANARY}@p.example'\nsettings.kubernetes.bootstrap-token = '{CANARY}a'"))
        .file("user-data.yaml", format!("#cloud-config\na: {CANARY}"));
    for format in ["text", "json", "sarif", "markdown", "github"] {
        assert_eq!(sandbox.run(&format!("check a.toml user-data.yaml --format {format}")).says("cloud-init.a").code, 1);
    }
}
