//! Requests to one registry, with the Basic or Bearer login that it asks for.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use reqwest::header::{self, HeaderMap};
use reqwest::{RequestBuilder, Url, redirect};
use serde_json::Value;

use super::proxy::{ProxyRouter, host_of};
use super::token::TokenService;
use super::{fault, tls};
use crate::base::limits::{FILE_BYTES, in_mib};

use crate::model::registry::Login;
use crate::os::pulls::{Credential, Hop, PullConfig};
use crate::report::{Code, Problem};
use http_auth::ChallengeParser;

const MAX_REDIRECTS: usize = 5;
const MANIFESTS: &str = "application/vnd.docker.distribution.manifest.v2+json, \
                         application/vnd.docker.distribution.manifest.list.v2+json, \
                         application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, */*";

#[derive(Clone)]
pub struct RegistryAnswer {
    pub status: u16,
    pub json: Value,
    pub is_html: bool,
    /// Whether it took a login to get this.
    pub is_logged_in: bool,
    headers: HeaderMap,
}

impl RegistryAnswer {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Whether this is what the root of a registry's API answers.
    pub fn is_api_root(&self) -> bool {
        matches!(self.status, 200 | 401) && !self.is_html && !self.header("docker-distribution-api-version").is_empty()
    }

    /// Harbor says so in words, with a status that varies.
    pub fn names_a_missing_project(&self) -> bool {
        let error = &self.json["errors"][0];
        let message = error["message"].as_str().unwrap_or_default();
        error["code"] == "NAME_UNKNOWN" || (message.contains("project") && message.contains("not found"))
    }

    pub fn wants_token(&self) -> bool {
        self.challenge("bearer").is_some()
    }

    fn challenge(&self, scheme: &str) -> Option<HashMap<String, String>> {
        let headers = self.headers.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = headers.flat_map(ChallengeParser::new).flatten();
        let challenge = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case(scheme))?;
        Some(challenge.params.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped())).collect())
    }
}

#[derive(Clone)]
pub struct Client {
    pub http: reqwest::Client,
    router: ProxyRouter,
    refusal: Arc<OnceLock<Problem>>,
    credential: Option<Credential>,
    pub is_docker: bool,
}

impl Client {
    /// A password that is meant for another host is not sent, though the node would send it.
    pub fn new(hop: &Hop, pulls: &PullConfig, router: &ProxyRouter) -> Result<Self, Problem> {
        let (config, refusal) = tls::client(hop, pulls)?;
        // Only a redirect within one origin is followed, so a login stays where it was asked for.
        let policy = redirect::Policy::custom(|attempt| {
            let from = &attempt.previous()[attempt.previous().len() - 1];
            let is_upgrade =
                from.scheme() == "http" && attempt.url().scheme() == "https" && host_of(from) == host_of(attempt.url());
            let is_followed =
                (from.origin() == attempt.url().origin() || is_upgrade) && attempt.previous().len() <= MAX_REDIRECTS;
            if is_followed { attempt.follow() } else { attempt.stop() }
        });
        let builder = router.configure(reqwest::Client::builder()).tls_backend_preconfigured(config).redirect(policy);
        let http = builder.user_agent(concat!("bootdata/", env!("CARGO_PKG_VERSION"))).build();
        Ok(Self {
            http: http.map_err(|error| fault::of_transport(&hop.root.host, &error))?,
            router: router.clone(),
            refusal,
            credential: if hop.meant_for.is_none() { hop.credential.clone() } else { None },
            is_docker: hop.is_by_docker,
        })
    }

    pub fn has_login(&self) -> bool {
        self.credential.is_some()
    }

    pub async fn anonymously(&self, url: &Url) -> Result<RegistryAnswer, Problem> {
        self.send(url, self.get(url)).await
    }

    /// Answers the challenge in `first`, if it has one. A 401 that remains is about access, not about the login.
    pub async fn logged_in(
        &self,
        url: &Url,
        first: RegistryAnswer,
        repository: Option<&str>,
    ) -> Result<RegistryAnswer, Problem> {
        let host = host_of(url);
        let refused = || self.refused(&host);
        let request = match (first.status, first.challenge("bearer"), first.challenge("basic")) {
            (401, Some(challenge), _) => {
                let service = TokenService::new(self, url, &challenge)?;
                let scope =
                    challenge.get("scope").cloned().or(repository.map(|name| format!("repository:{name}:pull")));
                self.get(url).bearer_auth(service.token(scope.as_deref()).await?.ok_or_else(refused)?)
            }
            (401, None, Some(_)) => self.with_password(self.get(url)).ok_or_else(refused)?,
            _ => return Ok(first),
        };
        let answer = self.send(url, request).await?;
        let is_about_access =
            self.has_login() && repository.is_some() && (first.wants_token() || answer.names_a_missing_project());
        if answer.status == 401 && !is_about_access {
            return Err(refused());
        }
        Ok(RegistryAnswer { is_logged_in: self.has_login(), ..answer })
    }

    /// Harbor takes a wrong password for none if a scope is asked for. With no scope, as in `docker login`, it refuses it.
    pub async fn refuses_password(&self, url: &Url, first: &RegistryAnswer) -> bool {
        let challenge = if first.status == 401 { first.challenge("bearer") } else { None };
        let service = challenge.as_ref().and_then(|challenge| TokenService::new(self, url, challenge).ok());
        match (service, self.login()) {
            (Some(service), Some(Login::Password { .. })) => service.get(None).await.is_ok_and(|it| it.status == 401),
            _ => false,
        }
    }

    pub fn without_login(&self) -> Self {
        Self { credential: None, ..self.clone() }
    }

    pub fn login(&self) -> Option<&Login> {
        self.credential.as_ref().map(|credential| &credential.login)
    }

    /// The fault for a host that refuses what this client offers.
    pub fn refused(&self, host: &str) -> Problem {
        self.credential.as_ref().map_or_else(|| fault::login_needed(host), |it| fault::wrong_login(host, &it.name))
    }

    fn get(&self, url: &Url) -> RequestBuilder {
        self.http.get(url.clone()).header(header::ACCEPT, MANIFESTS)
    }

    pub fn with_password(&self, request: RequestBuilder) -> Option<RequestBuilder> {
        let Login::Password { username, password } = self.login()? else { return None };
        Some(request.basic_auth(username.expose()?, password.expose()))
    }

    pub async fn send(&self, url: &Url, request: RequestBuilder) -> Result<RegistryAnswer, Problem> {
        let (host, is_proxied) = (host_of(url), self.router.record(url)?);
        let broken = |error| {
            let of_proxy = || if is_proxied { fault::of_proxy(&host, &error) } else { None };
            self.refusal.get().cloned().or_else(of_proxy).unwrap_or_else(|| fault::of_transport(&host, &error))
        };
        let mut response = request.send().await.map_err(broken)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > FILE_BYTES {
                let message = format!("`{}` answers with more than {}", host_of(url), in_mib(FILE_BYTES));
                return Err(Problem::new(Code::NotARegistry, message, "containerd takes no such manifest either"));
            }
        }
        let answer = RegistryAnswer {
            status: response.status().as_u16(),
            json: serde_json::from_slice(&body).unwrap_or_default(),
            is_html: body.trim_ascii_start().starts_with(b"<"),
            is_logged_in: false,
            headers: response.headers().clone(),
        };
        let redirect = if response.status().is_redirection() { url.join(answer.header("location")).ok() } else { None };
        match redirect {
            Some(to) if to.origin() == response.url().origin() => Err(Problem::new(
                Code::NotARegistry,
                format!("`{}` redirects more than {MAX_REDIRECTS} times", host_of(url)),
                "a proxy before the registry is likely in a loop; have it send `X-Forwarded-Proto`",
            )),
            Some(to) => Err(Problem::new(
                Code::Redirected,
                format!("`{}` redirects to `{}://{}`, which is not tried", host_of(url), to.scheme(), host_of(&to)),
                "the node follows it; if that is a sign-on page or the upstream, correct the endpoint",
            )),
            None => Ok(answer),
        }
    }
}
