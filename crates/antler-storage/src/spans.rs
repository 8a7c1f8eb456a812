//! A run's spans. They are stored in batches, so that a commit inserts one row regardless of how many spans have
//! changed.

use std::collections::BTreeMap;

use antler_protocol::{RunId, RunStatus, Span, ThreadId, Timestamp, json};

use crate::sql::{Sql, Statement, statement};
use crate::{Result, Storage, StorageError};

#[derive(Clone, Debug)]
pub struct SpanBatch {
    /// When the spans were collected. It identifies the batch within its run, so a batch saved twice is stored once.
    pub taken_at: Timestamp,
    pub spans: Vec<Span>,
}

/// The times of a run that are known without its spans.
#[derive(Clone, Copy, Debug)]
pub struct RunTimes {
    pub created_at: Timestamp,
    /// The earliest time at which the run could start.
    pub due_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub was_claimed: bool,
}

impl Storage {
    pub async fn run_times(&self, thread_id: ThreadId, run_id: RunId) -> Result<RunTimes> {
        let select = Sql::new(
            "SELECT created_at, start_at, updated_at, status, attempt FROM runs
             WHERE run_id = $1 AND thread_id = $2 AND owner = $3",
        );
        let select = select.bind(run_id.0).bind(thread_id.0).bind(&self.owner);
        let row = select
            .optional(self)
            .await?
            .ok_or_else(|| StorageError::not_found("Run", run_id))?;
        let is_finished = row.variant::<RunStatus>("status")?.is_finished();
        Ok(RunTimes {
            created_at: row.time("created_at")?,
            due_at: row.time("start_at")?,
            ended_at: is_finished.then_some(row.time("updated_at")?),
            was_claimed: row.get::<i64>("attempt")? > 0,
        })
    }

    /// Returns the latest version of each of a run's spans, sorted by id. The caller must have checked the run's
    /// owner.
    pub async fn spans(&self, run_id: RunId) -> Result<Vec<Span>> {
        let select = Sql::new("SELECT spans FROM span_batches WHERE run_id = $1 ORDER BY taken_at").bind(run_id.0);
        let batches = select.all(self, |row| row.json::<Vec<Span>>("spans")).await?;
        let mut spans = BTreeMap::new();
        for span in batches.into_iter().flatten() {
            // An ended span is never replaced. With clock skew between nodes, the batch that ends a span can sort
            // before the batch that opens it.
            if spans.get(&span.id).is_none_or(Span::is_open) {
                spans.insert(span.id, span);
            }
        }
        Ok(spans.into_values().collect())
    }
}

pub(crate) fn insert(run_id: RunId, batch: &SpanBatch) -> Statement {
    statement!(
        "INSERT INTO span_batches VALUES ({run_id}, {taken_at}, {spans}) ON CONFLICT DO NOTHING",
        run_id = run_id.0,
        taken_at = batch.taken_at,
        spans = json::to_text(&batch.spans)
    )
}
