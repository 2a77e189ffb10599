//! The clients of AWS and Kubernetes read a reply of any length, unless its body is wrapped.

use std::error::Error;

use http_body_util::{LengthLimitError, Limited};

use crate::base::limits::FILE_BYTES;

pub fn bounded<B>(body: B) -> Limited<B> {
    Limited::new(body, FILE_BYTES)
}

pub fn was_cut_off(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&cause| cause.source()).any(|cause| cause.is::<LengthLimitError>())
}
