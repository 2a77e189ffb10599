//! `{ from = … }` and `{ value = … }` with files and the environment, and the forms of a login.

use serde_json::json;

use crate::support::{CANARY, Run, Sandbox, decoded, encoded, render, utf16};

fn login_from(content: impl AsRef<[u8]>) -> Run {
    Sandbox::new().file("login", content).render("registries.\"h.example\".login = \"login\"")
}

fn password_from(sandbox: Sandbox, source: &str) -> Run {
    sandbox.render(&format!("registries.\"h.example\" = {{ username = \"u\", password = {{ from = \"{source}\" }} }}"))
}

#[test]
fn a_login_may_be_kept_in_any_of_the_usual_documents() {
    let docker = json!({"auths": {"other.example": {"auth": encoded("x:y")}, "https://h.example:443/v2/": {"auth": encoded("u:p:w")}}});
    for content in [
        "u:p:w\n".into(),
        utf16("u:p:w\r\n"),
        "\u{FEFF}{\"username\": \"u\", \"password\": \"p:w\"}\r\n".into(),
        r#"{"username": "u", "accessToken": "p:w"}"#.into(),
        docker.to_string().into_bytes(),
        json!({"kind": "Secret", "data": {"username": encoded("u"), "password": encoded("p:w\n")}})
            .to_string()
            .into_bytes(),
        json!({"kind": "Secret", "data": {".dockerconfigjson": encoded(docker.to_string())}}).to_string().into_bytes(),
        "apiVersion: v1\nkind: Secret\nstringData:\n  username: u\n  password: 'p:w'\n".into(),
    ] {
        assert_eq!(login_from(content).logins(), ["h.example u:p:w"]);
    }
    let hub = json!({"auths": {"https://index.docker.io/v1/": {"username": "u", "password": "p"}}});
    assert_eq!(
        Sandbox::new()
            .file("config.json", hub.to_string())
            .render("registries.\"docker.io\".login = \"config.json\"")
            .logins(),
        ["docker.io u:p"]
    );
    let key = "_json_key:{\n  \"type\": \"service_account\"\n}";
    assert_eq!(login_from(format!("{key}\n")).logins(), [format!("h.example {key}")]);
}

#[test]
fn a_faulty_login_is_explained_without_its_content() {
    for (content, message) in [
        (CANARY.to_owned(), "neither JSON, YAML nor"),
        (format!("{{\"password\": \"{CANARY}\""), "not valid JSON"),
        (format!("{{\"password\": \"{CANARY}\"}}"), "no `username`"),
        (format!("{{\"username\": \"u\", \"pw\": \"{CANARY}\"}}"), "no `password`"),
        (r#"{"username": "u", "password": ""}"#.to_owned(), "empty password"),
        (json!({"auths": {"other.example": {"password": CANARY}}}).to_string(), "no entry for `h.example`"),
        (json!({"auths": {"h.example": {}}, "credsStore": "desktop"}).to_string(), "credential helper"),
        ("\n".to_owned(), "is empty"),
    ] {
        login_from(content).fails(1).says("`login` ").says(message);
    }
    render("registries.\"h.example\".login = \"u:CANARY-7f3a9\"").fails(1).finds(&["error[invalid-source]"]);
}

#[test]
fn blank_lines_of_a_file_are_not_part_of_a_password() {
    for (content, password) in [("p\n", "p"), ("p\r\n", "p"), ("\np\n \n\n", "p"), (" p ", " p ")] {
        assert_eq!(
            password_from(Sandbox::new().file("pw", content), "pw").logins(),
            [format!("h.example u:{password}")]
        );
    }
    assert_eq!(password_from(Sandbox::new().env("PW", "p\n"), "env://PW").logins(), ["h.example u:p\n"]);
}

#[test]
fn a_field_is_picked_from_any_source() {
    let secret = || {
        Sandbox::new().env("S", &json!({"token": "t", "pin": 1234, "none": null, "blank": "", CANARY: 1}).to_string())
    };
    assert_eq!(password_from(secret(), "env://S#token").logins(), ["h.example u:t"]);
    assert_eq!(password_from(secret(), "env://S#pin").logins(), ["h.example u:1234"]);
    password_from(secret(), "env://S#Token").fails(1).says("did you mean `#token`?");
    password_from(secret(), "env://S#none").fails(1).finds(&["error[source-empty]"]);
    password_from(secret(), "env://S#blank").fails(1).finds(&["error[source-empty]"]);
    password_from(Sandbox::new().env("S", CANARY), "env://S#token").fails(1).says("not a JSON object");
}

#[test]
fn a_missing_or_empty_source_is_never_an_empty_string() {
    password_from(Sandbox::new(), "env://ABSENT").fails(1).finds(&["error[source-not-found]"]);
    password_from(Sandbox::new().env("EMPTY", ""), "env://EMPTY").fails(1).finds(&["error[source-empty]"]);
    password_from(Sandbox::new(), "absent.txt").fails(1).says("no such file");
    password_from(Sandbox::new(), ".").fails(1).says("is a directory");
    password_from(Sandbox::new(), "file:///dev/zero").fails(1).says("device");
    password_from(Sandbox::new(), "secretmanager://x").fails(1).says("did you mean `secretsmanager`?");
    render("registries.\"h.example\" = { username = \"u\", password = \"\" }").fails(1).finds(&["error[source-empty]"]);
}

#[test]
fn values_are_encoded_and_tables_become_json() {
    let spec = r#"
        [settings.bootstrap-containers]
        binary = { mode = "once", user-data = { from = "blob", encode = "base64" } }
        json = { mode = "once", user-data = { value = { n = 1, list = [{ from = "name" }], tag = { value = "data" } }, encode = "base64" } }
        [settings.kubernetes]
        cluster-name = { from = "name" }
        node-labels = { from = "eu", value = "high" }
    "#;
    let settings = Sandbox::new().file("blob", b"\xFF\x00\n").file("name", "prod\n").render(spec).settings();
    assert_eq!(settings["bootstrap-containers"]["binary"]["user-data"], encoded(b"\xFF\x00\n"));
    assert_eq!(
        decoded(&settings["bootstrap-containers"]["json"]["user-data"]),
        r#"{"n":1,"list":["prod"],"tag":{"value":"data"}}"#
    );
    assert_eq!(settings["kubernetes"], json!({"cluster-name": "prod", "node-labels": {"from": "eu", "value": "high"}}));
}

#[test]
fn redact_masks_every_secret_and_reads_none() {
    let spec = format!(
        r#"
        mirrors."docker.io" = {{ from = "env://MIRROR", secret = false }}
        registries."a.example".login = "absent.json"
        registries."b.example" = {{ username = "u", password = '{CANARY}\' }}
        registries."c.example".login = "secretsmanager://absent"
        [settings]
        motd = {{ from = "env://SECRET" }}
        network.https-proxy = "http://u:{CANARY}@proxy.example"
        network.no-proxy = ["m.example"]
        kubernetes.bootstrap-token = "abcdef.0123456789abcdef"
        host-containers.control.user-data = {{ value = {{ ssm = {{ activation-code = "{CANARY}", activation-id = "i", region = "r" }} }}, encode = "base64" }}
        host-containers.admin.user-data = "{}"
        "#,
        encoded(r#"{"password-hash": "x"}"#)
    );
    let run = Sandbox::new()
        .env("SECRET", CANARY)
        .env("MIRROR", "m.example")
        .file("node.toml", spec)
        .run("render node.toml --redact");
    insta::assert_snapshot!(run.ok().finds(&["note[not-read]"; 3]).stdout());
}

#[test]
fn a_host_from_a_secret_source_is_kept_out_of_messages() {
    let spec = "mirrors.\"docker.io\" = { from = \"env://MIRROR\" }\nsettings.network.https-proxy = \"proxy.example\"";
    let run = Sandbox::new().env("MIRROR", "hidden.example/hub").render(spec);
    assert_eq!(run.finds(&["warning[mirror-behind-proxy]"]).mirrors(), ["docker.io https://hidden.example/v2/hub"]);
    assert!(!run.stderr.contains("hidden"));
}

#[test]
fn a_source_or_a_placeholder_given_as_the_password_is_pointed_out() {
    for (password, finding) in [
        ("secretsmanager://prod/h#password", "error"),
        ("env://P", "error"),
        ("${PW}", "warning"),
        ("{{ pw }}", "warning"),
    ] {
        render(&format!("registries.\"h.example\" = {{ username = \"u\", password = \"{password}\" }}"))
            .finds(&[&format!("{finding}[placeholder]")]);
    }
}

#[test]
fn a_placeholder_that_is_left_in_a_spec_is_pointed_out() {
    for (spec, key) in [
        ("settings.aws.region = '${region}'", "settings.aws.region"),
        ("settings.network.no-proxy = ['localhost', '${cidr}']", "settings.network.no-proxy"),
        ("mirrors.'docker.io' = 'h.example/${project}'", "mirrors"),
        ("registries.'h.example' = { username = '${user}', password = 'p' }", "username"),
        ("registries.'h.example' = { username = 'u', password = '${password}' }", "password"),
    ] {
        for name in ["node.toml", "node.toml.tera"] {
            let run = Sandbox::new().file(name, spec).run(&format!("render {name}"));
            run.ok().finds(&["warning[placeholder]"]).says(key).says(&format!("{name}:1:")).says("`{{ name }}`");
        }
    }
}

#[test]
fn text_that_is_meant_as_it_stands_is_no_placeholder() {
    for spec in [
        "settings.motd = '{{ v }}'",
        "settings.motd = '{% raw %}{{ name }}{% endraw %}'",
        "settings.motd = { from = 'motd' }",
        "registries.'h.example' = { username = 'robot$node', password = '{{ v }}' }",
        "registries.'h.example' = { username = 'u', password = 'a${b}c' }",
        "settings.bootstrap-containers.a.mode = 'once'\nsettings.bootstrap-containers.a.user-data = { value = 'echo ${HOME}', encode = 'base64' }",
        "target.os = 'cloud-init'\ncloud-init.runcmd = ['echo ${HOME}']",
    ] {
        let sandbox = Sandbox::new().file("motd", "Hello ${USER}").file("v.toml", "v = '${x}'");
        let run = sandbox.file("node.toml.tera", spec).run("render node.toml.tera --vars v.toml");
        assert!(!run.ok().stderr.contains("[placeholder]"), "{spec}: {}", run.stderr);
    }
}

#[test]
fn a_password_that_looks_like_a_number_keeps_its_spelling() {
    assert_eq!(login_from(r#"{"username": "u", "password": 12345.10}"#).logins(), ["h.example u:12345.10"]);
    assert_eq!(login_from("kind: Secret\nstringData: {username: u, password: 0x1F}").logins(), ["h.example u:0x1F"]);
}

#[test]
fn text_that_merely_has_a_colon_is_no_login() {
    let two_projects =
        json!({"auths": {"h.example/a": {"auth": encoded("a:p")}, "h.example/b": {"auth": encoded("b:p")}}});
    for content in ["password: p", "https://u:p@h.example", "a:p\nb:p\n", &two_projects.to_string()] {
        login_from(content).fails(1).finds(&["error[source-content]"]);
    }
}

#[test]
fn a_secret_inside_a_command_or_script_is_recognised() {
    let is_redacted = |word: &str| {
        let spec = format!(
            "settings.bootstrap-commands.a = {{ mode = 'once', commands = [['apiclient', 'exec', 'admin', '{word}']] }}"
        );
        Sandbox::new()
            .file("node.toml", spec)
            .run("render node.toml --redact --allow command-fails")
            .ok()
            .stdout()
            .contains("<redacted>")
    };
    assert!(
        [
            "kubernetes.bootstrap-token=CANARY-7f3a9",
            r#"{"password": "CANARY-7f3a9"}"#,
            "--password CANARY-7f3a9",
            r#"{"auth": "CANARY-7f3a9"}"#,
            r#"{"name": "DB_PASSWORD", "value": "CANARY-7f3a9"}"#,
            "curl https://u:CANARY-7f3a9@h.example"
        ]
        .into_iter()
        .all(is_redacted)
    );
    assert!(
        ![
            "TOKEN=$(get)",
            r#"{"name": "DB_PASSWORD", "valueFrom": {}}"#,
            "curl https://u:$PW@h.example",
            "arn:aws:secretsmanager:r:1:secret:a",
            "motd=no password here"
        ]
        .into_iter()
        .any(is_redacted)
    );
}

#[test]
fn ciphertext_and_pointers_are_never_taken_for_the_value() {
    let value = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]";
    let sops = json!({"username": value, "password": value, "plain": "p", "sops": {"mac": value}}).to_string();
    for (content, says) in [
        (sops.as_str(), "SOPS"),
        (&format!("username: {value}\npassword: {value}\nsops:\n  mac: {value}\n"), "SOPS"),
        ("age-encryption.org/v1\n-> X25519 a\n", "with age"),
        ("-----BEGIN AGE ENCRYPTED FILE-----\nYQ==\n", "with age"),
        ("$ANSIBLE_VAULT;1.1;AES256\n6162\n", "Ansible Vault"),
        ("\0GITCRYPT\0a:b", "git-crypt"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 3\n", "Git LFS"),
    ] {
        for spec in ["registries.'h.example'.login = 'f'", "settings.motd.from = 'f'", "trust.a = 'f'"] {
            Sandbox::new().file("f", content).render(spec).fails(1).says(says);
        }
    }
    password_from(Sandbox::new().file("f", &sops), "f#password").fails(1).finds(&["error[ciphertext]"]);
    assert_eq!(password_from(Sandbox::new().file("f", &sops), "f#plain").logins(), ["h.example u:p"]);
    Sandbox::new().render(&format!("settings.motd = '{value}'")).fails(1).finds(&["error[ciphertext]"]);
}

#[cfg(feature = "vault")]
#[test]
fn an_os_from_a_store_does_not_leave_the_other_sources_unread() {
    let stub = crate::support::stub::Stub::start(|_| {
        Some((200, json!({"data": {"data": {"os": "k3s", "t": CANARY}}}).to_string()))
    });
    let spec = "target.os.from = 'vault://kv/a?kv=2#os'\nk3s.token.from = 'vault://kv/b?kv=2#t'";
    let output = stub.sandbox().render(spec).ok().stdout();
    assert!(output.contains(CANARY) && !output.contains("<redacted"));
}
