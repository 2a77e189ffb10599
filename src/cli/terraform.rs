//! `bootdata terraform`: reads a query from standard input, and answers it in time.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use super::{CommandError, to_stderr, to_stdout};
use crate::base::parallel::STACK_AS_MAIN_THREADS;
use crate::base::{read_bounded, reason};
use crate::report::{Severity, machine};
use crate::stores::StoreOptions;
use crate::terraform::{Query, answer};

/// Time for all that is not a store, so that a store's own, better message comes first.
const GRACE: Duration = Duration::from_secs(2);

pub fn run() -> Result<(), CommandError> {
    let text = within(StoreOptions::default().deadline, || read_bounded(io::stdin().lock()))?;
    let text = text.map_err(|error| CommandError::Usage(format!("cannot read the query: {}", reason(&error))))?;
    let query = Query::parse(&text).map_err(CommandError::Usage)?;
    let (query, opened) = within(query.deadline() + GRACE, move || {
        let opened = query.open();
        (query, opened)
    })?;
    let deadline = opened.as_ref().map_or(GRACE, |member| member.options.stores.deadline + GRACE);
    match within(deadline, move || {
        opened.and_then(|member| answer(&query, &member)).map_err(|report| query.masked(report))
    })? {
        Ok(result) => to_stdout(format!("{}\n", serde_json::json!(result)).as_bytes()),
        Err(report) => {
            to_stderr(&format!("{}\n", machine::short(&report, |severity| severity > Severity::Note)));
            CommandError::unless_passed(&report)
        }
    }
}

/// Terraform sets no time limit, and shows nothing while it waits.
fn within<T: Send + 'static>(deadline: Duration, work: impl FnOnce() -> T + Send + 'static) -> Result<T, CommandError> {
    let (sender, receiver) = mpsc::channel();
    let spawned =
        std::thread::Builder::new().stack_size(STACK_AS_MAIN_THREADS).spawn(move || sender.send(work()).is_ok());
    spawned.ok().and_then(|_| receiver.recv_timeout(deadline).ok()).ok_or_else(|| {
        CommandError::External(Some(format!(
            "no result within {deadline:?}; if the spec needs longer, raise `timeout`"
        )))
    })
}
