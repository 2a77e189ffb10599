//! A value stays a secret through every encoding, and in every file that a finding quotes.

use serde_json::json;

use crate::render::boot::boot;
use crate::support::{CANARY, Sandbox, encoded};

const LOGIN: &str = "registries.'h.example' = { username = 'u', password = 'CANARY-7f3a9' }\n";

#[test]
fn a_manifest_takes_a_secret_only_with_leave() {
    let sandbox = Sandbox::new().file("a.toml", LOGIN).file("b.toml", boot("secretsmanager://a") + LOGIN);
    sandbox.run("render a.toml --as ec2nodeclass --name a").fails(1).finds(&["error[secret-in-manifest]"]);
    sandbox.run("render a.toml --as ec2nodeclass --name a --allow secret-in-manifest").ok().says(CANARY);
    assert!(!sandbox.run("render b.toml --as ec2nodeclass --name a").ok().stdout().contains(CANARY));
}

#[test]
fn the_password_of_a_url_is_secret_whatever_its_source_says() {
    let spec = "settings.network.https-proxy = { from = 'env://PROXY', secret = false }";
    let with = |url: &str| Sandbox::new().env("PROXY", url).file("a.toml", spec);
    let sandbox = with(&format!("http://u:{CANARY}@proxy.example:3128"));
    sandbox.run("render a.toml --as ec2nodeclass --name a").fails(1).finds(&["error[secret-in-manifest]"]);
    sandbox.run_with(&["terraform"], br#"{"spec": "a.toml"}"#).fails(1).says("error[secret-in-state]");
    let answer = sandbox.run_with(&["terraform"], br#"{"spec": "a.toml", "allow_secrets_in_state": "true"}"#).json();
    assert!(answer["review"].as_str().unwrap().contains("<redacted"), "{answer}");
    assert!(!answer["review"].as_str().unwrap().contains(CANARY));
    with("http://proxy.example:3128").run("render a.toml --as ec2nodeclass --name a").ok().says("proxy.example");
}

#[test]
fn a_word_that_decodes_to_a_secret_is_a_secret() {
    let login = format!(
        "[[settings.container-registry.credentials]]\nregistry = 'a.io'\nusername = 'u'\npassword = '{CANARY}'"
    );
    let profile = format!("[default]\naws_access_key_id = a\naws_secret_access_key = {CANARY}");
    let spec = |verb: &str, word: &str| {
        format!("settings.bootstrap-commands.a = {{ mode = 'always', commands = [['apiclient', '{verb}', '{word}']] }}")
    };
    for (verb, start, hidden) in [("apply", "base64:", encoded(login)), ("set", "aws.credentials=", encoded(profile))] {
        let spec = spec(verb, &format!("{start}{hidden}"));
        let sandbox = Sandbox::new().file("old.toml", "settings.motd = 'a'").file("new.toml", &spec);
        let sandbox = sandbox.file("boot.toml", boot("secretsmanager://a") + &spec);
        assert!(sandbox.run("render new.toml").ok().stdout().contains(&hidden));
        for line in [
            "explain --settings new.toml",
            "explain --settings new.toml --format json",
            "diff old.toml new.toml --format markdown",
            "diff new.toml old.toml --format json",
            "render new.toml --redact",
            "render boot.toml",
            "import new.toml",
        ] {
            let run = sandbox.run(line);
            assert!(!(run.stdout() + &run.stderr).contains(&hidden), "{line}");
        }
    }
    let public = format!("base64:{}", encoded("settings.motd = 'hello'"));
    Sandbox::new().file("a.toml", spec("apply", &public)).run("render a.toml --redact").ok().says(&public);
}

/// The sandbox fails any of these runs that shows the canary.
#[test]
fn a_finding_quotes_no_value_of_a_variable_or_of_a_foreign_file() {
    let fleet = format!("[fleet]\n[groups.g]\nspec = 'g.toml'\n[clusters.a]\nvar = {{ harbor_login = 'u:{CANARY}' }}");
    let sandbox = Sandbox::new().file("fleet.toml", fleet).file("g.toml", "settings.motd = 'a'");
    sandbox.run("check fleet.toml").says("did you mean `vars`?").says("harbor_login");

    let terraform = format!("module \"eks\" {{\n  harbor_login = \"robot:{CANARY}\"\n  user_data = \"[settings]\"\n}}");
    sandbox.file("main.tf", terraform).run("explain --settings main.tf").ok();
}

#[test]
fn diff_shows_no_part_of_a_sensitive_plan_value() {
    let user_data = encoded(format!("[settings.kubernetes.node-labels]\n\"a {CANARY}\" = \"b\"\n"));
    let change = json!({ "after": { "user_data": user_data }, "after_sensitive": { "user_data": true } });
    let resource = json!({ "address": "x.a", "type": "aws_launch_template", "change": change });
    let plan = json!({ "planned_values": {}, "resource_changes": [resource] });
    let sandbox = Sandbox::new().file("plan.json", plan.to_string()).file("old.toml", "settings.motd = 'a'");
    for files in ["old.toml plan.json", "plan.json old.toml"] {
        for format in ["text", "markdown", "json"] {
            sandbox.run(&format!("diff {files} --format {format}")).ok().says("changed");
        }
    }
}

fn container_with(script: &str, options: &str) -> String {
    format!(
        "[settings.host-containers.a]\nenabled = true\nsource = 'a.example/a:1'\n\
         user-data = {{ value = '{script}', encode = 'base64'{options} }}\n"
    )
}

#[test]
fn a_password_is_secret_wherever_the_spec_repeats_it() {
    let login = LOGIN.replace(CANARY, "{{ p }}");
    let (script, hidden) = ("/opt/register u {{ p }}", encoded(format!("/opt/register u {CANARY}")));
    let sandbox = Sandbox::new()
        .file("v.yaml", format!("p: {CANARY}"))
        .file("old.toml", "settings.motd = 'a'")
        .file("inline.tera", login.clone() + &container_with(script, ""))
        .file("boot.tera", boot("secretsmanager://a") + &login + &container_with(script, ""))
        .file(
            "k3s.tera",
            format!("target.os = 'k3s'\nk3s = {{ token = '{{{{ p }}}}', cloud-init.runcmd = ['{script}'] }}"),
        )
        .file("other.tera", format!("{login}target.os = 'cloud-init'\ncloud-init.runcmd = ['{script}']"));
    assert!(sandbox.run("render inline.tera --vars v.yaml").ok().stdout().contains(&hidden));
    for line in [
        "render inline.tera --redact",
        "render other.tera --redact",
        "render k3s.tera --redact",
        "render boot.tera --as ec2nodeclass --name a",
        "explain inline.tera --settings",
        "diff old.toml inline.tera",
    ] {
        let shown = sandbox.run(&format!("{line} --vars v.yaml")).ok().stdout();
        assert!(!shown.contains(CANARY) && !shown.contains(&hidden), "{line}\n{shown}");
    }
}

#[test]
fn a_password_that_is_an_ordinary_word_makes_no_other_text_secret() {
    let redacted = |password: &str, options: &str| {
        let spec = LOGIN.replace(CANARY, password) + &container_with(&format!("echo {password}"), options);
        Sandbox::new().file("a.toml", spec).run("render a.toml --redact").ok().stdout()
    };
    for (password, options) in [("p", ""), ("kubernetes", ""), ("Example-2027", ", secret = false")] {
        assert!(redacted(password, options).contains(&encoded(format!("echo {password}"))), "{password}");
    }
}

#[test]
fn a_token_that_is_the_whole_login_of_a_url_is_secret() {
    let token = "0f3a9c1d7e5b2a4c6d8e0f1a";
    let redacted = |url: &str| {
        let spec = format!("target.os = 'cloud-init'\ncloud-init.runcmd = ['git clone {url}']");
        Sandbox::new().file("a.toml", spec).run("render a.toml --redact").ok().stdout()
    };
    assert!(!redacted(&format!("https://{token}@git.example/a")).contains(token));
    for url in [
        "https://$TOKEN@git.example/a",
        "https://platform-engineering-2024@git.example/a",
        "https://platformengineering2024@git.example/platformengineering2024/a",
        "ssh://PUBLICKEYID0123456789@git.example/a",
    ] {
        assert!(redacted(url).contains(url), "{url}");
    }
    let sandbox = Sandbox::new().env("PROXY", &format!("http://{token}@proxy.example:3128"));
    let sandbox = sandbox.file("a.toml", "settings.network.https-proxy = { from = 'env://PROXY', secret = false }");
    sandbox.run("render a.toml --as ec2nodeclass --name a").fails(1).finds(&["error[secret-in-manifest]"]);
}
