//! Bootstrap tokens, and their Secrets in the workload cluster.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

use super::api::{ApiError, call};
use super::status::{NotReady, Reason};

const ALPHABET: &[u8; 36] = b"abcdefghijklmnopqrstuvwxyz0123456789";
const GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

/// There is no `Debug`, since it lets anyone join.
#[derive(Clone)]
pub struct BootstrapToken {
    id: String,
    secret: String,
}

impl BootstrapToken {
    pub fn random() -> Result<Self, NotReady> {
        let letter = |_| getrandom::u64().map(|number| char::from(ALPHABET[(number % 36) as usize]));
        let letters = |count: usize| (0..count).map(letter).collect::<Result<String, _>>();
        let token = letters(6).and_then(|id| Ok(Self { id, secret: letters(16)? }));
        token.map_err(|_| NotReady::new(Reason::TokenUnavailable, "the system gives no random numbers"))
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (id, secret) = str::from_utf8(bytes).ok()?.split_once('.')?;
        let is_valid =
            id.len() == 6 && secret.len() == 16 && id.bytes().chain(secret.bytes()).all(|it| ALPHABET.contains(&it));
        is_valid.then(|| Self { id: id.to_owned(), secret: secret.to_owned() })
    }

    pub fn expose(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    fn is_in(&self, secret: &Secret) -> bool {
        field(secret, "token-secret") == Some(&self.secret)
    }

    fn secret_name(&self) -> String {
        format!("bootstrap-token-{}", self.id)
    }
}

/// The tokens of one config.
pub struct Tokens<'a> {
    pub api: &'a Api<Secret>,
    pub lifetime: Duration,
    /// The config, as `NAMESPACE/NAME`.
    pub holder: String,
}

fn unavailable(refusal: ApiError) -> NotReady {
    let message = format!("cannot keep the bootstrap token in the workload cluster: {refusal}");
    NotReady::new(Reason::TokenUnavailable, message)
}

fn field<'s>(secret: &'s Secret, name: &str) -> Option<&'s str> {
    str::from_utf8(&secret.data.as_ref()?.get(name)?.0).ok()
}

impl Tokens<'_> {
    async fn with_id_of(&self, token: &BootstrapToken) -> Result<Option<Secret>, NotReady> {
        call(self.api.get_opt(&token.secret_name())).await.map_err(unavailable)
    }

    /// Whether another token has this one's id. Ids have only six characters, so two may be the same by chance.
    pub async fn is_id_taken(&self, token: &BootstrapToken) -> Result<bool, NotReady> {
        Ok(self.with_id_of(token).await?.is_some_and(|secret| !token.is_in(&secret)))
    }

    /// The token's Secret, if the workload cluster has it, and how long it is still valid.
    pub async fn find(&self, token: &BootstrapToken) -> Result<Option<(Secret, Duration)>, NotReady> {
        let Some(secret) = self.with_id_of(token).await? else { return Ok(None) };
        if !token.is_in(&secret) {
            let message =
                "the workload cluster has another token with this one's id; delete the data Secret to get a new one";
            return Err(NotReady::new(Reason::TokenUnavailable, message));
        }
        let expiry = field(&secret, "expiration").and_then(|text| text.parse::<Timestamp>().ok());
        let left = expiry.and_then(|expiry| Duration::try_from(expiry.duration_since(Timestamp::now())).ok());
        Ok(Some((secret, left.unwrap_or_default())))
    }

    /// Gives the token a whole lifetime from now. `existing` is its Secret, if there is one.
    pub async fn grant(&self, token: &BootstrapToken, existing: Option<Secret>) -> Result<(), NotReady> {
        let expiry = Timestamp::now().saturating_add(self.lifetime).unwrap_or(Timestamp::MAX);
        let fields = [
            ("token-id", token.id.clone()),
            ("token-secret", token.secret.clone()),
            ("expiration", expiry.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
            ("usage-bootstrap-authentication", "true".to_owned()),
            ("usage-bootstrap-signing", "true".to_owned()),
            ("auth-extra-groups", GROUP.to_owned()),
            ("description", format!("bootdata, for {}", self.holder)),
        ];
        let (name, is_new) = (token.secret_name(), existing.is_none());
        let secret = Secret {
            metadata: existing
                .map_or(ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() }, |it| it.metadata),
            type_: Some("bootstrap.kubernetes.io/token".to_owned()),
            data: Some(fields.map(|(key, text)| (key.to_owned(), ByteString(text.into_bytes()))).into()),
            ..Secret::default()
        };
        let how = PostParams::default();
        let written = if is_new {
            call(self.api.create(&how, &secret)).await
        } else {
            call(self.api.replace(&name, &how, &secret)).await
        };
        written.map(drop).map_err(unavailable)
    }
}
