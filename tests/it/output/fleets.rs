//! Who owns each file of a fleet's output, and which files may hold a secret.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{CANARY, Sandbox};

const FLEET: &str = "[fleet]\nout-dir = 'out'\n[groups.g]\nspec = 'g.tera'\n[clusters.a]\n[clusters.b]\n";
const LOGIN: &str = "registries.'h.example' = { username = 'u', password = 'CANARY-7f3a9' }\n";

fn fleet(text: &str) -> Sandbox {
    Sandbox::new().file("fleet.toml", text).file("g.tera", "settings.motd = 'for {{ fleet.cluster }}'\n")
}

fn in_git(sandbox: Sandbox) -> Sandbox {
    let sandbox = sandbox.env("PATH", "/usr/bin:/bin");
    sandbox.shell("git init --quiet").ok();
    sandbox
}

/// A fleet and its output as the release of commit c1f93c6 left them, and the documents that it published.
pub fn released(sandbox: Sandbox) -> (Sandbox, Value) {
    let mut fixture: Value = serde_json::from_str(include_str!("../../released/fleet-c1f93c6.json")).unwrap();
    let files = ["inputs", "output"].into_iter().flat_map(|part| fixture[part].as_object().unwrap());
    let sandbox = files.fold(sandbox.file(".git", ""), |it, (path, text)| it.file(path, text.as_str().unwrap()));
    (sandbox, fixture["documents"].take())
}

#[test]
fn the_output_of_a_release_is_still_its_fleets() {
    let (sandbox, _) = released(Sandbox::new());
    // Only the tree has changed since, as the changelog says.
    let run = sandbox.run("render nodes/fleet.toml --check");
    let faults =
        run.fails(1).says("configure-containerd.sh` is stale").stderr.lines().filter(|it| it.starts_with("error["));
    assert!(faults.into_iter().all(|fault| fault.contains("/prod/edge/etc/")), "{}", run.stderr);
    let without_edge = sandbox.read("nodes/fleet.toml").replace("[groups.edge]\nspec = \"edge.toml\"\n", "");
    let sandbox = sandbox.file("nodes/fleet.toml", without_edge);
    sandbox.run("render nodes/fleet.toml --check").fails(1).says("hosts.toml` is stale");
    sandbox.run("render nodes/fleet.toml").ok();
    assert!(
        !sandbox.path("nodes/rendered/prod/edge").exists() && sandbox.path("nodes/rendered/prod/general.toml").exists()
    );
    sandbox.run("render nodes/fleet.toml --check").ok();
}

#[test]
fn a_secret_is_not_written_where_git_would_commit_it() {
    let sandbox = in_git(fleet(FLEET).file("g.tera", LOGIN));
    sandbox.run("render fleet.toml").fails(1).finds(&["error[secret-in-git]"; 2]);
    assert!(!sandbox.path("out").exists());
    sandbox.run("render fleet.toml --allow secret-in-git").ok();
    let sandbox = sandbox.file(".gitignore", "/out/\n");
    sandbox.run("render fleet.toml").ok().finds(&[]);
    sandbox.shell("git add --force out/a").ok();
    sandbox.run("render fleet.toml").fails(1).says("out/a/g.toml");
    in_git(fleet(FLEET)).run("render fleet.toml").ok().finds(&[]);
}

#[test]
fn a_tracked_file_is_not_overwritten_with_a_secret_under_any_name() {
    let sandbox = in_git(Sandbox::new().file("a.toml", LOGIN).file("data/tracked.toml", "old"));
    sandbox.shell("git add data && ln -s data link").ok();
    for path in ["data/tracked.toml", "./data/../data/tracked.toml", "link/tracked.toml"] {
        sandbox.run(&format!("render a.toml -o {path}")).fails(1).finds(&["error[secret-in-git]"]);
    }
    assert_eq!(sandbox.read("data/tracked.toml"), "old");
    sandbox.run("render a.toml -o scratch.toml").ok().finds(&[]);
    sandbox.run("render a.toml -o data/tracked.toml --redact").ok();
}

fn temporary_files(sandbox: &Sandbox) -> usize {
    let found = sandbox.command("/usr/bin/find").args(["out", "-name", ".bootdata-tree-*"]).output().unwrap();
    String::from_utf8(found.stdout).unwrap().lines().count()
}

/// Runs `render` through `launcher`, and sends it `signal` once it has temporary files. Returns whether it succeeds, or
/// `None` if it ends before they are seen.
fn signalled(sandbox: &Sandbox, launcher: &str, signal: &str, round: u32) -> Option<bool> {
    let mut command = sandbox.command(launcher);
    command.args([env!("CARGO_BIN_EXE_bootdata"), "render", "fleet.toml", "--var", &format!("round={signal}{round}")]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_temporary = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".bootdata-tree-");
    while child.try_wait().unwrap().is_none() {
        if std::fs::read_dir(sandbox.path("out/c1")).unwrap().flatten().any(is_temporary) {
            sandbox.shell(&format!("kill -{signal} {}", child.id()));
            return Some(child.wait().unwrap().success());
        }
    }
    None
}

/// A fleet with a secret that takes long enough to write for a signal to arrive.
fn large_rendered_fleet() -> Sandbox {
    let clusters: String = (0..400).map(|number| format!("[clusters.c{number}]\n")).collect();
    let sandbox =
        fleet(&format!("{FLEET}{clusters}")).file("g.tera", format!("{LOGIN}settings.motd = '{{{{ round }}}}'"));
    sandbox.run("render fleet.toml --var round=first").ok();
    sandbox
}

#[test]
fn temporary_files_are_removed_on_a_signal_and_by_the_next_run() {
    let sandbox = large_rendered_fleet();
    assert!((0..20).any(|round| signalled(&sandbox, "/usr/bin/env", "TERM", round) == Some(false)));
    assert_eq!(temporary_files(&sandbox), 0);

    // This is what a run leaves that is killed.
    let sandbox = sandbox.file("out/c7/.bootdata-tree-Ab12Cd", CANARY);
    sandbox.run("render fleet.toml --var round=first --check").fails(1).says("tree-Ab12Cd` is stale");
    sandbox.run("render fleet.toml --var round=last").ok();
    assert_eq!(temporary_files(&sandbox), 0);
}

#[test]
fn git_ignores_what_a_killed_run_leaves_if_it_ignores_the_output() {
    let sandbox = in_git(large_rendered_fleet().file(".gitignore", "/out/**/*.toml\n"));
    let leaves_files =
        |round| signalled(&sandbox, "/usr/bin/env", "KILL", round).is_some() && temporary_files(&sandbox) > 0;
    assert!((0..20).any(leaves_files));
    assert!(!sandbox.shell("git add --all --dry-run out/c*").stdout().contains(".bootdata-tree-"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_that_nohup_ignores_stays_ignored() {
    let sandbox = large_rendered_fleet();
    assert_eq!((0..20).find_map(|round| signalled(&sandbox, "/usr/bin/nohup", "HUP", round)), Some(true));
}

#[test]
fn two_members_never_share_a_file_however_it_is_spelt() {
    for other in ["./x.toml", "data/../x.toml", "link/x.toml"] {
        let sandbox = fleet(&format!("{}output = '{other}'", FLEET.replace("a]", "a]\noutput = 'x.toml'")));
        let sandbox = sandbox.file("data/keep", "");
        std::os::unix::fs::symlink(".", sandbox.path("link")).unwrap();
        for flags in ["", "--only b"] {
            sandbox.run(&format!("render fleet.toml {flags}")).fails(1).says("would both be written to");
        }
        assert!(!sandbox.path("x.toml").exists());
    }
}

#[test]
fn one_fleet_does_not_overwrite_or_remove_anothers_file() {
    let other = FLEET.replace("g.tera", "other.toml");
    let sandbox = fleet(FLEET).file("second.toml", &other).file("other.toml", "settings.motd = 'other'");
    sandbox.run("render fleet.toml").ok();
    sandbox.run("render second.toml").fails(1).finds(&["error[output-taken]"; 2]);
    let sandbox = sandbox.file("second.toml", other.replace("[clusters.a]\n[clusters.b]", "[clusters.c]"));
    sandbox.run("render second.toml").ok();
    sandbox.run("render fleet.toml --check").ok();
}

#[test]
fn the_file_of_a_removed_member_is_stale_wherever_it_is() {
    let without_b = FLEET.replace("[clusters.b]\n", "");
    let own_folder = fleet(&format!("{FLEET}out-dir = 'own'"));
    own_folder.run("render fleet.toml").ok();
    let own_folder = own_folder.file("fleet.toml", &without_b);
    own_folder.run("render fleet.toml --check").fails(1).says("own/b/g.toml` is stale");
    own_folder.run("render fleet.toml").ok();
    assert!(!own_folder.path("own/b").exists());

    let renamed = fleet(FLEET);
    renamed.run("render fleet.toml").ok();
    std::fs::remove_file(renamed.path("fleet.toml")).unwrap();
    renamed.file("prod.toml", &without_b).run("render prod.toml --check").fails(1).says("out/b/g.toml` is stale");

    let unlisted = fleet(FLEET);
    unlisted.run("render fleet.toml").ok();
    std::fs::remove_file(unlisted.path("out/.bootdata-files")).unwrap();
    unlisted.file("fleet.toml", &without_b).run("render fleet.toml --check").fails(1).says(".bootdata-files");
}

#[test]
fn a_list_that_cannot_be_read_is_an_error_that_changes_nothing() {
    let sandbox = fleet(FLEET);
    sandbox.run("render fleet.toml").ok();
    let list = sandbox.path("out/.bootdata-files");
    assert_eq!(list.metadata().unwrap().permissions().mode() & 0o777, 0o644);
    // Unlike a mode, a link to itself also stops root.
    std::fs::remove_file(&list).unwrap();
    std::os::unix::fs::symlink(&list, &list).unwrap();
    let sandbox = sandbox.file("g.tera", "settings.motd = 'new'");
    sandbox.run("render fleet.toml --only a").fails(3).says(".bootdata-files");
    assert!(list.is_symlink() && sandbox.read("out/a/g.toml").contains("for a"));
}

#[test]
fn the_files_of_a_fleet_that_is_gone_are_neither_changed_nor_removed() {
    let other = FLEET.replace("g.tera", "other.toml").replace("clusters.b", "clusters.c");
    let sandbox = fleet(FLEET).file("second.toml", other).file("other.toml", "settings.motd = 'other'");
    sandbox.run("render fleet.toml").ok();
    std::fs::rename(sandbox.path("fleet.toml"), sandbox.path("renamed.toml")).unwrap();
    sandbox.run("render second.toml").fails(1).says("error[output-taken]").says("was renamed to this fleet");
    sandbox.run("render renamed.toml --only a").ok().finds(&[]);
    sandbox.run("render renamed.toml").ok().finds(&[]);
    sandbox.run("render renamed.toml --check").ok();

    std::fs::remove_file(sandbox.path("renamed.toml")).unwrap();
    std::fs::remove_file(sandbox.path("out/a/g.toml")).unwrap();
    sandbox.run("render second.toml").ok().finds(&["warning[stale-output]"]);
    assert!(sandbox.read("out/b/g.toml").contains("for b"));
}

#[test]
fn a_selection_does_not_overwrite_an_input_of_another_member() {
    for input in ["own.toml", "base.toml", "motd.txt"] {
        let sandbox = fleet(&format!("{}output = '{input}'", FLEET.replace("a]", "a]\nspec = 'own.toml'")))
            .file("own.toml", "extends = ['base.toml']")
            .file("base.toml", "settings.motd.from = 'motd.txt'")
            .file("motd.txt", "hello");
        let before = sandbox.read(input);
        for flags in [String::new(), "--only b".to_owned(), format!("--only b -o {input}")] {
            sandbox.run(&format!("render fleet.toml {flags}")).fails(2).says("is an input");
        }
        assert_eq!(sandbox.read(input), before);
    }
}

#[test]
fn no_member_is_written_to_a_list_of_files() {
    let sandbox = fleet(&format!("{FLEET}output = 'out/.bootdata-files'"));
    sandbox.run("render fleet.toml").fails(2).says("is the name of the list");
}

#[test]
fn the_output_in_a_former_out_dir_is_stale_but_a_copy_is_not() {
    let sandbox = fleet(FLEET);
    for flags in ["", "--out-dir copy", "--out-dir ./out", "--check"] {
        sandbox.run(&format!("render fleet.toml {flags}")).ok().finds(&[]);
    }
    let sandbox = sandbox.file("fleet.toml", FLEET.replace("'out'", "'new'").replace("[clusters.b]\n", ""));
    sandbox.run("render fleet.toml").ok().finds(&["warning[stale-output]"; 2]).says("out/a/g.toml");
    // It may as well be a backup.
    assert!(sandbox.path("out/b/g.toml").exists() && sandbox.path("copy/b/g.toml").exists());
    sandbox.run("render fleet.toml --check").fails(1).finds(&["error[stale-output]"; 2]);
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.run("render fleet.toml --check").ok();
}

#[test]
fn a_stale_file_is_named_even_if_its_list_is_lost() {
    let without_b = FLEET.replace("[clusters.b]\n", "");
    let losing = |destination: &str, list: &str| {
        let sandbox =
            fleet(&format!("{FLEET}{destination}")).file("own/chart/values.yaml", "").file("specs/g.toml", "");
        sandbox.run("render fleet.toml").ok();
        std::fs::remove_file(sandbox.path(list)).unwrap();
        let sandbox = sandbox.file("fleet.toml", &without_b);
        sandbox.run("render fleet.toml --check").fails(1).says(".bootdata-files` is missing");
        sandbox.run("render fleet.toml")
    };
    losing("out-dir = 'own'", "own/.bootdata-files").ok().finds(&["warning[stale-output]"]).says("own/b/g.toml");
    losing("output = 'b.toml'", ".bootdata-files").ok().finds(&[]);

    let emptied = fleet(FLEET);
    emptied.run("render fleet.toml").ok();
    let emptied = emptied.file("out/.bootdata-files", "").file("fleet.toml", &without_b);
    emptied.run("render fleet.toml").ok().says("`out/b/g.toml` may be stale");
}
