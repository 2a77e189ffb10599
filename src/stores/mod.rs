//! Talks to secret stores: all calls concurrently, under one deadline.
#![cfg_attr(
    not(all(feature = "ssm", feature = "vault")),
    allow(dead_code, reason = "each store uses only some helpers")
)]

#[cfg(feature = "secretsmanager")]
mod aws;
#[cfg(feature = "secretsmanager")]
mod aws_retries;
#[cfg(any(feature = "secretsmanager", feature = "kubernetes"))]
mod bounded;
mod calls;
mod clients;
mod document;
mod failure;
#[cfg(feature = "kubernetes")]
mod kubernetes;
#[cfg(feature = "secretsmanager")]
mod secrets_manager;
mod sops;
#[cfg(feature = "ssm")]
mod ssm;
mod store_id;
mod throttling;
#[cfg(feature = "vault")]
mod vault;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures_util::stream::{self, StreamExt};

use self::clients::Clients;
pub use self::document::{EncryptionKey, StoredContent, StoredDocument};
#[cfg(feature = "controller")]
pub use self::kubernetes::bounded_client;
pub use self::store_id::StoreId;
use self::throttling::ThrottleCount;
use crate::base::limits::CALLS_AT_ONCE;
use crate::model::source::StoreAddress;
use crate::report::{Code, Problem};

/// After the deadline, the thread that makes the calls gets this long to end the programs that it started.
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(200);

pub type Fetched = Result<Arc<[u8]>, Problem>;

/// When a group of calls must have ended.
#[derive(Clone, Copy)]
pub struct Deadline {
    at: Instant,
    timeout: Duration,
    on_progress: fn(usize, usize),
}

/// How the stores are reached.
#[derive(Clone, Debug)]
pub struct StoreOptions {
    pub region: Option<String>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    /// The time that all calls together may take, including logging in.
    pub deadline: Duration,
    /// It is told how many calls of how many have ended.
    pub on_progress: fn(usize, usize),
}

/// An address in a store, and who asks for it. Two members of a fleet share a value only if both are the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access {
    pub identity: Identity,
    /// It has the default region filled in.
    pub address: StoreAddress,
}

/// How AWS is logged in to. It is empty for other stores.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    profile: Option<String>,
    role_arn: Option<String>,
}

impl Access {
    /// The account and the address as they are spelt, for showing them. [`StoreId`] tells one store from another.
    pub fn of_account(self) -> (String, StoreAddress) {
        (self.identity.account().to_owned(), self.address)
    }
}

impl Identity {
    /// A text that is the same for two identities if they are known to be in one account.
    pub fn account(&self) -> &str {
        self.role_arn.as_deref().and_then(|arn| arn.split(':').nth(4)).or(self.profile.as_deref()).unwrap_or_default()
    }
}

impl StoreOptions {
    /// The account of the role, if one is assumed.
    pub fn account(&self) -> Option<&str> {
        store_id::account_of(self.role_arn.as_deref()?)
    }

    pub fn access(&self, address: &StoreAddress) -> Access {
        let (mut address, mut identity) = (address.clone(), Identity::default());
        if let StoreAddress::SecretsManager(in_aws) | StoreAddress::Ssm(in_aws) = &mut address {
            in_aws.region = in_aws.region.take().or_else(|| self.region.clone());
            identity = Identity { profile: self.profile.clone(), role_arn: self.role_arn.clone() };
        }
        // `sops` goes by the file's own name, so only the ways to its folder are made one.
        if let StoreAddress::Sops(path) = &mut address
            && let Some(folder) = Path::new(".").join(&path).parent().and_then(|folder| folder.canonicalize().ok())
        {
            *path = folder.join(path.file_name().unwrap_or_default());
        }
        Access { identity, address }
    }

    /// Starts the clock for a group of calls.
    pub fn start(&self) -> Deadline {
        Deadline { at: Instant::now() + self.deadline, timeout: self.deadline, on_progress: self.on_progress }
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
        Self { region: None, profile: None, role_arn: None, deadline: Duration::from_secs(20), on_progress: |_, _| () }
    }
}

/// Runs `work` for every job, and gives the results in their order.
///
/// The calls run on a thread of their own: a caller of the library may be inside a runtime already,
/// and a credential helper can block that thread past any timer.
pub fn run_concurrently<J: Send + 'static, R: Send + 'static>(
    jobs: Vec<(Access, J)>,
    deadline: Deadline,
    work: impl AsyncFn(&Clients, &StoreAddress, &J) -> Result<R, Problem> + Send + 'static,
) -> Vec<Result<R, Problem>> {
    let throttled: Arc<[ThrottleCount]> = jobs.iter().map(|_| ThrottleCount::default()).collect();
    let counts = Arc::clone(&throttled);
    let mut results: Vec<Option<Result<R, Problem>>> = jobs.iter().map(|_| None).collect();
    let (sender, receiver) = mpsc::channel();
    let run = move || {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
            return;
        };
        let mut addresses: HashMap<&Identity, Vec<&StoreAddress>> = HashMap::new();
        jobs.iter().for_each(|(access, _)| addresses.entry(&access.identity).or_default().push(&access.address));
        let log_in = |(identity, addresses): (&Identity, Vec<&StoreAddress>)| {
            let Identity { profile, role_arn } = identity.clone();
            let options = StoreOptions { profile, role_arn, deadline: deadline.timeout, ..StoreOptions::default() };
            (identity.clone(), Clients::new(options, addresses.into_iter()))
        };
        let clients: HashMap<Identity, Clients> = addresses.into_iter().map(log_in).collect();
        let one = async |(index, (access, job)): (usize, &(Access, J))| {
            sender.send((index, counts[index].during(work(&clients[&access.identity], &access.address, job)).await))
        };
        let all = stream::iter(jobs.iter().enumerate()).map(one).buffer_unordered(CALLS_AT_ONCE).count();
        runtime.block_on(async { tokio::time::timeout_at(deadline.at.into(), all).await.is_ok() });
        runtime.shutdown_background();
    };
    if !results.is_empty() && std::thread::Builder::new().spawn(run).is_ok() {
        let end = deadline.at + TIME_TO_CLEAN_UP;
        let answers = std::iter::from_fn(|| receiver.recv_timeout(end.saturating_duration_since(Instant::now())).ok());
        let all = results.len();
        (deadline.on_progress)(0, all);
        for (done, (index, result)) in (1..=all).zip(answers) {
            results[index] = Some(result);
            (deadline.on_progress)(done, all);
        }
        (deadline.on_progress)(all, all);
    }
    let any_throttled = throttled.iter().any(|count| count.get() > 0);
    let or_unanswered = |(result, count): (Option<_>, &ThrottleCount)| {
        result.unwrap_or_else(|| Err(unanswered(deadline, count.get(), any_throttled)))
    };
    results.into_iter().zip(throttled.iter()).map(or_unanswered).collect()
}

fn unanswered(deadline: Deadline, times_throttled: u32, any_throttled: bool) -> Problem {
    let late = format!("got no answer within {:?}", deadline.timeout);
    let throttled =
        |problem: String| Problem::new(Code::StoreThrottled, problem, "raise the timeout, or try again later");
    match times_throttled {
        _ if Instant::now() < deadline.at => Problem::new(
            Code::StoreUnreachable,
            "cannot be accessed: the store's client did not start",
            "check that this machine has CA certificates installed",
        ),
        0 if any_throttled => throttled(format!("{late}, during which other requests were throttled")),
        0 => Problem::new(
            Code::StoreUnreachable,
            late,
            "check the network path to the store and to the source of your credentials (VPN, proxy, VPC endpoint), or raise \
             the timeout",
        ),
        1 => throttled(format!("{late}: the store throttled the request")),
        times => throttled(format!("{late}: the store throttled the request {times} times")),
    }
}

/// Reads the value at each address.
pub fn fetch_all<'a>(accesses: impl Iterator<Item = &'a Access>, deadline: Deadline) -> Vec<Fetched> {
    let jobs = accesses.map(|access| (access.clone(), ())).collect();
    run_concurrently(jobs, deadline, async |clients, address, ()| clients.fetch(address).await)
}

/// Reads the boot document at each address, with only the permission that a node has.
pub fn read_documents<'a>(
    accesses: impl Iterator<Item = &'a Access>,
    deadline: Deadline,
) -> Vec<Result<StoredContent, Problem>> {
    let jobs = accesses.map(|access| (access.clone(), ())).collect();
    run_concurrently(jobs, deadline, async |clients, address, ()| clients.content(address).await)
}
