//! Words for a POSIX shell.

/// `text` as one word. No argument can hold a NUL, so that is the only character that is lost.
pub fn shell_word(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}
