//! Calls to an API server: under a deadline, and with errors that are safe to show.

use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(15);

/// Why a call failed. The library's own errors can quote a body, which may be a Secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ApiError {
    Status(u16),
    Unreachable,
}

impl From<&kube::Error> for ApiError {
    fn from(error: &kube::Error) -> Self {
        if let kube::Error::Api(status) = error { Self::Status(status.code) } else { Self::Unreachable }
    }
}

impl std::fmt::Display for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(code @ (401 | 403)) => write!(f, "access is denied (HTTP {code})"),
            Self::Status(404) => write!(f, "it was not found"),
            Self::Status(code) => write!(f, "the API server answers HTTP {code}"),
            Self::Unreachable => write!(f, "the API server gives no usable answer"),
        }
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    tokio::time::timeout(TIMEOUT, request)
        .await
        .map_err(|_| ApiError::Unreachable)?
        .map_err(|error| ApiError::from(&error))
}
