//! Allowing a warning never hides an error that has the same code.

use crate::render::boot::boot;
use crate::rules::bottlerocket::check;
use crate::support::Sandbox;

#[test]
fn the_proxy_warning_of_boot_mode_does_not_cover_an_old_release() {
    let spec = boot("ssm://a") + "settings.network.https-proxy = 'http://proxy.example:3128'";
    let sandbox = Sandbox::new().file("data.toml", &Sandbox::new().render(&spec).ok().bytes);
    let run = |flags: &str| sandbox.run(&format!("check data.toml --strict --allow not-read {flags}"));
    run("").finds(&["warning[fetch-may-fail]"]);
    run("--allow fetch-may-fail").ok().finds(&[]);
    let old = run("--os-version 1.50.0 --allow fetch-may-fail");
    assert_eq!(old.finds(&["error[boot-fetch]"]).says("only from 1.55.0").code, 1);
    run("--os-version 1.50.0 --allow fetch-may-fail --allow boot-fetch").ok().finds(&[]);
}

#[test]
fn what_a_code_accepts_does_not_depend_on_other_findings() {
    let (error, warning) = ("kubernetes.max-podz = 1\n", "kubernetes.a-later-setting = 1\n");
    let run = |allowed: &str, settings: &str| check(&format!("--os-version 1.99.0 --allow {allowed}"), settings);
    let both = format!("{error}{warning}");
    for allowed in ["unknown-setting", "settings.kubernetes.max-podz"] {
        run(allowed, error).ok().finds(&[]);
        run(allowed, &both).ok().finds(&["warning[unconfirmed-setting]"]);
    }
    run("unconfirmed-setting", error).finds(&["error[unknown-setting]"]);
    run("unconfirmed-setting", &both).finds(&["error[unknown-setting]"]);
}

#[test]
fn an_allowance_that_is_gone_says_what_to_write() {
    check("--allow no-effect", "motd = 'a'").fails(2).says("`retired-setting`").says("`ignored-value`");
    check("--allow error:boot-fetch", "motd = 'a'").fails(2).says("leave `error:` out");
    Sandbox::new().render("allow = ['no-effect']\nsettings.motd = 'a'").fails(1).says("`retired-setting`");
}

#[test]
fn blank_user_data_does_not_excuse_user_data_without_settings() {
    let run =
        |text: &str| Sandbox::new().file("data.toml", text).run("check data.toml --strict --allow empty-user-data");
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
        "# bootdata: allow retired-setting, unknown-setting settings.kubernetes.other",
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
