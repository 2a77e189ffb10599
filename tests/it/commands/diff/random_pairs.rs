//! On seeded pairs of specs, the verdict agrees with the bytes that `render` and `publish --print` give.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::support::{Sandbox, ca, seeded};

/// Each has the flags of a target, and the lines that only its OS takes. `<0>`, `<1>` and `<2>` are letters to choose.
const TARGETS: [(&str, &str); 11] = [
    ("--variant aws-k8s-1.33", BOTTLEROCKET),
    ("--variant aws-k8s-1.33 --via eks-managed", BOTTLEROCKET),
    (BOOT, BOTTLEROCKET),
    (BOOT, BOTTLEROCKET),
    ("--os al2023", SCRIPT),
    ("--os cloud-init", SCRIPT),
    (TREE, ""),
    ("--os k3s", SCRIPT),
    ("--os rke2", SCRIPT),
    (
        "--os flatcar",
        "flatcar.passwd.users = [{ name = 'core', passwordHash = '<0>-{{ secret(from=\"env://ONE\") }}-<1>' }]",
    ),
    ("--os talos", "talos.machine.token = '<0>-{{ secret(from=\"env://ONE\") }}-<1>'"),
];
const TREE: &str = "--os containerd";
const BOOT: &str = "--variant aws-k8s-1.33 --with boot.toml";
const BOTTLEROCKET: &str = "\
settings.kubernetes.bootstrap-token = '<0>aaaaa.{{ secret(from=\"env://TOKEN\") }}'
settings.host-containers.control.user-data = { value = { ssm = { activation-id = '<1>', activation-code = { from = 'env://ONE' }, region = 'us-east-1' } }, encode = 'base64' }
settings.host-containers.own.source = 'a.example/own:1'
settings.host-containers.own.enabled = true
settings.host-containers.own.superpowered = false
settings.host-containers.own.user-data = { value = 'echo <2> {{ secret(from=\"env://TWO\") }}', encode = 'base64' }";
const SCRIPT: &str = "cloud-init.write_files = [{ path = '/root/<0>', permissions = '0600', content = '<1> {{ secret(from=\"env://ONE\") }} <2>' }]";

/// Each line of a spec has one of these forms.
const LINES: [&[&str]; 6] = [
    &["", "# A comment."],
    &[
        "mirrors.'docker.io' = 'a.example'",
        "mirrors.'docker.io' = 'a.example/hub'",
        "mirrors = { 'docker.io' = ['a.example'] }",
    ],
    &["registries.'a.example'.username = 'one'", "registries.'a.example'.username = 'two'"],
    &[
        "registries.'a.example'.password = { from = 'env://ONE' }",
        "registries.'a.example'.password = { from = 'env://TWO' }",
        "registries.'a.example'.password = 'x{{ secret(from=\"env://ONE\") }}'",
        "registries.'a.example'.password = 'y{{ secret(from=\"env://ONE\") }}'",
        "registries.'a.example'.password = { from = 'env://ONE', encode = 'base64' }",
    ],
    &["", "trust.corp = ['first.pem', 'env://CA']", "trust.corp = ['second.pem', 'env://CA']"],
    &[
        "",
        "proxy = { url = 'http://p.example:3128', username = 'u', password = { from = 'env://TWO' } }",
        "proxy = { url = 'http://q.example:3128', username = 'u', password = { from = 'env://TWO' } }",
    ],
];
const CHOICES: usize = LINES.len() + 3;

fn spec(own_lines: &str, choices: &[usize]) -> String {
    let (of_lines, of_words) = choices.split_at(LINES.len());
    let common = LINES.iter().zip(of_lines).map(|(forms, choice)| forms[choice % forms.len()]);
    let with_letter =
        |text: String, (index, choice): (usize, &usize)| text.replace(&format!("<{index}>"), ["a", "b"][choice % 2]);
    let own = of_words.iter().enumerate().fold(own_lines.to_owned(), with_letter);
    common.chain([own.as_str()]).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_verdict_agrees_with_the_bytes() {
    let (cas, seen) = ([ca().pem, ca().pem, ca().pem], RefCell::new(BTreeMap::<String, usize>::new()));
    let pairs = (select(&TARGETS[..]), proptest::collection::vec(0..30_usize, CHOICES), 0..CHOICES, 1..3_usize);
    let result = TestRunner::new(seeded(160)).run(&pairs, |((flags, own_lines), old, place, step)| {
        let mut new = old.clone();
        new[place] += step;
        let boot = "secrets = { deliver = 'boot', store = 'secretsmanager://nodes' }\n";
        let has_proxy = [&old, &new].iter().any(|choices| choices[LINES.len() - 1] % 3 > 0);
        let sandbox = Sandbox::new().file("old.tera", spec(own_lines, &old)).file("new.tera", spec(own_lines, &new));
        let sandbox = sandbox.file("first.pem", &cas[0]).file("second.pem", &cas[1]);
        let sandbox = sandbox
            .file("boot.toml", if has_proxy { boot.replace(" }", ", inline = ['proxy'] }") } else { boot.to_owned() });
        let all_flags = format!("{flags} --allow readable-login");
        // `diff` runs without the secrets and one of the CAs.
        let review = sandbox.run(&format!("diff old.tera new.tera --format json {all_flags}"));
        let sandbox = sandbox
            .env("PATH", &std::env::var("PATH").unwrap())
            .env("ONE", "first-word")
            .env("TWO", "second-word")
            .env("TOKEN", "0123456789abcdef")
            .env("CA", &cas[2]);
        let output = |command: &str, side: &str| {
            let line = format!("bootdata {command} {side}.tera {all_flags} 2> /dev/null");
            // A tree is compared by the names and the contents of its files.
            let of_tree = format!("{line} --out-dir {side} && cd {side} && grep -r '' --exclude='.bootdata*' . | sort");
            let run = sandbox.shell(if flags == TREE { &of_tree } else { &line });
            (run.code == 0).then_some(run.bytes)
        };
        let differs = |command: &str| Some(output(command, "old")? != output(command, "new")?);
        let has_other_document = if flags == BOOT { differs("publish --print") } else { Some(false) };
        let Some((has_other_user_data, has_other_document)) = differs("render").zip(has_other_document) else {
            return Ok(());
        };
        let member = &review.ok().json()["members"][0];
        prop_assert_eq!(&member["replaces_nodes"], has_other_user_data, "{}", review.stdout());
        prop_assert_eq!(&member["needs_publish"], has_other_document, "{}", review.stdout());
        prop_assert_eq!(member["verdict"] == "same", !has_other_user_data && !has_other_document);
        for kind in [flags.to_owned(), format!("{has_other_user_data} {has_other_document}")] {
            *seen.borrow_mut().entry(kind).or_default() += 1;
        }
        Ok(())
    });
    result.unwrap();
    let kinds = TARGETS.iter().map(|(flags, _)| *flags).chain(["false false", "true false", "false true"]);
    assert!(kinds.into_iter().all(|kind| seen.borrow().get(kind) >= Some(&4)), "too few pairs render: {seen:?}");
}
