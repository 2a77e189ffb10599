//! The keys of a spec. The reader and the JSON Schema both come from these tables.

use std::sync::LazyLock;

use strum::VariantArray;

use crate::base::Keyword;
use crate::model::{Os, Via};

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub kind: KeyKind,
    pub about: &'static str,
}

#[derive(Clone, Copy)]
pub enum KeyKind {
    Flag,
    /// The number of the spec format.
    Format,
    /// A string, or `{ from = … }` or `{ value = … }` in its place.
    Text,
    /// A `Text` for which an editor can offer these words.
    Choice(fn() -> Vec<&'static str>),
    /// A plain string that must be one of these words.
    Word(&'static [&'static str]),
    /// A plain string.
    Name,
    /// A list of plain strings.
    Names,
    /// A list of these words.
    Words(&'static [&'static str]),
    /// One `Text` or a list of them.
    Texts,
    /// Like `Text`, but a string names a source.
    Source,
    /// Like `Source`, but a string may be PEM text, and there may be a list of them.
    Certificates,
    /// One endpoint or a list of them.
    Endpoints,
    /// `Endpoints`, or a table of [`MIRROR`].
    Mirror,
    Table(&'static [Key]),
    /// A table whose keys the user picks.
    Map(&'static KeyKind),
    /// A table of template variables.
    Variables,
    /// A table of any other values.
    AnyTable,
    /// A whole number of seconds.
    Seconds,
    Settings,
    /// An OS's own configuration: any keys, `from` for files to start from, and perhaps a named inner document.
    Passthrough(Option<&'static str>),
}

pub const FORMAT: i64 = 1;

/// The keys of a `[registries]` entry, or of `[proxy]`, that make up its login. A layer replaces them together.
pub const LOGIN_KEYS: [&str; 5] = ["login", "username", "password", "identity-token", "node-role"];

pub const fn key(name: &'static str, kind: KeyKind, about: &'static str) -> Key {
    Key { name, kind, about }
}

/// The top-level keys: bootdata's own, and one table for each OS.
pub static SPEC: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let kind =
        |os: Os| if os == Os::Bottlerocket { KeyKind::Settings } else { KeyKind::Passthrough(os.inner_document()) };
    let os_tables = Os::VARIANTS.iter().map(|os| key(os.table(), kind(*os), os.about_table()));
    BOOTDATA.iter().copied().chain(os_tables).collect()
});

/// A file with none of these keys may be finished user data.
pub const BOOTDATA: &[Key] = &[
    key("format", KeyKind::Format, "The format of this spec; 1 if left out."),
    key("extends", KeyKind::Names, "Layers beneath this file, lowest first: paths, or `builtin:NAME`."),
    key("remove", KeyKind::Names, "Dotted keys to take out of the layers beneath."),
    key(
        "append",
        KeyKind::Names,
        "Dotted keys of lists in this file that are added to those beneath, instead of replacing them.",
    ),
    key("vars", KeyKind::Variables, "Default variables for the templates that this file extends."),
    key("allow", KeyKind::Names, "Findings to accept: `CODE`, `CODE:KEY`, or the name of an unknown setting."),
    key("target", KeyKind::Table(TARGET), "The node that the output is for."),
    key("mirrors", KeyKind::Map(&KeyKind::Mirror), "Where pulls for a registry go; `*` is every other registry."),
    key("registries", KeyKind::Map(&KeyKind::Table(REGISTRY)), "How to talk to one host, mirror or not."),
    key(
        "trust",
        KeyKind::Map(&KeyKind::Certificates),
        "Further CAs for the whole node, by name: a source, or PEM text.",
    ),
    key("proxy", KeyKind::Table(PROXY), "The HTTP proxy through which the node reaches the outside."),
    key("secrets", KeyKind::Table(SECRETS), "How secrets reach the node."),
];

const TARGET: &[Key] = &[
    key("os", KeyKind::Choice(Os::words), "The node's OS; `bottlerocket` if left out."),
    key("variant", KeyKind::Text, "The Bottlerocket variant, such as `aws-k8s-1.33`."),
    key(
        "version",
        KeyKind::Text,
        "The release of the OS, such as `1.64.0`; for `cloud-init` and `containerd`, that of containerd.",
    ),
    key(
        "via",
        KeyKind::Choice(Via::words),
        "How the bytes travel. It follows the variant's platform, and is otherwise `ec2`.",
    ),
    key(
        "fallback",
        KeyKind::Flag,
        "Whether pulls may go on to the upstream. Bottlerocket cannot turn this off for `*`.",
    ),
    key("pause-image", KeyKind::Text, "The image of a pod's sandbox, if it is not the runtime's own choice."),
];

pub const MIRROR: &[Key] = &[
    key("endpoints", KeyKind::Endpoints, "The mirrors, written as they would stand before an image name."),
    key(
        "fallback",
        KeyKind::Flag,
        "Whether a pull may go on to the upstream. Bottlerocket cannot turn this off for `*`.",
    ),
    key(
        "host-login",
        KeyKind::Flag,
        "Whether the mirror's login is also written under this registry's name, for host containers.",
    ),
];

pub const API_ROOT: &[Key] = &[key("api-root", KeyKind::Text, "A URL that is the registry API's root as it stands.")];

const REGISTRY: &[Key] = &[
    key("ca", KeyKind::Certificates, "The CA of this host: a source, or PEM text."),
    key(
        "login",
        KeyKind::Source,
        "A source that holds JSON or YAML with `username` and `password`, a Docker config, or `user:password`.",
    ),
    key("username", KeyKind::Text, "The user name, with `password`."),
    key("password", KeyKind::Text, "The password, best as `{ from = SOURCE }`."),
    key("identity-token", KeyKind::Text, "A refresh token, in place of a user name and password."),
    key(
        "node-role",
        KeyKind::Flag,
        "For a private ECR registry that is a mirror: pulls log in with the node's IAM role. Only on Bottlerocket's \
         Kubernetes variants and AL2023.",
    ),
    key("plain-http", KeyKind::Flag, "Talk to this host without TLS."),
    key("skip-verify", KeyKind::Flag, "Do not verify this host's certificate. Not possible on Bottlerocket."),
    key("client-cert", KeyKind::Certificates, "A source with a client certificate. Not possible on Bottlerocket."),
    key("client-key", KeyKind::Source, "A source with that certificate's key. Not possible on Bottlerocket."),
    key(
        "proxy",
        KeyKind::Flag,
        "Whether this host is reached through `[proxy]`. By default a mirror is not, unless it is private ECR or a \
         well-known public registry.",
    ),
];

pub const PROXY: &[Key] = &[
    key("url", KeyKind::Text, "The proxy's address, such as `http://proxy.example.com:3128`, with no login in it."),
    key(
        "login",
        KeyKind::Source,
        "A source that holds JSON or YAML with `username` and `password`, or `user:password`.",
    ),
    key("username", KeyKind::Text, "The user name, with `password`."),
    key("password", KeyKind::Text, "The password, best as `{ from = SOURCE }`. bootdata percent-encodes it."),
    key(
        "ca",
        KeyKind::Certificates,
        "The CA of a proxy that intercepts TLS: a source, or PEM text. The whole node trusts it.",
    ),
    key(
        "no-proxy",
        KeyKind::Texts,
        "Names, `.domains`, addresses and ranges that are reached directly, beside loopback, the cluster and the mirrors.",
    ),
];

const SECRETS: &[Key] = &[
    key(
        "deliver",
        KeyKind::Word(&["inline", "boot"]),
        "`inline`, the default, writes secrets into the user data; with `boot` the node fetches them.",
    ),
    key(
        "store",
        KeyKind::Name,
        "With `boot`: the `secretsmanager://` or `ssm://` address that `bootdata publish` writes and the node reads.",
    ),
    key(
        "inline",
        KeyKind::Words(&["proxy"]),
        "With `boot`: the secrets that stay in the user data, because the node needs them before it can fetch any.",
    ),
];

pub const REFERENCE: &[Key] = &[
    key(
        "from",
        KeyKind::Text,
        "A source: a path, `env://`, `sops://`, `secretsmanager://`, `ssm://`, `vault://` or `k8s://`, with an optional \
         `#field` or `#/nested/field`.",
    ),
    key("value", KeyKind::Text, "A text, or a table that becomes JSON."),
    key("encode", KeyKind::Word(&["base64"]), "Encodes the value."),
    key("secret", KeyKind::Flag, "Whether the value is secret. By default, one from a store or the environment is."),
];

pub fn names(keys: &[Key]) -> Vec<&'static str> {
    keys.iter().map(|key| key.name).collect()
}
