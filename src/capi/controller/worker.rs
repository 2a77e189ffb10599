//! The controller's end of a [child](super::child) process.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::child::{CPU_SECONDS, MEMORY_MIB, RETIRE_AFTER_SECONDS, Reply};
use super::status::{NotReady, Reason};

const MAX_REPLY: u64 = 2 << 20;
/// Far above the limit on CPU time, which comes first unless the machine is starved.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The process is killed when this is dropped.
pub struct RenderProcess {
    pub namespace: String,
    process: Child,
    /// The wall-clock time that it has worked, which is no less than its CPU time.
    worked: Duration,
}

impl RenderProcess {
    pub fn start(namespace: &str) -> Result<Self, NotReady> {
        // This names our own program even after its file was replaced.
        let program =
            Some(PathBuf::from("/proc/self/exe")).filter(|it| it.exists()).or_else(|| std::env::current_exe().ok());
        let mut command = Command::new(program.unwrap_or_default());
        command.args(["capi", "render-for-controller"]).env_clear().current_dir("/").kill_on_drop(true);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let process =
            process.map_err(|error| NotReady::new(Reason::CallFailed, format!("cannot start a process: {error}")))?;
        Ok(Self { namespace: namespace.to_owned(), process, worked: Duration::ZERO })
    }

    pub fn is_reusable(&mut self) -> bool {
        self.worked.as_secs() < RETIRE_AFTER_SECONDS && matches!(self.process.try_wait(), Ok(None))
    }

    pub async fn exchange(&mut self, message: &(impl Serialize + Sync)) -> Result<Reply, NotReady> {
        let (process, start) = (&mut self.process, Instant::now());
        let both_ways = async {
            let mut line = format!("{}\n", serde_json::to_string(message).ok()?);
            process.stdin.as_mut()?.write_all(line.as_bytes()).await.ok()?;
            line.clear();
            BufReader::new(process.stdout.as_mut()?.take(MAX_REPLY)).read_line(&mut line).await.ok()?;
            serde_json::from_str(&line).ok()
        };
        let reply = tokio::time::timeout(TIMEOUT, both_ways).await;
        self.worked += start.elapsed();
        reply.ok().flatten().ok_or_else(too_costly)
    }
}

pub fn too_costly() -> NotReady {
    let message = format!(
        "the spec was stopped, since it may take {CPU_SECONDS} seconds of CPU time and {MEMORY_MIB} MiB of memory"
    );
    NotReady::new(Reason::TemplateTooCostly, message)
}
