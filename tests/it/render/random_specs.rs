//! The first rule, on seeded random specs: what renders with no `allow` offers each login only to its own host, and no
//! public output has a secret.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::render::node_role::ECR;
use crate::support::{CANARY, Sandbox, encoded, entries, login_of, seeded};

const REGISTRIES: [&str; 5] = ["docker.io", "quay.io", "public.ecr.aws", "own.example", "*"];
const MIRRORS: [&str; 4] = ["a.example", "b.example:5000", "own.example", ECR];
const OWN_ECR: &str = "444455556666.dkr.ecr.us-east-1.amazonaws.com";
const TARGETS: [&str; 17] = [
    "",
    "--variant metal-k8s-1.30",
    "--variant metal-k8s-1.30",
    "--variant vmware-k8s-1.33",
    "--variant aws-k8s-1.33",
    "--variant aws-k8s-1.33",
    "--variant aws-ecs-2",
    "--variant aws-ecs-3",
    "--via eks-managed",
    "--via karpenter",
    "--os al2023",
    "--os cloud-init",
    "--os containerd",
    "--os k3s",
    "--os rke2",
    "--os flatcar",
    "--os talos",
];

/// Enough of the specs that render must have these notes, or the test would prove little.
const FEATURES: [&str; 2] = ["[host-login-copied]", "[upstream-blocked]"];

fn is_bottlerocket(target: &str) -> bool {
    !target.starts_with("--os")
}

/// Each login says whose it is: its user is the name of its host.
fn login(host: &str) -> Value {
    match host {
        ECR => json!({ "node-role": true }),
        _ => json!({ "username": name_of(host), "password": CANARY }),
    }
}

fn name_of(host: &str) -> &str {
    host.split(':').next().unwrap().trim_start_matches("registry-1.")
}

fn mirror() -> impl Strategy<Value = Value> {
    let flag = || proptest::option::weighted(0.15, any::<bool>());
    (proptest::collection::btree_set(select(&MIRRORS[..]), 1..3), flag(), flag()).prop_map(|(hosts, fallback, copy)| {
        let mut mirror = json!({ "endpoints": Vec::from_iter(hosts.iter().map(|host| format!("{host}/cache"))) });
        for (key, flag) in [("fallback", fallback), ("host-login", copy)] {
            flag.inspect(|flag| mirror[key] = json!(flag));
        }
        mirror
    })
}

fn case() -> impl Strategy<Value = (&'static str, Value)> {
    let mirrors = proptest::collection::btree_map(select(&REGISTRIES[..]), mirror(), 1..3);
    let logins = proptest::collection::btree_set(select([&MIRRORS[..], &MIRRORS, &REGISTRIES[..4]].concat()), 1..4);
    let source = proptest::option::weighted(0.4, select([&REGISTRIES[..4], &MIRRORS[..2]].concat()));
    (select(&TARGETS[..]), mirrors, logins, source, 0..3).prop_map(|(target, mirrors, logins, source, proxy)| {
        let registries = BTreeMap::from_iter(logins.into_iter().map(|host| (host, login(host))));
        let mut spec = json!({ "mirrors": mirrors, "registries": registries });
        if target.ends_with("aws-ecs-2") {
            // Its Docker can use only a mirror at the root of a host.
            spec = serde_json::from_str(&spec.to_string().replace("/cache", "")).unwrap();
        }
        if let Some(registry) = source.filter(|_| is_bottlerocket(target)) {
            spec["settings"]["host-containers"]["a"] =
                json!({ "enabled": true, "source": format!("{registry}/a/b:1") });
        }
        let url = "http://proxy.example:3128";
        match proxy {
            1 if is_bottlerocket(target) => spec["settings"]["network"]["https-proxy"] = json!(url),
            2 => spec["proxy"] = json!({ "url": url, "username": "node", "password": CANARY }),
            _ => {}
        }
        (target, spec)
    })
}

fn host_in(url: &Value) -> &str {
    url.as_str().unwrap().split('/').nth(2).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The hosts that a Bottlerocket node asks for an image of `registry`. This follows the settings, and not `explain`.
fn hosts_asked(settings: &Value, registry: &str) -> Vec<String> {
    let mirrors = entries(settings, "mirrors");
    let mirror = [registry, "*"].into_iter().find_map(|name| mirrors.iter().find(|it| it["registry"] == name));
    let upstream = if registry == "docker.io" { "registry-1.docker.io" } else { registry };
    let by_command = settings["bootstrap-commands"]["000-bootdata-hosts"]["commands"][0][3].as_str();
    let applied = by_command.map_or(settings.clone(), |text| serde_json::from_str(text).unwrap());
    let is_blocked = |host: &str| {
        let is_listed = |list: &Value| items(list).any(|name| name == host.split(':').next().unwrap());
        items(&applied["network"]["hosts"]).any(|entry| entry[0] == "127.0.0.2" && is_listed(&entry[1]))
            && (settings["network"]["https-proxy"].is_null() || is_listed(&settings["network"]["no-proxy"]))
    };
    let endpoints = mirror.into_iter().flat_map(|mirror| items(&mirror["endpoint"])).map(host_in);
    endpoints.chain([upstream]).filter(|host| !is_blocked(host)).map(str::to_owned).collect()
}

fn assert_bottlerocket_keeps_logins_apart(settings: &Value, target: &str) {
    let logins = entries(settings, "credentials");
    let user_under = |name: &str| {
        let entry = logins.iter().find(|it| it["registry"] == name.trim_start_matches("registry-1."))?;
        Some(login_of(entry).split(':').next().unwrap().to_owned())
    };
    let source = settings["host-containers"]["a"]["source"].as_str().and_then(|it| it.split('/').next());
    let is_on_aws = target.contains("aws-") || target.contains("--via");
    let patterns = &settings["kubernetes"]["credential-providers"]["ecr-credential-provider"]["image-patterns"];
    for registry in [&REGISTRIES[..4], &MIRRORS[..2]].concat() {
        let hosts = hosts_asked(settings, registry);
        let is_pulled_by_host_ctr = source == Some(registry) || (registry == "public.ecr.aws" && !is_on_aws);
        // A login under this name whose upstream is blocked is the form that Bottlerocket documents for the mirror's.
        let is_for_the_mirror = |user: &String| user == "public.ecr.aws" && !hosts.contains(user);
        let for_all_hosts = user_under(registry).filter(|user| is_pulled_by_host_ctr && !is_for_the_mirror(user));
        for host in &hosts {
            for user in user_under(host).iter().chain(&for_all_hosts) {
                assert_eq!(user, name_of(host), "a pull from {registry} offers a foreign login");
            }
            let gets_token = registry != "public.ecr.aws" && items(patterns).any(|pattern| pattern == registry);
            assert!(!gets_token || host == ECR, "a pull from {registry} offers the ECR token to {host}");
        }
    }
}

fn assert_no_route_has_a_stray_login(routes: &Value) {
    for route in items(routes).filter(|route| route["puller"] != "host-containers") {
        for hop in items(&route["hops"]).filter(|hop| hop["blocked"] == false) {
            let host = host_in(&hop["url"]);
            let is_own = hop["login"].as_str().is_none_or(|filed_under| name_of(filed_under) == name_of(host));
            assert!(is_own && hop["login_meant_for"].is_null(), "{route:#}");
        }
    }
}

/// The sandbox watches for the canary itself. This adds its base64, at each offset.
fn assert_public(sandbox: &Sandbox, target: &str, spec: &Value) {
    let in_base64 = [0, 1, 2].map(|skipped| encoded(&CANARY[skipped..skipped + 9]));
    let mut in_boot_mode = spec.clone();
    in_boot_mode["secrets"] = json!({ "deliver": "boot", "store": "secretsmanager://a" });
    std::fs::write(sandbox.path("boot.toml"), toml::to_string(&in_boot_mode).unwrap()).unwrap();
    std::fs::write(sandbox.path("old.toml"), "mirrors.'gcr.io' = 'old.example'").unwrap();
    for line in [
        "render node.toml --redact",
        "render node.toml --as ec2nodeclass --name a",
        "render boot.toml",
        "check node.toml --format sarif",
        "explain node.toml --settings",
        "diff old.toml node.toml --format markdown",
    ] {
        let run = sandbox.run(&format!("{line} {target}"));
        let shown = run.stdout() + &run.stderr;
        assert!(!shown.contains(CANARY) && !in_base64.iter().any(|it| shown.contains(it)), "{line}\n{shown}");
    }
}

#[test]
fn what_renders_offers_no_login_to_another_host_and_shows_no_secret() {
    let rendered = RefCell::new(BTreeMap::<&str, usize>::new());
    let check = |(target, spec): (&'static str, Value)| {
        let sandbox = Sandbox::new().file("node.toml", toml::to_string(&spec).unwrap());
        let output = if target.ends_with("containerd") { "--out-dir out" } else { "" };
        let run = sandbox.run(&format!("render node.toml {target} {output}"));
        if run.code != 0 {
            run.fails(1);
            return Ok(());
        }
        let features = FEATURES.into_iter().filter(|sign| run.stderr.contains(sign));
        features.chain([target]).for_each(|kind| *rendered.borrow_mut().entry(kind).or_default() += 1);
        if is_bottlerocket(target) {
            assert_bottlerocket_keeps_logins_apart(&run.settings(), target);
        }
        let images = [&REGISTRIES[..4], &[OWN_ECR]].concat().join("/a/b ");
        let explained = sandbox.run(&format!("explain node.toml {target} {images}/a/b --format json"));
        assert_no_route_has_a_stray_login(&explained.ok().json()["routes"]);
        assert_public(&sandbox, target, &spec);
        Ok(())
    };
    TestRunner::new(seeded(600)).run(&case(), check).unwrap();
    let rendered = rendered.into_inner();
    assert!(
        TARGETS.iter().chain(&FEATURES).all(|kind| rendered.get(kind).is_some_and(|count| *count >= 5)),
        "{rendered:?}"
    );
}
