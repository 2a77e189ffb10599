//! Decrypts a file by running `sops`. The command line is fixed, so a spec cannot make it run anything else.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::Fetched;
use crate::base::limits::FILE_BYTES;
use crate::base::{charset, read_file, reason, too_large};
use crate::report::{Code, Problem};
use crate::secret::Ciphertext;

/// The exit statuses of `sops`.
const NO_KEY: i32 = 128;
const DAMAGED: [i32; 4] = [24, 25, 51, 52];

pub async fn decrypt(path: &Path) -> Fetched {
    let unreadable = |reason: String| {
        let hint = "a path starts from the folder of the spec that holds it, or that uses its variable";
        Problem::new(Code::SourceNotFound, format!("cannot be read: {reason}"), hint)
    };
    // An absolute path cannot be taken for a flag.
    let path = std::path::absolute(path).map_err(|error| unreadable(reason(&error)))?;
    let metadata = path.metadata().map_err(|error| unreadable(reason(&error)))?;
    if !metadata.is_file() {
        return Err(unreadable("it is not a regular file".to_owned()));
    } else if metadata.len() > FILE_BYTES as u64 {
        return Err(unreadable(reason(&too_large())));
    }

    let mut command = Command::new("sops");
    command.arg("--decrypt");
    if [".env", ".ini"].iter().any(|ending| path.to_string_lossy().ends_with(ending)) {
        command.args(["--output-type", "json"]);
    }
    // Its messages may quote the file, so they are not read.
    command.arg(&path).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let output = async { command.spawn()?.wait_with_output().await }.await.map_err(|error| {
        let problem = match error.kind() {
            ErrorKind::NotFound => "is not on the `PATH`".to_owned(),
            _ => format!("cannot be run: {}", reason(&error)),
        };
        Problem::new(Code::MissingProgram, format!("needs the program `sops`, which {problem}"), "install SOPS 3")
    })?;
    match output.status.code() {
        Some(0) => Ok(output.stdout.into()),
        Some(NO_KEY) => Err(Problem::new(
            Code::NoCredentials,
            "cannot be decrypted: `sops` has no key for it",
            "set `SOPS_AGE_KEY_FILE`, or log in to the key's service; `sops --decrypt` on the file lists the keys",
        )),
        Some(status) if DAMAGED.contains(&status) => Err(Problem::new(
            Code::SourceContent,
            "cannot be decrypted: it was changed after it was encrypted",
            "restore it, and edit it only through `sops`",
        )),
        _ => Err(read_file(&path).map_or_else(|error| unreadable(reason(&error)), |bytes| not_decrypted(&bytes))),
    }
}

/// `sops` has one exit status for a plain file and for several other faults.
fn not_decrypted(content: &[u8]) -> Problem {
    let text = charset::decode(content).map(|(text, _)| text).unwrap_or_default();
    let (message, hint) = match Ciphertext::by_signature(content) {
        _ if Ciphertext::has_sops_value(&text) => (
            "cannot be decrypted: `sops` cannot parse it".to_owned(),
            "`sops` takes the format from the end of the name, such as `.yaml`; run `sops --decrypt` on it for the cause",
        ),
        Some(other) => (format!("is not a SOPS file: it is {}", other.description), other.hint),
        None => ("is not encrypted with SOPS".to_owned(), "encrypt it, or name it without `sops://`"),
    };
    Problem::new(Code::SourceContent, message, hint)
}
