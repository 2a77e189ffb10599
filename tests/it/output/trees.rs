//! Output trees are replaced whole or not at all, and output files are reached through links and descriptors.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::support::{Sandbox, ca};

const TO_TREE: &str = "--os containerd --allow run-on-node --out-dir out";
const CERTS: &str = "out/etc/containerd/certs.d";

/// Each file with its content, and each folder.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut all = BTreeMap::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all.extend(snapshot(&path));
        }
        all.insert(path.clone(), std::fs::read(path).ok());
    }
    all
}

fn mirrors(prefix: &str, count: usize) -> String {
    (0..count).map(|number| format!("mirrors.'{prefix}{number}.io' = 'm.example'\n")).collect()
}

fn with_a_tree() -> Sandbox {
    let sandbox = Sandbox::new().file("old.toml", mirrors("old", 2) + "mirrors.'*' = 'all.example'");
    sandbox.run(&format!("render old.toml {TO_TREE}")).ok();
    sandbox
}

#[test]
fn a_write_that_fails_leaves_the_old_tree_whole() {
    let too_large = format!("{}mirrors.'z.io' = 'm.example/{}'", mirrors("new", 2), "a".repeat(20_000));
    let sandbox = with_a_tree().file("new.toml", too_large).after("trap '' XFSZ && ulimit -f 16");
    let before = snapshot(&sandbox.path("out"));
    sandbox.run(&format!("render new.toml {TO_TREE}")).fails(3);
    assert_eq!(snapshot(&sandbox.path("out")), before);
}

#[test]
fn a_late_failure_takes_the_earlier_changes_back() {
    let sandbox = with_a_tree().file("new.toml", mirrors("new", 2));
    let stale = sandbox.path(&format!("{CERTS}/old1.io/hosts.toml"));
    std::fs::remove_file(&stale).and_then(|()| std::fs::create_dir(&stale)).unwrap();
    let before = snapshot(&sandbox.path("out"));
    sandbox.run(&format!("render new.toml {TO_TREE}")).fails(3).says("old1.io");
    assert_eq!(snapshot(&sandbox.path("out")), before);
}

#[test]
fn a_rerun_clears_what_a_killed_run_left() {
    let sandbox = with_a_tree();
    let clean = snapshot(&sandbox.path("out"));
    std::fs::create_dir(sandbox.path(&format!("{CERTS}/quay.io"))).unwrap();
    let sandbox = sandbox.file(&format!("{CERTS}/.bootdata-tree-a"), "");
    sandbox.run(&format!("render old.toml {TO_TREE}")).ok();
    assert_eq!(snapshot(&sandbox.path("out")), clean);
}

#[test]
fn of_two_renders_at_once_one_wins_whole() {
    let sandbox = Sandbox::new().file("a.toml", mirrors("a", 40)).file("b.toml", mirrors("b", 40));
    let render = |spec: &str| sandbox.run(&format!("render {spec} {TO_TREE}")).ok().code;
    let alone = ["a.toml", "b.toml"].map(|spec| {
        render(spec);
        snapshot(&sandbox.path("out"))
    });
    for _ in 0..5 {
        std::thread::scope(|scope| {
            scope.spawn(|| render("a.toml"));
            render("b.toml")
        });
        assert!(alone.contains(&snapshot(&sandbox.path("out"))));
    }
}

#[test]
fn a_tree_that_is_no_longer_written_is_reported() {
    let sandbox = Sandbox::new().file("a.toml", mirrors("a", 1)).file("c.toml", mirrors("c", 1));
    let render = |specs: &str| sandbox.run(&format!("render {specs} {TO_TREE}"));
    render("a.toml c.toml").ok().finds(&[]);
    render("c.toml a.toml").ok().finds(&[]);
    render("a.toml").ok().finds(&["warning[stale-output]"; 2]).says("`out/a`");
    render("a.toml c.toml").ok().finds(&["warning[stale-output]"]).says("`out/etc`");
}

#[test]
fn an_input_inside_the_tree_is_not_removed() {
    let sandbox = Sandbox::new().file("ca.pem", ca().pem).file("a.toml", "registries.'a.io'.ca = 'ca.pem'");
    sandbox.run(&format!("render a.toml {TO_TREE}")).ok();
    let before = snapshot(&sandbox.path("out"));
    let inside = before.keys().find(|path| path.extension().is_some_and(|it| it == "crt" || it == "pem")).unwrap();
    let sandbox = sandbox.file("b.toml", format!("registries.'b.io'.ca = '{}'", inside.display()));
    sandbox.run(&format!("render b.toml {TO_TREE}")).fails(2).says("is an input of this run");
    assert_eq!(snapshot(&sandbox.path("out")), before);
}

#[test]
fn a_descriptor_is_appended_to_and_a_link_is_written_through() {
    let output = "[settings]\nmotd = \"a\"\n";
    for path in ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2", "to-stderr"] {
        let sandbox = Sandbox::new().file("node.toml", output).file("log", "earlier\n").after("exec 2>> log");
        symlink("/dev/stderr", sandbox.path("to-stderr")).unwrap();
        sandbox.run(&format!("render node.toml -o {path}")).ok();
        assert_eq!(sandbox.read("log"), format!("earlier\n{output}"));
    }
    for line in ["render node.toml -o a/link", "import node.toml -o a/link", "init -o a/link"] {
        let sandbox = Sandbox::new().file("node.toml", output).file("a/other", "");
        symlink("../target", sandbox.path("a/link")).unwrap();
        sandbox.run(line).ok();
        assert!(sandbox.path("a/link").is_symlink() && !sandbox.read("target").is_empty());
    }
}
