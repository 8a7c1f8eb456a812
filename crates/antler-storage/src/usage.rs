//! The model usage of runs and background jobs, by thread.
//!
//! A row's `spender_id` is the id of the run that made the calls, or a random id for each usage entry of a job.

use std::collections::HashMap;

use antler_protocol::{RunId, ThreadId, UsageEntry, UsageSummary, json};
use futures::FutureExt;
use uuid::Uuid;

use crate::sql::{Row, Sql, Statement, statement};
use crate::{Result, Storage, spending};

/// The total usage of one run, or of one attempt at a job.
#[derive(Clone, Debug)]
pub struct UsageRecord {
    /// The run that made the calls, or `None` for a job.
    pub run_id: Option<RunId>,
    pub usage: UsageSummary,
}

impl Storage {
    pub async fn usage_records(&self, thread_id: ThreadId) -> Result<Vec<UsageRecord>> {
        self.thread(thread_id).await?;
        let select = Sql::new("SELECT * FROM usage WHERE thread_id = $1").bind(thread_id.0);
        select.all(self, |row| read(&row)).await
    }

    /// Returns the usage of each run in `run_ids` that has called a model. The caller must have checked the thread's
    /// owner.
    pub async fn usage_by_run(&self, thread_id: ThreadId, run_ids: &[RunId]) -> Result<HashMap<RunId, UsageSummary>> {
        let select = Sql::new("SELECT * FROM usage WHERE thread_id = $1 AND spender_id").bind(thread_id.0);
        let select = select.push_in(run_ids.iter().map(|id| id.0).collect::<Vec<_>>());
        let usage_records = select
            .all(self, |row| Ok((row.id("spender_id", RunId)?, read(&row)?.usage)))
            .await?;
        Ok(usage_records.into_iter().collect())
    }

    /// Records a job's usage for this owner, and for the thread unless that has been deleted.
    pub async fn add_job_usage(&self, thread_id: ThreadId, entry: UsageEntry) -> Result<()> {
        self.write_locked(thread_id.0, move |db, owner| {
            let entries = [entry];
            let writes = [
                put(thread_id, None, &entries),
                spending::put(owner, Uuid::new_v4(), &entries),
            ];
            db.execute_all(writes).boxed()
        })
        .await
    }
}

/// Builds the upsert of usage. A run's entries replace those that it saved before, so saving twice does not count
/// twice.
pub(crate) fn put(thread_id: ThreadId, run_id: Option<RunId>, entries: &[UsageEntry]) -> Statement {
    statement!(
        "INSERT INTO usage SELECT thread_id, {spender_id}, {is_run}, {entries} FROM threads WHERE thread_id = {thread_id}
         ON CONFLICT (thread_id, spender_id) DO UPDATE SET charges = {entries}",
        thread_id = thread_id.0,
        spender_id = run_id.map_or_else(Uuid::new_v4, |run_id| run_id.0),
        is_run = run_id.is_some(),
        entries = json::to_text(entries),
    )
}

fn read(row: &Row) -> Result<UsageRecord> {
    Ok(UsageRecord {
        run_id: if row.get("is_run")? {
            Some(row.id("spender_id", RunId)?)
        } else {
            None
        },
        usage: row.json::<Vec<UsageEntry>>("charges")?.into_iter().collect(),
    })
}
