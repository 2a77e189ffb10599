//! Reads any number of files from one git process, with their filters and line ends applied.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use crate::base::limits::FILE_BYTES;
use crate::base::{git, read_bounded, reason};

pub struct BlobReader {
    root: PathBuf,
    commit: String,
    /// It starts with the first file that is read, and is the message once git has failed.
    process: Mutex<Option<Result<Process, String>>>,
}

struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
    /// With a file for its messages, git never waits for us to read them.
    messages: File,
}

impl BlobReader {
    pub fn new(root: &Path, commit: &str) -> Self {
        Self { root: root.to_owned(), commit: commit.to_owned(), process: Mutex::new(None) }
    }

    /// A file over the limit is cut off a little after it. An error is git's own message.
    pub fn read(&self, id: &str, path: &str) -> Result<Vec<u8>, String> {
        let mut state = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        let started = state.get_or_insert_with(|| self.start().map_err(|error| cannot_run(&error)));
        let process = started.as_mut().map_err(|message| message.clone())?;
        let answer =
            process.ask(id, path, &self.commit).map_err(|_| format!("`{path}` cannot be read: {}", process.stop()));
        answer.inspect_err(|message| *started = Err(message.clone()))
    }

    fn start(&self) -> io::Result<Process> {
        let (mut git, messages) = (git::command(&self.root), tempfile::tempfile()?);
        git.args(["cat-file", "--batch", "--filters"]).env("GIT_ATTR_SOURCE", &self.commit);
        let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(messages.try_clone()?).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Process { child, output, messages })
    }
}

impl Process {
    /// git states the size that a file has before its filters. So each question is followed by one about an object that
    /// does not exist, whose answer marks the end. No file can hold that answer, since it has the id of the commit.
    fn ask(&mut self, id: &str, path: &str, commit: &str) -> io::Result<Vec<u8>> {
        const CHUNK: u64 = 64 << 10;
        let input = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{id} {}\nend-{commit}-end x\n", path.replace('\n', " ")).as_bytes())?;
        let (end, mut header) = (format!("end-{commit}-end missing\n"), String::new());
        self.output.read_line(&mut header)?;
        if !header.contains(" blob ") {
            return Err(io::ErrorKind::NotFound.into());
        }
        let (mut content, mut line) = (Vec::new(), Vec::new());
        while line != end.as_bytes() {
            if content.len() <= FILE_BYTES + 1 {
                content.extend_from_slice(&line);
            }
            line.clear();
            if self.output.by_ref().take(CHUNK).read_until(b'\n', &mut line)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        // git puts a line end after each file.
        content.pop();
        Ok(content)
    }

    /// Returns what git has said.
    fn stop(&mut self) -> String {
        drop(self.child.stdin.take());
        let _ = io::copy(&mut self.output, &mut io::sink()).and_then(|_| self.child.wait());
        match self.messages.rewind().and_then(|()| read_bounded(&self.messages)).unwrap_or_default() {
            messages if messages.is_empty() => "git does not have its content".to_owned(),
            messages => failure(&messages),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn cannot_run(error: &io::Error) -> String {
    format!("`--base` needs git, which cannot be run: {}", reason(error))
}

/// git's own message, on one line. A remote's address may have a login in it.
pub fn failure(messages: &[u8]) -> String {
    let words: Vec<String> =
        String::from_utf8_lossy(messages).split_whitespace().map(crate::secret::without_login).collect();
    format!("git says: {}", words.join(" "))
}
