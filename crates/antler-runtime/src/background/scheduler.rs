//! Fires the crons that are due.

use std::sync::Arc;

use antler_protocol::Timestamp;
use antler_storage::Storage;
use futures::future::join_all;

use crate::outage::log_failure;
use crate::tasks::Tasks;
use crate::wakeups::Wakeups;
use crate::{Result, Runtime};

/// How many crons fire concurrently, so that their writes can share commits.
const BATCH_SIZE: u32 = 64;

pub(crate) struct Scheduler {
    runtime: Runtime,
    storage: Storage,
    tasks: Arc<Tasks>,
    wakeups: Arc<Wakeups>,
}

impl Scheduler {
    pub(crate) fn new(runtime: Runtime, storage: Storage, tasks: Arc<Tasks>, wakeups: Arc<Wakeups>) -> Self {
        Self {
            runtime,
            storage,
            tasks,
            wakeups,
        }
    }

    pub(crate) async fn fire_due_crons(self) {
        loop {
            let next_due = log_failure("firing crons", self.fire_until_none_is_due().await);
            if !self.tasks.wait_until_due(next_due, &self.wakeups.crons).await {
                return;
            }
        }
    }

    /// Returns the time at which the next cron is due.
    async fn fire_until_none_is_due(&self) -> Result<Option<Timestamp>> {
        loop {
            let due = self.storage.next_cron_due().await?;
            if due.is_none_or(|due| due > Timestamp::now()) || self.tasks.is_draining() {
                return Ok(due);
            }
            let crons = self.storage.due_crons(BATCH_SIZE).await?;
            // Wait for all firings even if one fails. Dropping a firing midway could store its run without starting it.
            let firings = crons
                .into_iter()
                .map(async |(owner, cron)| self.runtime.for_owner(owner).crons().fire(&cron).await);
            join_all(firings).await.into_iter().collect::<Result<()>>()?;
        }
    }
}
