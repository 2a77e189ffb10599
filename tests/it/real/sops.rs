//! `sops://` with real sops and age.

use std::os::unix::fs::PermissionsExt;

use super::tool;
use crate::support::{CANARY, Sandbox, decoded, in_repository};

/// A sandbox with a new key, in which `sops` records each of its calls.
pub fn with_key(sandbox: Sandbox) -> Sandbox {
    let script = format!("#!/bin/sh\necho \"$1\" >> \"$HOME/calls\"\nexec {} \"$@\"\n", tool("sops"));
    let sandbox = sandbox.file("bin/sops", script);
    std::fs::set_permissions(sandbox.path("bin/sops"), PermissionsExt::from_mode(0o755)).unwrap();
    assert!(sandbox.command(&tool("age-keygen")).args(["-o", "age.key"]).output().unwrap().status.success());
    let (programs, key) = (format!("{}:/usr/bin:/bin", sandbox.path("bin").display()), sandbox.path("age.key"));
    sandbox.env("PATH", &programs).env("SOPS_AGE_KEY_FILE", key.to_str().unwrap())
}

pub fn encrypted(sandbox: Sandbox, name: &str, content: &str) -> Sandbox {
    let sandbox = sandbox.file(name, content);
    let key = sandbox.read("age.key");
    let recipient = key.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap();
    let mut sops = sandbox.command(&tool("sops"));
    let output = sops.args(["--encrypt", "--in-place", "--age", recipient]).arg(sandbox.path(name)).output().unwrap();
    assert!(output.status.success() && !sandbox.read(name).contains(CANARY), "{output:?}");
    sandbox
}

fn login(source: &str) -> String {
    format!("registries.'h.example'.login = 'sops://{source}'\n")
}

fn secrets() -> Sandbox {
    encrypted(
        with_key(Sandbox::new()),
        "s.yaml",
        &format!("harbor: {{username: u, password: {CANARY}}}\nmotd: hello\n"),
    )
}

#[test]
#[ignore = "needs sops and age"]
fn every_format_is_decrypted() {
    for (name, selector, content) in [
        ("s.yaml", "#/harbor", format!("harbor:\n  username: u\n  password: {CANARY}\n")),
        ("s.json", "", format!(r#"{{"username": "u", "password": "{CANARY}"}}"#)),
        ("s.env", "", format!("username=u\npassword={CANARY}\n")),
        ("s.ini", "#/harbor", format!("[harbor]\nusername = u\npassword = {CANARY}\n")),
        ("--help", "", format!("u:{CANARY}\n")),
        ("secret.yaml", "", format!("kind: Secret\nstringData: {{username: u, password: {CANARY}}}\n")),
    ] {
        let run = encrypted(with_key(Sandbox::new()), name, &content).render(&login(&format!("{name}{selector}")));
        assert_eq!(run.logins(), [format!("h.example u:{CANARY}")], "{name}");
    }
}

#[test]
#[ignore = "needs sops and age"]
fn a_file_is_decrypted_once_and_never_for_check() {
    let sandbox = secrets().file("a.toml", login("s.yaml#/harbor") + "settings.motd.from = 'sops://./s.yaml#motd'");
    let sandbox = sandbox.file("site/b.toml", login("../s.yaml#/harbor"));
    sandbox.run("check a.toml").ok();
    sandbox.run("explain a.toml").ok();
    assert!(!sandbox.run("render a.toml --redact").ok().stdout().contains("hello"));
    assert!(!sandbox.path("calls").exists());
    sandbox.run("render a.toml site/b.toml --out-dir out").ok();
    assert!(sandbox.read("out/a.toml").contains("hello") && sandbox.read("out/b.toml").contains(CANARY));
    assert_eq!(sandbox.read("calls"), "--decrypt\n");
}

#[test]
#[ignore = "needs sops and age"]
fn each_failure_has_its_own_message() {
    let spec = login("s.yaml#/harbor");
    let without_key = secrets().env("SOPS_AGE_KEY_FILE", "absent").render(&spec);
    without_key.fails(3).finds(&["error[no-credentials]"]).says("has no key for it");
    let plain = secrets().file("s.yaml", format!("harbor: u:{CANARY}")).render(&spec);
    plain.fails(1).finds(&["error[source-content]"]).says("is not encrypted with SOPS");

    let sandbox = secrets();
    let text = sandbox.read("s.yaml");
    let shorter: String = text.split_inclusive('\n').filter(|line| !line.starts_with("motd")).collect();
    sandbox.file("s.yaml", shorter).render(&spec).fails(1).says("was changed after it was encrypted");
    secrets().file("s.txt", &text).render(&login("s.txt")).fails(1).says("the format from the end of the name");
    secrets().render("registries.'h.example'.login = 's.yaml#/harbor'").fails(1).says("sops://");
    let hanging = secrets().file("bin/sops", "#!/bin/sh\nexec sleep 600\n").file("node.toml", &spec);
    hanging.run("render node.toml --timeout 1").fails(3).finds(&["error[store-unreachable]"]);
}

/// SOPS stores `012345` as the number 5349, so the password is lost before bootdata reads it.
#[test]
#[ignore = "needs sops and age"]
fn a_password_arrives_as_it_was_typed_or_is_refused() {
    let render = |typed: &str| {
        encrypted(with_key(Sandbox::new()), "s.yaml", &format!("username: u\npassword: {typed}\n"))
            .render(&login("s.yaml"))
    };
    for typed in ["012345", "1.10", "True", "2026-01-01"] {
        render(typed).fails(1).says("in quotes");
        assert_eq!(render(&format!("'{typed}'")).logins(), [format!("h.example u:{typed}")]);
    }
    assert_eq!(render("no").logins(), ["h.example u:no"]);
}

#[test]
#[ignore = "needs sops and age"]
fn the_vsphere_example_works() {
    let read = |name: &str| std::fs::read_to_string(in_repository(&format!("examples/vsphere-sops/{name}"))).unwrap();
    let sandbox = encrypted(with_key(Sandbox::new()), "secrets.sops.yaml", &read("secrets.sample.yaml"));
    let sandbox = sandbox.file("ca.pem", read("ca.pem")).file("node.toml", read("node.toml"));
    let run = sandbox.run("render node.toml --strict");
    assert_eq!(run.logins(), ["harbor.example.com robot$nodes:012345", "public.ecr.aws robot$nodes:012345"]);
    let kubernetes = &run.settings()["kubernetes"];
    assert_eq!(kubernetes["bootstrap-token"], "sample.0000000000000000");
    assert_eq!(decoded(&kubernetes["cluster-certificate"]), read("ca.pem"));
}

#[test]
#[ignore = "needs sops and age"]
fn quotes_in_an_env_file_do_not_become_part_of_a_password() {
    for quote in ['"', '\''] {
        let content = format!("username=u\npassword={quote}{CANARY}{quote}\n");
        let run = encrypted(with_key(Sandbox::new()), "s.env", &content).render(&login("s.env"));
        run.fails(1).says("quotes");
    }
    for (line, cause) in [(format!("\"{CANARY}\" # prod"), "quotes"), (format!("{CANARY}\r"), "Windows line ends")] {
        for spec in [&login("s.env"), "registries.'h.example'.identity-token.from = 'sops://s.env#password'"] {
            let sandbox = encrypted(with_key(Sandbox::new()), "s.env", &format!("username=u\npassword={line}\n"));
            sandbox.render(spec).fails(1).says(cause);
        }
    }
    let run = encrypted(with_key(Sandbox::new()), "s.env", "username=u\npassword=a #\"b\n").render(&login("s.env"));
    assert_eq!(run.logins(), ["h.example u:a #\"b"]);
}
