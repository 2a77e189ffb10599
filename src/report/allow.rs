//! What the user accepts. It is applied after all checks have run, so it never changes what they find.

use std::str::FromStr;

use super::{Code, CodeClass, Finding, Severity, comments};
use crate::base::pattern;

/// The codes of a key that bootdata does not know, all of which `settings.KEY` accepts.
const UNKNOWN_KEY_CODES: [Code; 3] = [Code::UnknownSetting, Code::UnconfirmedSetting, Code::IgnoredKey];

/// One value of `--allow`.
#[derive(Clone, Debug)]
pub enum Allowance {
    /// `CODE`, or `CODE:KEY`.
    Code(Code, Option<String>),
    /// `settings.KEY`.
    Setting(String),
    /// `policy:cis-NUMBER`. A built-in policy has no file in which an exception could stand.
    Control(String),
}

/// Decides which findings are shown, and which of them fail the run.
#[derive(Clone, Default)]
pub struct Acceptance {
    pub allowances: Vec<Allowance>,
    /// Whether warnings fail the run.
    pub strict: bool,
    /// Whether a warning of certain harm is an error, as it is for a spec.
    pub refuses_certain_harm: bool,
}

impl Acceptance {
    /// The finding as it is reported, unless it is accepted.
    pub(super) fn judge(&self, mut finding: Finding) -> Option<Finding> {
        if self.refuses_certain_harm && finding.stops_output && finding.severity == Severity::Warning {
            (finding.code, finding.severity) = (finding.code.when_certain(), Severity::Error);
        }
        finding.is_strict = self.strict;
        (!self.allows(&finding) && !comments::allow(&finding)).then_some(finding)
    }

    pub fn allows(&self, finding: &Finding) -> bool {
        self.allowances.iter().any(|allowance| allowance.covers(finding))
    }
}

impl Allowance {
    /// Parses a value of `--allow`, which unlike a spec or a comment may name a control of a built-in policy.
    pub fn of_option(text: &str) -> Result<Self, String> {
        match text.strip_prefix("policy:").filter(|rule| pattern(r"^cis-[\d.]+$").is_match(rule)) {
            Some(rule) => Ok(Self::Control(rule.to_owned())),
            None => text.parse(),
        }
    }

    pub(super) fn covers(&self, finding: &Finding) -> bool {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let is_unknown_key = UNKNOWN_KEY_CODES.contains(&finding.code);
        // An unknown group is reported once, so naming a key in it must cover the group.
        let has_key = |key: &str| is_within(&finding.key, key) || (is_unknown_key && is_within(key, &finding.key));
        match self {
            Self::Code(code, key) => *code == finding.code && key.as_deref().is_none_or(has_key),
            Self::Setting(key) => is_unknown_key && has_key(key),
            Self::Control(id) => finding.rule() == Some(id),
        }
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with("settings.") {
            return Ok(Self::Setting(text.to_owned()));
        }
        let (name, key) = match text.split_once(':') {
            Some(("error", _)) => {
                return Err(
                    "errors have codes of their own, so leave `error:` out and give the code that the finding shows"
                        .to_owned(),
                );
            }
            Some((name, key)) => (name, Some(key.to_owned())),
            None => (text, None),
        };
        let code: Code = name.parse()?;
        match code.class() {
            CodeClass::Allowable => Ok(Self::Code(code, key)),
            CodeClass::OfPolicy => Err(format!(
                "`{name}` cannot be allowed here; an exception stands in the rule's `paths` or `members`, and one from \
                 a CIS control in `.bootdata.toml`, as `policy:cis-NUMBER`"
            )),
            CodeClass::Blocking | CodeClass::Outside => {
                Err(format!("`{name}` cannot be allowed, since there would be no complete output"))
            }
        }
    }
}
