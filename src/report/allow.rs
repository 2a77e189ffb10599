//! What `--allow` and the spec's `allow` accept.

use std::str::FromStr;

use super::{Code, CodeClass, Finding, Severity};

/// The errors of these codes have nothing to do with their warnings.
const WITH_UNRELATED_ERRORS: [Code; 4] = [Code::BootFetch, Code::NoEffect, Code::NoSettings, Code::OwnRoutes];

/// `CODE` or `CODE:KEY`, either after `error:`, or `settings.…` for one setting that the model does not have.
#[derive(Clone, Debug)]
pub struct Allowance {
    code: Code,
    key: Option<String>,
    names_errors: bool,
}

/// What is allowed among the findings of one run.
pub(super) struct Allowed<'a>(Vec<(&'a Allowance, Severity)>);

impl<'a> Allowed<'a> {
    /// An allowance that may have been given for a warning accepts no error, unless it says `error:`.
    pub fn among(found: &[Finding], allowances: &'a [Allowance]) -> Self {
        let highest_severity = |allowance: &Allowance| {
            let is_for_warning = WITH_UNRELATED_ERRORS.contains(&allowance.code)
                || found.iter().any(|finding| finding.severity == Severity::Warning && allowance.names(finding));
            if is_for_warning && !allowance.names_errors { Severity::Warning } else { Severity::Error }
        };
        Self(allowances.iter().map(|allowance| (allowance, highest_severity(allowance))).collect())
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.0.iter().any(|(allowance, highest)| finding.severity <= *highest && allowance.names(finding))
    }
}

impl Allowance {
    pub(super) fn names(&self, finding: &Finding) -> bool {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let found = finding.key.as_str();
        // An unknown group is reported once, so naming a key in it must cover the group.
        let names_key =
            |key: &String| is_within(found, key) || (self.code == Code::UnknownSetting && is_within(key, found));
        self.code == finding.code && self.key.as_ref().is_none_or(names_key)
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with("settings.") {
            return Ok(Self { code: Code::UnknownSetting, key: Some(text.to_owned()), names_errors: true });
        }
        let (text, names_errors) = text.strip_prefix("error:").map_or((text, false), |rest| (rest, true));
        let (name, key) = match text.split_once(':') {
            Some((name, key)) => (name, Some(key.to_owned())),
            None => (text, None),
        };
        let code: Code = name.parse()?;
        if code.class() != CodeClass::Allowable {
            return Err(format!("`{name}` cannot be allowed, since there would be no complete output"));
        }
        Ok(Self { code, key, names_errors })
    }
}
