//! `bootdata terraform`: the protocol of Terraform's `external` data source.

mod query;
mod remarks;

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc;
use std::time::Duration;

use self::query::Query;
use super::{Failure, to_stderr, to_stdout};
use crate::base::base64;
use crate::base::digest::sha256;
use crate::commands::render::render;
use crate::load::input::{read_bounded, reason};
use crate::report::{Report, Severity, machine};
use crate::stores::StoreOptions;

/// Time for all that is not a store, so that a store's own, better message comes first.
const GRACE: Duration = Duration::from_secs(2);

pub fn run() -> Result<(), Failure> {
    let text = within(StoreOptions::default().deadline, || read_bounded(io::stdin().lock()))?;
    let text = text.map_err(|error| Failure::Call(format!("cannot read the query: {}", reason(&error))))?;
    let query = Query::parse(&text).map_err(Failure::Call)?;
    match within(query.options.stores.deadline + GRACE, move || answer(&query))? {
        Ok(result) => to_stdout(format!("{}\n", serde_json::json!(result)).as_bytes()),
        Err(report) => {
            to_stderr(&format!("{}\n", machine::short(&report, |severity| severity > Severity::Note)));
            Failure::unless_passed(&report)
        }
    }
}

/// Terraform sets no time limit, and shows nothing while it waits.
fn within<T: Send + 'static>(deadline: Duration, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    const STACK_AS_MAIN_THREADS: usize = 8 << 20;
    let (sender, receiver) = mpsc::channel();
    let spawned =
        std::thread::Builder::new().stack_size(STACK_AS_MAIN_THREADS).spawn(move || sender.send(work()).is_ok());
    spawned.ok().and_then(|_| receiver.recv_timeout(deadline).ok()).ok_or_else(|| {
        Failure::Outside(Some(format!("no result within {deadline:?}; if the spec needs longer, raise `timeout`")))
    })
}

fn answer(query: &Query) -> Result<BTreeMap<&'static str, String>, Report> {
    let (rendered, encoding) = (render(&query.spec, &query.options)?, query.options.encoding);
    let as_text = || String::from_utf8_lossy(rendered.bytes());
    let payload =
        if encoding.base64 { base64::decode(&as_text()).unwrap_or_default() } else { rendered.bytes().to_vec() };
    // Terraform's strings cannot hold gzip.
    let user_data = if encoding.gzip { base64::encode(&payload) } else { as_text().into_owned() };
    let mut report = rendered.report().clone();
    report.append(remarks::on(query, &rendered, &user_data));
    if !report.passed() {
        return Err(report);
    }
    let mut result = BTreeMap::from([
        ("user_data", user_data),
        ("user_data_base64", base64::encode(&payload)),
        ("sha256", sha256(&payload)),
        ("bytes", payload.len().to_string()),
        ("warnings", machine::short(&report, |severity| severity == Severity::Warning)),
        ("notes", machine::short(&report, |severity| severity == Severity::Note)),
    ]);
    if let Some(store) = &rendered.boot {
        result
            .extend([("boot_store", store.to_string()), ("iam_policy", store.iam_policy(None, &query.options.stores))]);
    }
    Ok(result)
}
