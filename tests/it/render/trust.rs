//! CAs, from `[trust]` and from a host's `ca`.

use serde_json::json;

use crate::support::{Sandbox, ca, ca_expiring_in, decoded, encoded, utf16};

fn trusting(content: impl AsRef<[u8]>) -> crate::support::Run {
    Sandbox::new().file("ca", content).render("trust.corp = \"ca\"")
}

#[test]
fn a_bundle_comes_out_the_same_however_it_was_saved() {
    let (first, second) = (ca(), ca());
    let clean = format!("{}{}", first.pem, second.pem);
    for content in [
        clean.clone().into_bytes(),
        format!("# Root\n{}\nsubject=CN = é\n{}trailing", first.pem, second.pem).into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        format!("{}{}", first.pem.trim_end(), second.pem.trim_end()).into_bytes(),
        format!("\u{FEFF}{clean}").into_bytes(),
        clean.replace('\n', "\n    ").into_bytes(),
        clean.replace('\n', " ").into_bytes(),
        [b"# caf\xE9\n", clean.as_bytes()].concat(),
        utf16(&clean),
        [first.der.clone(), second.der.clone()].concat(),
        format!("{clean}{}", first.pem).into_bytes(),
    ] {
        assert_eq!(
            trusting(content).finds(&[]).settings()["pki"],
            json!({"corp": {"data": encoded(&clean), "trusted": true}})
        );
    }
}

#[test]
fn each_certificate_is_written_once_under_a_valid_name() {
    let [shared, own, by_hand, other] = [(); 4].map(|()| ca().pem);
    let spec = format!(
        r#"
        trust.corp_root = '''{shared}'''
        trust."corp.root" = ["shared.pem", "other.pem"]
        registries."a.example:5000".ca = "both.pem"
        registries."b.example".ca = {{ from = "env://BY_HAND" }}
        settings.pki.a-example-5000 = {{ data = "{}", trusted = true }}
        "#,
        encoded(&by_hand)
    );
    let sandbox =
        Sandbox::new().file("shared.pem", &shared).file("other.pem", &other).file("both.pem", format!("{shared}{own}"));
    let settings = sandbox.env("BY_HAND", &by_hand).render(&spec).finds(&["note[ca-node-wide]"; 2]).settings();
    let bundles: Vec<_> = settings["pki"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, bundle)| (name.as_str(), decoded(&bundle["data"])))
        .collect();
    assert_eq!(bundles, [("a-example-5000", by_hand), ("a-example-5000-2", own), ("corp-root", shared + &other)]);
}

#[test]
fn a_private_key_is_refused_and_not_shown() {
    let ca = ca();
    for content in [format!("{}{}", ca.pem, ca.key_pem).into_bytes(), ca.key_der.clone()] {
        trusting(content).fails(1).finds(&["error[private-key]"]);
    }
    let inline = Sandbox::new().render(&format!("trust.corp = \"{}\"", ca.key_pem.replace('\n', "\\n")));
    assert!(!inline.fails(1).finds(&["error[private-key]"]).stderr.contains(&ca.key_pem.lines().nth(1).unwrap()[..10]));
}

#[test]
fn what_is_no_certificate_is_refused() {
    let pem = ca().pem;
    for content in ["<html>404</html>", &pem[..200], "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"] {
        trusting(content).fails(1).finds(&["error[invalid-certificate]"]);
    }
}

#[test]
fn expiry_is_a_warning() {
    trusting(ca_expiring_in(-1).pem).ok().finds(&["warning[certificate-expiry]"]).says("expired on");
    trusting(ca_expiring_in(7).pem).ok().finds(&["warning[certificate-expiry]"]).says("expires on");
    trusting(ca_expiring_in(40).pem).ok().finds(&[]);
}

#[test]
fn no_certificate_is_lost_or_gained_in_silence() {
    let (first, second) = (ca(), ca());
    let headless = second.pem.split_once('\n').unwrap().1;
    for content in [
        [first.pem.as_bytes(), &second.der].concat(),
        [&first.der, second.pem.as_bytes()].concat(),
        format!("{}{headless}", first.pem).into_bytes(),
    ] {
        trusting(content).fails(1).finds(&["error[invalid-certificate]"]);
    }
    let commented_out = format!("# {}\n{}", second.pem.replace('\n', ""), first.pem);
    assert_eq!(decoded(&trusting(commented_out).settings()["pki"]["corp"]["data"]), first.pem);
}
