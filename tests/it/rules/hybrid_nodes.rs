//! EKS Hybrid Nodes: what the two built-in templates write, and what such a node cannot do without.

use rcgen::{CertificateParams, DnType};

use crate::support::{Authority, CANARY, Identity, Run, Sandbox, ca, decoded, encoded};

const ACTIVATION_ID: &str = "0f3c2a9e-5b1d-4c7a-8e2f-6a9b0c1d2e3f";
const CLUSTER: &str = "
    target.variant = 'vmware-k8s-1.33'
    [vars]
    cluster_name = 'prod'
    region = 'eu-west-1'
    hostname = 'vm-1'
    api_server = 'https://a1.gr7.eu-west-1.eks.amazonaws.com'
    cluster_certificate = { from = 'ca.pem', encode = 'base64' }
    cluster_dns_ip = '172.20.0.10'
";
const ROLES_ANYWHERE: &str = "
    trust_anchor_arn = 'arn:aws:rolesanywhere:eu-west-1:111122223333:trust-anchor/a'
    profile_arn = 'arn:aws:rolesanywhere:eu-west-1:111122223333:profile/b'
    role_arn = 'arn:aws:iam::111122223333:role/hybrid'
    node_certificate.from = 'node.crt'
    node_key.from = 'node.key'
";

fn identity(name: &str) -> Identity {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    Authority::new().sign(&parameters)
}

fn with_ssm() -> Sandbox {
    let variables = format!("ssm_activation_id = '{ACTIVATION_ID}'\nssm_activation_code.from = 'env://CODE'");
    let spec = format!("extends = ['builtin:eks-hybrid-ssm']\n{CLUSTER}{variables}");
    Sandbox::new().file("ca.pem", ca().pem).file("node.toml", spec).env("CODE", &format!("a+b/$c-{CANARY}"))
}

fn with_certificate(identity: &Identity) -> Sandbox {
    let spec = format!("extends = ['builtin:eks-hybrid-iam-ra']\n{CLUSTER}{ROLES_ANYWHERE}");
    let sandbox = Sandbox::new().file("ca.pem", ca().pem).file("node.toml", spec);
    sandbox.file("node.crt", &identity.pem).file("node.key", &identity.key_pem)
}

/// Runs the bootstrap container's script with a real shell, and returns the arguments that `command` gets.
fn arguments(run: &Run, command: &str) -> Vec<String> {
    let script = decoded(&run.settings()["bootstrap-containers"]["eks-hybrid-setup"]["user-data"]);
    let sandbox = Sandbox::new().file("script", script).file(command, "#!/bin/sh\nprintf '%s\\0' \"$@\"");
    let printed = sandbox.shell("export PATH=$PWD:/usr/bin:/bin; chmod +x *; ./script").ok().stdout();
    printed.split_terminator('\0').map(str::to_owned).collect()
}

fn check(user_data: &str, flags: &str) -> Run {
    Sandbox::new().file("vm.toml", user_data).run(&format!("check vm.toml --variant vmware-k8s-1.33 {flags}"))
}

#[test]
fn the_template_for_systems_manager_gives_a_complete_node() {
    let sandbox = with_ssm();
    let run = sandbox.run("render node.toml --strict --var-json pod_identity=true");
    let expected = [
        "--region=eu-west-1".to_owned(),
        format!("--activation-id={ACTIVATION_ID}"),
        format!("--activation-code=a+b/$c-{CANARY}"),
        "--enable-credentials-file=true".to_owned(),
    ];
    assert_eq!(arguments(&run, "eks-hybrid-ssm-setup"), expected);
    assert_eq!(run.settings()["kubernetes"]["provider-id"], "eks-hybrid:///eu-west-1/prod/vm-1");
    assert_eq!(run.settings()["kubernetes"]["node-labels"]["eks.amazonaws.com/hybrid-credential-provider"], "ssm");
    check(&run.stdout(), "--complete --strict").ok();
    sandbox.run("check node.toml --complete --strict").ok();
    sandbox.run("render node.toml --redact --var ssm_activation_code=CANARY-7f3a9").ok().says("<redacted");
}

#[test]
fn so_does_the_template_for_roles_anywhere() {
    let identity = identity("vm-1");
    let sandbox = with_certificate(&identity);
    let run = sandbox.run("render node.toml --strict");
    let expected =
        [format!("--certificate={}", identity.pem.trim_end()), format!("--key={}", identity.key_pem.trim_end())];
    assert_eq!(arguments(&run, "eks-hybrid-iam-ra-setup"), expected);
    let from_windows = with_certificate(&identity).file("node.crt", identity.pem.replace('\n', "\r\n"));
    from_windows.run("render node.toml --strict").ok();
    let config = decoded(&run.settings()["aws"]["config"]);
    assert_eq!(config.lines().count(), 2);
    assert!(
        config.ends_with(" --role-arn arn:aws:iam::111122223333:role/hybrid --role-session-name vm-1\n"),
        "{config}"
    );
    check(&run.stdout(), "--complete --strict").ok();
    sandbox.run("check node.toml --complete --strict").ok();
}

#[test]
fn values_that_the_node_would_refuse_are_not_rendered() {
    let (own, other) = (identity("vm-1"), identity("vm-2"));
    let swapped = "--var role_arn=arn:aws:rolesanywhere:eu-west-1:111122223333:profile/b";
    for (sandbox, flags, message) in [
        (with_ssm(), "--var ssm_activation_id=CANARY-7f3a9", "is not a UUID"),
        (with_ssm().env("CODE", "it's CANARY-7f3a9"), "", "a quote in this script is not closed"),
        (with_ssm(), "--var ssm_activation_code=env://CODE", "is the name of a source"),
        (with_ssm().env("CODE", "CANARY-7f3a9 "), "", "has a blank or a line end"),
        (with_certificate(&own).file("node.key", own.key_pem.replace('\n', "\r")), "", "carriage return"),
        (with_ssm(), "--os-version 1.36.0", "only from 1.37.0"),
        (with_certificate(&other), "", "the common name of this certificate"),
        (with_certificate(&own).file("node.key", &other.key_pem), "", "does not belong to the certificate"),
        (with_certificate(&own).file("node.crt", encoded(&own.pem)), "", "is not a certificate in PEM"),
        (with_certificate(&own), swapped, "`--role-arn` is not an ARN with `:role/`"),
    ] {
        sandbox.run(&format!("render node.toml {flags}")).fails(1).says(message);
    }
}

#[test]
fn complete_user_data_has_all_that_a_hybrid_node_needs() {
    let by_ssm = with_ssm().run("render node.toml").ok().stdout();
    let by_certificate = with_certificate(&identity("vm-1")).run("render node.toml").ok().stdout();
    let without = |text: &str, key: &str| {
        assert!(text.contains(&format!("\n{key} = ")), "{key}");
        Vec::from_iter(text.lines().filter(|line| !line.starts_with(&format!("{key} = ")))).join("\n")
    };
    for (text, finding, key) in [
        (without(&by_ssm, "user-data"), "error[cannot-join]", "bootstrap-containers.eks-hybrid-setup"),
        (by_ssm.replace("\"always\"", "\"off\""), "error[cannot-join]", "bootstrap-containers.eks-hybrid-setup"),
        (without(&by_certificate, "provider-id"), "error[cannot-join]", "kubernetes.provider-id"),
        (without(&by_ssm, "provider-id"), "warning[may-not-join]", "kubernetes.provider-id"),
        (without(&by_ssm, "authentication-mode"), "error[cannot-join]", "kubernetes.authentication-mode"),
        (without(&by_ssm, "region"), "error[cannot-join]", "aws.region"),
        (without(&by_ssm, "cloud-provider"), "warning[may-not-join]", "kubernetes.cloud-provider"),
        (without(&by_ssm, "server-tls-bootstrap"), "warning[may-not-join]", "kubernetes.server-tls-bootstrap"),
        (
            by_ssm.replace("control]\nenabled = true", "control]"),
            "error[cannot-join]",
            "host-containers.control.enabled",
        ),
        (without(&by_certificate, "config"), "error[cannot-join]", "aws.config"),
        (without(&by_certificate, "hostname-override"), "error[cannot-join]", "kubernetes.hostname-override"),
    ] {
        let run = check(&text, "--complete --quiet");
        assert!(
            run.stdout().contains(&format!("{finding}: on this hybrid node, `settings.{key}`")),
            "{key}: {}",
            run.stdout()
        );
        check(&text, "--strict").ok();
    }
    check(&by_ssm.replace("\"always\"", "\"once\""), "").says("after a reboot");
    check(&by_certificate.replace("override = \"vm-1\"", "override = \"vm-2\""), "")
        .says("error[cannot-join]")
        .says("name of its session");
}

#[test]
fn the_control_containers_activation_is_no_credential_but_a_script_of_the_users_may_be() {
    let spec = format!(
        "extends = ['builtin:eks', 'builtin:control-ssm']\n{CLUSTER}ssm_activation_id = '{ACTIVATION_ID}'
        ssm_activation_code = 'abcdefghij0123456789'\nssm_region = 'eu-west-1'"
    );
    let run = with_ssm().file("node.toml", spec).run("check node.toml --complete");
    run.says("error[cannot-join]").says("sets up no credentials").says("builtin:eks-hybrid-ssm");

    let own = "settings.bootstrap-containers.eks-hybrid-setup.user-data.value = 'amazon-ssm-agent -register'";
    let sandbox = with_ssm().file("own.toml", own.replace(".value = ", " = { encode = 'base64', value = ") + " }");
    check(&sandbox.run("render node.toml --with own.toml --strict").ok().stdout(), "--complete --strict").ok();
}

#[test]
fn only_the_command_itself_is_read_from_a_script() {
    let call =
        format!("eks-hybrid-ssm-setup --region=eu-west-1 --activation-code=\"a;b\" --activation-id={ACTIVATION_ID}");
    for (script, is_faulty) in [
        (format!("echo \"Running eks-hybrid-ssm-setup\"\n{call}"), false),
        (format!("{call}\ncat <<END\nit's done\nEND\n"), false),
        (format!("set -e; /usr/local/bin/{call}; echo done"), false),
        (call.replace(" --activation-code=\"a;b\"", " \\\n  --activation-code=$(cat /a | tr -d ' ')"), false),
        (call.replace(" --activation-code", "\n  --activation-code"), true),
        (call.replace("--region=", "--region "), true),
    ] {
        let user_data =
            format!("[settings.bootstrap-containers.a]\nmode = 'always'\nuser-data = '{}'", encoded(&script));
        assert_eq!(check(&user_data, "").findings(), &["error[cannot-join]"][..usize::from(is_faulty)], "{script}");
    }
}

#[test]
fn a_policy_decides_on_a_node_of_either_template() {
    let policy = format!("[[rule]]\nid = 'r'\nreason = 'It is the rule.'\n{}", crate::policy::NO_ADMIN);
    for sandbox in [with_ssm(), with_certificate(&identity("vm-1"))] {
        let own =
            "settings.bootstrap-containers.eks-hybrid-setup.user-data = { from = 'env://SCRIPT', encode = 'base64' }";
        let sandbox = sandbox.file("policy.toml", &policy).file("own.toml", own);
        sandbox.run("check node.toml --policy policy.toml --strict").ok();
        sandbox.run("check node.toml --policy policy.toml --with own.toml").says("warning[policy-undecided]");
    }
}
