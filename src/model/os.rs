//! The supported node OSes, and the facts about each that are needed before anything is written for it.

use super::Form::{self, Ec2NodeClass, Mime, RegistriesYaml, Tree, UserData};
use crate::base::Keyword;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Os {
    Bottlerocket,
    CloudInit,
    Containerd,
    Al2023,
    K3s,
    Rke2,
    Flatcar,
    Talos,
}

impl Keyword for Os {
    const WHAT: &'static str = "a supported OS";
}

/// What [`Os::extension`] and the encodings add to the name of a file.
pub const OUTPUT_EXTENSIONS: [&str; 6] = ["toml", "yaml", "mime", "ign", "gz", "b64"];

impl Os {
    /// The table of a spec that holds this OS's own configuration.
    pub fn table(self) -> &'static str {
        if self == Self::Bottlerocket { "settings" } else { self.word() }
    }

    /// What the JSON Schema says of that table.
    pub fn about_table(self) -> &'static str {
        match self {
            Self::Bottlerocket => "Bottlerocket's own settings.",
            Self::CloudInit => "For `cloud-init`: your own cloud-config.",
            Self::Containerd => {
                "For `cloud-init` and `containerd`: further keys of containerd's configuration, in version 2."
            }
            Self::Al2023 => "For `al2023`: the `spec` of the NodeConfig, and `cloud-init` for your own cloud-config.",
            Self::K3s => "For `k3s`: keys of its `config.yaml`, and `cloud-init` for your own cloud-config.",
            Self::Rke2 => "For `rke2`: keys of its `config.yaml`, and `cloud-init` for your own cloud-config.",
            Self::Flatcar => "For `flatcar`: your own Ignition config, and `containerd` for keys of its configuration.",
            Self::Talos => "For `talos`: `machine` and `cluster` of the patch, and a list of further `documents`.",
        }
    }

    /// The key of that table that holds a document of another kind, with a `from` of its own.
    pub fn inner_document(self) -> Option<&'static str> {
        match self {
            Self::Al2023 | Self::K3s | Self::Rke2 => Some("cloud-init"),
            Self::Flatcar => Some("containerd"),
            Self::Bottlerocket | Self::CloudInit | Self::Containerd | Self::Talos => None,
        }
    }

    /// The table of another OS that this one reads too.
    pub fn borrowed_table(self) -> Option<&'static str> {
        (self == Self::CloudInit).then(|| Self::Containerd.table())
    }

    /// The forms that its output can take. The first is the default.
    pub fn forms(self) -> &'static [Form] {
        match self {
            Self::Bottlerocket => &[UserData, Ec2NodeClass],
            Self::CloudInit => &[UserData, Mime, Tree],
            Self::Containerd => &[Tree],
            Self::Al2023 => &[Mime, UserData, Ec2NodeClass],
            Self::K3s | Self::Rke2 => &[UserData, Mime, Tree, RegistriesYaml],
            Self::Flatcar | Self::Talos => &[UserData],
        }
    }

    /// The file name extension of its output in `form`.
    pub fn extension(self, form: Form) -> &'static str {
        match (form, self) {
            (Tree, _) => "",
            (Mime, _) | (UserData, Self::Al2023) => ".mime",
            (UserData, Self::Bottlerocket) => ".toml",
            (UserData, Self::Flatcar) => ".ign",
            _ => ".yaml",
        }
    }

    /// Whether the output in `form` is what the node boots from, rather than a patch or some of its files.
    pub fn boots_from(self, form: Form) -> bool {
        self != Self::Talos && !matches!(form, Tree | RegistriesYaml)
    }
}
