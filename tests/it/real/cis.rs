//! The sysctls of the CIS layer, on Linux.

use crate::support::{Sandbox, render_for};

/// The OS ignores a sysctl that the kernel lacks, so only a kernel can show that each name is right.
#[test]
#[ignore = "needs root"]
fn the_kernel_takes_each_sysctl_of_the_layer() {
    let settings = render_for("aws-k8s-1.33", "extends = ['builtin:cis-level-2']").settings();
    let sysctls = settings["kernel"]["sysctl"].as_object().unwrap();
    let (mut script, mut expected) = ("set -e\n".to_owned(), String::new());
    for (name, value) in sysctls {
        // Only these belong to the namespace.
        assert!(name.starts_with("net."), "{name}");
        let (path, value) = (format!("/proc/sys/{}", name.replace('.', "/")), value.as_str().unwrap());
        script += &format!("echo {value} > {path}\ncat {path}\n");
        expected += &format!("{value}\n");
    }
    let sandbox = Sandbox::new().env("PATH", "/usr/bin:/bin").file("apply.sh", script);
    assert_eq!((sandbox.shell("unshare --net sh apply.sh").ok().stdout(), sysctls.len()), (expected, 10));
}
