//! What the pipeline needs to know of whoever takes its output.

use crate::deliver::{self, Output, Rendering};
use crate::model::{Form, Os};
use crate::os::boot::StoredSecrets;
use crate::report::{Code, Findings};

/// The command line and Cluster API each have their own demands, which the stages know nothing of.
pub trait Consumer: Sync {
    /// The form of the output if the user names none. `None` leaves that to the OS.
    fn default_form(&self, _: Os) -> Option<Form> {
        None
    }

    fn check(&self, rendering: &Rendering, findings: &mut Findings);
}

/// A person or a script that passes the output on as it is.
pub struct Operator;

impl Consumer for Operator {
    fn check(&self, rendering: &Rendering, findings: &mut Findings) {
        check_encoding(rendering, findings);
        remind_to_publish(rendering, findings);
        if let Output::Tree(tree) = &rendering.output {
            let message = format!("once these files are on the node, run `{}`", tree.commands.join("; "));
            findings.add(Code::RunOnNode, &rendering.origin, message);
        }
    }
}

pub fn check_encoding(rendering: &Rendering, findings: &mut Findings) {
    if rendering.os.boots_from(rendering.form) {
        deliver::check_encoding(&rendering.origin, rendering.os, rendering.via, rendering.encoding, findings);
    }
}

pub fn remind_to_publish(rendering: &Rendering, findings: &mut Findings) {
    if let Some(StoredSecrets { store, content }) = &rendering.stored {
        let message =
            format!("the node fetches its secrets from `{store}`, and {} if it cannot", content.effect_of_failure());
        let hint = "store them with `bootdata publish` before nodes launch";
        findings.add(Code::Publish, &store.origin, message).hint(hint);
    }
}
