//! Applies `--only` to both sides.

use indexmap::IndexSet;

use super::side::{Part, Side};
use super::sides::SideError;
use crate::base::selector;
use crate::discover::HostFormat;
use crate::pipeline::members::check_selection;

/// Keeps the parts that `patterns` select by name, by file or by place. A fleet has selected its members already.
pub fn select(old: &mut Side, new: &mut Side, patterns: &[String], are_two_paths: bool) -> Result<(), SideError> {
    let labels = |part: &Part| {
        let file = part.origin.file_name();
        [part.name.as_deref().unwrap_or(file).to_owned(), file.to_owned(), format!("{file}:{}", part.line)]
    };
    for side in [&mut *old, &mut *new].into_iter().filter(|side| side.has_no_user_data()) {
        side.parts.retain(|part| part.is_related);
    }
    if patterns.is_empty() {
        return Ok(());
    }
    let in_files = old.parts.iter().chain(&new.parts).filter(|part| part.host != HostFormat::Fleet);
    let names: Vec<String> = in_files.clone().map(|part| labels(part)[0].clone()).collect();
    let is_place = |pattern: &&String| in_files.clone().any(|part| labels(part)[1..].contains(pattern));
    let of_names: Vec<String> = patterns.iter().filter(|pattern| !is_place(pattern)).cloned().collect();
    let all_names = IndexSet::<_>::from_iter(names.iter().chain(&old.fleet_members).chain(&new.fleet_members));
    check_selection(all_names.into_iter().map(String::as_str), &of_names).map_err(SideError::Usage)?;
    // A line selects a document on both sides, although it may have moved.
    let at_lines: Vec<[String; 3]> = in_files.map(labels).filter(|labels| patterns.contains(&labels[2])).collect();
    let is_selected = selector(patterns);
    for side in [old, new] {
        // The patterns may be for the other side.
        if side.parts.len() > 1 || !are_two_paths || side.is_folder() {
            side.parts.retain(|part| {
                let [name, file, _] = labels(part);
                is_selected(&name)
                    || patterns.contains(&file)
                    || at_lines.iter().any(|it| it[0] == name && it[1] == file)
            });
        }
    }
    Ok(())
}
