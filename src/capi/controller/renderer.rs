//! Has a spec rendered by a child process, and reads for it what it may have.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;

use super::child::{RenderRequest, Reply};
use super::sources::TenantSourceReader;
use super::status::{NotReady, Reason};
use super::worker::{RenderProcess, too_costly};
use crate::base::base64;
use crate::base::limits::DEPTH;
use crate::model::fields::{Fields, Spelling};

/// The Deployment's memory limit has room for this many.
const CHILDREN: usize = 4;
const MAX_SOURCES: usize = 64;

pub struct Renderer {
    reader: TenantSourceReader,
    turns: Semaphore,
    /// Starting a process costs several times as much as rendering does.
    idle: Mutex<Vec<RenderProcess>>,
}

pub struct Data {
    pub bytes: Vec<u8>,
    pub warnings: String,
}

impl Renderer {
    pub fn new(reader: TenantSourceReader) -> Self {
        Self { reader, turns: Semaphore::new(CHILDREN), idle: Mutex::default() }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<RenderProcess>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A process serves one namespace only. A new one replaces an idle one, so there are never more than turns.
    fn worker(&self, namespace: &str) -> Result<RenderProcess, NotReady> {
        let mut idle = self.idle();
        idle.retain_mut(RenderProcess::is_reusable);
        match idle.iter().position(|worker| worker.namespace == namespace) {
            Some(position) => Ok(idle.remove(position)),
            None => {
                idle.pop();
                RenderProcess::start(namespace)
            }
        }
    }

    pub async fn render(&self, request: &RenderRequest, namespace: &str) -> Result<Data, NotReady> {
        let _turn = self.turns.acquire().await;
        let mut worker = self.worker(namespace)?;
        let (mut reply, mut values) = (worker.exchange(request).await?, Vec::new());
        while let Reply::Wants(sources) = &reply {
            if sources.is_empty() || values.len() + sources.len() > MAX_SOURCES {
                let message = format!("a spec may name {MAX_SOURCES} Secrets and stored values");
                return Err(NotReady::new(Reason::SourceForbidden, message));
            }
            let fetched =
                futures_util::future::try_join_all(sources.iter().map(|source| self.reader.read(source, namespace)))
                    .await?;
            reply = worker.exchange(&fetched.iter().map(base64::encode).collect::<Vec<_>>()).await?;
            values.extend(fetched);
        }
        self.idle().push(worker);
        match reply {
            Reply::Rendered(data, warnings) => {
                Ok(Data { bytes: base64::decode(&data).ok_or_else(too_costly)?, warnings: masked(warnings, &values) })
            }
            Reply::Refused(reason, errors) => Err(NotReady::new(reason, masked(errors, &values))),
            Reply::Wants(_) => Err(too_costly()),
        }
    }
}

/// Some places take any value for public, such as that of a certificate, and a finding may quote it.
fn masked(message: String, values: &[Vec<u8>]) -> String {
    if message.is_empty() {
        return message;
    }
    values.iter().filter_map(|bytes| str::from_utf8(bytes).ok()).fold(message, |message, value| {
        let fields = Fields::parse(value, Spelling::Kept).ok();
        mask(fields.iter().fold(message, |message, fields| mask_fields(message, fields, DEPTH)), value)
    })
}

fn mask_fields(message: String, fields: &Fields, depth: usize) -> String {
    fields.names().fold(message, |message, name| {
        let message = mask(message, fields.text(name).unwrap_or_default());
        match fields.open(name) {
            Ok(inner) if depth > 0 => mask_fields(message, &inner, depth - 1),
            _ => message,
        }
    })
}

fn mask(message: String, text: &str) -> String {
    let text = text.trim();
    if text.len() > 3 { message.replace(text, "***").replace(&base64::encode(text), "***") } else { message }
}
