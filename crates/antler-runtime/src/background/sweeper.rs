//! Deletes expired threads, expired store items, and the stored events of old runs.

use std::sync::Arc;
use std::time::Duration;

use antler_protocol::Timestamp;
use antler_storage::Storage;

use crate::outage::log_failure;
use crate::tasks::Tasks;
use crate::{Result, Runtime, RuntimeError, ThreadExpiry};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_SWEEP_LIMIT: u32 = 1000;
/// An expired item is already hidden, so deleting it is not urgent.
const DEFAULT_STORE_INTERVAL: Duration = Duration::from_secs(300);
/// How long after its end a resumable run can be replayed.
const EVENT_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub(crate) struct Sweeper {
    runtime: Runtime,
    storage: Storage,
    tasks: Arc<Tasks>,
}

impl Sweeper {
    pub(crate) fn new(runtime: Runtime, storage: Storage, tasks: Arc<Tasks>) -> Self {
        Self {
            runtime,
            storage,
            tasks,
        }
    }

    pub(crate) async fn sweep_threads(self, expiry: ThreadExpiry) {
        let limit = expiry
            .sweep_limit
            .map_or(DEFAULT_SWEEP_LIMIT, |limit| limit.try_into().unwrap_or(u32::MAX));
        let interval = expiry.sweep_interval.unwrap_or(DEFAULT_INTERVAL);
        while self.tasks.sleep(interval).await {
            log_failure("expiring threads", self.expire_threads(limit).await);
            log_failure("dropping old events", self.drop_old_events().await);
        }
    }

    pub(crate) async fn sweep_store(self, interval: Option<Duration>) {
        while self.tasks.sleep(interval.unwrap_or(DEFAULT_STORE_INTERVAL)).await {
            log_failure("dropping expired store items", self.delete_expired_items().await);
        }
    }

    async fn expire_threads(&self, limit: u32) -> Result<()> {
        for (owner, thread_id, strategy) in self.storage.expired_threads(limit).await? {
            if self.tasks.is_draining() {
                break;
            }
            match self
                .runtime
                .for_owner(owner)
                .threads()
                .expire(thread_id, strategy)
                .await
            {
                // These errors mean that the thread was used or deleted after it was found.
                Ok(()) | Err(RuntimeError::Conflict(_) | RuntimeError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn drop_old_events(&self) -> Result<()> {
        let cutoff = Timestamp::now().minus(EVENT_RETENTION);
        while !self.tasks.is_draining() {
            let deleted_any = self.storage.delete_events_before(cutoff).await?;
            if !deleted_any {
                break;
            }
        }
        Ok(())
    }

    async fn delete_expired_items(&self) -> Result<()> {
        while !self.tasks.is_draining() {
            let deleted_any = self.storage.delete_expired_items().await?;
            if !deleted_any {
                break;
            }
        }
        Ok(())
    }
}
