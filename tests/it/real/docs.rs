//! The specs, the commands and the Terraform in the manual and in `--help` work as they stand.
//!
//! Each page is followed from top to bottom in a folder of its own. A spec that is not saved as a file is rendered.
//! A `console` block must match what its command prints.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use super::registries::{Registries, Setup, USER};
use super::{moto, provided, tool};
use crate::docs::manual::{Block, PASSWORD, Page, as_reader};
use crate::support::{Run, Sandbox, ca, decoded, in_repository};

/// The lines of a `sh` block that start otherwise need a cloud, a cluster or a build, and are not run.
const PROGRAMS: [&str; 8] = ["bootdata", "age-keygen", "conftest", "git", "kubectl kustomize", "mkdir", "rm", "sops"];
/// A page that calls one of these without showing it means an ordinary one.
const ORDINARY_FILES: [(&str, &str); 5] = [
    (
        "node.toml",
        "target.variant = 'aws-k8s-1.33'\nmirrors.'docker.io' = 'harbor.example.com/hub'\n\
         registries.'harbor.example.com' = { ca = 'certs/corp.pem', login = 'secretsmanager://prod/harbor' }",
    ),
    ("user-data.toml", "settings.motd = 'a'"),
    ("registries.yaml", "mirrors: {docker.io: {endpoint: [m.example]}}"),
    ("fleet.toml", "[fleet]\nspec = 'node.toml'\nout-dir = 'out'\n[groups.a]\n[clusters.a]"),
    ("query.json", r#"{"spec": "user-data.toml"}"#),
];

pub fn harbor() -> Registries {
    let (mut registries, host) = (Registries::new(), "harbor.example.com");
    registries.serve(host, Setup::login(PASSWORD)).hold(host, "hub/library/nginx", "1.27").hold(
        host,
        "k8s/pause",
        "3.10",
    );
    registries.hold(host, "ecr-public/bottlerocket/bottlerocket-admin", "v0.11.6");
    registries
}

/// A reader who can reach the registries, and whose account has Harbor's login in `region`.
pub fn reader(registries: &Registries, region: &'static str) -> Sandbox {
    static REGIONS: LazyLock<Mutex<HashSet<&str>>> = LazyLock::new(Mutex::default);
    if REGIONS.lock().unwrap().insert(region) {
        let login = json!({ "username": USER, "password": PASSWORD }).to_string();
        moto::call(region, "secretsmanager.CreateSecret", &json!({ "Name": "prod/harbor", "SecretString": login }));
    }
    as_reader(moto::sandbox(), &registries.authority.pem)
        .file("hosts", registries.hosts_file())
        .after_mounting("mount --bind hosts /etc/hosts")
        .env("AWS_REGION", region)
        .env("PATH", &format!("/usr/bin:/bin:{}", tool("")))
}

fn reader_of_guides(registries: &Registries, region: &'static str) -> Sandbox {
    let sandbox = reader(registries, region)
        .env("ACTIVATION_CODE", "sample-code-00000000")
        .env("JOIN_TOKEN", "sample.0000000000000000")
        .env("SOPS_AGE_KEY_FILE", "age.key")
        .env("CHECKPOINT_DISABLE", "1")
        .env("TF_CLI_CONFIG_FILE", &provided("BOOTDATA_TEST_TFRC"))
        .file(".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
        .file(".gitignore", "vendor\n.terraform*\nbase.yaml\n")
        .file("cluster-ca.pem", ca().pem)
        .file("certs/corp-new.pem", ca().pem)
        .file("common.toml", "")
        .file("setup.sh", "#!/bin/sh\n")
        .file("base.yaml", "#cloud-config\npackages: [jq]\n");
    std::fs::create_dir(sandbox.path("vendor")).unwrap();
    std::os::unix::fs::symlink(in_repository(""), sandbox.path("vendor/bootdata")).unwrap();
    std::os::unix::fs::symlink(in_repository("examples"), sandbox.path("examples")).unwrap();
    sandbox
}

/// Runs a line up to any pipe, since that leads to `kubectl` or the like.
fn run_line(sandbox: &Sandbox, line: &str) -> Option<Run> {
    let line = line.replace("cargo run --", "bootdata");
    for (name, text) in ORDINARY_FILES {
        let is_read = line.contains(&format!(" {name}")) && !line.contains(&format!("-o {name}"));
        if is_read && !sandbox.path(name).exists() {
            std::fs::write(sandbox.path(name), text).unwrap();
        }
    }
    let can_run = PROGRAMS.iter().any(|program| line.starts_with(&format!("{program} ")));
    can_run.then(|| sandbox.shell(line.split(" | ").next().unwrap()))
}

/// The EKS module is not at hand, so a file that uses it is only parsed.
fn validate(sandbox: &Sandbox, block: &Block) -> Run {
    let file = block.file.as_ref().unwrap_or_else(|| panic!("this Terraform has no file name:\n{}", block.text));
    let (folder, file) = file.rsplit_once('/').unwrap_or((".", file));
    let mut line = format!("cd {folder} && terraform fmt -check -diff {file}");
    if !block.text.contains("terraform-aws-modules") {
        line += " && terraform init -no-color && terraform validate -no-color";
    }
    sandbox.shell(&line)
}

/// Returns what went wrong.
fn follow(page: &Page, mut sandbox: Sandbox) -> (String, Sandbox) {
    let mut faults = String::new();
    let mut expect = |is_right: bool, source: &str, run: &Run| {
        if !is_right {
            faults += &format!("{}:\n{source}\n{}{}\n", page.path.display(), run.stdout(), run.stderr);
        }
    };
    for block in &page.blocks {
        if let Some(name) = &block.file {
            sandbox = sandbox.file(name, &block.text);
        }
        match block.language.as_str() {
            "sh" => {
                let lines = block.text.replace("\\\n", "");
                for (line, run) in lines.lines().filter_map(|line| Some((line, run_line(&sandbox, line)?))) {
                    expect(run.code == 0 && !run.stdout().contains("warning["), line, &run);
                }
            }
            "console" => {
                let (line, shown) = block.text.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
                let run = run_line(&sandbox, line).unwrap();
                expect(run.stdout().trim_end() == shown.trim_end(), line, &run);
            }
            "hcl" => {
                let run = validate(&sandbox, block);
                expect(run.code == 0, &block.text, &run);
            }
            "toml" | "jinja" if block.file.is_none() => {
                let variables =
                    r#"{"projects": {"docker.io": "hub"}, "mirror": "m.example", "time_servers": ["t.example"]}"#;
                sandbox = sandbox.file("block.tera", &block.text).file("variables.json", variables);
                let run = sandbox.run("render block.tera --vars variables.json --allow empty-user-data --strict");
                std::fs::remove_file(sandbox.path("block.tera")).unwrap();
                expect(run.code == 0, &block.text, &run);
            }
            _ => {}
        }
    }
    (faults, sandbox)
}

/// Each page has a region of its own, since several publish to the same store.
fn follow_all(pages: &[Page], regions: &[&'static str]) {
    let (registries, mut regions) = (harbor(), regions.iter());
    let follow = |page: &Page| {
        let publishes = page.blocks.iter().any(|block| block.text.contains("bootdata publish"));
        follow(page, reader_of_guides(&registries, if publishes { regions.next().unwrap() } else { "eu-west-3" })).0
    };
    let faults: String = pages.iter().map(follow).collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
#[ignore = "needs moto, docker-registry, Terraform and sops"]
fn every_guide_can_be_followed() {
    let guides = Page::all_in("docs/guides");
    assert!(guides.iter().all(|guide| guide.blocks.iter().any(|block| block.text.contains("bootdata "))));
    follow_all(
        &guides,
        &["ap-south-1", "ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-southeast-1", "ap-southeast-2"],
    );
}

#[test]
#[ignore = "needs moto, docker-registry and Terraform"]
fn hosted_terraform_applies_both_ways_without_bootdata_on_its_path() {
    let guides = Page::all_in("docs/guides");
    let guide = guides.iter().find(|page| page.path.ends_with("hosted-terraform.md")).unwrap();
    let (faults, sandbox) = follow(guide, reader_of_guides(&harbor(), "eu-north-1"));
    assert!(faults.is_empty(), "{faults}");
    std::fs::create_dir(sandbox.path("bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_bootdata"), sandbox.path("bin/bootdata")).unwrap();
    let resources = ["committed", "with-program"].map(|folder| {
        let apply =
            format!("cd {folder} && PATH={} && ! command -v bootdata && terraform apply -auto-approve", tool(""));
        sandbox.shell(&apply).ok();
        let text = sandbox.read(&format!("{folder}/terraform.tfstate"));
        assert!(!text.contains(PASSWORD));
        let state: Value = text.parse().unwrap();
        let attribute = |kind: &str, name: &str| {
            let resource = state["resources"].as_array().unwrap().iter().find(|it| it["type"] == kind).unwrap();
            resource["instances"][0]["attributes"][name].clone()
        };
        let policy: Value = attribute("aws_iam_policy", "policy").as_str().unwrap().parse().unwrap();
        (decoded(&attribute("aws_launch_template", "user_data")), policy)
    });
    assert_eq!(resources[0], resources[1]);
    assert_eq!(resources[0].0, sandbox.read("rendered/prod/gpu.mime"));
}

#[test]
#[ignore = "needs moto, docker-registry and Terraform"]
fn the_examples_of_the_readme_and_the_reference_work() {
    let pages: Vec<Page> = ["", "docs"].into_iter().flat_map(Page::all_in).collect();
    follow_all(&pages, &["sa-east-1", "ca-central-1"]);
}

#[test]
#[ignore = "needs moto and docker-registry"]
fn each_command_has_an_example_that_works() {
    let registries = harbor();
    let subcommands = |command: &str| {
        let help = Sandbox::new().run(&format!("{command} --help")).stdout();
        let list = help.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap().to_owned();
        let names = list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        Vec::from_iter(names.filter(|name| !["", "capi", "help"].contains(name)).map(|it| format!("{command} {it}")))
    };
    for command in [subcommands(""), subcommands("capi")].concat() {
        let mut sandbox =
            ORDINARY_FILES.iter().fold(reader(&registries, "us-west-1"), |it, (name, text)| it.file(name, text));
        if command == " publish" {
            let boot = "\nsecrets = { deliver = 'boot', store = 'ssm://help' }";
            sandbox = sandbox.file("node.toml", ORDINARY_FILES[0].1.to_owned() + boot);
        }
        sandbox.shell("bootdata render fleet.toml && printf '/out/\\n/user-data*' > .gitignore && git init && git add . && git -c user.name=a -c user.email=a@example.com commit -m a").ok();
        let help = sandbox.run(&format!("{command} --help")).ok().stdout();
        let examples = help.split_once("Examples:\n").unwrap_or_else(|| panic!("`{command}` has no example")).1;
        // The controller does not end by itself, and has its own tests.
        let suffix = if command == "capi controller" { " --help" } else { "" };
        for line in examples.lines().map(str::trim).filter(|line| line.starts_with("bootdata")) {
            sandbox.shell(&format!("{line}{suffix}")).ok();
        }
    }
}
