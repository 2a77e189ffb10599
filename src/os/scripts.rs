//! Faults that keep a script from running on any OS.

/// Completes the sentence "this …". Commands that a shell is given directly have no `#!` line.
pub fn fault(content: &str, is_run_by_shell: bool) -> Option<&'static str> {
    if content.starts_with("\u{FEFF}#!") {
        Some("is a script with a byte-order mark before its `#!`")
    } else if (is_run_by_shell || content.starts_with("#!")) && content.contains("\r\n") {
        Some("is a script with Windows line ends, which no shell on the node runs")
    } else {
        None
    }
}
