//! `[proxy]` on every OS, and in every command.

use serde_json::{Value, json};

use crate::render::systems::yaml;
use crate::support::{CANARY, Run, Sandbox, ca};

pub const SYSTEMS: [&str; 8] =
    ["bottlerocket", "cloud-init", "containerd", "al2023", "k3s", "rke2", "flatcar", "talos"];
const URL: &str = "proxy.url = 'http://proxy.example:3128'";
const LOGIN: &str = "proxy.username = 'corp\\node'\nproxy.password.from = 'env://PASSWORD'";

fn sandbox(spec: &str) -> Sandbox {
    Sandbox::new().env("PASSWORD", &format!("p@/#%&='\" {CANARY}")).file("ca.pem", ca().pem).file("node.toml", spec)
}

fn url_with_login() -> String {
    format!("http://corp%5Cnode:p%40%2F%23%25%26%3D%27%22%20{CANARY}@proxy.example:3128")
}

fn render(spec: &str, flags: &str) -> Run {
    let output = if flags.contains("--os containerd") { "--out-dir tree" } else { "" };
    sandbox(spec).run(&format!("render node.toml {flags} {output}"))
}

fn no_proxy(spec: &str, flags: &str) -> String {
    let output = render(&format!("{URL}\n{spec}"), flags).ok().stdout();
    let line = output.lines().find(|line| line.to_lowercase().contains("no_proxy") || line.starts_with("no-proxy"));
    line.unwrap_or_default().split_once(['=', ':']).unwrap_or_default().1.replace(['"', '\'', ' ', '[', ']'], "")
}

/// For each image, whether the first hop of a pod's pull goes through the proxy.
fn first_hops(sandbox: &Sandbox, words: &str) -> Vec<Value> {
    let routes = sandbox.run(&format!("explain {words} --format json")).ok().json()["routes"].clone();
    let of_pods = routes.as_array().unwrap().iter().filter(|route| route["puller"] == "pods");
    of_pods.map(|route| route["hops"][0]["proxied"].clone()).collect()
}

#[test]
fn one_table_gives_the_same_ways_on_every_os_with_no_warning() {
    let spec = format!(
        "{URL}\nproxy.no-proxy = ['.corp.example']\n\
         [mirrors]\n'a.io' = 'near.example:5000'\n'b.io' = 'saas.example'\n'c.io' = 'quay.io'\n\
         [registries]\n'saas.example'.proxy = true\n'own.example'.proxy = false"
    );
    let images = "a.io/a b.io/a c.io/a own.example/a r.corp.example/a other.example/a";
    let expected = [false, true, true, false, false, true];
    for os in SYSTEMS {
        let sandbox = sandbox(&spec);
        assert_eq!(first_hops(&sandbox, &format!("node.toml {images} --os {os}")), expected, "{os}");
        let run = render(&spec, &format!("--os {os} --strict"));
        if !run.ok().bytes.is_empty() {
            assert_eq!(first_hops(&sandbox.file("data", &run.bytes), &format!("data {images}")), expected, "{os}");
        }
    }
    sandbox(&spec).run("explain node.toml a.io/a").says("; not through the proxy").says("; through the proxy");
}

#[test]
fn the_login_is_percent_encoded_and_only_in_what_root_can_read() {
    let spec = format!("{URL}\n{LOGIN}");
    assert_eq!(render(&spec, "--strict").settings()["network"]["https-proxy"], url_with_login());
    assert_eq!(
        yaml(&render(&spec, "--os talos --strict").stdout())[0]["machine"]["env"]["https_proxy"],
        url_with_login()
    );
    for os in ["cloud-init", "k3s"] {
        let mut config = yaml(&render(&spec, &format!("--os {os} --strict")).ok().stdout()).remove(0);
        let files = config["write_files"].as_array_mut().unwrap();
        let file = files.remove(files.iter().position(|file| file["path"] == "/etc/bootdata/proxy.env").unwrap());
        assert!(file["permissions"] == "0600" && file["content"].as_str().unwrap().contains(&url_with_login()));
        assert!(!config.to_string().contains(CANARY));
    }
    for os in SYSTEMS.into_iter().filter(|os| !["containerd", "flatcar"].contains(os)) {
        render(&spec, &format!("--os {os} --redact --allow readable-login"))
            .ok()
            .says("<redacted: env://PASSWORD for corp%5Cnode at http://proxy.example:3128>");
    }
}

#[test]
fn no_proxy_gets_what_each_os_knows_of_its_cluster() {
    let (loopback, metadata) = ("localhost,127.0.0.1,::1", "169.254.169.254,fd00:ec2::254");
    assert_eq!(no_proxy("", ""), metadata);
    assert_eq!(no_proxy("", "--variant vmware-k8s-1.33"), "");
    assert_eq!(no_proxy("", "--os cloud-init --via vmware"), loopback);
    for (os, spec, of_cluster) in [
        (
            "al2023",
            "al2023.cluster = { apiServerEndpoint = 'https://A.eks.example', cidr = '172.20.0.0/16' }",
            "a.eks.example,.svc,.cluster.local,172.20.0.0/16",
        ),
        ("k3s", "k3s = { server = 'https://[fd00::1]:6443', cluster-domain = 'own.local' }", "fd00::1,.svc,.own.local"),
        (
            "talos",
            "talos.cluster = { controlPlane.endpoint = 'https://api.example:6443', network.podSubnets = ['10.244.0.0/16'] }",
            "api.example,.svc,.cluster.local,10.244.0.0/16",
        ),
    ] {
        assert_eq!(no_proxy(spec, &format!("--os {os}")), format!("{loopback},{metadata},{of_cluster}"));
    }
}

#[test]
fn no_proxy_gets_each_mirror_inside_once() {
    let with = |spec: &str| no_proxy(spec, "--variant vmware-k8s-1.33 --allow endpoint-order --allow ecr-mirror");
    let ecr = crate::render::node_role::ECR;
    assert_eq!(
        with(&format!(
            "mirrors.'a.io' = ['M.example:5000', 'm.example/x', '{ecr}', 'mirror.gcr.io', 'localhost:5000']"
        )),
        "m.example"
    );
    assert_eq!(
        with("mirrors.'a.io' = 'm.corp.example'\nproxy.no-proxy = ' .corp.example, 10.0.0.0/8,'"),
        ".corp.example,10.0.0.0/8"
    );
    assert_eq!(
        with("mirrors.'a.io' = 'm.example'\nsettings.network.no-proxy = ['own.example', 'm.example']"),
        "own.example,m.example"
    );
    assert_eq!(
        with("mirrors.'a.io' = ['m.example', 'm.example:5000']\nregistries.'m.example:5000'.proxy = true"),
        "m.example:443"
    );
    assert_eq!(with("mirrors.'a.io' = { endpoints = 'm.example', fallback = false }"), "m.example,a.io");
    assert_eq!(with("proxy.no-proxy = \"a.example\\r\\nb.example\\n\""), "a.example,b.example");
    for os in ["bottlerocket", "k3s"] {
        let spec = format!(
            "{URL}\nmirrors = {{ '*' = 'm.example', 'nvcr.io' = ['m.example', 'nvcr.io'], 'own.io' = 'own.io' }}"
        );
        let entries = render(&spec, &format!("--os {os} --via vmware --strict")).ok().stdout();
        assert!(
            entries
                .lines()
                .filter(|it| it.to_lowercase().contains("no_proxy") || it.contains("no-proxy"))
                .all(|it| !it.contains(".io"))
        );
    }
    assert_eq!(
        no_proxy(
            "mirrors.'a.io' = 'http://m.example'\nregistries.'m.example'.proxy = true",
            "--os cloud-init --via vmware"
        ),
        "localhost,127.0.0.1,::1"
    );
}

#[test]
fn a_malformed_url_is_an_error_on_its_line_that_shows_no_password() {
    for (url, says) in [
        ("proxy.example:3128".to_owned(), "has no scheme"),
        ("socks5://proxy.example".to_owned(), "a scheme other than"),
        ("http://proxy.example:port".to_owned(), "a port that is not a number"),
        ("http://proxy.example/proxy.pac".to_owned(), "no PAC file"),
        ("http://proxy.example ".to_owned(), "has a space"),
        (String::new(), "no valid host"),
        (format!("http://u:{CANARY}@proxy.example"), "has a login in it"),
        (format!("http://u:{CANARY}"), "a port that is not a number"),
        (format!("u:{CANARY} x/@proxy.example"), "has a login in it"),
    ] {
        render(&format!("[proxy]\nurl = '{url}'"), "")
            .fails(1)
            .finds(&["error[invalid-spec]"])
            .says("node.toml:2:7")
            .says(says);
        sandbox("proxy.url.from = 'env://URL'").env("URL", &format!("{url} ")).run("render node.toml").fails(1);
    }
    assert_eq!(
        render("proxy.url = 'HTTPS://proxy.example/'", "").settings()["network"]["https-proxy"],
        "https://proxy.example"
    );
}

#[test]
fn an_entry_that_go_would_not_match_is_an_error_on_its_line() {
    let with = |entry: &str| {
        let by_hand = format!("[settings.network]\nhttps-proxy = 'http://p.example'\nno-proxy = ['{entry}']");
        [render(&format!("{URL}\n\nproxy.no-proxy = ['{entry}']"), ""), render(&by_hand, "")]
    };
    let with_password = format!("http://u:{CANARY}@a.example");
    for entry in [
        "*corp.example",
        "10.0.2.*",
        "https://corp.example",
        "corp.example/path",
        "a.example b.example",
        "a.example;b.example",
        "10.0.0.0/33",
        "10.0.",
        "10.0",
        ".10.0.0.1",
        "[::1]",
        "corp.example.",
        "a.example:x",
        "a.example, *b",
        &with_password,
    ] {
        for run in with(entry) {
            run.fails(1).finds(&["error[bad-no-proxy]"]).says("node.toml:3:");
        }
    }
    for entry in [
        "corp.example",
        ".corp.example",
        "*.corp.example",
        "Corp.example:8080",
        "10.0.2.2",
        "10.0.2.2:80",
        "10.0.2.0/24",
        "fd00::/8",
        "::1",
        "[::1]:80",
        "*",
        "a_b",
        "a.example, b.example",
    ] {
        with(entry).iter().for_each(|run| _ = run.ok().finds(&[]));
    }
}

#[test]
fn slips_in_the_table_are_refused() {
    for (os, spec, says) in [
        ("bottlerocket", "proxy.no-proxy = 'a.example'".to_owned(), "has no `url`"),
        ("bottlerocket", "proxy = 'http://proxy.example'".to_owned(), "must be a table"),
        ("bottlerocket", format!("{URL}\nproxy.username = 'u'"), "no `password` beside it"),
        ("bottlerocket", format!("{URL}\nproxy.username = 'u'\nproxy.pasword = '{CANARY}'"), "did you mean `password`"),
        ("bottlerocket", format!("{URL}\nproxy.username = 'a:b'\nproxy.password = 'c'"), "colon in its user name"),
        ("bottlerocket", format!("{URL}\nproxy.login.value = '{{\"identitytoken\": \"a\"}}'"), "is a token"),
        ("bottlerocket", format!("{URL}\nsettings.network.https-proxy = 'http://a.example'"), "set both here"),
        (
            "bottlerocket",
            format!("{URL}\nregistries.'m.example' = {{ plain-http = true, proxy = true }}"),
            "cannot send plain HTTP",
        ),
        (
            "cloud-init",
            format!("{URL}\nproxy.no-proxy = '.example'\nregistries.'m.example'.proxy = true"),
            "takes it off the proxy",
        ),
        (
            "bottlerocket",
            format!("{URL}\nsettings.network.no-proxy = ['a, m.example']\nregistries.'m.example'.proxy = true"),
            "takes it off",
        ),
        ("bottlerocket", "proxy.url = 'env://URL'".to_owned(), "{ from = SOURCE }"),
        ("bottlerocket", format!("{URL}\nproxy.no-proxy = 'env://LIST'"), "{ from = SOURCE }"),
        (
            "cloud-init",
            format!(
                "{URL}\ncloud-init.write_files = [{{ path = '/etc/systemd/system/containerd.service.d/a.conf', content = 'Environment=NO_PROXY=a' }}]"
            ),
            "set both here",
        ),
        (
            "rke2",
            format!(
                "{URL}\nrke2.cloud-init.write_files = [{{ path = '/etc/default/rke2-agent', content = 'https_proxy=a' }}]"
            ),
            "set both here",
        ),
        (
            "flatcar",
            format!(
                "{URL}\nflatcar.systemd.units = [{{ name = 'kubelet.service', dropins = [{{ name = 'a.conf', contents = 'Environment=NO_PROXY=a' }}] }}]"
            ),
            "set both here",
        ),
        ("talos", format!("{URL}\ntalos.machine.env.HTTPS_PROXY = 'http://a.example'"), "set both here"),
        ("al2023", format!("{URL}\nal2023.instance.environment.kubelet.no_proxy = 'a'"), "set both here"),
        ("k3s --as registries-yaml", format!("{URL}\nmirrors.'a.io' = 'm.example'"), "proxy.env"),
    ] {
        render(&spec, &format!("--os {os}")).fails(1).says(says);
    }
}

#[test]
fn a_layer_replaces_the_login_whole_and_may_add_entries() {
    let layer = "append = ['proxy.no-proxy']\nproxy = { login.value = 'a:b', no-proxy = 'b.example' }";
    let sandbox = sandbox(&format!("{URL}\n{LOGIN}\nproxy.no-proxy = ['a.example']")).file("more.toml", layer);
    assert_eq!(
        sandbox.run("render node.toml --with more.toml --via vmware").settings()["network"],
        json!({ "https-proxy": "http://a:b@proxy.example:3128", "no-proxy": ["a.example", "b.example"] })
    );
}

#[test]
fn the_ca_is_trusted_by_the_whole_node() {
    for os in SYSTEMS {
        let sandbox = sandbox(&format!("{URL}\nproxy.ca = 'ca.pem'"));
        let routes = sandbox.run(&format!("explain node.toml a.io/a --os {os} --format json")).ok().json();
        assert_eq!(routes["routes"][0]["hops"][0]["ca"].as_array().unwrap().len(), 1, "{os}");
    }
}

#[test]
fn nodeadm_gets_the_proxy_but_no_login_unless_that_is_allowed() {
    let environment = |run: &Run| {
        let output = run.ok().stdout();
        let node_config = output.split("--==BOOTDATA==").nth(1).unwrap().split_once("\n\n").unwrap().1;
        yaml(node_config)[0]["spec"]["instance"]["environment"]["default"].clone()
    };
    let al2023 = |more: &str, flags: &str| render(&format!("{URL}\n{more}"), &format!("--os al2023 {flags}"));
    assert_eq!(environment(&al2023("", "--strict"))["HTTPS_PROXY"], "http://proxy.example:3128");
    al2023(LOGIN, "").fails(1).finds(&["error[readable-login]"]).says("InstanceIdNodeName");
    al2023(&format!("{LOGIN}\nproxy.no-proxy = '.eks.amazonaws.com'"), "").fails(1);
    assert_eq!(environment(&al2023(LOGIN, "--allow readable-login"))["HTTPS_PROXY"], url_with_login());
    al2023("proxy.ca = 'ca.pem'", "").ok().finds(&["warning[proxy-ca-too-late]"]);
    for spared in [
        "al2023.featureGates.InstanceIdNodeName = true",
        "proxy.no-proxy = '.amazonaws.com'",
        "proxy.no-proxy = 'ec2.us-gov-west-1.amazonaws.com'",
        "proxy.no-proxy = '.cn-north-1.amazonaws.com.cn'",
    ] {
        let run = al2023(&format!("{LOGIN}\nproxy.ca = 'ca.pem'\n{spared}"), "--strict");
        assert_eq!(environment(run.says(&url_with_login())), Value::Null, "{spared}");
    }
    al2023("al2023.featureGates.FastImagePull = true", "").ok().says("soci-snapshotter.service.d");
}

#[test]
fn a_login_that_rke2_or_kubeadm_would_show_is_named() {
    render(&format!("{URL}\n{LOGIN}"), "--os rke2").ok().finds(&["warning[readable-login]"]);
    let units = "flatcar.systemd.units = [{ name = 'join.service', contents = \"[Service]\\nExecStart=/opt/bin/kubeadm join\" }, \
                 { name = 'other.service', contents = \"[Service]\\nUser=core\" }]";
    render(&format!("{URL}\n{LOGIN}\n{units}"), "--os flatcar").fails(1).finds(&["error[readable-login]"]);
    let with_drop_in = |spec: &str| {
        let config = render(&format!("{URL}\n{spec}\n{units}"), "--os flatcar --allow readable-login").ok().json();
        let units = config["systemd"]["units"].as_array().unwrap().iter();
        units.filter(|unit| unit["contents"].is_string() && unit["dropins"].is_array()).count()
    };
    assert_eq!([with_drop_in(""), with_drop_in(LOGIN)], [2, 1]);
}

fn in_boot_mode(proxy: &str, inline: &str) -> Sandbox {
    let spec = format!(
        "secrets.deliver = 'boot'\nsecrets.store = 'ssm://node'\n{inline}\n{proxy}\nmirrors.'a.io' = 'm.example'\nregistries.'m.example'.login = 'env://MIRROR'\nallow = ['fetch-may-fail']"
    );
    Sandbox::new().env("PASSWORD", "proxy-password").file("node.toml", spec)
}

#[test]
fn the_proxys_login_can_stay_inline_while_the_others_are_fetched_at_boot() {
    let by_hand = "settings.network = { https-proxy.from = 'env://URL', no-proxy = ['m.example'] }";
    let url = "http://corp%5Cnode:proxy-password@proxy.example:3128";
    for proxy in [&format!("{URL}\n{LOGIN}"), by_hand] {
        in_boot_mode(proxy, "").run("render node.toml").fails(1).says("add `inline = [\"proxy\"]`");
        let sandbox = in_boot_mode(proxy, "secrets.inline = ['proxy']").env("URL", url);
        // The mirror's login is not set, and is not needed.
        let settings = sandbox.run("render node.toml --strict").settings();
        assert!(settings["network"]["https-proxy"] == url && settings["container-registry"]["credentials"].is_null());
        let sandbox = sandbox.env("MIRROR", "u:mirror-password");
        let stored = sandbox.run("publish node.toml --print").ok().stdout();
        assert!(stored.contains("mirror-password") && !stored.contains("proxy"), "{stored}");
        for line in ["render node.toml --redact", "explain node.toml --settings", "check node.toml"] {
            assert!(!sandbox.run(line).ok().stdout().contains("proxy-password"), "{line}");
        }
        sandbox
            .run("render node.toml --as ec2nodeclass --name a")
            .fails(1)
            .finds(&["note[publish]", "error[secret-in-manifest]"]);
        let terraform = |query: Value| sandbox.run_with(&["terraform"], query.to_string().as_bytes());
        terraform(json!({ "spec": "node.toml" })).fails(1).says("secret-in-state");
        let result = terraform(json!({ "spec": "node.toml", "allow_secrets_in_state": "true" })).ok().json();
        assert!(result["user_data"].as_str().unwrap().contains(url) && !result["review"].to_string().contains(url));
    }
    in_boot_mode(URL, "secrets.inline = ['prxy']").run("render node.toml").fails(1).says("did you mean `proxy`");
}

#[test]
fn diff_shows_the_pulls_that_go_another_way_and_no_password() {
    for os in SYSTEMS {
        let old = format!("{URL}\nproxy.login.value = 'u:old'\nmirrors.'a.io' = 'm.example'");
        let new = format!("{}\nregistries.'m.example'.proxy = true", old.replace("u:old", &format!("u:{CANARY}")));
        let sandbox = sandbox(&new).file("old.toml", old);
        let words = format!("diff old.toml node.toml --os {os} --allow readable-login");
        sandbox.run(&words).ok().says("+   https://m.example/v2 through the proxy, then").says("the secret is changed");
        let member = sandbox.run(&format!("{words} --format json")).json()["members"][0].clone();
        let pull = member["pulls"].as_array().unwrap().iter().find(|pull| pull["registry"] == "a.io").unwrap();
        let proxied = json!({ "old": ["https://a.io/v2"], "new": ["https://m.example/v2", "https://a.io/v2"] });
        assert_eq!((&member["replaces_nodes"], &pull["proxied"]), (&json!(true), &proxied), "{os}");
    }
}

#[test]
fn explain_reads_the_proxy_in_user_data_that_others_wrote() {
    let cloud_config = |files: &[(&str, &str)]| {
        let files = files.iter().map(|(path, content)| json!({ "path": path, "content": content }));
        format!("#cloud-config\nwrite_files: {}", Value::from_iter(files))
    };
    let drop_in =
        format!("[Service]\nEnvironment=\"HTTPS_PROXY=http://u:{CANARY}@p.example\" \"NO_PROXY=b.io, a.io\"\n");
    let of_rke2 = "# HTTPS_PROXY=x\nCONTAINERD_HTTPS_PROXY=http://p.example\nno_proxy=\"a.io\"\n";
    for user_data in [
        cloud_config(&[("/etc/systemd/system/containerd.service.d/http-proxy.conf", &drop_in)]),
        cloud_config(&[("/etc/rancher/rke2/registries.yaml", "mirrors: {}"), ("/etc/default/rke2-agent", of_rke2)]),
        "apiVersion: v1alpha1\nkind: EnvironmentConfig\nvariables: {https_proxy: 'http://p.example', no_proxy: a.io}"
            .to_owned(),
    ] {
        assert_eq!(
            first_hops(&Sandbox::new().file("data", &user_data), "data a.io/a c.io/a"),
            [false, true],
            "{user_data}"
        );
    }
    let unread = sandbox(&format!("{URL}\nproxy.no-proxy.from = 'env://UNSET'"));
    assert_eq!(first_hops(&unread, "node.toml a.io/a --os cloud-init"), [Value::Null]);
}

#[test]
fn import_takes_each_tools_proxy_and_keeps_a_mirror_behind_it() {
    let url = format!("http://node:p%40{CANARY}@proxy.example:3128");
    for input in [
        format!(
            "[settings]\nnetwork = {{ https-proxy = '{url}', no-proxy = ['a.example'] }}\ncontainer-registry.mirrors.'quay.io' = ['https://m.example']"
        ),
        format!(
            "spec: {{registryMirrorConfiguration: {{endpoint: m.example}}, proxyConfiguration: {{httpProxy: '{url}', httpsProxy: '{url}', noProxy: [a.example]}}}}"
        ),
        format!(
            "containerRuntime: {{containerd: {{registries: {{quay.io: {{mirrors: [m.example]}}}}}}}}\nproxy: {{https: '{url}', noProxy: a.example}}"
        ),
        format!(
            "containerd_registries_mirrors: [{{prefix: quay.io, mirrors: [{{host: m.example}}]}}]\nhttp_proxy: '{url}'\nhttps_proxy: '{{{{ http_proxy }}}}'\nadditional_no_proxy: a.example"
        ),
        format!(
            "spec: {{rkeConfig: {{registries: {{mirrors: {{quay.io: {{endpoint: [m.example]}}}}}}}}, agentEnvVars: [{{name: HTTPS_PROXY, value: '{url}'}}, {{name: NO_PROXY, value: a.example}}]}}"
        ),
    ] {
        let spec: toml::Table =
            Sandbox::new().file("input", &input).run("import input --strict").ok().stdout().parse().unwrap();
        let password = json!({ "from": "env://PROXY_PASSWORD" });
        assert_eq!(
            json!([spec["proxy"], spec["registries"]["m.example"]["proxy"], spec.get("settings")]),
            json!([{ "url": "http://proxy.example:3128", "username": "node", "password": password, "no-proxy": ["a.example"] }, true, null]),
            "{input}"
        );
    }
    let import = |input: &str| Sandbox::new().file("input", input).run("import input");
    import("[settings.network]\nhttps-proxy = 'socks5://p.example'").ok().says("https-proxy = \"socks5://p.example\"");
    import("spec: {proxyConfiguration: {httpsProxy: 'p.example:80', noProxy: ['10.*']}}")
        .says("warning[not-imported]")
        .says("http://p.example:80");
}

#[test]
fn kubeadm_gets_the_proxy_from_the_fragment_for_cluster_api() {
    let run = sandbox(&format!("{URL}\ntarget.os = 'cloud-init'")).run("capi secret node.toml --cluster a --fragment");
    let commands = yaml(&run.ok().stdout())[0]["preKubeadmCommands"].clone();
    assert_eq!(commands.as_array().unwrap().last().unwrap(), ". /etc/bootdata/use-proxy.sh");
}

#[test]
fn kubeadm_is_found_in_each_form_in_which_it_would_show_the_login() {
    let with_login = |os: &str, more: &str| render(&format!("{URL}\n{LOGIN}\n{more}"), &format!("--os {os}"));
    for config in [
        r#"systemd.units = [{ name = 'a.service', contents = "ExecStart=kubeadm \\\n  join" }]"#,
        "storage.files = [{ path = '/opt/a', contents.source = 'data:,kubeadm%20--v%3D2%20join' }]",
    ] {
        with_login("flatcar", &format!("flatcar.{config}")).fails(1).finds(&["error[readable-login]"]);
    }
    let unit = "flatcar.systemd.units = [{ name = 'a.service', contents = 'a', dropins = [{ name = 'b.conf', contents = 'User=core' }] }]";
    let config = with_login("flatcar", unit).ok().json();
    let own = config["systemd"]["units"].as_array().unwrap().iter().find(|unit| unit["name"] == "a.service").unwrap();
    assert!(!own.to_string().contains("proxy.env"));

    for (commands, is_unmasked) in [
        ("'kubeadm join a > /var/log/join 2>&1'", true),
        ("'kubeadm join a 2>&1 | tee log'", true),
        ("'exec > log 2>&1', 'kubeadm join a'", true),
        ("'kubeadm join a && echo done > /run/done'", false),
        ("'kubeadm join a 2>&1', 'other 2> log'", false),
        ("'kubeadm join a > /dev/null 2>&1'", false),
    ] {
        let expected: &[&str] = if is_unmasked { &["warning[readable-login]"] } else { &[] };
        with_login("cloud-init", &format!("cloud-init.runcmd = [{commands}]")).ok().finds(expected);
    }
}

#[test]
fn ignition_gets_the_proxy_beside_the_users_own_entries() {
    let own = "flatcar = { ignition.proxy.noProxy = ['a.example'], storage.files = [{ path = '/a', contents.source = 'https://b.example' }] }";
    let proxy = render(&format!("{URL}\n{own}"), "--os flatcar --strict").ok().json()["ignition"]["proxy"].clone();
    assert_eq!(
        [&proxy["httpsProxy"], &proxy["noProxy"][0], &proxy["noProxy"][1]],
        ["http://proxy.example:3128", "a.example", "localhost"]
    );
}

#[test]
fn diff_sees_a_change_beside_a_secret_that_it_does_not_read() {
    let old = format!("{URL}\n{LOGIN}\nproxy.no-proxy = 'a.example'\nmirrors.'a.io' = {{ from = 'env://MIRROR' }}");
    for os in SYSTEMS {
        for (before, after, code) in
            [("proxy.example", "other.example", 4), ("corp", "other", 4), ("a.example", "b.example", 4), ("", "", 0)]
        {
            let sandbox = sandbox(&old.replace(before, after)).file("old.toml", &old);
            let run = sandbox.run(&format!("diff old.toml node.toml --exit-code --os {os} --allow readable-login"));
            assert_eq!(run.code, code, "{os}, {after}: {}{}", run.stdout(), run.stderr);
        }
    }
}
