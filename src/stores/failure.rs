//! Why a store could not be used, in the same words for every store.

use crate::base::limits::{FILE_BYTES, in_mib};
use crate::report::{Code, Problem};

pub fn denied(hint: String) -> Problem {
    Problem::new(Code::StoreDenied, "cannot be accessed: access denied", hint)
}

pub fn unreachable(store: &str, hint: &str) -> Problem {
    Problem::new(Code::StoreUnreachable, format!("got no answer: {store} cannot be reached"), hint)
}

pub fn reply_too_large() -> Problem {
    let message = format!("cannot be accessed: the answer is larger than {}", in_mib(FILE_BYTES));
    Problem::new(Code::StoreUnreachable, message, "check the store's address, and any proxy before it")
}

/// This is for an HTTP status that has no meaning of its own in the store.
pub fn from_status(status: u16) -> Problem {
    let message = format!("cannot be accessed: the store gave an unusable answer (HTTP {status})");
    let hint = "try again later; if the store's address or a proxy is set by hand, check it";
    Problem::new(Code::StoreUnreachable, message, hint)
}
