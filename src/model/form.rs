//! The forms of the output.

use super::Via;
use crate::base::Keyword;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Form {
    /// What the OS reads at boot, or for Talos a patch.
    UserData,
    /// A patch for Karpenter's resource of that kind.
    #[strum(serialize = "ec2nodeclass")]
    Ec2NodeClass,
    Mime,
    RegistriesYaml,
    Tree,
}

impl Keyword for Form {
    const WHAT: &'static str = "a form";
}

impl Form {
    /// The delivery that this form implies, if it implies one.
    pub fn delivery(self) -> Option<Via> {
        (self == Self::Ec2NodeClass).then_some(Via::Karpenter)
    }
}
