//! Which node groups there are, and which of them a rule is about.

use super::{ADMIN_ON, NO_ADMIN, node_class, node_config, results, with_rule};

const MIRRORED: &str = "mirrored = ['docker.io']";
const LOCALS: &str = r#"
locals {
  hub = <<-EOT
    [[settings.container-registry.mirrors]]
    registry = "docker.io"
    endpoint = ["https://m.example"]
  EOT
  motd = "[settings]\nmotd = \"a\"\n"
}
"#;

fn module(groups: &[(&str, &str)]) -> String {
    let group = |(name, keys): &(&str, &str)| format!("    {name} = {{ {keys} }}\n");
    let groups: String = groups.iter().map(group).collect();
    format!(
        "module \"eks\" {{\n  source = \"terraform-aws-modules/eks/aws\"\n  version = \"21.0.0\"\n  eks_managed_node_groups = {{\n{groups}  }}\n}}\n"
    )
}

fn bottlerocket(text: &str) -> String {
    format!("ami_type = \"BOTTLEROCKET_x86_64\", bootstrap_extra_args = {text}")
}

#[test]
fn each_group_of_terraform_has_one_row_whatever_texts_it_gets() {
    let cases = [
        ("a", "local.hub", "pass"),
        ("b", "local.hub", "pass"),
        ("c", "local.motd", "fail"),
        ("d", "\"\"", "fail"),
        ("e", "data.a.b.c", "undecided"),
        ("f", "data.a.b.c ? local.hub : \"\"", "undecided"),
        ("g", "data.a.b.c ? local.hub : null", "undecided"),
        ("h", "data.a.b.c ? local.hub : local.motd", "undecided"),
        ("i", "data.a.b.c ? local.hub : data.a.b.d", "undecided"),
        ("j", "\"${local.motd}${local.hub}\"", "pass"),
        ("k", "\"%{ if data.a.b.c }${local.hub}%{ endif }\"", "undecided"),
    ];
    let keys = cases.map(|(_, text, _)| bottlerocket(text));
    let groups = Vec::from_iter(cases.iter().zip(&keys).map(|((name, ..), keys)| (*name, keys.as_str())));
    let sandbox = with_rule(MIRRORED).file("main.tf", LOCALS.to_owned() + &module(&groups));
    assert_eq!(results(&sandbox, "."), cases.map(|(name, _, result)| format!("module.eks: {name}: {result}")));
    let found = sandbox.run("check . --format json").json();
    let lacks = found["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["message"].as_str().unwrap().starts_with("`module.eks: c`"));
    assert_eq!(lacks.unwrap()["line"], 16);
}

#[test]
fn the_parts_of_a_group_are_judged_together() {
    let part = |kind: &str, text: &str| format!("{{ content_type = \"{kind}\", content = {text:?} }}");
    let config = part("application/node.eks.aws", &node_config("{kubelet: {config: {podPidsLimit: 9}}}"));
    let script =
        "#!/bin/sh\ncat > /etc/containerd/certs.d/docker.io/hosts.toml <<EOF\n[host.\"https://m.example\"]\nEOF\n";
    let keys = format!("cloudinit_pre_nodeadm = [{config}, {}]", part("text/x-shellscript", script));
    for rule in [MIRRORED, "require = { 'spec.kubelet.config.podPidsLimit' = 9 }"] {
        assert_eq!(results(&with_rule(rule).file("main.tf", module(&[("a", &keys)])), "."), ["module.eks: a: pass"]);
    }
}

#[test]
fn a_text_that_nothing_takes_may_lack_a_setting() {
    assert_eq!(
        results(&with_rule(MIRRORED).file("main.tf", LOCALS), "."),
        ["local.hub: pass", "local.motd: undecided"]
    );
}

#[test]
fn a_shared_module_is_judged_for_each_caller_under_the_callers_path() {
    let nodes = "variable \"admin\" {}\n".to_owned()
        + &module(&[("a", &bottlerocket(&format!("{:?}", ADMIN_ON.replace("true", "${var.admin}"))))]);
    let call = |admin: bool| format!("module \"n\" {{\n  source = \"../nodes\"\n  admin = {admin}\n}}\n");
    let sandbox = with_rule(&format!("paths = ['prod*']\n{NO_ADMIN}")).file("nodes/main.tf", nodes);
    let sandbox =
        sandbox.file("dev/main.tf", call(true)).file("prod1/main.tf", call(true)).file("prod2/main.tf", call(false));
    let row = |root: &str, result: &str| format!("module.n.module.eks: a ({root}/main.tf): {result}");
    assert_eq!(results(&sandbox, "."), [row("dev", "not-applicable"), row("prod1", "fail"), row("prod2", "pass")]);
    sandbox.run("check .").finds(&["error[policy]"]).says("a (prod1/main.tf)");
}

#[test]
fn a_branch_of_a_chart_may_leave_the_user_data_out() {
    let class = node_class(
        "bottlerocket@latest",
        "[[settings.container-registry.mirrors]]\nregistry = 'docker.io'\nendpoint = ['https://m.example']",
    );
    let chart = |template: String| with_rule(MIRRORED).file("Chart.yaml", "name: a").file("templates/a.yaml", template);
    let (before, after) = ("{{- if .Values.on }}\n", "{{- end }}\n");
    assert_eq!(results(&chart(format!("{before}{class}{after}")), "."), ["a: pass"]);
    assert_eq!(
        results(&chart(class.replace("  userData", &format!("{before}  userData")) + after), "."),
        ["a: undecided"]
    );
}

#[test]
fn the_script_of_another_machine_gets_no_warning() {
    let bastion = "resource \"aws_instance\" \"a\" {\n  user_data = \"#!/bin/sh\\ndnf install -y jq\\n\"\n}\n";
    let sandbox = with_rule(MIRRORED).file("main.tf", bastion);
    assert_eq!(results(&sandbox, "."), ["aws_instance.a: undecided"]);
    sandbox.run("check . --strict").ok();
}

#[test]
fn paths_os_and_members_narrow_a_rule() {
    let fleet = "[fleet]\n[groups.a]\nspec = 'specs/a.toml'\n[groups.gpu]\nspec = 'specs/gpu.toml'\n[clusters.prod]\n[clusters.dev]";
    for (scope, failing) in [
        ("", &["dev/a", "dev/gpu", "prod/a", "prod/gpu", "prod/old/u.toml", "prod/u.toml"][..]),
        ("paths = ['prod/**']", &["prod/old/u.toml", "prod/u.toml"]),
        ("paths = ['!prod/old', 'prod', './specs/gpu*']", &["dev/gpu", "prod/gpu", "prod/u.toml"]),
        ("paths = ['!u.toml']\nmembers = ['!*/gpu']", &["dev/a", "prod/a"]),
        ("members = 'dev'", &["dev/a", "dev/gpu"]),
        ("os = ['al2023', 'talos']", &[]),
    ] {
        let sandbox = with_rule(&format!("{scope}\n{MIRRORED}")).file("fleet.toml", fleet);
        let sandbox = ["specs/a.toml", "specs/gpu.toml", "prod/u.toml", "prod/old/u.toml"]
            .iter()
            .fold(sandbox, |it, name| it.file(name, ADMIN_ON));
        let found = results(&sandbox, ".");
        assert_eq!(Vec::from_iter(found.iter().filter_map(|it| it.strip_suffix(": fail"))), failing, "{scope}");
        assert_eq!(found.len(), 6);
    }
}

#[test]
fn paths_mean_the_same_from_every_folder() {
    let sandbox = with_rule(&format!("paths = ['prod/**']\n{NO_ADMIN}"))
        .file("prod/a.toml", ADMIN_ON)
        .env("PATH", "/usr/bin:/bin");
    for line in [
        "bootdata check prod/a.toml",
        "cd prod && bootdata check a.toml",
        "cd prod && bootdata check - < a.toml",
        "cd policy && bootdata check ..",
        "bootdata check \"$PWD\" --no-config --policy policy/p.toml",
        "git init -q && cd prod && bootdata check . --no-config --policy ../policy/p.toml",
    ] {
        assert_eq!(sandbox.shell(line).finds(&["error[policy]"]).code, 1, "{line}");
    }
    sandbox
        .shell("rm -r .git && cd policy && bootdata check ../prod --no-config --policy p.toml")
        .finds(&["warning[policy-undecided]"]);
    sandbox.shell("bootdata check - < prod/a.toml").finds(&["warning[policy-undecided]"]);
}

#[test]
fn a_group_whose_user_data_is_elsewhere_is_undecided() {
    let (hub, image) = (bottlerocket("local.hub"), "ami_type = \"BOTTLEROCKET_x86_64\"");
    let outside = "create_launch_template = false, launch_template_id = \"lt-0123\"";
    let groups = [
        ("a", hub.clone()),
        ("b", format!("{image}, {outside}")),
        ("c", format!("{hub}, {outside}")),
        ("d", format!("{hub}, use_custom_launch_template = false")),
    ];
    let text = LOCALS.to_owned() + &module(&groups.each_ref().map(|(name, keys)| (*name, keys.as_str())));
    let of_module = |text: &str| {
        let mut rows = results(&with_rule(MIRRORED).file("main.tf", text), ".");
        rows.retain(|row| !row.starts_with("local."));
        rows
    };
    let expected = ["a: pass", "b: undecided", "c: undecided", "d: fail"].map(|row| format!("module.eks: {row}"));
    assert_eq!(of_module(&text), expected);

    let with_groups = |groups: &str| {
        format!(
            "{LOCALS}module \"eks\" {{\n  source = \"terraform-aws-modules/eks/aws\"\n  eks_managed_node_groups = {groups}\n}}\n"
        )
    };
    let further = with_groups(&format!("merge({{ a = {{ {hub} }} }}, data.a.b.c)"));
    assert_eq!(of_module(&further), ["module.eks: a: pass", "module.eks: undecided"]);
    let overridden = with_groups(&format!("{{ a = merge({{ {hub} }}, data.a.b.c) }}"));
    assert_eq!(of_module(&overridden), ["module.eks: a: undecided"]);
}

#[test]
fn a_managed_group_is_judged_by_its_launch_template() {
    let (own, hub) = ("aws_launch_template.t.id", "user_data = base64encode(local.hub)");
    for (user_data, id, version, expected) in [
        (hub, own, "aws_launch_template.t.latest_version", &["aws_launch_template.t: pass"][..]),
        (hub, own, "\"3\"", &["aws_eks_node_group.a: undecided", "aws_launch_template.t: pass"]),
        (hub, "\"lt-0123\"", "\"$Latest\"", &["aws_eks_node_group.a: undecided", "aws_launch_template.t: pass"]),
        ("", own, "aws_launch_template.t.latest_version", &["aws_eks_node_group.a: fail"]),
    ] {
        let text = format!(
            "{LOCALS}resource \"aws_launch_template\" \"t\" {{\n{user_data}\n}}\n\
             resource \"aws_eks_node_group\" \"a\" {{\nami_type = \"BOTTLEROCKET_x86_64\"\n\
             launch_template {{\nid = {id}\nversion = {version}\n}}\n}}\n"
        );
        let mut rows = results(&with_rule(MIRRORED).file("main.tf", &text), ".");
        rows.retain(|row| !row.starts_with("local."));
        assert_eq!(rows, expected, "{text}");
    }
}

#[test]
fn a_group_of_an_unknown_os_is_undecided() {
    let sandbox = with_rule(NO_ADMIN).file("main.tf", module(&[("a", "ami_type = data.a.b.c")]));
    assert_eq!(results(&sandbox, "."), ["module.eks: a: undecided"]);
    let config = "[check]\npolicy = ['policy/p.toml']\nos = 'bottlerocket'";
    assert_eq!(results(&sandbox.file(".bootdata.toml", config), "."), ["module.eks: a: pass"]);
}

#[test]
fn a_hook_judges_the_whole_module_of_a_changed_file() {
    let group = bottlerocket("templatefile(\"${path.module}/templates/a.tftpl\", { admin = local.admin })");
    let sandbox = with_rule(NO_ADMIN).file("prod/main.tf", module(&[("a", &group)]));
    let sandbox = sandbox.file("prod/locals.tf", "locals {\n  admin = true\n}\n");
    let sandbox = sandbox.file("prod/templates/a.tftpl", ADMIN_ON.replace("true", "${admin}"));
    for changed in ["main.tf", "locals.tf", "templates/a.tftpl"] {
        assert_eq!(results(&sandbox, &format!("--skip-other-files prod/{changed}")), ["module.eks: a: fail"]);
    }
}
