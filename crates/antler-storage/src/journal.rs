//! The journal: what the unfinished steps of a thread have done. A step is identified by the checkpoint at which it
//! became pending.

use std::collections::HashMap;

use antler_protocol::{CheckpointId, ThreadId};
use uuid::Uuid;

use crate::sql::{Row, Sql, Statement, statement};
use crate::{Attempt, Result, Storage};

#[derive(Clone, Debug)]
pub enum JournalWrite {
    /// Adds an entry, or replaces the one with this key.
    Put {
        step: CheckpointId,
        key: Uuid,
        entry: String,
    },
    /// Deletes the entries of a step that has completed.
    Clear { step: CheckpointId },
}

impl Storage {
    /// Returns a step's entries by key. If the attempt's run began under data format version 5, its entries in the old
    /// `journal` table are included.
    pub async fn journal(&self, attempt: Attempt, step: CheckpointId) -> Result<HashMap<Uuid, String>> {
        let select = Sql::new(
            "SELECT key, entry FROM step_journal WHERE thread_id = $1 AND checkpoint_id = $2
             UNION ALL SELECT task_id, entry FROM journal WHERE run_id = $3",
        );
        let select = select.bind(attempt.thread_id.0).bind(step.0).bind(attempt.run_id.0);
        let read = |row: Row| Ok((row.get("key")?, row.text("entry")?.into()));
        let entries: Vec<(Uuid, String)> = select.all(self, read).await?;
        Ok(entries.into_iter().collect())
    }
}

pub(crate) fn write(thread_id: ThreadId, write: &JournalWrite) -> Statement {
    match write {
        JournalWrite::Put { step, key, entry } => statement!(
            "INSERT INTO step_journal VALUES ({thread_id}, {step}, {key}, {entry})
             ON CONFLICT (thread_id, checkpoint_id, key) DO UPDATE SET entry = {entry}",
            thread_id = thread_id.0,
            step = step.0,
            key = *key,
            entry = entry.as_str(),
        ),
        JournalWrite::Clear { step } => statement!(
            "DELETE FROM step_journal WHERE thread_id = {thread_id} AND checkpoint_id = {step}",
            thread_id = thread_id.0,
            step = step.0,
        ),
    }
}

/// Builds the update that moves a step's entries to another checkpoint.
pub(crate) fn move_step(thread_id: ThreadId, from: CheckpointId, to: CheckpointId) -> Statement {
    statement!(
        "UPDATE step_journal SET checkpoint_id = {to} WHERE thread_id = {thread_id} AND checkpoint_id = {from}",
        thread_id = thread_id.0,
        from = from.0,
        to = to.0,
    )
}

/// Builds the deletion of the entries whose checkpoint no longer exists.
pub(crate) fn delete_orphans(thread_id: ThreadId) -> Statement {
    statement!(
        "DELETE FROM step_journal WHERE thread_id = {thread_id}
         AND checkpoint_id NOT IN (SELECT checkpoint_id FROM checkpoints WHERE thread_id = {thread_id})",
        thread_id = thread_id.0,
    )
}
