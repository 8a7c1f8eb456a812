//! Retrying while the database is unavailable. A new request is refused at once, but work in progress waits.

use std::time::Duration;

use antler_storage::StorageError;

use crate::tasks::Tasks;
use crate::{Result, RuntimeError};

const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Repeats `operation` for as long as the database is unavailable.
pub(crate) async fn retry_while_unavailable<T, E, F>(mut operation: impl FnMut() -> F) -> Result<T, E>
where
    E: Outage,
    F: Future<Output = Result<T, E>>,
{
    loop {
        match operation().await {
            Err(error) if error.is_outage() => {}
            outcome => return outcome,
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

pub(crate) trait Outage {
    fn is_outage(&self) -> bool;
}

impl Outage for StorageError {
    fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable(_))
    }
}

impl Outage for RuntimeError {
    fn is_outage(&self) -> bool {
        matches!(self, Self::Storage(error) if error.is_outage())
    }
}

/// Like [`retry_while_unavailable`], but gives up when the server shuts down, so that a client's read cannot delay the
/// shutdown.
pub(crate) async fn retry_until_shutdown<T, F>(tasks: &Tasks, mut read: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let attempt = || {
        let reading = read();
        async {
            match reading.await {
                Err(error) if error.is_outage() && tasks.is_suspending() => Err(RuntimeError::ShuttingDown),
                outcome => outcome,
            }
        }
    };
    // Few subscriptions ever read from the database. Without the box, this large future would be stored inside every
    // subscription's own future, and take memory there.
    Box::pin(retry_while_unavailable(attempt)).await
}

/// Logs the failure of one iteration of a background loop. The next iteration tries again.
pub(crate) fn log_failure<T: Default>(task: &str, iteration: Result<T>) -> T {
    iteration.unwrap_or_else(|error| {
        // The storage layer already logs an outage once. Logging it here would repeat it every second.
        if !error.is_outage() {
            tracing::error!(%error, "{task} failed, and will be tried again");
        }
        T::default()
    })
}
