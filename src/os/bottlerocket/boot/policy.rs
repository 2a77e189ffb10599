//! The IAM policy that lets a node's role read the stored document.

use serde_json::{Value, json};

use super::store::{BootStore, Service};
use crate::stores::StoreOptions;

/// How the regions of each partition start. All other regions are in `aws`.
const PARTITIONS: [(&str, &str); 7] = [
    ("cn-", "aws-cn"),
    ("eusc-", "aws-eusc"),
    ("us-gov-", "aws-us-gov"),
    ("us-iso-", "aws-iso"),
    ("us-isob-", "aws-iso-b"),
    ("eu-isoe-", "aws-iso-e"),
    ("us-isof-", "aws-iso-f"),
];

/// Matches the random suffix that Secrets Manager gives a secret's ARN.
const ANY_SUFFIX: &str = "-??????";

/// A stored document as AWS describes it.
#[derive(Clone)]
pub struct Resource {
    pub arn: String,
    /// An ID, alias or ARN, unless the key is the one that AWS manages.
    pub kms_key: Option<String>,
}

impl BootStore {
    /// The least that the node's role needs. Without the `resource`, account and region may be left open.
    pub fn iam_policy(&self, resource: Option<&Resource>, options: &StoreOptions) -> String {
        let action = match self.service {
            Service::SecretsManager => "secretsmanager:GetSecretValue",
            Service::Ssm => "ssm:GetParameter",
        };
        let arns = resource.map_or_else(|| self.arn_patterns(options), |resource| json!(resource.arn));
        let mut statements = vec![json!({ "Effect": "Allow", "Action": action, "Resource": arns })];
        statements.extend(resource.and_then(decrypt_statement));
        format!("{:#}\n", json!({ "Version": "2012-10-17", "Statement": statements }))
    }

    fn arn_patterns(&self, options: &StoreOptions) -> Value {
        let name = &self.address.id;
        if self.address.is_arn() {
            return if self.service == Service::Ssm { json!(name) } else { secret_arn_patterns(name) };
        }
        let stated_region = self.address.region.clone().or_else(|| options.region.clone());
        let partition = partition(stated_region.clone().or_else(|| options.configured_region()).as_deref());
        let region = stated_region.as_deref().unwrap_or("*");
        json!(match self.service {
            Service::SecretsManager => format!("arn:{partition}:secretsmanager:{region}:*:secret:{name}{ANY_SUFFIX}"),
            Service::Ssm => format!("arn:{partition}:ssm:{region}:*:parameter/{}", name.trim_start_matches('/')),
        })
    }
}

fn partition(region: Option<&str>) -> &'static str {
    let found = PARTITIONS.iter().find(|(prefix, _)| region.is_some_and(|region| region.starts_with(prefix)));
    found.map_or("aws", |(_, partition)| partition)
}

/// The API finds a secret by an ARN without its suffix, but IAM matches only the whole ARN. An ending
/// such as `-config` may be the suffix or a part of the name, so then the policy has both forms.
fn secret_arn_patterns(arn: &str) -> Value {
    let with_suffix = format!("{arn}{ANY_SUFFIX}");
    let ending = arn.rsplit('-').next().unwrap_or_default().as_bytes();
    if ending.len() != 6 || !ending.iter().all(u8::is_ascii_alphanumeric) {
        return json!(with_suffix);
    }
    let is_random = ending.iter().any(u8::is_ascii_lowercase) && ending[1..].iter().any(u8::is_ascii_uppercase);
    if is_random { json!(arn) } else { json!([arn, with_suffix]) }
}

/// IAM takes only a key's own ARN as a resource, so an alias becomes a condition.
fn decrypt_statement(resource: &Resource) -> Option<Value> {
    let key = resource.kms_key.as_deref()?;
    let arn = if key.starts_with("arn:") { key } else { &resource.arn };
    let ["arn", partition, _, region, account, name] = arn.splitn(6, ':').collect::<Vec<_>>()[..] else { return None };
    let name = if key.starts_with("arn:") { name } else { key };
    let keys = format!("arn:{partition}:kms:{region}:{account}:key/");
    let mut statement = json!({ "Effect": "Allow", "Action": "kms:Decrypt" });
    if name.starts_with("alias/") {
        statement["Resource"] = json!(format!("{keys}*"));
        statement["Condition"] = json!({ "ForAnyValue:StringEquals": { "kms:ResourceAliases": name } });
    } else {
        statement["Resource"] = json!(format!("{keys}{}", name.trim_start_matches("key/")));
    }
    Some(statement)
}
