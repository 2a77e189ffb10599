//! Vault and OpenBao: the KV engine, versions 1 and 2.

use std::cell::OnceCell;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderValue;
use reqwest::{Certificate, Client, Identity, redirect};
use serde_json::Value;

use super::throttling::retry_while_throttled;
use super::{Fetched, failure};
use crate::base::causes;
use crate::base::limits::FILE_BYTES;
use crate::base::{read_file, reason};
use crate::model::source::VaultAddress;
use crate::report::{Code, Problem};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
/// The pauses before the second and the third try, after an error that may be temporary.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

#[derive(Default)]
pub struct VaultStore(OnceCell<Result<Server, Problem>>);

struct Server {
    client: Client,
    address: String,
    token: Option<HeaderValue>,
    namespace: Option<String>,
}

struct VaultAnswer {
    status: u16,
    body: Value,
}

impl VaultStore {
    pub async fn fetch(&self, secret: &VaultAddress) -> Fetched {
        let server = self.0.get_or_init(Server::from_environment).as_ref().map_err(Problem::clone)?;
        let first_part = secret.path.split('/').next().unwrap_or_default();
        let (mount, is_versioned) = match secret.is_versioned {
            Some(stated) => (first_part.to_owned(), Some(stated)),
            None => server
                .find_mount(secret)
                .await?
                .map_or((first_part.to_owned(), None), |(mount, found)| (mount, Some(found))),
        };
        let below = secret.path.get(mount.len() + 1..).unwrap_or_default();
        if is_versioned == Some(false) && secret.version.is_some() {
            let message = "has a `version`, but its mount keeps none";
            return Err(Problem::new(Code::InvalidSource, message, "only KV version 2 has versions"));
        }
        let unversioned = async || server.get(&secret.path, secret).await;
        let (answer, fields) = match is_versioned {
            Some(false) => (unversioned().await?, "/data"),
            _ => (server.get(&format!("{mount}/data/{below}"), secret).await?, "/data/data"),
        };
        // Where the mount may not be looked up, version 2 is tried first.
        let may_be_unversioned =
            is_versioned.is_none() && secret.version.is_none() && matches!(answer.status, 403 | 404);
        let second =
            if may_be_unversioned { Some(unversioned().await?).filter(|second| second.status == 200) } else { None };
        let (answer, fields) = second.map_or((answer, fields), |second| (second, "/data"));
        match answer.body.pointer(fields).filter(|fields| answer.status == 200 && fields.is_object()) {
            Some(fields) => Ok(fields.to_string().into_bytes().into()),
            None => Err(failure(&answer, &mount, below, is_versioned != Some(false))),
        }
    }
}

impl Server {
    fn from_environment() -> Result<Self, Problem> {
        let environment = Environment::choose();
        let variable = |name: &str| environment.variable(name);
        let address = environment.address().ok_or_else(|| {
            let message = "cannot be accessed: `VAULT_ADDR` is not set";
            Problem::new(Code::NoCredentials, message, "set it to the server's URL")
        })?;
        let from_file = || String::from_utf8(read_file(&std::env::home_dir()?.join(".vault-token")).ok()?).ok();
        let token = variable("TOKEN").or_else(from_file).filter(|token| !token.trim().is_empty());
        let mut token = token.and_then(|token| HeaderValue::from_str(token.trim()).ok());
        match &mut token {
            Some(token) => token.set_sensitive(true),
            None if variable("AGENT_ADDR").is_some() => {}
            None => {
                let message = "cannot be accessed: there is no Vault token";
                return Err(Problem::new(Code::NoCredentials, message, "run `vault login`, or set `VAULT_TOKEN`"));
            }
        }
        let client = client(&environment).map_err(|problem| {
            let message = format!("cannot be accessed: {problem}");
            Problem::new(Code::NoCredentials, message, "correct the `VAULT_*` variables")
        })?;
        Ok(Self { client, address, token, namespace: variable("NAMESPACE") })
    }

    /// The mount that holds the path, and whether it is KV version 2, as Vault's own client asks.
    async fn find_mount(&self, secret: &VaultAddress) -> Result<Option<(String, bool)>, Problem> {
        let answer = self.get(&format!("sys/internal/ui/mounts/{}", secret.path), secret).await?;
        if !matches!(answer.status, 200 | 403 | 404) {
            return Err(failure(&answer, "", "", false));
        }
        let mount = answer.body["data"]["path"].as_str().and_then(|mount| mount_within(&secret.path, mount));
        Ok(mount.map(|mount| (mount.to_owned(), answer.body["data"]["options"]["version"] == "2")))
    }

    async fn get(&self, path: &str, secret: &VaultAddress) -> Result<VaultAnswer, Problem> {
        let query = secret.version.as_ref().map(|version| format!("?version={version}")).unwrap_or_default();
        let url = format!("{}/v1/{}{query}", self.address, utf8_percent_encode(path, ESCAPED_IN_PATH));
        let send = async || {
            let mut request = self.client.get(&url).header("X-Vault-Request", "true");
            if let Some(token) = &self.token {
                request = request.header("X-Vault-Token", token);
            }
            if let Some(namespace) = secret.namespace.as_ref().or(self.namespace.as_ref()) {
                request = request.header("X-Vault-Namespace", namespace);
            }
            receive(request).await
        };
        let mut pauses = PAUSES.into_iter();
        loop {
            let answer =
                retry_while_throttled(&send, |answer| matches!(answer, Ok(VaultAnswer { status: 429, .. }))).await?;
            match pauses.next() {
                Some(pause) if matches!(answer.status, 412 | 500 | 502) => tokio::time::sleep(pause).await,
                _ => return Ok(answer),
            }
        }
    }
}

/// The start of `path` up to the end of its mount. Vault may put namespaces before the mount that the
/// path leaves to `VAULT_NAMESPACE`, and may leave out one that the path starts with.
fn mount_within<'a>(path: &'a str, mount: &str) -> Option<&'a str> {
    let mount = mount.strip_suffix('/')?;
    let mut without_namespaces = std::iter::successors(Some(mount), |rest| Some(rest.split_once('/')?.1));
    let at_start = without_namespaces.find(|mount| path.strip_prefix(mount).is_some_and(|rest| rest.starts_with('/')));
    let end = at_start.map(str::len).or_else(|| Some(path.find(&format!("/{mount}/"))? + 1 + mount.len()))?;
    Some(&path[..end])
}

/// The prefixes of the variables that apply: `VAULT`, OpenBao's `BAO`, or both.
struct Environment(&'static [&'static str]);

impl Environment {
    /// If the two prefixes name different servers, only one is used, so that no token or namespace
    /// goes to the other's server. That is Vault's, unless only OpenBao's has a token or an agent.
    fn choose() -> Self {
        let (vault, bao) = (Self(&["VAULT"]), Self(&["BAO"]));
        let can_log_in = |it: &Self| it.variable("TOKEN").or(it.variable("AGENT_ADDR")).is_some();
        match vault.address().zip(bao.address()) {
            Some((first, second)) if first != second && can_log_in(&bao) && !can_log_in(&vault) => bao,
            Some((first, second)) if first != second => vault,
            _ => Self(&["VAULT", "BAO"]),
        }
    }

    fn address(&self) -> Option<String> {
        let address = self.variable("AGENT_ADDR").or_else(|| self.variable("ADDR"))?;
        Some(address.trim_end_matches('/').to_owned())
    }

    /// An empty variable counts as unset.
    fn variable(&self, name: &str) -> Option<String> {
        self.0
            .iter()
            .find_map(|prefix| std::env::var(format!("{prefix}_{name}")).ok().filter(|value| !value.is_empty()))
    }
}

fn client(environment: &Environment) -> Result<Client, String> {
    let variable = |name: &str| environment.variable(name);
    let read = |name: &str, path: &std::path::Path| {
        read_file(path).map_err(|error| format!("`VAULT_{name}` names what cannot be read: {}", reason(&error)))
    };
    // A redirect would carry the token to a host that the user did not name.
    let mut builder = Client::builder().redirect(redirect::Policy::none());
    let authorities = match (variable("CACERT"), variable("CACERT_BYTES"), variable("CAPATH")) {
        (Some(file), ..) => Some(read("CACERT", file.as_ref())?),
        (_, Some(pem), _) => Some(pem.into_bytes()),
        (.., Some(folder)) => {
            let files = std::fs::read_dir(folder)
                .map_err(|error| format!("`VAULT_CAPATH` cannot be read: {}", reason(&error)))?;
            Some(files.flatten().filter_map(|file| read_file(&file.path()).ok()).collect::<Vec<_>>().join(&b'\n'))
        }
        (None, None, None) => None,
    };
    if let Some(authorities) = authorities {
        let certificates =
            crate::model::certificate::read(&authorities).map_err(|fault| format!("Vault's CA {fault}"))?;
        builder = builder.tls_certs_only(
            certificates.iter().filter_map(|certificate| Certificate::from_pem(certificate.pem().as_bytes()).ok()),
        );
    }
    if let Some((certificate, key)) = variable("CLIENT_CERT").zip(variable("CLIENT_KEY")) {
        let pem = [read("CLIENT_CERT", certificate.as_ref())?, read("CLIENT_KEY", key.as_ref())?].join(&b'\n');
        builder = builder.identity(
            Identity::from_pem(&pem)
                .map_err(|_| "`VAULT_CLIENT_CERT` and `VAULT_CLIENT_KEY` are not a certificate and its key")?,
        );
    }
    let skips_verification =
        variable("SKIP_VERIFY").is_some_and(|value| ["1", "t", "true"].contains(&value.to_lowercase().as_str()));
    builder.tls_danger_accept_invalid_certs(skips_verification).build().map_err(|_| "TLS cannot be set up".to_owned())
}

async fn receive(request: reqwest::RequestBuilder) -> Result<VaultAnswer, Problem> {
    let mut response = request.send().await.map_err(|error| unreachable(&error))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&error))? {
        body.extend(chunk);
        if body.len() > FILE_BYTES {
            return Err(failure::reply_too_large());
        }
    }
    Ok(VaultAnswer { status: response.status().as_u16(), body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn unreachable(error: &reqwest::Error) -> Problem {
    if causes(error).any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))) {
        let hint = "set `VAULT_CACERT` to its CA, and use a name that the certificate has in `VAULT_ADDR`";
        return Problem::new(Code::StoreUnreachable, "cannot be accessed: Vault's certificate does not verify", hint);
    }
    failure::unreachable("Vault", "check `VAULT_ADDR`, with its scheme and port, and the network path to it")
}

/// Vault answers 404 for several different faults. Its own words are not passed on.
fn failure(answer: &VaultAnswer, mount: &str, below: &str, is_versioned: bool) -> Problem {
    let missing = |problem: &str, hint: &str| Problem::new(Code::SourceNotFound, problem, hint);
    let has = |list: &str| answer.body[list].as_array().is_some_and(|items| !items.is_empty());
    let metadata = &answer.body["data"]["metadata"];
    let has_api_path = below.starts_with("data/");
    match answer.status {
        404 if metadata["destroyed"] == true => {
            missing("was destroyed in this version", "write a new version, or pick another with `?version=`")
        }
        404 if metadata["deletion_time"].as_str().is_some_and(|time| !time.is_empty()) => missing(
            "was deleted in this version",
            "bring it back with `vault kv undelete`, or pick another with `?version=`",
        ),
        404 if has("warnings") => missing(
            "is not a valid path in its mount, which is KV version 2 and keeps secrets under `data/`",
            "leave `?kv=1` out, and write the path as for `vault kv get`",
        ),
        404 if has("errors") => {
            missing(&format!("was not found: nothing is mounted at `{mount}`"), "check the mount and the namespace")
        }
        404 if has_api_path => missing("was not found", "leave `data/` out: write the path as for `vault kv get`"),
        404 => missing("was not found", "check the path, the namespace and any `?version=`"),
        401 | 403 => {
            let path = if is_versioned { format!("{mount}/data/{below}") } else { format!("{mount}/{below}") };
            failure::denied(format!("the token must be valid, and its policy must allow `read` on `{path}`"))
        }
        300..=399 => Problem::new(
            Code::StoreUnreachable,
            "cannot be accessed: Vault redirects to another address",
            "set `VAULT_ADDR` to the active node; the token is not sent on",
        ),
        503 => Problem::new(
            Code::StoreUnreachable,
            "cannot be accessed: Vault is sealed or unavailable",
            "unseal it, or try again later",
        ),
        status => failure::from_status(status),
    }
}
