//! Sends requests through the node's proxy where its pullers would, and records which way each went.

use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use reqwest::{ClientBuilder, Url};

use crate::model::Proxy;
use crate::model::registry::Scheme;
use crate::report::{Code, Problem};

/// The hosts that an attempt has asked, in order, each with whether it was asked through the proxy.
pub type Requests = IndexMap<String, bool>;

#[derive(Clone)]
pub struct ProxyRouter {
    proxy: Option<Proxy>,
    requests: Arc<Mutex<Requests>>,
}

impl ProxyRouter {
    pub fn new(proxy: Option<&Proxy>) -> Self {
        Self { proxy: proxy.cloned(), requests: Arc::default() }
    }

    /// The proxy variables of this machine are never used.
    pub fn configure(&self, builder: ClientBuilder) -> ClientBuilder {
        let router = self.clone();
        builder.no_proxy().proxy(reqwest::Proxy::custom(move |url| {
            if router.is_proxied(url) { router.address_for(url) } else { None }
        }))
    }

    /// Records a request, and returns whether it goes through the proxy. It fails if that proxy cannot be used.
    pub fn record(&self, url: &Url) -> Result<bool, Problem> {
        let is_proxied = self.is_proxied(url);
        if is_proxied && self.address_for(url).is_none() {
            let hint = "write it as `http://HOST:PORT`, and percent-encode any user name and password in it";
            return Err(Problem::new(Code::ProxyFailure, "the proxy's address is not the URL of an HTTP proxy", hint));
        }
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).insert(host_of(url), is_proxied);
        Ok(is_proxied)
    }

    pub fn requests(&self) -> Requests {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn is_proxied(&self, url: &Url) -> bool {
        self.proxy
            .as_ref()
            .zip(host_of(url).parse().ok())
            .is_some_and(|(proxy, host)| proxy.carries(scheme_of(url), &host))
    }

    /// Go takes a proxy without a scheme for a plain HTTP one.
    fn address_for(&self, request: &Url) -> Option<Url> {
        let text = self.proxy.as_ref()?.url(scheme_of(request))?.expose()?;
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
        url.ok().filter(|url| ["http", "https"].contains(&url.scheme()))
    }
}

fn scheme_of(url: &Url) -> Scheme {
    if url.scheme() == "https" { Scheme::Https } else { Scheme::Http }
}

pub fn host_of(url: &Url) -> String {
    format!("{}{}", url.host_str().unwrap_or_default(), url.port().map(|port| format!(":{port}")).unwrap_or_default())
}
