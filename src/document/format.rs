//! Tells what a text is meant to be from its content alone. It may still have syntax errors, and holes.

use crate::base::pattern;
use crate::source::holes;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextFormat {
    Toml,
    NodeConfig,
    Mime,
    CloudConfig,
    Script,
    RegistriesYaml,
    Ignition,
    Talos,
    ContainerdConfig,
    Terraform,
    Json,
    Yaml,
    Xml,
    Other,
}

impl TextFormat {
    pub fn of(text: &str) -> Self {
        let (start, body) = (text.trim_start(), holes::after_preamble(text));
        // Each pattern runs only if the text has its word, since most texts have none.
        let has = |word: &str, sign: &str| text.contains(word) && pattern(sign).is_match(text);
        let starts_with = |sign: &str| pattern(sign).is_match(body.lines().next().unwrap_or_default());
        let is_json = body.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
            || body.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
        if !start.starts_with('#') && starts_with(r"(?i)^(MIME-Version|Content-Type):") {
            Self::Mime
        } else if start.lines().take(2).any(|line| line.trim() == "#cloud-config") {
            Self::CloudConfig
        } else if start.starts_with("#!") || starts_with(r"^(<powershell>|<script>|set -[a-z]|/etc/eks/bootstrap\.sh)")
        {
            Self::Script
        } else if starts_with(r#"^(locals|terraform|(module|resource|data|variable|output|provider)( +"[^"]*")+) *\{"#)
        {
            Self::Terraform
        } else if starts_with(
            r#"^(\[\[?\s*["'\w][^\]]*(\]\]?\s*(#.*)?)?$|\[\[?settings|\w*\[\[?["\w][^\]\s]*\]\]?\s*$|["'\w./-]+[\s\xA0]*=)"#,
        ) {
            let is_containerd = has("[plugins", r"(?m)^\s*\[plugins[.\]]")
                || has("[grpc]", r"(?m)^\s*\[grpc\]")
                || has("[host", r"(?m)^\s*\[host[.\]]")
                || starts_with(r#"^server\s*=\s*["']http"#);
            if is_containerd && !has("settings", r"(?m)^\s*\[*settings[.\]]") {
                Self::ContainerdConfig
            } else {
                Self::Toml
            }
        } else if is_json || starts_with(r#"^(---|- |["']?[\w./-]+["']?:(\s|$))"#) {
            Self::of_data(text).unwrap_or(if is_json { Self::Json } else { Self::Yaml })
        } else if starts_with(r"^<[?\w]") {
            Self::Xml
        } else {
            Self::Other
        }
    }

    /// Recognises YAML and JSON that a node reads, by its outermost keys.
    fn of_data(text: &str) -> Option<Self> {
        if !["NodeConfig", "node.eks.aws", "mirrors", "configs", "ignition", "machine", "Registry"]
            .iter()
            .any(|it| text.contains(it))
        {
            return None;
        }
        let lines = || text.lines().filter(|line| !line.trim_start().starts_with(['#', '-']) && line.contains(':'));
        let indentation = |line: &str| line.len() - line.trim_start().len();
        let outermost = lines().map(indentation).min()?;
        let outer: Vec<&str> = lines().filter(|line| indentation(line) == outermost).map(str::trim).collect();
        let has_outer = |sign: &str| {
            let sign = pattern(sign);
            outer.iter().any(|line| sign.is_match(line))
        };
        let has_only = |keys: &[&str]| outer.iter().all(|line| keys.iter().any(|key| line.starts_with(key)));
        let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
        // Other projects have a kind of that name too.
        if has_outer(r#"^(\{.{0,80})?"?kind"?:\s*["']?NodeConfig"#)
            && has_any(&["eks.a", "apiServerEndpoint", "certificateAuthority"])
            || has_outer(r#"^"?apiVersion"?:\s*["']?node\.eks\.aws/"#)
        {
            Some(Self::NodeConfig)
        } else if has_only(&["mirrors:", "configs:"]) && has_any(&["endpoint", "auth:", "tls:"]) {
            Some(Self::RegistriesYaml)
        } else if has_outer(r#"^\{?\s*"ignition":\s*\{"#) {
            Some(Self::Ignition)
        } else if has_outer(r"^kind:\s*Registry(Mirror|Auth|TLS)Config")
            || (has_outer("^machine:")
                && has_any(&["registries:", "kubelet:", "install:"])
                && !has_outer("^(jobs|dependencies|test):"))
        {
            Some(Self::Talos)
        } else {
            None
        }
    }

    /// Completes the sentence "this is …".
    pub fn description(self) -> &'static str {
        match self {
            Self::Toml => "TOML",
            Self::NodeConfig => "an AL2023 NodeConfig",
            Self::Mime => "a MIME multipart message",
            Self::CloudConfig => "cloud-config",
            Self::Script => "a shell script",
            Self::RegistriesYaml => "a `registries.yaml` of k3s or RKE2",
            Self::Ignition => "an Ignition config",
            Self::Talos => "a Talos configuration",
            Self::ContainerdConfig => "a containerd configuration",
            Self::Terraform => "Terraform",
            Self::Json => "JSON",
            Self::Yaml => "YAML",
            Self::Xml => "XML",
            Self::Other => "text in no known format",
        }
    }

    /// Whether it is a file that only the nodes of an OS other than Bottlerocket and AL2023 read.
    pub fn is_for_other_os(self) -> bool {
        matches!(self, Self::RegistriesYaml | Self::Ignition | Self::Talos)
    }
}
