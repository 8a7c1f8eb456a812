//! Waiting for a database server that is away. A request is refused at once; what is already under way waits.

use std::time::Duration;

use antler_storage::StorageError;

use crate::{Result, Runtime, RuntimeError};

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

impl Runtime {
    /// [`retry_while_unavailable`], for a client that a shutdown must not wait for.
    pub(crate) async fn retry_read_until_shutdown<T, F>(&self, mut read: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let attempt = || {
            let reading = read();
            async {
                match reading.await {
                    Err(error) if error.is_outage() && self.suspending.is_cancelled() => {
                        Err(RuntimeError::ShuttingDown)
                    }
                    outcome => outcome,
                }
            }
        };
        // Boxed, since every follower would have room for a read that few of them make.
        Box::pin(retry_while_unavailable(attempt)).await
    }
}
