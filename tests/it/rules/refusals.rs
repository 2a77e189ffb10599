//! Specs whose output would be known to break the node or to lose a part of the spec.

use crate::rules::bottlerocket::check;
use crate::support::{Sandbox, render, render_for};

const MIRROR: &str = "mirrors.'docker.io' = 'h.example/hub'\n";
const LOGIN: &str = "registries.'h.example' = { username = 'u', password = 'p' }\n";
const SOCI: &str = "settings.container-runtime.snapshotter = 'soci'\n";

#[test]
fn what_is_a_warning_in_finished_user_data_stops_a_spec_until_it_is_allowed() {
    let proxy = "settings.network.https-proxy = 'http://u:a#b@proxy.example:3128'";
    check("", proxy.trim_start_matches("settings.")).ok().finds(&["warning[bad-url]"]);
    render(proxy).fails(1).finds(&["error[bad-url]"]);
    render(&format!("allow = ['bad-url']\n{proxy}")).ok().finds(&[]);
    let sandbox = Sandbox::new().file("node.toml", proxy);
    sandbox.run("render node.toml --allow bad-url").ok().finds(&[]);
    sandbox.run_with(&["terraform"], br#"{"spec": "node.toml"}"#).fails(1).says("error[bad-url]");
    sandbox.run("capi secret node.toml --cluster a").fails(1).says("error[bad-url]");
}

#[test]
fn a_value_that_stops_a_service_of_the_os_is_an_error_everywhere() {
    for (setting, code) in [
        ("container-registry.mirrors = [{ registry = '', endpoint = ['https://h.example'] }]", "incomplete-entry"),
        ("kubernetes.api-server = 'api.example:6443'", "cannot-join"),
        ("kubernetes.api-server = 'api.example'", "cannot-join"),
    ] {
        let expected = format!("error[{code}]");
        assert_eq!(check("", setting).finds(&[&expected]).code, 1);
        render(&format!("settings.{setting}")).fails(1).finds(&[&expected]);
    }
}

#[test]
fn soci_is_refused_where_a_pull_would_fail_or_reach_a_barred_upstream() {
    let on_release =
        |release: &str, spec: &str| render_for("aws-k8s-1.34", &format!("target.version = '{release}'\n{SOCI}{spec}"));
    on_release("1.66.0", "").ok().finds(&[]);
    on_release("1.70.0", MIRROR).ok().finds(&["warning[soci-bypass]"]);
    on_release("1.66.0", &format!("{MIRROR}{LOGIN}")).fails(1).finds(&["error[soci-breaks-pulls]"]);
    on_release("1.66.0", &format!("{MIRROR}target.fallback = false")).fails(1).says("error[soci-breaks-pulls]");
    on_release("1.71.0", MIRROR).ok().says("note[soci-bypass]");

    let fast = format!("target.os = 'al2023'\nal2023.featureGates.FastImagePull = true\n{MIRROR}");
    render(&fast).ok().finds(&["warning[soci-bypass]"]);
    render(&format!("{fast}target.fallback = false")).fails(1).says("error[soci-breaks-pulls]");
    render(&fast.replace("true", "false")).ok().finds(&[]);
    for spec in [fast, format!("{SOCI}{MIRROR}")] {
        Sandbox::new().file("a", spec).run("explain a nginx").says("pods: takes its layers from the upstream");
    }
}

#[test]
fn tinkerbells_placeholder_must_be_readable_and_in_no_secret() {
    let secret = |password: &str, flags: &str| {
        let spec = format!("settings.kubernetes.provider-id = 'PROVIDER_ID'\n{}", LOGIN.replace("'p'", password));
        Sandbox::new().file("a.toml", spec).run(&format!("capi secret a.toml --cluster a {flags}"))
    };
    secret("'p'", "").ok();
    secret("'p'", "--encode gzip").fails(1).says("cannot replace `PROVIDER_ID` in gzip");
    secret("'aPROVIDER_IDb'", "").fails(1).says("would replace a part of this secret");
}

#[test]
fn text_with_nul_bytes_is_an_error_that_names_the_cause() {
    let without_mark = crate::support::utf16("[settings]\nmotd = 'a'\n").split_off(2);
    let sandbox = Sandbox::new().file("a/user-data.toml", without_mark);
    for line in ["render a/user-data.toml", "check a/user-data.toml", "check a", "import a/user-data.toml"] {
        assert_eq!(sandbox.run(line).says("UTF-16 without a byte-order mark").code, 1, "{line}");
    }
}

#[test]
fn a_node_that_joins_eks_is_known_to_get_an_ecr_token() {
    let joining = |server: &str| {
        render(&format!("mirrors.'*' = 'h.example'\n{LOGIN}settings.kubernetes.api-server = 'https://{server}'"))
    };
    joining("a1.gr7.eu-west-1.eks.amazonaws.com").fails(1).says("error[ecr-token-to-mirror]");
    joining("k8s.example.com").ok().says("note[ecr-token-to-mirror]");

    let spec =
        format!("mirrors.'*' = 'h.example'\n{LOGIN}settings.kubernetes.api-server = 'https://a.eks.amazonaws.com'");
    let line = format!("explain node.toml {}/app:1 --format json", crate::render::node_role::ECR);
    let explained = Sandbox::new().file("node.toml", spec).run(&line).json();
    assert_eq!(explained["routes"][0]["hops"][0]["ecr_token"], true);
}

#[track_caller]
fn assert_refused_until_allowed(spec: &str, code: &str) {
    render(spec).fails(1).finds(&[&format!("error[{code}]")]);
    render(&format!("allow = ['{code}']\n{spec}")).ok().finds(&[]);
}

#[test]
fn a_value_that_the_node_is_known_to_drop_is_refused() {
    let on = |variant: &str, release: &str, setting: &str| {
        format!("target = {{ variant = '{variant}', version = '{release}' }}\nsettings.{setting}")
    };
    let hardening = "container-runtime.enable-unprivileged-ports = false";
    let provider = |key: &str| {
        let patterns = "image-patterns = ['*.dkr.ecr.*.amazonaws.com']";
        format!("kubernetes.credential-providers.ecr-credential-provider = {{ enabled = true, {patterns}, {key} }}")
    };
    for spec in [
        on("aws-k8s-1.33", "1.50.0", hardening),
        on("aws-k8s-1.33", "1.60.0", "kubernetes.ids-per-pod = 131072"),
        on("aws-k8s-1.31", "1.50.0", "kubernetes.single-process-oom-kill = true"),
        on("aws-ecs-2", "1.50.0", "ecs.image-cleanup-wait = '1m'"),
    ] {
        assert_refused_until_allowed(&spec, "ignored-value");
    }
    let home = on("aws-k8s-1.33", "1.50.0", &provider("environment.HOME = '/tmp'"));
    assert_refused_until_allowed(&home, "overridden-setting");
    render(&on("aws-k8s-1.31", "1.50.0", "kubernetes.single-process-oom-kill = false")).ok();
    // A later release may have fixed it.
    render(&on("aws-k8s-1.33", "1.56.0", hardening)).ok().finds(&["note[ignored-value]"]);

    let ignored = |release: &str, key: &str| on("aws-k8s-1.33", release, &provider(&format!("{key} = '1h'")));
    for spec in [ignored("1.50.0", "lifetime"), ignored("1.99.0", "cache_duration")] {
        assert_refused_until_allowed(&spec, "ignored-key");
    }
    render(&ignored("1.99.0", "lifetime")).ok().finds(&["warning[ignored-key]"]);
}

#[test]
fn a_misspelt_key_that_the_node_would_ignore_is_refused() {
    for (spec, code) in [
        ("target.os = 'al2023'\nal2023.kubelet.config.maxpods = 58", "ignored-key"),
        ("target.os = 'al2023'\nal2023.instance.localstorage.strategy = 'RAID0'", "ignored-key"),
        ("target.os = 'al2023'\nal2023.instance.localStorage.strategy = 'raid0'", "ignored-value"),
        ("target.os = 'cloud-init'\ncloud-init.runcmds = ['kubeadm join']", "ignored-key"),
        ("target.os = 'k3s'\nk3s.cloud-init.write-files = []", "ignored-key"),
    ] {
        assert_refused_until_allowed(spec, code);
    }
    // A newer nodeadm may know these.
    render("target.os = 'al2023'\nal2023.featureGates.NewGate = true").ok().finds(&["warning[ignored-key]"]);
    render("target.os = 'al2023'\nal2023.instance.localStorage.strategy = 'Striped'")
        .ok()
        .finds(&["warning[ignored-value]"]);
    render("target.os = 'cloud-init'\ncloud-init.user.name = 'ops'").ok().finds(&[]);
}

#[test]
fn a_lone_certificate_that_hides_a_route_or_is_never_read_is_refused() {
    let spec = |os: &str, registry: &str, paths: &[&str]| {
        let list = if os == "flatcar" { "flatcar.storage.files".to_owned() } else { format!("{os}.write_files") };
        let list = list.replace("al2023", "al2023.cloud-init");
        let files = paths.iter().map(|path| format!("[[{list}]]\npath = '/etc/containerd/certs.d/{path}'\n"));
        format!("target.os = '{os}'\nmirrors.'{registry}' = 'h.example'\n{}", String::from_iter(files))
    };
    for os in ["cloud-init", "al2023", "flatcar"] {
        for (registry, path) in
            [("*", "quay.io/ca.crt"), ("quay.io", "quay.io/ca.crt"), ("a.example:5000", "a.example:5000/ca.crt")]
        {
            let run = render(&spec(os, registry, &[path]));
            assert!(run.fails(1).findings().contains(&"error[own-routes]".to_owned()), "{os} {registry}");
        }
        // The user has asked for a route of their own, or the spec has none that the file could undo.
        for spec in [
            spec(os, "*", &["quay.io/ca.crt", "quay.io/hosts.toml"]),
            spec(os, "gcr.io", &["quay.io/ca.crt"]),
            spec(os, "*", &["h.example/ca.crt", "pki/ca.crt"]),
        ] {
            render(&spec).ok().says("warning[own-routes]");
        }
    }
    assert_refused_until_allowed(&spec("cloud-init", "*", &["quay.io/ca.crt"]), "own-routes");

    let in_two_parts =
        spec("cloud-init", "*", &["quay.io/ca.crt"]).replace("[[cloud-init", "cloud-init.from = 'a'\n[[cloud-init");
    let sandbox = Sandbox::new()
        .file("a", "#cloud-config\nwrite_files: [{ path: /etc/containerd/certs.d/quay.io/hosts.toml }]\n")
        .file("node.toml", in_two_parts);
    sandbox.run("render node.toml --as mime").ok();
}

#[test]
fn a_static_pod_with_a_pull_secret_is_refused_where_the_kubelet_refuses_it() {
    let pod = crate::support::encoded("kind: Pod\nspec: { imagePullSecrets: [{ name: a }] }");
    let spec = format!("settings.kubernetes.static-pods.a = {{ enabled = true, manifest = '{pod}' }}\n");
    assert_refused_until_allowed(&format!("{spec}target.variant = 'aws-k8s-1.34'"), "static-pod-pull-secret");
    for run in
        [render(&spec), render_for("aws-k8s-1.33", &spec), render_for("aws-k8s-1.34", &spec.replace("true", "false"))]
    {
        run.ok().finds(&["warning[static-pod-pull-secret]"]);
    }
}

#[test]
fn a_url_that_lacks_a_slash_after_its_scheme_is_refused() {
    for setting in [
        "network.https-proxy = 'http:/proxy.example:3128'",
        "kubernetes.api-server = 'https:/api.example'",
        "kubernetes.api-server = 'https:api.example'",
    ] {
        render(&format!("settings.{setting}")).fails(1).finds(&["error[bad-url]"]);
    }
    render("settings.network.https-proxy = 'proxy.example:3128'").ok().finds(&[]);
}

#[test]
fn soci_is_also_found_in_containerds_own_configuration() {
    let old_name = "plugins.'io.containerd.grpc.v1.cri'.containerd.snapshotter = 'soci'";
    let new_name = "plugins.'io.containerd.cri.v1.images'.snapshotter = 'soci'";
    for (os, table, key) in [
        ("al2023", "al2023.containerd.config", old_name),
        ("al2023", "al2023.containerd.config", new_name),
        ("cloud-init", "containerd", old_name),
        ("flatcar", "flatcar.containerd", old_name),
    ] {
        let spec = format!("target.os = '{os}'\n{MIRROR}{table}.{key}\n");
        render(&spec).ok().finds(&["warning[soci-bypass]"]);
        render(&format!("{spec}target.fallback = false")).fails(1).says("error[soci-breaks-pulls]");
        render(&spec.replace("'soci'", "'overlayfs'")).ok().finds(&[]);
        Sandbox::new().file("a", spec).run("explain a nginx").says("pods: takes its layers from the upstream");
    }
}

#[test]
fn a_mirror_that_docker_cannot_use_is_reported() {
    for endpoint in ["h.example/hub", "art.example/artifactory/api/docker/hub"] {
        let spec = format!("mirrors.'docker.io' = '{endpoint}'\n");
        assert_refused_until_allowed(&format!("{spec}target.variant = 'aws-ecs-2'"), "unused-mirror");
        render_for("aws-ecs-3", &spec).ok().finds(&[]);
    }
    let at_root = "mirrors.'docker.io' = 'h.example'\n";
    render_for("aws-ecs-2", at_root).ok().finds(&[]);
    render_for("aws-ecs-2", &format!("{at_root}{LOGIN}")).ok().says("warning[ecs-login]");
    render_for("aws-ecs-3", &format!("{at_root}{LOGIN}")).ok().finds(&[]);
}

#[test]
fn a_variant_is_one_that_a_release_has() {
    let sandbox = Sandbox::new().file("node.toml", "settings.motd = 'a'");
    for (variant, findings) in [
        ("aws-k8s-1.99", &["warning[known-bad-release]"][..]),
        ("aws-k8s-1.3", &["warning[known-bad-release]"]),
        ("metal-k8s-1.33", &["warning[known-bad-release]"]),
        ("aws-k8s-1.38", &["note[known-bad-release]"]),
        ("aws-k8s-1.24", &[]),
        ("aws-ecs-1", &[]),
    ] {
        sandbox.run(&format!("render node.toml --variant {variant}")).ok().finds(findings);
    }
    let assumed = |text: &str, release: &str| {
        let run =
            Sandbox::new().file("node.toml", text).run(&format!("explain --settings node.toml --os-version {release}"));
        run.ok().stdout().split(' ').nth(1).unwrap().to_owned()
    };
    assert_eq!(assumed("settings.motd = 'a'", "1.55.0"), "aws-k8s-1.35");
    assert_eq!(assumed("settings.motd = 'a'", "1.20.0"), "aws-k8s-1.30");
    assert_eq!(assumed("settings.ecs.cluster = 'a'", "1.40.0"), "aws-ecs-2");
}
