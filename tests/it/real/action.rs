//! The GitHub Action's step, run as a runner would run it, against a release that is served on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Output;

use crate::render::systems::yaml;
use crate::support::{Sandbox, in_repository};

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const RELEASE: &str = concat!("server/acme/bootdata/releases/download/v", env!("CARGO_PKG_VERSION"));
const FAULTY: &str = "[settings.kubernetes]\nmaxPods = 58\n";

struct Runner {
    sandbox: Sandbox,
    server: String,
}

impl Runner {
    /// The released program calls the one under test, which is too large to pack for each test.
    fn new() -> Self {
        let sandbox = Sandbox::new().env("PATH", "/usr/bin:/bin").file("work/eks/a.tftpl", FAULTY);
        let sandbox = sandbox.file("bootdata", format!("#!/bin/sh\nexec {} \"$@\"\n", env!("CARGO_BIN_EXE_bootdata")));
        let pack = format!("{} ./bootdata x86_64-unknown-linux-musl {RELEASE}", in_repository("scripts/pack-release"));
        sandbox.shell(&format!("chmod +x bootdata && {pack} && cd {RELEASE} && sha256sum *.gz > SHA256SUMS")).ok();

        let (listener, root) = (TcpListener::bind("127.0.0.1:0").unwrap(), sandbox.path("server"));
        let server = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let file = std::fs::read(root.join(&request[0].split(' ').nth(1).unwrap()[1..]));
                write!(stream, "HTTP/1.0 {}\r\n\r\n", if file.is_ok() { "200 OK" } else { "404 Not Found" }).unwrap();
                stream.write_all(&file.unwrap_or_default()).unwrap();
            }
        });
        Self { sandbox, server }
    }

    /// Returns the step's exit status and its log.
    fn run(&self, inputs: &[(&str, &str)]) -> (i32, String) {
        let action = yaml(&std::fs::read_to_string(in_repository("action.yml")).unwrap()).remove(0);
        let [step] = &action["runs"]["steps"].as_array().unwrap()[..] else { panic!("the action has one step") };
        let script = step["run"].as_str().unwrap();
        assert!(!script.contains("${{"), "an expression in a script is read as code");
        let value_of = |expression: &str| match expression.trim_matches(['$', '{', '}', ' ']).strip_prefix("inputs.") {
            Some(name) => {
                let default = action["inputs"][name]["default"].as_str().unwrap();
                inputs.iter().find(|(given, _)| *given == name).map_or(default, |(_, value)| value)
            }
            None => "acme/bootdata",
        };
        let mut bash = self.sandbox.command("bash");
        bash.envs(step["env"].as_object().unwrap().iter().map(|(name, it)| (name, value_of(it.as_str().unwrap()))));
        bash.envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64"), ("GITHUB_SERVER_URL", &self.server)]);
        bash.env("GITHUB_ACTION_PATH", in_repository("")).env("GITHUB_PATH", self.sandbox.path("path"));
        bash.env("GITHUB_STEP_SUMMARY", self.sandbox.path("summary.md")).env("GITHUB_EVENT_NAME", "pull_request");
        let head = self.sandbox.shell("git -C work rev-parse HEAD || true").stdout();
        bash.env("GITHUB_SHA", head.trim()).env("EVENT_BASE", "main");
        bash.env("RUNNER_TEMP", self.sandbox.path("")).current_dir(self.sandbox.path("work"));
        let Output { status, stdout, stderr } = bash.args(["-ec", script]).output().unwrap();
        (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
    }

    #[track_caller]
    fn ends(&self, inputs: &[(&str, &str)], status: i32, text: &str) {
        let (code, log) = self.run(inputs);
        assert!(code == status && log.contains(text), "{inputs:?} ends with {code}:\n{log}");
    }
}

#[test]
#[ignore = "needs curl and openssl"]
fn it_annotates_a_fault_and_leaves_the_command_for_later_steps() {
    let runner = Runner::new();
    runner.ends(&[], 1, "::error file=eks/a.tftpl,line=2");
    runner.sandbox.shell("\"$(cat path)/bootdata\" --version").ok().says(&VERSION[1..]);
    runner.ends(
        &[("allow", "retired-setting, unknown-setting"), ("strict", "true"), ("version", &VERSION[1..])],
        0,
        "",
    );
    runner.ends(&[("allow", "unknown-setting"), ("via", "ssh")], 2, "eks-managed");
    runner.ends(&[("sarif-file", "found it.sarif"), ("paths", "eks\n\n")], 1, "");
    assert!(runner.sandbox.read("work/found it.sarif").contains(r#""ruleId": "unknown-setting""#));
}

#[test]
#[ignore = "needs curl and openssl"]
fn an_archive_is_run_only_with_the_right_checksum() {
    let runner = Runner::new();
    let sum = runner.sandbox.read(&format!("{RELEASE}/SHA256SUMS"))[..64].to_uppercase();
    runner.ends(&[("sha256", &"0".repeat(64))], 3, "does not have the expected checksum");
    runner.ends(&[("version", "v99.0.0")], 3, "Check that the release v99.0.0 is published");
    runner.sandbox.shell(&format!("cd {RELEASE} && cp *.gz original && tee -a *.gz < SHA256SUMS")).ok();
    runner.ends(&[], 3, "does not have the expected checksum");
    runner.sandbox.shell(&format!("cd {RELEASE} && mv original *.gz && : > SHA256SUMS")).ok();
    runner.ends(&[], 3, "does not have the expected checksum");
    assert!(!runner.sandbox.path("path").exists());

    let copy = format!("{}/acme/bootdata/releases/download/", runner.server);
    runner.ends(&[("sha256", &sum), ("releases-url", &copy)], 1, "unknown-setting");
}

#[test]
#[ignore = "needs curl and openssl"]
fn no_input_is_read_as_code_or_as_a_flag() {
    let runner = Runner::new();
    let names = [
        "mode",
        "fail-on",
        "paths",
        "strict",
        "allow",
        "variant",
        "os-version",
        "via",
        "version",
        "sha256",
        "sarif-file",
    ];
    for name in names {
        for value in ["$(touch ran)", "`touch ran`", "\"; touch ran; \"", "a[$(touch ran)]", "--help", "a\n::notice::b"]
        {
            let (code, log) = runner.run(&[(name, value)]);
            assert!(code != 0 && !log.contains("\n::notice::b") && !log.contains("Examples:"), "{name}: {log}");
        }
    }
    assert!(!runner.sandbox.path("work/ran").exists());
}

#[test]
#[ignore = "needs curl and openssl"]
fn a_review_goes_to_the_summary_and_fails_only_on_what_is_new() {
    let runner = Runner::new();
    let git = "export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.com";
    // As on GitHub, the checkout is one commit, which merges the branch into a base that has moved on.
    let check_out = |line: &str| {
        runner.sandbox.shell(&format!(
            "{git}; set -e; rm -rf work summary.md; cd origin; git checkout -q -B change main~1; echo '{line}' >> eks/a.tftpl
             git commit -qam change; git checkout -q -B merge main; git merge -q --no-ff -m merge change
             git clone -q --depth=1 --branch=merge \"file://$PWD\" ../work"
        )).ok();
    };
    runner
        .sandbox
        .shell(&format!(
            "{git}; set -e; mv work origin; cd origin; git init -qb main; git add .; git commit -qm start
         echo 'settings.motd = \"a\"' > other.toml; git add .; git commit -qm other"
        ))
        .ok();

    check_out("registry-qps = 20");
    runner.ends(&[("mode", "diff")], 0, "");
    let summary = runner.sandbox.read("summary.md");
    assert!(
        summary.starts_with("**The nodes of 1 member must be replaced") && summary.contains("1 changed, 1 same"),
        "{summary}"
    );
    runner.ends(&[("mode", "diff"), ("fail-on", "replacement")], 4, "");
    runner.ends(&[("mode", "diff"), ("base", "nowhere")], 3, "fetch-depth");
    runner.ends(&[("mode", "diff"), ("base", "--upload-pack=touch ran")], 2, "Set the input base");

    check_out("registryQps = 20");
    let (code, log) = runner.run(&[("mode", "diff")]);
    assert!(code == 1 && log.contains("::error file=eks/a.tftpl,line=3") && !log.contains("line=2"), "{log}");
    assert!(runner.sandbox.read("summary.md").contains("The change brings 1 error."));
    runner.ends(&[("mode", "diff"), ("fail-on", "nothing"), ("base", "origin/main")], 0, "::error");
    runner.ends(&[("mode", "diff"), ("fail-on", "nothing"), ("paths", "missing.toml")], 1, "");
    assert!(runner.sandbox.read("summary.md").contains("could not be reviewed"));
}
