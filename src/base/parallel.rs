//! Spreads work that needs only the processor over all cores.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Parsers recurse, and the limits on nesting are set for a stack of this size.
pub const STACK_AS_MAIN_THREADS: usize = 8 << 20;
/// Fewer items than this are not worth starting the threads.
const FEWEST_ITEMS: usize = 16;

/// It is not rayon's global pool, which belongs to the program that uses this library.
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().stack_size(STACK_AS_MAIN_THREADS).build().ok());

/// Returns the results in the order of the items.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    if items.len() >= FEWEST_ITEMS
        && let Some(pool) = &*POOL
    {
        return pool.install(|| items.into_par_iter().map(work).collect());
    }
    items.into_iter().map(work).collect()
}
