//! Booted nodes that fetch their secrets with the real AWS CLI.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};

use super::containerd::with_nodeadm;
use super::first_boot::{with_containerd_before_cloud_init, with_early_pull};
use super::image::Image;
use super::node::Node;
use super::proxy::Proxy;
use super::registries::{Registries, Setup};
use super::{moto, provided, tool, web};
use crate::support::{Authority, CANARY, Run, Sandbox, encoded};

const MIRROR: &str = "mirror.example";
const UPSTREAM: &str = "registry-1.docker.io";
/// The wrapper stands for the installer's link, and the variables for the node's role and region.
const AWS_CLI: &str = "#!/bin/sh\nexport AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing \
                       AWS_REGION=us-east-1 AWS_ENDPOINT_URL=@\nexec /tools/bin/python /tools/bin/aws \"$@\"\n";
/// Runs its argument with every program behind a script that notes the program's arguments and environment.
const RECORD_CALLS: &str = r#"mkdir -p /run/shims
    for program in /usr/bin/[a-z]* /usr/local/bin/*; do
      printf '#!/bin/sh\n{ echo "call %s $*"; export -p; } >> /run/shims/calls\nexec %s "$@"\n' $program $program \
        > /run/shims/${program##*/}
    done
    chmod -R 700 /run/shims; PATH=/run/shims"#;

/// The mirror may fall back, and the upstream has every image, so a pull without the login succeeds and is seen.
struct Case {
    registries: Registries,
    public: Authority,
    sandbox: Sandbox,
}

impl Case {
    fn new(os: &str, store: &str, more: &str) -> Self {
        let (mut registries, public) = (Registries::new(), Authority::new());
        registries.serve(MIRROR, Setup { wants_client_certificate: true, ..Setup::login(CANARY) });
        registries.serve(UPSTREAM, Setup { identity: Some(public.issue(UPSTREAM)), ..Setup::default() });
        for tag in ["early", "rotated", "rebooted"] {
            registries.hold(MIRROR, "library/app", tag).hold(UPSTREAM, "library/app", tag);
        }
        let spec = format!(
            "target.os = '{os}'\nmirrors.'docker.io' = '{MIRROR}'\nsecrets.deliver = 'boot'\nsecrets.store = '{store}'\n{more}
            [registries.'{MIRROR}']
            ca = 'ca.pem'
            client-cert = 'client.pem'
            client-key = 'client.key'
            username = 'node'
            password.from = 'password'"
        );
        let client = registries.authority.issue("node");
        let sandbox = moto::sandbox().file("node.toml", spec).file("password", CANARY);
        let sandbox = sandbox.file("client.pem", client.pem).file("client.key", client.key_pem);
        Self { sandbox: sandbox.file("ca.pem", &registries.authority.pem), registries, public }
    }

    fn image(&self, endpoint: &str) -> Image {
        let image = Image::new(&self.registries).write("/etc/ssl/certs/public.pem", &self.public.pem);
        let image = image.write("/usr/local/bin/aws", &AWS_CLI.replacen('@', endpoint, 1));
        with_early_pull(image.run("chmod +x /usr/local/bin/aws"), "app:early")
    }

    fn render(&self) -> Run {
        let run = self.sandbox.run("render node.toml --strict");
        assert!(!run.ok().stdout().contains(CANARY) && !run.stdout().contains("PRIVATE KEY"));
        run
    }

    fn publish(&self) {
        self.sandbox.run("publish node.toml --strict").ok();
    }

    /// Sends the printed command to moto with the real AWS CLI, and returns the script that Systems Manager would run.
    fn refresh_script(&self) -> String {
        let command = self.sandbox.run("publish node.toml --refresh-command Name=nodes").ok().stdout();
        let sent: Value = self.sandbox.shell(&format!("PATH={}\n{command}", tool(""))).json();
        assert_eq!(sent["Command"]["Targets"], json!([{ "Key": "tag:Name", "Values": ["nodes"] }]));
        let lines = sent["Command"]["Parameters"]["commands"].as_array().unwrap();
        lines.iter().map(|line| format!("{}\n", line.as_str().unwrap())).collect()
    }

    #[track_caller]
    fn assert_came_from_the_mirror(&self, tag: &str) {
        let expected = format!("{MIRROR}/v2/library/app/manifests/{tag}?ns=docker.io as node");
        assert_eq!(self.registries.lookups(tag), [expected]);
        assert!(!self.registries.was_contacted(UPSTREAM));
    }
}

fn moto_url() -> String {
    format!("http://{}", provided("BOOTDATA_TEST_MOTO"))
}

/// Passes connections to `address` on to moto from now on.
fn forward_to_moto(address: &str) {
    let listener = TcpListener::bind(address).unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(provided("BOOTDATA_TEST_MOTO")).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || {
                    std::io::copy(&mut from, &mut to).and(to.shutdown(std::net::Shutdown::Write))
                });
            }
        }
    });
}

#[track_caller]
fn wait_for_log(node: &Node, text: &str) {
    let is_there = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(300));
        String::from_utf8_lossy(&node.attempt("journalctl --unit containerd").stdout).contains(text)
    });
    assert!(is_there, "{}", node.journal("containerd"));
}

#[test]
#[ignore = "needs a node, moto and the AWS CLI"]
fn the_first_pull_of_al2023_has_the_login_and_a_refresh_rotates_it() {
    let mut case = Case::new("al2023", "secretsmanager://boot-fetch/al2023", "");
    let run = case.render();
    case.publish();
    let image = with_nodeadm(case.image(&moto_url()).with_containerd_2(), &run.stdout());
    let mut node = image.boot(&run.bytes);
    case.assert_came_from_the_mirror("early");
    for path in ["/etc/bootdata/containerd-secrets.toml", "/etc/containerd/pki/mirror.example/client.key"] {
        assert_eq!(node.mode(path), 0o600);
    }

    let password = format!("new \"{CANARY}\" $x {{{{ y }}}}");
    case.registries.stop(MIRROR).serve(MIRROR, Setup { wants_client_certificate: true, ..Setup::login(&password) });
    std::fs::write(case.sandbox.path("password"), &password).unwrap();
    case.publish();
    assert_eq!(case.render().bytes, run.bytes);
    node.write("/root/refresh", &case.refresh_script());
    assert_eq!(node.run(&format!("{RECORD_CALLS} sh /root/refresh 2>&1")), "");
    node.pull("app:rotated").unwrap();
    case.assert_came_from_the_mirror("rotated");

    let (calls, document) = (node.read("/run/shims/calls"), case.sandbox.run("publish node.toml --print").stdout());
    assert!(calls.contains("call /usr/local/bin/aws secretsmanager get-secret-value"), "{calls}");
    let contents = document.lines().skip(1).map(|line| line.split_once(' ').unwrap().1);
    assert!(!contents.chain([CANARY, "PRIVATE KEY"]).any(|secret| calls.contains(secret)));

    node.reboot();
    node.pull("app:rebooted").unwrap();
    case.assert_came_from_the_mirror("rebooted");
    node.assert_keeps_its_secrets();
}

#[test]
#[ignore = "needs a node, moto and the AWS CLI"]
fn containerd_waits_for_a_store_that_is_down_and_then_empty() {
    let own = "cloud-init.write_files = [{ path = '/etc/agent/token', content = { from = 'password', secret = true } }]
        cloud-init.runcmd = ['cp -p /etc/agent/token /run/token-at-first-command']";
    let mut case = Case::new("cloud-init", "ssm:///boot-fetch/cloud-init", own);
    let address = format!("{}:4566", case.registries.address("store.example"));
    let image = with_containerd_before_cloud_init(case.image(&format!("http://{address}")));
    let node = Node::power_on(image.with_user_data(&case.render().bytes));
    let is_running = || node.attempt("pgrep --exact containerd").status.success();

    wait_for_log(&node, "Could not connect to the endpoint URL");
    forward_to_moto(&address);
    wait_for_log(&node, "ParameterNotFound");
    assert!(!is_running() && !case.registries.was_contacted(MIRROR));
    assert!(node.console().contains("bootdata: cannot fetch ssm:///boot-fetch/cloud-init: "), "{}", node.console());

    case.publish();
    node.wait_until_booted();
    case.assert_came_from_the_mirror("early");
    assert_eq!(node.read("/run/token-at-first-command"), CANARY);
    node.assert_keeps_its_secrets();

    // A running node needs no store to restart containerd, and a refresh that fails leaves it as it is.
    let overwrite = json!({ "Name": "/boot-fetch/cloud-init", "Value": "settings.motd = 'a'", "Overwrite": true });
    moto::call("us-east-1", "AmazonSSM.PutParameter", &overwrite);
    node.write("/root/refresh", &case.refresh_script());
    let refused = node.attempt("sh /root/refresh");
    assert!(
        !refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains("not a document for this OS")
    );
    node.run("systemctl restart containerd");
    node.pull("app:rotated").unwrap();
    case.assert_came_from_the_mirror("rotated");

    // The command for another store leaves this node alone.
    let other = Case::new("cloud-init", "ssm:///boot-fetch/cloud", "").refresh_script();
    let skipped = node.write("/root/refresh", &other).attempt("sh /root/refresh");
    assert!(!skipped.status.success() && String::from_utf8_lossy(&skipped.stderr).contains("was not refreshed"));
}

#[test]
#[ignore = "needs a node, tinyproxy and the AWS CLI"]
fn the_store_is_reached_through_the_proxy_and_with_the_nodes_cas() {
    let more = "secrets.inline = ['proxy']\ntrust.corp = 'ca.pem'
        proxy = { url = 'http://proxy.example:3128', username = 'node', password.from = 'proxy-password' }";
    let mut case = Case::new("cloud-init", "secretsmanager://boot-fetch/proxied", more);
    std::fs::write(case.sandbox.path("proxy-password"), CANARY).unwrap();
    let answer = json!({ "SecretString": case.sandbox.run("publish node.toml --print").ok().stdout() });
    web::serve(&mut case.registries, "store.example", 443, move |_| format!("200 OK\n\n{answer}"));
    let proxy = Proxy::start(&mut case.registries);
    let run = case.sandbox.run("render node.toml --strict");
    assert!(!run.ok().stdout().contains(&encoded(format!("node:{CANARY}"))) && !run.stdout().contains("PRIVATE KEY"));
    let node = case.image("https://store.example").run("sed -i /store.example/d /etc/hosts").boot(&run.bytes);
    case.assert_came_from_the_mirror("early");
    assert!(proxy.was_asked_for("store.example"));
    node.assert_keeps_its_secrets();
}

#[test]
#[ignore = "needs a node, moto and the AWS CLI"]
fn a_command_may_install_the_aws_cli() {
    let own = "cloud-init.runcmd = ['mv /opt/aws /usr/local/bin', 'systemctl restart containerd']";
    let case = Case::new("cloud-init", "secretsmanager://boot-fetch/late", own);
    case.publish();
    let image = case.image(&moto_url()).run("mv /usr/local/bin/aws /opt; systemctl disable early");
    let node = image.boot(&case.render().bytes);
    assert!(node.journal("containerd").contains("the AWS CLI is not installed"));
    node.pull("app:early").unwrap();
    case.assert_came_from_the_mirror("early");
}
