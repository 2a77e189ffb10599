//! Asks a registry's token service in the way that the node's puller does.

use std::collections::HashMap;

use reqwest::{RequestBuilder, Url, header};
use url::form_urlencoded;

use super::client::{Client, RegistryAnswer};
use super::fault;
use super::proxy::host_of;
use crate::model::registry::Login;
use crate::report::{Code, Problem};

pub struct TokenService<'a> {
    client: &'a Client,
    /// The registry that names it.
    host: String,
    realm: Url,
    service: Option<&'a str>,
}

impl<'a> TokenService<'a> {
    pub fn new(client: &'a Client, registry: &Url, challenge: &'a HashMap<String, String>) -> Result<Self, Problem> {
        let host = host_of(registry);
        let realm = challenge.get("realm").and_then(|realm| Url::parse(realm).ok());
        let realm = realm.filter(|url| url.scheme().starts_with("http"));
        let realm = realm.ok_or_else(|| fault::not_a_registry(&host, 401, false))?;
        if realm.scheme() == "http" && registry.scheme() == "https" && client.has_login() {
            let message = format!(
                "`{host}` names the token service `http://{}`, so the node would send its login in the clear",
                host_of(&realm)
            );
            let hint = "set the registry's external URL to `https://`, or have its proxy send `X-Forwarded-Proto`";
            return Err(Problem::new(Code::InsecureLogin, message, hint));
        }
        Ok(Self { client, host, realm, service: challenge.get("service").map(String::as_str) })
    }

    /// `None` if the service refuses the login.
    ///
    /// With a login, containerd sends POST, and GET only after a status by which services are known to decline POST.
    /// Docker sends POST only for an identity token.
    pub async fn token(&self, scope: Option<&str>) -> Result<Option<String>, Problem> {
        let has_password = matches!(self.client.login(), Some(Login::Password { .. }));
        let Some(login) = self.client.login() else {
            return self.token_in(&self.get(scope).await?);
        };
        if has_password && self.client.is_docker {
            return self.token_in(&self.get(scope).await?);
        }
        let posted = self.post(login, scope).await?;
        match posted.status {
            200 if posted.json["access_token"].is_string() => self.token_in(&posted),
            _ if !has_password && posted.status != 200 => self.token_in(&posted),
            400 | 401 | 404 | 405 => self.token_in(&self.get(scope).await?),
            // GET only tells a wrong login from a service that containerd cannot use.
            status => match self.token_in(&self.get(scope).await?)? {
                None if has_password => Ok(None),
                _ => Err(Problem::new(
                    Code::NotARegistry,
                    format!(
                        "the token service of `{}` gives no `access_token` for POST (HTTP {status}), and containerd \
                         then does not try GET",
                        self.host
                    ),
                    "let POST through any proxy or firewall before that service, or have it answer POST with 405",
                )),
            },
        }
    }

    pub async fn get(&self, scope: Option<&str>) -> Result<RegistryAnswer, Problem> {
        let mut url = self.realm.clone();
        url.query_pairs_mut().extend_pairs(self.fields(scope));
        let request = || self.client.http.get(url.clone());
        self.send(self.client.with_password(request()).unwrap_or_else(request)).await
    }

    async fn post(&self, login: &Login, scope: Option<&str>) -> Result<RegistryAnswer, Problem> {
        let (grant_type, parts) = match login {
            Login::Password { username, password } => {
                ("password", vec![("username", username), ("password", password)])
            }
            Login::IdentityToken(token) => ("refresh_token", vec![("refresh_token", token)]),
        };
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.fields(scope))
            .extend_pairs([("grant_type", grant_type), ("client_id", "containerd-client")])
            .extend_pairs(parts.into_iter().map(|(name, text)| (name, text.expose().unwrap_or_default())))
            .finish();
        let request = self.client.http.post(self.realm.clone());
        self.send(request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)).await
    }

    fn fields<'b>(&'b self, scope: Option<&'b str>) -> impl Iterator<Item = (&'static str, &'b str)> {
        [("service", self.service), ("scope", scope)].into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    async fn send(&self, request: RequestBuilder) -> Result<RegistryAnswer, Problem> {
        let of_service =
            |fault: Problem| Problem { message: format!("for a token of `{}`: {}", self.host, fault.message), ..fault };
        self.client.send(&self.realm, request).await.map_err(of_service)
    }

    fn token_in(&self, answer: &RegistryAnswer) -> Result<Option<String>, Problem> {
        match (
            answer.status,
            answer.json["access_token"].as_str().filter(|it| !it.is_empty()).or(answer.json["token"].as_str()),
        ) {
            (200, Some(token)) => Ok(Some(token.to_owned())),
            (401, _) => Ok(None),
            (400 | 403, _) if !answer.is_html => Ok(None),
            (status, _) => Err(Problem::new(
                Code::NotARegistry,
                format!(
                    "`{}` names the token service `{}`, which gives no token (HTTP {status})",
                    self.host,
                    host_of(&self.realm)
                ),
                "check the registry's external URL, and any proxy or firewall before that service",
            )),
        }
    }
}
