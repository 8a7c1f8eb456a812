//! Threads.

use std::collections::BTreeMap;
use std::time::Duration;

use antler_protocol::{
    AccessFilter, History, IfExists, Interrupt, JsonObject, Owner, RunError, Task, Thread, ThreadId, ThreadStatus,
    ThreadTtl, Timestamp, TtlRequest, TtlStrategy, json,
};
use futures::FutureExt;
use serde::Deserialize;

use crate::database::Connection;
use crate::sql::{Row, Sql, Statement, Target, statement, variant_name};
use crate::{Result, Storage, StorageError, Tip, checkpoints};

/// A thread without its `values`, which are replayed from its checkpoints.
#[derive(Clone, Debug)]
pub struct ThreadRecord {
    pub thread: Thread,
    pub tip: Option<Tip>,
}

pub struct NewThread {
    pub thread_id: ThreadId,
    pub metadata: JsonObject,
    pub ttl: Option<TtlRequest>,
    /// Empty, unless the thread is imported or copied.
    pub history: History,
}

/// The status that a thread has while no run is active on it. It is stored in the column `rest_status`.
#[derive(Clone, Debug, PartialEq)]
pub enum IdleStatus {
    Idle,
    /// A step is still pending. The value is the interrupt that it raised, if any.
    Interrupted(Option<Interrupt>),
    /// Tasks of a hosted graph are still pending. The value holds their interrupts, by task id.
    TasksInterrupted(BTreeMap<String, Vec<Interrupt>>),
    Failed(RunError),
}

/// The formats of the `interrupt` column: one interrupt at the head checkpoint, or a hosted graph's interrupts by task
/// id.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredInterrupts {
    AtHead(Interrupt),
    ByTask(BTreeMap<String, Vec<Interrupt>>),
}

impl IdleStatus {
    /// Returns `Interrupted` if a step follows the head of `history`, and otherwise `Idle`.
    pub fn at_head_of(history: &History) -> Self {
        if history.head().is_some_and(|head| head.next.is_some()) {
            Self::Interrupted(None)
        } else {
            Self::Idle
        }
    }

    pub(crate) fn error(&self) -> Option<&RunError> {
        if let Self::Failed(error) = self {
            Some(error)
        } else {
            None
        }
    }
}

impl Storage {
    pub async fn create_thread(&self, new: NewThread, if_exists: IfExists) -> Result<ThreadRecord> {
        // The fast path: nearly every thread is new and has no history, which takes one statement.
        if new.history.head().is_none() {
            let statement = insert(&self.owner, new.thread_id, &new.metadata, new.ttl);
            if let Some(row) = self
                .write_returning(statement.push(" RETURNING *, rest_status AS status"))
                .await?
            {
                return read(&row);
            }
        }
        let access = self.access.clone();
        self.write_locked(new.thread_id.0, move |db, owner| {
            async move {
                let insert_thread = insert(owner, new.thread_id, &new.metadata, new.ttl);
                let inserted = insert_thread.execute(&mut *db).await? == 1;
                let conflict = || StorageError::Conflict(format!("Thread with ID {} already exists", new.thread_id));
                if !inserted && if_exists == IfExists::Raise {
                    return Err(conflict());
                }
                if inserted && let Some(tip) = Tip::from_history(&new.history) {
                    // The inserts are built one at a time to limit memory use, because a copied thread can be of any
                    // size.
                    for insert in checkpoints::insert(new.thread_id, new.history.checkpoints(), tip) {
                        insert.execute(&mut *db).await?;
                    }
                    set_idle_status(new.thread_id, Some(tip), &IdleStatus::at_head_of(&new.history))
                        .execute(&mut *db)
                        .await?;
                }
                match find(db, owner, new.thread_id).await? {
                    Some(record) if inserted || access.allows(&record.thread.metadata) => Ok(record),
                    _ => Err(conflict()),
                }
            }
            .boxed()
        })
        .await
    }

    pub async fn thread(&self, thread_id: ThreadId) -> Result<ThreadRecord> {
        get_allowed(self, &self.owner, &self.access, thread_id).await
    }

    /// Merges the top-level keys of `metadata` into the thread's, and sets its time to live if one is given.
    pub async fn update_thread(
        &self,
        thread_id: ThreadId,
        metadata: JsonObject,
        ttl: Option<TtlRequest>,
    ) -> Result<ThreadRecord> {
        let access = self.access.clone();
        self.write_locked(thread_id.0, move |db, owner| {
            async move {
                let mut merged = get_allowed(&mut *db, owner, &access, thread_id).await?.thread.metadata;
                merged.extend(metadata);
                set_metadata(thread_id, &merged).execute(&mut *db).await?;
                if let Some(ttl) = ttl {
                    let set = Sql::new("UPDATE threads SET ttl = $2, ttl_strategy = $3 WHERE thread_id = $1");
                    set.bind(thread_id.0)
                        .bind(micros(ttl.ttl))
                        .bind(variant_name(&ttl.strategy))
                        .execute(&mut *db)
                        .await?;
                }
                get(db, owner, thread_id).await
            }
            .boxed()
        })
        .await
    }

    /// Sets the dates of an imported thread. A thread with a time to live keeps its `updated_at`, or it might expire at
    /// once.
    pub async fn backdate_thread(&self, thread_id: ThreadId, created: Timestamp, updated: Timestamp) -> Result<()> {
        let set = Sql::new(
            "UPDATE threads SET created_at = $3, state_updated_at = $4,
               updated_at = CASE WHEN ttl IS NULL THEN $4 ELSE updated_at END
             WHERE thread_id = $1 AND owner = $2",
        );
        self.write_one(set.bind(thread_id.0).bind(&self.owner).bind(created).bind(updated))
            .await
            .map(drop)
    }

    /// Deletes a thread with everything that belongs to it. That includes unfinished runs, whose next write is fenced.
    pub async fn delete_thread(&self, thread_id: ThreadId) -> Result<()> {
        let existed = self
            .write_locked(thread_id.0, move |db, owner| {
                delete_if_present(db, owner, thread_id).boxed()
            })
            .await?;
        if existed {
            Ok(())
        } else {
            Err(StorageError::not_found("Thread", thread_id))
        }
    }

    /// Deletes a thread if it is still expired, and returns whether it did.
    pub async fn delete_thread_if_expired(&self, thread_id: ThreadId) -> Result<bool> {
        self.write_locked(thread_id.0, move |db, owner| {
            async move {
                let expired = get(&mut *db, owner, thread_id).await?.thread.has_expired();
                Ok(expired && delete_if_present(db, owner, thread_id).await?)
            }
            .boxed()
        })
        .await
    }

    /// Returns up to `limit` threads, of any owner, that have expired and are not busy. A thread with the strategy
    /// `keep_latest` is left out if it has nothing to prune.
    pub async fn expired_threads(&self, limit: u32) -> Result<Vec<(Owner, ThreadId, TtlStrategy)>> {
        let expired = Sql::new(
            "SELECT owner, thread_id, ttl_strategy FROM threads_with_status
             WHERE ttl IS NOT NULL AND updated_at + ttl <= $1 AND status != 'busy'
               AND (ttl_strategy = 'delete' OR checkpoint_count > 1 OR EXISTS (
                 SELECT 1 FROM hosted_heads WHERE thread_id = threads_with_status.thread_id AND pruned_at IS NULL))
             LIMIT $2",
        );
        let read = |row: Row| {
            Ok((
                row.owner()?,
                row.id("thread_id", ThreadId)?,
                row.variant("ttl_strategy")?,
            ))
        };
        expired.bind(Timestamp::now()).bind(limit).all(self, read).await
    }
}

/// Builds the insert of a new thread, which changes no row if the id is taken.
pub(crate) fn insert(owner: &Owner, thread_id: ThreadId, metadata: &JsonObject, ttl: Option<TtlRequest>) -> Sql {
    Sql::new(
        "INSERT INTO threads
         (thread_id, created_at, updated_at, state_updated_at, rest_status, metadata, ttl, ttl_strategy, owner)
         VALUES ($1, $2, $2, $2, 'idle', $3, $4, $5, $6) ON CONFLICT DO NOTHING",
    )
    .bind(thread_id.0)
    .bind(Timestamp::now())
    .bind(json::to_text(metadata))
    .bind(ttl.map(|ttl| micros(ttl.ttl)))
    .bind(ttl.map(|ttl| variant_name(&ttl.strategy)))
    .bind(owner)
}

pub(crate) async fn get(db: impl Into<Target<'_>>, owner: &Owner, thread_id: ThreadId) -> Result<ThreadRecord> {
    find(db, owner, thread_id)
        .await?
        .ok_or_else(|| StorageError::not_found("Thread", thread_id))
}

pub(crate) async fn get_allowed(
    db: impl Into<Target<'_>>,
    owner: &Owner,
    access: &AccessFilter,
    thread_id: ThreadId,
) -> Result<ThreadRecord> {
    let record = find(db, owner, thread_id).await?;
    record
        .filter(|record| access.allows(&record.thread.metadata))
        .ok_or_else(|| StorageError::not_found("Thread", thread_id))
}

async fn find(db: impl Into<Target<'_>>, owner: &Owner, thread_id: ThreadId) -> Result<Option<ThreadRecord>> {
    let select = Sql::new("SELECT * FROM threads_with_status WHERE thread_id = $1 AND owner = $2");
    let row = select.bind(thread_id.0).bind(owner).optional(db).await?;
    row.as_ref().map(read).transpose()
}

pub(crate) fn set_metadata(thread_id: ThreadId, metadata: &JsonObject) -> Statement {
    statement!(
        "UPDATE threads SET metadata = {metadata}, updated_at = {now} WHERE thread_id = {thread_id}",
        thread_id = thread_id.0,
        metadata = json::to_text(metadata),
        now = Timestamp::now()
    )
}

/// Builds the update of a thread's idle status. It also moves the tip, if one is given.
pub(crate) fn set_idle_status(thread_id: ThreadId, tip: Option<Tip>, idle_status: &IdleStatus) -> Statement {
    let (status, interrupt) = match idle_status {
        IdleStatus::Idle => (ThreadStatus::Idle, None),
        IdleStatus::Interrupted(interrupt) => (ThreadStatus::Interrupted, interrupt.as_ref().map(json::to_text)),
        IdleStatus::TasksInterrupted(by_task) => (ThreadStatus::Interrupted, Some(json::to_text(by_task))),
        IdleStatus::Failed(_) => (ThreadStatus::Error, None),
    };
    statement!(
        "UPDATE threads SET rest_status = {status}, error = {error}, interrupt = {interrupt}, updated_at = {now},
             head_id = coalesce({head}, head_id), checkpoint_count = coalesce({length}, checkpoint_count),
             state_updated_at = CASE WHEN {head} IS NULL THEN state_updated_at ELSE {now} END
         WHERE thread_id = {thread_id}",
        thread_id = thread_id.0,
        status = variant_name(&status),
        error = idle_status
            .error()
            .map(|error| json::to_text(&error.without_traceback())),
        interrupt = interrupt,
        now = Timestamp::now(),
        head = tip.map(|tip| tip.head.0),
        length = tip.map(|tip| tip.length)
    )
}

pub(crate) async fn delete_if_present(db: &mut Connection, owner: &Owner, thread_id: ThreadId) -> Result<bool> {
    let delete = Sql::new("DELETE FROM threads WHERE thread_id = $1 AND owner = $2");
    Ok(delete.bind(thread_id.0).bind(owner).execute(db).await? == 1)
}

pub(crate) fn read(row: &Row) -> Result<ThreadRecord> {
    let tip = Tip::read(row)?;
    let status = row.variant("status")?;
    let updated_at = row.time("updated_at")?;
    // The last run's interrupt and error do not apply while another run is active.
    let (interrupt, error) = if status == ThreadStatus::Busy {
        (None, None)
    } else {
        (row.json_or_null("interrupt")?, row.json_or_null("error")?)
    };
    let interrupts = match (interrupt, tip) {
        (Some(StoredInterrupts::AtHead(interrupt)), Some(tip)) => {
            BTreeMap::from([(Task::id_after(tip.head).to_string(), vec![interrupt])])
        }
        (Some(StoredInterrupts::ByTask(by_task)), _) => by_task,
        _ => BTreeMap::new(),
    };
    let ttl = match (row.get::<Option<i64>>("ttl")?, row.variant_or_null("ttl_strategy")?) {
        (Some(ttl_micros), Some(strategy)) => {
            let duration = Duration::from_micros(ttl_micros.unsigned_abs());
            Some(ThreadTtl {
                strategy,
                ttl_minutes: duration.as_secs_f64() / 60.0,
                expires_at: updated_at.plus(duration),
            })
        }
        _ => None,
    };
    let thread = Thread {
        thread_id: row.id("thread_id", ThreadId)?,
        created_at: row.time("created_at")?,
        updated_at,
        state_updated_at: row.time("state_updated_at")?,
        metadata: row.json("metadata")?,
        config: JsonObject::new(),
        status,
        values: None,
        interrupts,
        error,
        ttl,
    };
    Ok(ThreadRecord { thread, tip })
}

/// Converts to microseconds, capped at the largest timestamp so that adding it to a timestamp cannot overflow.
fn micros(duration: Duration) -> i64 {
    Timestamp::from_micros(0).plus(duration).as_micros()
}
