//! One folder for each node OS: what is written for it, how that is checked, and how it pulls images.
//!
//! This file has what the OSes other than Bottlerocket share.

mod al2023;
pub mod bottlerocket;
pub mod cloud_init;
pub mod containerd;
pub mod files;
pub mod flatcar;
pub mod output;
pub mod passthrough;
pub mod pulls;
pub mod rancher;
pub mod talos;

pub use self::cloud_init::CloudInit;
pub use self::files::File;
use self::passthrough::PassthroughConfig;
use crate::document::Node;
use crate::model::registry::Login;
use crate::model::target::{Keyword, Os, Target};
use crate::model::version::Version;
use crate::plan::routing::Routing;
use crate::plan::{Bundle, Plan, advice};
use crate::report::origin::Origin;
use crate::report::{Code, Findings};
use crate::secret::Text;

/// What the node gets, still as data.
pub enum Emitted {
    /// Also for `containerd`, `k3s` and `rke2`.
    CloudInit(CloudInit),
    Al2023 {
        node_config: Node,
        containerd: Node,
        rest: Box<CloudInit>,
    },
    Flatcar {
        ignition: Node,
        files: Vec<File>,
    },
    Talos(Vec<Node>),
}

/// What every OS's module works from.
pub struct EmitContext<'a> {
    plan: &'a Plan,
    routing: Routing<'a>,
    target: &'a Target,
    /// The spec as a whole.
    origin: &'a Origin,
}

impl<'a> EmitContext<'a> {
    pub fn new(
        plan: &'a Plan,
        target: &'a Target,
        origin: &'a Origin,
        reads_secrets: bool,
        findings: &mut Findings,
    ) -> Self {
        let routing = Routing::new(plan, reads_secrets, findings);
        advice::check(plan, &routing, findings);
        if let Some(variant) = &target.variant {
            findings
                .add(
                    Code::NoEffect,
                    origin,
                    format!("the variant `{variant}` means nothing to `{}`", target.os().word()),
                )
                .hint("only Bottlerocket has variants; take it out");
        }
        Self { plan, routing, target, origin }
    }

    /// `None` for Bottlerocket.
    pub fn emit(&self, own: PassthroughConfig, findings: &mut Findings) -> Option<Emitted> {
        Some(match self.target.os() {
            Os::Bottlerocket => return None,
            Os::CloudInit => {
                Emitted::CloudInit(containerd::on_any_linux(self, PassthroughConfig::none(self.origin), own, findings))
            }
            Os::Containerd => {
                Emitted::CloudInit(containerd::on_any_linux(self, own, PassthroughConfig::none(self.origin), findings))
            }
            Os::Al2023 => al2023::emit(self, own, findings),
            Os::K3s | Os::Rke2 => Emitted::CloudInit(rancher::emit(self, own, findings)),
            Os::Flatcar => flatcar::emit(self, own, findings),
            Os::Talos => Emitted::Talos(talos::emit(self, own, findings)),
        })
    }

    pub fn first_secret(&self) -> Option<&Origin> {
        let endpoints = self.plan.mirrors.iter().flat_map(|mirror| mirror.endpoints.iter().flatten());
        let keys = self.routing.contacts.values().flat_map(|contact| &contact.settings.client).map(|it| &it.key);
        let logins = self.logins().map(|(.., origin)| origin);
        let of_hosts = self.routing.contacts.values().flat_map(|contact| contact.settings.bundles());
        let is_secret = |bundle: &&Bundle| bundle.unknown.as_ref().is_some_and(Text::is_secret);
        let bundles = self.plan.trust.iter().chain(of_hosts).filter(is_secret).map(|bundle| &bundle.origin);
        let others = endpoints.chain(keys).chain(&self.plan.pause_image).filter_map(Node::first_secret);
        logins.chain(others).chain(bundles).next()
    }

    /// Each contacted host's login, with the origin of its secret.
    fn logins(&self) -> impl Iterator<Item = (&str, &Login, &Origin)> {
        self.routing.contacts.iter().filter_map(|(name, contact)| {
            contact.settings.login.as_ref().map(|(login, origin)| (name.as_str(), login, origin))
        })
    }

    /// Every CA of `[trust]`, once.
    fn trusted(&self) -> Vec<Node> {
        let mut seen = std::collections::HashSet::new();
        let mut texts = Vec::new();
        for bundle in &self.plan.trust {
            let new = bundle.certificates.iter().filter(|certificate| seen.insert(*certificate));
            let pems = new.map(|certificate| Text::from(certificate.pem())).chain(bundle.unknown.clone());
            texts.extend(pems.map(|pem| Node::new_text(pem, &bundle.origin)));
        }
        texts
    }

    /// The same as one text, if there is any.
    fn trusted_pem(&self) -> Option<Node> {
        let each = self.trusted();
        let pem = each.iter().filter_map(Node::text).map(Text::exposed_or_named).collect::<String>();
        Some(Node::new_text(pem, &each.first()?.origin))
    }

    fn refuse_too_old(&self, what: &str, since: Version, origin: &Origin, findings: &mut Findings) {
        findings
            .add(Code::Inexpressible, origin, format!("`{}` has {what} only from {since}", self.target.os().word()))
            .hint("use a later release, or take this out");
    }
}

/// A login's fields. Each OS has its own name for the token.
fn login_table(login: &Login, token_key: &str, origin: &Origin) -> Node {
    let fields = match login {
        Login::Password { username, password } => vec![("username", username), ("password", password)],
        Login::IdentityToken(token) => vec![(token_key, token)],
    };
    Node::new_table(fields.into_iter().map(|(key, text)| (key, Node::new_text(text.clone(), origin))), origin)
}
