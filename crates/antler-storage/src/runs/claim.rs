//! Claiming runs whose turn has come, and runs whose worker is gone.

use std::collections::HashMap;
use std::sync::Arc;

use antler_protocol::{CancelAction, Owner, Run, RunId, ThreadId, Timestamp};
use futures::FutureExt;
use uuid::Uuid;

use crate::database::Connection;
use crate::sql::{Argument, Sql};
use crate::{Lease, Result, Storage, Tip, threads};

/// A run that this worker is to execute.
pub struct Claim {
    pub owner: Owner,
    pub run: Arc<Run>,
    pub attempt: Attempt,
    /// Where its thread's history ends.
    pub tip: Option<Tip>,
    /// It was cancelled while it had no worker.
    pub cancel: Option<CancelAction>,
    /// How many attempts in a row died without saving a checkpoint.
    pub crashes: u32,
    /// When it could have begun, had nothing stood before it.
    pub due_at: Timestamp,
    pub lease: Lease,
}

/// One claim of a run, and so the right to write for it. That lapses when the run is claimed again, finished or deleted.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub run_id: RunId,
    pub thread_id: ThreadId,
    /// From 1.
    pub number: u32,
    pub(super) temporary: bool,
}

impl Attempt {
    pub(super) fn new(run: &Run, number: u32) -> Self {
        Self { run_id: run.run_id, thread_id: run.thread_id, number, temporary: run.kwargs.temporary }
    }
}

/// Whether worker `$1` may start the pending run `waiting` once it is due: no other worker has it, its thread runs
/// nothing, and no run before it is due by `$2`.
const IS_NEXT: &str = "status = 'pending' AND coalesce(worker_id, $1) = $1
    AND NOT EXISTS (SELECT 1 FROM runs WHERE thread_id = waiting.thread_id AND status = 'running')
    AND NOT EXISTS (SELECT 1 FROM runs WHERE thread_id = waiting.thread_id AND status = 'pending'
                      AND start_at <= $2 AND sequence < waiting.sequence)";
const IS_ABANDONED: &str = "status = 'running' AND worker_id IS NULL";

impl Storage {
    /// When [`Self::claim_due_runs`] will next find something, unless more is admitted or finished meanwhile.
    pub async fn next_run_due(&self) -> Result<Option<Timestamp>> {
        let select = Sql::new(format!(
            "SELECT min(start_at) AS due FROM (
               SELECT start_at FROM runs WHERE {IS_ABANDONED}
               UNION ALL
               SELECT start_at FROM runs AS waiting WHERE {IS_NEXT}) AS claimable",
        ));
        select.bind(self.lease().worker_id).bind(Timestamp::now()).one(self).await?.time_or_null("due")
    }

    /// Claims up to `limit` runs of any owner: abandoned ones, and the first that is due on each thread that runs nothing.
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

    /// Claims this run if its worker is gone.
    pub async fn claim_abandoned_run(&self, run_id: RunId) -> Result<Option<Claim>> {
        let (lease, this) = (self.lease(), format!("run_id = $3 AND {IS_ABANDONED}"));
        Ok(self.write(move |db| claim(db, lease, this, run_id.0.into()).boxed()).await?.pop())
    }

    /// What earlier attempts at a run recorded, by task.
    pub async fn journal(&self, run_id: RunId) -> Result<HashMap<Uuid, String>> {
        let select = Sql::new("SELECT task_id, entry FROM journal WHERE run_id = $1").bind(run_id.0);
        Ok(select.all(self, |row| Ok((row.get("task_id")?, row.text("entry")?.into()))).await?.into_iter().collect())
    }
}

/// Claims the runs that `condition` picks. In it `$1` is the worker, `$2` the time, and `$3` is `argument`.
async fn claim(db: &mut Connection, lease: Lease, condition: String, argument: Argument) -> Result<Vec<Claim>> {
    let claim = Sql::new(format!(
        "UPDATE runs SET status = 'running', worker_id = $1, attempt = attempt + 1, updated_at = $2
         WHERE {condition} RETURNING *"
    ));
    let now = Timestamp::now();
    db.if_in_doubt(|| {
        let release =
            "UPDATE runs SET worker_id = NULL WHERE status = 'running' AND worker_id = $1 AND updated_at = $2";
        Sql::new(release).bind(lease.worker_id).bind(now)
    });
    let mut claims = Vec::new();
    for row in claim.bind(lease.worker_id).bind(now).bind(argument).all(&mut *db, Ok).await? {
        let (run, owner) = (Arc::new(super::read(&row)?), row.owner()?);
        let (attempt, sound_attempt): (u32, u32) = (row.unsigned("attempt")?, row.unsigned("sound_attempt")?);
        claims.push(Claim {
            attempt: Attempt::new(&run, attempt),
            tip: threads::get(&mut *db, &owner, run.thread_id).await?.tip,
            cancel: row.word_or_null("cancel")?,
            crashes: attempt.saturating_sub(sound_attempt + 1),
            due_at: row.time("start_at")?,
            lease: lease.clone(),
            run,
            owner,
        });
    }
    Ok(claims)
}
