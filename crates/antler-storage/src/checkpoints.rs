//! A thread's checkpoints.

use std::sync::Arc;

use antler_protocol::{Checkpoint, CheckpointId, History, Owner, RunId, ThreadId, ThreadStatus, Timestamp, json};
use futures::FutureExt;

use crate::database::Connection;
use crate::sql::{Row, Sql, Statement, statement, variant_name};
use crate::{IdleStatus, Result, Storage, StorageError, journal, threads};

/// The row limit keeps an insert well below the database's limit on parameters per statement.
const MAX_ROWS_PER_INSERT: usize = 64;

/// The head and length of a history. Checkpoints are immutable, so two histories of a thread with the same tip are
/// equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tip {
    pub(crate) head: CheckpointId,
    pub(crate) length: i64,
}

impl Tip {
    pub fn from_history(history: &History) -> Option<Self> {
        Some(Self {
            head: history.head()?.id,
            length: history.checkpoints().len() as i64,
        })
    }

    pub(crate) fn read(thread: &Row) -> Result<Option<Self>> {
        let length = thread.get("checkpoint_count")?;
        Ok(thread
            .id_or_null("head_id", CheckpointId)?
            .map(|head| Self { head, length }))
    }
}

impl Storage {
    /// Reads a thread's history. Checkpoints that are already in `known`, an earlier result, are not read again.
    pub async fn history(&self, thread_id: ThreadId, known: &History) -> Result<History> {
        let last_known = known.head().map(|head| head.id);
        let mut reused = known.checkpoints().to_vec();
        // The last known checkpoint is read again, to detect a rollback or a pruning since then.
        reused.pop();
        let mut rows = self.checkpoints_from(thread_id, reused.len()).await?;
        let first_read = rows
            .first()
            .map(|row| row.id("checkpoint_id", CheckpointId))
            .transpose()?;
        if !reused.is_empty() && first_read != last_known {
            reused.clear();
            rows = self.checkpoints_from(thread_id, 0).await?;
        }
        // Parse on the blocking pool, because a long thread is megabytes of JSON.
        let parse = move || {
            let added = rows.iter().map(|row| read(row).map(Arc::new));
            let checkpoints: Result<Vec<_>> = reused.into_iter().map(Ok).chain(added).collect();
            checkpoints.map(History::new)
        };
        tokio::task::spawn_blocking(parse).await?
    }

    async fn checkpoints_from(&self, thread_id: ThreadId, position: usize) -> Result<Vec<Row>> {
        let select = Sql::new(
            "SELECT * FROM checkpoints WHERE thread_id = (SELECT thread_id FROM threads WHERE thread_id = $1 AND owner = $2)
               AND position >= $3 ORDER BY position",
        );
        select
            .bind(thread_id.0)
            .bind(&self.owner)
            .bind(position as i64)
            .all(self, Ok)
            .await
    }

    /// Stores a client's state update: the checkpoints of `history` after `base`. Fails with a conflict if the thread
    /// is busy, or if its tip is no longer `base`.
    pub async fn extend_history(
        &self,
        thread_id: ThreadId,
        base: Option<Tip>,
        history: &History,
        idle_status: IdleStatus,
    ) -> Result<()> {
        let Some(tip) = Tip::from_history(history) else {
            return Ok(());
        };
        let stored_count = base.map_or(0, |base| base.length as usize);
        let added = history.checkpoints()[stored_count..].to_vec();
        self.write_locked(thread_id.0, move |db, owner| {
            async move {
                check_unchanged(db, owner, thread_id, base).await?;
                let set_status = threads::set_idle_status(thread_id, Some(tip), &idle_status);
                db.execute_all(insert(thread_id, &added, tip).chain([set_status])).await
            }
            .boxed()
        })
        .await
    }

    /// Replaces the whole history with the checkpoint `root`. Fails with a conflict if the thread is busy, or if its
    /// tip is no longer `base`.
    ///
    /// `pending_step` is the checkpoint under which the journal stores the unfinished step's entries. They are moved to
    /// `root`, so that the step can still resume.
    pub async fn replace_history(
        &self,
        thread_id: ThreadId,
        base: Option<Tip>,
        root: Arc<Checkpoint>,
        pending_step: CheckpointId,
    ) -> Result<()> {
        let tip = Tip {
            head: root.id,
            length: 1,
        };
        let mut writes = vec![
            statement!(
                "DELETE FROM checkpoints WHERE thread_id = {thread_id}",
                thread_id = thread_id.0
            ),
            // Stored events refer to checkpoints for their state, so they must be deleted too.
            statement!(
                "DELETE FROM event_batches WHERE run_id IN (SELECT run_id FROM runs WHERE thread_id = {thread_id})",
                thread_id = thread_id.0,
            ),
            journal::move_step(thread_id, pending_step, root.id),
            move_tip(thread_id, tip),
        ];
        self.write_locked(thread_id.0, move |db, owner| {
            async move {
                check_unchanged(db, owner, thread_id, base).await?;
                writes.extend(insert(thread_id, &[root], tip));
                writes.push(journal::delete_orphans(thread_id));
                db.execute_all(writes).await
            }
            .boxed()
        })
        .await
    }
}

async fn check_unchanged(db: &mut Connection, owner: &Owner, thread_id: ThreadId, base: Option<Tip>) -> Result<()> {
    let record = threads::get(db, owner, thread_id).await?;
    if record.thread.status == ThreadStatus::Busy {
        return Err(StorageError::thread_busy(thread_id));
    }
    if record.tip != base {
        return Err(StorageError::thread_changed(thread_id));
    }
    Ok(())
}

/// Builds the statements that append `checkpoints` to a history, so that it ends at `tip`. They are idempotent.
pub(crate) fn insert(
    thread_id: ThreadId,
    checkpoints: &[Arc<Checkpoint>],
    tip: Tip,
) -> impl Iterator<Item = Statement> {
    let first_position = tip.length - checkpoints.len() as i64;
    let mut positions = first_position..;
    checkpoints.chunks(MAX_ROWS_PER_INSERT).map(move |chunk| {
        let mut insert = statement!(
            "INSERT INTO checkpoints
                 (thread_id, position, checkpoint_id, parent_id, run_id, created_at, source, step, next, metadata, changes)
             VALUES "
        );
        for (index, (checkpoint, position)) in chunk.iter().zip(&mut positions).enumerate() {
            if index > 0 {
                insert.append(statement!(", "));
            }
            insert.append(statement!(
                "({thread_id}, {position}, {id}, {parent}, {run_id}, {created_at}, {source}, {step}, {next}, {metadata},
                  {changes})",
                thread_id = thread_id.0,
                position = position,
                id = checkpoint.id.0,
                parent = checkpoint.parent.map(|id| id.0),
                run_id = checkpoint.run_id.map(|id| id.0),
                created_at = checkpoint.created_at,
                source = variant_name(&checkpoint.source),
                step = checkpoint.step,
                next = checkpoint.next.clone(),
                metadata = json::to_text(&checkpoint.metadata),
                changes = json::to_text(&checkpoint.update),
            ));
        }
        insert.append(statement!(" ON CONFLICT DO NOTHING"));
        insert
    })
}

pub(crate) fn move_tip(thread_id: ThreadId, tip: Tip) -> Statement {
    statement!(
        "UPDATE threads SET head_id = {head}, checkpoint_count = {length}, state_updated_at = {now}
         WHERE thread_id = {thread_id}",
        thread_id = thread_id.0,
        head = tip.head.0,
        length = tip.length,
        now = Timestamp::now(),
    )
}

/// Deletes the checkpoints of a running run. The run is the thread's only writer, so its checkpoints are the newest in
/// the history.
pub(crate) async fn roll_back(db: &mut Connection, thread_id: ThreadId, run_id: RunId) -> Result<()> {
    let delete = Sql::new("DELETE FROM checkpoints WHERE thread_id = $1 AND run_id = $2");
    delete.bind(thread_id.0).bind(run_id.0).execute(&mut *db).await?;
    Sql::new(
        "UPDATE threads SET
           head_id = (SELECT checkpoint_id FROM checkpoints WHERE thread_id = $1 ORDER BY position DESC LIMIT 1),
           checkpoint_count = (SELECT count(*) FROM checkpoints WHERE thread_id = $1)
         WHERE thread_id = $1",
    )
    .bind(thread_id.0)
    .execute(db)
    .await?;
    Ok(())
}

fn read(row: &Row) -> Result<Checkpoint> {
    Ok(Checkpoint {
        id: row.id("checkpoint_id", CheckpointId)?,
        parent: row.id_or_null("parent_id", CheckpointId)?,
        run_id: row.id_or_null("run_id", RunId)?,
        created_at: row.time("created_at")?,
        source: row.variant("source")?,
        step: row.get("step")?,
        next: row.text_or_null("next")?.map(String::from),
        metadata: row.json("metadata")?,
        update: row.json("changes")?,
    })
}
