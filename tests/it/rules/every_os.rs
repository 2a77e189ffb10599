//! Advice that holds for every OS is given for every OS.

use crate::support::{Run, Sandbox};

const SYSTEMS: [&str; 8] = ["bottlerocket", "cloud-init", "containerd", "al2023", "k3s", "rke2", "flatcar", "talos"];

fn render(sandbox: Sandbox, os: &str, spec: &str) -> Run {
    let form = if os == "containerd" { "--out-dir out --allow run-on-node" } else { "" };
    sandbox.file("node.toml", spec).run(&format!("render node.toml --os {os} {form}"))
}

#[test]
fn whitespace_around_a_login_is_dropped_or_reported() {
    for os in SYSTEMS {
        let with_login =
            |login| render(Sandbox::new().file("login", login), os, "registries.'h.example'.login = 'login'");
        for login in ["u:p\n\n", "u:p\r\n\r\n\r\n", "\nu:p\n \n"] {
            assert_eq!(with_login(login).ok().finds(&[]).bytes, with_login("u:p").bytes);
        }
        for login in ["u:p \n", " u:p", "u:p\t"] {
            with_login(login).ok().finds(&["warning[incomplete-login]"]);
        }
    }
}

#[test]
fn a_mirror_or_setting_that_misses_its_host_is_reported() {
    let plain_http =
        |host: &str| format!("mirrors.'quay.io' = 'm.example:5000'\nregistries.'{host}'.plain-http = true");
    for os in SYSTEMS {
        let findings = |spec: &str| render(Sandbox::new(), os, spec).ok().findings();
        assert_eq!(findings("mirrors.'Quay.io' = 'm.example'"), ["warning[unused-mirror]"], "{os}");
        assert_eq!(findings(&plain_http("m.example")), ["warning[unmatched-login]"], "{os}");
        assert_eq!(
            [findings(&plain_http("m.example:5000")), findings(&plain_http("other.test"))],
            [[""; 0]; 2],
            "{os}"
        );
    }
}

#[test]
fn a_script_with_carriage_returns_is_reported() {
    for (os, line) in [
        (
            "bottlerocket",
            "settings.bootstrap-containers.a = { mode = 'once', user-data = { value = ?, encode = 'base64' } }",
        ),
        ("cloud-init", "cloud-init.write_files = [{ path = '/a', content = ? }]"),
        ("cloud-init", "cloud-init.runcmd = ['''\ncd /\nls\n''']"),
        ("al2023", "al2023.cloud-init.write_files = [{ path = '/a', content = ? }]"),
        ("k3s", "k3s.cloud-init.write_files = [{ path = '/a', content = ? }]"),
        ("flatcar", "flatcar.storage.files = [{ path = '/a', contents.inline = ? }]"),
    ] {
        let spec = line.replace('?', "'''\n#!/bin/sh\necho a\n'''");
        render(Sandbox::new(), os, &spec).ok().finds(&[]);
        render(Sandbox::new(), os, &spec.replace('\n', "\r\n")).fails(1).finds(&["error[payload]"]);
    }
}
