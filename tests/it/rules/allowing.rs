//! Allowing a warning never hides an error that has the same code.

use crate::render::boot::boot;
use crate::rules::bottlerocket::check;
use crate::support::Sandbox;

#[test]
fn the_proxy_warning_of_boot_mode_does_not_cover_an_old_release() {
    let spec = boot("ssm://a") + "settings.network.https-proxy = 'http://proxy.example:3128'";
    let sandbox = Sandbox::new().file("data.toml", &Sandbox::new().render(&spec).ok().bytes);
    let run = |flags: &str| sandbox.run(&format!("check data.toml --strict --allow not-read {flags}"));
    run("").finds(&["warning[boot-fetch]"]);
    run("--allow boot-fetch").ok().finds(&[]);
    for allowed in ["boot-fetch", "boot-fetch:settings.bootstrap-commands"] {
        let old = run(&format!("--os-version 1.50.0 --allow {allowed}"));
        assert_eq!(old.finds(&["error[boot-fetch]"]).says("only from 1.55.0").says("`error:boot-fetch`").code, 1);
    }
    run("--os-version 1.50.0 --allow error:boot-fetch").ok().finds(&[]);
}

#[test]
fn a_code_accepts_its_errors_only_where_it_has_no_warning() {
    let (error, warning) = ("kubernetes.max-podz = 1\n", "kubernetes.a-later-setting = 1\n");
    let run = |allowed: &str, settings: &str| check(&format!("--os-version 1.99.0 --allow {allowed}"), settings);
    run("unknown-setting", error).ok().finds(&[]);
    run("unknown-setting", &format!("{error}{warning}")).finds(&["error[unknown-setting]"]);
    run("error:unknown-setting", &format!("{error}{warning}")).ok().finds(&[]);
    run("settings.kubernetes.max-podz", &format!("{error}{warning}")).ok().finds(&["warning[unknown-setting]"]);
}

#[test]
fn blank_user_data_does_not_excuse_user_data_without_settings() {
    let run = |text: &str| Sandbox::new().file("data.toml", text).run("check data.toml --strict --allow no-settings");
    run("").ok();
    run("# nothing").finds(&["error[no-settings]"]);
}

#[test]
fn a_comment_accepts_only_its_key_and_only_as_a_comment() {
    let check = |lines: &str| {
        Sandbox::new().file("a.toml", format!("[settings.kubernetes]\n{lines}\nmaxPods = 1\n")).run("check a.toml")
    };
    for end in [":settings.kubernetes.maxPods", ": settings.kubernetes.maxPods", ": example.com needs it", ". Why."] {
        check(&format!("# bootdata: allow unknown-setting{end}")).ok().finds(&[]);
    }
    for lines in [
        "# bootdata: allow unknown-setting:settings.kubernetes.other",
        "# bootdata: allow unknown-setting: settings.kubernetes.other",
        "# bootdata: allow no-effect, unknown-setting settings.kubernetes.other",
        "provider-id = 'aws:///a # bootdata: allow unknown-setting'",
        "provider-id = \"\"\"\n# bootdata: allow unknown-setting\"\"\"",
    ] {
        assert_eq!(check(lines).says("error[unknown-setting]").code, 1, "{lines}");
    }
}

#[test]
fn a_code_and_its_key_are_parted_by_a_colon_only() {
    let sandbox = Sandbox::new().file("a.toml", "settings.kubernetes.maxPods = 1");
    sandbox.run("render a.toml --allow unknown-setting:settings.kubernetes.maxPods").ok();
    sandbox.run("render a.toml --allow unknown-setting=settings.kubernetes.maxPods").fails(2);
}
