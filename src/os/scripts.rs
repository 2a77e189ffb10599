//! What bootdata looks for in a user's scripts, on any OS.

use crate::base::pattern;

/// Completes the sentence "this …". Commands that a shell is given directly have no `#!` line.
pub fn fault(content: &str, is_run_by_shell: bool) -> Option<&'static str> {
    if content.starts_with("\u{FEFF}#!") {
        Some("is a script with a byte-order mark before its `#!`")
    } else if (is_run_by_shell || content.starts_with("#!")) && has_windows_line_ends(content) {
        Some("is a script with Windows line ends, which no shell on the node runs")
    } else {
        None
    }
}

/// Those of a certificate or a key that is put into a script do no harm, since no shell reads them.
fn has_windows_line_ends(script: &str) -> bool {
    let pem = r"-----BEGIN [A-Z ]+-----[\sA-Za-z0-9+/=]+-----END [A-Z ]+-----\s*";
    script.contains("\r\n") && pattern(pem).replace_all(script, "").contains("\r\n")
}

/// The commands that run `kubeadm join` or `init`, each on one line. Those print the proxy's URL to standard error.
pub fn kubeadm_commands(script: &str) -> Vec<String> {
    if !script.contains("kubeadm") {
        return Vec::new();
    }
    let command = pattern(r"\bkubeadm\s+(\S+\s+)*?(join|init)\b");
    script.replace("\\\n", " ").lines().filter(|line| command.is_match(line)).map(str::to_owned).collect()
}

/// Whether a command sends its standard error to a file or a pipe.
pub fn redirects_errors(command: &str) -> bool {
    !command.contains("/dev/null") && pattern(r"2>[^&]|&>|\|&|>.*2>&1|2>&1\s*\|").is_match(command)
}

/// Whether a unit or an environment file sets one of the proxy's variables.
pub fn sets_proxy(text: &str) -> bool {
    pattern(r"(?im)^[^#\n]*\b(https?|no)_proxy=").is_match(text)
}
