//! Lets a burst of machines share one read.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

/// This is short enough that a rotated login or kubeconfig seems to be used at once.
const LIFETIME: Duration = Duration::from_secs(1);

type Slot<V> = Arc<OnceCell<(Instant, V)>>;

pub struct Cache<K, V>(Mutex<HashMap<K, Slot<V>>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub async fn get(&self, key: K, read: impl Future<Output = V>) -> V {
        let slot = {
            let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            slots.retain(|_, slot| slot.get().is_none_or(|(read_at, _)| read_at.elapsed() < LIFETIME));
            Arc::clone(slots.entry(key).or_default())
        };
        let stamped = async || {
            let value = read.await;
            (Instant::now(), value)
        };
        slot.get_or_init(stamped).await.1.clone()
    }
}
