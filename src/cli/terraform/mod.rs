//! `bootdata terraform`: the protocol of Terraform's `external` data source.

mod query;

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc;
use std::time::Duration;

use self::query::Query;
use super::{Failure, to_stderr, to_stdout};
use crate::base64;
use crate::deliver::Encoding;
use crate::digest::sha256;
use crate::fetch::StoreOptions;
use crate::input::{read_bounded, reason};
use crate::render::{Rendered, render};
use crate::report::{Severity, machine};

/// Time for all that is not a store, so that a store's own, better message comes first.
const GRACE: Duration = Duration::from_secs(2);

pub fn run() -> Result<(), Failure> {
    let text = within(StoreOptions::default().deadline, || read_bounded(io::stdin().lock()))?;
    let text =
        text.map_err(|error| Failure::Call(format!("cannot read the query: {}", reason(&error))))?;
    let Query { spec, options } = Query::parse(&text).map_err(Failure::Call)?;
    let (encoding, region) = (options.encoding, options.stores.region.clone());
    match within(options.stores.deadline + GRACE, move || render(&spec, &options))? {
        Ok(rendered) => {
            let mut result = result(&rendered, encoding);
            if let Some(store) = &rendered.boot {
                result.extend([
                    ("boot_store", store.to_string()),
                    ("iam_policy", store.iam_policy(None, region.as_deref())),
                ]);
            }
            to_stdout(format!("{}\n", serde_json::json!(result)).as_bytes())
        }
        Err(report) => {
            to_stderr(&format!(
                "{}\n",
                machine::short(&report, |severity| severity > Severity::Note)
            ));
            Failure::unless_passed(&report)
        }
    }
}

/// Terraform sets no time limit, and shows nothing while it waits.
fn within<T: Send + 'static>(
    deadline: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    const STACK_AS_MAIN_THREADS: usize = 8 << 20;
    let (sender, receiver) = mpsc::channel();
    let spawned = std::thread::Builder::new()
        .stack_size(STACK_AS_MAIN_THREADS)
        .spawn(move || sender.send(work()).is_ok());
    spawned.ok().and_then(|_| receiver.recv_timeout(deadline).ok()).ok_or_else(|| {
        Failure::Outside(Some(format!(
            "no result within {deadline:?}; if the spec needs longer, raise `timeout`"
        )))
    })
}

fn result(rendered: &Rendered, encoding: Encoding) -> BTreeMap<&'static str, String> {
    let payload = if encoding.base64 {
        base64::decode(&String::from_utf8_lossy(rendered.bytes())).unwrap_or_default()
    } else {
        rendered.bytes().to_vec()
    };
    let in_base64 = base64::encode(&payload);
    // Terraform's strings cannot hold gzip.
    let user_data = if encoding.base64 || encoding.gzip {
        in_base64.clone()
    } else {
        String::from_utf8_lossy(&payload).into_owned()
    };
    let mut warnings = machine::short(rendered.report(), |severity| severity == Severity::Warning);
    if !unicode_normalization::is_nfc(&user_data) {
        let gap = if warnings.is_empty() { "" } else { "\n" };
        warnings += &format!(
            "{gap}warning[encoding]: Terraform changes this `user_data`, since it normalises Unicode (use `user_data_base64`)"
        );
    }
    BTreeMap::from([
        ("user_data", user_data),
        ("user_data_base64", in_base64),
        ("sha256", sha256(&payload)),
        ("bytes", payload.len().to_string()),
        ("warnings", warnings),
        ("notes", machine::short(rendered.report(), |severity| severity == Severity::Note)),
    ])
}
