//! Opens the specs and the fleet of a command that writes or stores their output.

use super::shared::Style;
use super::{CommandError, report_to_stderr};
use crate::load::Input;
use crate::pipeline::members::{self, Member};
use crate::request::Request;

/// Returns every member, selected or not.
pub fn open(inputs: &[Input], request: &Request, style: Style) -> Result<Vec<Member>, CommandError> {
    let members =
        members::members(inputs, request).or_else(|report| report_to_stderr(&report, style).map(|()| Vec::new()))?;
    if inputs.len() > 1 && is_fleet(&members) {
        return Err(CommandError::Usage("a fleet must be the only file of a command".to_owned()));
    }
    members::check_selection(members.iter().filter_map(|it| Some(&**it.name()?)), &request.only)
        .map_err(CommandError::Usage)?;
    Ok(members)
}

pub fn is_fleet(members: &[Member]) -> bool {
    members.iter().any(|member| member.in_fleet.is_some())
}
