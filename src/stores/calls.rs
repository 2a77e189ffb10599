//! Lets addresses that turn out to be the same, once a default is filled in, share one call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use tokio::sync::OnceCell;

use crate::stores::Fetched;

#[derive(Default)]
pub struct Calls<K>(RefCell<HashMap<K, Rc<OnceCell<Fetched>>>>);

impl<K: Eq + Hash> Calls<K> {
    pub async fn once(&self, key: K, call: impl AsyncFnOnce() -> Fetched) -> Fetched {
        let shared = Rc::clone(self.0.borrow_mut().entry(key).or_default());
        shared.get_or_init(|| call()).await.clone()
    }
}
