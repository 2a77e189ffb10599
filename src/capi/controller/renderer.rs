//! Has a spec rendered by a child process, and reads for it what it may have.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

use super::child::{CPU_SECONDS, MEMORY_MIB, Reply, Request};
use super::sources::Reader;
use super::status::{Obstacle, Reason};
use crate::base64;
use crate::fields::Fields;

/// The Deployment's memory limit has room for this many.
const CHILDREN: usize = 4;
const MAX_SOURCES: usize = 64;
const MAX_REPLY: u64 = 2 << 20;
/// Far above the limit on CPU time, which comes first unless the machine is starved.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Renderer {
    pub reader: Reader,
    turns: Semaphore,
}

pub struct Data {
    pub bytes: Vec<u8>,
    pub warnings: String,
}

impl Renderer {
    pub fn new(reader: Reader) -> Self {
        Self { reader, turns: Semaphore::new(CHILDREN) }
    }

    pub async fn render(&self, request: &Request, namespace: &str) -> Result<Data, Obstacle> {
        let _turn = self.turns.acquire().await;
        // This names our own program even after its file was replaced.
        let program =
            Some(PathBuf::from("/proc/self/exe")).filter(|it| it.exists()).or_else(|| std::env::current_exe().ok());
        let mut command = Command::new(program.unwrap_or_default());
        command.args(["capi", "render-for-controller"]).env_clear().current_dir("/").kill_on_drop(true);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child =
            child.map_err(|error| Obstacle::new(Reason::CallFailed, format!("cannot start a process: {error}")))?;

        let (mut reply, mut values) = (exchange(&mut child, request).await?, Vec::new());
        if let Reply::Wants(sources) = reply {
            if sources.len() > MAX_SOURCES {
                return Err(Obstacle::new(
                    Reason::SourceForbidden,
                    format!("a spec may name {MAX_SOURCES} Secrets and stored values"),
                ));
            }
            values =
                futures_util::future::try_join_all(sources.iter().map(|source| self.reader.read(source, namespace)))
                    .await?;
            reply = exchange(&mut child, &values.iter().map(base64::encode).collect::<Vec<_>>()).await?;
        }
        match reply {
            Reply::Rendered(data, warnings) => {
                Ok(Data { bytes: base64::decode(&data).ok_or_else(too_costly)?, warnings: masked(warnings, &values) })
            }
            Reply::Refused { errors, is_forbidden } => Err(Obstacle::new(
                if is_forbidden { Reason::SourceForbidden } else { Reason::InvalidSpec },
                masked(errors, &values),
            )),
            Reply::Wants(_) => Err(too_costly()),
        }
    }
}

fn too_costly() -> Obstacle {
    let message = format!(
        "the spec was stopped, since it may take {CPU_SECONDS} seconds of CPU time and {MEMORY_MIB} MiB of memory"
    );
    Obstacle::new(Reason::TemplateTooCostly, message)
}

async fn exchange(child: &mut Child, message: &(impl Serialize + Sync)) -> Result<Reply, Obstacle> {
    let both_ways = async {
        child.stdin.as_mut()?.write_all(format!("{}\n", serde_json::to_string(message).ok()?).as_bytes()).await.ok()?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut()?.take(MAX_REPLY)).read_line(&mut line).await.ok()?;
        serde_json::from_str(&line).ok()
    };
    tokio::time::timeout(PATIENCE, both_ways).await.ok().flatten().ok_or_else(too_costly)
}

/// A spec can call any value public, and so have a finding quote it. Conditions are read by more people than Secrets are.
fn masked(mut message: String, values: &[Vec<u8>]) -> String {
    for value in
        values.iter().filter_map(|bytes| str::from_utf8(bytes).ok()).filter(|_| !message.is_empty()).collect::<Vec<_>>()
    {
        let fields = Fields::parse(value).ok();
        let texts = fields.iter().flat_map(|fields| fields.names().filter_map(|name| fields.text(name)));
        for text in texts.chain([value]).map(str::trim).filter(|text| text.len() > 3) {
            message = message.replace(text, "***").replace(&base64::encode(text), "***");
        }
    }
    message
}
