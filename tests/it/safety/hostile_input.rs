//! What goes wrong around a run: the files that it is pointed at, its output, and hostile text.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::Sandbox;

const PROGRAM: &str = env!("CARGO_BIN_EXE_bootdata");

pub fn with_earlier_output() -> Sandbox {
    let spec = format!("settings.motd = '{}'", "a".repeat(15_000));
    Sandbox::new().file("node.toml", spec).file("out/node.toml", "earlier")
}

#[test]
fn a_cycle_a_folder_and_a_device_are_named() {
    let cycle = Sandbox::new().file("a.toml", "extends = ['link']");
    std::os::unix::fs::symlink("node.toml", cycle.path("link")).unwrap();
    cycle.render("extends = ['a.toml']").fails(1).says("extending itself");
    for (path, says) in [(".", "it is a directory"), ("/dev/zero", "it is a device")] {
        for spec in ["extends = ['PATH']", "trust.a = 'PATH'", "settings.motd.from = 'PATH'"] {
            Sandbox::new().render(&spec.replace("PATH", path)).fails(1).says(says);
        }
        Sandbox::new().file("t.tera", "").run(&format!("render t.tera --vars {path}")).fails(1).says(says);
    }
}

/// The kernel kills a process that writes past its limit on file size, and so does it in mid-write.
#[test]
fn a_kill_during_a_write_leaves_the_earlier_output_whole() {
    let sandbox = with_earlier_output();
    let words = ["-c", "ulimit -c 0 && ulimit -f 8 && exec \"$0\" render node.toml -o out/node.toml", PROGRAM];
    assert!(sandbox.command("/bin/sh").args(words).status().unwrap().signal().is_some());
    assert_eq!(sandbox.read("out/node.toml"), "earlier");
    sandbox.run("render node.toml -o out/node.toml").ok();
}

#[test]
fn a_failed_write_leaves_no_part_of_a_file() {
    let sandbox = with_earlier_output().file("small.toml", "settings.motd = 'a'").after("trap '' XFSZ && ulimit -f 1");
    for line in
        ["render small.toml node.toml --out-dir out", "init -o out/new.toml", "import node.toml -o out/new.toml"]
    {
        sandbox.run(line).fails(3).says("cannot write `out/");
        assert_eq!((sandbox.path("out").read_dir().unwrap().count(), &*sandbox.read("out/node.toml")), (1, "earlier"));
    }
    with_earlier_output().run("render node.toml -o out").fails(3).says("is a directory");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = with_earlier_output();
    for line in ["render node.toml", "import node.toml", "schema", "completions bash", "man", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            sandbox.command(PROGRAM).args(line.split(' ')).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""), "{line}");
    }
}

#[test]
fn no_text_becomes_an_escape_or_an_annotation() {
    let text = "::error::x ##[error]x ##vso[task.x] \u{1b}[2J\u{9b}2J\u{202e}\n::error::x";
    let (quoted, name) = (json!(text).to_string(), text.replace('\n', ""));
    let files = [
        format!("{quoted} = 1\nsettings.kernel.lockdown = {quoted}\nsettings.{quoted} = 1"),
        format!("settings.kernel.lockdown = '{name}'"),
        format!("trust.a = {}\nallow = [{quoted}]\nremove = [{quoted}]", json!(format!("env://{name}"))),
        json!({ "mirrors": { text: { "endpoint": [text], "rewrite": { text: text } } }, "configs": { "a.io": { text: 1 } } }).to_string(),
        json!({ "mirrors": { "a.io": { "endpoint": [text] } }, "configs": { "a.io": { "tls": { "ca_file": text } } } }).to_string(),
    ];
    for (content, command) in
        files.iter().flat_map(|it| ["check", "render", "explain", "import"].map(|word| (it, word)))
    {
        for format in ["text", "json", "github"] {
            let run = Sandbox::new().file(&name, content).run_with(&[command, &name, "--format", format], b"");
            let has_spec = command == "import" && !run.stdout().contains("NOT IMPORTED");
            let shown = if has_spec || content.starts_with(['"', 's']) && command == "import" {
                run.stderr.clone()
            } else {
                run.stdout() + &run.stderr
            };
            let is_ours = |line: &str| format == "github" && line.contains(",title=");
            assert!(!shown.lines().any(|line| line.trim_start().starts_with("::") && !is_ours(line)), "{shown}");
            assert!(["##[", "##vso[", "\u{1b}", "\u{9b}", "\u{202e}"].iter().all(|it| !shown.contains(it)), "{shown}");
        }
    }
}

#[test]
fn no_text_becomes_a_command_or_a_path() {
    let commands = |spec: &str| {
        let run = Sandbox::new()
            .file("ca.pem", crate::support::ca().pem)
            .render(&format!("target.os = 'cloud-init'\n{spec}"));
        let config = crate::render::systems::yaml(&run.ok().stdout()).remove(0);
        (config["runcmd"].clone(), config.as_object().unwrap().keys().cloned().collect::<Vec<_>>())
    };
    let spec = |text: &str| {
        let (path, text) = (json!(format!("m.example/{}", text.replace(['\n', ' ', '"'], ""))), json!(text));
        format!(
            "trust.{text} = 'ca.pem'\nmirrors.'a.io' = {path}\nregistries.'m.example' = {{ username = 'u', password = {text} }}"
        )
    };
    assert_eq!(commands(&spec("'\"; $(reboot)\nbootcmd: [reboot]\n")), commands(&spec("a")));

    for name in ["..", "../../x", "/x", "a/../../x", "a:../x", "[../x]"] {
        for spec in [format!("mirrors.'{name}' = 'm.example'"), format!("registries.'{name}'.skip-verify = true")] {
            let sandbox = Sandbox::new().file("node.toml", spec);
            sandbox.run("render node.toml --os containerd --out-dir a/b/out").fails(1);
            assert!(!sandbox.path("a").exists());
        }
    }
    let sandbox = Sandbox::new().file("kept", "").file("out/etc/bootdata/files", "../kept\netc/../../kept\n");
    let sandbox =
        sandbox.file("...toml", "mirrors.'a.io' = 'm.example'").file("b.toml", "mirrors.'a.io' = 'm.example'");
    sandbox.run("render b.toml --os containerd --out-dir out").ok();
    sandbox.run("render ...toml b.toml --os containerd --out-dir out").ok();
    assert!(sandbox.path("kept").exists() && !sandbox.path("etc").exists());
}
