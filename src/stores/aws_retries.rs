//! Sets up the AWS SDK's own retries so that a throttled request is repeated until the deadline.

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_secretsmanager::config::http::HttpResponse;
use aws_sdk_secretsmanager::config::interceptors::{BeforeTransmitInterceptorContextMut, InterceptorContext};
use aws_sdk_secretsmanager::config::retry::{ClassifyRetry, RetryAction, TokenBucket};
use aws_sdk_secretsmanager::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_secretsmanager::error::BoxError;

use super::throttling::{FIRST_PAUSE, LONGEST_PAUSE, ThrottleCount};

/// This many attempts last for hours. The SDK adds up the pauses of all of them before each request.
const UNTIL_THE_DEADLINE: u32 = 10_000;
const THROTTLING_CODES: [&str; 5] =
    ["Throttling", "TooManyRequests", "TooManyUpdates", "RequestLimitExceeded", "LimitExceeded"];

/// The SDK has one budget of retries for all requests, which a few dozen throttled ones use up.
/// This gives each request its own, in which throttling costs nothing.
#[derive(Clone, Debug)]
pub struct Retries {
    configured: RetryConfig,
}

impl Retries {
    pub fn new(config: &SdkConfig) -> Self {
        Self { configured: config.retry_config().cloned().unwrap_or_else(RetryConfig::standard) }
    }

    /// A number of attempts that the user has set holds for throttling too.
    pub fn config(&self) -> RetryConfig {
        let attempts = self.configured.max_attempts();
        let is_default =
            attempts == RetryConfig::standard().max_attempts() && std::env::var_os("AWS_MAX_ATTEMPTS").is_none();
        let config = self.configured.clone().with_initial_backoff(FIRST_PAUSE).with_max_backoff(LONGEST_PAUSE);
        config.with_max_attempts(if is_default { UNTIL_THE_DEADLINE } else { attempts })
    }
}

impl Intercept for Retries {
    fn name(&self) -> &'static str {
        "RetryBudget"
    }

    fn modify_before_retry_loop(
        &self,
        _: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let other_retries = self.configured.max_attempts().saturating_sub(1) as usize;
        let budget = TokenBucket::builder().capacity(other_retries).retry_cost(1).timeout_retry_cost(1);
        config.interceptor_state().store_put(budget.throttling_retry_cost(0).build());
        Ok(())
    }
}

/// The SDK does not take a bare 429 or SSM's `TooManyUpdates` for throttling.
impl ClassifyRetry for Retries {
    fn name(&self) -> &'static str {
        "Throttling"
    }

    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        if !context.response().is_some_and(is_throttled) {
            return RetryAction::NoActionIndicated;
        }
        ThrottleCount::increment();
        RetryAction::throttling_error()
    }
}

pub fn is_throttled(response: &HttpResponse) -> bool {
    if response.status().is_success() {
        return false;
    }
    let body: serde_json::Value =
        serde_json::from_slice(response.body().bytes().unwrap_or_default()).unwrap_or_default();
    let code = response.headers().get("x-amzn-errortype").or(body["__type"].as_str()).unwrap_or_default();
    response.status().as_u16() == 429 || THROTTLING_CODES.iter().any(|known| code.contains(known))
}
