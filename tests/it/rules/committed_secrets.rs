//! `committed-secret`.

use super::node_files::cloud_config;
use crate::support::{CANARY, Sandbox, ca, encoded};

fn repository() -> Sandbox {
    let sandbox = Sandbox::new().env("PATH", "/usr/bin:/bin");
    sandbox.shell("git init -q").ok();
    sandbox
}

/// The place of each finding. No format may show the canary.
fn places(sandbox: &Sandbox) -> Vec<String> {
    for format in ["text", "sarif", "markdown"] {
        sandbox.run(&format!("check . --format {format}"));
    }
    let found = sandbox.run("check . --format json").json();
    let findings = found["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "committed-secret");
    findings.map(|it| format!("{}:{}", it["file"].as_str().unwrap(), it["line"])).collect()
}

fn login(value: &str) -> String {
    format!(
        "[[settings.container-registry.credentials]]\nregistry = \"m.example\"\nusername = \"a\"\npassword = {value}\n"
    )
}

/// User data in which each of `lines` is a line of a script, from line 6 on.
fn script(lines: &[String]) -> String {
    format!(
        "#cloud-config\nwrite_files:\n- path: /opt/kubeadm-join.sh\n  content: |\n    #!/bin/sh\n    {}\n",
        lines.join("\n    ")
    )
}

#[test]
fn a_literal_is_found_in_every_kind_of_document() {
    let (quoted, key) = (format!("\"{CANARY}\""), ca().key_pem);
    let registries = format!("configs:\n  m.example:\n    auth:\n      username: a\n      password: {CANARY}\n");
    let payload =
        |text: &str| format!("[settings.bootstrap-containers.a]\nmode = 'once'\nuser-data = '{}'", encoded(text));
    let pod = format!("kind: Pod\nspec:\n  containers:\n  - env:\n    - name: DB_PASSWORD\n      value: {CANARY}\n");
    let wrapped =
        Vec::from_iter(encoded(&key).as_bytes().chunks(76).map(|it| str::from_utf8(it).unwrap().to_owned())).join("\n");
    let ignition = format!(
        r#"{{"ignition": {{"version": "3.3.0"}}, "storage": {{"files": [{{"path": "/etc/a", "contents": {{"source": "data:,a%0Apassword%3A%20{CANARY}%0A"}}}}]}}}}"#
    );
    for (name, text, line) in [
        ("a.toml", login(&quoted), "4"),
        ("a.toml", format!("settings.motd = 'a'\n# password = {quoted}"), "2"),
        (
            "a.toml",
            format!(
                "[[settings.container-registry.credentials]]\nregistry = 'a.example'\nauth = '{}'",
                encoded(format!("a:{CANARY}"))
            ),
            "3",
        ),
        ("a.toml", format!("settings.network.https-proxy = 'a:{CANARY}@p.example:3128'"), "1"),
        ("a.toml", "settings.kubernetes.bootstrap-token = 'k3j4h5.9d8f7g6h5j4k3l2m'".to_owned(), "1"),
        ("a.toml", format!("settings.kubernetes.server-key = '{}'", encoded(&key)), "1"),
        ("a.toml", payload(&format!("#!/bin/sh\nexport API_TOKEN={CANARY}\n")), "3"),
        ("a.toml", payload(&format!("echo {} | base64 -d", encoded(&key))), "3"),
        ("a.toml", format!("[settings.kubernetes.static-pods.a]\nmanifest = '{}'", encoded(pod)), "2"),
        ("a.toml", format!("registries.'m.example' = {{ username = 'a', password = {quoted} }}"), "1"),
        ("a.toml", format!("proxy = {{ url = 'http://p.example', username = 'a', password.value = {quoted} }}"), "1"),
        ("a.toml", format!("extends = ['builtin:kubeadm']\nvars.bootstrap_token = {quoted}"), "2"),
        ("user-data.b64", encoded(login(&quoted)), "4"),
        ("a.tftpl", login(&quoted), "4"),
        ("a.tf", format!("locals {{\n  user_data = <<EOT\n{}EOT\n}}", login(&quoted)), "6"),
        (
            "a.tf",
            format!("resource \"aws_launch_template\" \"a\" {{\n  user_data = \"{}\"\n}}", encoded(login(&quoted))),
            "2",
        ),
        ("registries.yaml", registries, "5"),
        ("a.yaml", cloud_config(&[("/etc/kubernetes/a.key", &key)], &["kubeadm join"]), "2"),
        ("a.yaml", script(&Vec::from_iter(wrapped.lines().map(str::to_owned))), "6"),
        (
            "a.yaml",
            format!("#cloud-config\nruncmd: [kubeadm join]\nchpasswd:\n  list: |\n    a:RANDOM\n    root:{CANARY}\n"),
            "6",
        ),
        (
            "a.yaml",
            format!(
                "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmanagedNodeGroups:\n- name: a\n  preBootstrapCommands:\n  - docker login -u a -p {CANARY} m.example\n"
            ),
            "6",
        ),
        (
            "a.yaml",
            format!(
                "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  instance:\n    environment:\n      default:\n        REG_LOGIN: a:{CANARY}\n"
            ),
            "7",
        ),
        ("a.ign", ignition, "1"),
    ] {
        let sandbox = repository().file(name, &text);
        assert_eq!(places(&sandbox), [format!("{name}:{line}")], "{text}");
        sandbox.run("explain --settings .");
    }
}

#[test]
fn the_usual_commands_are_searched() {
    let lines = [
        "export REGISTRY_PASSWORD='@'",
        "curl -sfL https://get.k3s.io | K3S_TOKEN=@ sh -",
        "PASSWORD=${PASSWORD:-@}",
        "kubeadm join a:6443 --token @",
        "docker login -u a -p @ m.example",
        "echo \"@\" | nerdctl login --password-stdin m.example",
        "curl -u a:@ https://a.example",
        "curl -H 'Authorization: Bearer @' https://a.example",
        "curl -H \"X-Api-Key: @\" https://a.example",
        "git clone https://a:@\u{0}a.example/b",
        "echo 'root:@' | chpasswd",
        "sshpass -p @ ssh a",
        "mysql -u root -p@ -e 'select 1'",
        "echo 'machine a.example login a password @' > /root/.netrc",
        "ACTIVATION_KEY=@",
        "ctr images pull --user a:@ m.example/a",
        "aws configure set aws_secret_access_key @",
        "echo '{\"password\": \"@\"}' > /etc/a.json",
        "echo \"{\\\"token\\\": \\\"@\\\"}\" > /etc/a.json",
    ]
    .map(|line| line.replace('@', CANARY).replace('\0', "@"));
    let expected = Vec::from_iter((6..6 + lines.len()).map(|line| format!("a.yaml:{line}")));
    assert_eq!(places(&repository().file("a.yaml", script(&lines))), expected);
}

#[test]
fn references_ciphertext_and_dummies_get_no_finding() {
    let values = [
        "${password}",
        "{{ password }}",
        "a${suffix}",
        "secretsmanager://a/b",
        "ENC[AES256_GCM,data:Zm9v,iv:a,tag:b,type:str]",
        "op://vault/item/field",
        "vault:secret/data/registry#password",
        "",
        "changeme",
        "CHANGE_ME",
        "<password>",
        "REGISTRY_PASSWORD",
        "my-secret-password",
        "xxxxxxxx",
        "********",
        "password",
        "example-password",
        "your-token-here",
        "__PASSWORD__",
        "REDACTED",
        "aaaaaa.0000000000000000",
        "abcdef.0123456789abcdef",
    ];
    let sandbox = values.iter().enumerate().fold(repository(), |sandbox, (index, value)| {
        sandbox
            .file(&format!("{index}.toml"), login(&format!("{value:?}")))
            .file(&format!("{index}.tftpl"), login(&format!("{value:?}")))
    });
    let lines = [
        "TOKEN=$(curl -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 21600' http://a/latest/api/token)",
        "curl -H \"X-aws-ec2-metadata-token: $TOKEN\" -u \"$USER:$PASSWORD\" https://a.example",
        "aws ecr get-login-password --region a | docker login -u AWS --password-stdin m.example",
        "echo \"$PASSWORD\" | docker login --password-stdin m.example",
        "echo \"Failed to get the token: retrying\" >&2",
        "aws secretsmanager get-secret-value --secret-id arn:aws:secretsmanager:a:1:secret:prod-Ab12Cd",
        "TOKEN_FILE=/run/token PRIVATE_KEY=/etc/a.key K3S_TOKEN=`cat a`",
        "echo 'admin ALL=(ALL) NOPASSWD:ALL' >> /etc/sudoers",
        "echo 'passwd: files systemd' >> /etc/nsswitch.conf",
        "echo 'PasswordAuthentication no' >> /etc/ssh/sshd_config",
        "adduser --disabled-password admin",
        "usermod --password '$6$salt$Zk39fjq0aa' admin",
        "helm install a b --set imagePullSecret=regcred2 --set existingSecret=harbor-robot-v2 --set automountServiceAccountToken=false",
        "kubeadm join --discovery-token-ca-cert-hash sha256:1a2b3c4d --token-ttl 24h0m",
        "# token: the one that the server prints",
        "# -----BEGIN PRIVATE KEY-----",
    ];
    let spec = "[registries.'a.example']\nlogin = 'login.json'\n[registries.'b.example']\nusername = 'a'\npassword = { from = 'env://A' }";
    let sandbox = sandbox.file("a.yaml", script(&lines.map(str::to_owned))).file("spec.toml", spec);
    let sandbox =
        sandbox.file("ca.toml", format!("settings.pki.a = {{ data = '{}', trusted = true }}", encoded(ca().pem)));
    assert_eq!(places(&sandbox), [""; 0]);
}

#[test]
fn it_counts_only_in_a_file_that_git_does_not_ignore() {
    let text = login(&format!("'{CANARY}'"));
    Sandbox::new().file("a.toml", &text).run("check a.toml --strict").ok();
    let sandbox = repository().file("a.toml", &text);
    assert_eq!(
        sandbox.run("check a.toml --strict").finds(&["warning[committed-secret]"]).says("fetch it at boot").code,
        1
    );
    sandbox.run_with(&["check", "-", "--strict"], text.as_bytes()).ok();
    sandbox.run("check a.toml --strict --allow committed-secret").ok();
    let sandbox = sandbox.file(".gitignore", "a.toml");
    sandbox.run("check a.toml --strict").ok();
    sandbox.shell("git add --force a.toml && bootdata check .").finds(&["warning[committed-secret]"]);
    let accepted = text.replace("password", "# bootdata: allow committed-secret\npassword");
    sandbox.file("a.toml", accepted).run("check . --strict").ok();
}

#[test]
fn a_value_that_is_filled_in_counts_where_it_is_written() {
    let main = "variable \"robot\" {}\nresource \"aws_launch_template\" \"a\" {\n  user_data = base64encode(templatefile(\"a.tftpl\", { robot = var.robot }))\n}";
    let spec = "[registries.'m.example']\nusername = 'a'\npassword = {{ robot | toml }}";
    let sandbox = repository()
        .file("main.tf", main)
        .file("a.tftpl", login("\"${robot}\""))
        .file("terraform.tfvars", format!("\nrobot = \"{CANARY}\""))
        .file("fleet.toml", "[fleet]\nspec = 'a.toml.tera'\nvars-files = ['vars.yaml']\n[groups.a]\n[clusters.a]")
        .file("a.toml.tera", spec)
        .file("vars.yaml", format!("a: b\nrobot: {CANARY}"));
    assert_eq!(places(&sandbox), ["vars.yaml:2", "terraform.tfvars:2"]);
    sandbox.run(&format!("check a.toml.tera --var robot={CANARY} --strict")).ok();
    assert_eq!(places(&sandbox.file(".gitignore", "*.tfvars\nvars.yaml")), [""; 0]);
}

#[test]
fn diff_reports_a_new_one() {
    let sandbox = repository().file("a.toml", login("'changeme'"));
    sandbox.shell("git add . && git -c user.name=a -c user.email=a@example.com commit -qm a").ok();
    let run = sandbox.file("a.toml", login(&format!("'{CANARY}'"))).run("diff --base HEAD . --fail-on-new --strict");
    assert_eq!(run.says("committed-secret").code, 1);
}
