//! What `publish` prints: what it did with each store, the nodes' IAM policies, and the commands that refresh nodes.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::Publication;
use crate::base::printable::{self, printable};
use crate::base::{first_of, shell_word};
use crate::os::boot::refresh;

/// The instances that a command is sent to: those whose tag `key` has one of `values`.
#[derive(Clone)]
pub struct InstanceTag {
    key: String,
    values: Vec<String>,
}

impl std::str::FromStr for InstanceTag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, values) = text.split_once('=').unwrap_or((text, ""));
        let key = key.strip_prefix("tag:").unwrap_or(key);
        let values: Vec<String> = values.split(',').map(str::to_owned).collect();
        if key.is_empty() || values.iter().any(String::is_empty) {
            return Err("give a tag of the instances and its values, such as `eks:cluster-name=prod`");
        }
        Ok(Self { key: key.to_owned(), values })
    }
}

/// The specs that were published to each store, in the order of the run.
fn by_store(publications: &[Publication]) -> impl Iterator<Item = (&Publication, &'static str, Vec<&str>)> {
    let mut stores: IndexMap<_, (&Publication, &'static str, Vec<&str>)> = IndexMap::new();
    for (publication, outcome) in publications.iter().filter_map(|it| Some((it, it.outcome?))) {
        stores.entry(publication.access()).or_insert((publication, outcome, Vec::new())).2.push(&publication.subject);
    }
    stores.into_values()
}

/// One line for each store. It names the specs if the run has several.
pub fn outcomes(publications: &[Publication]) -> String {
    let line = |(publication, outcome, specs): (&Publication, _, Vec<&str>)| {
        let specs = if publications.len() > 1 { format!(" ({})", first_of(specs.iter(), 5)) } else { String::new() };
        printable(&format!("`{}` {outcome}{specs}.", publication.stored.store)) + "\n"
    };
    by_store(publications).map(line).collect()
}

pub fn outcomes_as_json(publications: &[Publication]) -> Value {
    let entry = |(publication, outcome, specs): (&Publication, _, Vec<&str>)| json!({ "store": publication.stored.store.to_string(), "outcome": outcome, "members": specs });
    by_store(publications).map(entry).collect()
}

/// Says which of the `selected` members were left out, so that "up to date" is not taken to cover them.
pub fn skipped(selected: &[String], publications: &[Publication]) -> String {
    let published: IndexSet<&str> = publications.iter().map(|it| &*it.subject).collect();
    let names = Vec::from_iter(selected.iter().filter(|name| !published.contains(name.as_str())));
    if names.is_empty() {
        return String::new();
    }
    let names = first_of(names.iter(), 5);
    printable(&format!("These members fetch nothing at boot, so only new user data gives them a new secret: {names}."))
        + "\n"
}

/// The policy itself if one serves all nodes, and otherwise a list that says whose each is.
pub fn iam_policies(publications: &[Publication]) -> String {
    let policy = |it: &Publication| it.stored.store.iam_policy(it.arn.as_deref(), &it.options);
    let policies: Vec<Value> = publications.iter().map(policy).collect();
    match &policies[..] {
        [] => String::new(),
        [first, others @ ..] if others.iter().all(|other| other == first) => format!("{first:#}\n"),
        _ => {
            let member = |(it, policy): (&Publication, &Value)| json!({ "name": it.subject, "store": it.stored.store.to_string(), "policy": policy });
            printable::json(&json!({ "members": Vec::from_iter(publications.iter().zip(&policies).map(member)) }))
        }
    }
}

/// The AWS CLI has no flag for a role, so a subshell gets its credentials. The flag `--profile` would override them.
fn as_role(command: &str, role: &str, profile: Option<&str>, region: Option<&str>) -> String {
    let export = |name: &str, value: Option<&str>| {
        value.map(|it| format!("export {name}={}\n", shell_word(it))).unwrap_or_default()
    };
    format!(
        "(\n{}{}keys=$(aws sts assume-role --role-arn {} --role-session-name bootdata --output text \\\n  \
         --query 'Credentials.[AccessKeyId,SecretAccessKey,SessionToken]') || exit\n\
         export AWS_ACCESS_KEY_ID=\"$(echo \"$keys\" | cut -f 1)\" AWS_SECRET_ACCESS_KEY=\"$(echo \"$keys\" | cut -f 2)\"\n\
         export AWS_SESSION_TOKEN=\"$(echo \"$keys\" | cut -f 3)\"\n{command}\n)",
        export("AWS_PROFILE", profile),
        export("AWS_REGION", region),
        shell_word(role)
    )
}

/// One call of the AWS CLI for each account and region, after a comment that says whose nodes it is for.
pub fn refresh_commands(publications: &[Publication], tag: &InstanceTag) -> String {
    let mut places: IndexMap<_, Vec<&Publication>> = IndexMap::new();
    for publication in publications {
        let options = &publication.options;
        let region = publication.stored.store.region_of_nodes().or(options.region.as_deref());
        places.entry((region, options.profile.as_deref(), options.role_arn.as_deref())).or_default().push(publication);
    }
    let targets = json!([{ "Key": format!("tag:{}", tag.key), "Values": tag.values }]).to_string();
    let mut text = String::new();
    for ((region, profile, role), publications) in places {
        let names: IndexSet<&str> = publications.iter().map(|it| &*it.subject).collect();
        text += &printable(&format!("# This refreshes the nodes of {}.", Vec::from_iter(names).join(", ")));
        let parameters = json!({ "commands": refresh::script(publications.iter().map(|it| &it.stored)) }).to_string();
        let flags = [
            ("region", region),
            ("profile", profile.filter(|_| role.is_none())),
            ("targets", Some(&*targets)),
            // A document that breaks nodes must not reach all of them.
            ("max-concurrency", Some("10%")),
            ("max-errors", Some("0")),
            ("parameters", Some(&*parameters)),
        ];
        let mut command = "aws ssm send-command --document-name AWS-RunShellScript".to_owned();
        for (name, value) in flags.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            command += &format!(" \\\n  --{name} {}", shell_word(value));
        }
        text += &format!("\n{}\n", role.map_or(command.clone(), |role| as_role(&command, role, profile, region)));
    }
    text
}
