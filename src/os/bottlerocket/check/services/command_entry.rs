//! Says what follows when a bootstrap command fails, and how certain that is.

use crate::model::{Target, Version};
use crate::report::{Code, Finding, Findings};
use crate::source::Origin;

/// One entry of `settings.bootstrap-commands`.
pub struct CommandEntry<'a> {
    pub name: &'a str,
    pub is_essential: bool,
    pub target: &'a Target,
}

impl CommandEntry<'_> {
    /// What follows on the node when one of its commands fails.
    pub fn consequence(&self) -> &'static str {
        if self.is_essential { "the boot stops" } else { "this command and those after it in its list are skipped" }
    }

    /// Reports a failure that depends on more than the input, such as the node's disks.
    pub fn may_fail<'f>(&self, origin: &Origin, problem: &str, findings: &'f mut Findings) -> &'f mut Finding {
        let message = format!("{problem}, so {}", self.consequence());
        findings.add(Code::CommandMayFail, origin, message).stops_output(false)
    }

    /// Reports a failure that follows from the input, by a rule that was read from the source.
    pub fn likely_fails<'f>(&self, origin: &Origin, problem: &str, findings: &'f mut Findings) -> &'f mut Finding {
        self.may_fail(origin, problem, findings).stops_output(!self.target.release().is_past(Version::NEWEST))
    }

    pub fn fails<'f>(&self, origin: &Origin, problem: &str, findings: &'f mut Findings) -> &'f mut Finding {
        if self.is_essential && !self.target.release().is_past(Version::NEWEST) {
            findings.add(Code::CommandFails, origin, format!("{problem}, so {}", self.consequence()))
        } else {
            self.likely_fails(origin, problem, findings)
        }
    }
}
