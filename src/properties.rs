//! No input makes one of our own parsers panic, and what one accepts it also writes and reads again.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::commands::explain::ExplainedNode;
use crate::commands::import;
use crate::discover::{DiscoverOptions, discover};
use crate::inspect::{Purpose, inspect};
use crate::load::Input;
use crate::model::certificate;
use crate::model::registry::{Endpoint, Host, Image, Login};
use crate::model::source::Source;
use crate::os::pulls::ApiRoot;
use crate::report::Acceptance;
use crate::report::Findings;
use crate::request::Options;
use crate::resolve::ReadLevel;

fn read_as_name(text: &str) {
    if let Ok(endpoint) = text.parse::<Endpoint>() {
        assert_eq!(endpoint.to_string().parse(), Ok(endpoint));
    }
    if let Ok(host) = text.parse::<Host>() {
        assert_eq!(host.to_string(), text);
    }
    if let Ok(image) = text.parse::<Image>() {
        assert_eq!(image.to_string().parse(), Ok(image));
    }
    if let Ok(source) = Source::parse(text, Path::new("")) {
        assert_eq!(source.written(), text);
    }
    assert!(!ApiRoot::inline(text).with_v2().path.contains("/../"));
}

fn read_as_secret(bytes: &[u8]) {
    for certificate in certificate::read_beside_key(bytes).into_iter().flatten() {
        assert_eq!(certificate::read_as_node(&certificate.pem()), Some(vec![certificate]));
    }
    let text = String::from_utf8_lossy(bytes);
    let _ = certificate::private_key(&text, None);
    let _ = Login::from_document(&(*text).into(), &Host { name: "h.example".to_owned(), port: None }, None);
}

fn read_as_file(bytes: &[u8]) {
    let (input, options) = (Input::memory("/absent/a", bytes), Options::default().var("a", "b"));
    for input in [&input, &Input::memory("/absent/a.tera", bytes)] {
        let report = crate::check(input, &options);
        assert!(!report.to_string().contains('\u{1b}'));
    }
    let documents = || discover(std::slice::from_ref(&input), &options.0, DiscoverOptions::default()).documents;
    for mut inspection in inspect(documents(), &options.0, Purpose::View(ReadLevel::Offline)) {
        ExplainedNode::take_all(&mut inspection, None).iter().for_each(|node| drop(node.routes(&[])));
    }
    let mut findings = Findings::default();
    for document in documents() {
        if let Some(spec) =
            import::from_document(document, &mut findings).map(|draft| draft.into_spec(None, &mut findings))
        {
            assert!(spec.is_template || spec.text.parse::<toml::Table>().is_ok(), "{}", spec.text);
        }
    }
    assert!(!findings.into_report(&Acceptance::default()).to_string().contains('\u{1b}'));
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "A", "é", "\u{1b}", "\0", "0", "443", "65536", "-", "_", ".", "..", ":", "/", "//", "@", "#", "?", "&", "=", "*", "%",
    "%2", " ", "\n", "\r", "\t", "\"", "'", "\\", "[", "]", "{", "}", ",", "::1", "{{", "}}", "{%", "%}", "|", "v2",
    "https://", "env://", "vault://", "k8s://", "ssm://", "arn:aws:", "sha256:", "docker.io", "localhost", "null", "true",
    "-----BEGIN CERTIFICATE-----", "-----END ", "PRIVATE KEY-----", "\n---\n", "- ", "from", "value",
];

const SECRETS: [&str; 3] = [
    include_str!("../examples/air-gapped-harbor/registry-ca.pem"),
    r#"{"auths": {"https://h.example/v1/": {"auth": "YTpi", "identitytoken": ""}}}"#,
    "kind: Secret\ndata: {username: YQ==}\nstringData: {password: b}",
];

const FILES: [&str; 14] = [
    include_str!("../examples/air-gapped-harbor/node.toml"),
    include_str!("../examples/proxy-for-everything/node.toml"),
    include_str!("../examples/in-cluster-registry/node.toml.tera"),
    include_str!("../tests/cases/reports/clean-air-gapped.toml"),
    include_str!("../tests/cases/reports/mime-wrapper.toml"),
    include_str!("../tests/cases/eks-anywhere/03-several-namespaces.input.yaml"),
    SECRETS[1],
    "mirrors: {'*': {endpoint: [m.example], rewrite: {'(.*)': a/$1}}}\nconfigs: {m.example: {auth: {auth: YTpi}}}",
    "containerRuntime: {containerd: {registries: {a.io: {mirrors: [m.example], auth: {username: a, password: b}}}}}",
    "a: b\ncontainerd_registries_mirrors: [{prefix: a.io, mirrors: [{host: 'http://{{ a }}', capabilities: [pull]}]}]",
    "[plugins.cri.registry]\nmirrors.'a.io'.endpoint = ['m.example']\nconfigs.'m.example'.tls.ca_file = 'a'",
    "#cloud-config\nwrite_files: [{path: /etc/containerd/certs.d/a.io/hosts.toml, content: '[host.\"m.example\"]'}]",
    "guestinfo.userdata = \"W3NldHRpbmdzXQptb3RkID0gImEiCg==\"\nguestinfo.userdata.encoding = \"base64\"",
    "kind: EC2NodeClass\nspec:\n  amiFamily: Bottlerocket\n  userData: |\n    [settings.kubernetes]\n    max-pods = 1\n",
];

/// A sample in which a few short stretches are replaced.
fn damaged(samples: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec((any::<Index>(), 0..6_usize, select(PIECES)), 1..5);
    (select(samples), edits).prop_map(|(sample, edits)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (place, length, piece) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + length).min(bytes.len()), piece.bytes());
        }
        bytes
    })
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn names(pieces in prop::collection::vec(select(PIECES), 0..8)) {
        read_as_name(&pieces.concat());
    }

    #[test]
    fn certificates_and_logins(bytes in damaged(&SECRETS)) {
        read_as_secret(&bytes);
    }

    #[test]
    fn files(bytes in damaged(&FILES)) {
        read_as_file(&bytes);
    }
}
