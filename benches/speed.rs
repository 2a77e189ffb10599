//! The speed targets of `docs/speed.md`: whole processes, compared with each other within one run.
//! Memory is measured with GNU time.
#![allow(clippy::unwrap_used, clippy::print_stdout, dead_code)]

#[path = "../tests/it/support/mod.rs"]
mod support;

use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use self::support::stub::Stub;
use self::support::{Sandbox, ca};

const PROGRAM: &str = env!("CARGO_BIN_EXE_bootdata");
/// On a shared machine one run differs from the next by a third, so a median needs many.
const ROUNDS: usize = 51;
const STORE_DELAY: Duration = Duration::from_millis(100);
const NODE: &str = r#"
target.variant = "vmware-k8s-1.33"
registries."harbor.example.com" = { ca = "ca.pem", login = "login.json" }

[mirrors]
"docker.io" = "harbor.example.com/hub"
"ghcr.io" = "harbor.example.com/ghcr"
"public.ecr.aws" = "harbor.example.com/ecr"
"quay.io" = "harbor.example.com/quay"
"registry.k8s.io" = "harbor.example.com/k8s"
"#;
const LOGIN: &str = r#"{"username": "robot", "password": "example"}"#;

fn node() -> Sandbox {
    Sandbox::new().file("node.toml", NODE).file("ca.pem", ca().pem).file("login.json", LOGIN)
}

fn slow_store() -> Stub {
    Stub::start(|_| {
        std::thread::sleep(STORE_DELAY);
        Some((200, serde_json::json!({ "SecretString": LOGIN }).to_string()))
    })
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn ours(line: &str) -> Vec<&str> {
    std::iter::once(PROGRAM).chain(line.split_whitespace()).collect()
}

/// The median of each command in milliseconds. They take turns, so that a busy moment hits all.
fn times<const N: usize>(rounds: usize, commands: [(&Sandbox, Vec<&str>); N]) -> [f64; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for ((sandbox, words), samples) in commands.iter().zip(&mut samples) {
            let mut command = sandbox.command(words[0]);
            command.args(&words[1..]).stdout(Stdio::null()).stderr(Stdio::null());
            let start = Instant::now();
            assert!(command.status().unwrap().success(), "{} fails", words[..words.len().min(4)].join(" "));
            samples.push(start.elapsed());
        }
    }
    samples.map(|mut samples| {
        samples.sort();
        samples[rounds / 2].as_secs_f64() * 1000.0
    })
}

fn peak_mib(sandbox: &Sandbox, line: &str) -> f64 {
    let output = sandbox.command("/usr/bin/time").args(["-f", "%M", "-o", "peak"]).args(ours(line)).output();
    assert!(output.expect("GNU time is needed").status.success());
    sandbox.read("peak").trim().parse::<f64>().unwrap() / 1024.0
}

/// Linux may cache a newly linked file in large blocks and map them whole, so that unused code counts as resident.
fn evict_program(sandbox: &Sandbox) {
    let (file, flags) =
        (format!("of={PROGRAM}"), ["oflag=nocache", "conv=notrunc,fdatasync", "count=0", "status=none"]);
    assert!(sandbox.command("/usr/bin/dd").arg(file).args(flags).status().unwrap().success());
}

#[derive(Default)]
struct Targets {
    missed: usize,
}

impl Targets {
    fn ratio(&mut self, what: &str, [ours, base]: [f64; 2], unit: &str, most: f64) {
        self.at_most(&format!("{what}: {ours:.2} {unit} against {base:.2} {unit}"), ours / base, most);
    }

    fn at_most(&mut self, what: &str, figure: f64, most: f64) {
        self.missed += usize::from(figure > most);
        println!("{} {what}: {figure:.2}, of {most} at most", if figure > most { "MISSED" } else { "ok    " });
    }
}

fn one_spec(targets: &mut Targets) {
    let node = node();
    let commands = [ours("render node.toml"), ours("--version"), vec!["/bin/true"]];
    let [render, version, nothing] = times(501, commands.map(|words| (&node, words)));
    targets.ratio("one spec to --version", [render, version], "ms", 2.0);
    targets.ratio("one spec to /bin/true", [render, nothing], "ms", 6.0);
    evict_program(&node);
    targets.at_most("one spec, MiB", peak_mib(&node, "render node.toml"), 16.0);
}

fn many_secrets(targets: &mut Targets) {
    let store = slow_store();
    let spec = |count| lines(count, |it| format!("registries.'r{it}.example'.login = 'secretsmanager://{it}'"));
    let sandbox = store.sandbox().file("50.toml", spec(50)).file("1.toml", spec(1));
    let both = times(ROUNDS, ["render 50.toml", "render 1.toml"].map(|line| (&sandbox, ours(line))));
    targets.ratio("50 secrets to one", both, "ms", 2.0);
}

/// Clusters of ten groups, whose template extends the spec of [`one_spec`] and has its own labels in each member.
fn fleet(members: usize, sandbox: Sandbox) -> Sandbox {
    let template = "extends = ['node.toml']\n[settings.kubernetes.node-labels]\n\
        group = '{{ fleet.group }}'\nsite = '{{ site }}'\n";
    let groups = lines(10, |it| format!("[groups.g{it}]"));
    let clusters = lines(members / 10, |it| format!("[clusters.c{it}]\nvars.site = 's{it}'"));
    let text = format!("[fleet]\nout-dir = 'out'\nspec = 'group.toml.tera'\n{groups}{clusters}");
    let sandbox = sandbox.file("fleet.toml", text).file("group.toml.tera", template);
    sandbox.run("render fleet.toml").ok();
    sandbox
}

/// The time is taken with the login in a file, since a store's delay would flatter the ratio.
fn many_members(targets: &mut Targets) {
    let (small, large, line) = (fleet(1000, node()), fleet(10_000, node()), "render fleet.toml --check");
    let [check, one, ten_times] =
        times(21, [(&small, ours(line)), (&small, ours("render node.toml")), (&large, ours(line))]);
    targets.ratio("checking 1,000 members to one spec", [check, one], "ms", 60.0);
    targets.at_most("1,000 members, MiB", peak_mib(&small, line), 200.0);
    targets.ratio("10,000 members to 1,000", [ten_times, check], "ms", 15.0);

    let store = slow_store();
    let base = NODE.replace("login.json", "secretsmanager://shared");
    fleet(1000, store.sandbox().file("node.toml", base).file("ca.pem", ca().pem));
    targets.at_most("fetches of their shared secret", store.requests().len() as f64, 1.0);
}

fn mirrors(count: usize) -> Sandbox {
    let mirror = |it| {
        let keys = if it % 2 == 0 { "login = 'login.json'" } else { "plain-http = true" };
        format!("mirrors.'r{it}.example' = 'm{it}.example/p'\nregistries.'m{it}.example'.{keys}")
    };
    node().file("node.toml", lines(count, mirror))
}

fn labels(count: usize) -> Sandbox {
    node().file("node.toml", lines(count, |it| format!("settings.kubernetes.node-labels.'a.example/l{it}' = 'v'")))
}

fn certificates(count: usize) -> Sandbox {
    let sandbox = (0..count).fold(node(), |sandbox, it| sandbox.file(&format!("{it}.pem"), ca().pem));
    sandbox.file("node.toml", lines(count, |it| format!("trust.ca{it} = '{it}.pem'")))
}

fn layers(count: usize) -> Sandbox {
    let layer = |it| {
        format!(
            "mirrors.'r{it}.example' = 'm{it}.example'\nregistries.'m{it}.example'.login = 'login.json'\n\
             settings.kubernetes.node-labels.l{it} = 'v'"
        )
    };
    let sandbox = (0..count).fold(node(), |sandbox, it| sandbox.file(&format!("{it}.toml"), layer(it)));
    sandbox.file("node.toml", format!("extends = [{}]", lines(count, |it| format!("'{it}.toml',"))))
}

fn ten_times(targets: &mut Targets) {
    type Make = fn(usize) -> Sandbox;
    let jobs: [(&str, usize, Make, &str); 7] = [
        ("mirrors", 1000, mirrors, "bottlerocket"),
        ("mirrors", 1000, mirrors, "cloud-init"),
        ("mirrors", 1000, mirrors, "k3s"),
        ("mirrors", 1000, mirrors, "talos"),
        ("labels", 5000, labels, "bottlerocket"),
        ("certificates", 400, certificates, "bottlerocket"),
        ("layers", 400, layers, "bottlerocket"),
    ];
    for (what, count, make, os) in jobs {
        let (sizes, line) = ([make(count * 10), make(count)], format!("render node.toml --via file --os {os}"));
        let what = format!("{} to {count} {what} for {os}", count * 10);
        targets.ratio(&what, times(ROUNDS, sizes.each_ref().map(|it| (it, ours(&line)))), "ms", 15.0);
        // The program's own memory would flatter the ratio.
        let own = peak_mib(&make(1), &line);
        targets.ratio(&what, sizes.each_ref().map(|it| peak_mib(it, &line) - own), "MiB", 15.0);
    }
}

/// Files of about 2 KB in folders of 50. One in 200 has user data, and one in ten the word `settings`.
fn repository(files: usize) -> Sandbox {
    const USER_DATA: &str = "[settings.kubernetes]\ncluster-name = \"${name}\"\nregistry-qps = 20\n";
    let file = |it: usize| {
        let word = if it.is_multiple_of(10) { "settings" } else { "options" };
        let hcl = lines(30, |block| {
            format!("variable \"{word}_{block}\" {{\n  type = string\n  default = \"value-{it}\"\n}}")
        });
        let yaml = lines(60, |key| format!("{word}-{key}: some value of {it}"));
        match (it % 600, it % 7) {
            (0, _) => ("tf", format!("{hcl}locals {{\n  user_data = <<EOT\n{USER_DATA}EOT\n}}\n")),
            (200, _) => ("tftpl", USER_DATA.to_owned()),
            (400, _) => ("yaml", format!("{yaml}userData: {USER_DATA:?}\n")),
            (_, 0 | 1) => ("tf", hcl),
            (_, 2 | 3) => ("yaml", yaml),
            (_, 4) => ("sh", lines(60, |line| format!("echo {word} {line} of a script {it}"))),
            (_, 5) => ("toml", lines(60, |key| format!("{word}-{key} = 'some value of {it}'"))),
            _ => ("md", yaml),
        }
    };
    (0..files).fold(Sandbox::new(), |sandbox, it| {
        let (extension, text) = file(it);
        sandbox.file(&format!("{}/{}/{it}.{extension}", it / 1000, it / 50), text)
    })
}

fn folders(targets: &mut Targets) {
    let (tree, large) = (repository(20_000), repository(200_000));
    tree.run("check .").says("Checked 100 documents");
    let grep = vec!["/usr/bin/grep", "-r", "--count", "settings", "."];
    let [check, grep, ten_times] = times(11, [(&tree, ours("check .")), (&tree, grep), (&large, ours("check ."))]);
    targets.ratio("a tree of 20,000 files to grep", [check, grep], "ms", 2.0);
    targets.at_most("that tree, MiB", peak_mib(&tree, "check ."), 100.0);
    targets.ratio("200,000 files to 20,000", [ten_times, check], "ms", 15.0);
}

/// Ten rules of each kind, which every node of [`fleet`] meets.
fn fifty_rules() -> String {
    let demand = |it: usize| match it % 5 {
        0 => format!(
            "require = {{ 'settings.host-containers.admin.enabled' = false, 'settings.kernel.lockdown' = 'integrity' }}\nmembers = '!x{it}'"
        ),
        1 => format!("forbid = ['settings.bootstrap-containers.c{it}']\npaths = '!x{it}/**'"),
        2 => format!("mirrored = '{}'", ["docker.io", "ghcr.io", "quay.io", "registry.k8s.io"][it / 5 % 4]),
        3 => "never-upstream = 'public.ecr.aws'".to_owned(),
        _ => "trusts = 'ca.pem'".to_owned(),
    };
    lines(50, |it| format!("[[rule]]\nid = 'r{it}'\nreason = 'A reason.'\n{}", demand(it)))
}

/// The tree breaks most of the rules, so its time includes their findings. The fleet has nothing but nodes.
fn policies(targets: &mut Targets) {
    let tree = repository(20_000).file("ca.pem", ca().pem).file("p.toml", fifty_rules());
    tree.run("check . --policy p.toml").says("Policy for 100 node groups");
    let failing = vec!["/bin/sh", "-c", r#""$0" check . --policy p.toml; [ $? = 1 ]"#, PROGRAM];
    targets.ratio("50 rules on that tree to none", times(21, [(&tree, failing), (&tree, ours("check ."))]), "ms", 1.5);
    let fleet = fleet(1000, node()).file("p.toml", fifty_rules());
    fleet.run("check . --policy p.toml").says("50000 pass");
    let both = times(21, ["check . --policy p.toml", "check ."].map(|line| (&fleet, ours(line))));
    targets.ratio("50 rules on 1,000 members to none", both, "ms", 1.5);
}

/// A plan of 100 MB in Terraform's layout, in which each resource takes about 3.8 kB and one in 50 has user data.
fn large_plan(targets: &mut Targets) {
    use serde_json::{Map, Value, json};
    let user_data = support::encoded("[settings.kubernetes]\nregistry-qps = 20\n");
    let (mut planned, mut changes, mut configured) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..26_500 {
        let kind = if number % 50 == 0 { "aws_launch_template" } else { "aws_iam_role" };
        let each =
            |value: &dyn Fn(usize) -> Value| Map::from_iter((0..28).map(|it| (format!("argument_{it}"), value(it))));
        let mut values = each(&|it| json!(format!("value-{it}-of-{number}")));
        values.insert("user_data".to_owned(), json!(user_data));
        let (address, unknown) = (format!("{kind}.r{number}"), each(&|_| json!(false)));
        let change = json!({ "actions": ["create"], "before": null, "after": values, "after_unknown": unknown });
        planned.push(json!({ "address": address, "type": kind, "values": values }).to_string());
        changes.push(json!({ "address": address, "type": kind, "change": change }).to_string());
        let expressions = each(&|it| json!({ "constant_value": it }));
        configured.push(json!({ "address": address, "type": kind, "expressions": expressions }).to_string());
    }
    let [planned, changes, configured] = [planned, changes, configured].map(|all| all.join(","));
    let plan = format!(
        r#"{{"format_version":"1.2","terraform_version":"1.15.5","planned_values":{{"root_module":{{"resources":[{planned}]}}}},
        "resource_changes":[{changes}],"configuration":{{"root_module":{{"resources":[{configured}]}}}}}}"#
    );
    assert!(plan.len() >= 100_000_000, "the plan has {} bytes", plan.len());
    let (sandbox, line) = (Sandbox::new().file("plan.json", plan), "check plan.json");
    sandbox.run(line).says("Checked 530 documents");
    let both = times(5, [(&sandbox, ours(line)), (&sandbox, vec!["/usr/bin/jq", "empty", "plan.json"])]);
    targets.ratio("a plan of 100 MB to jq", both, "ms", 2.0);
    targets.at_most("that plan, MiB", peak_mib(&sandbox, line), 200.0);
}

/// The same tree in git, with one setting changed since its commit.
fn review(targets: &mut Targets) {
    let tree = repository(20_000).env("PATH", "/usr/bin:/bin");
    // git reads each file again that is not older than its index.
    std::thread::sleep(Duration::from_secs(2));
    tree.shell("git init -q && git add . && git -c user.name=test -c user.email=test@example.com -c gc.auto=0 commit -qm start").ok();
    tree.shell("sed -i 's/registry-qps = 20/registry-qps = 30/' 0/0/0.tf").ok();
    let line = "diff --base HEAD .";
    tree.run(line).says("100 members: 1 changed, 99 same.");
    targets.ratio(
        "diff --base of that tree to check",
        times(21, [(&tree, ours(line)), (&tree, ours("check ."))]),
        "ms",
        3.0,
    );
    targets.at_most("that diff, MiB", peak_mib(&tree, line), 200.0);
}

fn main() -> ExitCode {
    let mut targets = Targets::default();
    for job in [one_spec, many_secrets, many_members, folders, policies, large_plan, review, ten_times] {
        job(&mut targets);
    }
    if targets.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
