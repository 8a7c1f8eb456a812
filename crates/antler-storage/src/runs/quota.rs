//! Applies an owner's quota when a run is admitted.

use antler_protocol::{MultitaskStrategy, Owner, Run, ThreadId};

use crate::database::Connection;
use crate::sql::{Sql, Target};
use crate::{Result, Storage, StorageError};

#[derive(Debug, Default)]
pub struct RunQuota {
    pub max_live_runs: Option<u32>,
    /// The reason the owner cannot start any run now, if there is one. It is applied only after the idempotency check,
    /// so that a retried request still gets its existing run.
    pub refusal: Option<String>,
}

impl Storage {
    /// Fails unless this owner could start `count` more runs now.
    pub async fn check_live_run_quota(&self, count: usize, max_live_runs: u32) -> Result<()> {
        check_live_runs(self, &self.owner, None, count, max_live_runs).await
    }
}

pub(super) async fn check(db: &mut Connection, owner: &Owner, run: &Run, quota: RunQuota) -> Result<()> {
    if let Some(refusal) = quota.refusal {
        return Err(StorageError::OverQuota(refusal));
    }
    let Some(max_live_runs) = quota.max_live_runs else {
        return Ok(());
    };
    // Admissions to different threads, perhaps on different nodes, must not both take the last free slot of the quota.
    db.advisory_lock(owner.digest()).await?;
    // A run that is enqueued adds to its thread's live runs. With any other strategy it replaces them or is rejected,
    // so they do not count.
    let excluded_thread = match run.multitask_strategy {
        MultitaskStrategy::Enqueue | MultitaskStrategy::Steer => None,
        MultitaskStrategy::Interrupt | MultitaskStrategy::Rollback | MultitaskStrategy::Reject => Some(run.thread_id),
    };
    check_live_runs(db, owner, excluded_thread, 1, max_live_runs).await
}

async fn check_live_runs(
    target: impl Into<Target<'_>>,
    owner: &Owner,
    excluded_thread: Option<ThreadId>,
    count: usize,
    max: u32,
) -> Result<()> {
    // Each status has its own partial index, which `IN` would not use.
    let select = Sql::new(
        "SELECT count(*) AS live FROM (SELECT thread_id FROM runs WHERE status = 'running' AND owner = $1
             UNION ALL SELECT thread_id FROM runs WHERE status = 'pending' AND owner = $1) AS live_runs
         WHERE thread_id IS DISTINCT FROM $2",
    );
    let live: usize = select
        .bind(owner)
        .bind(excluded_thread.map(|id| id.0))
        .one(target)
        .await?
        .unsigned("live")?;
    if live + count > max as usize {
        return Err(StorageError::OverQuota(format!(
            "You have {live} runs running or waiting, and the limit is {max} (auth.quotas.max_live_runs); \
             wait for one, or cancel it"
        )));
    }
    Ok(())
}
