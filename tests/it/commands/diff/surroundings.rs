//! Each edit of what stands around user data, with the verdict that it must get.

use super::{edited, verdicts};
use crate::support::CANARY;

/// Each case has a text, its replacement, and the members that are then not the same.
#[track_caller]
pub fn assert_verdicts(files: &[(&str, &str)], cases: &[(&str, &str, &[&str])]) {
    let mut wrong = Vec::new();
    for (old, new, expected) in cases {
        let sandbox = edited(files, [old, new]);
        let run = sandbox.run("diff old new --format json --exit-code");
        let is_in_place = run.json()["members"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["replaces_nodes"] == false && it["verdict"] != "removed");
        if verdicts(&run) != *expected || run.code != if is_in_place { 0 } else { 4 } {
            wrong.push(format!(
                "`{old}` to `{new}` should give {expected:?}:\n{}",
                sandbox.run("diff old new").stdout()
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const CLASS: &str = "\
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: a
  labels: {team: blue}
spec:
  amiSelectorTerms:
    - alias: bottlerocket@v1.50.0
  subnetSelectorTerms: [{id: subnet-1}]
  ipPrefixCount: 1
  kubelet:
    maxPods: 58
  userData: |
    [settings.kubernetes]
    registry-qps = 5
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: a}
spec:
  limits: {cpu: 100}
  template:
    metadata: {labels: {tier: web}}
    spec:
      nodeClassRef: {kind: EC2NodeClass, name: a}
";

#[test]
fn all_that_karpenter_hashes_is_compared() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("v1.50.0", "v1.60.0", &["a changed"]),
        ("maxPods: 58", "maxPods: 110", &["a changed"]),
        ("  kubelet:", "  instanceStorePolicy: RAID0\n  kubelet:", &["a changed"]),
        ("subnet-1", "subnet-2", &["a unknown"]),
        ("registry-qps = 5", "registry-qps = 5 # why", &["a equivalent"]),
        ("  userData: |\n    [settings.kubernetes]\n    registry-qps = 5\n", "", &["a changed"]),
        ("tier: web", "tier: api", &["NodePool a changed"]),
        ("metadata: {name: a}", "metadata: {name: b}", &["NodePool a removed"]),
        ("ipPrefixCount: 1", "ipPrefixCount: 2", &[]),
        ("team: blue", "team: red", &[]),
        ("cpu: 100", "cpu: 200", &[]),
        ("spec:\n", "# A comment.\nspec:\n", &[]),
    ];
    assert_verdicts(&[("class.yaml", CLASS)], cases);
    let tokens = ["  kubelet:", "  metadataOptions: {httpTokens: optional}\n  kubelet:"];
    edited(&[("class.yaml", CLASS)], tokens).run("diff old new").says("httpTokens = \"optional\"");
}

#[test]
fn a_node_class_is_compared_wherever_terraform_has_it() {
    let class = CLASS.split("---").next().unwrap().replace("v1.50.0", "${local.release}");
    let locals = "locals {\n  release = \"v1.50.0\"\n  other = 1\n}\n";
    let inline = format!("resource \"kubectl_manifest\" \"a\" {{\n  yaml_body = <<-EOT\n{class}EOT\n}}\n");
    let cases: &[(&str, &str, &[&str])] = &[
        ("v1.50.0", "v1.60.0", &["kubectl_manifest.a changed"]),
        ("maxPods: 58", "maxPods: 110", &["kubectl_manifest.a changed"]),
        ("other = 1", "other = 2", &[]),
        ("team: blue", "team: red", &[]),
    ];
    assert_verdicts(&[("main.tf", &inline), ("locals.tf", locals)], cases);
    let call = "resource \"kubectl_manifest\" \"a\" {\n  yaml_body = templatefile(\"a.tftpl\", { release = local.release })\n}\n";
    let template = class.replace("local.release", "release");
    assert_verdicts(&[("main.tf", call), ("locals.tf", locals), ("a.tftpl", &template)], cases);
    let object = r#"resource "kubernetes_manifest" "a" {
  manifest = {
    kind = "EC2NodeClass"
    metadata = { name = "a", labels = { team = "blue" } }
    spec = {
      amiSelectorTerms = [{ alias = "bottlerocket@${local.release}" }]
      userData = "[settings.kubernetes]\nregistry-qps = 5\n"
    }
  }
}
"#;
    assert_verdicts(
        &[("main.tf", object), ("locals.tf", locals)],
        &[("v1.50.0", "v1.60.0", &["a changed"]), ("blue", "red", &[])],
    );
}

const MODULE: &str = r#"module "eks" {
  source             = "terraform-aws-modules/eks/aws"
  version            = "20.8.3"
  kubernetes_version = local.kubernetes
  addons             = { coredns = {} }
  eks_managed_node_group_defaults = {
    ami_type = "BOTTLEROCKET_x86_64"
  }
  eks_managed_node_groups = {
    a = {
      desired_size               = 2
      instance_types             = ["m5.large"]
      labels                     = { team = "blue" }
      enable_bootstrap_user_data = false
      bootstrap_extra_args = <<-EOT
        [settings.kubernetes]
        max-pods = ${var.small}
        registry-qps = ${local.qps}
        %{ if var.is_strict ~}
        pod-pids-limit = 100
        %{ else ~}
        %{ endif ~}
      EOT
    }
    b = { ami_type = "AL2023_x86_64_STANDARD", kubernetes_version = "1.30" }
  }
}
"#;
const DEFINITIONS: &str = r#"locals {
  kubernetes = "1.33"
  qps        = local.base
  base       = 5
  unused     = 7
}
variable "small" {
  default     = 58
  description = "Pods"
}
"#;

#[test]
fn the_eks_module_and_all_that_its_arguments_refer_to_are_compared() {
    let (changed, unknown) = (&["module.eks: a changed"][..], &["module.eks: a unknown"][..]);
    let cases: &[(&str, &str, &[&str])] = &[
        ("= false", "= true", changed),
        ("\"1.33\"", "\"1.34\"", changed),
        ("BOTTLEROCKET_x86_64", "BOTTLEROCKET_x86_64_FIPS", changed),
        ("m5.large", "m7i.large", changed),
        ("base       = 5", "base = 6", changed),
        ("pod-pids-limit = 100", "pod-pids-limit = 200", changed),
        ("blue", "red", changed),
        ("\"1.30\" }", "\"1.30\", pre_bootstrap_user_data = \"echo hello\" }", &["module.eks: b changed"]),
        ("20.8.3", "21.0.0", &["module.eks: a changed", "module.eks: b changed"]),
        ("20.8.3", "20.9.0", &["module.eks: a unknown", "module.eks: b unknown"]),
        ("  addons", "  count = 0\n  addons", &["module.eks: a unknown", "module.eks: b unknown"]),
        ("desired_size               = 2", "create = false", unknown),
        ("var.small", "var.large", unknown),
        ("${local.qps}", "5", unknown),
        ("default     = 58", "default = 110", unknown),
        ("small = 1", "small = 2", changed),
        ("var.is_strict", "var.is_lax", unknown),
        (
            "pod-pids-limit = 100\n        %{ else ~}",
            "%{ else ~}\n        pod-pids-limit = 100",
            &["module.eks: a equivalent"],
        ),
        ("desired_size               = 2", "desired_size = 3", &[]),
        ("desired_size               = 2", "instance_types = [\"t3.large\"],", &[]),
        ("desired_size               = 2", "pre_bootstrap_user_data = <<-EOT\n      EOT", &[]),
        ("      enable_", "      instance_types = [\"t3.large\"]\n      enable_", changed),
        ("coredns", "kube-proxy", &[]),
        ("unused     = 7", "unused = 8", &[]),
        ("\"Pods\"", "\"The pods\"", &[]),
        ("module \"eks\" {", "# A comment.\n\nmodule \"eks\" {", &[]),
        ("[\"m5.large\"]", "[\n  \"m5.large\", # Small.\n]", &[]),
    ];
    assert_verdicts(&[("main.tf", MODULE), ("more.tf", DEFINITIONS), ("terraform.tfvars", "small = 1\n")], cases);
}

const TEMPLATE: &str = r#"resource "aws_launch_template" "a" {
  image_id  = data.aws_ssm_parameter.image.value
  user_data = base64encode(templatefile("${path.module}/node.tftpl", { pods = 58, unused = 1, motd = file("motd") }))
  tags      = { team = "blue" }
}
data "aws_ssm_parameter" "image" {
  name = "/aws/service/bottlerocket/aws-k8s-${var.kubernetes}/x86_64/latest/image_id"
}
"#;

#[test]
fn a_launch_template_is_followed_to_its_files_and_its_callers() {
    let files = [
        ("nodes/main.tf", TEMPLATE),
        ("nodes/node.tftpl", "[settings]\nmotd = \"${motd}\"\n[settings.kubernetes]\nmax-pods = ${pods}\n"),
        ("prod/main.tf", "module \"nodes\" {\n  source = \"../nodes\"\n  kubernetes = \"1.33\"\n  size = 3\n}\n"),
        ("nodes/motd", "Welcome"),
    ];
    let (changed, unknown) = (&["aws_launch_template.a changed"][..], &["aws_launch_template.a unknown"][..]);
    let cases: &[(&str, &str, &[&str])] = &[
        ("pods = 58", "pods = 110", changed),
        ("base64encode", "base64gzip", changed),
        ("Welcome", "Go away", changed),
        ("x86_64", "arm64", unknown),
        ("\"1.33\"", "\"1.34\"", unknown),
        ("base64encode(", "base64encode(trimspace(\"\") == \"\" ? \"\" : ", unknown),
        ("  user_data = ", "  # user_data = ", &["new/nodes/node.tftpl added", changed[0]]),
        ("unused = 1", "unused = 2", &[]),
        ("size = 3", "size = 4", &[]),
        ("blue", "red", &[]),
    ];
    assert_verdicts(&files, cases);
    edited(&files, ["blue", "red"])
        .run("diff old new")
        .says("not judged: tags.team")
        .says("a change that was not judged");
}

#[test]
fn a_file_is_compared_however_its_path_is_made() {
    for (call, name) in [
        ("trimspace(file(\"motd\"))", "nodes/motd"),
        ("file(local.name)", "nodes/motd"),
        ("file(\"${path.module}/${local.name}\")", "nodes/motd"),
        ("file(\"${path.module}/texts/${var.stage}.txt\")", "nodes/texts/prod.txt"),
        ("file(\"${path.root}/motd\")", "prod/motd"),
        ("file(\"${var.folder}/motd\")", "prod/motd"),
        ("file(\"${path.module}/../texts/${local.name}\")", "texts/motd"),
    ] {
        let text = TEMPLATE.replace("file(\"motd\")", call) + "locals {\n  name = \"motd\"\n}\n";
        let files = [
            ("nodes/main.tf", text.as_str()),
            ("nodes/node.tftpl", "[settings]\nmotd = \"${motd}\"\n"),
            ("nodes/README.md", "About"),
            (name, "Welcome"),
        ];
        assert_verdicts(&files, &[("Welcome", "Go away", &["aws_launch_template.a unknown"]), ("About", "Of", &[])]);
    }
}

#[test]
fn a_group_that_moves_to_another_list_is_other_nodes() {
    let text = "module \"eks\" {\n  source = \"terraform-aws-modules/eks/aws\"\n  \
        self_managed_node_groups = { a = { ami_type = \"BOTTLEROCKET_x86_64\", bootstrap_extra_args = var.text } }\n}\n";
    assert_verdicts(&[("main.tf", text)], &[("self_", "eks_", &["module.eks: a added", "module.eks: a removed"])]);
    assert_verdicts(&[("cluster.yaml", EKSCTL)], &[("managedNodeGroups", "nodeGroups", &["a added", "a removed"])]);
    edited(&[("main.tf", text)], ["self_", "eks_"]).run("diff old new").says("module.eks: a (new/main.tf): added");
}

#[test]
fn each_group_in_a_local_is_a_member() {
    let text = r#"locals {
  common = { ami_type = "AL2_x86_64", min_size = 1 }
  web = merge(local.common, {
    instance_types          = ["m5.large"]
    pre_bootstrap_user_data = templatefile("${path.module}/web.tpl", {})
  })
  fixed = { web = local.web, old = { ami_type = "AL2_ARM_64" } }
  batch = {
    ami_type             = "BOTTLEROCKET_x86_64"
    bootstrap_extra_args = "[settings.kubernetes]\nmax-pods = 58\n"
  }
  groups = merge(local.fixed, terraform.workspace == "prod" ? { batch = local.batch } : {})
}
"#;
    let call =
        "module \"eks\" {\n  source = \"terraform-aws-modules/eks/aws\"\n  eks_managed_node_groups = local.groups\n}\n";
    let all_unknown = &["module.eks: batch unknown", "module.eks: web unknown", "module.eks: old unknown"];
    let cases: &[(&str, &str, &[&str])] = &[
        ("m5.large", "m7i.large", &["module.eks: web changed"]),
        ("AL2_x86_64", "AL2_x86_64_GPU", &["module.eks: web changed"]),
        ("hello", "bye", &["module.eks: web changed"]),
        ("max-pods = 58", "max-pods = 110", &["local.batch changed"]),
        (", old = { ami_type = \"AL2_ARM_64\" }", "", &["module.eks: old removed"]),
        ("web = local.web", "web = local.web, fresh = local.web", &["module.eks: fresh added"]),
        ("\"prod\"", "\"dev\"", all_unknown),
        ("min_size = 1", "min_size = 2", &[]),
    ];
    assert_verdicts(&[("locals.tf", text), ("main.tf", call), ("web.tpl", "echo hello")], cases);
    for more in ["var.more", "local.groups", "lookup(var.more, \"a\")"] {
        let text = text.replace("merge(local.fixed,", &format!("merge(local.fixed, {more},"));
        assert_verdicts(
            &[("locals.tf", &text), ("main.tf", call)],
            &[("m5.large", "t3.large", &["module.eks unknown"])],
        );
    }
}

#[test]
fn a_group_that_takes_a_local_is_listed_for_its_own_changes() {
    let text = r#"locals {
  text = "[settings.kubernetes]\nmax-pods = 58\n"
}
module "eks" {
  source = "terraform-aws-modules/eks/aws"
  eks_managed_node_groups = { a = { ami_type = "BOTTLEROCKET_x86_64", bootstrap_extra_args = local.text } }
}
"#;
    let cases: &[(&str, &str, &[&str])] =
        &[("x86_64", "ARM_64", &["module.eks: a changed"]), ("58", "110", &["local.text changed"])];
    assert_verdicts(&[("main.tf", text)], cases);
    edited(&[("main.tf", text)], ["58", "110"]).run("diff old new").says("nodes are replaced automatically");
}

#[test]
fn the_values_and_helpers_of_a_chart_are_compared() {
    let template = CLASS
        .replace("v1.50.0", "{{ .Values.nodes.release }}")
        .replace("registry-qps = 5", "registry-qps = {{ include \"qps\" . }}")
        .replace("    maxPods: 58\n", "    {{- toYaml .Values.kubelet | nindent 4 }}\n")
        .replace("cpu: 100", "cpu: {{ .Values.cpus }}");
    let files = [
        ("chart/Chart.yaml", "name: nodes\nversion: 1.0.0\n"),
        ("chart/values.yaml", "nodes: {release: v1.50.0, qps: 5}\nkubelet: {maxPods: 58}\ncpus: 100\n"),
        ("chart/templates/class.yaml", &template),
        (
            "chart/templates/_helpers.tpl",
            "{{- define \"qps\" }}{{ .Values.nodes.qps }}{{ end }}\n{{- define \"b\" }}x{{ end }}\n",
        ),
        ("apps/prod.yaml", "kind: HelmRelease\nspec:\n  interval: 5m\n  values:\n    nodes: {release: v1.40.0}\n"),
    ];
    let cases: &[(&str, &str, &[&str])] = &[
        ("v1.50.0", "v1.60.0", &["a changed"]),
        ("v1.40.0", "v1.41.0", &["a unknown"]),
        ("qps: 5", "qps: 6", &["a unknown"]),
        ("maxPods: 58", "maxPods: 110", &["a unknown"]),
        (".Values.kubelet", ".Values.other", &["a unknown"]),
        ("{{ .Values.nodes.qps }}", "9", &["a unknown"]),
        ("cpus: 100", "cpus: 200", &[]),
        ("interval: 5m", "interval: 1m", &[]),
        ("}}x{{", "}}y{{", &[]),
        ("1.0.0", "1.0.1", &[]),
    ];
    assert_verdicts(&files, cases);
}

const EKSCTL: &str = "\
kind: ClusterConfig
apiVersion: eksctl.io/v1alpha5
metadata: {name: c, version: '1.33'}
managedNodeGroups:
  - name: a
    amiFamily: Bottlerocket
    desiredCapacity: 2
    maxPodsPerNode: 58
    bottlerocket:
      settings: {motd: hello, kernel: {lockdown: integrity}}
";
const STACK: &str = "\
Parameters:
  Image: {Type: String, Default: ami-1, Description: Old}
Resources:
  Nodes:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: !Ref Image
        UserData:
          Fn::Base64: !Sub |
            [settings.ecs]
            cluster = \"${Cluster}\"
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MaxSize: 3
      LaunchTemplate: {LaunchTemplateId: !Ref Nodes, Version: !GetAtt Nodes.LatestVersionNumber}
";

#[test]
fn eksctl_cloudformation_and_scripts_are_compared_with_their_surroundings() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("'1.33'", "'1.34'", &["a changed"]),
        ("maxPodsPerNode: 58", "maxPodsPerNode: 110", &["a changed"]),
        ("hello", "bye", &["a changed"]),
        ("motd: hello, kernel: {lockdown: integrity}", "kernel: {lockdown: integrity}, motd: hello", &[]),
        ("desiredCapacity: 2", "desiredCapacity: 3", &[]),
        ("  - name: a", "  - {name: b}\n  - name: a", &["b added"]),
    ];
    assert_verdicts(&[("cluster.yaml", EKSCTL)], cases);
    let cases: &[(&str, &str, &[&str])] = &[
        ("ami-1", "ami-2", &["Nodes unknown"]),
        ("!Ref Image", "ami-2", &["Nodes unknown"]),
        ("${Cluster}", "${Other}", &["Nodes unknown"]),
        ("${Cluster}", "prod-${Cluster}", &["Nodes changed"]),
        ("Old", "New", &[]),
        ("MaxSize: 3", "MaxSize: 4", &[]),
    ];
    assert_verdicts(&[("stack.yaml", STACK)], cases);
    let script =
        "#!/bin/sh\nPODS=58\necho start\ncat > node.toml <<EOF\n[settings.kubernetes]\nmax-pods = $PODS\nEOF\n";
    assert_verdicts(
        &[("make.sh", script)],
        &[("PODS=58", "PODS=110", &["new/make.sh changed"]), ("start", "begin", &[])],
    );
    assert_verdicts(&[("user-data.sh", script)], &[("start", "begin", &["new/user-data.sh changed"])]);
}

#[test]
fn the_rollout_says_whether_anything_replaces_the_nodes() {
    let template =
        "resource \"aws_launch_template\" \"a\" {\n  user_data = base64encode(\"[settings]\\nmotd = 'hello'\\n\")\n}\n";
    let group = |kind: &str, version: &str, more: &str| {
        format!(
            "{template}resource \"{kind}\" \"b\" {{\n  launch_template {{\n    id = aws_launch_template.a.id\n    version = {version}\n  }}\n{more}}}\n"
        )
    };
    let (latest, refresh) =
        ("aws_launch_template.a.latest_version", "  instance_refresh {\n    strategy = \"Rolling\"\n  }\n");
    let instance = |more: &str| {
        template
            .replace("aws_launch_template", "aws_instance")
            .replace("  user_data", &format!("{more}  user_data_base64"))
    };
    let machine = "resource \"vsphere_virtual_machine\" \"a\" {\n  extra_config = { \"guestinfo.userdata\" = base64encode(\"[settings]\\nmotd = 'hello'\\n\") }\n}\n";
    let in_cluster_api = "apiVersion: bootstrap.cluster.x-k8s.io/v1alpha1\nkind: BootdataConfigTemplate\nmetadata: {name: a}\nspec:\n  template:\n    spec:\n      spec: |\n";
    let stack = STACK.replace("${Cluster}", "hello");
    for (name, text, expected) in [
        ("a.tf", template.to_owned(), "unknown"),
        ("a.tf", group("aws_autoscaling_group", latest, ""), "manual"),
        ("a.tf", group("aws_autoscaling_group", latest, refresh), "automatic"),
        ("a.tf", group("aws_autoscaling_group", "\"$Latest\"", refresh), "manual"),
        ("a.tf", group("aws_eks_node_group", latest, ""), "automatic"),
        ("a.tf", group("aws_eks_node_group", "3", ""), "manual"),
        ("a.tf", instance(""), "manual"),
        ("a.tf", instance("  user_data_replace_on_change = true\n"), "automatic"),
        ("a.tf", machine.to_owned(), "manual"),
        ("a.tf", MODULE.replace("pod-pids-limit = 100", "cluster-domain = 'hello'"), "automatic"),
        ("a.yaml", EKSCTL.to_owned(), "manual"),
        ("a.yaml", CLASS.replace("registry-qps = 5", "cluster-domain = 'hello'"), "automatic"),
        ("a.yaml", format!("{in_cluster_api}        [settings]\n        motd = 'hello'\n"), "manual"),
        ("a.yaml", format!("{in_cluster_api}        mirrors.'docker.io' = 'hello.example'\n"), "manual"),
        ("a.yaml", stack.clone(), "manual"),
        ("a.yaml", format!("{stack}    UpdatePolicy: {{AutoScalingRollingUpdate: {{}}}}\n"), "automatic"),
        ("a.toml", "target.via = 'karpenter'\nsettings.motd = 'hello'".to_owned(), "automatic"),
        ("a.toml", "target.variant = 'vmware-k8s-1.33'\nsettings.motd = 'hello'".to_owned(), "manual"),
    ] {
        let sandbox = edited(&[(name, &text)], ["hello", "bye"]);
        let run = sandbox.run("diff old new --format json");
        let members = run.json()["members"].as_array().unwrap().clone();
        let changed: Vec<_> = members.iter().filter(|it| it["verdict"] == "changed").map(|it| &it["rollout"]).collect();
        assert_eq!(changed, [expected], "{text}");
        assert_eq!(sandbox.run("diff old new").stdout().contains("are replaced"), expected == "automatic", "{text}");
    }
}

#[test]
fn a_value_that_fills_a_secret_or_a_script_is_not_shown() {
    let text = format!(
        r#"locals {{
  word   = "{CANARY}"
  part   = "{CANARY}"
  nested = "x-${{local.part}}"
}}
variable "motd" {{
  default   = "{CANARY}"
  sensitive = true
}}
resource "aws_instance" "a" {{
  user_data = <<EOT
settings.motd = "${{var.motd}} ${{coalesce(var.other, "{CANARY}")}}"
settings.kubernetes.bootstrap-token = "${{local.word}}"
settings.kubernetes.cluster-domain = "${{local.word}}"
settings.network.https-proxy = "http://u:${{local.nested}}@proxy.example"
EOT
}}
resource "aws_instance" "b" {{
  user_data = templatefile("b.sh", {{ anything = "{CANARY}" }})
}}
"#
    );
    let sandbox = edited(&[("main.tf", &text), ("b.sh", "#!/bin/sh\nlogin ${anything}\n")], ["#!", "#!"]);
    let sandbox = sandbox.file("new/main.tf", text.replace(CANARY, &format!("{CANARY}-2")));
    for format in ["text", "json", "markdown"] {
        let run = sandbox.run(&format!("diff old new --format {format}"));
        run.ok().says("local.word").says("local.part").says("var.motd").says("the argument anything");
        assert!(!run.stdout().contains("43414e415259"), "{}", run.stdout());
    }
}
