//! Stored stream events. They are kept in batches, whose encoding is up to the runtime.

use antler_protocol::{RunId, ThreadId, Timestamp};

use crate::sql::{Row, Sql, Statement, statement};
use crate::{Result, Storage};

#[derive(Clone, Debug)]
pub struct EventBatch {
    pub last_event_id: i64,
    pub events: Vec<u8>,
}

impl Storage {
    /// Returns a run's first `limit` batches that hold an event after `event_id`. The caller must have checked the
    /// run's owner.
    pub async fn event_batches_after(&self, run_id: RunId, event_id: i64, limit: u32) -> Result<Vec<EventBatch>> {
        let select = Sql::new(
            "SELECT last_event_id, events FROM event_batches WHERE run_id = $1 AND last_event_id > $2
             ORDER BY last_event_id LIMIT $3",
        );
        select.bind(run_id.0).bind(event_id).bind(limit).all(self, read).await
    }

    /// Like [`Self::event_batches_after`], but for all runs of a thread.
    pub async fn thread_event_batches_after(
        &self,
        thread_id: ThreadId,
        event_id: i64,
        limit: u32,
    ) -> Result<Vec<EventBatch>> {
        // The subquery reads only keys. `CROSS JOIN` makes SQLite start from the thread's runs instead of scanning all
        // events.
        let select = Sql::new(
            "SELECT last_event_id, events FROM event_batches WHERE (run_id, last_event_id) IN (
               SELECT runs.run_id, last_event_id FROM runs CROSS JOIN event_batches AS batches
               WHERE thread_id = $1 AND owner = $4 AND batches.run_id = runs.run_id AND last_event_id > $2
               ORDER BY last_event_id LIMIT $3)
             ORDER BY last_event_id",
        );
        let select = select.bind(thread_id.0).bind(event_id).bind(limit).bind(&self.owner);
        select.all(self, read).await
    }

    /// The id of the last stored event of a run.
    pub async fn last_event_id(&self, run_id: RunId) -> Result<Option<i64>> {
        let select = Sql::new("SELECT max(last_event_id) AS last FROM event_batches WHERE run_id = $1");
        select.bind(run_id.0).one(self).await?.get("last")
    }

    /// Deletes the events of a limited number of runs that ended before `cutoff`, and returns whether there were any.
    pub async fn delete_events_before(&self, cutoff: Timestamp) -> Result<bool> {
        // An event's id is its time in microseconds, so it can be compared with `cutoff`.
        let delete = Sql::new(
            "DELETE FROM event_batches WHERE run_id IN (
               SELECT run_id FROM event_batches JOIN runs USING (run_id)
               WHERE last_event_id < $1 AND updated_at < $1 AND status NOT IN ('pending', 'running')
               LIMIT 256)",
        );
        Ok(self.write_one(delete.bind(cutoff)).await? > 0)
    }
}

fn read(row: Row) -> Result<EventBatch> {
    Ok(EventBatch {
        last_event_id: row.get("last_event_id")?,
        events: row.get("events")?,
    })
}

pub(crate) fn insert(run_id: RunId, batch: &EventBatch) -> Statement {
    statement!(
        "INSERT INTO event_batches VALUES ({run_id}, {last_event_id}, {events}) ON CONFLICT DO NOTHING",
        run_id = run_id.0,
        last_event_id = batch.last_event_id,
        events = batch.events.clone()
    )
}
