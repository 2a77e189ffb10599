//! The IAM policy that lets a node's role read the stored document.

use serde_json::{Value, json};

use super::store::{BootStore, StoreService};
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

impl BootStore {
    /// The least that the node's role needs, with any KMS key. Without the document's `arn`, account and region may be left open.
    pub fn iam_policy(&self, arn: Option<&str>, options: &StoreOptions) -> Value {
        let (service, action, context) = match self.service {
            StoreService::SecretsManager => ("secretsmanager", "GetSecretValue", "SecretARN"),
            StoreService::Ssm => ("ssm", "GetParameter", "PARAMETER_ARN"),
        };
        let arns = arn.map_or_else(|| self.arn_patterns(options), |arn| json!(arn));
        // Only the store can make this call, and only for this document.
        let only_for_document = json!({ "StringLike": {
            "kms:ViaService": format!("{service}.*.amazonaws.com"),
            format!("kms:EncryptionContext:{context}"): arns,
        } });
        let statements = json!([
            { "Effect": "Allow", "Action": format!("{service}:{action}"), "Resource": arns },
            { "Effect": "Allow", "Action": "kms:Decrypt", "Resource": "*", "Condition": only_for_document },
        ]);
        json!({ "Version": "2012-10-17", "Statement": statements })
    }

    fn arn_patterns(&self, options: &StoreOptions) -> Value {
        let name = &self.address.id;
        if self.address.is_arn() {
            return if self.service == StoreService::Ssm { json!(name) } else { secret_arn_patterns(name) };
        }
        let stated_region = self.address.region.clone().or_else(|| options.region.clone());
        let of_role = options.role_arn.as_deref().and_then(|arn| arn.split(':').nth(1));
        let partition = of_role
            .unwrap_or_else(|| partition(stated_region.clone().or_else(|| options.configured_region()).as_deref()));
        let region = stated_region.as_deref().unwrap_or("*");
        let account = options.account().unwrap_or("*");
        json!(match self.service {
            StoreService::SecretsManager =>
                format!("arn:{partition}:secretsmanager:{region}:{account}:secret:{name}{ANY_SUFFIX}"),
            StoreService::Ssm =>
                format!("arn:{partition}:ssm:{region}:{account}:parameter/{}", name.trim_start_matches('/')),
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
