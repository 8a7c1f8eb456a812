//! Runs. A run is admitted, claimed by a worker, saved step by step in that attempt, and finished.

mod admission;
mod backlog;
mod cancel;
mod claim;
mod cron_runs;
mod progress;
mod quota;
mod steering;

use std::collections::HashMap;

pub(crate) use admission::admit;
pub use admission::{Admission, Admitted};
use antler_protocol::{AssistantId, Owner, Page, Run, RunId, RunStatus, ThreadId};
pub use backlog::Backlog;
pub use cancel::{CancelledRuns, RunSelection};
pub use claim::{Attempt, Claim};
pub use cron_runs::CronRuns;
use futures::FutureExt;
pub use progress::{FinishedRun, RunProgress};
pub use quota::RunQuota;
pub use steering::Steering;

use crate::database::Connection;
use crate::sql::{Row, Sql, Target, variant_name};
use crate::{Result, Storage, StorageError, threads};

impl Storage {
    pub async fn run(&self, thread_id: ThreadId, run_id: RunId) -> Result<Run> {
        get(self, &self.owner, thread_id, run_id).await
    }

    /// Returns up to [`Page::fetch_count`] runs of a thread, newest first.
    pub async fn runs(&self, thread_id: ThreadId, status: Option<RunStatus>, page: Page) -> Result<Vec<Run>> {
        self.runs_mapped(thread_id, status, page, |run| run).await
    }

    /// Like [`Self::runs`], but applies `map` to each run as it is read, so that the caller can drop large fields early.
    pub async fn runs_mapped(
        &self,
        thread_id: ThreadId,
        status: Option<RunStatus>,
        page: Page,
        map: impl Fn(Run) -> Run,
    ) -> Result<Vec<Run>> {
        let select = Sql::new(
            "SELECT * FROM runs WHERE thread_id = $1 AND owner = $5 AND ($2 IS NULL OR status = $2)
             ORDER BY sequence DESC LIMIT $3 OFFSET $4",
        );
        let select = select
            .bind(thread_id.0)
            .bind(status.as_ref().map(variant_name))
            .bind(page.fetch_count() as i64)
            .bind(page.offset);
        select.bind(&self.owner).all(self, |row| read(&row).map(&map)).await
    }

    /// Returns the runs in `run_ids` that are pending or running, each with the id of its last stored event.
    pub async fn unfinished_among(&self, run_ids: &[RunId]) -> Result<HashMap<RunId, Option<i64>>> {
        let select = Sql::new(
            "SELECT run_id, (SELECT max(last_event_id) FROM event_batches WHERE run_id = runs.run_id) AS last
             FROM runs WHERE status IN ('pending', 'running') AND run_id",
        );
        let select = select.push_in(run_ids.iter().map(|id| id.0).collect::<Vec<_>>());
        let read_last_event = |row: Row| Ok((row.id("run_id", RunId)?, row.get("last")?));
        let last_events: Vec<(RunId, Option<i64>)> = select.all(self, read_last_event).await?;
        Ok(last_events.into_iter().collect())
    }

    /// Deletes a run that is not running. Its checkpoints are kept, unless its thread is temporary and is deleted with
    /// it.
    pub async fn delete_run(&self, thread_id: ThreadId, run_id: RunId) -> Result<()> {
        self.write_locked(thread_id.0, move |db, owner| {
            async move {
                let run = get(&mut *db, owner, thread_id, run_id).await?;
                let steering = Sql::new("SELECT 1 FROM steering WHERE run_id = $1 AND input IS NOT NULL LIMIT 1");
                if run.status.is_finished() && steering.bind(run_id.0).optional(&mut *db).await?.is_some() {
                    let message = format!("Run {run_id} has steering messages that wait for the thread's next run");
                    return Err(StorageError::Conflict(message));
                }
                let delete = Sql::new("DELETE FROM runs WHERE run_id = $1 AND status != 'running'");
                match delete.bind(run_id.0).execute(&mut *db).await? {
                    0 => Err(StorageError::Conflict(format!(
                        "Run {run_id} is running: cancel it first"
                    ))),
                    _ if run.kwargs.temporary => threads::delete_if_present(db, owner, thread_id).await.map(drop),
                    _ => Ok(()),
                }
            }
            .boxed()
        })
        .await
    }
}

async fn get(db: impl Into<Target<'_>>, owner: &Owner, thread_id: ThreadId, run_id: RunId) -> Result<Run> {
    let select = Sql::new("SELECT * FROM runs WHERE run_id = $1 AND thread_id = $2 AND owner = $3");
    let select = select.bind(run_id.0).bind(thread_id.0).bind(owner);
    let row = select
        .optional(db)
        .await?
        .ok_or_else(|| StorageError::not_found("Run", run_id))?;
    read(&row)
}

async fn delete(db: &mut Connection, run_id: RunId) -> Result<()> {
    Sql::new("DELETE FROM runs WHERE run_id = $1")
        .bind(run_id.0)
        .execute(db)
        .await?;
    Ok(())
}

fn read(row: &Row) -> Result<Run> {
    Ok(Run {
        run_id: row.id("run_id", RunId)?,
        thread_id: row.id("thread_id", ThreadId)?,
        assistant_id: row.id("assistant_id", AssistantId)?,
        status: row.variant("status")?,
        created_at: row.time("created_at")?,
        updated_at: row.time("updated_at")?,
        multitask_strategy: row.variant("multitask_strategy")?,
        metadata: row.json("metadata")?,
        kwargs: row.json("kwargs")?,
        error: row.json_or_null("error")?,
        stop_reason: row.variant_or_null("stop_reason")?,
        usage: None,
        requester: row.json_or_null("requester")?,
    })
}
