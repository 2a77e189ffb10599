//! Talks to secret stores: all calls concurrently, under one deadline.

#[cfg(feature = "secretsmanager")]
mod aws;
#[cfg(feature = "secretsmanager")]
mod aws_retries;
#[cfg(any(feature = "secretsmanager", feature = "kubernetes"))]
mod bounded;
#[cfg(any(feature = "secretsmanager", feature = "kubernetes"))]
mod calls;
mod clients;
mod document;
mod failure;
#[cfg(feature = "kubernetes")]
mod kubernetes;
#[cfg(feature = "secretsmanager")]
mod secrets_manager;
#[cfg(feature = "ssm")]
mod ssm;
mod throttling;
#[cfg(feature = "vault")]
mod vault;

use std::ops::RangeInclusive;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures_util::stream::{self, StreamExt};

use self::clients::Clients;
pub use self::document::{Content, Document, EncryptionKey, Inspection};
pub use self::failure::{Failure, Fetched};
#[cfg(feature = "controller")]
pub use self::kubernetes::bounded_client;
use self::throttling::ThrottleCount;
use crate::base::limits::CALLS_AT_ONCE;
use crate::model::source::StoreAddress;
use crate::report::Code;

/// When a group of calls must have ended.
#[derive(Clone, Copy)]
pub struct Deadline {
    at: Instant,
    timeout: Duration,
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

    /// Starts the clock for a group of calls.
    pub fn start(&self) -> Deadline {
        Deadline { at: Instant::now() + self.deadline, timeout: self.deadline }
    }

    /// The AWS region that the environment or the profile names. No network is used to find it.
    pub fn configured_region(&self) -> Option<String> {
        let variable = |name| std::env::var(name).ok().filter(|region| !region.is_empty());
        let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
        #[cfg(feature = "secretsmanager")]
        let region = region.or_else(|| aws::region_of_profile(self.profile.as_deref()));
        region
    }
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
pub fn run_concurrently<J: Send + 'static, R: Send + 'static>(
    jobs: Vec<(StoreAddress, J)>,
    options: &StoreOptions,
    deadline: Deadline,
    work: impl AsyncFn(&Clients, &StoreAddress, &J) -> Result<R, Failure> + Send + 'static,
) -> Vec<Result<R, Failure>> {
    let throttled: Arc<[ThrottleCount]> = jobs.iter().map(|_| ThrottleCount::default()).collect();
    let (options, counts) = (options.clone(), Arc::clone(&throttled));
    let mut results: Vec<Option<Result<R, Failure>>> = jobs.iter().map(|_| None).collect();
    let (sender, receiver) = mpsc::channel();
    let run = move || {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
            return;
        };
        let clients = Clients::new(options, jobs.iter().map(|(stored, _)| stored));
        let one = async |(index, (stored, job)): (usize, &(StoreAddress, J))| {
            sender.send((index, counts[index].during(work(&clients, stored, job)).await))
        };
        let all = stream::iter(jobs.iter().enumerate()).map(one).buffer_unordered(CALLS_AT_ONCE).count();
        runtime.block_on(async { tokio::time::timeout_at(deadline.at.into(), all).await.is_ok() });
        runtime.shutdown_background();
    };
    if !results.is_empty() && std::thread::Builder::new().spawn(run).is_ok() {
        let answers =
            std::iter::from_fn(|| receiver.recv_timeout(deadline.at.saturating_duration_since(Instant::now())).ok());
        answers.take(results.len()).for_each(|(index, result)| results[index] = Some(result));
    }
    let any_throttled = throttled.iter().any(|count| count.get() > 0);
    let or_unanswered = |(result, count): (Option<_>, &ThrottleCount)| {
        result.unwrap_or_else(|| Err(unanswered(deadline, count.get(), any_throttled)))
    };
    results.into_iter().zip(throttled.iter()).map(or_unanswered).collect()
}

fn unanswered(deadline: Deadline, times_throttled: u32, any_throttled: bool) -> Failure {
    let late = format!("got no answer within {:?}", deadline.timeout);
    let throttled =
        |problem: String| Failure::new(Code::StoreThrottled, problem, "raise the timeout, or try again later");
    match times_throttled {
        _ if Instant::now() < deadline.at => Failure::new(
            Code::StoreUnreachable,
            "cannot be accessed: the store's client did not start",
            "check that this machine has CA certificates installed",
        ),
        0 if any_throttled => throttled(format!("{late}, during which other requests were throttled")),
        0 => Failure::new(
            Code::StoreUnreachable,
            late,
            "check the network path to the store and to the source of your credentials (VPN, proxy, VPC endpoint), or raise \
             the timeout",
        ),
        1 => throttled(format!("{late}: the store throttled the request")),
        times => throttled(format!("{late}: the store throttled the request {times} times")),
    }
}
