//! The specs and the commands in the README and the docs work as they stand.
//!
//! Each page has a folder of its own. A block whose first line is `# NAME.EXTENSION` becomes that file, and any
//! other spec is rendered. Of a shell block, the lines that start bootdata are run, up to any pipe.

use serde_json::json;

use super::moto;
use super::registries::{Registries, Setup, USER};
use crate::support::{Run, Sandbox, in_repository};

const REGION: &str = "eu-west-3";
const PASSWORD: &str = "example-password";

/// What the pages take a reader to have.
fn reader(registries: &Registries) -> Sandbox {
    let certificates = ["certs/corp.pem", "certs/root.pem", "cluster-ca.pem"];
    let sandbox = certificates.iter().fold(moto::sandbox(), |it, name| it.file(name, &registries.authority.pem));
    let passwords = ["GHCR_TOKEN", "PROXY_PASSWORD", "HARBOR_PASSWORD", "HARBOR_EXAMPLE_COM_PASSWORD"];
    let sandbox = passwords.iter().fold(sandbox, |it, name| it.env(name, PASSWORD));
    std::os::unix::fs::symlink(in_repository("examples"), sandbox.path("examples")).unwrap();
    let variables = json!({ "projects": { "docker.io": "hub" }, "mirror": "m.example", "time_servers": ["t.example"] });
    sandbox
        .env("AWS_REGION", REGION)
        .env("JOIN_TOKEN", "sample.0000000000000000")
        .file("hosts", registries.hosts_file())
        .file("node.toml", "mirrors.'docker.io' = 'harbor.example.com/hub'\ntrust.corp = 'certs/corp.pem'")
        .file("user-data.toml", "settings.motd = 'a'")
        .file("deploy.pub", "ssh-ed25519 AAAA deploy\n")
        .file("common.toml", "")
        .file("setup.sh", "#!/bin/sh\n")
        .file("base.yaml", "#cloud-config\npackages: [jq]\n")
        .file("variables.json", variables.to_string())
        .file("registries.yaml", "mirrors: {docker.io: {endpoint: [m.example]}}")
        .after_mounting("mount --bind hosts /etc/hosts")
}

/// A redirection writes the file, as a shell would.
fn run(sandbox: &Sandbox, line: &str) -> Option<Run> {
    let words = line.strip_prefix("bootdata ").or(line.strip_prefix("cargo run -- "))?;
    let words = words.split(['|', '#']).next().unwrap();
    let (words, file) = words.split_once('>').map_or((words, None), |(words, file)| (words, Some(file)));
    let run = sandbox.run(words);
    if let Some(file) = file {
        std::fs::write(sandbox.path(file.trim()), &run.bytes).unwrap();
    }
    Some(run)
}

/// Returns how many specs and commands it has.
fn follow(page: &str, mut sandbox: Sandbox) -> usize {
    let mut runs = Vec::new();
    let text = std::fs::read_to_string(in_repository(page)).unwrap();
    for (language, body) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let name = body.strip_prefix("# ").and_then(|rest| rest.split([',', '\n']).next());
        match (language, name.filter(|name| name.contains('.') && !name.contains(' '))) {
            ("sh", _) => runs.extend(body.lines().filter_map(|line| Some((line, run(&sandbox, line)?)))),
            ("console", _) => {
                let (line, shown) = body.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
                assert_eq!(run(&sandbox, line).unwrap().stdout().trim_end(), shown.trim_end(), "{page}");
            }
            (_, Some(name)) => sandbox = sandbox.file(name, body),
            ("toml" | "jinja", None) => {
                sandbox = sandbox.file("block.tera", body);
                runs.push((body, sandbox.run("render block.tera --vars variables.json --allow no-settings --strict")));
            }
            _ => {}
        }
    }
    for (source, run) in &runs {
        assert_eq!(run.code, 0, "{page}:\n{source}\n{}{}", run.stdout(), run.stderr);
    }
    runs.len()
}

#[test]
#[ignore = "needs moto and docker-registry"]
fn every_page_can_be_followed() {
    let login = json!({ "username": USER, "password": PASSWORD }).to_string();
    moto::call(REGION, "secretsmanager.CreateSecret", &json!({ "Name": "prod/harbor", "SecretString": login }));
    let mut registries = Registries::new();
    registries.serve("harbor.example.com", Setup::login(PASSWORD));
    registries.hold("harbor.example.com", "hub/library/nginx", "1.27").hold("harbor.example.com", "k8s/pause", "3.10");
    registries.hold("harbor.example.com", "ecr-public/bottlerocket/bottlerocket-admin", "v0.11.6");
    let pages = std::fs::read_dir(in_repository("docs")).unwrap().map(|it| it.unwrap().path().display().to_string());
    let count: usize = pages.chain(["README.md".to_owned()]).map(|page| follow(&page, reader(&registries))).sum();
    assert!(count >= 25, "only {count} were found");
}
