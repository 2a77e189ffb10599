//! The module, applied by Terraform and by OpenTofu, with its secrets in moto.

use std::path::Path;

use serde_json::json;

use super::image::Image;
use super::moto::{call, create, sandbox};
use super::registries::Registries;
use super::{provided, tool};
use crate::discover::stacks::{codes, listed};
use crate::policy::{NO_ADMIN, with_rule};
use crate::render::boot::boot;
use crate::render::node_role::ECR;
use crate::support::{CANARY, Sandbox, ca, in_repository, settings_of};

const PROGRAMS: [&str; 2] = ["terraform", "tofu"];

struct Root {
    sandbox: Sandbox,
    program: &'static str,
}

impl Root {
    /// `arguments` go to the module; its user data goes into a resource, as into a launch template.
    fn new(program: &'static str, sandbox: Sandbox, arguments: &str) -> Self {
        let main = format!(
            "module \"node\" {{\nsource = \"./module\"\n{arguments}\n}}\nresource \"terraform_data\" \"template\" {{ \
             triggers_replace = module.node.user_data_base64 }}\noutput \"user_data\" {{\nvalue = \
             module.node.user_data\nsensitive = true\n}}\noutput \"policy\" {{ value = module.node.iam_policy }}"
        );
        let sandbox = sandbox.file("main.tf", main);
        std::os::unix::fs::symlink(in_repository("terraform"), sandbox.path("module")).unwrap();
        Self::initialised(program, sandbox)
    }

    fn initialised(program: &'static str, sandbox: Sandbox) -> Self {
        let binaries = Path::new(env!("CARGO_BIN_EXE_bootdata")).parent().unwrap().display().to_string();
        let sandbox = sandbox
            .env("PATH", &binaries)
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_CLI_CONFIG_FILE", &provided("BOOTDATA_TEST_TFRC"));
        let root = Self { sandbox, program };
        root.run("init", 0);
        root
    }

    /// All that it prints, with the line wrapping undone.
    #[track_caller]
    fn run(&self, line: &str, expected_code: i32) -> String {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        let output = self
            .sandbox
            .command(&tool(self.program))
            .args([command, "-no-color"])
            .args(rest.split_whitespace())
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(expected_code), "{} {line}: {text}", self.program);
        if command == "output" { text } else { text.split_whitespace().collect::<Vec<_>>().join(" ") }
    }
}

fn rotate(name: &str) {
    call(
        "us-east-1",
        "secretsmanager.PutSecretValue",
        &json!({"SecretId": name, "SecretString": format!("u:{CANARY}-rotated")}),
    );
}

#[test]
#[ignore = "needs terraform, tofu and moto"]
fn inline_secrets_need_leave_and_a_second_plan_has_no_change() {
    for program in PROGRAMS {
        let name = format!("inline/{program}");
        create(&name, &format!("u:{CANARY}"));
        let arguments = format!(
            "via = \"ec2\"\nmirrors = {{ \"docker.io\" = [\"h.example/hub\"] }}\nregistries = {{ \"h.example\" = {{ \
             login = \"secretsmanager://{name}\" }} }}\nsettings = {{ kubernetes = {{ max-pods = 58, node-labels = {{ \
             \"a.b/c\" = \"d\" }} }} }}"
        );
        assert!(Root::new(program, sandbox(), &arguments).run("plan", 1).contains("secret-in-state"));

        let root = Root::new(program, sandbox(), &format!("{arguments}\nallow_secrets_in_state = true"));
        let applied = root.run("apply -auto-approve", 0);
        assert!(
            applied.contains("(sensitive value)") && !applied.contains(CANARY) && !applied.contains("Warning"),
            "{applied}"
        );
        let settings = settings_of(&root.run("output -raw user_data", 0));
        assert_eq!(
            settings["container-registry"]["credentials"],
            json!([{"registry": "h.example", "username": "u", "password": CANARY}])
        );
        assert_eq!(settings["kubernetes"], json!({"max-pods": 58, "node-labels": {"a.b/c": "d"}}));
        root.run("plan -detailed-exitcode", 0);
        rotate(&name);
        root.run("plan -detailed-exitcode", 2);
    }
}

#[test]
#[ignore = "needs terraform, tofu and moto"]
fn in_boot_mode_no_secret_reaches_state_or_plan_and_a_rotation_changes_nothing() {
    for program in PROGRAMS {
        let name = format!("boot/{program}");
        create(&name, &format!("u:{CANARY}"));
        let spec = boot(&format!("secretsmanager://{name}-settings"))
            + &format!("registries.\"h.example\".login = \"secretsmanager://{name}\"");
        let root = Root::new(program, sandbox().file("node.toml", spec), "via = \"ec2\"\nspec = \"node.toml\"");
        root.sandbox.run("publish node.toml").ok();
        root.run("plan -out=plan", 0);
        root.run("apply plan", 0);
        for kept in [root.run("show -json plan", 0), root.sandbox.read("terraform.tfstate")] {
            assert!(kept.contains("apiclient") && !kept.contains(CANARY) && !kept.contains("credentials"));
        }
        assert!(root.run("output -raw policy", 0).contains("secretsmanager:GetSecretValue"));
        rotate(&name);
        root.sandbox.run("publish node.toml").ok().says("has a new version");
        root.run("plan -detailed-exitcode", 0);
    }
}

#[test]
#[ignore = "needs terraform and tofu"]
fn the_route_is_asked_for_and_findings_are_shown() {
    for program in PROGRAMS {
        let plan = |arguments: &str, code| Root::new(program, Sandbox::new(), arguments).run("plan", code);
        assert!(plan("via = \"ssh\"", 1).contains("Use ec2, eks-managed"));
        assert!(plan("via = \"ec2\"\nregistries = { a = { logn = \"x\" } }", 1).contains("A host takes only"));
        let warned = plan("via = \"karpenter\"\nsettings = sensitive({ kubernetes = { cluster-name = \"a\" } })", 0);
        assert!(
            warned.contains("Check block assertion failed")
                && warned.contains("cluster-name: warning[karpenter-drops]"),
            "{warned}"
        );
        assert!(
            plan("via = \"ec2\"\nsettings = { kubernetes = { maxPods = 1 } }", 1).contains("did you mean `max-pods`?")
        );
    }
}

#[test]
#[ignore = "needs terraform"]
fn the_karpenter_example_gives_a_node_class_that_passes_check() {
    let example = std::fs::read_to_string(in_repository("terraform/examples/karpenter/main.tf")).unwrap();
    let root = Root::initialised(
        "terraform",
        Sandbox::new().file("main.tf", example.replace("../..", &in_repository("terraform"))),
    );
    root.run("apply -auto-approve", 0);
    root.sandbox
        .run_with(&["check", "-", "--strict"], root.run("output -raw node_class", 0).as_bytes())
        .ok()
        .says("Checked 1 document");
}

#[test]
#[ignore = "needs terraform"]
fn every_typed_variable_reaches_the_spec() {
    let arguments = r#"
        via = "ec2"
        allow_secrets_in_state = true
        allow = ["plain-http-login"]
        mirrors = { "quay.io" = ["h.example:5000"] }
        host_login = { "quay.io" = true }
        trust = { corp = "ca.pem" }
        registries = {
          "h.example:5000" = { plain_http = true, username = "u", password_from = "env://S" }
          "ghcr.io" = { identity_token_from = "env://S" }
        }
    "#;
    let root = Root::new("terraform", Sandbox::new().env("S", "s").file("ca.pem", crate::support::ca().pem), arguments);
    assert!(!root.run("apply -auto-approve", 0).contains("Warning"));
    let run = root.sandbox.run_with(&["render", "-"], root.run("output -raw user_data", 0).as_bytes());
    assert_eq!(run.logins(), ["ghcr.io token s", "h.example:5000 u:s", "quay.io u:s"]);
    assert_eq!(
        (run.mirrors()[1].as_str(), &run.settings()["pki"]["corp"]["trusted"]),
        ("quay.io http://h.example:5000/v2", &json!(true))
    );
}

#[test]
#[ignore = "needs terraform"]
fn the_module_serves_another_os() {
    let arguments = r#"
        via = "ec2"
        os = "k3s"
        form = "mime"
        fallback = false
        mirror_fallback = { "quay.io" = true }
        pause_image = "h.example/pause:1"
        mirrors = { "*" = ["h.example"] }
        registries = { "h.example" = { skip_verify = true } }
        settings = { node-name = "a" }
    "#;
    let root = Root::new("terraform", Sandbox::new(), arguments);
    assert!(!root.run("apply -auto-approve", 0).contains("Warning"));
    let text = root.run("output -raw user_data", 0);
    for part in ["MIME-Version", "endpoint: true", "- https://quay.io", "pause:1", "verify: true", "node-name: a"] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
#[ignore = "needs terraform"]
fn a_plan_fails_on_a_broken_policy() {
    let arguments = |is_enabled: bool| {
        format!(
            "via = \"ec2\"\npolicy = [\"policy/p.toml\"]\nsettings = {{ host-containers = {{ admin = {{ enabled = {is_enabled} }} }} }}"
        )
    };
    let root = |is_enabled| Root::new("terraform", with_rule(NO_ADMIN), &arguments(is_enabled));
    assert!(root(true).run("plan", 1).contains("error[policy]"));
    assert!(!root(false).run("plan", 0).contains("Warning"));
}

#[test]
#[ignore = "needs Terraform, OpenTofu and moto"]
fn a_plan_needs_the_published_document_and_shows_a_readable_change() {
    for program in PROGRAMS {
        let spec = boot(&format!("secretsmanager://verified/{program}"))
            + &format!(
                "registries.'h.example' = {{ username = 'u', password = '{CANARY}' }}\nsettings.motd = '{{{{ motd }}}}'"
            );
        let sandbox = sandbox().file("node.toml.tera", spec).file("v.yaml", "motd: first");
        let sandbox = sandbox.file("review.tf", "output \"review\" { value = module.node.review }");
        let arguments = "via = \"ec2\"\nspec = \"node.toml.tera\"\nvars_files = [\"v.yaml\"]\nverify_published = true";
        let root = Root::new(program, sandbox, arguments);
        assert!(root.run("plan", 1).contains("error[not-published]"));
        root.sandbox.run("publish node.toml.tera --vars v.yaml").ok();
        root.run("apply -auto-approve", 0);
        assert!(!root.sandbox.read("terraform.tfstate").contains(CANARY));
        std::fs::write(root.sandbox.path("v.yaml"), "motd: second").unwrap();
        assert!(root.run("plan", 0).contains("- motd = \"first\" + motd = \"second\""));
    }
}

/// The EKS module gives `cloudinit_pre_nodeadm` to this data source, with this boundary.
const AS_THE_EKS_MODULE_DOES: &str = r#"
data "cloudinit_config" "node" {
  base64_encode = false
  gzip          = false
  boundary      = "MIMEBOUNDARY"
  dynamic "part" {
    for_each = module.node.parts
    content {
      content      = part.value.content
      content_type = part.value.content_type
      filename     = part.value.filename
    }
  }
}
output "message" {
  value     = data.cloudinit_config.node.rendered
  sensitive = true
}
"#;

#[test]
#[ignore = "needs terraform and cloud-init"]
fn the_parts_for_al2023_make_a_message_that_cloud_init_reads() {
    let arguments = format!(
        "via = \"eks-managed\"\nos = \"al2023\"\nmirrors = {{ \"quay.io\" = [\"{ECR}/quay\"] }}\n\
         registries = {{ \"{ECR}\" = {{ node_role = true }} }}\nsettings = {{ cloud-init = {{ from = \"a.sh\" }} }}"
    );
    let sandbox = Sandbox::new().file("eks.tf", AS_THE_EKS_MODULE_DOES);
    let root = Root::new("terraform", sandbox.file("a.sh", "#!/bin/sh\necho grüße > /etc/greeting\n"), &arguments);
    assert!(!root.run("apply -auto-approve", 0).contains("Warning"));
    let message = root.run("output -raw message", 0);
    root.sandbox.run_with(&["check", "-", "--strict"], message.as_bytes()).ok();
    let node = Image::new(&Registries::new()).boot(message.as_bytes());
    assert_eq!(node.read("/etc/greeting"), "grüße\n");
    assert!(node.read("/etc/containerd/certs.d/quay.io/hosts.toml").contains(ECR));
    assert!(node.read("/etc/bootdata/credential-providers.yaml").contains("- quay.io"));
}

#[test]
#[ignore = "needs terraform, tofu and cloud-init"]
fn the_parts_can_be_counted_while_an_input_is_unknown() {
    // The EKS module converts the parts to a list, and counts them.
    let eks = r#"variable "parts" { type = list(object({ content = string, content_type = optional(string), filename = optional(string) })) }
        resource "terraform_data" "message" { count = length(concat(var.parts, [])) > 0 ? 1 : 0 }"#;
    let main = "resource \"terraform_data\" \"late\" { input = \"30s\" }
        module \"eks\" {\nsource = \"./eks\"\nparts = module.node.parts\n}";
    let spec = "target.os = 'al2023'\ntrust.a = 'ca.pem'\nal2023.cloud-init.from = ['a.sh', 'b.yaml']";
    let arguments = "via = \"eks-managed\"\nos = \"al2023\"\nspec = \"node.toml\"
        settings = { cloud-init = { from = null }, kubelet = { config = { shutdownGracePeriod = terraform_data.late.output } } }";
    for (program, count, nested) in [("terraform", "", 1), ("tofu", "\npart_count = 4", 0)] {
        let sandbox = Sandbox::new().file("eks/main.tf", eks).file("eks.tf", main.to_owned() + AS_THE_EKS_MODULE_DOES);
        let sandbox = sandbox
            .file("node.toml", spec)
            .file("ca.pem", ca().pem)
            .file("b.yaml", "#cloud-config\nruncmd: [touch /run/b]\n");
        let sandbox = sandbox.file("a.sh", "#!/bin/sh\nls /usr/local/share/ca-certificates > /run/a\n");
        let root = Root::new(program, sandbox, &format!("{arguments}{count}"));
        assert!(root.run("plan", 0).contains("data.external.bootdata will be read during apply"));
        root.run("apply -auto-approve", 0);
        let message = root.run("output -raw message", 0);
        assert_eq!(message.matches("--==NESTED==--").count(), nested);
        root.sandbox.run_with(&["check", "-", "--strict"], message.as_bytes()).ok();
        let node = Image::new(&Registries::new()).boot(message.as_bytes());
        assert!(node.read("/run/a").contains("bootdata") && node.path("/run/b").exists());
    }
}

#[test]
#[ignore = "needs terraform and tofu"]
fn the_module_renders_a_member_and_needs_via_for_anything_else() {
    let fleet = "[fleet]\nspec = 'node.toml.tera'\nvia = 'ec2'\nencode = 'gzip+base64'\n[groups.a]\n[clusters.prod]\nvars.motd = 'hi'";
    for program in PROGRAMS {
        let files = || Sandbox::new().file("fleet.toml", fleet).file("node.toml.tera", "settings.motd = '{{ motd }}'");
        let root = Root::new(program, files(), "spec = \"fleet.toml\"\nmember = \"prod/a\"");
        root.run("apply -auto-approve", 0);
        assert_eq!(
            root.run("output -raw user_data", 0),
            root.sandbox.run("render fleet.toml --only prod/a -o -").ok().stdout()
        );
        assert!(Root::new(program, files(), "settings = { motd = \"a\" }").run("plan", 1).contains("Set via"));
    }
}

#[test]
#[ignore = "needs terraform"]
fn check_reads_a_call_as_the_module_does() {
    let arguments = r#"via = "vmware"
        variant = "vmware-k8s-1.33"
        spec = "${path.module}/node.toml.tera"
        with = ["layer.toml"]
        vars = { motd = "hi" }
        vars_files = ["vars.toml"]
        fallback = false
        pause_image = "h.example/pause:3.10"
        mirrors = { "docker.io" = ["h.example/hub", "b.example"], "quay.io" = ["b.example"] }
        mirror_fallback = { "quay.io" = true }
        host_login = { "docker.io" = false }
        registries = { "h.example" = { ca = "ca.pem", proxy = true }, "b.example" = { plain_http = "true" } }
        trust = { corp = "corp.pem" }
        proxy = { url = "http://proxy.example:3128", no_proxy = [".corp.example"] }
        settings = { kubernetes = { max-pods = 58, node-labels = { a = "b" }, api-server = null } }"#;
    let sandbox = Sandbox::new()
        .file("node.toml.tera", "settings.motd = '{{ motd }} {{ more }}'")
        .file("vars.toml", "more = 'a'");
    let sandbox = sandbox
        .file("layer.toml", "settings.kernel.lockdown = 'none'")
        .file("ca.pem", ca().pem)
        .file("corp.pem", ca().pem);
    let root = Root::new("terraform", sandbox, arguments);
    root.run("apply -auto-approve", 0);
    std::fs::write(root.sandbox.path("applied"), root.run("output -raw user_data", 0)).unwrap();
    let settings = |input: &str| {
        let listing = root.sandbox.run(&format!("explain --settings {input} --variant vmware-k8s-1.33")).ok().stdout();
        let lines = listing.lines().filter(|line| line.starts_with("settings."));
        Vec::from_iter(lines.map(|line| line.rsplit_once("  #").unwrap().0.to_owned()))
    };
    assert!(settings("applied").contains(&"settings.motd = \"hi a\"".to_owned()));
    assert_eq!(settings("main.tf --only module.node"), settings("applied"));
}

#[test]
#[ignore = "needs terraform and tofu"]
fn a_sensitive_variable_stays_sensitive_in_the_review() {
    for program in PROGRAMS {
        let with = |argument: &str, output: &str| {
            let main = format!(
                "variable \"a\" {{\ndefault = \"{CANARY}\"\nsensitive = true\n}}\n\
                 output \"review\" {{\nvalue = module.node.review\n{output}\n}}"
            );
            let sandbox =
                sandbox().file("more.tf", main).file("t.tera", "settings.motd = '{{ a | default(value=1) }}'");
            Root::new(program, sandbox, &format!("via = \"ec2\"\nspec = \"t.tera\"\n{argument}"))
        };
        for argument in ["vars = { a = var.a }", "settings = { kernel = { sysctl = { \"a.b\" = var.a } } }"] {
            let refused = with(argument, "").run("plan", 1);
            assert!(refused.contains("Output refers to sensitive values") && !refused.contains(CANARY), "{refused}");
            assert!(!with(argument, "sensitive = true").run("apply -auto-approve", 0).contains(CANARY));
        }
        assert!(with("vars = { a = \"public\" }", "").run("plan", 0).contains("motd = \"public\""));
    }
}

#[test]
#[ignore = "needs terraform and tofu"]
fn the_proxy_is_a_variable_and_its_login_needs_consent() {
    let arguments = |more: &str| {
        format!(
            "via = \"vmware\"\nmirrors = {{ \"a.io\" = [\"near.example\"], \"b.io\" = [\"far.example\"] }}\n\
             registries = {{ \"far.example\" = {{ proxy = true }} }}\n\
             proxy = {{ url = \"http://proxy.example\", no_proxy = [\".corp.example\"], {more} }}"
        )
    };
    let output = "output \"text\" {\nvalue = module.node.review\n}";
    for program in PROGRAMS {
        let root =
            |arguments: &str| Root::new(program, sandbox().env("PASSWORD", "p@ss").file("more.tf", output), arguments);
        let login = arguments("username = \"node\", password_from = \"env://PASSWORD\"");
        assert!(root(&login).run("plan", 1).contains("secret-in-state"));
        assert!(root(&arguments("noproxy = []")).run("plan", 1).contains("The proxy takes only"));
        let plan = root(&format!("{login}\nallow_secrets_in_state = true")).run("plan", 0);
        assert!(plan.contains(r#"no-proxy = [".corp.example", "near.example"]"#) && !plan.contains("p%40ss"), "{plan}");
    }
}

#[test]
#[ignore = "needs moto"]
fn a_published_document_that_lacks_a_login_of_the_plan_is_not_verified() {
    let spec = boot("secretsmanager://verified/hosts") + "registries.'{{ host }}'.identity-token = 't'";
    let sandbox = sandbox().file("node.toml.tera", spec);
    sandbox.run("publish node.toml.tera --var host=a.example").ok();
    let verify = |host: &str| {
        let vars = serde_json::json!({ "host": host }).to_string();
        let query = serde_json::json!({ "spec": "node.toml.tera", "vars": vars, "verify_published": "true" });
        sandbox.run_with(&["terraform"], query.to_string().as_bytes())
    };
    verify("a.example").ok();
    verify("b.example").fails(1).says("error[not-published]").says("no login for `b.example`");
}

#[test]
#[ignore = "needs terraform, the AWS provider and moto"]
fn a_plan_tells_unknown_user_data_from_none() {
    let main = r#"
provider "aws" {
  region = "us-east-1"
}
resource "terraform_data" "later" { input = "YQ==" }
resource "aws_instance" "none" {
  ami           = "ami-1"
  instance_type = "m5.large"
}
resource "aws_instance" "unknown" {
  ami              = "ami-1"
  instance_type    = "m5.large"
  user_data_base64 = terraform_data.later.output
}
module "none" { source = "./instance" }
module "known" {
  source = "./instance"
  text   = "[settings.kernel]\nlockdown = 'integrity'\n"
}
module "unknown" {
  source  = "./instance"
  encoded = terraform_data.later.output
}
"#;
    let instance = r#"
variable "text" { default = null }
variable "encoded" { default = null }
resource "aws_instance" "this" {
  ami              = "ami-1"
  instance_type    = "m5.large"
  user_data        = var.text
  user_data_base64 = var.encoded
}
"#;
    let root = Root::initialised("terraform", sandbox().file("main.tf", main).file("instance/main.tf", instance));
    root.run("plan -out=plan", 0);
    let plan = Sandbox::new().file("plan.json", root.run("show -json plan", 0));
    let report = plan.run("check plan.json --format json").json();
    let documents: Vec<_> =
        report["documents"].as_array().unwrap().iter().map(|it| [&it["name"], &it["coverage"]]).collect();
    let expected = json!([
        ["aws_instance.unknown", "none"],
        ["module.known.aws_instance.this", "full"],
        ["module.unknown.aws_instance.this", "none"],
    ]);
    assert_eq!(json!(documents), expected);
}

#[test]
#[ignore = "needs terraform, the AWS provider and moto"]
fn a_plan_is_reviewed_by_its_settings() {
    let main = r#"
provider "aws" {
  region = "us-east-1"
}
variable "pods" {}
variable "word" { sensitive = true }
resource "terraform_data" "later" { input = var.pods }
resource "aws_launch_template" "edited" {
  name      = "review-edited"
  user_data = base64encode("[settings.kubernetes]\nmax-pods = ${var.pods}\n")
}
resource "aws_launch_template" "late" {
  name      = "review-late"
  user_data = base64encode("[settings.kubernetes]\nmax-pods = ${terraform_data.later.output}\n")
}
resource "aws_launch_template" "same" {
  name      = "review-same"
  user_data = base64gzip("[settings.kubernetes]\nmax-pods = 1\n")
}
resource "aws_launch_template" "sensitive" {
  name      = "review-sensitive"
  user_data = base64encode("[settings]\nmotd = '${var.word}'\n")
}
"#;
    let root = Root::initialised("terraform", sandbox().file("main.tf", main));
    root.run(&format!("apply -auto-approve -var pods=58 -var word={CANARY}"), 0);
    let review = |variables: &str, flag: &str| {
        root.run(&format!("plan -out=plan {variables}"), 0);
        Sandbox::new().run_with(&["diff", "-", "--exit-code", flag], root.run("show -json plan", 0).as_bytes())
    };
    review(&format!("-var pods=58 -var word={CANARY}"), "--format=text").ok().says("4 members: 4 same.");
    let run = review(&format!("-var pods=110 -var word={CANARY}-2"), "--format=json");
    let members = run.json()["members"].clone();
    let verdicts = Vec::from_iter(members.as_array().unwrap().iter().map(|it| &it["verdict"]));
    assert_eq!((json!(verdicts), run.code), (json!(["changed", "unknown", "same", "changed"]), 4));
    assert_eq!(members[0]["changes"], json!([{ "key": "settings.kubernetes.max-pods", "old": 58, "new": 110 }]));
    assert_eq!(members[3]["changes"][0]["secret"], true);
}

#[test]
#[ignore = "needs terraform, the AWS provider and moto"]
fn a_plan_shows_which_node_group_uses_a_launch_template() {
    let main = r#"
provider "aws" {
  region = "us-east-1"
}
module "template" {
  source   = "./template"
  for_each = toset(["used", "other"])
}
resource "aws_launch_template" "alone" {
  user_data = base64encode("[settings.kernel]\nlockdown = 'none'\n")
}
module "one" { source = "./template" }
resource "aws_eks_node_group" "a" {
  cluster_name  = "a"
  node_role_arn = "arn:aws:iam::123456789012:role/a"
  subnet_ids    = ["subnet-1"]
  ami_type      = "BOTTLEROCKET_x86_64_NVIDIA"
  version       = "1.33"
  labels        = { "node-role.kubernetes.io/worker" = "a" }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
  launch_template {
    id      = module.one.id
    version = 1
  }
}
"#;
    let template = r#"
resource "aws_launch_template" "this" {
  user_data = base64encode("[settings.kernel]\nlockdown = 'none'\n")
}
output "id" { value = aws_launch_template.this.id }
"#;
    let root = Root::initialised("terraform", sandbox().file("main.tf", main).file("template/main.tf", template));
    root.run("plan -out=plan", 0);
    let plan = Sandbox::new().file("plan.json", root.run("show -json plan", 0));
    let expected = json!([
        ["aws_launch_template.alone", "ec2", null],
        ["module.one.aws_launch_template.this", "eks-managed", "aws-k8s-1.33-nvidia"],
        ["module.template[\"other\"].aws_launch_template.this", "ec2", null],
        ["module.template[\"used\"].aws_launch_template.this", "ec2", null],
    ]);
    assert_eq!(
        (listed(&plan, "", &["name", "via", "variant"]), codes(&plan)),
        (expected, vec!["kubelet-refuses".to_owned()])
    );
}
