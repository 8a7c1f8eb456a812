//! Steering: input that a client adds to a run in progress. It waits here until the run saves it in a checkpoint.

use antler_protocol::{Owner, Run, RunId, ThreadId, Update, json};
use futures::FutureExt;
use uuid::Uuid;

use super::Admission;
use crate::database::Connection;
use crate::sql::{Sql, Statement, statement};
use crate::{Result, Storage, StorageError, threads};

/// How many inputs may wait on one thread, and their total size.
const MAX_WAITING_INPUTS: i64 = 100;
const MAX_WAITING_BYTES: usize = 32 << 20;

/// Input that no checkpoint holds yet.
#[derive(Debug, Default)]
pub struct Steering {
    pub ids: Vec<Uuid>,
    /// All the inputs, in the order of their arrival.
    pub update: Update,
}

impl Storage {
    /// Adds the admission's steering input to the run in progress, and returns that run. If no run is in progress,
    /// nothing is stored.
    pub async fn steer(&self, admission: Admission) -> Result<Option<Run>> {
        self.write_locked(admission.run.thread_id.0, move |db, owner| {
            async move { add(db, owner, &admission).await }.boxed()
        })
        .await
    }

    pub async fn waiting_steering(&self, thread_id: ThreadId) -> Result<Steering> {
        let select = Sql::new(
            "SELECT steering_id, input FROM steering WHERE thread_id = $1 AND input IS NOT NULL ORDER BY sequence",
        );
        let rows = select
            .bind(thread_id.0)
            .all(self, |row| {
                Ok((row.get::<Uuid>("steering_id")?, row.json::<Update>("input")?))
            })
            .await?;
        let (ids, updates): (_, Vec<_>) = rows.into_iter().unzip();
        Ok(Steering {
            ids,
            update: updates.into_iter().collect(),
        })
    }
}

/// Like [`Storage::steer`], inside a transaction that holds the thread's lock.
pub(super) async fn add(db: &mut Connection, owner: &Owner, admission: &Admission) -> Result<Option<Run>> {
    let Some(update) = &admission.steering else {
        return Ok(None);
    };
    let thread_id = admission.run.thread_id;
    let key = admission.idempotency_key.clone();
    let earlier = Sql::new("SELECT run_id FROM steering WHERE thread_id = $1 AND idempotency_key = $2");
    if let Some(row) = earlier.bind(thread_id.0).bind(key.clone()).optional(&mut *db).await? {
        return super::get(db, owner, thread_id, row.id("run_id", RunId)?)
            .await
            .map(Some);
    }

    // A user who is over quota may not steer, or they could keep one run going for ever.
    if let Some(refusal) = &admission.quota.refusal {
        return Err(StorageError::OverQuota(refusal.clone()));
    }
    let in_progress = Sql::new(
        "SELECT * FROM runs
         WHERE thread_id = $1 AND owner = $2 AND assistant_id = $3 AND status = 'running' AND cancel IS NULL",
    );
    let in_progress = in_progress
        .bind(thread_id.0)
        .bind(owner)
        .bind(admission.run.assistant_id.0);
    let Some(row) = in_progress.optional(&mut *db).await? else {
        return Ok(None);
    };
    threads::get_allowed(&mut *db, owner, &admission.access, thread_id).await?;
    let run = super::read(&row)?;
    // The assistant may have been given another graph since that run began.
    if run.kwargs.graph_id != admission.run.kwargs.graph_id {
        return Ok(None);
    }

    let input = json::to_text(update);
    let waiting = Sql::new(
        "SELECT count(input) AS inputs, coalesce(sum(octet_length(input)), 0) AS bytes FROM steering
         WHERE thread_id = $1",
    );
    let waiting = waiting.bind(thread_id.0).one(&mut *db).await?;
    let bytes = waiting.get::<i64>("bytes")? as usize + input.len();
    if waiting.get::<i64>("inputs")? >= MAX_WAITING_INPUTS || bytes > MAX_WAITING_BYTES {
        return Err(StorageError::Conflict(format!(
            "At most {MAX_WAITING_INPUTS} steering messages, of {} MiB in all, can wait on thread {thread_id}",
            MAX_WAITING_BYTES >> 20
        )));
    }
    // A request that steers creates no run, so the id that was generated for its run identifies the input instead.
    let insert = statement!(
        "INSERT INTO steering (steering_id, thread_id, run_id, idempotency_key, input)
         VALUES ({id}, {thread_id}, {run_id}, {key}, {input})",
        id = admission.run.run_id.0,
        thread_id = thread_id.0,
        run_id = run.run_id.0,
        key = key,
        input = input,
    );
    insert.execute(db).await?;
    Ok(Some(run))
}

/// Builds the update that marks an input as applied. Its row stays, so that a retried request is recognised.
pub(super) fn mark_applied(id: Uuid) -> Statement {
    statement!("UPDATE steering SET input = NULL WHERE steering_id = {id}", id = id)
}
