//! Bottlerocket's variants, and the families that share a settings model.

use std::fmt;
use std::str::FromStr;

use super::version::{Version, v};

/// A set of variant families.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Families(u16);

impl Families {
    const NAMES: [&str; 11] = [
        "aws-k8s",
        "aws-k8s-nvidia",
        "vmware-k8s",
        "metal-k8s",
        "aws-ecs-1",
        "aws-ecs-2",
        "aws-ecs-3",
        "aws-ecs-4",
        "aws-dev",
        "vmware-dev",
        "metal-dev",
    ];
    pub const NONE: Self = Self(0);
    pub const AWS_K8S: Self = Self(1);
    pub const NVIDIA_K8S: Self = Self(1 << 1);
    pub const VMWARE_K8S: Self = Self(1 << 2);
    pub const METAL_K8S: Self = Self(1 << 3);
    pub const ECS_1: Self = Self(1 << 4);
    pub const ECS_2: Self = Self(1 << 5);
    pub const ECS_3: Self = Self(1 << 6);
    pub const ECS_4: Self = Self(1 << 7);
    pub const AWS_DEV: Self = Self(1 << 8);
    pub const VMWARE_DEV: Self = Self(1 << 9);
    pub const METAL_DEV: Self = Self(1 << 10);

    pub const ALL: Self = Self((1 << Self::NAMES.len()) - 1);
    pub const K8S: Self = Self::AWS_K8S.and(Self::NVIDIA_K8S).and(Self::VMWARE_K8S).and(Self::METAL_K8S);
    pub const ECS: Self = Self::ECS_1.and(Self::ECS_2).and(Self::ECS_3).and(Self::ECS_4);
    pub const VMWARE: Self = Self::VMWARE_K8S.and(Self::VMWARE_DEV);
    pub const METAL: Self = Self::METAL_K8S.and(Self::METAL_DEV);
    pub const AWS: Self = Self::ALL.without(Self::VMWARE).without(Self::METAL);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn names(self) -> Vec<&'static str> {
        let members = Self::NAMES.into_iter().enumerate().filter(|(bit, _)| self.overlaps(Self(1 << bit)));
        members.map(|(_, name)| name).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Variant {
    name: String,
    /// `None` for a variant whose settings are not known.
    family: Option<Families>,
    /// The 33 of `k8s-1.33`.
    kubernetes: Option<u32>,
}

impl Variant {
    pub fn family(&self) -> Option<Families> {
        self.family
    }

    pub fn kubernetes(&self) -> Option<u32> {
        self.kubernetes
    }

    pub fn is_aws(&self) -> bool {
        self.name.starts_with("aws-")
    }

    pub fn is_nvidia(&self) -> bool {
        self.name.contains("-nvidia")
    }

    pub fn is_fips(&self) -> bool {
        self.name.ends_with("-fips")
    }

    /// The series with which the variant's whole family ended.
    pub fn last_release(&self) -> Option<Version> {
        match self.family? {
            Families::METAL_K8S => Some(v(1, 26, 0)),
            Families::ECS_1 => Some(v(1, 43, 0)),
            _ => None,
        }
    }

    /// True where it is not known, since that is the generation with more ways to fail.
    pub(super) fn has_containerd_2(&self, release: Version) -> bool {
        let moved_late = release >= v(1, 69, 0);
        match (self.family, self.kubernetes) {
            (Some(Families::ECS_1 | Families::METAL_K8S), _) => false,
            (Some(Families::ECS_2), _) => moved_late,
            _ if self.name.ends_with("-nvidia-fips") => true,
            (_, Some(32)) => moved_late,
            (_, kubernetes) => kubernetes.is_none_or(|minor| minor >= 33),
        }
    }
}

impl FromStr for Variant {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || {
            "this is not a variant such as `aws-k8s-1.33`, `aws-k8s-1.33-nvidia`, `aws-ecs-3` or `vmware-k8s-1.33`; \
             for a custom build, name the variant that it is based on"
                .to_owned()
        };
        let base = name.strip_suffix("-fips").unwrap_or(name);
        let (base, is_nvidia) = base.strip_suffix("-nvidia").map_or((base, false), |base| (base, true));
        let (base, kubernetes) = match base.split_once("-1.") {
            Some((base, minor)) if base.ends_with("-k8s") => (base, Some(minor.parse().map_err(|_| unknown())?)),
            _ => (base, None),
        };
        let is_later_ecs =
            base.strip_prefix("aws-ecs-").and_then(|number| number.parse().ok()).is_some_and(|n: u32| n > 4);
        let family = match Families::NAMES.iter().position(|family| *family == base) {
            Some(_) if is_nvidia && base == "aws-k8s" => Some(Families::NVIDIA_K8S),
            Some(_) if is_nvidia && !base.starts_with("aws-ecs") => return Err(unknown()),
            Some(bit) => Some(Families(1 << bit)),
            None if is_later_ecs => Some(Families::ECS_4),
            None if base.starts_with("aws-mantle") => None,
            None => return Err(unknown()),
        };
        Ok(Self { name: name.to_owned(), family, kubernetes })
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
