//! What the image of AL2023 does around a NodeConfig: the MIME message, its scripts, and the kubelet.

use super::node_config::node_config;
use super::node_files::rule;
use crate::support::Sandbox;

const HEAD: &str = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n";

fn with_script(spec: &str, script: &str) -> String {
    format!(
        "{HEAD}--B\nContent-Type: application/node.eks.aws\n\n{}--B\nContent-Type: text/x-shellscript\n\n{script}\n--B--\n",
        node_config(spec)
    )
}

#[track_caller]
fn script_rule(flags: &str, finding: &str, faulty: &[&str], correct: &[&str]) {
    rule(&format!("data {flags}"), finding, &with_script("kubelet: {}", "#!/bin/bash\n?"), faulty, correct);
}

#[test]
fn a_message_that_nodeadm_cannot_read_is_an_error() {
    let whole = with_script("kubelet: {}", "#!/bin/bash\ndate");
    let faulty = [
        whole.replace("--B--\n", ""),
        whole.replace("eks.aws\n\n", "eks.aws\n"),
        whole.replace("\n--B", "\n--C"),
        whole.replace("; boundary=\"B\"", ""),
        whole.replace("--B\nContent-Type: text", "--B--\n--B\nContent-Type: text"),
        format!("\n{whole}"),
    ];
    rule(
        "data",
        "error[broken-mime]",
        "?",
        &faulty.each_ref().map(String::as_str),
        &[&whole, &whole.replace('\n', "\r\n")],
    );
}

#[test]
fn each_part_must_reach_the_program_that_it_is_for() {
    rule("data", "warning[payload]", &with_script("kubelet: {}", "?date"), &["", "\n#!/bin/sh\n"], &["#!/bin/sh\n"]);
    let typed = with_script("kubelet: {}", "#!/bin/sh\ndate").replace("x-shellscript", "?");
    rule("data", "warning[ignored-value]", &typed, &["x-shellscrip"], &["x-shellscript", "cloud-boothook"]);
    let encoded = with_script("kubelet: {}", "IyEvYmluL3NoCmRhdGUK")
        .replace("x-shellscript\n", "x-shellscript\nContent-Transfer-Encoding: base64\n");
    rule("data --via karpenter", "error[karpenter-type]", &encoded, &[""], &[]);
    rule("data --via ec2", "", &encoded, &[], &[""]);
}

#[test]
fn a_script_for_amazon_linux_2_is_found() {
    let for_both = "if command -v nodeadm; then\n date\nelse\n/etc/eks/bootstrap.sh a\nfi";
    let correct = ["# /etc/eks/bootstrap.sh a", "echo 'no /etc/eks/bootstrap.sh'", for_both];
    script_rule(
        "",
        "warning[may-not-join]",
        &["date && /etc/eks/bootstrap.sh a", "sudo /etc/eks/bootstrap.sh \\\n a"],
        &correct,
    );
    script_rule("--template", "warning[may-not-join]", &["/etc/eks/bootstrap.sh ${name}"], &[]);
    script_rule("", "warning[command-may-fail]", &["jq . /etc/kubernetes/kubelet/kubelet-config.json"], &[]);
    script_rule("", "warning[boot-race]", &["nodeadm init -c file:///a.yaml"], &["nodeadm config check"]);
}

#[test]
fn the_pause_image_must_stay_in_the_store() {
    let faulty = ["mount /dev/xvdb /var/lib/containerd", "rm -rf /var/lib/containerd/*"];
    let correct = [
        "mount /dev/xvdb /mnt\ncp -a /var/lib/containerd/. /mnt\nmount /dev/xvdb /var/lib/containerd",
        "mount /dev/xvdb /data",
    ];
    script_rule("", "warning[lost-pause-image]", &faulty, &correct);
}

#[test]
fn nodeadm_must_get_the_proxy_too() {
    let script = "#!/bin/sh\ncat > /etc/systemd/system/containerd.service.d/a.conf <<EOF\n[Service]\n\
                  Environment=HTTPS_PROXY=http://p.example\nEOF";
    let correct = [
        "featureGates: { InstanceIdNodeName: true }",
        "instance: { environment: { default: { HTTPS_PROXY: 'http://p.example', NO_PROXY: 169.254.169.254 } } }",
    ];
    rule("data", "warning[partial-proxy]", &with_script("?", script), &["kubelet: {}"], &correct);
}

#[test]
fn a_key_may_be_newer_than_the_image() {
    let spec = node_config("kubelet: { maxPodsExpression: '58' }");
    rule("data --os al2023 --os-version v20250620", "warning[known-bad-release]", &spec, &[""], &[]);
    rule("data --os al2023 --os-version v20251103", "", &spec, &[], &[""]);
}

#[test]
fn the_kubelet_has_the_rules_that_it_has_on_bottlerocket() {
    let faulty = [
        "config: { imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 70 }",
        "config: { containerLogMaxFiles: 1 }",
        "config: { kubeReserved: { memory: 1GB } }",
        "config: { allowedUnsafeSysctls: [vm.max_map_count] }",
        "config: { cpuManagerPolicy: Static }",
        "flags: ['--node-labels=node-role.kubernetes.io/worker=a']",
        "flags: ['--register-with-taints=a=b:noschedule']",
        "flags: ['--container-runtime=remote']",
        "flags: ['--image-gc-high-threshold=101']",
    ];
    let correct = [
        "config: { imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 60, kubeReserved: { memory: 1Gi } }",
        "flags: ['--node-labels=team=a,node.kubernetes.io/lifecycle=spot', '--register-with-taints=a=b:NoSchedule']",
    ];
    rule("data --kubernetes 1.33", "error[kubelet-refuses]", &node_config("kubelet:\n  ?"), &faulty, &correct);
    let spec = "target.os = 'al2023'\nal2023.kubelet.config.containerLogMaxFiles = ?";
    rule("node.toml", "error[kubelet-refuses]", spec, &["1"], &["2"]);
}

#[test]
fn a_spec_is_held_to_the_release_that_it_states() {
    let proxy = "proxy.url = 'http://proxy.example:3128'";
    let without_the_call = format!("{proxy}\nproxy.no-proxy = ['ec2.eu-west-1.amazonaws.com']");
    for (spec, release, severity) in [
        (proxy, "v20251103", Some("warning")),
        (proxy, "v20251120", None),
        (proxy, "1.64.0", None),
        (&without_the_call, "v20250101", None),
        ("al2023.kubelet.maxPodsExpression = '58'", "v20250101", Some("error")),
    ] {
        let run =
            Sandbox::new().file("node.toml", spec).run(&format!("render node.toml --os al2023 --os-version {release}"));
        assert_eq!(
            run.findings(),
            Vec::from_iter(severity.map(|it| format!("{it}[known-bad-release]"))),
            "{spec} {release}"
        );
    }
}
