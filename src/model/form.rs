//! The forms of the output, and which of them each OS has.

use super::target::{Keyword, Os};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// What the OS reads at boot, or for Talos a patch.
    UserData,
    /// A patch for Karpenter's resource of that kind.
    Ec2NodeClass,
    Mime,
    RegistriesYaml,
    Tree,
}

impl Keyword for Form {
    const WHAT: &'static str = "a form";
    const ALL: &'static [(&'static str, Self)] = &[
        ("user-data", Self::UserData),
        ("ec2nodeclass", Self::Ec2NodeClass),
        ("mime", Self::Mime),
        ("registries-yaml", Self::RegistriesYaml),
        ("tree", Self::Tree),
    ];
}

impl Form {
    pub fn all_of(os: Os) -> &'static [Self] {
        match os {
            Os::Bottlerocket => &[Self::UserData, Self::Ec2NodeClass],
            Os::CloudInit => &[Self::UserData, Self::Mime, Self::Tree],
            Os::Containerd => &[Self::Tree],
            Os::Al2023 => &[Self::Mime, Self::UserData, Self::Ec2NodeClass],
            Os::K3s | Os::Rke2 => &[Self::UserData, Self::Mime, Self::Tree, Self::RegistriesYaml],
            Os::Flatcar | Os::Talos => &[Self::UserData],
        }
    }

    pub fn extension(self, os: Os) -> &'static str {
        match (self, os) {
            (Self::Tree, _) => "",
            (Self::Mime, _) | (Self::UserData, Os::Al2023) => ".mime",
            (Self::UserData, Os::Bottlerocket) => ".toml",
            (Self::UserData, Os::Flatcar) => ".ign",
            _ => ".yaml",
        }
    }

    /// Whether the node or its delivery gets these very bytes.
    pub fn is_user_data(self, os: Os) -> bool {
        os != Os::Talos && !matches!(self, Self::Tree | Self::RegistriesYaml)
    }
}
