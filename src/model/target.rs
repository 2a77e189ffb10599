//! The node that the output is for, and how the output is delivered to it.

use super::{Families, Os, Variant, Version, v};
use crate::base::Keyword;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Via {
    Ec2,
    EksManaged,
    EksModuleAppend,
    Karpenter,
    Vmware,
    File,
}

impl Keyword for Via {
    const WHAT: &'static str = "a known delivery";
}

/// What the user stated. Each part may be left open.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub os: Option<Os>,
    pub variant: Option<Variant>,
    pub version: Option<Version>,
    pub via: Option<Via>,
    /// The minor version of Kubernetes that replaces the variant's own.
    pub kubernetes: Option<u32>,
}

impl Target {
    /// This target, with what it leaves open taken from `lower`. A variant and a version go with their OS.
    pub fn over(&self, mut lower: Target) -> Target {
        let of_lower = lower.stated_os();
        if self.os.zip(of_lower).is_some_and(|(ours, theirs)| ours != theirs) {
            (lower.variant, lower.version) = (None, None);
        }
        let kubernetes = self.kubernetes.or(lower.kubernetes);
        Target {
            kubernetes,
            os: self.os.or(lower.os),
            variant: self.variant.clone().or(lower.variant).map(|variant| variant.with_kubernetes(kubernetes)),
            version: self.version.or(lower.version),
            via: self.via.or(lower.via),
        }
    }

    /// This target, with what it leaves open taken from `defaults`, as far as they can be meant for it.
    pub fn with_defaults(mut self, defaults: &Target) -> Target {
        let is_other_os = self.os.zip(defaults.stated_os()).is_some_and(|(ours, theirs)| ours != theirs);
        let is_other_kind =
            self.families().zip(defaults.families()).is_some_and(|(ours, theirs)| !ours.intersects(theirs));
        if is_other_os || (is_other_kind && self.exact_variant().is_none()) {
            return self;
        }
        self.os = self.os.or(defaults.os);
        if self.exact_variant().is_none() && defaults.variant.is_some() {
            self.variant = defaults.variant.clone().map(|variant| variant.with_kubernetes(self.kubernetes));
        }
        let fits = |version: &Version| {
            defaults.os.is_some() || self.os() == if version.is_date() { Os::Al2023 } else { Os::Bottlerocket }
        };
        Target { version: self.version.or(defaults.version.filter(fits)), via: self.via.or(defaults.via), ..self }
    }

    /// The OS that it names, or that its variant implies.
    pub fn stated_os(&self) -> Option<Os> {
        self.os.or(self.variant.as_ref().map(|_| Os::Bottlerocket))
    }

    pub fn os(&self) -> Os {
        self.os.unwrap_or(Os::Bottlerocket)
    }

    /// Whether a version is stated, and is older than `version`.
    pub fn is_before(&self, version: Version) -> bool {
        self.version.is_some_and(|stated| stated < version)
    }

    pub fn via(&self) -> Via {
        self.via.unwrap_or(match self.families() {
            Some(families) if families.intersects(Families::VMWARE) => Via::Vmware,
            Some(families) if families.intersects(Families::METAL) => Via::File,
            _ => Via::Ec2,
        })
    }

    /// The release that findings assume: the stated one, or else the variant's newest.
    pub fn release(&self) -> Version {
        self.version.or_else(|| self.variant.as_ref()?.last_release()).unwrap_or(Version::NEWEST)
    }

    /// The variant, unless it only stands for several.
    pub fn exact_variant(&self) -> Option<&Variant> {
        self.variant.as_ref().filter(|variant| !variant.is_open())
    }

    pub fn families(&self) -> Option<Families> {
        self.variant.as_ref()?.family()
    }

    /// Whether the node is known to have an `aws-*` variant, from the variant or from a delivery that only AWS has.
    pub fn is_aws(&self) -> bool {
        let is_aws_delivery = self.via.is_some_and(|via| !matches!(via, Via::Vmware | Via::File));
        self.variant.as_ref().map_or(is_aws_delivery, Variant::is_aws)
    }

    /// Whether Docker pulls the images of ECS tasks through containerd's `hosts.toml` files, if the OS writes those.
    pub fn has_docker_29(&self) -> bool {
        !self.families().is_some_and(|family| Families::AWS_ECS_1.union(Families::AWS_ECS_2).contains(family))
    }

    /// Whether containerd reads mirrors and logins from `hosts.toml` files on [`Self::release`].
    pub fn uses_hosts_toml(&self) -> bool {
        let release = self.release();
        release >= v(1, 56, 0) && self.variant.as_ref().is_none_or(|variant| variant.has_containerd_2(release))
    }

    /// Also true if a release that is not stated or not known yet might. The output depends on
    /// this, so it must not change when a new release is added.
    pub fn may_use_hosts_toml(&self) -> bool {
        self.version.is_none_or(|version| version >= v(1, 71, 0)) || self.uses_hosts_toml()
    }
}
