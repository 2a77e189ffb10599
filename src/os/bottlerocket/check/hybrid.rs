//! EKS Hybrid Nodes, which get their credentials from a command of the default bootstrap container.
//!
//! The facts are from the EKS user guide, the tests of aws/eks-hybrid, and the scripts of bottlerocket-bootstrap-container.

use super::AcceptedSettings;
use crate::base::{base64, pattern};
use crate::document::{Node, Value};
use crate::model::source::Source;
use crate::model::{Version, certificate, v};
use crate::os::bottlerocket::containers::{Container, possible_bootstrap};
use crate::report::{Code, Findings};
use crate::source::Origin;

const FIRST_RELEASE: Version = v(1, 37, 0);
/// The name of a set-up script in the place of a command.
const CALL: &str =
    r"(?m)^(?:[^#\n'\x22]*(?:[;&|]|\bthen))?\s*(?:exec +|sudo +|\w+=\S* +)*(?:/\S*/)?eks-hybrid-(ssm|iam-ra)-setup\b";
/// The rest of one command. It ends before a quote that is not closed.
const ARGUMENTS: &str = r#"(?s)^(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\([^)]*\)|[^\n;&|'"\\])*"#;
const ACTIVATION_ID: &str = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Provider {
    SystemsManager,
    RolesAnywhere,
}

/// A call of `eks-hybrid-ssm-setup` or `eks-hybrid-iam-ra-setup`. No message may quote it, since it has a secret.
struct Setup<'a> {
    provider: Provider,
    container: Container<'a>,
    origin: &'a Origin,
    /// The words that follow the command, or `None` if a shell could not split them.
    words: Option<Vec<String>>,
}

impl<'a> Setup<'a> {
    fn of(container: Container<'a>) -> Option<Self> {
        let (user_data, script) = (container.node.get("user-data")?, script_of(&container)?);
        let call = pattern(CALL).captures(&script)?;
        let provider = if &call[1] == "ssm" { Provider::SystemsManager } else { Provider::RolesAnywhere };
        let rest = &script[call.get(0)?.end()..];
        let (arguments, after) = rest.split_at(pattern(ARGUMENTS).find(rest)?.end());
        let words = shlex::split(arguments).filter(|_| !after.starts_with(['\'', '"']));
        Some(Self { provider, container, origin: &user_data.origin, words })
    }

    /// The scripts read only the form `--name=value`.
    fn option(&self, name: &str) -> Option<&str> {
        let mut values = self.words.iter().flatten().filter_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        values.next_back().filter(|value| !value.is_empty())
    }

    /// The same, unless the shell fills the value in on the node.
    fn literal(&self, name: &str) -> Option<&str> {
        self.option(name).filter(|value| !value.contains(['$', '`']))
    }
}

fn script_of(container: &Container<'_>) -> Option<String> {
    base64::decode_text(container.node.expose_at("user-data")?)
}

fn label<'a>(accepted: &AcceptedSettings<'a>, name: &str) -> Option<&'a str> {
    accepted.settings.at("kubernetes.node-labels")?.get(name)?.expose()
}

/// Whether the settings show a node that joins EKS from outside AWS.
pub fn is_hybrid(accepted: &AcceptedSettings<'_>) -> bool {
    let kubernetes = |key: &str| accepted.settings.get("kubernetes").and_then(|it| it.get(key));
    let is_eks = |url: &str| pattern(r"(?i)\.eks\.amazonaws\.com(\.cn)?(:443)?/?$").is_match(url);
    label(accepted, "eks.amazonaws.com/compute-type") == Some("hybrid")
        || kubernetes("provider-id").and_then(Node::expose).is_some_and(|id| id.starts_with("eks-hybrid:"))
        || (!accepted.node.variant.is_aws() && kubernetes("api-server").and_then(Node::expose).is_some_and(is_eks))
        || possible_bootstrap(accepted.settings).any(|container| Setup::of(container).is_some())
}

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    if !is_hybrid(accepted) {
        return;
    }
    let release = accepted.target.release();
    if release < FIRST_RELEASE {
        let message =
            format!("Bottlerocket can be a hybrid node of EKS only from {FIRST_RELEASE}, and the target is {release}");
        findings
            .add(Code::CannotJoin, &accepted.place_of("kubernetes.provider-id"), message)
            .hint("use a later release");
    }
    let setup = possible_bootstrap(accepted.settings).find_map(Setup::of);
    if let Some(setup) = &setup {
        check_call(setup, accepted, findings);
    }
    check_signing_helper(accepted, findings);
    if accepted.is_complete && accepted.node.unknown_sources.is_empty() {
        check_complete(setup.as_ref(), accepted, findings);
    }
}

fn check_call(setup: &Setup<'_>, accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let mut fails = |reason: &str, hint: &str| {
        findings
            .add(Code::CannotJoin, setup.origin, format!("the node gets no credentials, because {reason}"))
            .hint(hint);
    };
    let needed: &[&str] = match setup.provider {
        Provider::SystemsManager => &["--activation-id", "--activation-code", "--region"],
        Provider::RolesAnywhere => &["--certificate", "--key"],
    };
    let passes_others = setup.words.iter().flatten().any(|word| word.starts_with('$'));
    if setup.words.is_none() {
        fails("a quote in this script is not closed", "look for a `'` in one of its values");
    } else if let Some(name) = needed.iter().find(|name| setup.option(name).is_none() && !passes_others) {
        fails(
            &format!("this command has no `{name}`"),
            &format!("write `{name}='VALUE'`, with the `=` and the quotes"),
        );
    } else if let Some(name) = needed.iter().find(|name| setup.option(name).is_some_and(Source::has_scheme)) {
        fails(
            &format!("this `{name}` is the name of a source, and not its value"),
            "in a spec, write `{ from = SOURCE }`",
        );
    } else if setup.literal("--activation-code").is_some_and(|code| code.contains(char::is_whitespace)) {
        fails(
            "this `--activation-code` has a blank or a line end in it",
            "remove the blanks and the blank lines from its source",
        );
    } else if needed.iter().filter_map(|name| setup.literal(name)).any(|value| value.replace("\r\n", "").contains('\r'))
    {
        fails("a value has lines that end in a carriage return alone", "save its file with LF line ends");
    } else if setup.literal("--activation-id").is_some_and(|id| !pattern(ACTIVATION_ID).is_match(id)) {
        fails(
            "this `--activation-id` is not a UUID in lower case",
            "see whether the ID and the code have changed places",
        );
    } else if let Some(pem) = setup.literal("--certificate") {
        let Some(leaf) = certificate::read_beside_key(pem.as_bytes()).ok().and_then(|chain| chain.into_iter().next())
        else {
            return fails("this `--certificate` is not a certificate in PEM", "give the text of the file, in quotes");
        };
        if let Some(Err(fault)) = setup.literal("--key").map(|key| certificate::private_key(key, Some(&leaf))) {
            return fails(&format!("this `--key` {fault}"), "give the text of this certificate's own key, in quotes");
        }
        check_certificate(&leaf, setup, accepted, findings);
    }
    if let Some(mode) = setup.container.node.get("mode").filter(|mode| mode.expose() == Some("once")) {
        let message = "the node has no credentials after a reboot, because this script runs only once";
        findings.add(Code::MayNotJoin, &mode.origin, message).hint("use `always`").stops_output(true);
    }
}

fn check_certificate(
    leaf: &certificate::Certificate,
    setup: &Setup<'_>,
    accepted: &AcceptedSettings<'_>,
    findings: &mut Findings,
) {
    certificate::check_dates(std::slice::from_ref(leaf), true, setup.origin, accepted.now, findings);
    let common_name = pattern(r"(?:^|, )CN=([^,]+)").captures(&leaf.subject);
    if let Some((session, _)) = helper_option(accepted, "--role-session-name")
        && common_name.is_none_or(|name| name[1] != session)
    {
        let message =
            "the common name of this certificate is not the node's name, which AWS's trust policy for the role demands";
        let hint = "give each node its own certificate; if your trust policy has no such condition, allow this code";
        findings.add(Code::MayNotJoin, setup.origin, message).hint(hint).stops_output(true);
    }
}

/// The value of an option of `aws_signing_helper` in `settings.aws.config`, with the place of that setting.
fn helper_option<'a>(accepted: &AcceptedSettings<'a>, name: &str) -> Option<(String, &'a Origin)> {
    let config = accepted.settings.at("aws.config")?;
    let text = base64::decode_text(config.expose()?)?;
    let words = shlex::split(text.lines().find(|line| line.contains("aws_signing_helper") && !line.starts_with('#'))?)?;
    Some((words.into_iter().skip_while(|word| word != name).nth(1)?, &config.origin))
}

fn check_signing_helper(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    for (name, resource) in
        [("--trust-anchor-arn", ":trust-anchor/"), ("--profile-arn", ":profile/"), ("--role-arn", ":role/")]
    {
        if let Some((_, origin)) =
            helper_option(accepted, name).filter(|(it, _)| !(it.starts_with("arn:") && it.contains(resource)))
        {
            let message =
                format!("the node gets no credentials, because `{name}` is not an ARN with `{resource}` in it");
            findings.add(Code::CannotJoin, origin, message);
        }
    }
    if let Some(((session, origin), name)) =
        helper_option(accepted, "--role-session-name").zip(accepted.settings.at("kubernetes.hostname-override"))
        && name.expose().is_some_and(|name| name != session)
    {
        findings
            .add(
                Code::CannotJoin,
                origin,
                "EKS admits a node only under the name of its session, and `--role-session-name` is another",
            )
            .also(&name.origin, "the node's name");
    }
}

fn check_complete(setup: Option<&Setup<'_>>, accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    // A script whose secret was not read cannot be seen.
    let by_label = match label(accepted, "eks.amazonaws.com/hybrid-credential-provider") {
        Some("ssm") => Some(Provider::SystemsManager),
        Some("iam-ra") => Some(Provider::RolesAnywhere),
        _ => None,
    };
    let is_unread = possible_bootstrap(accepted.settings)
        .any(|it| it.node.get("user-data").is_some_and(|it| it.expose().is_none()));
    let (node, provider) = (accepted.node, setup.map(|setup| setup.provider).or(by_label.filter(|_| is_unread)));
    let is_unset = |key: &str| node.get(key).is_none_or(|value| value.expose() == Some(""));
    let is_false = |key: &str| node.get(key).is_some_and(|it| matches!(it.value, Value::Bool(false)));
    let differs = |key: &str, wanted: &str| node.get(key).and_then(Node::expose).is_some_and(|it| it != wanted);
    // A container that was not read, or that does the work by itself, may give the node credentials too.
    let may_set_up = |container: Container<'_>| match (container.node.get("user-data"), script_of(&container)) {
        _ if container.node.expose_at("source").is_some_and(|image| !image.contains("bottlerocket-bootstrap")) => true,
        (Some(_), Some(script)) => {
            pattern(r"eks-hybrid-|ssm-agent|\.aws\b|aws\.(config|credentials)").is_match(&script)
        }
        (user_data, _) => user_data.is_some(),
    };
    let has_no_credentials =
        setup.is_none() && is_unset("aws.credentials") && !possible_bootstrap(accepted.settings).any(may_set_up);
    let (by_ssm, by_certificate) =
        (provider == Some(Provider::SystemsManager), provider == Some(Provider::RolesAnywhere));
    #[rustfmt::skip]
    let needs = [
        (has_no_credentials, Code::CannotJoin, "bootstrap-containers.eks-hybrid-setup", "is missing or sets up no credentials, so the node cannot authenticate"),
        (differs("kubernetes.authentication-mode", "aws"), Code::CannotJoin, "kubernetes.authentication-mode", "is not `aws`, and EKS takes no other"),
        (is_unset("aws.region") && !node.variant.is_aws(), Code::CannotJoin, "aws.region", "is not set, so the node cannot get a token for its cluster"),
        (is_unset("kubernetes.provider-id") && !by_ssm, Code::CannotJoin, "kubernetes.provider-id", "is not set, so EKS cannot tell that this is a hybrid node"),
        (is_unset("kubernetes.provider-id") && by_ssm, Code::MayNotJoin, "kubernetes.provider-id", "is not set as AWS requires, so the node has one only if the setup script adds it"),
        (by_ssm && is_false("host-containers.control.enabled"), Code::CannotJoin, "host-containers.control.enabled", "is not `true`, and the node's credentials come from that container"),
        (by_certificate && is_unset("aws.config"), Code::CannotJoin, "aws.config", "is not set, so nothing uses the certificate"),
        (by_certificate && is_unset("kubernetes.hostname-override"), Code::CannotJoin, "kubernetes.hostname-override", "is not set, so the node does not have the name of its session"),
        (differs("kubernetes.cloud-provider", ""), Code::MayNotJoin, "kubernetes.cloud-provider", "is not the empty string, so the node stays tainted until a cloud controller takes it on"),
        (is_false("kubernetes.server-tls-bootstrap"), Code::MayNotJoin, "kubernetes.server-tls-bootstrap", "is not `true`, so `kubectl logs` and `exec` cannot verify this node"),
    ];
    for (_, code, key, fault) in needs.into_iter().filter(|(is_faulty, ..)| *is_faulty) {
        findings
            .add(code, &accepted.place_of(key), format!("on this hybrid node, `settings.{key}` {fault}"))
            .stops_output(code == Code::CannotJoin)
            .hint("`builtin:eks-hybrid-ssm` and `builtin:eks-hybrid-iam-ra` set all that such a node needs");
    }
}
