//! Claims pending runs that are due, and running runs whose worker has died.

use std::sync::Arc;

use antler_protocol::{CancelAction, Owner, Run, RunId, ThreadId, Timestamp};
use futures::FutureExt;

use crate::database::Connection;
use crate::sql::{Argument, Sql};
use crate::{Lease, Result, Storage, Tip, threads};

/// A run that this worker is to execute.
pub struct Claim {
    pub owner: Owner,
    pub run: Arc<Run>,
    pub attempt: Attempt,
    /// The tip of the thread's history.
    pub tip: Option<Tip>,
    /// Set if the run was cancelled while it had no worker.
    pub cancel: Option<CancelAction>,
    /// How many attempts in a row died without saving a checkpoint.
    pub crashes: u32,
    /// The time at which the run became due. It starts later if it has to wait in the queue.
    pub due_at: Timestamp,
    pub lease: Lease,
}

/// One claim of a run, which acts as a fencing token for its writes. It becomes invalid when the run is claimed again,
/// finished or deleted.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub run_id: RunId,
    pub thread_id: ThreadId,
    /// The number of this attempt, starting at 1.
    pub number: u32,
    pub(super) temporary: bool,
}

impl Attempt {
    pub(super) fn new(run: &Run, number: u32) -> Self {
        Self {
            run_id: run.run_id,
            thread_id: run.thread_id,
            number,
            temporary: run.kwargs.temporary,
        }
    }
}

/// The SQL condition that worker `$1` may start the pending run `waiting` once it is due: it is not reserved for
/// another worker, its thread has no running run, and no earlier run of the thread is due by `$2`.
const IS_NEXT: &str = "status = 'pending' AND coalesce(worker_id, $1) = $1
    AND NOT EXISTS (SELECT 1 FROM runs WHERE thread_id = waiting.thread_id AND status = 'running')
    AND NOT EXISTS (SELECT 1 FROM runs WHERE thread_id = waiting.thread_id AND status = 'pending'
                      AND start_at <= $2 AND sequence < waiting.sequence)";
const IS_ABANDONED: &str = "status = 'running' AND worker_id IS NULL";

impl Storage {
    /// Returns when [`Self::claim_due_runs`] will next find a run, unless runs are admitted or finished before then.
    pub async fn next_run_due(&self) -> Result<Option<Timestamp>> {
        let select = Sql::new(format!(
            "SELECT min(start_at) AS due FROM (
               SELECT start_at FROM runs WHERE {IS_ABANDONED}
               UNION ALL
               SELECT start_at FROM runs AS waiting WHERE {IS_NEXT}) AS claimable",
        ));
        select
            .bind(self.lease().worker_id)
            .bind(Timestamp::now())
            .one(self)
            .await?
            .time_or_null("due")
    }

    /// Claims up to `limit` runs of any owner: abandoned runs, and the first due run of each thread that has no running
    /// run.
    pub async fn claim_due_runs(&self, limit: u32) -> Result<Vec<Claim>> {
        let due = if self.is_clustered() {
            format!(
                "sequence = ANY(ARRAY(
                   SELECT sequence FROM runs AS waiting WHERE ({IS_ABANDONED}) OR ({IS_NEXT} AND start_at <= $2)
                   LIMIT $3 FOR UPDATE SKIP LOCKED))"
            )
        } else {
            format!(
                "sequence IN (
                   SELECT sequence FROM runs WHERE {IS_ABANDONED}
                   UNION ALL
                   SELECT sequence FROM runs AS waiting INDEXED BY runs_pending WHERE {IS_NEXT} AND start_at <= $2
                   LIMIT $3)"
            )
        };
        let lease = self.lease();
        self.write(move |db| claim(db, lease, due, limit.into()).boxed()).await
    }

    /// Claims this run if its worker has died.
    pub async fn claim_abandoned_run(&self, run_id: RunId) -> Result<Option<Claim>> {
        let lease = self.lease();
        let condition = format!("run_id = $3 AND {IS_ABANDONED}");
        let mut claims = self
            .write(move |db| claim(db, lease, condition, run_id.0.into()).boxed())
            .await?;
        Ok(claims.pop())
    }
}

/// Claims the runs that match `condition`, in which `$1` is the worker's id, `$2` the current time and `$3` is
/// `argument`.
async fn claim(db: &mut Connection, lease: Lease, condition: String, argument: Argument) -> Result<Vec<Claim>> {
    let claim = Sql::new(format!(
        "UPDATE runs SET status = 'running', worker_id = $1, attempt = attempt + 1, updated_at = $2
         WHERE {condition} RETURNING *"
    ));
    let now = Timestamp::now();
    db.undo_if_in_doubt(|| {
        let release =
            "UPDATE runs SET worker_id = NULL WHERE status = 'running' AND worker_id = $1 AND updated_at = $2";
        Sql::new(release).bind(lease.worker_id).bind(now)
    });
    let claim = claim.bind(lease.worker_id).bind(now).bind(argument);
    let mut claims = Vec::new();
    for row in claim.all(&mut *db, Ok).await? {
        let run = Arc::new(super::read(&row)?);
        let owner = row.owner()?;
        let attempt: u32 = row.unsigned("attempt")?;
        // The column holds the last attempt that saved a checkpoint or was suspended cleanly.
        let last_progress_attempt: u32 = row.unsigned("sound_attempt")?;
        claims.push(Claim {
            attempt: Attempt::new(&run, attempt),
            tip: threads::get(&mut *db, &owner, run.thread_id).await?.tip,
            cancel: row.variant_or_null("cancel")?,
            crashes: attempt.saturating_sub(last_progress_attempt + 1),
            due_at: row.time("start_at")?,
            lease: lease.clone(),
            run,
            owner,
        });
    }
    Ok(claims)
}
