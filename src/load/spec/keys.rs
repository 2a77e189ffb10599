//! The keys of a spec. The reader and the JSON Schema both come from these tables.

use crate::model::target::{Keyword, Os, Via};
use crate::report::origin::KeyPath;

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub about: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Flag,
    /// The number of the spec format.
    Format,
    /// A string, or `{ from = … }` or `{ value = … }` in its place.
    Text,
    /// The same, and an editor can offer these words.
    Choice(fn() -> Vec<&'static str>),
    /// One of these, as a plain string.
    Word(&'static [&'static str]),
    /// A plain string.
    Name,
    /// A list of plain strings.
    Names,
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
    Map(&'static Kind),
    Settings,
    /// The content of another OS: any keys, and `from` for files to start from.
    Passthrough,
}

pub const FORMAT: i64 = 1;

/// The keys of a `[registries]` entry that make up its login. A layer replaces them together.
pub const LOGIN_KEYS: [&str; 4] = ["login", "username", "password", "identity-token"];

const fn key(name: &'static str, kind: Kind, about: &'static str) -> Key {
    Key { name, kind, about }
}

pub const SPEC: &[Key] = &[
    key("format", Kind::Format, "The format of this spec; 1 if left out."),
    key("extends", Kind::Names, "Layers beneath this file, lowest first: paths, or `builtin:NAME`."),
    key("remove", Kind::Names, "Dotted keys to take out of the layers beneath."),
    key(
        "allow",
        Kind::Names,
        "Findings to accept: `CODE`, `CODE:KEY`, `error:CODE`, or the name of an unknown setting.",
    ),
    key("target", Kind::Table(TARGET), "The node that the output is for."),
    key("mirrors", Kind::Map(&Kind::Mirror), "Where pulls for a registry go; `*` is every other registry."),
    key("registries", Kind::Map(&Kind::Table(REGISTRY)), "How to talk to one host, mirror or not."),
    key("trust", Kind::Map(&Kind::Certificates), "Further CAs for the whole node, by name: a source, or PEM text."),
    key("secrets", Kind::Table(SECRETS), "How secrets reach the node."),
    key("settings", Kind::Settings, "Bottlerocket's own settings."),
    key("cloud-init", Kind::Passthrough, "For `cloud-init`: your own cloud-config."),
    key("containerd", Kind::Passthrough, "For `containerd`: further keys of its configuration, in version 2."),
    key(
        "al2023",
        Kind::Passthrough,
        "For `al2023`: the `spec` of the NodeConfig, and `cloud-init` for your own cloud-config.",
    ),
    key("k3s", Kind::Passthrough, "For `k3s`: keys of its `config.yaml`, and `cloud-init` for your own cloud-config."),
    key(
        "rke2",
        Kind::Passthrough,
        "For `rke2`: keys of its `config.yaml`, and `cloud-init` for your own cloud-config.",
    ),
    key(
        "flatcar",
        Kind::Passthrough,
        "For `flatcar`: your own Ignition config, and `containerd` for keys of its configuration.",
    ),
    key(
        "talos",
        Kind::Passthrough,
        "For `talos`: `machine` and `cluster` of the patch, and a list of further `documents`.",
    ),
];

const TARGET: &[Key] = &[
    key("os", Kind::Choice(Os::words), "The node's OS; `bottlerocket` if left out."),
    key("variant", Kind::Text, "The Bottlerocket variant, such as `aws-k8s-1.33`."),
    key(
        "version",
        Kind::Text,
        "The release of the OS, such as `1.64.0`; for `cloud-init` and `containerd`, that of containerd.",
    ),
    key(
        "via",
        Kind::Choice(Via::words),
        "How the bytes travel. It follows the variant's platform, and is otherwise `ec2`.",
    ),
    key("fallback", Kind::Flag, "Whether pulls may go on to the upstream. Bottlerocket cannot turn this off."),
    key("pause-image", Kind::Text, "The image of a pod's sandbox, if it is not the runtime's own choice."),
];

pub const MIRROR: &[Key] = &[
    key("endpoints", Kind::Endpoints, "The mirrors, written as they would stand before an image name."),
    key("fallback", Kind::Flag, "Whether a pull may go on to the upstream. Bottlerocket cannot turn this off."),
    key(
        "host-login",
        Kind::Flag,
        "Whether the mirror's login is also written under this registry's name, for host containers.",
    ),
];

pub const API_ROOT: &[Key] = &[key("api-root", Kind::Text, "A URL that is the registry API's root as it stands.")];

const REGISTRY: &[Key] = &[
    key("ca", Kind::Certificates, "The CA of this host: a source, or PEM text."),
    key(
        "login",
        Kind::Source,
        "A source that holds JSON with `username` and `password`, a Docker config, or `user:password`.",
    ),
    key("username", Kind::Text, "The user name, with `password`."),
    key("password", Kind::Text, "The password, best as `{ from = SOURCE }`."),
    key("identity-token", Kind::Text, "A refresh token, in place of a user name and password."),
    key("plain-http", Kind::Flag, "Talk to this host without TLS."),
    key("skip-verify", Kind::Flag, "Do not verify this host's certificate. Not possible on Bottlerocket."),
    key("client-cert", Kind::Certificates, "A source with a client certificate. Not possible on Bottlerocket."),
    key("client-key", Kind::Source, "A source with that certificate's key. Not possible on Bottlerocket."),
];

const SECRETS: &[Key] = &[
    key(
        "deliver",
        Kind::Word(&["inline", "boot"]),
        "`inline`, the default, writes secrets into the user data; with `boot` the node fetches them.",
    ),
    key(
        "store",
        Kind::Name,
        "With `boot`: the `secretsmanager://` or `ssm://` address that `bootdata publish` writes and the node reads.",
    ),
];

pub const REFERENCE: &[Key] = &[
    key(
        "from",
        Kind::Text,
        "A source: a path, `env://`, `secretsmanager://`, `ssm://`, `vault://` or `k8s://`, with an optional `#field`.",
    ),
    key("value", Kind::Text, "A text, or a table that becomes JSON."),
    key("encode", Kind::Word(&["base64"]), "Encodes the value."),
    key("secret", Kind::Flag, "Whether the value is secret. By default, one from a store or the environment is."),
];

/// Of an OS's own table, the keys that hold a document of another kind, with a `from` of its own.
pub fn inner_documents(table: &KeyPath) -> &'static [&'static str] {
    match table.names()[..] {
        ["al2023" | "k3s" | "rke2"] => &["cloud-init"],
        ["flatcar"] => &["containerd"],
        _ => &[],
    }
}

pub fn names(keys: &[Key]) -> Vec<&'static str> {
    keys.iter().map(|key| key.name).collect()
}
