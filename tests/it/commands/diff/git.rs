//! `--base` with real git: the old side is what a checkout would give, or an error.

use crate::support::{Run, Sandbox};

const PODS: &str = "settings.kubernetes.max-pods = 5\n";
const CHANGE: &str = "- settings.kubernetes.max-pods = 5\n  + settings.kubernetes.max-pods = 6\n";

fn repository() -> Sandbox {
    let config = "[user]\nname = test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n";
    Sandbox::new().env("PATH", &std::env::var("PATH").unwrap()).file(".gitconfig", config).file("r/g.toml", PODS)
}

/// Runs `script` in the folder `r`. Its `save` commits all files.
fn run(sandbox: &Sandbox, script: &str) -> Run {
    sandbox.shell(&format!("set -e; save() {{ git init -q; git add -A; git commit -qm x; }}; cd r; {script}"))
}

/// `prepare` leaves a tree with no change since `HEAD`, in which `edit` then changes the setting that `path` has.
#[track_caller]
fn assert_sees_only_the_edit(sandbox: Sandbox, prepare: &str, edit: &str, path: &str) {
    let same = format!("bootdata diff --base HEAD --exit-code {path}");
    let result = run(&sandbox, &format!("{prepare}; {same}; {edit}; {same}"));
    result.says(" same. No node is replaced.").says(CHANGE);
    assert_eq!(result.code, 4, "{}", result.stdout());
}

#[test]
fn line_ends_and_filters_are_applied() {
    let edit = "sed -i s/5/6/ g.toml";
    for path in ["g.toml", "."] {
        assert_sees_only_the_edit(repository(), "save; git clone -qc core.autocrlf=true . ../c; cd ../c", edit, path);
        assert_sees_only_the_edit(repository(), "save; git config core.autocrlf true; touch g.toml", edit, path);
        let filter = "git init -q; git config filter.f.clean base64; git config filter.f.smudge 'base64 -d'";
        assert_sees_only_the_edit(
            repository(),
            &format!("{filter}; echo '*.toml filter=f' > .gitattributes; save"),
            edit,
            path,
        );
    }
    let script = "save; echo '*.toml text eol=crlf' > .gitattributes; save; rm g.toml; git checkout -q .; bootdata diff --base HEAD~1 .";
    run(&repository(), script).says("equivalent");
}

#[test]
fn links_lead_where_they_led_in_the_revision() {
    let linked =
        || repository().file("r/common/base.toml", PODS).file("r/common/groups/g.toml", "extends = ['../base.toml']");
    let prepare = "mkdir prod; echo 'settings.motd = \"a\"' > prod/base.toml; ln -s ../common/groups prod/groups; save";
    for path in ["prod/groups/g.toml", "prod/groups", "."] {
        assert_sees_only_the_edit(linked(), prepare, "sed -i s/5/6/ common/base.toml", path);
    }
    let two = || repository().file("r/a/g.toml", PODS).file("r/b/g.toml", PODS.replace('5', "6"));
    for path in ["now/g.toml", "now"] {
        assert_sees_only_the_edit(two(), "ln -s a now; save", "ln -sfn b now", path);
        assert_sees_only_the_edit(two(), "ln -s a now; save", "rm now; cp -r b now", path);
        assert_sees_only_the_edit(two(), "cp -r a now; save", "rm -r now; ln -s b now", path);
    }
}

#[test]
fn a_submodule_is_at_the_commit_that_the_revision_names() {
    let prepare = "save; mkdir ../top; cd ../top; git init -q; git submodule add -q ../r shared; echo \"extends = ['shared/g.toml']\" > top.toml; save";
    for path in ["top.toml", "shared/g.toml", "shared", "."] {
        assert_sees_only_the_edit(repository(), prepare, "(cd shared; sed -i s/5/6/ g.toml; save)", path);
        assert_sees_only_the_edit(repository(), prepare, "sed -i s/5/6/ shared/g.toml", path);
    }
    let script = format!(
        "{prepare}; (cd shared; sed -i s/5/6/ g.toml; save); save; git clone -q . ../c; cd ../c; bootdata diff --base HEAD~1 ."
    );
    assert_eq!(run(&repository(), &script).says("git submodule update").code, 3);
}

#[test]
fn a_hook_in_a_linked_worktree_compares_that_tree() {
    let hook = "#!/bin/sh\ncd nodes && bootdata diff --base HEAD --exit-code .\n";
    let sandbox = repository().file("r/nodes/g.toml", PODS).file("hook", hook);
    let script = "save; install ../hook .git/hooks/pre-commit; git worktree add -q ../w; cd ../w; sed -i s/5/6/ nodes/g.toml; git commit -qam y";
    assert_eq!(run(&sandbox, script).says(CHANGE).code, 1);
}

#[test]
fn renames_are_followed_and_files_that_git_does_not_watch_are_compared() {
    let long =
        || repository().file("r/g.toml", format!("{PODS}settings.kubernetes.cluster-domain = 'cluster.example'\n"));
    for (rename, path) in [("git mv", "h.toml"), ("mv", "h.toml"), ("git mv", "."), ("mv", ".")] {
        let script = format!("save; {rename} g.toml h.toml; sed -i s/5/6/ h.toml; bootdata diff --base HEAD {path}");
        run(&long(), &script).says(CHANGE).says("h.toml (was in g.toml)");
    }
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        assert_sees_only_the_edit(
            repository(),
            &format!("save; git update-index {flag} g.toml"),
            "sed -i s/5/6/ g.toml",
            ".",
        );
    }
    let sandbox = repository().file("r/gone/a.toml", "settings.motd = 'a'");
    let script = "save; rm -r gone; echo 'settings.kernel.lockdown = \"none\"' > new.toml; bootdata diff --base HEAD .; bootdata diff --base HEAD gone";
    run(&sandbox, script).says("3 members: 1 added, 1 removed, 1 same.").says("1 member: 1 removed.");
}

#[test]
fn a_failure_of_git_is_an_error_with_its_own_message() {
    let blobless = "save; git config uploadpack.allowFilter true; sed -i s/5/6/ g.toml; save; \
        git clone -q --filter=blob:none \"file://$PWD\" ../c; cd ../c; mv ../r ../gone";
    let broken_filter = "echo '*.toml filter=f' > .gitattributes; save; sed -i s/5/6/ g.toml; save; \
        git config filter.f.clean cat; git config filter.f.smudge false; git config filter.f.required true";
    for path in ["g.toml", "."] {
        for (prepare, code, message) in [
            (blobless, 3, "could not fetch"),
            (broken_filter, 3, "smudge filter f failed"),
            ("save; save || true; export GIT_TEST_ASSUME_DIFFERENT_OWNER=1", 2, "dubious ownership"),
            ("export GIT_CEILING_DIRECTORIES=$HOME", 2, "not a git repository"),
        ] {
            let result = run(&repository(), &format!("{prepare}; bootdata diff --base HEAD~1 {path}"));
            assert!(result.says(message).code == code && !result.stdout().contains("member"), "{}", result.stdout());
        }
    }
}

#[test]
fn more_files_take_no_more_git_processes() {
    let processes = |files: usize| {
        let sandbox = (0..files).fold(repository(), |sandbox, it| sandbox.file(&format!("r/{it}/g.toml"), PODS));
        run(&sandbox, "save; sed -i s/5/6/ */g.toml; GIT_TRACE=$HOME/trace bootdata diff --base HEAD .")
            .says(&format!("{files} changed"));
        sandbox.read("trace").matches("built-in: git ").count()
    };
    assert_eq!(processes(60), processes(1));
}

#[test]
fn what_reads_a_file_through_a_link_is_compared() {
    let module = "module \"eks\" {\n  cluster_version = var.release\n  eks_managed_node_groups = { a = {} }\n}\n";
    let sandbox =
        || repository().file("r/common/main.tf", module).file("r/prod/terraform.tfvars", "release = \"1.32\"\n");
    let prepare = "ln -s ../common/main.tf prod/; sed s/5/6/ g.toml > h.toml; ln -s ../g.toml prod/now.toml; save";
    for (edit, expected) in [
        ("sed -i s/32/33/ prod/terraform.tfvars", "1 changed, 2 same"),
        ("ln -sf ../h.toml prod/now.toml", "2 unknown, 1 same"),
        ("ln -s ../h.toml prod/more.toml", "3 same"),
    ] {
        run(&sandbox(), &format!("{prepare}; {edit}; bootdata diff --base HEAD .")).says(expected);
    }
}
