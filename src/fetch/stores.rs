//! Fetches from secret stores: all at once, under one deadline.

use super::{Failure, Fetched, StoreOptions};
use crate::report::Code;
use crate::source::Stored;

#[cfg(not(feature = "secretsmanager"))]
pub fn fetch_all(wanted: Vec<Stored>, _: &StoreOptions) -> Vec<(Stored, Fetched)> {
    let failure = Failure::new(
        Code::MissingFeature,
        "needs a store that this build lacks",
        "build with `--features secretsmanager`",
    );
    wanted.into_iter().map(|stored| (stored, Err(failure.clone()))).collect()
}

#[cfg(feature = "secretsmanager")]
pub fn fetch_all(wanted: Vec<Stored>, options: &StoreOptions) -> Vec<(Stored, Fetched)> {
    // A thread of its own, since a caller of the library may be inside a runtime already.
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        let fetched = runtime.block_on(side_by_side(&wanted, options));
        // A name look-up that hangs must not outlast the deadline.
        runtime.shutdown_background();
        Some(fetched)
    };
    let fetched = std::thread::scope(|scope| scope.spawn(run).join().ok().flatten())
        .unwrap_or_else(|| {
            let failure = Failure::new(
                Code::StoreUnreachable,
                "cannot be read: the store's client did not start",
                "check that this machine has CA certificates installed",
            );
            vec![Err(failure); wanted.len()]
        });
    wanted.into_iter().zip(fetched).collect()
}

#[cfg(feature = "secretsmanager")]
async fn side_by_side(wanted: &[Stored], options: &StoreOptions) -> Vec<Fetched> {
    let deadline = tokio::time::Instant::now() + options.deadline;
    let aws = super::aws::Session::new(
        options,
        wanted.iter().map(|Stored::SecretsManager(secret)| secret.region.as_deref()),
    );
    let secrets_manager = super::secrets_manager::Store::new(&aws);
    let fetch = async |stored: &Stored| {
        let Stored::SecretsManager(secret) = stored;
        tokio::time::timeout_at(deadline, secrets_manager.fetch(secret)).await.unwrap_or_else(|_| {
            Err(Failure::new(
                Code::StoreUnreachable,
                format!("got no answer within {:?}", options.deadline),
                "check the route to the store and to the source of your credentials (VPN, proxy, VPC endpoint), or raise `--timeout`",
            ))
        })
    };
    futures_util::future::join_all(wanted.iter().map(fetch)).await
}
