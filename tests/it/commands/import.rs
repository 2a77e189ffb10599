//! `import`: the routes before and after are the same, and nothing is dropped in silence.

use serde_json::json;

use crate::commands::explain::hops;
use crate::support::{CANARY, Run, Sandbox, ca, encoded, in_repository, settings_of, utf16};

const IMAGES: &str = "busybox quay.io/a/b ghcr.io/a/b other.example/a/b public.ecr.aws/a/b r.example:5000/a/b";

/// Imports into `spec.toml`, and sets every variable that it names.
#[track_caller]
fn imported(mut sandbox: Sandbox, words: &str) -> (Sandbox, Run) {
    let run = sandbox.run(&format!("import {words}"));
    for name in run.ok().stdout().split("\"env://").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        run.says(&format!("set `{name}`"));
        sandbox = sandbox.env(name, "example-password");
    }
    let sandbox = sandbox.file("spec.toml", &run.bytes);
    sandbox.run("render spec.toml --out-dir out").ok();
    (sandbox, run)
}

fn import(text: &str) -> (Sandbox, Run) {
    imported(Sandbox::new().file("input", text), "input")
}

fn routes(sandbox: &Sandbox, words: &str) -> Vec<String> {
    let run = sandbox.run(&format!("explain --format json {words}"));
    let all = ["pods", "host-containers"].into_iter().flat_map(|puller| hops(run.ok(), puller));
    all.map(|hop| hop.replace(":443", "").replace("https://", "").replace("/manifests/latest", "")).collect()
}

#[track_caller]
fn assert_same_routes(sandbox: &Sandbox, before: &str) {
    assert_eq!(routes(sandbox, &format!("spec.toml {IMAGES}")), routes(sandbox, &format!("{before} {IMAGES}")));
}

fn left_out(run: &Run) -> usize {
    let count = run.findings().iter().filter(|finding| *finding == "warning[not-imported]").count();
    assert_eq!(run.stdout().matches("# NOT IMPORTED").count(), count);
    count
}

#[test]
fn eks_anywhere_clusters_render_as_they_do_there() {
    for case in ["01-endpoint-only", "02-ca-and-credentials", "03-several-namespaces", "04-without-default-registry"] {
        let path = in_repository(&format!("tests/cases/eks-anywhere/{case}"));
        let (sandbox, run) = imported(Sandbox::new(), &format!("{path}.input.yaml --strict"));
        assert!(!run.stdout().contains("example-password"));
        let sandbox = sandbox.env("REGISTRY_PASSWORD", &format!("example-password-{}", &case[..2]));
        let expected = settings_of(&std::fs::read_to_string(format!("{path}.expected.toml")).unwrap());
        let comparable = crate::render::eks_anywhere::comparable;
        assert_eq!(comparable(&sandbox.run("render spec.toml").settings()), comparable(&expected), "{case}");
    }
    let rendered = |case: &str| {
        let (sandbox, _) =
            imported(Sandbox::new(), &in_repository(&format!("tests/cases/eks-anywhere/{case}.input.yaml")));
        sandbox.env("REGISTRY_PASSWORD", r"a\tb").run("render spec.toml").logins()
    };
    assert!(rendered("05-secret-despite-authenticate-false").is_empty());
    assert_eq!(rendered("06-backslash-in-password")[0], r"mirror.example.com:8443 puller:a\tb");
}

#[test]
fn files_are_taken_as_people_write_them() {
    let tidy =
        "kind: Cluster\nspec: {registryMirrorConfiguration: {endpoint: m.example, port: '5000', authenticate: true}}";
    let untidy = "# ours\r\n---\r\nkind: Other\r\n---\r\nKind: Cluster\r\nSpec:\r\n  RegistryMirrorConfiguration:\r\n    Endpoint: m.example # here\r\n    \
                  port: 5000\r\n    Authenticate: 'True'\r\n---\r\n";
    let expected = import(tidy).1.stdout();
    assert!(expected.contains("\"public.ecr.aws\" = \"m.example:5000\""));
    assert_eq!(imported(Sandbox::new().file("input", utf16(untidy)), "input").1.stdout(), expected);
}

#[test]
fn a_damaged_file_has_its_cause_named() {
    for (text, says) in [
        ("```yaml\nmirrors:\n  a.io: {}\n```", "code fence"),
        ("mirrors:\n\ta.io: {}", "takes no tab"),
        ("mirrors:\n  a.io:\n    endpoint:\u{a0}[a]\n    rewrite: {}", "no-break space"),
        ("// ours\n{\n  \"auths\": {}\n}", "start with `//`"),
        ("version\u{a0}= 2\n[plugins.cri]", "no-break space"),
    ] {
        Sandbox::new().file("input", text).run("import input").fails(1).says(says);
    }
}

#[test]
fn registries_yaml_keeps_its_routes() {
    let text = format!(
        "mirrors:
  '*': {{endpoint: ['https://m.example/v2/all']}}
  docker.io: {{endpoint: [m.example, 'http://n.example:5000'], rewrite: {{'^(.*)$': 'hub/${{1}}'}}}}
  quay.io: {{endpoint: ['https://m.example/api/quay/v2', 'https://n.example/cache']}}
  r.example:5000: {{endpoint: ['http://r.example:5000']}}
configs:
  m.example: {{auth: {{username: node, password: {CANARY}}}}}
  ghcr.io: {{auth: {{auth: {}}}, tls: {{insecure_skip_verify: true}}}}
  registry-1.docker.io: {{auth: {{identity_token: 12345{CANARY}}}}}",
        encoded(format!("deploy:other{CANARY}"))
    );
    let (sandbox, run) = import(&text);
    assert_same_routes(&sandbox, "input");
    assert_eq!(left_out(&run), 0);
    insta::assert_snapshot!(run.stdout());
}

#[test]
fn what_cannot_be_carried_over_is_reported() {
    let text = "mirrors:
  docker.io: {endpoint: [m.example], rewrite: {'^rancher/(.*)': 'mirror/$1'}}
  quay.io: {endpoints: [m.example]}
configs:
  m.example: {tls: {ca_file: /etc/only-on-the-node.pem}}
  '*': {auth: {username: a, password: b}}";
    let (sandbox, run) = import(text);
    for reported in [
        "more than add a prefix",
        "did you mean `endpoint`?",
        "has no endpoint",
        "exists only on the node",
        "never offered",
    ] {
        run.says(reported);
    }
    assert_eq!(left_out(&run), 5);
    sandbox.run("import input --strict").fails(1);
    sandbox.run("import input -o input").fails(2).says("exists already");
    Sandbox::new().file("input", "a: b").run("import input").fails(1).says("wrong-format");
    Sandbox::new()
        .file("input", format!("mirrors:\n\tpassword: {CANARY}"))
        .run("import input")
        .fails(1)
        .says("input:2");
}

#[test]
fn a_rancher_cluster_names_its_secrets() {
    let pem = ca().pem;
    let cluster = json!({ "kind": "Cluster", "spec": { "rkeConfig": {
        "machineGlobalConfig": { "disable-default-registry-endpoint": true },
        "registries": {
            "mirrors": { "docker.io": { "endpoint": ["https://m.example"] } },
            "configs": { "m.example": { "authConfigSecretName": "harbor", "caBundle": encoded(&pem), "tlsSecretName": "client" } },
        },
    } } });
    let (sandbox, run) = import(&cluster.to_string());
    assert_eq!(routes(&sandbox, "spec.toml busybox"), ["m.example/v2/library/busybox?ns=docker.io as m.example"]);
    assert_eq!(
        left_out(run.says("HARBOR_PASSWORD").says("os = \"rke2\"").says(&pem).says("k8s://NAMESPACE/client#tls.crt")),
        1
    );
}

#[test]
fn a_folder_keeps_its_routes_certificates_and_logins() {
    let pem = ca().pem;
    let config = format!(
        "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = \"/etc/containerd/certs.d\"\n\
         configs.\"m.example\".auth = {{ username = \"u\", password = \"{CANARY}\" }}"
    );
    let sandbox = Sandbox::new()
        .file("config.toml", config)
        .file("certs.d/_default/hosts.toml", "server = \"https://m.example/v2/all\"\noverride_path = true")
        .file(
            "certs.d/docker.io/hosts.toml",
            "[host.\"https://m.example/hub\"]\nca = \"ca.crt\"\n[host.\"http://n.example\"]",
        )
        .file("certs.d/docker.io/ca.crt", &pem)
        .file("certs.d/ghcr.io/hosts.toml", "[host.\"https://m.example\"]\ncapabilities = [\"pul\"]")
        .file("certs.d/quay.io/hosts.toml", "[host.\"https://m.example\"]\ncapabilities = [\"pull\"]")
        .file("certs.d/r.example_5000_/ca.crt", &pem);
    let (sandbox, run) = imported(sandbox, "certs.d --containerd-config config.toml");
    assert_same_routes(&sandbox, "--hosts-dir certs.d --containerd-config config.toml");
    assert_eq!(left_out(run.says("discards the entry for `ghcr.io`").says("not resolve a tag")), 2);
    assert_eq!(run.stdout().matches(&pem).count(), 2);
}

#[test]
fn legacy_mirrors_keep_their_routes() {
    let text = "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".registry.mirrors]\n\
                \"*\".endpoint = [\"m.example/all\"]\n\"quay.io\".endpoint = []\n\"ghcr.io\".endpoint = [\"https://ghcr.io/none\"]";
    assert_same_routes(&import(text).0, "--containerd-config input");
}

#[test]
fn kubeone_keeps_its_routes_and_is_told_what_overwriting_does() {
    let text = format!(
        "kind: KubeOneCluster
registryConfiguration: {{overwriteRegistry: 'my.corp/all'}}
containerRuntime:
  containerd:
    sandboxImage: my.corp/pause:3.10
    registries:
      docker.io: {{mirrors: ['https://m.example/v2/hub'], overridePath: true, auth: {{username: u, password: {CANARY}}}}}
      quay.io: {{mirrors: ['https://n.example/cache'], tlsConfig: {{insecureSkipVerify: true}}}}"
    );
    let (sandbox, run) = import(&text);
    assert_eq!(
        routes(&sandbox, "spec.toml busybox quay.io/a/b"),
        [
            "m.example/v2/hub/library/busybox?ns=docker.io as m.example",
            "registry-1.docker.io/v2/library/busybox as registry-1.docker.io",
            "n.example/cache/v2/a/b?ns=quay.io",
            "quay.io/v2/a/b",
        ]
    );
    run.says("flattens `coredns/coredns`")
        .says("\"*\" = { endpoints = [\"my.corp/all\"], fallback = false }")
        .says("pause-image");
    assert_eq!((left_out(&run), run.stdout().matches("skip-verify").count()), (1, 2));
}

#[test]
fn kubespray_keeps_its_routes() {
    let text = format!(
        "registry_host: m.example:5000
kube_image_repo: '{{{{ registry_host }}}}'
containerd_registries_mirrors:
  - prefix: docker.io
    mirrors: [{{host: 'https://{{{{ registry_host }}}}/v2/hub', override_path: yes, skip_verify: false, capabilities: [pull, resolve]}}]
  - {{prefix: quay.io, server: 'http://n.example', mirrors: [{{host: '{{{{ elsewhere }}}}'}}]}}
containerd_registry_auth: [{{registry: '{{{{ registry_host }}}}', username: u, password: {CANARY}}}]"
    );
    let (sandbox, run) = import(&text);
    assert_eq!(
        routes(&sandbox, "spec.toml busybox quay.io/a/b"),
        [
            "m.example:5000/v2/hub/library/busybox?ns=docker.io as m.example:5000",
            "registry-1.docker.io/v2/library/busybox",
            "http://n.example/v2/a/b?ns=quay.io"
        ]
    );
    assert_eq!(left_out(run.says("renames images").says("variable from elsewhere")), 2);
}

#[test]
fn a_docker_config_gives_its_logins() {
    let config = json!({
        "auths": { "https://index.docker.io/v1/": { "auth": encoded(format!("hub:{CANARY}")) }, "ghcr.io": {}, "r.example:5000": { "identitytoken": "t" } },
        "credHelpers": { "gcr.io": "gcloud" },
    });
    let secret = json!({ "kind": "Secret", "data": { ".dockerconfigjson": encoded(config.to_string()) } });
    for text in [config, secret] {
        let (sandbox, run) = import(&text.to_string());
        assert_eq!(
            sandbox.run("render spec.toml").logins(),
            ["docker.io hub:example-password", "r.example:5000 token example-password"]
        );
        assert_eq!(left_out(&run), 2);
    }
}

#[test]
fn bottlerocket_user_data_comes_back_the_same() {
    let spec = format!(
        "trust.corp = \"ca.pem\"\nmirrors = {{ \"*\" = \"m.example/all\", \"quay.io\".api-root = \"n.example/cache\" }}\n\
         registries = {{ \"m.example\".login.value = \"u:example-password\", \"ghcr.io\".login.value = \"g:example-password\" }}\n\
         settings.kubernetes = {{ max-pods = 58, bootstrap-token = \"abcdef.0123456789abcdef\", node-labels.\"a.b/c\" = \"d\" }}\n\
         target.via = \"vmware\"\nsettings.network.https-proxy = \"http://u:{CANARY}@proxy.example\""
    );
    let sandbox = Sandbox::new().file("node.toml", spec).file("ca.pem", ca().pem);
    let before = sandbox.run("render node.toml --encode gzip --via file -o input");
    let run = sandbox.run("import input");
    let sandbox = sandbox.file("spec.toml", &run.ok().bytes).env("GHCR_IO_PASSWORD", "example-password");
    let sandbox = sandbox.env("KUBERNETES_BOOTSTRAP_TOKEN", "abcdef.0123456789abcdef");
    let sandbox = sandbox.env("PROXY_PASSWORD", CANARY);
    assert!(before.code == 0 && !run.stdout().contains("container-registry"));
    assert_eq!(sandbox.run("render spec.toml --via vmware").settings(), sandbox.run("render node.toml").settings());
    assert_same_routes(&sandbox, "input");

    let without_copy = "[settings.container-registry]\nmirrors.\"public.ecr.aws\" = [\"m.example:443/v2\"]\n\
                        credentials = [{ registry = \"m.example:443\", username = \"u\", password = \"p\" }]";
    let (sandbox, run) = import(without_copy);
    run.says("host-login = false");
    assert_same_routes(&sandbox, "input");
}

/// Every run also fails if it prints the canary.
#[test]
fn no_slip_in_a_file_shows_a_password_or_goes_unreported() {
    let login = |fields: &str| format!("configs: {{h.example: {{auth: {fields}}}}}");
    let mirror = |configs: &str| format!("mirrors: {{docker.io: {{endpoint: [m.example]}}}}\nconfigs: {configs}");
    let kubespray = |entries: &str| format!("containerd_registries_mirrors: [{entries}]");
    let kubeone = |keys: &str| format!("containerRuntime: {{containerd: {{{keys}}}}}");
    let anywhere = |keys: &str| format!("spec: {{registryMirrorConfiguration: {{{keys}}}}}");
    let rancher = |keys: &str| format!("rkeConfig: {{registries: {{configs: {{}}}}, {keys}}}");
    let legacy = |keys: &str| format!("[plugins.cri.registry]\n{keys}");
    for (text, says) in [
        (login(&format!("{{username: a, password: b,{CANARY}}}")), "this key of"),
        (login(&format!("{{password:{CANARY}}}")), "is incomplete"),
        (format!("configs: {{'u:{CANARY}@h.example': {{tls: {{insecure_skip_verify: true}}}}}}"), "registry's name"),
        (format!("mirrors: {{a.io: {{endpoint: ['https://u:{CANARY}@m.example']}}}}"), "login in this URL"),
        (json!({ "auths": { "h.example": { "auth": encoded(format!("{CANARY}:")) } } }).to_string(), "empty password"),
        (json!({ "auths": { "*.example": { "auth": encoded("a:b") } } }).to_string(), "has a wildcard"),
        (mirror("{'m.example:443': {tls: {insecure_skip_verify: true}}}"), "only some routes to `m.example`"),
        (mirror("{'m.example:443': {auth: {username: a, password: b}}}"), "have a login today"),
        (mirror("{m.example: {insecure_skip_verify: true}}"), "no effect outside `tls`"),
        (rancher("machineGlobalConfig: {system-default-registry: m.example}"), "renames images"),
        (
            rancher("machineSelectorConfig: [{machineLabelSelector: {matchLabels: {a: b}}, config: {pause-image: p}}]"),
            "only for some machines",
        ),
        (kubespray("{prefix: a.io, mirrors: {host: m.example}}"), "where a list belongs"),
        (kubespray("{prefix: a.io}, {prefix: a.io}"), "an earlier entry"),
        (kubespray("{prefix: a.io, mirrors: [{host: m.example, skip_verify: '{{ a }}'}]}"), "`skip_verify` is missing"),
        (kubeone("registries: {a.io: {mirrors: [{url: m.example}]}}"), "where a URL belongs"),
        (kubeone("registries: [{name: a.io}]"), "where keys belong"),
        (kubeone("sandboxImage: r.example/Pause"), "this image name"),
        (anywhere("endpoint: m.example, ociNamespaces: {registry: a.io}"), "where a list belongs"),
        (anywhere("endpoint: m.example/eks"), "a scheme or a path"),
        ([anywhere("endpoint: a.example"), anywhere("endpoint: b.example")].join("\n---\n"), "a second cluster"),
        (legacy(&format!("headers.X-Key = ['{CANARY}']")), "the header `X-Key`"),
        (legacy("mirrors.'a.io'.endpoints = ['m.example']"), "did you mean `endpoint`?"),
        (format!("imports = ['conf.d/*.toml']\n{}", legacy("")), "this import is not read"),
    ] {
        let sandbox = Sandbox::new().file("input", &text);
        assert!(left_out(sandbox.run("import input").ok().says(says)) > 0, "{text}");
        sandbox.run("import input --format json").ok();
        sandbox.run("explain input");
    }
    let unverified = Sandbox::new().file("input", mirror("{m.example: {tls: {insecure_skip_verify: true}}}"));
    assert_eq!(left_out(unverified.run("import input --os bottlerocket").says("does not render as it is")), 1);
}

#[test]
fn a_user_name_that_is_none_becomes_a_variable() {
    import("containerd_registry_auth: [{registry: r.example, username: '{{ user }}', password: p}]")
        .1
        .says("env://R_EXAMPLE_USERNAME");
    import(&json!({ "auths": { "r.example": { "auth": encoded(format!("{CANARY}:x")) } } }).to_string())
        .1
        .says("env://R_EXAMPLE_USERNAME");
}

#[test]
fn a_key_in_another_case_is_imported_as_meant_and_explained_as_read() {
    let (sandbox, run) = import("mirrors: {docker.io: {Endpoint: [m.example]}}");
    run.says("the nodes ignore this key today").says("\"docker.io\" = \"m.example\"");
    sandbox.run("explain input busybox").finds(&["warning[ignored-key]"]).says("goes straight to the registry");
    Sandbox::new().file("input", "kind: KubeOneCluster").run("explain input").fails(1).says("`bootdata import`");
}

#[test]
fn ranchers_switch_counts_under_an_empty_selector_too() {
    let text = "rkeConfig:\n  registries: {mirrors: {docker.io: {endpoint: [m.example]}}}\n  \
                machineSelectorConfig: [{config: {disable-default-registry-endpoint: true}}]";
    import(text).1.finds(&[]).says("fallback = false");
}

#[test]
fn a_value_that_cannot_be_read_is_not_dropped() {
    for text in ["[settings]\nmotd = 2026-01-01\nntp.options = ['iburst']", "[plugins.a]\nb = 2026-01-01"] {
        Sandbox::new().file("a.toml", text).run("import a.toml").fails(1).says("put it in quotes");
    }
}

#[test]
fn a_template_keeps_its_interpolations_as_variables() {
    let template = "[settings.kubernetes]\ncluster-name = \"${cluster_name}\"\nmax-pods = ${var.max_pods}\n\
                    node-labels = { team = \"team-${team}\", again = \"${team}\" }\n";
    let sandbox = Sandbox::new().file("a.tftpl", template);
    sandbox.run("import a.tftpl -o node.toml").fails(2).says(".tera");
    sandbox.run("import a.tftpl -o node.toml.tera --strict").ok();
    let run = sandbox.run("render node.toml.tera --var cluster_name=prod --var-json max_pods=58 --var team=a");
    let expected = serde_json::json!({ "cluster-name": "prod", "max-pods": 58, "node-labels": { "team": "team-a", "again": "a" } });
    assert_eq!(run.settings()["kubernetes"], expected);
}

#[test]
fn what_a_template_cannot_keep_is_reported() {
    for line in ["%{ if gpu }\nregistry-qps = 5\n%{ endif }", "${extra}"] {
        let sandbox = Sandbox::new().file("a.tftpl", format!("[settings.kubernetes]\nmax-pods = 58\n{line}\n"));
        assert_eq!(sandbox.run("import a.tftpl --strict").finds(&["warning[not-imported]"]).code, 1);
    }
}

#[test]
fn a_node_config_keeps_its_settings() {
    let text = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: {maxPods: 58}\n    flags: [--v=2]\n";
    let sandbox = Sandbox::new().file("config.yaml", text);
    sandbox.run("import config.yaml -o node.toml --strict").ok();
    sandbox.run("explain --settings node.toml").ok().says("spec.kubelet.config.maxPods = 58").says("[\"--v=2\"]");
}

#[test]
fn a_template_of_a_node_config_keeps_its_variables() {
    let template = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config:\n      maxPods: ${pods}\n    \
                    flags:\n      - --node-labels=team=${var.true}\n  containerd:\n    config: |\n      [plugins.'io.containerd.grpc.v1.cri']\n      \
                    max_concurrent_downloads = ${pods}\n";
    let sandbox = Sandbox::new().file("a.yaml.tftpl", template);
    sandbox.run("import a.yaml.tftpl -o node.toml.tera --strict").ok();
    let run = sandbox.run("render node.toml.tera --var-json pods=58 --var true_value=a");
    run.ok().says("maxPods: 58\n").says("--node-labels=team=a").says("max_concurrent_downloads = 58\n");
    sandbox.run("explain a.yaml.tftpl --strict").ok();
}

#[test]
fn a_variable_may_be_the_auth_of_a_login() {
    let template = "[[settings.container-registry.credentials]]\nregistry = \"r.example\"\nauth = \"${auth}\"\n";
    let sandbox = Sandbox::new().file("a.tftpl", template);
    sandbox.run("import a.tftpl -o node.toml.tera --strict").ok();
    assert_eq!(sandbox.run("render node.toml.tera --var auth=dTpw").logins(), ["r.example u:p"]);
}
