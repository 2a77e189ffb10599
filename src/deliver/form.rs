//! Which forms of the output each delivery supports.

use crate::base::{Keyword, one_of};
use crate::model::{Form, Os, Target, Via};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// The form that follows from what was asked for. One that the OS or the delivery does not have is reported.
pub fn choose_form(asked: Option<Form>, target: &Target, spec: &Origin, findings: &mut Findings) -> Form {
    let (os, forms) = (target.os(), target.os().forms());
    let via = target.via();
    let takes_only_mime = os == Os::CloudInit && via == Via::EksManaged;
    let form = asked.unwrap_or(if takes_only_mime { Form::Mime } else { forms[0] });
    let is_supported = match via {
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
            format!("an EC2NodeClass is delivered by `karpenter`, but `via` is `{}`", via.word()),
            "pass `--via karpenter`".to_owned(),
        )
    } else if os.boots_from(form) && !is_supported {
        (
            format!("`--via {}` does not support this output for `{}`", via.word(), os.word()),
            "pass `--via ec2`, `vmware` or `file`".to_owned(),
        )
    } else {
        return form;
    };
    findings.add(Code::InvalidSpec, spec, message).hint(hint);
    forms[0]
}
