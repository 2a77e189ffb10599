//! The forms of the output, and which of them each OS and route takes.

use crate::origin::Origin;
use crate::report::{Code, Findings};
use crate::suggest::one_of;
use crate::target::{Os, Target, Via, Word};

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

impl Word for Form {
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
    fn all_of(os: Os) -> &'static [Self] {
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

    /// Whether the node or its route gets these very bytes.
    pub fn is_user_data(self, os: Os) -> bool {
        os != Os::Talos && !matches!(self, Self::Tree | Self::RegistriesYaml)
    }
}

/// The form and the route that follow from what was asked for. A pair that cannot work is reported.
pub fn choose(asked: Option<Form>, target: &Target, spec: &Origin, findings: &mut Findings) -> (Form, Via) {
    let (os, forms) = (target.os(), Form::all_of(target.os()));
    let via = if asked == Some(Form::Ec2NodeClass) { target.via.unwrap_or(Via::Karpenter) } else { target.via() };
    let takes_only_mime = os == Os::CloudInit && via == Via::EksManaged;
    let form = asked.unwrap_or(if takes_only_mime { Form::Mime } else { forms[0] });
    let has_route = match via {
        Via::EksModuleAppend => os == Os::Bottlerocket,
        Via::Karpenter => matches!(os, Os::Bottlerocket | Os::Al2023),
        Via::EksManaged => matches!(os, Os::Bottlerocket | Os::Al2023) || (takes_only_mime && form == Form::Mime),
        Via::Ec2 | Via::Vmware | Via::File => true,
    };
    let (message, hint) = if !forms.contains(&form) {
        let words: Vec<&str> = forms.iter().map(|form| form.word()).collect();
        (format!("`{}` has no form `{}`", os.word(), form.word()), format!("it has {}", one_of(&words)))
    } else if form == Form::Ec2NodeClass && via != Via::Karpenter {
        (
            format!("an EC2NodeClass goes by `karpenter`, but the route is `{}`", via.word()),
            "pass `--via karpenter`".to_owned(),
        )
    } else if form.is_user_data(os) && !has_route {
        (
            format!("this output for `{}` cannot go by `{}`", os.word(), via.word()),
            "pass `--via ec2`, `vmware` or `file`".to_owned(),
        )
    } else {
        return (form, via);
    };
    findings.add(Code::InvalidSpec, spec, message).hint(hint);
    (forms[0], via)
}
