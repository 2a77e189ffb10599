//! One hop, tried: the manifest at its exact URL, or with no image the root of the API.

use reqwest::Url;

use super::client::{Client, RegistryAnswer};
use super::fault;
use super::proxy::ProxyRouter;
use crate::model::registry::{Image, Scheme};
use crate::os::pulls::{ApiRoot, Hop, PullConfig};
use crate::report::{Code, Problem};

pub struct Attempt<'a> {
    hop: &'a Hop,
    /// `None` if it only stands for the images of a registry.
    image: Option<&'a Image>,
    pulls: &'a PullConfig,
    pub router: ProxyRouter,
}

impl<'a> Attempt<'a> {
    pub fn new(hop: &'a Hop, image: &'a Image, pulls: &'a PullConfig) -> Self {
        Self {
            hop,
            image: Some(image).filter(|image| !image.is_placeholder()),
            pulls,
            router: ProxyRouter::new(pulls.proxy.as_ref()),
        }
    }

    pub fn host(&self) -> &str {
        &self.hop.root.host
    }

    /// Attempts that have the same one make the same requests.
    pub fn identity(&self) -> String {
        let hop = self.hop;
        let url = self.image.map_or_else(|| hop.root.to_string(), |image| hop.url(image));
        let login =
            if hop.meant_for.is_none() { hop.credential.as_ref().map(|credential| &credential.name) } else { None };
        let files: Vec<&str> = hop.tls.files().map(|pem| pem.name.as_str()).collect();
        let switches = [hop.tls.skips_verification, hop.is_by_docker && login.is_some(), hop.gets_ecr_token];
        format!("{url} {login:?} {files:?} {switches:?}")
    }

    /// On success, returns what the attempt has proved.
    pub async fn run(&self) -> Result<&'static str, Problem> {
        let client = Client::new(self.hop, self.pulls, &self.router)?;
        if self.hop.tries_https_first {
            let hop =
                Hop { root: ApiRoot { scheme: Some(Scheme::Https), ..self.hop.root.clone() }, ..self.hop.clone() };
            match (Attempt { hop: &hop, router: self.router.clone(), ..*self }).ask(&client).await {
                Err(fault) if fault.code == Code::NoConnection => {}
                result => return result,
            }
        }
        match self.ask(&client).await {
            Err(fault) if fault.code == Code::LoginNeeded && self.hop.gets_ecr_token => {
                Ok("it answers, and wants a login; only a node can try the token of its role")
            }
            result => result,
        }
    }

    async fn ask(&self, client: &Client) -> Result<&'static str, Problem> {
        let result = match self.image {
            Some(image) => self.manifest(client, image).await,
            None => self.api_root(client).await,
        };
        let root = &self.hop.root.path;
        // The root of the whole host may answer though the path is wrong.
        let looks_misplaced = self.image.is_none()
            && ["/v2/artifactory/", "/v2/api/docker/", "/v2/repository/"].iter().any(|it| root.starts_with(it));
        let may_be_misplaced = result.as_ref().map_or_else(
            |fault| matches!(fault.code, Code::NotARegistry | Code::NoSuchProject | Code::Redirected),
            |_| looks_misplaced,
        );
        match may_be_misplaced {
            true => self.find_api(client).await.map_or(result, Err),
            false => result,
        }
    }

    fn url(&self, path: &str) -> Result<Url, Problem> {
        self.parse(&ApiRoot { path: path.to_owned(), ..self.hop.root.clone() }.to_string())
    }

    fn parse(&self, url: &str) -> Result<Url, Problem> {
        Url::parse(url).map_err(|_| {
            Problem::new(Code::UnknownHost, format!("`{}` is not a valid host", self.host()), "correct the endpoint")
        })
    }

    /// The path up to the API's root, and the project after it.
    fn split_path(&self) -> (&str, &str) {
        let path = &self.hop.root.path;
        path.split_at(format!("{path}/").find("/v2/").map_or(path.len(), |at| at + "/v2".len()))
    }

    async fn api_root(&self, client: &Client) -> Result<&'static str, Problem> {
        let url = self.url(&format!("{}/", self.split_path().0))?;
        let first = client.anonymously(&url).await?;
        if first.status == 401 && first.wants_token() && !client.has_login() {
            return Ok("the API answers; only an image can show whether it needs a login");
        }
        match client.logged_in(&url, first, None).await? {
            RegistryAnswer { status: 200, is_html: false, is_logged_in: true, .. } => {
                Ok("the API answers, and takes the login; only an image can show that the project exists")
            }
            RegistryAnswer { status: 200, is_html: false, .. } => {
                Ok("the API answers, and asks for no login; only an image can show that the project exists")
            }
            answer => Err(fault::not_a_registry(self.host(), answer.status, answer.is_html)),
        }
    }

    async fn manifest(&self, client: &Client, image: &Image) -> Result<&'static str, Problem> {
        let (host, url) = (self.host(), self.parse(&self.hop.url(image))?);
        let repository = format!("{}/{}", self.split_path().1, self.hop.repository);
        let repository = repository.trim_start_matches('/');
        let ask = async |url: &Url| client.logged_in(url, client.anonymously(url).await?, Some(repository)).await;
        let first = client.anonymously(&url).await?;
        let answer = client.logged_in(&url, first.clone(), Some(repository)).await?;
        if client.refuses_password(&url, &first).await {
            // If only the login opens the image, the service just takes no request without a scope.
            let without_login = client.without_login().logged_in(&url, first, Some(repository)).await;
            if answer.status != 200 || without_login.is_ok_and(|answer| answer.status == 200) {
                return Err(client.refused(host));
            }
        }
        match answer.status {
            200 if answer.json.get("schemaVersion").is_some() => {
                Ok(if answer.is_logged_in { "it has the manifest, and takes the login" } else { "it has the manifest" })
            }
            _ if answer.names_a_missing_project() => Err(fault::no_such_project(host, repository, false)),
            401 | 403 if !answer.is_html && !client.has_login() => Err(fault::login_needed(host)),
            401 | 403 if !answer.is_html => Err(fault::no_such_project(host, repository, true)),
            400 | 404 if answer.json.get("errors").is_some() => {
                let tags = self.url(&format!("{}/{}/tags/list", self.hop.root.path, self.hop.repository))?;
                if !ask(&tags).await.is_ok_and(|answer| answer.status == 200) {
                    return Err(fault::no_such_project(host, repository, false));
                }
                let message = format!("`{host}` has the repository `{repository}`, but not `{}`", image.reference);
                Err(Problem::new(Code::NoSuchImage, message, "copy the image there, or correct its tag"))
            }
            status => Err(fault::not_a_registry(host, status, answer.is_html)),
        }
    }

    /// Looks for the API with `v2` at the other end of the path.
    async fn find_api(&self, client: &Client) -> Option<Problem> {
        let path = &self.hop.root.path;
        let places = match self.split_path() {
            ("/v2", project) if !project.is_empty() => vec![(format!("{project}/v2"), "")],
            (root, _) if !root.ends_with("/v2") => vec![(format!("{path}/v2"), ""), ("/v2".to_owned(), path.as_str())],
            _ => Vec::new(),
        };
        for (root, project) in places {
            if client.anonymously(&self.url(&format!("{root}/")).ok()?).await.is_ok_and(|answer| answer.is_api_root()) {
                let meant = ApiRoot { path: format!("{root}{project}"), ..self.hop.root.clone() };
                let message = format!("the API of `{}` is at `{root}`, and not at `{path}`", self.host());
                let hint = format!("write the endpoint with its `v2`: `{meant}`");
                return Some(Problem::new(Code::MissingV2, message, hint));
            }
        }
        None
    }
}
