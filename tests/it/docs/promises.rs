//! The promises of `docs/promises.md`. The pinned bytes of the first are in `examples`, and the
//! fifth is in `secrets_manager`. Every run of `support::Sandbox` also watches for the canary.

use std::os::unix::fs::PermissionsExt;

use bootdata::{Input, Options};

use crate::support::{CANARY, Sandbox, render};

#[test]
fn the_bytes_depend_on_nothing_but_the_inputs() {
    let lines = [
        "mirrors.\"*\" = \"{{ host }}\"",
        "mirrors.\"quay.io\" = \"{{ host }}/quay\"",
        "registries.\"{{ host }}\" = { username = \"u\", password = \"p\" }",
        "registries.\"ghcr.io\" = { username = \"g\", password = \"p\" }",
        "settings.kubernetes.node-labels.b = \"2\"",
        "settings.kubernetes.node-labels.a = \"1\"",
    ];
    let forwards = Sandbox::new().file("t.tera", lines.join("\n"));
    let backwards = Sandbox::new()
        .env("TZ", "Asia/Tokyo")
        .env("LANG", "tr_TR")
        .file("t.tera", lines.into_iter().rev().collect::<Vec<_>>().join("\r\n"));
    for encoding in ["plain", "gzip"] {
        let line = format!("render t.tera --var host=h.example --encode {encoding}");
        assert_eq!(forwards.run(&line).ok().bytes, backwards.run(&line).bytes);
    }
}

#[test]
fn no_failure_shows_a_secret() {
    for spec in [
        "settings.kubernetes.max-pods = { from = \"env://S\" }",
        "settings.kubernetes.cluster-name = { from = \"env://SPACED\" }",
        "settings.kernel.lockdown = { from = \"env://S\" }",
        "settings.kubernetes.bootstrap-token = \"CANARY-7f3a9\"",
        "settings.kubernetes.server-key = \"CANARY-7f3a9\"",
        "settings.aws.credentials = \"CANARY-7f3a9\"",
        "settings.host-containers.control.user-data = '{\"ssm\": {\"activation-code\": \"CANARY-7f3a9\"}}'",
        "settings.pki.ca = { data = { from = \"env://S\" }, trusted = true }",
        "mirrors.\"docker.io\" = { from = \"env://SPACED\" }",
        "trust.ca = \"env://S\"",
        "registries.\"h.example\" = { username = \"u\", password = \"CANARY-7f3a9\", skip-verify = true }",
        "registries.\"u:CANARY-7f3a9@h.example\".plain-http = true",
        "registries.\"h.example\".password = { from = \"env://S\", value = \"CANARY-7f3a9\" }",
        "registries.\"h.example\".login = { value = \"CANARY-7f3a9\" }",
        "registries.\"h.example\".login = '{\"username\": \"u\", \"password\": \"CANARY-7f3a9\"}'",
        "[registries.\"h.example\"]\npassword = \"a\"\npassword = \"CANARY-7f3a9\"",
        "[registries.\"h.example\"]\npassword = \"CANARY-7f3a9\\q\"",
        "[registries.\"h.example\"]\npassword = \"{\nCANARY-7f3a9 = 1\n\"CANARY-7f3a9\": 2\n}\"",
        "[registries.\"h.example\"]\nCANARY-7f3a9",
        "[settings.container-registry.credentials]\npassword = \"CANARY-7f3a9\"",
        "settings.motd = 1 # was CANARY-7f3a9",
    ] {
        let sandbox = Sandbox::new().env("S", CANARY).env("SPACED", &format!("{CANARY} x")).file("node.toml", spec);
        sandbox.run("render node.toml").fails(1);
        sandbox.run("render node.toml --format json").fails(1);
    }
}

#[test]
fn the_librarys_types_print_no_secret() {
    let options = Options::default().var("password", CANARY);
    let spec = |extra: &str| {
        Input::memory(
            "t.tera",
            format!("{extra}[registries.\"h.example\"]\nusername = \"u\"\npassword = \"{CANARY}{{{{ password }}}}\""),
        )
    };
    let (rendered, report) =
        (bootdata::render(&spec(""), &options).unwrap(), bootdata::render(&spec("x = 1\n"), &options).unwrap_err());
    assert!(String::from_utf8_lossy(rendered.bytes()).contains(CANARY));
    assert!(!format!("{options:?} {:?} {rendered:?} {report:?} {report}", spec("")).contains(CANARY));
}

#[test]
fn a_failure_leaves_the_earlier_output_whole() {
    let sandbox = Sandbox::new()
        .file("good.toml", "settings.motd = \"new\"")
        .file("bad.toml", "settings.motd = { from = \"env://ABSENT\" }")
        .file("out/data", "old");
    sandbox.run("render bad.toml -o out/data").fails(1);
    sandbox.run("render good.toml -o absent/data").fails(3).says("folder does not exist");
    assert_eq!(sandbox.read("out/data"), "old");

    // A second link to the old file shows that it was replaced, not written over.
    std::fs::hard_link(sandbox.path("out/data"), sandbox.path("link")).unwrap();
    sandbox.run("render good.toml -o out/data").ok();
    assert_eq!(
        (sandbox.read("link").as_str(), sandbox.read("out/data").as_str()),
        ("old", "[settings]\nmotd = \"new\"\n")
    );
    assert_eq!(sandbox.path("out/data").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(sandbox.path("out").read_dir().unwrap().count(), 1);
}

#[test]
fn nothing_is_dropped_or_approximated_in_silence() {
    for spec in [
        "[settings]\n[settngs.ntp]",
        "[settings]\n[talos]",
        "registries.\"h.example\".insecure = true",
        "registries.\"h.example\".skip-verify = true",
        "mirrors.\"quay.io\" = [\"b.example\", \"a.example\"]",
        "settings.motd = 2026-01-01",
        "settings.motd = { value = \"a\", encoding = \"base64\" }",
        "settings.container-registry.mirrors.\"quay.io\" = [\"h.example\"]",
    ] {
        assert_eq!(render(spec).findings().len(), 1, "{spec}");
    }
}
