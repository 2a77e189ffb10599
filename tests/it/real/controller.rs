//! The bootstrap provider against kube-apiserver, under the roles that it ships with.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::management::{Management, eventually, kubeconfig, lock_pools, server_ca};
use super::provided;
use crate::support::{CANARY, Sandbox, decoded, in_repository, login_of, settings_of};

const MIRROR: &str = r#"
mirrors."public.ecr.aws" = "harbor.example.com/ecr"
registries."harbor.example.com".login = "k8s://./registry-credentials"
"#;

fn token_in(data: &str) -> String {
    settings_of(data)["kubernetes"]["bootstrap-token"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_machine_gets_its_data_and_a_token_that_authenticates() {
    let management = Management::new("whole-path");
    let mut controller = management.controller("");
    management.add_login();
    let spec = format!("{MIRROR}settings.kubernetes.node-labels.team = \"{{{{ team }}}}-{{{{ cluster_name }}}}\"");
    management.owned("Machine", "worker-0", json!({ "spec": spec, "vars": { "team": "a" } }));
    management.reaches("worker-0", "Ready");

    let (config, secret) = (management.get("bootdataconfig/worker-0"), management.get("secret/worker-0"));
    let status = &config["status"];
    assert_eq!(
        json!([status["ready"], status["initialization"]["dataSecretCreated"], status["dataSecretName"]]),
        json!([true, true, "worker-0"])
    );
    let owner = &secret["metadata"]["ownerReferences"][0];
    assert_eq!((&owner["uid"], &owner["controller"]), (&config["metadata"]["uid"], &json!(true)));
    assert_eq!(secret["metadata"]["labels"], json!({ "cluster.x-k8s.io/cluster-name": "prod" }));
    assert_eq!((&secret["type"], secret["data"].get("format")), (&json!("cluster.x-k8s.io/secret"), None));

    let data = management.data("worker-0");
    let (settings, token) = (settings_of(&data), token_in(&data));
    let expected = json!({
        "api-server": "https://10.0.0.1:6443", "authentication-mode": "tls", "bootstrap-token": token,
        "cluster-certificate": server_ca(), "cluster-dns-ip": "10.128.0.10", "cluster-domain": "cluster.local",
        "cluster-name": "prod", "server-tls-bootstrap": false, "node-labels": { "team": "a-prod" },
    });
    assert_eq!((&settings["kubernetes"], &settings["network"]["hostname"]), (&expected, &json!("worker-0")));
    let logins: Vec<String> =
        settings["container-registry"]["credentials"].as_array().unwrap().iter().map(login_of).collect();
    assert_eq!(logins, [format!("robot:a\"b\\t{CANARY}"), format!("robot:a\"b\\t{CANARY}")]);
    assert!(management.groups_of(&token).to_string().contains("system:bootstrappers:kubeadm:default-node-token"));
    assert_eq!((controller.fetch("healthz").as_deref(), controller.metric("render_seconds_count")), (Some("ok\n"), 1));
    assert_eq!(controller.stop(), Some(0));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_machine_gets_the_proxy_with_a_login_from_a_secret() {
    let management = Management::new("proxy");
    let _controller = management.controller("");
    management.add_login();
    let proxy = "proxy = { url = 'http://proxy.example:3128', login = 'k8s://./registry-credentials' }";
    management.machine("a", &format!("{MIRROR}{proxy}"));
    management.reaches("a", "Ready");
    let network = &settings_of(&management.data("a"))["network"];
    assert_eq!(network["https-proxy"], format!("http://robot:a%22b%5Ct{CANARY}@proxy.example:3128"));
    assert_eq!(network["no-proxy"], json!(["harbor.example.com", "public.ecr.aws"]));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn it_waits_in_the_contracts_order_and_pauses() {
    let management = Management::new("waits");
    management.patch("cluster/prod", json!({ "status": null }));
    let _controller = management.controller("");
    let unowned = json!({ "apiVersion": "bootstrap.cluster.x-k8s.io/v1alpha1", "kind": "BootdataConfig", "metadata": { "name": "unowned" }, "spec": {} });
    management.apply(&unowned);
    management.machine("a", "");
    management.reaches("a", "WaitingForClusterInfrastructure");
    // These are the fields of v1beta1.
    management.patch("cluster/prod", json!({ "status": { "infrastructureReady": true } }));
    management.reaches("a", "WaitingForControlPlane");
    let initialized = json!([{ "type": "ControlPlaneInitialized", "status": "True" }]);
    management.patch("cluster/prod", json!({ "spec": { "paused": true }, "status": { "conditions": initialized } }));
    management.reaches("a", "Paused");
    management.patch("bootdataconfig/a", json!({ "metadata": { "annotations": { "cluster.x-k8s.io/paused": "" } } }));
    management.machine("b", "");
    management.reaches("b", "Paused");
    assert!(management.get("secret/b").is_null() && management.tokens().is_empty());

    management.patch("cluster/prod", json!({ "spec": { "paused": false } }));
    management.reaches("b", "Ready");
    assert!(management.get("secret/a").is_null() && management.get("bootdataconfig/unowned")["status"].is_null());
    management.patch("bootdataconfig/a", json!({ "metadata": { "annotations": null } }));
    management.reaches("a", "Ready");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn no_node_boots_without_its_login() {
    let management = Management::new("missing");
    let _controller = management.controller("");
    management.machine("a", MIRROR);
    assert!(management.reaches("a", "SourceUnavailable").contains("`registry-credentials`: it was not found"));
    let events = management.get("events.events.k8s.io");
    assert_eq!(
        json!([events["items"][0]["reason"], events["items"][0]["regarding"]["name"]]),
        json!(["SourceUnavailable", "a"])
    );
    management.secret("registry-credentials", json!({ "username": CANARY, "password": "" }));
    assert!(management.reaches("a", "InvalidSpec").contains("spec.tera:3"));
    assert!(management.get("secret/a").is_null() && management.tokens().is_empty());
    assert_eq!(management.get("bootdataconfig/a")["status"]["ready"], false);

    management.add_login();
    management.reaches("a", "Ready");
    assert!(
        management.data("a").contains("harbor.example.com")
            && !management.get("events.events.k8s.io").to_string().contains(CANARY)
    );
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_tenant_reads_only_what_is_open_to_it() {
    let (management, other) = (Management::new("tenant"), Management::new("neighbour"));
    other.add_login();
    management.secret("prod-ca", json!({ "key": CANARY }));
    management.secret("open", json!({ "key": CANARY }));
    management.kubectl("label secret open bootstrap.cluster.x-k8s.io/bootdata-source=true", "").unwrap();
    for name in ["capi/tenant/a", "capi/neighbour/a"] {
        super::moto::create(name, "stored");
    }
    let _controller = management.controller("--allow-store secretsmanager://capi/{namespace}/");
    let motd = |source: &str| format!("settings.motd = {{ from = \"{source}\" }}");
    let refused = [
        (motd("k8s://neighbour/registry-credentials#password"), "another namespace"),
        (motd("k8s://./prod-ca#key"), "not open to specs"),
        (motd("k8s://./prod-kubeconfig#value"), "not open to specs"),
        (motd("/etc/hostname"), "no spec may read"),
        (motd("env://OF_THE_CONTROLLER"), "no spec may read"),
        ("settings.motd = \"{{ secret(from='/etc/hostname') }}\"".to_owned(), "no spec may read"),
        (format!("extends = [\"{}\"]", in_repository("examples/fleet/gpu.toml")), "only `builtin:`"),
        (motd("secretsmanager://capi/neighbour/a"), "no prefix"),
        (motd("ssm://capi/tenant/a"), "no prefix"),
    ];
    for (number, (spec, why)) in refused.iter().enumerate() {
        management.machine(&format!("refused-{number}"), spec);
        assert!(management.reaches(&format!("refused-{number}"), "SourceForbidden").contains(why), "{spec}");
    }
    for (name, source, text) in
        [("a", "k8s://tenant/open#key", CANARY), ("b", "secretsmanager://capi/tenant/a", "stored")]
    {
        management.machine(name, &motd(source));
        management.reaches(name, "Ready");
        assert!(management.data(name).contains(text));
    }
    let as_host =
        "mirrors.'a.io' = { from = 'k8s://./open#key', secret = false }\nsettings.network.https-proxy = 'p.example'";
    management.machine("quoted", as_host);
    management.reaches("quoted", "Ready");
    let events = management.get("events.events.k8s.io").to_string().to_lowercase();
    assert!(events.contains("no-proxy") && !events.contains(&CANARY.to_lowercase()), "{events}");
    let before = management.get("secret/prod-ca");
    management.machine("prod-ca", "");
    management.reaches("prod-ca", "SecretTaken");
    assert_eq!(management.get("secret/prod-ca"), before);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_kubeconfig_that_names_a_program_or_a_file_is_refused() {
    let (management, sandbox) = (Management::new("kubeconfig"), Sandbox::new().file("token", "admin"));
    let _controller = management.controller("");
    let exec = json!({ "apiVersion": "client.authentication.k8s.io/v1", "command": "/usr/bin/touch", "args": [sandbox.path("ran")] });
    for (name, user) in [("a", json!({ "exec": exec })), ("b", json!({ "tokenFile": sandbox.path("token") }))] {
        management
            .secret("prod-kubeconfig", json!({ "value": kubeconfig(&provided("BOOTDATA_TEST_KUBERNETES"), user) }));
        management.machine(name, "");
        assert!(management.reaches(name, "KubeconfigUnusable").contains("names a program or a file"));
    }
    assert!(!sandbox.path("ran").exists() && management.tokens().is_empty());
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_costly_template_fails_alone() {
    let management = Management::new("costly");
    let _controller = management.controller("");
    let each = "{% for a in range(end=90000) %}";
    management.machine("slow", &format!("{each}{each}{each}{{% endfor %}}{{% endfor %}}{{% endfor %}}"));
    management
        .machine("large", "{% set_global a = 'a' %}{% for b in range(end=40) %}{% set_global a = a ~ a %}{% endfor %}");
    management.machine("other-os", "target.os = \"talos\"");
    management.machine("at-boot", "secrets = { deliver = 'boot', store = 'ssm://a' }\ntarget.via = 'ec2'");
    // Within a template's budget, but it needs about twice the memory that the kernel lets it have.
    let deep_key = ".bbbbbb".repeat(58);
    management.machine(
        "wide",
        &format!("{{% for a in range(end=1900) %}}settings.a{{{{ a }}}}{deep_key} = 1\n{{% endfor %}}"),
    );
    management.machine("sound", "");
    assert!(management.reaches("at-boot", "InvalidSpec").contains("publishes no document"));
    assert!(management.reaches("wide", "TemplateTooCostly").contains("was stopped"));
    for (name, reason) in
        [("slow", "TemplateTooCostly"), ("large", "TemplateTooCostly"), ("other-os", "InvalidSpec"), ("sound", "Ready")]
    {
        management.reaches(name, reason);
    }
    management.machine("slow", "");
    management.reaches("slow", "Ready");
}

/// It is killed while it waits for the workload cluster, with the data written and the token not.
#[test]
#[ignore = "needs kube-apiserver"]
fn a_kill_midway_leaves_one_token_and_the_same_secret() {
    let management = Management::new("killed");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    management.set_kubeconfig(&format!("https://{}", silent.local_addr().unwrap()));
    let controller = management.controller("");
    management.machine("a", "");
    let _connection = silent.accept().unwrap();
    drop(controller);
    let before = management.get("secret/a");
    assert!(!before.is_null() && management.get("bootdataconfig/a")["status"]["ready"] != true);

    management.set_kubeconfig(&provided("BOOTDATA_TEST_KUBERNETES"));
    // The second time, only the status is lost.
    for _ in 0..2 {
        management
            .kubectl("patch bootdataconfig/a --subresource status --type merge -p {\"status\":null}", "")
            .unwrap();
        let controller = management.controller("");
        management.reaches("a", "Ready");
        let tokens: Vec<String> = management.tokens().into_iter().map(|(token, _)| token).collect();
        assert_eq!((tokens, &management.get("secret/a")), (vec![token_in(&management.data("a"))], &before));
        assert_eq!(controller.metric("render_seconds_count"), 0);
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn after_a_move_the_status_is_rebuilt_and_nothing_else() {
    let management = Management::new("moved");
    management.add_login();
    let controller = management.controller("");
    management.machine("a", MIRROR);
    management.reaches("a", "Ready");
    drop(controller);
    let (data, token) = (management.data("a"), management.tokens().remove(0).0);

    // The node joined long ago, its token is gone, and no status came along.
    management.kubectl(&format!("delete secret bootstrap-token-{} -n kube-system", &token[..6]), "").unwrap();
    management.kubectl("delete secret/registry-credentials bootdataconfig/a", "").unwrap();
    management.machine("a", MIRROR);
    management.patch("machine/a", json!({ "spec": { "bootstrap": { "dataSecretName": "a" } } }));
    management.patch("cluster/prod", json!({ "status": null }));
    let controller = management.controller("");
    management.reaches("a", "Ready");
    assert_eq!(
        (management.data("a"), management.tokens(), controller.metric("render_seconds_count")),
        (data, Vec::new(), 0)
    );
    let owner = management.get("secret/a")["metadata"]["ownerReferences"][0]["uid"].clone();
    assert_eq!(owner, management.get("bootdataconfig/a")["metadata"]["uid"]);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_pool_that_was_edited_during_a_move_gets_new_data() {
    let (_pools, management) = (lock_pools(), Management::new("moved-pool"));
    let pool = |motd: &str| {
        management.owned("MachinePool", "a", json!({ "spec": format!("settings.motd = '{motd}'"), "join": "Manual" }))
    };
    let controller = management.controller("");
    pool("before");
    management.reaches("a", "Ready");
    drop(controller);
    management.kubectl("delete bootdataconfig/a", "").unwrap();
    pool("after");
    management.patch(
        "machinepool/a",
        json!({ "spec": { "template": { "spec": { "bootstrap": { "dataSecretName": "a" } } } } }),
    );
    let _controller = management.controller("");
    eventually("new data", || (settings_of(&management.data("a"))["motd"] == "after").then_some(()));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_data_secret_that_is_deleted_before_the_join_is_made_again() {
    let management = Management::new("deleted");
    let _controller = management.controller("--token-ttl 10");
    management.machine("a", "");
    management.reaches("a", "Ready");
    management.kubectl("delete secret/a --wait=false", "").unwrap();
    eventually("a new Secret", || (!management.get("secret/a").is_null()).then_some(()));
    let token = token_in(&management.data("a"));
    eventually("its token to authenticate", || (!management.groups_of(&token).is_null()).then_some(()));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_token_lives_until_its_node_joins() {
    let management = Management::new("joins");
    let _controller = management.controller("--token-ttl 6");
    management.machine("a", "");
    management.reaches("a", "Ready");
    let (token, first_expiry) = management.tokens().remove(0);
    eventually("a later expiry", || (management.tokens()[0].1 > first_expiry).then_some(()));
    assert_eq!((management.tokens().len(), token_in(&management.data("a"))), (1, token.clone()));
    management.patch("machine/a", json!({ "status": { "nodeRef": { "name": "a" } } }));
    eventually("the token to run out", || management.groups_of(&token).is_null().then_some(()));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_pools_token_rotates_and_outlives_a_missing_login() {
    let (_pools, management) = (lock_pools(), Management::new("pool"));
    management.add_login();
    let _controller = management.controller("--token-ttl 10");
    management.owned("MachinePool", "a", json!({ "spec": MIRROR }));
    management.reaches("a", "Ready");
    let first = management.data("a");
    assert!(settings_of(&first)["network"].get("hostname").is_none());
    let second =
        eventually("a rotation", || Some(token_in(&management.data("a"))).filter(|it| *it != token_in(&first)));
    assert!(management.tokens().iter().any(|(token, _)| *token == second));

    management.kubectl("delete secret registry-credentials", "").unwrap();
    management.reaches("a", "SourceUnavailable");
    let token = token_in(&management.data("a"));
    let expiry = || management.tokens().into_iter().find(|(other, _)| *other == token).unwrap().1;
    let before = expiry();
    eventually("a later expiry", || (expiry() > before).then_some(()));
    assert_eq!(management.get("bootdataconfig/a")["status"]["ready"], true);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_pools_token_outlives_a_costly_edit() {
    let (_pools, management) = (lock_pools(), Management::new("edited"));
    let _controller = management.controller("--token-ttl 10");
    management.owned("MachinePool", "a", json!({}));
    management.reaches("a", "Ready");
    let costly = "{% for a in range(end=90000) %}".repeat(2) + &"{% endfor %}".repeat(2);
    management.owned("MachinePool", "a", json!({ "spec": costly }));
    management.reaches("a", "TemplateTooCostly");
    let token = token_in(&management.data("a"));
    let expiry = || management.tokens().into_iter().find(|(other, _)| *other == token).unwrap().1;
    for _ in 0..2 {
        let before = expiry();
        eventually("a later expiry", || (expiry() > before).then_some(()));
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn data_that_was_not_handed_out_follows_its_spec_and_only_the_named_config_gets_any() {
    let management = Management::new("outdated");
    management.set_kubeconfig("https://127.0.0.1:1");
    let _controller = management.controller("");
    management.machine("a", "settings.motd = 'old'");
    management.reaches("a", "TokenUnavailable");
    let (token, mut other) = (token_in(&management.data("a")), management.get("bootdataconfig/a"));
    other["metadata"] = json!({ "name": "other", "ownerReferences": other["metadata"]["ownerReferences"] });
    other["status"] = Value::Null;
    management.apply(&other);
    management.machine("a", "settings.motd = 'new'");
    management.set_kubeconfig(&provided("BOOTDATA_TEST_KUBERNETES"));
    management.reaches("a", "Ready");
    assert_eq!(settings_of(&management.data("a"))["motd"], "new");
    let tokens: Vec<String> = management.tokens().into_iter().map(|(token, _)| token).collect();
    assert_eq!((tokens, management.get("secret/other")), (vec![token], Value::Null));
}

/// Puts someone else's token with the id of `token` into the workload cluster, and returns its Secret.
fn take_the_id_of(management: &Management, token: &str) -> Value {
    let (id, _) = token.split_once('.').unwrap();
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "bootstrap.kubernetes.io/token",
        "metadata": { "name": format!("bootstrap-token-{id}"), "namespace": "kube-system" },
        "stringData": { "token-id": id, "token-secret": "0123456789abcdef", "description": "another holder" },
    });
    serde_json::from_str(&management.kubectl("create -n kube-system -o json -f -", &secret.to_string()).unwrap())
        .unwrap()
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_token_whose_id_is_taken_is_replaced_before_it_is_handed_out() {
    let (_pools, management) = (lock_pools(), Management::new("same-id"));
    let assert_is_replaced = |name: &str, lost: &str, other: &Value| {
        let token = token_in(&management.data(name));
        assert_ne!(token, lost);
        assert!(management.tokens().iter().any(|(granted, _)| *granted == token));
        let after = management.get(&format!("secret/{} -n kube-system", other["metadata"]["name"].as_str().unwrap()));
        assert_eq!(after["data"], other["data"]);
    };
    management.set_kubeconfig("https://127.0.0.1:1");
    let _controller = management.controller("");
    management.machine("a", "");
    management.reaches("a", "TokenUnavailable");
    let lost = token_in(&management.data("a"));
    let other = take_the_id_of(&management, &lost);
    management.set_kubeconfig(&provided("BOOTDATA_TEST_KUBERNETES"));
    management.reaches("a", "Ready");
    assert_is_replaced("a", &lost, &other);

    management.owned("MachinePool", "b", json!({ "spec": "settings.motd = 'old'" }));
    management.reaches("b", "Ready");
    let lost = decoded(&management.get("secret/b")["data"]["next-token"]);
    let other = take_the_id_of(&management, &lost);
    management.owned("MachinePool", "b", json!({ "spec": "settings.motd = 'new'" }));
    eventually("new data", || (settings_of(&management.data("b"))["motd"] == "new").then_some(()));
    assert_is_replaced("b", &lost, &other);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn eks_needs_no_token_and_a_pool_follows_its_spec() {
    let (_pools, management) = (lock_pools(), Management::new("eks"));
    management.apply(&json!({
        "apiVersion": "controlplane.cluster.x-k8s.io/v1beta2", "kind": "AWSManagedControlPlane",
        "metadata": { "name": "plane" }, "spec": { "eksClusterName": "eks_prod" },
    }));
    let endpoint = json!({ "host": "https://abc.eks.example", "port": 443 });
    management.patch("cluster/prod", json!({ "spec": { "controlPlaneEndpoint": endpoint, "controlPlaneRef": { "kind": "AWSManagedControlPlane", "name": "plane" } } }));
    let _controller = management.controller("");
    management.owned("MachinePool", "a", json!({}));
    management.reaches("a", "Ready");
    let expected = json!({ "api-server": "https://abc.eks.example", "cluster-certificate": server_ca(), "cluster-name": "eks_prod" });
    assert_eq!(
        (settings_of(&management.data("a")), management.tokens()),
        (json!({ "kubernetes": expected }), Vec::new())
    );
    management.owned("MachinePool", "a", json!({ "spec": "settings.motd = \"new\"" }));
    eventually("new data", || management.data("a").contains("new").then_some(()));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn it_serves_only_its_namespace_and_its_filter() {
    let (management, other) = (Management::new("filtered"), Management::new("unwatched"));
    for (place, name) in [(&other, "a"), (&management, "unlabelled"), (&management, "a")] {
        place.machine(name, "");
    }
    for place in [&other, &management] {
        place.kubectl("label bootdataconfig a cluster.x-k8s.io/watch-filter=ours", "").unwrap();
    }
    let controller = management.controller("--watch-filter ours");
    management.reaches("a", "Ready");
    assert_eq!(
        [other.get("bootdataconfig/a"), management.get("bootdataconfig/unlabelled")].map(|it| it["status"].clone()),
        [Value::Null, Value::Null]
    );
    assert_eq!(controller.metric("render_seconds_count"), 1);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn of_two_replicas_one_leads() {
    let management = Management::new("replicas");
    let flags = "--leader-elect --lease-duration 9";
    let mut first = management.controller(flags);
    eventually("a leader", || (first.metric("leader") == 1).then_some(()));
    let second = management.controller(flags);
    management.machine("a", "");
    management.reaches("a", "Ready");
    assert_eq!([&first, &second].map(|it| (it.metric("leader"), it.metric("render_seconds_count"))), [(1, 1), (0, 0)]);

    assert_eq!(first.stop(), Some(0));
    management.machine("b", "");
    management.reaches("b", "Ready");
    let third = management.controller(flags);
    drop(second);
    management.machine("c", "");
    management.reaches("c", "Ready");
    assert_eq!((third.metric("render_seconds_count"), management.tokens().len()), (1, 3));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_examples_and_the_secret_are_accepted_and_work() {
    let management = Management::new("examples");
    management.add_login();
    let _controller = management.controller("");
    for name in ["aws", "vsphere"] {
        let text = std::fs::read_to_string(in_repository(&format!("examples/cluster-api/{name}.yaml"))).unwrap();
        let template =
            crate::render::systems::yaml(&text).into_iter().find(|it| it["kind"] == "BootdataConfigTemplate").unwrap();
        management.owned("Machine", name, management.apply(&template)["spec"]["template"]["spec"].clone());
        management.reaches(name, "Ready");
        let data = management.data(name);
        let pinned = data.replace(&token_in(&data), "<token>").replace(&server_ca(), "<ca>");
        insta::assert_snapshot!(format!("example-{name}"), pinned);
    }
    assert!(!management.get("events.events.k8s.io").to_string().contains("SpecHasWarnings"));
    for os in ["bottlerocket", "cloud-init"] {
        let sandbox = Sandbox::new().file("node.toml", "mirrors.\"[fd00::5]:5000\" = \"m.example\"");
        let secret = sandbox.run(&format!("capi secret node.toml --cluster prod --suffix --os {os}")).ok().stdout();
        management.kubectl("apply --server-side --validate=strict -f -", &secret).unwrap();
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_vsphere_machine_takes_gzip() {
    let management = Management::new("gzip");
    let _controller = management.controller("");
    management.owned("Machine", "a", json!({ "spec": "settings.motd = 'a'", "gzip": true }));
    management.reaches("a", "Ready");
    assert!(management.get("secret/a")["data"]["value"].as_str().unwrap().starts_with("H4sI"));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_tinkerbell_machine_gets_the_placeholder_for_its_provider_id() {
    let management = Management::new("tinkerbell");
    management.machine("a", "");
    management.patch("machine/a", json!({ "spec": { "infrastructureRef": { "kind": "TinkerbellMachine" } } }));
    let _controller = management.controller("");
    management.reaches("a", "Ready");
    assert_eq!(settings_of(&management.data("a"))["kubernetes"]["provider-id"], "PROVIDER_ID");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_tenant_cannot_run_sops() {
    let management = Management::new("sops");
    let _controller = management.controller("");
    management.machine("a", "registries.'h.example'.login = 'sops:///etc/secrets.yaml'");
    management.reaches("a", "SourceForbidden");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn it_is_ready_only_when_its_watches_have_listed() {
    let (_pools, management) = (lock_pools(), Management::new("unlisted"));
    let grant = |name: &str, resources: &str| {
        management.kubectl(&format!("create role {name} --verb list,watch --resource {resources}"), "").unwrap();
        management
            .kubectl(&format!("create rolebinding {name} --role {name} --serviceaccount unlisted:a"), "")
            .unwrap();
    };
    management.kubectl("create serviceaccount a", "").unwrap();
    grant("some", "bootdataconfigs,clusters,machinepools");
    let controller = management.start_controller("a", "");
    controller.logs("a watch failed");
    assert_eq!((controller.fetch("healthz").is_some(), controller.fetch("readyz")), (true, None));
    grant("rest", "machines");
    eventually("the controller to be ready", || controller.fetch("readyz"));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn machine_pools_may_be_installed_later() {
    let (_pools, management) = (lock_pools(), Management::new("late-pools"));
    let set_served = |is_served: bool| {
        let patch = json!([{ "op": "replace", "path": "/spec/versions/0/served", "value": is_served }]);
        let line = "patch crd/machinepools.cluster.x-k8s.io --type json --patch-file /dev/stdin";
        management.kubectl(line, &patch.to_string()).unwrap();
        let kinds = || management.kubectl("get --raw /apis/cluster.x-k8s.io/v1beta2", "").unwrap();
        eventually("discovery to follow", || (kinds().contains("machinepools") == is_served).then_some(()));
    };
    set_served(false);
    let controller = management.controller("");
    set_served(true);
    management.owned("MachinePool", "a", json!({ "join": "Manual", "spec": "settings.motd = 'a'" }));
    management.reaches("a", "Ready");
    controller.logs("MachinePools have been installed");
}
