//! When to ask a failing provider again.

use std::time::Duration;

use tokio::time::Instant;

use crate::{ModelError, Outage};

const DEFAULT_RETRIES: u32 = 4;
/// How long a call may go on failing, unless `max_retries` is set.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(16);
/// A provider that asks for a longer wait is out of quota rather than busy.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

/// The failures of one call so far.
pub(crate) struct Retries {
    allowed: u32,
    failures: u32,
    deadline: Option<Instant>,
    attempt_began: Instant,
}

impl Retries {
    pub(crate) fn new(max_retries: Option<u32>) -> Self {
        let now = Instant::now();
        let deadline = max_retries.is_none().then(|| now + DEFAULT_DEADLINE);
        Self { allowed: max_retries.unwrap_or(DEFAULT_RETRIES), failures: 0, deadline, attempt_began: now }
    }

    /// How long to wait before the next attempt, if there is to be one.
    pub(crate) fn after(&mut self, error: &ModelError) -> Option<Duration> {
        let ModelError::Unavailable { outage, retry_after, .. } = *error else { return None };
        let asked = retry_after.unwrap_or_default();
        if self.failures == self.allowed || asked > MAX_RETRY_AFTER {
            return None;
        }
        // Jitter keeps calls that failed together from coming back together.
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.failures)).min(MAX_BACKOFF);
        let wait = asked.max(backoff / 2) + (backoff / 2).mul_f64(fastrand::f64());
        self.failures += 1;

        // The next attempt is expected to take as long as this one. A slow first one still earns a second.
        let now = Instant::now();
        let earned = self.failures == 1 && outage != Outage::Timeout && asked < DEFAULT_DEADLINE;
        if !earned && self.deadline.is_some_and(|deadline| now + wait + (now - self.attempt_began) > deadline) {
            return None;
        }
        self.attempt_began = now + wait;
        Some(wait)
    }

    pub(crate) fn failures(&self) -> u32 {
        self.failures
    }

    pub(crate) fn max_attempts(&self) -> u32 {
        self.allowed.saturating_add(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits of a call whose every attempt fails after `seconds`.
    fn waits(max_retries: Option<u32>, seconds: u64, outage: Outage, retry_after: Option<u64>) -> Vec<Duration> {
        let retry_after = retry_after.map(Duration::from_secs);
        let error = ModelError::Unavailable { outage, retry_after, message: String::new() };
        let mut retries = Retries::new(max_retries);
        let pass = |retries: &mut Retries, time: Duration| {
            retries.attempt_began -= time;
            retries.deadline = retries.deadline.map(|deadline| deadline - time);
        };
        let attempt = || {
            pass(&mut retries, Duration::from_secs(seconds));
            retries.after(&error).inspect(|wait| pass(&mut retries, *wait))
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
            (None, 0, Outage::RateLimit, Some(12), 3),
            (None, 0, Outage::RateLimit, Some(60), 1),
            (Some(0), 0, Outage::Server, None, 1),
            (Some(40), 0, Outage::RateLimit, Some(60), 41),
            (Some(2), 0, Outage::RateLimit, Some(3600), 1),
        ] {
            let made = waits(max_retries, seconds, outage, retry_after).len() + 1;
            assert_eq!(made, attempts, "{max_retries:?} {seconds} {outage:?} {retry_after:?}");
        }
    }

    #[test]
    fn a_named_wait_is_kept_and_jittered() {
        let [one, other] = [(); 2].map(|()| waits(None, 0, Outage::RateLimit, Some(3)));
        assert!(one.iter().all(|wait| *wait >= Duration::from_secs(3)));
        assert_ne!(one, other);
    }

    #[test]
    fn a_refusal_is_final() {
        assert_eq!(Retries::new(None).after(&ModelError::Refused { status: 401, message: String::new() }), None);
    }
}
