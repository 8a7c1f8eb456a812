//! Decides whether and when to retry a failed call to a provider.

use std::time::Duration;

use tokio::time::Instant;

use crate::{ModelError, Outage};

const DEFAULT_MAX_RETRIES: u32 = 4;
/// The total time for which a call is retried, unless `max_retries` is set.
const DEFAULT_RETRY_TIMEOUT: Duration = Duration::from_secs(30);
const INITIAL_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(16);
/// A call is not retried if the provider asks for a longer wait, which indicates a spent quota rather than overload.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
/// The number of `Retry-After` waits that extend the deadline instead of counting against it. OpenAI's and Anthropic's
/// SDKs also retry twice.
const MAX_DEADLINE_EXTENSIONS: u32 = 2;

/// The retry state of one call.
pub(crate) struct Retries {
    max_retries: u32,
    failures: u32,
    deadline_extensions_left: u32,
    deadline: Option<Instant>,
    attempt_start: Instant,
}

impl Retries {
    pub(crate) fn new(max_retries: Option<u32>) -> Self {
        let now = Instant::now();
        let deadline = max_retries.is_none().then(|| now + DEFAULT_RETRY_TIMEOUT);
        let max_retries = max_retries.unwrap_or(DEFAULT_MAX_RETRIES);
        Self {
            max_retries,
            failures: 0,
            deadline_extensions_left: MAX_DEADLINE_EXTENSIONS,
            deadline,
            attempt_start: now,
        }
    }

    /// Creates the retry state for a model with fallbacks. No wait extends the deadline, because trying a fallback is
    /// better than waiting past it.
    pub(crate) fn with_fallbacks(max_retries: Option<u32>) -> Self {
        Self {
            deadline_extensions_left: 0,
            ..Self::new(max_retries)
        }
    }

    /// Records a failure. Returns the delay before the next attempt, or `None` if the call should not be retried.
    pub(crate) fn next_delay(&mut self, error: &ModelError) -> Option<Duration> {
        let ModelError::Unavailable {
            outage, retry_after, ..
        } = *error
        else {
            return None;
        };
        let requested = retry_after.unwrap_or_default();
        if self.failures == self.max_retries || requested > MAX_RETRY_AFTER {
            return None;
        }
        let backoff = INITIAL_BACKOFF
            .saturating_mul(2u32.saturating_pow(self.failures))
            .min(MAX_BACKOFF);
        // Jitter keeps calls that failed together from retrying together.
        let jitter = (backoff / 2).mul_f64(fastrand::f64());
        let wait = requested.max(backoff / 2) + jitter;
        self.failures += 1;
        if retry_after.is_some() && self.deadline_extensions_left > 0 {
            self.deadline_extensions_left -= 1;
            self.deadline = self.deadline.map(|deadline| deadline + wait);
        }

        // Give up if the next attempt, assumed to take as long as this one, would end after the deadline. The first
        // retry is exempt, unless the attempt timed out or the provider asked for a long wait.
        let now = Instant::now();
        let expected_end = now + wait + (now - self.attempt_start);
        let is_exempt_from_deadline =
            self.failures == 1 && outage != Outage::Timeout && requested < DEFAULT_RETRY_TIMEOUT;
        if !is_exempt_from_deadline && self.deadline.is_some_and(|deadline| expected_end > deadline) {
            return None;
        }
        self.attempt_start = now + wait;
        Some(wait)
    }

    pub(crate) fn failures(&self) -> u32 {
        self.failures
    }

    pub(crate) fn max_attempts(&self) -> u32 {
        self.max_retries.saturating_add(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the retry delays of a call in which every attempt fails after `seconds`.
    fn waits(max_retries: Option<u32>, seconds: u64, outage: Outage, retry_after: Option<u64>) -> Vec<Duration> {
        let retry_after = retry_after.map(Duration::from_secs);
        let error = ModelError::Unavailable {
            outage,
            retry_after,
            message: String::new(),
        };
        let mut retries = Retries::new(max_retries);
        // Moving the stored instants back has the same effect as moving the clock forward.
        let advance_time = |retries: &mut Retries, time: Duration| {
            retries.attempt_start -= time;
            retries.deadline = retries.deadline.map(|deadline| deadline - time);
        };
        let attempt = || {
            advance_time(&mut retries, Duration::from_secs(seconds));
            retries
                .next_delay(&error)
                .inspect(|wait| advance_time(&mut retries, *wait))
        };
        std::iter::from_fn(attempt).collect()
    }

    #[test]
    fn attempts_are_limited_in_number_and_time() {
        for (max_retries, seconds, outage, retry_after, attempts) in [
            (None, 0, Outage::Server, None, 5),
            (None, 8, Outage::Connection, None, 3),
            (None, 60, Outage::Server, None, 2),
            (None, 240, Outage::Timeout, None, 1),
            (None, 0, Outage::RateLimit, Some(16), 4),
            (None, 0, Outage::RateLimit, Some(120), 3),
            (None, 0, Outage::RateLimit, Some(121), 1),
            (Some(0), 0, Outage::Server, None, 1),
            (Some(40), 0, Outage::RateLimit, Some(60), 41),
            (Some(2), 0, Outage::RateLimit, Some(3600), 1),
        ] {
            let made = waits(max_retries, seconds, outage, retry_after).len() + 1;
            assert_eq!(made, attempts, "{max_retries:?} {seconds} {outage:?} {retry_after:?}");
        }
    }

    #[test]
    fn retry_after_is_respected_and_jittered() {
        let [one, other] = [(); 2].map(|()| waits(None, 0, Outage::RateLimit, Some(3)));
        assert!(one.iter().all(|wait| *wait >= Duration::from_secs(3)));
        assert_ne!(one, other);
    }

    #[test]
    fn a_model_with_fallbacks_does_not_wait_past_the_deadline() {
        let retry_after = Some(Duration::from_secs(60));
        let error = ModelError::Unavailable {
            outage: Outage::RateLimit,
            retry_after,
            message: String::new(),
        };
        assert_eq!(Retries::with_fallbacks(None).next_delay(&error), None);
    }

    #[test]
    fn a_refused_request_is_not_retried() {
        assert_eq!(
            Retries::new(None).next_delay(&ModelError::Refused {
                status: 401,
                message: String::new()
            }),
            None
        );
    }
}
