//! The examples in the pages of finding codes that need a registry or a store.

use rcgen::CertificateParams;

use super::docs::{harbor, reader};
use super::registries::Setup;
use super::web;
use crate::docs::manual::Page;
use crate::docs::rule_pages::{faults_of, needs_servers};
use crate::support::Identity;

#[test]
#[ignore = "needs moto and docker-registry"]
fn each_example_gives_its_code_until_it_is_fixed() {
    let mut registries = harbor();
    let (intermediate, client) = (registries.authority.intermediate(), registries.authority.issue("node"));
    let mut old = CertificateParams::new(["old.example.com".to_owned()]).unwrap();
    old.not_after = rcgen::date_time_ymd(2020, 2, 3);
    let with = |identity: Identity| Setup { identity: Some(identity), ..Setup::default() };
    for (host, setup) in [
        ("cache.example.com", Setup::default()),
        ("alias.example.com", with(registries.authority.issue("cache.example.com"))),
        ("edge.example.com", with(intermediate.issue("edge.example.com"))),
        ("old.example.com", with(registries.authority.sign(&old))),
        ("mtls.example.com", Setup { wants_client_certificate: true, ..Setup::default() }),
        ("nexus.example.com", Setup { prefix: "/repository/hub/", ..Setup::default() }),
    ] {
        registries.serve(host, setup);
    }
    registries.hold("cache.example.com", "hub/library/nginx", "1.27");
    for (host, answer) in [
        ("portal.example.com", "200 OK\ncontent-type: text/html\n\n<!DOCTYPE html>"),
        ("moved.example.com", "307 Moved\nlocation: https://cache.example.com/v2/"),
        ("ingress.example.com", "401 No\nwww-authenticate: Bearer realm=\"http://ingress.example.com/token\""),
    ] {
        web::serve(&mut registries, host, 443, |_| answer.to_owned());
    }
    let sandbox = || {
        let sandbox = reader(&registries, "eu-north-1").file("certs/intermediate.pem", &intermediate.pem);
        sandbox.file("certs/node.pem", &client.pem).file("certs/node.key", &client.key_pem)
    };
    let pages: Vec<Page> = Page::all_in("docs/rules").into_iter().filter(needs_servers).collect();
    let faults: String = pages.iter().map(|page| faults_of(page, sandbox())).collect();
    assert!(faults.is_empty() && !pages.is_empty(), "{faults}");
}
