//! What the owners of nodes say of the image and the delivery, and what they drop or refuse.

use serde_json::json;

use super::every_command::indented;
use super::stacks::{codes, listed, terraform};
use crate::support::{Sandbox, encoded};

const SETTINGS: &str = r#""[settings.kernel]\nlockdown = 'none'\n""#;
const NODE_CONFIG: &str = r#""apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {}\n""#;
const BOTTLEROCKET: &str = "ami_type = \"BOTTLEROCKET_x86_64\"";
const NONE: [&str; 0] = [];

fn eks(version: &str, kind: &str, arguments: &[&str]) -> Sandbox {
    terraform(&format!(
        "module \"eks\" {{\nsource = \"terraform-aws-modules/eks/aws\"\nversion = \"{version}\"\n{kind}_managed_node_groups = {{\na = {{\n{}\n}}\n}}\n}}\n",
        arguments.join("\n")
    ))
}

#[test]
fn the_eks_module_is_known_by_its_version() {
    let (settings, script) = (&*format!("bootstrap_extra_args = {SETTINGS}"), "pre_bootstrap_user_data = \"date\"");
    let part = |key: &str| {
        format!(
            "cloudinit_{key}_nodeadm = [{{ content_type = \"application/node.eks.aws\", content = {NODE_CONFIG} }}]"
        )
    };
    let (platform, image, header) =
        ("platform = \"bottlerocket\"", "ami_id = \"ami-1\"", "enable_bootstrap_user_data = true");
    let dns = "bootstrap_extra_args = \"cluster-dns-ip = '10.0.0.10'\"";
    let dropped = &["dropped-argument"][..];
    for (version, kind, arguments, expected) in [
        ("~> 19.0", "eks", vec![BOTTLEROCKET, platform, settings], &[][..]),
        ("~> 19.0", "eks", vec![BOTTLEROCKET, settings], dropped),
        ("20.8.5", "eks", vec![BOTTLEROCKET, settings], dropped),
        ("~> 20.8.0", "eks", vec![BOTTLEROCKET, settings], dropped),
        ("~> 20.8", "eks", vec![BOTTLEROCKET, settings], &[]),
        (">= 19.0, < 21", "eks", vec![BOTTLEROCKET, settings], &[]),
        ("~> 19.0", "eks", vec![BOTTLEROCKET, image, header], &["wrong-format"]),
        ("~> 19.0", "self", vec![platform, settings], &["wrong-format", "wrong-format"]),
        ("20.8.2", "self", vec![platform, image, dns], &[]),
        ("20.8.3", "self", vec![platform, image, dns], &["module-header"]),
        ("~> 20.31", "self", vec![platform, image], &["dropped-argument", "wrong-format"]),
        ("~> 21.0", "eks", vec![settings], dropped),
        ("~> 21.0", "eks", vec![settings, "create = false"], &[]),
        (
            "~> 21.0",
            "eks",
            vec![&part("pre").replace("application/node.eks.aws", "text/plain")],
            &["ignored-node-config"],
        ),
        ("21.40.0", "eks", vec![settings], dropped),
        ("~> 21.0", "eks", vec![script], dropped),
        ("~> 21.0", "eks", vec![BOTTLEROCKET, script], dropped),
        ("~> 21.0", "eks", vec![BOTTLEROCKET, &part("pre")], dropped),
        ("~> 21.0", "eks", vec![&part("pre")], &[]),
        ("~> 21.0", "eks", vec![&part("post")], dropped),
        ("~> 21.0", "eks", vec![&part("post"), image, header], &[]),
        ("~> 21.0", "eks", vec![&part("pre"), image], &["may-not-join"]),
        ("~> 21.0", "eks", vec![BOTTLEROCKET, image], &["may-not-join"]),
        ("~> 21.0", "eks", vec![BOTTLEROCKET, "ami_id = var.image", settings], &[]),
        ("~> 21.0", "eks", vec!["ami_type = var.kind", settings], &[]),
        ("~> 21.0", "eks", vec![BOTTLEROCKET, settings, "create_launch_template = false"], dropped),
        ("~> 21.0", "eks", vec![BOTTLEROCKET, &settings.replace("args", "arg")], dropped),
        ("~> 21.0", "eks", vec![BOTTLEROCKET, "bootstrap_extra_args = \"#!/bin/sh\\ndate\""], &["wrong-format"]),
        (
            "~> 21.0",
            "eks",
            vec![BOTTLEROCKET, &format!("bootstrap_extra_args = base64encode({SETTINGS})")],
            &["encoding"],
        ),
    ] {
        assert_eq!(codes(&eks(version, kind, &arguments)), expected, "{version} {kind} {arguments:?}");
    }
}

#[test]
fn the_release_of_a_group_counts_only_where_the_module_passes_it_on() {
    let release = "ami_release_version = \"1.45.0-abcdef12\"";
    for (version, switch, expected) in [
        ("~> 20.0", "", json!("1.45.0")),
        ("~> 21.0", "", json!(null)),
        ("~> 21.0", "use_latest_ami_release_version = false", json!("1.45.0")),
    ] {
        assert_eq!(
            listed(&eks(version, "eks", &[BOTTLEROCKET, release, switch]), "", &["version"]),
            json!([[expected]])
        );
    }
}

#[test]
fn groups_are_listed_wherever_they_are_written_and_take_the_defaults() {
    let sandbox = terraform(&format!(
        r#"variable "kubernetes" {{ default = "1.33" }}
locals {{
  groups = {{ a = {{}}, b = {{ ami_type = "AL2023_x86_64_STANDARD" }}, c = {{ ami_type = "BOTTLEROCKET_x86_64_NVIDIA" }} }}
}}
module "eks" {{
  source = "git::https://example.com/terraform-aws-modules/terraform-aws-eks.git?ref=v20.31.0"
  cluster_version = var.kubernetes
  eks_managed_node_group_defaults = {{ {BOTTLEROCKET}, bootstrap_extra_args = {SETTINGS} }}
  eks_managed_node_groups = {{ for name, group in local.groups : name => group }}
}}"#
    ));
    sandbox.run("check . --strict").ok().finds(&[]);
    let expected = json!([
        ["bottlerocket", "aws-k8s-1.33", "eks-managed", false],
        ["bottlerocket", "aws-k8s-1.33-nvidia", "eks-managed", false],
        ["al2023", null, "eks-managed", true],
    ]);
    assert_eq!(listed(&sandbox, "", &["os", "variant", "via", "empty"]), expected);
}

#[test]
fn terragrunt_calls_the_module_that_it_names() {
    let text = format!(
        "terraform {{ source = \"tfr:///terraform-aws-modules/eks/aws?version=21.1.0\" }}\nlocals {{ text = {SETTINGS} }}\n\
         inputs = {{ eks_managed_node_groups = {{ a = {{ bootstrap_extra_args = local.text }} }} }}\n"
    );
    assert_eq!(codes(&Sandbox::new().file("terragrunt.hcl", text)), ["dropped-argument"]);
}

#[test]
fn the_name_of_an_image_gives_the_variant() {
    let parameter = |name: &str| {
        (format!("data \"aws_ssm_parameter\" \"a\" {{ name = \"{name}\" }}"), "data.aws_ssm_parameter.a.value")
    };
    let ami = |name: &str| {
        (
            format!("data \"aws_ami\" \"a\" {{\nfilter {{\nname = \"name\"\nvalues = [\"{name}\"]\n}}\n}}"),
            "data.aws_ami.a.id",
        )
    };
    for ((source, image), variant, version) in [
        (
            parameter("/aws/service/bottlerocket/aws-k8s-1.33-fips/arm64/1.50.0/image_id"),
            json!("aws-k8s-1.33-fips"),
            json!("1.50.0"),
        ),
        (
            parameter("/aws/service/bottlerocket/aws-k8s-${var.version}/x86_64/latest/image_id"),
            json!("aws-k8s"),
            json!(null),
        ),
        (parameter("/aws/service/bottlerocket/${var.variant}/x86_64/latest/image_id"), json!(null), json!(null)),
        (ami("bottlerocket-aws-ecs-2-nvidia-x86_64-*"), json!("aws-ecs-2-nvidia"), json!(null)),
        (ami("bottlerocket-aws-k8s-1.32-aarch64-v1.45.0-*"), json!("aws-k8s-1.32"), json!("1.45.0")),
        (ami("bottlerocket-aws-ecs-*"), json!("aws-ecs"), json!(null)),
        (
            (String::new(), "\"resolve:ssm:/aws/service/bottlerocket/aws-ecs-3/arm64/latest/image_id\""),
            json!("aws-ecs-3"),
            json!(null),
        ),
    ] {
        let sandbox = terraform(&format!(
            "{source}\nresource \"aws_instance\" \"a\" {{\nami = {image}\nuser_data = {SETTINGS}\n}}\n"
        ));
        assert_eq!(
            (listed(&sandbox, "", &["variant", "version"]), codes(&sandbox)),
            (json!([[variant, version]]), vec![]),
            "{source}"
        );
    }
    let (source, image) = ami("amazon-eks-node-al2023-x86_64-standard-1.33-*");
    let sandbox = terraform(&format!(
        "{source}\nresource \"aws_instance\" \"a\" {{\nami = {image}\nuser_data = {SETTINGS}\n}}\n"
    ));
    sandbox.run("check .").finds(&["error[wrong-format]"]).says("the image of this node is AL2023");
}

#[test]
fn a_launch_template_is_followed_to_its_node_group() {
    let stack = |template: &str, text: &str, ami_type: &str| {
        terraform(&format!(
            "module \"template\" {{ source = \"./template\" }}\nresource \"aws_eks_node_group\" \"a\" {{\nami_type = \"{ami_type}\"\nversion = \"1.33\"\n\
             dynamic \"launch_template\" {{\nfor_each = [module.template.id]\ncontent {{ id = launch_template.value }}\n}}\n}}\n"
        ))
        .file(
            "template/main.tf",
            format!("resource \"aws_launch_template\" \"a\" {{\n{template}\nuser_data = base64encode({text})\n}}\noutput \"id\" {{ value = aws_launch_template.a.id }}\n"),
        )
    };
    let (bottlerocket, al2023) = ("BOTTLEROCKET_x86_64", "AL2023_x86_64_STANDARD");
    for (template, text, ami_type, via, expected) in [
        ("", SETTINGS, bottlerocket, json!("eks-managed"), &[][..]),
        ("image_id = var.image", SETTINGS, bottlerocket, json!(null), &[]),
        ("image_id = \"ami-1\"", SETTINGS, "CUSTOM", json!("ec2"), &["may-not-join"]),
        ("", SETTINGS, al2023, json!("eks-managed"), &["wrong-format"]),
        (
            "",
            "\"#!/bin/sh\\n/etc/eks/bootstrap.sh a\"",
            al2023,
            json!("eks-managed"),
            &["wrong-format", "may-not-join"],
        ),
        ("", NODE_CONFIG, al2023, json!("eks-managed"), &["wrong-format"]),
        ("", "\"#!/bin/sh\\ndate\"", bottlerocket, json!("eks-managed"), &["wrong-format"]),
    ] {
        let sandbox = stack(template, text, ami_type);
        assert_eq!(listed(&sandbox, "", &["via"]), json!([[via]]), "{template} {text} {ami_type}");
        assert_eq!(codes(&sandbox), expected, "{template} {text} {ami_type}");
    }
    assert_eq!(listed(&stack("", SETTINGS, bottlerocket), "", &["variant"]), json!([["aws-k8s-1.33"]]));
}

#[test]
fn user_data_is_in_base64_exactly_where_its_place_needs_that() {
    let (once, twice) = (format!("base64encode({SETTINGS})"), format!("base64encode(base64gzip({SETTINGS}))"));
    let guestinfo =
        |value: &str, encoding: &str| format!("extra_config = {{ \"guestinfo.userdata\" = {value}, {encoding} }}");
    let text = "#!/bin/sh\ncat > /etc/containerd/config.toml <<EOF\nversion = 2\nEOF\n";
    let script = format!("{text:?}");
    let declared = "\"guestinfo.userdata.encoding\" = \"base64\"";
    for (kind, argument, is_faulty) in [
        ("aws_launch_template", format!("user_data = {SETTINGS}"), true),
        ("aws_launch_template", format!("user_data = {once}"), false),
        ("aws_launch_template", format!("user_data = {twice}"), true),
        ("aws_launch_template", format!("user_data = base64encode(base64gzip({script}))"), false),
        ("aws_launch_template", format!("user_data = {:?}", encoded(encoded(text))), false),
        ("aws_launch_template", format!("user_data = base64encode(base64encode(base64gzip({script})))"), true),
        ("aws_instance", format!("user_data = {SETTINGS}"), false),
        ("aws_instance", format!("user_data = {once}"), false),
        ("aws_instance", format!("user_data_base64 = {SETTINGS}"), true),
        ("vsphere_virtual_machine", guestinfo(&once, declared), false),
        ("vsphere_virtual_machine", guestinfo(SETTINGS, ""), false),
        ("vsphere_virtual_machine", guestinfo(&once, ""), true),
        ("vsphere_virtual_machine", guestinfo(SETTINGS, declared), true),
    ] {
        let found = codes(&terraform(&format!("resource \"{kind}\" \"a\" {{\n{argument}\n}}\n")));
        assert_eq!(found, Vec::from_iter(is_faulty.then_some("encoding")), "{kind} {argument}");
    }
}

#[test]
fn a_virtual_machine_has_the_variant_of_its_template() {
    let sandbox = terraform(&format!(
        "data \"vsphere_virtual_machine\" \"a\" {{ name = \"bottlerocket-vmware-k8s-1.33-x86_64-v1.50.0\" }}\n\
         resource \"vsphere_virtual_machine\" \"a\" {{\nclone {{ template_uuid = data.vsphere_virtual_machine.a.id }}\n\
         extra_config = {{ \"guestinfo.userdata\" = {SETTINGS} }}\n}}\n"
    ));
    assert_eq!(listed(&sandbox, "", &["variant", "version", "via"]), json!([["vmware-k8s-1.33", "1.50.0", "vmware"]]));
}

fn eksctl(list: &str, group: &str) -> Sandbox {
    let start = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n";
    Sandbox::new()
        .file("a.yaml", format!("{start}{list}:\n  - name: a\n    amiFamily: Bottlerocket\n{}", indented(group, 4)))
}

#[test]
fn eksctl_refuses_other_keys_in_each_kind_of_group() {
    let setting = |key: &str| format!("bottlerocket: {{settings: {{kubernetes: {{{key}}}}}}}\n");
    let (refused, overwritten) = (&["eksctl-refuses"][..], &["overridden-setting"][..]);
    for (group, managed, unmanaged) in [
        (setting("registry-qps: 5"), &[][..], &[][..]),
        (setting("node-labels: {a: b}"), refused, refused),
        (setting("cluster-name: a"), refused, overwritten),
        (setting("cluster-dns-ip: 10.0.0.10"), refused, &[]),
        (setting("cluster-dns-ip: 10.0.0.10") + "clusterDNS: 10.0.0.10\n", refused, refused),
        (setting("max-pods: 5"), &[], refused),
        (setting("max-pods: 5") + "maxPodsPerNode: 6\n", overwritten, refused),
        (setting("registry-qps: 5") + "preBootstrapCommands: [date]\n", refused, refused),
    ] {
        assert_eq!(codes(&eksctl("managedNodeGroups", &group)), managed, "{group}");
        assert_eq!(codes(&eksctl("nodeGroups", &group)), unmanaged, "{group}");
    }
}

#[test]
fn every_owner_has_its_labels_checked() {
    let owners: [fn(&str) -> Sandbox; 5] = [
        |key| eks("~> 21.0", "eks", &[&format!("labels = merge(var.labels, {{ \"{key}\" = \"a\" }})")]),
        |key| {
            terraform(&format!(
                "resource \"aws_eks_node_group\" \"a\" {{\nlabels = {{ \"{key}\" = \"a\" }}\nlaunch_template {{ id = var.id }}\n}}\n"
            ))
        },
        |key| eksctl("nodeGroups", &format!("labels: {{\"{key}\": a}}\n")),
        |key| {
            Sandbox::new().file("a.yaml", format!("Resources:\n  A:\n    Type: AWS::EKS::Nodegroup\n    Properties:\n      Labels: {{\"{key}\": !Ref Name}}\n"))
        },
        |key| {
            Sandbox::new().file("a.yaml", format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    flags: [\"--node-labels=a=b,{key}=a\"]\n"))
        },
    ];
    for owner in owners {
        for key in ["node-role.kubernetes.io/worker", "Example.com/a", "a/b/c"] {
            assert_eq!(codes(&owner(key)), ["kubelet-refuses"], "{key}");
        }
        for key in ["role", "node.kubernetes.io/lifecycle", "karpenter.sh/controller"] {
            assert_eq!(codes(&owner(key)), NONE, "{key}");
        }
    }
}

#[test]
fn the_effect_of_a_taint_is_spelt_as_its_owner_demands() {
    let of_module = |effect: &str| {
        eks("~> 21.0", "eks", &[&format!("taints = {{ a = {{ key = \"a\", effect = \"{effect}\" }} }}")])
    };
    let of_eksctl = |effect: &str| eksctl("nodeGroups", &format!("taints: [{{key: a, effect: {effect}}}]\n"));
    assert_eq!((codes(&of_module("NO_SCHEDULE")), codes(&of_eksctl("NoSchedule"))), (vec![], vec![]));
    assert_eq!(codes(&of_module("NoSchedule")), ["invalid-value"]);
    assert_eq!(codes(&of_eksctl("NO_SCHEDULE")), ["eksctl-refuses"]);
    for (effect, expected) in [("NoSchedule", &[][..]), ("NO_SCHEDULE", &["kubelet-refuses"])] {
        let flags = format!("spec:\n  kubelet:\n    flags: [\"--register-with-taints=a=b:{effect}\"]\n");
        let sandbox =
            Sandbox::new().file("a.yaml", format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n{flags}"));
        assert_eq!(codes(&sandbox), expected);
    }
}

#[test]
fn karpenter_may_pick_any_flavour() {
    let class = "kind: EC2NodeClass\nspec:\n  amiSelectorTerms: [{alias: bottlerocket@latest}]\n  userData: |\n    \
        [settings.kubelet-device-plugins.nvidia]\n    pass-device-specs = true\n";
    Sandbox::new().file("a.yaml", class).run("check . --strict").ok();
}

#[test]
fn karpenter_takes_no_base64() {
    let class = format!(
        "kind: EC2NodeClass\nspec:\n  amiFamily: Bottlerocket\n  userData: {}\n",
        encoded("[settings.kernel]\n")
    );
    assert_eq!(codes(&Sandbox::new().file("a.yaml", class)), ["encoding"]);
}

#[test]
fn what_cdk_writes_is_followed_to_its_image_and_its_node_group() {
    let stack = |data: serde_json::Value, group: serde_json::Value| {
        let template = json!({ "Type": "AWS::EC2::LaunchTemplate", "Properties": { "LaunchTemplateData": data } });
        let parameter = json!({ "Type": "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>", "Default": "/aws/service/bottlerocket/aws-ecs-2/x86_64/latest/image_id" });
        let text = json!({ "Parameters": { "Image": parameter }, "Resources": { "Cluster": {}, "Template": template, "Group": group } });
        Sandbox::new().file("stack.template.json", format!("{text:#}"))
    };
    let joined = |quote: &str| json!({ "Fn::Base64": { "Fn::Join": ["", [format!("#!/bin/bash\n[settings.ecs]\ncluster = {quote}"), { "Ref": "Cluster" }, quote]] } });
    let ecs = stack(json!({ "ImageId": { "Ref": "Image" }, "UserData": joined("\"") }), json!({}));
    assert_eq!((listed(&ecs, "", &["variant", "via"]), codes(&ecs)), (json!([["aws-ecs-2", "ec2"]]), vec![]));
    assert_eq!(codes(&stack(json!({ "UserData": joined("") }), json!({}))), ["toml-syntax"]);
    assert_eq!(codes(&stack(json!({ "UserData": "[settings.ecs]\ncluster = 'a'" }), json!({}))), ["encoding"]);

    let properties = json!({ "AmiType": "BOTTLEROCKET_ARM_64", "Version": "1.33", "LaunchTemplate": { "Id": { "Ref": "Template" } } });
    let managed =
        stack(json!({ "UserData": joined("\"") }), json!({ "Type": "AWS::EKS::Nodegroup", "Properties": properties }));
    assert_eq!(listed(&managed, "", &["variant", "via"]), json!([["aws-k8s-1.33", "eks-managed"]]));
    assert_eq!(codes(&managed), ["unknown-setting"]);
    assert_eq!(
        codes(&stack(json!({ "ImageId": { "Ref": "Image" }, "UserData": encoded("[settings.ecs]\n") }), json!({}))),
        NONE
    );
}

#[test]
fn cloudformation_fills_in_only_what_sub_is_given() {
    let stack = |value: &str| {
        let parameters = "Parameters:\n  Mode: {Type: String, Default: strict}\n  Pods: {Type: Number}\n";
        let image = "'{{resolve:ssm:/aws/service/bottlerocket/aws-k8s-1.33/x86_64/latest/image_id}}'";
        let properties = format!("ImageId: {image}\nUserData:\n  Fn::Base64: {value}");
        Sandbox::new().file(
            "a.yaml",
            format!(
                "{parameters}Resources:\n  A:\n    Type: AWS::EC2::Instance\n    Properties:\n{}",
                indented(&properties, 6)
            ),
        )
    };
    for (value, expected) in [
        ("!Sub |\n    [settings.kubernetes]\n    max-pods = ${Pods}", &[][..]),
        ("!Sub |- # A comment.\n    [settings.kubernetes]\n    max-pods = ${Pods}", &[]),
        ("!Sub \"[settings.kernel]\\nlockdown = '${Mode}'\"", &["faulty-default"]),
        ("!Sub [\"[settings.kernel]\\nlockdown = '${Mode}'\", {Mode: none}]", &[]),
        ("!Sub [\"[settings.kernel]\\nlockdown = '${Own}'\", {Own: strict}]", &["invalid-value"]),
        ("!Sub \"[settings]\\nmotd = '$${Pods}'\"", &[]),
        ("!Sub \"[settings.kubernetes]\\nmax-pods = $${Pods}\"", &["toml-syntax"]),
        ("\"[settings.kubernetes]\\nmax-pods = ${PODS}\"", &[]),
    ] {
        assert_eq!(codes(&stack(value)), expected, "{value}");
        assert_eq!(listed(&stack(value), "", &["variant"]), json!([["aws-k8s-1.33"]]));
    }
    stack("\"[settings.kubernetes]\\nmax-pods = ${Pods}\"")
        .run("check .")
        .finds(&["error[unrendered-template]"])
        .says("only inside `Fn::Sub`");
}

#[test]
fn a_condition_of_cloudformation_may_choose_the_text_for_the_image() {
    let stack = |text: &str| {
        let stack = format!(
            "Parameters:\n  Kind: {{Type: String, Default: AL2023_x86_64_STANDARD}}\n\
             Conditions:\n  IsBottlerocket: !Not [!Equals [!Ref Kind, AL2023_x86_64_STANDARD]]\nResources:\n  \
             Template:\n    Properties:\n      LaunchTemplateData:\n        UserData: {text}\n  \
             Group:\n    Type: AWS::EKS::Nodegroup\n    Properties: {{AmiType: !Ref Kind, LaunchTemplate: {{Id: !Ref Template}}}}\n"
        );
        Sandbox::new().file("a.yaml", stack)
    };
    let text = "{Fn::Base64: \"[settings.kernel]\"}";
    assert_eq!(codes(&stack(text)), ["faulty-default"]);
    let chosen = stack(&format!("!If [IsBottlerocket, {text}, !Ref AWS::NoValue]"));
    assert_eq!((codes(&chosen), listed(&chosen, "", &["via"])), (vec![], json!([["eks-managed"]])));
}

fn chart(spec: &str, values: &str) -> Sandbox {
    let class = format!("kind: EC2NodeClass\nmetadata: {{name: a}}\nspec:\n{}", indented(spec, 2));
    Sandbox::new().file("Chart.yaml", "name: a\n").file("values.yaml", values).file("templates/class.yaml", class)
}

#[test]
fn the_values_of_a_chart_are_its_defaults() {
    let spec = "amiSelectorTerms:\n  - alias: {{ .Values.alias }}\nuserData: |\n  [settings.kernel]\n  lockdown = {{ .Values.mode | quote }}\n";
    let faulty = chart(spec, "alias: bottlerocket@v1.50.0\nmode: strict\n");
    faulty.run("check . --quiet").ok().finds(&["warning[faulty-default]"]).says("values.yaml:2:");
    assert_eq!(listed(&faulty, "", &["variant", "version", "via"]), json!([["aws-k8s", "1.50.0", "karpenter"]]));
    for values in ["alias: bottlerocket@latest\nmode: none\n", "mode: ''\n", ""] {
        assert_eq!(codes(&chart(spec, values)), NONE, "{values}");
    }
    assert_eq!(codes(&chart(spec, "alias: al2023@latest\nmode: none\n")), ["faulty-default"]);
}

#[test]
fn a_chart_may_take_all_of_its_user_data_from_its_values() {
    let spec = "amiFamily: Bottlerocket\nuserData: |\n  {{- .Values.text | nindent 4 }}\n";
    let with = |key: &str| chart(spec, &format!("text: |\n  [settings.kubernetes]\n  {key} = 5\n"));
    for (key, expected) in
        [("registry-qps", &[][..]), ("max-pods", &["karpenter-drops"]), ("maxPods", &["unknown-setting"])]
    {
        assert_eq!(codes(&with(key)), expected, "{key}");
    }
}

#[test]
fn a_patch_has_the_image_of_its_base_unless_another_patch_may_change_that() {
    let class = |spec: &str| format!("kind: EC2NodeClass\nmetadata: {{name: a}}\nspec:\n  {spec}\n");
    let overlay = |patches: &str| {
        Sandbox::new()
            .file("base/kustomization.yaml", "resources: [class.yaml]\n")
            .file("base/class.yaml", class("amiFamily: AL2023"))
            .file("prod/kustomization.yaml", format!("resources: [../base]\npatches: [{patches}]\n"))
            .file("prod/text.yaml", class("userData: \"[settings.kernel]\""))
            .file("prod/image.yaml", class("amiFamily: Bottlerocket"))
    };
    assert_eq!(codes(&overlay("{path: text.yaml}")), ["wrong-format"]);
    assert_eq!(codes(&overlay("{path: text.yaml}, {path: image.yaml}")), NONE);
}

#[test]
fn a_chart_takes_user_data_from_its_files() {
    let spec = |call: &str| format!("amiFamily: Bottlerocket\nuserData: |\n  {{{{- {call} | nindent 4 }}}}\n");
    let with_file = |call: &str, text: &str| {
        chart(&spec(call), "qps: 5\n").file("files/a.toml", format!("[settings.kubernetes]\n{text}\n"))
    };
    let filled = "tpl (.Files.Get \"files/a.toml\") .";
    assert_eq!(codes(&with_file(filled, "registry-qps = {{ .Values.qps }}")), NONE);
    with_file(filled, "max-pods = {{ .Values.qps }}")
        .run("check . --quiet")
        .finds(&["warning[karpenter-drops]"])
        .says("--> files/a.toml:2:1");
    assert_eq!(
        codes(&with_file(".Files.Get \"files/a.toml\"", "registry-qps = {{ .Values.qps }}")),
        ["unrendered-template"]
    );
}

#[test]
fn a_condition_that_may_choose_both_the_image_and_the_text_gives_no_error() {
    let spec =
        "amiFamily: AL2023\n{{- if include \"is-bottlerocket\" . }}\nuserData: |\n  [settings.kernel]\n{{- end }}\n";
    assert_eq!(codes(&chart(spec, "")), NONE);
}

#[test]
fn kubernetes_changes_only_the_version_of_each_variant() {
    let group = |name: &str, ami_type: &str| {
        format!("resource \"aws_eks_node_group\" \"{name}\" {{\nami_type = \"{ami_type}\"\nversion = \"1.31\"\n}}\n")
    };
    let sandbox = terraform(&(group("a", "BOTTLEROCKET_x86_64_NVIDIA") + &group("b", "AL2023_x86_64_STANDARD")))
        .file("p.toml", "target.variant = \"vmware-k8s-1.31-fips\"\n")
        .file("q.toml", "target.variant = \"aws-ecs-2\"\n");
    let expected = json!([["aws-k8s-1.34-nvidia"], [null], ["vmware-k8s-1.34-fips"], ["aws-ecs-2"]]);
    assert_eq!(listed(&sandbox, "--kubernetes 1.34", &["variant"]), expected);
    sandbox.run("check . --kubernetes 34").fails(2).says("such as `1.34`");

    let old = terraform(&group("a", "AL2_x86_64"));
    old.run("check . --kubernetes 1.32").finds(&[]);
    old.run("check . --kubernetes 1.33").finds(&["warning[known-bad-release]"]);

    let pinned = "kind: EC2NodeClass\nspec:\n  amiSelectorTerms: [{alias: bottlerocket@v1.40.0}]\n  userData: \"[settings.kernel]\"\n";
    let pinned = Sandbox::new().file("a.yaml", pinned);
    pinned.run("check . --kubernetes 1.33 --strict").ok();
    assert_eq!(pinned.run("check . --kubernetes 1.34 --strict").says("it began in 1.47.0").code, 1);
}
