//! A spec in the making, with what must be said about it.

use std::collections::BTreeMap;

use super::variables::TemplateVariables;
use crate::base::Keyword;
use crate::base::printable::printable;
use crate::document::Node;
use crate::document::toml::write;
use crate::load::Input;
use crate::model::Os;
use crate::model::certificate::{self, Certificate};
use crate::model::registry::{Endpoint, Host, Login, WILDCARD, login_name, means_docker_hub};
use crate::os::pulls::{ApiRoot, Pem, Tls};
use crate::report::{Code, Findings, Problem};
use crate::request::Options;
use crate::secret::{Text, login_in_url};
use crate::source::Origin;

/// A user name that is longer than this is probably a token.
const LONGEST_USER_NAME: usize = 38;

/// The passwords of a login whose user name is the token.
const BESIDE_A_TOKEN: [&str; 3] = ["x", "X", "x-oauth-basic"];

pub struct ImportedSpec {
    pub text: String,
    /// Whether it has variables, so that its name must end in `.tera`.
    pub is_template: bool,
}

pub struct SpecDraft {
    pub(super) os: Option<Os>,
    /// The file as a whole.
    pub(super) origin: Origin,
    pub(super) template: TemplateVariables,
    root: Node,
    /// Each variable with its value, if that is known, so that one secret gets one variable.
    variables: BTreeMap<String, Option<Text>>,
    remarks: Vec<(Problem, Origin)>,
}

impl SpecDraft {
    pub(super) fn new(origin: &Origin) -> Self {
        Self {
            os: None,
            origin: origin.clone(),
            root: Node::new_table([], origin),
            template: TemplateVariables::default(),
            variables: BTreeMap::new(),
            remarks: Vec::new(),
        }
    }

    /// Reports what is not carried over.
    pub(super) fn report_not_imported(&mut self, origin: &Origin, message: impl Into<String>, hint: impl Into<String>) {
        self.remarks.push((Problem::new(Code::NotImported, message, hint), origin.clone()));
    }

    pub(super) fn note(&mut self, origin: &Origin, message: impl Into<String>, hint: impl Into<String>) {
        self.remarks.push((Problem::new(Code::Imported, message, hint), origin.clone()));
    }

    pub(super) fn get(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(&self.root, |node, key| node.get(key))
    }

    /// A second value for one key is reported, and the first stays.
    pub(super) fn set(&mut self, path: &[&str], node: Node) {
        match self.get(path) {
            None => self.root.join(node.under(path)),
            Some(first) if first.expose_as_json() == node.expose_as_json() => {}
            Some(_) => {
                let message = format!("this is a second value for `{}`, and a spec has room for one", path.join("."));
                self.report_not_imported(&node.origin, message, "check the first, which is kept");
            }
        }
    }

    /// Whether `name` can stand for a registry in a spec. If not, that is reported.
    pub(super) fn accepts(&mut self, name: &str, origin: &Origin) -> bool {
        let fault = if name != WILDCARD { name.parse::<Host>().err() } else { None };
        if let Some(fault) = fault {
            let message = format!("this registry's name {fault}");
            self.report_not_imported(origin, message, "a spec takes each host by its name alone");
        }
        fault.is_none()
    }

    /// The way that a spec writes this API root, unless it has none.
    pub(super) fn endpoint(&mut self, root: &ApiRoot, origin: &Origin) -> Option<Node> {
        let endpoint = match root.to_string().parse::<Endpoint>().map(|it| (it, root.scheme)) {
            Ok((endpoint, Some(_))) => endpoint,
            other => {
                let fault = other.err().unwrap_or("has no scheme that containerd knows");
                self.report_not_imported(origin, format!("this endpoint {fault}"), "add the mirror by hand");
                return None;
            }
        };
        if login_in_url(origin.expose_spelling().trim_matches(['"', '\''])).is_some() {
            let hint = "if the mirror wants one, add it under `[registries]`";
            self.report_not_imported(origin, "the login in this URL is dropped, as the runtime drops it", hint);
        }
        let scheme = if root.is_plain_http() { "http://" } else { "" };
        let short = root.path.strip_prefix("/v2").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let text = |path: &str| Node::new_text(format!("{scheme}{}{path}", root.host), origin);
        Some(match short.filter(|project| !project.split('/').any(|part| part == "v2")) {
            Some(project) => text(project),
            None if endpoint.has_v2_segment() => text(&root.path),
            None => Node::new_text(root.to_string(), origin).under(&["api-root"]),
        })
    }

    /// `switches` are options of the mirror, such as `fallback`.
    pub(super) fn mirror(
        &mut self,
        registry: &str,
        mut endpoints: Vec<Node>,
        switches: &[(&str, bool)],
        origin: &Origin,
    ) {
        let list = if endpoints.len() == 1 && switches.is_empty() {
            endpoints.remove(0)
        } else {
            Node::new_list(endpoints, origin)
        };
        let options = switches.iter().map(|(key, is_on)| (*key, Node::new_flag(*is_on, origin)));
        let entry = if switches.is_empty() {
            list
        } else {
            Node::new_table([("endpoints", list)].into_iter().chain(options), origin)
        };
        self.set(&["mirrors", registry], entry);
    }

    /// A host has one entry, with or without its default port.
    pub(super) fn set_for_host(&mut self, host: &str, key: &str, node: Node) {
        let host = login_name(host.strip_suffix(":443").unwrap_or(host)).to_ascii_lowercase();
        self.set(&["registries", &host, key], node);
    }

    /// A reference to a variable, which is named after `name` and reported.
    pub(super) fn variable(&mut self, name: &str, value: Option<&Text>, what: &str, origin: &Origin) -> Node {
        if let Some(printed) = value.and_then(Text::expose).filter(|text| self.template.is_only_variables(text)) {
            return Node::new_text(printed, origin);
        }
        let is_same =
            |known: &Option<Text>| known.as_ref().zip(value).is_some_and(|(known, it)| known.equals(it) == Some(true));
        let shared = self.variables.iter().find(|(_, known)| is_same(known)).map(|(name, _)| name.clone());
        let name = shared.unwrap_or_else(|| {
            let mut base: String = self
                .template
                .with_names(name)
                .chars()
                .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' })
                .collect();
            if !base.starts_with(|c: char| c.is_ascii_alphabetic()) {
                base.insert_str(0, "REGISTRY_");
            }
            let is_free =
                |name: &String| self.variables.get(name).is_none_or(|known| known.is_none() && value.is_none());
            let name = std::iter::once(base.clone())
                .chain((2_usize..).map(|number| format!("{base}_{number}")))
                .find(is_free)
                .unwrap_or(base);
            if self.variables.insert(name.clone(), value.cloned()).is_none() {
                self.note(origin, format!("set `{name}` to {what}"), "or put another source in place of its `env://`");
                // The variables are listed first.
                self.remarks[self.variables.len() - 1..].rotate_right(1);
            }
            name
        });
        Node::new_text(format!("env://{name}"), origin).under(&["from"])
    }

    pub(super) fn login(&mut self, host: &str, login: &Login, origin: &Origin) {
        if host == WILDCARD {
            let message = "a login under `*` is never offered";
            return self.report_not_imported(origin, message, "file it under each host that wants it");
        } else if !self.accepts(host, origin) {
            return;
        }
        let host = if means_docker_hub(host) { "docker.io" } else { host };
        match login {
            Login::IdentityToken(token) => {
                let token = self.variable(
                    &format!("{host}_token"),
                    Some(token),
                    &format!("the identity token for `{host}`"),
                    origin,
                );
                self.set_for_host(host, "identity-token", token);
            }
            Login::Password { password, .. } if password.expose() == Some("") => {
                let hint = "a spec takes no empty password; if the user name is a token, give it any password";
                self.report_not_imported(origin, format!("the login for `{host}` has an empty password"), hint);
            }
            Login::Password { username, password } => {
                for (key, value) in self.password_login(host, &format!("`{host}`"), username, password, origin) {
                    self.set_for_host(host, key, value);
                }
            }
        }
    }

    /// The keys of a login for `owner`, with variables whose names start with `name`.
    pub(super) fn password_login(
        &mut self,
        name: &str,
        owner: &str,
        username: &Text,
        password: &Text,
        origin: &Origin,
    ) -> [(&'static str, Node); 2] {
        let is_token = password.expose().is_some_and(|it| BESIDE_A_TOKEN.contains(&it));
        let is_plain_name = |name: &&str| !is_token && name.len() <= LONGEST_USER_NAME && !name.contains("{{");
        let username = match username.expose().filter(is_plain_name) {
            Some(name) => Node::new_text(name, origin),
            None => self.variable(
                &format!("{name}_username"),
                Some(username),
                &format!("the user name for {owner}"),
                origin,
            ),
        };
        let password =
            self.variable(&format!("{name}_password"), Some(password), &format!("the password for {owner}"), origin);
        [("username", username), ("password", password)]
    }

    /// Certificates as PEM text for the spec. What is something else is reported.
    pub(super) fn certificates(&mut self, bytes: &[u8], origin: &Origin) -> Option<Node> {
        let report = |fault| {
            let message = format!("this certificate file {fault}");
            self.report_not_imported(origin, message, "give the certificate in the spec by hand")
        };
        let pem: String =
            certificate::read_beside_key(bytes).map_err(report).ok()?.iter().map(Certificate::pem).collect();
        Some(Node::new_text(pem, origin))
    }

    pub(super) fn tls(&mut self, host: &str, tls: &Tls) {
        let cas: Vec<Node> = tls.cas.iter().filter_map(|pem| self.file(pem, host, "ca")).collect();
        if let Some(first) = cas.first() {
            let pem: String = cas.iter().filter_map(Node::expose).collect();
            self.set_for_host(host, "ca", Node::new_text(pem, &first.origin));
        }
        if let Some([chain, key]) = &tls.client
            && let Some(chain) = self.file(chain, host, "client-cert")
        {
            self.set_for_host(host, "client-cert", chain);
            let content = key.content.as_ref().and_then(Node::text);
            let reference = self.variable(
                &format!("{host}_client_key"),
                content,
                &format!("the content of `{}`", key.name),
                &key.origin,
            );
            self.set_for_host(host, "client-key", reference);
        }
        if tls.skips_verification {
            self.set_for_host(host, "skip-verify", Node::new_flag(true, &self.origin));
        }
    }

    fn file(&mut self, pem: &Pem, host: &str, key: &str) -> Option<Node> {
        let Some(text) = pem.content.as_ref().and_then(Node::expose) else {
            let hint = format!(
                "copy it from a node, and give it as `{key}` under `[registries.\"{host}\"]`; until then, pulls from that host fail or fall back"
            );
            self.report_not_imported(&pem.origin, format!("`{}` exists only on the node", pem.name), hint);
            return None;
        };
        self.certificates(text.as_bytes(), &pem.origin)
    }

    /// The spec's first lines repeat the remarks, so that they outlive the terminal.
    pub fn into_spec(mut self, os: Option<Os>, findings: &mut Findings) -> ImportedSpec {
        if let Some(os) = os.or(self.os) {
            self.set(&["target", "os"], Node::new_text(os.word(), &self.origin));
        }
        if let Some(root) = self.root.table_mut() {
            root.sort_by_key(|key, _| {
                ["target", "mirrors", "registries", "trust", "proxy", "settings"].iter().position(|it| it == key)
            });
        }
        self.template.take_whole_collections(&mut self.root);
        let (spec, file) = (write::spec(&self.root.map(&mut |text, _| text.redacted())), self.origin.clone());
        let report = crate::commands::check::check(&Input::memory("spec", spec.as_str()), &Options::default());
        for finding in report.findings().iter().filter(|it| it.is(Code::Inexpressible)) {
            let message = format!("the spec does not render as it is: {}", finding.message());
            self.report_not_imported(&file, message, finding.help().unwrap_or("name another OS with `--os`"));
        }
        for (message, hint) in self.template.notes(&spec) {
            self.note(&file, message, hint);
        }
        self.remarks.sort_by_key(|(remark, origin)| (remark.code == Code::NotImported).then(|| origin.offset()));
        let mut head = indexmap::IndexSet::new();
        for (remark @ Problem { code, message, hint }, origin) in &self.remarks {
            remark.report(origin, findings);
            let line = origin.position().map(|(line, _)| format!(" (line {line})")).unwrap_or_default();
            let remark = if *code == Code::NotImported {
                format!("NOT IMPORTED{line}: {message}; {hint}")
            } else {
                message.clone()
            };
            head.insert(format!("# {}\n", printable(&origin.file().with_holes_elided(remark))));
        }
        let gap = if head.is_empty() { "" } else { "\n" };
        let text = format!("{}{gap}{spec}", head.into_iter().collect::<String>());
        match self.template.to_tera(&text) {
            Some(text) => ImportedSpec { text, is_template: true },
            None => ImportedSpec { text, is_template: false },
        }
    }
}
