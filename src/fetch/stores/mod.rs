//! Talks to secret stores: all calls side by side, under one deadline.

#[cfg(feature = "secretsmanager")]
mod aws;
#[cfg(any(feature = "secretsmanager", feature = "kubernetes"))]
mod bounded;
#[cfg(any(feature = "secretsmanager", feature = "kubernetes"))]
mod calls;
mod clients;
#[cfg(feature = "kubernetes")]
mod kubernetes;
#[cfg(feature = "secretsmanager")]
mod secrets_manager;
#[cfg(feature = "ssm")]
mod ssm;
#[cfg(feature = "vault")]
mod vault;

use std::ops::RangeInclusive;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use futures_util::stream::{self, StreamExt};

pub use self::clients::Clients;
#[cfg(feature = "controller")]
pub use self::kubernetes::bounded_client;
use super::Failure;
use crate::limits::CALLS_AT_ONCE;
use crate::report::Code;
use crate::source::Stored;

/// What a store holds at the address of a boot document.
pub struct Document {
    /// `None` for a secret that was made with no value.
    pub content: Option<Vec<u8>>,
    /// The spec that published it, if bootdata did.
    pub owner: Option<String>,
    pub arn: String,
}

/// How the stores are reached.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "secretsmanager"), expect(dead_code))]
pub struct StoreOptions {
    pub region: Option<String>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    /// For all calls together, logging in included.
    pub deadline: Duration,
}

impl StoreOptions {
    /// The deadlines that a user may ask for.
    pub const DEADLINE_SECONDS: RangeInclusive<u64> = 1..=3600;
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { region: None, profile: None, role_arn: None, deadline: Duration::from_secs(20) }
    }
}

/// Runs `work` for every job, and gives the results in their order.
///
/// The calls run on a thread of their own: a caller of the library may be inside a runtime already,
/// and a credential helper can block that thread past any timer.
pub fn side_by_side<J: Send + 'static, R: Send + 'static>(
    jobs: Vec<(Stored, J)>,
    options: &StoreOptions,
    work: impl AsyncFn(&Clients, &Stored, &J) -> Result<R, Failure> + Send + 'static,
) -> Vec<Result<R, Failure>> {
    let (patience, options) = (options.deadline, options.clone());
    let deadline = Instant::now() + patience;
    let mut results: Vec<Option<Result<R, Failure>>> = jobs.iter().map(|_| None).collect();
    let (sender, receiver) = mpsc::channel();
    let run = move || {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
            return;
        };
        let clients = Clients::new(options, jobs.iter().map(|(stored, _)| stored));
        let one = async |(index, (stored, job)): (usize, &(Stored, J))| {
            sender.send((index, work(&clients, stored, job).await))
        };
        let all = stream::iter(jobs.iter().enumerate()).map(one).buffer_unordered(CALLS_AT_ONCE).count();
        runtime.block_on(async { tokio::time::timeout_at(deadline.into(), all).await.is_ok() });
        runtime.shutdown_background();
    };
    if !results.is_empty() && std::thread::Builder::new().spawn(run).is_ok() {
        let answers =
            std::iter::from_fn(|| receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
        answers.take(results.len()).for_each(|(index, result)| results[index] = Some(result));
    }
    let unanswered = || match Instant::now() >= deadline {
        true => Failure::new(
            Code::StoreUnreachable,
            format!("got no answer within {patience:?}"),
            "check the route to the store and to the source of your credentials (VPN, proxy, VPC endpoint), or raise \
             the timeout",
        ),
        false => Failure::new(
            Code::StoreUnreachable,
            "is out of reach: the store's client did not start",
            "check that this machine has CA certificates installed",
        ),
    };
    results.into_iter().map(|result| result.unwrap_or_else(|| Err(unanswered()))).collect()
}
