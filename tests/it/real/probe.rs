//! `probe` against real registries: each failure has its own cause and fix.

use rcgen::CertificateParams;
use serde_json::{Value, json};

use super::image::Image;
use super::registries::{Registries, Setup};
use super::web;
use crate::support::{Authority, CANARY, Identity, Run, Sandbox};

/// The binary gets the registries' names, and this machine would trust their CA.
pub fn sandbox(registries: &Registries) -> Sandbox {
    Sandbox::new()
        .file("hosts", registries.hosts_file())
        .file("ca.pem", &registries.authority.pem)
        .after_mounting("mount --bind hosts /etc/hosts")
        .env("SSL_CERT_FILE", "ca.pem")
        .env("PASSWORD", CANARY)
        .env("WRONG", &format!("x{CANARY}"))
}

/// Probes `quay.io` behind `endpoint`, whose host has the keys `settings`.
fn probe(registries: &Registries, endpoint: &str, settings: &str, words: &str) -> Run {
    let host = endpoint.trim_start_matches("http://").split('/').next().unwrap();
    let spec = format!(
        "target.os = \"cloud-init\"\nmirrors.\"quay.io\" = \"{endpoint}\"\nregistries.\"{host}\" = {{ {settings} }}"
    );
    sandbox(registries).file("node.toml", spec).run(&format!("probe node.toml {words}"))
}

#[track_caller]
pub fn fails_with(run: &Run, code: &str, says: &str) {
    let mut findings = run.findings();
    findings.dedup();
    assert_eq!((run.code, findings), (3, vec![format!("error[{code}]")]), "{}{}", run.stdout(), run.stderr);
    run.says(says);
}

const CA: &str = "ca = \"ca.pem\"";
pub const LOGIN: &str = "ca = \"ca.pem\", username = \"node\", password = { from = \"env://PASSWORD\" }";

fn with_identity(make: impl Fn(&Authority) -> Identity) -> Registries {
    let mut registries = Registries::new();
    let identity = Some(make(&registries.authority));
    registries.serve("m.example", Setup { identity, ..Setup::default() });
    registries
}

#[test]
#[ignore = "needs docker-registry"]
fn a_sound_mirror_passes_and_the_upstream_is_left_alone() {
    let mut registries = Registries::new();
    registries
        .serve("m.example", Setup::login(CANARY))
        .hold("m.example", "team/app", "1")
        .serve("quay.io", Setup::default());
    probe(&registries, "m.example/team", LOGIN, "").ok().finds(&[]).says("ok: the API answers, and takes the login");
    let run = probe(&registries, "m.example/team", LOGIN, "quay.io/app:1 --format json");
    let hops = &run.ok().json()["routes"][0]["hops"];
    assert_eq!([0, 1].map(|hop| &hops[hop]["result"]["status"]), [&json!("ok"), &json!("skipped")]);
    assert_eq!(registries.lookups("1"), ["m.example/v2/team/app/manifests/1?ns=quay.io as node"]);
    assert!(!registries.was_contacted("quay.io"));

    fails_with(&probe(&registries, "m.example/team", LOGIN, "quay.io/app:1 --upstream"), "unknown-ca", "`quay.io`");
    assert!(registries.was_contacted("quay.io"));
}

#[test]
#[ignore = "needs docker-registry"]
fn a_pods_image_needs_no_join_token_and_no_login_for_host_ctr() {
    let mut registries = Registries::new();
    registries.serve("m.example", Setup::login(CANARY)).hold("m.example", "a/b", "1");
    let spec = format!(
        "mirrors.'quay.io' = 'm.example'\nregistries.'m.example' = {{ {LOGIN} }}\n\
         settings.kubernetes.bootstrap-token.from = 'env://ABSENT'"
    );
    sandbox(&registries).file("node.toml", spec).run("probe node.toml quay.io/a/b:1").ok().finds(&[]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_name_and_a_connection_come_first() {
    let mut registries = Registries::new();
    registries.serve("m.example:5000", Setup { is_plain_http: true, ..Setup::default() });
    fails_with(&probe(&registries, "absent.example", "", ""), "unknown-host", "does not resolve");
    fails_with(&probe(&registries, "m.example", "", ""), "no-connection", "refuses the connection");
    fails_with(&probe(&registries, "m.example:5000", "", ""), "no-connection", "plain-http = true");
    probe(&registries, "m.example:5000", "plain-http = true", "").ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn an_unknown_ca_is_one_though_this_machine_trusts_it() {
    let registries = with_identity(|authority| authority.issue("m.example"));
    fails_with(&probe(&registries, "m.example", "", ""), "unknown-ca", "node.toml:2");
    probe(&registries, "m.example", "skip-verify = true", "").ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_missing_intermediate() {
    let registries = with_identity(|authority| authority.intermediate().issue("m.example"));
    fails_with(&probe(&registries, "m.example", CA, ""), "missing-intermediate", "send the whole chain");
    let registries = with_identity(|authority| {
        let intermediate = authority.intermediate();
        let leaf = intermediate.issue("m.example");
        Identity { pem: leaf.pem + &intermediate.pem, ..leaf }
    });
    probe(&registries, "m.example", CA, "").ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_wrong_name() {
    let registries = with_identity(|authority| authority.issue("other.example"));
    fails_with(&probe(&registries, "m.example", CA, ""), "wrong-name", "is for `other.example`");
}

/// With no extensions, OpenSSL 3.0 writes version 1 of X.509, which rustls cannot read.
/// Its default lifetime of 30 days would give `certificate-expiry` from the next second on.
#[test]
#[ignore = "needs docker-registry"]
fn a_common_name_alone_is_no_name() {
    let folder = Sandbox::new();
    let script =
        "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=m.example -keyout key -out request
                  openssl x509 -req -in request -key key -days 365 -out certificate";
    assert!(folder.command("/bin/sh").args(["-c", script]).output().unwrap().status.success());
    let (pem, key_pem) = (folder.read("certificate"), folder.read("key"));
    let registries = with_identity(|_| Identity { pem: pem.clone(), key_pem: key_pem.clone() });
    fails_with(
        &probe(&registries, "m.example", &format!("ca = {pem:?}"), ""),
        "wrong-name",
        "a common name does not count",
    );
    probe(&registries, "m.example", "skip-verify = true", "").ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn an_expired_certificate() {
    let mut parameters = CertificateParams::new(["m.example".to_owned()]).unwrap();
    parameters.not_after = rcgen::date_time_ymd(2020, 2, 3);
    let registries = with_identity(|authority| authority.sign(&parameters));
    fails_with(&probe(&registries, "m.example", CA, ""), "expired-certificate", "to 2020-02-03");
}

/// `openssl req -x509` makes such a certificate, and containerd takes it.
#[test]
#[ignore = "needs docker-registry"]
fn a_self_signed_ca_may_be_the_servers_own_certificate() {
    let (mut parameters, key) =
        (CertificateParams::new(["m.example".to_owned()]).unwrap(), rcgen::KeyPair::generate().unwrap());
    parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let pem = parameters.self_signed(&key).unwrap().pem();
    let registries = with_identity(|_| Identity { pem: pem.clone(), key_pem: key.serialize_pem() });
    probe(&registries, "m.example", &format!("ca = {pem:?}"), "").ok();
    fails_with(&probe(&registries, "m.example", CA, ""), "unknown-ca", "give that CA");
}

#[test]
#[ignore = "needs docker-registry"]
fn a_client_certificate() {
    let mut registries = Registries::new();
    registries.serve("m.example", Setup { wants_client_certificate: true, ..Setup::default() });
    fails_with(&probe(&registries, "m.example", CA, ""), "tls-failure", "client-cert");
    let client = registries.authority.issue("node");
    let settings = format!("{CA}, client-cert = {:?}, client-key.value = {:?}", client.pem, client.key_pem);
    probe(&registries, "m.example", &settings, "").ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_wrong_or_missing_password() {
    let mut registries = Registries::new();
    registries.serve("m.example", Setup::login(CANARY));
    for image in ["", "quay.io/a/b"] {
        fails_with(
            &probe(&registries, "m.example", &LOGIN.replace("PASSWORD", "WRONG"), image),
            "wrong-login",
            "node.toml:3",
        );
        fails_with(&probe(&registries, "m.example", CA, image), "login-needed", "none is offered");
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn a_token_service_is_asked_as_containerd_asks_it() {
    let mut registries = Registries::new();
    let auth = web::token_service(&mut registries, "auth.example", CANARY, 200);
    registries.serve("m.example", Setup { auth: Some(auth), ..Setup::default() }).hold("m.example", "team/app", "1");
    let token = "ca = \"ca.pem\", identity-token = { from = \"env://PASSWORD\" }";
    for login in [LOGIN, token] {
        for image in ["", "quay.io/app:1"] {
            probe(&registries, "m.example/team", login, image).ok().says("takes the login");
            fails_with(
                &probe(&registries, "m.example/team", &login.replace("PASSWORD", "WRONG"), image),
                "wrong-login",
                "refuses",
            );
        }
    }
    fails_with(&probe(&registries, "m.example/team", CA, "quay.io/app:1"), "login-needed", "m.example");
    fails_with(
        &probe(&registries, "m.example/taem", LOGIN, "quay.io/app:1"),
        "no-such-project",
        "`taem/app`, or this login may not",
    );
}

#[test]
#[ignore = "needs docker-registry"]
fn no_such_project_is_told_from_no_such_tag() {
    let mut registries = Registries::new();
    registries.serve("m.example", Setup::default()).hold("m.example", "team/app", "1");
    fails_with(
        &probe(&registries, "m.example/taem", CA, "quay.io/app:1"),
        "no-such-project",
        "no repository `taem/app`",
    );
    fails_with(&probe(&registries, "m.example/team", CA, "quay.io/app:2"), "no-such-image", "but not `2`");
    let spec = "mirrors.\"quay.io\" = [\"m.example/a\", \"m.example/team\"]\ntrust.a = \"ca.pem\"";
    sandbox(&registries)
        .file("node.toml", spec)
        .run("probe node.toml quay.io/app:1")
        .ok()
        .finds(&["warning[missing-on-mirror]"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_web_page_where_the_api_should_be() {
    let mut registries = Registries::new();
    web::serve(&mut registries, "m.example", 443, |_| "200 OK\ncontent-type: text/html\n\n<!DOCTYPE html>".to_owned());
    for image in ["", "quay.io/a/b"] {
        fails_with(&probe(&registries, "m.example/hub", CA, image), "not-a-registry", "a web page");
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn a_proxys_page_is_not_taken_for_a_wrong_password() {
    let mut registries = Registries::new();
    let challenge = |realm: &str| format!("401 No\nwww-authenticate: Bearer realm=\"https://{realm}/\"");
    web::serve(&mut registries, "m.example", 443, move |request| match request.split('/').nth(2).unwrap() {
        "down" => "503 No\n\n<html>".to_owned(),
        "endless" => format!("200 OK\n\n{}", " ".repeat(5 << 20)),
        "walled" => challenge("m.example/v2/wall"),
        "lost" => challenge("absent.example"),
        _ => "403 No\n\n<html>".to_owned(),
    });
    for (project, code, says) in [
        ("down", "not-a-registry", "is failing"),
        ("endless", "not-a-registry", "more than 4 MiB"),
        ("wall", "not-a-registry", "a refusal"),
        ("walled", "not-a-registry", "gives no token (HTTP 403)"),
        ("lost", "unknown-host", "for a token of `m.example`"),
    ] {
        fails_with(&probe(&registries, &format!("m.example/{project}"), LOGIN, "quay.io/a/b"), code, says);
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn artifactorys_path_gets_its_v2_and_one_of_nexus_that_lacks_it_is_found() {
    let serving = |prefix| {
        let mut registries = Registries::new();
        registries.serve("m.example", Setup { prefix, ..Setup::login(CANARY) }).hold("m.example", "a/b", "1");
        registries
    };
    let (artifactory, nexus) = (serving("/artifactory/api/docker/quay/"), serving("/repository/quay/"));
    for image in ["", "quay.io/a/b:1"] {
        probe(&artifactory, "m.example/artifactory/api/docker/quay", LOGIN, image).ok().finds(&[]);
        let run = probe(&nexus, "m.example/repository/quay", LOGIN, &format!("{image} --allow endpoint-path"));
        fails_with(&run, "missing-v2", "`https://m.example/repository/quay/v2`");
        probe(&nexus, "m.example/repository/quay/v2", LOGIN, image).ok().finds(&[]);
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn a_login_follows_no_redirect_and_never_leaves_tls() {
    let mut registries = Registries::new();
    let others = [("elsewhere.example", 443), ("m.example", 80)]
        .map(|(name, port)| web::serve(&mut registries, name, port, |_| "200 OK".to_owned()));
    let answer = |request: &str| match request.split('/').nth(2).unwrap() {
        "token" => "401 No\nwww-authenticate: Bearer realm=\"http://m.example/token\"".to_owned(),
        _ if !request.contains("Basic") => "401 No\nwww-authenticate: Basic realm=a".to_owned(),
        "away" => "307 Go\nlocation: https://elsewhere.example/".to_owned(),
        "down" => "307 Go\nlocation: http://m.example/".to_owned(),
        "loop" => "307 Go\nlocation: /v2/loop/".to_owned(),
        "moved" => "307 Go\nlocation: /v2/here/".to_owned(),
        _ => "200 OK\n\n{\"schemaVersion\": 2}".to_owned(),
    };
    web::serve(&mut registries, "m.example", 443, answer);
    for project in ["away", "down"] {
        probe(&registries, &format!("m.example/{project}"), LOGIN, "quay.io/a/b").finds(&["warning[redirected]"]);
    }
    fails_with(&probe(&registries, "m.example/token", LOGIN, "quay.io/a/b"), "insecure-login", "in the clear");
    fails_with(&probe(&registries, "m.example/loop", LOGIN, "quay.io/a/b"), "not-a-registry", "redirects more than");
    probe(&registries, "m.example/moved", LOGIN, "quay.io/a/b").ok().says("takes the login");
    assert_eq!(others.map(|requests| requests.lock().unwrap().len()), [0, 0]);
}

#[test]
#[ignore = "needs docker-registry"]
fn the_mirrors_password_is_kept_from_the_upstream() {
    let mut registries = Registries::new();
    registries.serve("m.example", Setup::login(CANARY)).hold("m.example", "a/b", "1");
    let upstream =
        web::serve(&mut registries, "public.ecr.aws", 443, |_| "401 No\nwww-authenticate: Basic realm=a".to_owned());
    let spec = format!("mirrors.\"public.ecr.aws\" = \"m.example\"\nregistries.\"m.example\" = {{ {LOGIN} }}");
    let sandbox = sandbox(&registries).file("node.toml", spec);
    let without_block = sandbox.run("render node.toml").ok().stdout().replace("127.0.0.2", "192.0.2.1");
    sandbox
        .file("node.toml", without_block)
        .run("probe node.toml public.ecr.aws/a/b:1 --upstream")
        .says("tried with no login");
    let requests = upstream.lock().unwrap();
    assert!(!requests.is_empty() && !requests.concat().contains("authorization"));
}

/// The silent hosts come first, so one after the other the last would never be tried.
#[test]
#[ignore = "needs docker-registry"]
fn hosts_are_tried_side_by_side_under_one_deadline() {
    let mut registries = Registries::new();
    let silent =
        ["a.example", "b.example"].map(|name| std::net::TcpListener::bind((registries.address(name), 443)).unwrap());
    registries.serve("c.example", Setup::default());
    let spec = "mirrors.\"quay.io\" = [\"a.example\", \"b.example\", \"c.example\"]\ntrust.a = \"ca.pem\"";
    let run = sandbox(&registries).file("node.toml", spec).run("probe node.toml --timeout 5 --format json");
    let codes: Vec<Value> = (0..3).map(|hop| run.json()["routes"][0]["hops"][hop]["result"]["code"].clone()).collect();
    assert_eq!((run.code, codes), (3, vec![json!("no-connection"), json!("no-connection"), Value::Null]));
    drop(silent);
}

fn behind_token_service(post_status: u16) -> Registries {
    let mut registries = Registries::new();
    let auth = web::token_service(&mut registries, "auth.example", CANARY, post_status);
    registries.serve("m.example", Setup { auth: Some(auth), ..Setup::default() });
    registries.hold("m.example", "team/app", "1").hold("m.example", "public/app", "1");
    registries
}

#[test]
#[ignore = "needs docker-registry"]
fn a_wrong_password_shows_though_harbor_gives_a_token_for_it() {
    let registries = behind_token_service(405);
    for endpoint in ["m.example/public", "m.example/team"] {
        probe(&registries, endpoint, LOGIN, "quay.io/app:1").ok().says("takes the login");
        let wrong = probe(&registries, endpoint, &LOGIN.replace("PASSWORD", "WRONG"), "quay.io/app:1");
        fails_with(&wrong, "wrong-login", "refuses");
    }
    probe(&registries, "m.example/public", CA, "quay.io/app:1").ok();
}

#[test]
#[ignore = "needs containerd"]
fn it_agrees_with_containerd_on_each_answer_to_post() {
    for (status, works) in [(200, true), (400, true), (401, true), (403, false), (404, true), (405, true), (500, false)]
    {
        let registries = behind_token_service(status);
        let spec = format!(
            "target.os = 'cloud-init'\nmirrors.'quay.io' = {{ endpoints = 'm.example/team', fallback = false }}\n\
             registries.'m.example' = {{ {LOGIN} }}\ntrust.a = 'ca.pem'"
        );
        let sandbox = sandbox(&registries).file("node.toml", spec);
        let pulled = Image::new(&registries).boot(&sandbox.run("render node.toml").ok().bytes).pull("quay.io/app:1");
        let probed = sandbox.run("probe node.toml quay.io/app:1");
        assert_eq!((pulled.is_ok(), probed.code == 0), (works, works), "{status}: {pulled:?}\n{}", probed.stderr);
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn a_login_that_is_fetched_at_boot_is_not_missing() {
    let mut registries = Registries::new();
    registries.serve("m.example", Setup::login(CANARY));
    let spec = format!(
        "{}mirrors.'quay.io' = 'm.example'\nregistries.'m.example' = {{ {LOGIN} }}",
        crate::render::boot::boot("ssm://a")
    );
    let sandbox = sandbox(&registries).file("node.toml", spec);
    sandbox.run("render node.toml -o data.toml").ok();
    sandbox
        .run("probe data.toml")
        .ok()
        .says("skipped: it wants a login, and any login is fetched at boot from ssm://a");
}
