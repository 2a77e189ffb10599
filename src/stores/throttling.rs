//! Counts throttled requests, so that a call that runs out of time can say why.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// The back-off doubles from the first pause to the longest, with jitter.
pub const FIRST_PAUSE: Duration = Duration::from_millis(200);
pub const LONGEST_PAUSE: Duration = Duration::from_millis(1_500);

tokio::task_local! {
    static CURRENT: ThrottleCount;
}

/// How often a store has throttled one call.
#[derive(Clone, Default)]
pub struct ThrottleCount(Arc<AtomicU32>);

impl ThrottleCount {
    pub async fn during<T>(&self, call: impl Future<Output = T>) -> T {
        CURRENT.scope(self.clone(), call).await
    }

    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }

    /// Counts for the call that is running.
    pub fn increment() {
        let _ = CURRENT.try_with(|count| count.0.fetch_add(1, Ordering::Relaxed));
    }
}

/// Repeats a request for as long as it is throttled. The deadline of all calls ends that.
pub async fn retry_while_throttled<T>(request: impl AsyncFn() -> T, is_throttled: impl Fn(&T) -> bool) -> T {
    let backoff = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE);
    let mut pauses = backoff.with_jitter().without_max_times().build();
    loop {
        let answer = request().await;
        if !is_throttled(&answer) {
            return answer;
        }
        ThrottleCount::increment();
        tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
    }
}
