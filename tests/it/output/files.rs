//! Encodings, the size limit and output files.

use std::io::Read;

use base64::Engine;
use flate2::read::GzDecoder;

use crate::support::{Sandbox, ca};

fn gunzip(bytes: &[u8]) -> String {
    let mut text = String::new();
    GzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text
}

fn with_motd_of(length: usize) -> Sandbox {
    Sandbox::new().file("node.toml", format!("settings.motd = \"{}\"", "a".repeat(length)))
}

#[test]
fn the_four_encodings_hold_the_same_text() {
    let sandbox = with_motd_of(3);
    let output = |encoding: &str| sandbox.run(&format!("render node.toml --encode {encoding}")).ok().bytes.clone();
    let decode = |bytes| base64::engine::general_purpose::STANDARD.decode::<Vec<u8>>(bytes).unwrap();
    let text = "[settings]\nmotd = \"aaa\"\n";
    assert_eq!(output("plain"), text.as_bytes());
    assert_eq!(decode(output("base64")), text.as_bytes());
    assert_eq!(gunzip(&output("gzip")), text);
    assert_eq!(gunzip(&decode(output("gzip+base64"))), text);
}

#[test]
fn ec2_takes_exactly_16_kib_before_base64() {
    let fitting = 16_384 - "[settings]\nmotd = \"\"\n".len();
    assert_eq!(with_motd_of(fitting).run("render node.toml").ok().bytes.len(), 16_384);
    with_motd_of(fitting).run("render node.toml --encode base64").ok();
    let too_large = with_motd_of(fitting + 1);
    too_large
        .run("render node.toml")
        .fails(1)
        .says("16385 bytes")
        .says("would fit with gzip")
        .says("`settings.motd` (");
    too_large.run("render node.toml --encode gzip").ok();
    too_large.run("render node.toml --variant vmware-k8s-1.33").ok();
}

#[test]
fn the_error_says_when_gzip_would_not_help() {
    let bundle: String = (0..90).map(|_| ca().pem).collect();
    let sandbox = Sandbox::new().file("big.pem", bundle).file("small.pem", ca().pem);
    let run = sandbox.render("trust = { small = \"small.pem\", big = \"big.pem\" }");
    run.fails(1).says("would not fit with gzip either").says("largest parts are `settings.pki.big` (");
}

#[test]
fn toml_1_1_goes_in_and_1_0_comes_out() {
    let run = Sandbox::new().render("[target]\n[settings]\nmotd = \"\\e[1m\"\nntp = {\n  options = [],\n}");
    assert_eq!(run.settings(), serde_json::json!({"motd": "\u{1b}[1m", "ntp": {"options": []}}));
}

#[test]
fn several_specs_go_to_a_folder_all_or_none() {
    let sandbox = Sandbox::new()
        .file("a.toml", "settings.motd = \"a\"")
        .file("x/b.toml.tera", "settings.motd = \"b\"")
        .file("bad.toml", "settings.motd = 1")
        .file("x/a.toml", "");
    sandbox.run("render a.toml bad.toml --out-dir out").fails(1);
    assert!(!sandbox.path("out").exists());
    sandbox.run("render a.toml x/a.toml --out-dir out").fails(2).says("both be written");
    sandbox.run("render a.toml x/b.toml.tera --out-dir out").ok();
    assert_eq!(
        sandbox.read("out/a.toml") + &sandbox.read("out/b.toml"),
        "[settings]\nmotd = \"a\"\n[settings]\nmotd = \"b\"\n"
    );
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = Sandbox::new()
        .file("motd", "hi")
        .file("base.toml", "settings.motd = { from = \"motd\" }")
        .file("node.toml", "extends = [\"base.toml\"]");
    for destination in ["-o node.toml", "-o ./base.toml", "-o motd", "--out-dir ."] {
        sandbox.run(&format!("render node.toml {destination}")).fails(2).says("is an input");
    }
}

#[test]
fn the_starter_renders_and_replaces_no_file() {
    let sandbox = Sandbox::new();
    sandbox.run("init -o node.toml").ok();
    assert_eq!(sandbox.read("node.toml"), sandbox.run("init").stdout());
    sandbox.run("render node.toml").ok().finds(&[]);
    sandbox.run("init -o node.toml").fails(2);
}
