//! Writes a review for a pull request. All that comes from the files is inside code fences, where it can form no link,
//! mention or markup.

use super::{findings, groups, lines, listed, remarks, summary};
use crate::base::counted;
use crate::commands::diff::Review;
use crate::commands::diff::difference::Verdict;

/// GitHub takes 65,536 characters in a comment, and 1 MiB in a job's summary.
const BYTES: usize = 60_000;
/// What one block may take of that, and one of its lines.
const BLOCK_BYTES: usize = 10_000;
const LINE_BYTES: usize = 400;

pub fn markdown(review: &Review) -> String {
    let new_findings = findings(review);
    let of_findings =
        (!new_findings.is_empty()).then(|| format!("\n**New findings**\n\n{}", fenced("text", &new_findings)));
    let mut groups: Vec<_> = groups(review).collect();
    // If the end is cut off, what matters most is still there.
    groups.sort_by_key(|(difference, _)| (!difference.replaces_nodes(), difference.verdict == Verdict::Added));
    let of_members = groups.into_iter().map(|(difference, names)| {
        let details = [format!("@@ {} @@", listed(&names))].into_iter().chain(lines::details(difference));
        format!(
            "\n**{}: {}**\n\n{}",
            counted(names.len(), "member"),
            lines::headline(difference),
            fenced("diff", &Vec::from_iter(details))
        )
    });
    let of_remarks: String =
        remarks(review).into_iter().map(|(remark, keys)| format!("\n{remark}\n{}", fenced("text", &keys))).collect();
    let (mut text, mut left_out) = (format!("**{}**\n", summary(review)), 0);
    for block in of_findings.into_iter().chain(of_members) {
        if left_out == 0 && text.len() + block.len() + of_remarks.len() <= BYTES {
            text.push_str(&block);
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        text += &format!(
            "\nThis leaves out {}. `bootdata diff` shows all of them as text.\n",
            counted(left_out, "more change")
        );
    }
    text + &of_remarks
}

fn fenced(language: &str, lines: &[String]) -> String {
    let (mut shown, mut size) = (Vec::new(), 0);
    for line in lines {
        let end = line.floor_char_boundary(LINE_BYTES);
        size += end;
        if size > BLOCK_BYTES {
            shown.push(format!("  … and {}", counted(lines.len() - shown.len(), "more line")));
            break;
        }
        shown.push(format!("{}{}", &line[..end], if end < line.len() { "…" } else { "" }));
    }
    let longest_run = shown.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
    if shown.is_empty() { String::new() } else { format!("{fence}{language}\n{}\n{fence}\n", shown.join("\n")) }
}
