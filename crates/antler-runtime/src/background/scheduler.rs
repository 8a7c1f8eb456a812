//! Fires the crons that are due.

use antler_protocol::Timestamp;
use futures::future::join_all;

use super::logged;
use crate::{Result, Runtime};

/// How many crons fire side by side, sharing commits.
const BATCH: u32 = 64;

pub(super) async fn fire_crons(runtime: Runtime) {
    while runtime.wait_until_due(logged("firing crons", fire_due_crons(&runtime).await), &runtime.crons_changed).await {
    }
}

/// Tells when to look again.
async fn fire_due_crons(runtime: &Runtime) -> Result<Option<Timestamp>> {
    loop {
        let due = runtime.storage.next_cron_due().await?;
        if due.is_none_or(|due| due > Timestamp::now()) || runtime.draining.is_cancelled() {
            return Ok(due);
        }
        let crons = runtime.storage.due_crons(BATCH).await?;
        // All are seen through even if one fails, since a run that is admitted must be started.
        let firings = crons.into_iter().map(async |(owner, cron)| runtime.for_owner(owner).fire_cron(&cron).await);
        join_all(firings).await.into_iter().collect::<Result<()>>()?;
    }
}
