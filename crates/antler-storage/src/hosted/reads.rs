//! Reading a hosted graph's checkpoints, its channels' values, and a thread's latest state (`hosted_heads`).

use std::collections::{BTreeMap, HashMap};

use antler_protocol::{JsonObject, Owner, RunId, State, ThreadId, Timestamp, json};
use futures::StreamExt;
use serde::{Deserialize, Serialize};

use super::{HostedCheckpoint, HostedWrite, parts};
use crate::scan::page_of_matches;
use crate::sql::{Row, Sql, Target};
use crate::{Result, Storage, StorageError};

/// The condition that a row belongs to the thread `$1`, if the owner `$2` has that thread.
const BELONGS_TO_THREAD: &str = "thread_id = (SELECT thread_id FROM threads WHERE thread_id = $1 AND owner = $2)";

/// A checkpoint must match every field that is set.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CheckpointQuery {
    pub namespace: Option<String>,
    pub id: Option<String>,
    /// Matches only the checkpoints that are older than this id.
    pub before: Option<String>,
    /// Matches only the checkpoint with this id and older ones.
    pub until: Option<String>,
    pub metadata: JsonObject,
    pub limit: Option<usize>,
}

/// A channel's value, reassembled from its chain of stored versions.
#[derive(Debug, Serialize)]
pub struct WholeValue {
    pub channel: String,
    pub shape: String,
    /// The number and total size of the rows that were read for the value. When these grow too large, the worker stores
    /// the value in full instead of as a delta.
    pub rows: usize,
    pub bytes: usize,
    #[serde(skip)]
    pub parts: Vec<u8>,
}

/// What earlier attempts at a run have stored.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct HostedProgress {
    pub has_checkpoint: bool,
    pub has_writes: bool,
}

impl Storage {
    /// Returns the matching checkpoints, newest first, each with its tasks' writes.
    pub async fn hosted_checkpoints(
        &self,
        thread_id: ThreadId,
        query: &CheckpointQuery,
    ) -> Result<Vec<(HostedCheckpoint, Vec<HostedWrite>)>> {
        let mut select = select_from("hosted_checkpoints", "*", &self.owner, thread_id);
        for (condition, value) in [
            (" AND namespace = ", &query.namespace),
            (" AND checkpoint_id = ", &query.id),
            (" AND checkpoint_id < ", &query.before),
            (" AND checkpoint_id <= ", &query.until),
        ] {
            if let Some(value) = value {
                select = select.push(condition).push_bind(value.as_str());
            }
        }
        select = select.push(" ORDER BY checkpoint_id DESC");
        if let Some(limit) = query.limit
            && query.metadata.is_empty()
        {
            select = select
                .push(" LIMIT ")
                .push_bind(i64::try_from(limit).unwrap_or(i64::MAX));
        }
        let rows = select.rows(self).map(|row| read_checkpoint(&row?));
        let matches = |checkpoint: &HostedCheckpoint| json::contains(&checkpoint.metadata, &query.metadata);
        let checkpoints = page_of_matches(rows, matches, 0, query.limit.unwrap_or(usize::MAX)).await?;

        let (Some(newest), Some(oldest)) = (checkpoints.first(), checkpoints.last()) else {
            return Ok(Vec::new());
        };
        let mut select = select_from("hosted_writes", "*", &self.owner, thread_id)
            .push(" AND checkpoint_id BETWEEN $3 AND $4")
            .bind(oldest.id.as_str())
            .bind(newest.id.as_str());
        if let Some(namespace) = &query.namespace {
            select = select.push(" AND namespace = ").push_bind(namespace.as_str());
        }
        let mut writes = HashMap::<_, Vec<_>>::new();
        for write in select.push(" ORDER BY written_at").all(self, read_write).await? {
            let checkpoint_key = (write.namespace.clone(), write.checkpoint_id.clone());
            writes.entry(checkpoint_key).or_default().push(write);
        }
        let with_writes = |checkpoint: HostedCheckpoint| {
            let checkpoint_writes = writes.remove(&(checkpoint.namespace.clone(), checkpoint.id.clone()));
            (checkpoint, effective_writes(checkpoint_writes.unwrap_or_default()))
        };
        Ok(checkpoints.into_iter().map(with_writes).collect())
    }

    pub async fn hosted_value(
        &self,
        thread_id: ThreadId,
        namespace: &str,
        channel: &str,
        version: &str,
    ) -> Result<WholeValue> {
        whole_value(self, &self.owner, thread_id, [namespace, channel, version]).await
    }

    /// Returns the thread's values, or `None` if no hosted graph has written any.
    pub async fn hosted_values(&self, thread_id: ThreadId) -> Result<Option<State>> {
        let select = select_from("hosted_heads", "state", &self.owner, thread_id);
        let row = select.optional(self).await?;
        row.map(|row| row.json("state").map(State::from_json)).transpose()
    }

    /// Returns the time of the last state update by a client, or `None` if a run has changed the state since.
    pub async fn hosted_edit_time(&self, thread_id: ThreadId) -> Result<Option<Timestamp>> {
        let select = select_from("hosted_heads", "edited_at", &self.owner, thread_id);
        let row = select.optional(self).await?;
        row.map_or(Ok(None), |row| row.time_or_null("edited_at"))
    }

    pub async fn hosted_progress(&self, thread_id: ThreadId, run_id: RunId) -> Result<HostedProgress> {
        let has_row = async |table| {
            let select = select_from(table, "1", &self.owner, thread_id).push(" AND run_id = $3 LIMIT 1");
            select.bind(run_id.0).optional(self).await.map(|row| row.is_some())
        };
        Ok(HostedProgress {
            has_checkpoint: has_row("hosted_checkpoints").await?,
            has_writes: has_row("hosted_writes").await?,
        })
    }
}

pub(super) fn select_from(table: &str, columns: &str, owner: &Owner, thread_id: ThreadId) -> Sql {
    Sql::new(format!("SELECT {columns} FROM {table} WHERE {BELONGS_TO_THREAD}"))
        .bind(thread_id.0)
        .bind(owner)
}

pub(super) async fn whole_value(
    db: impl Into<Target<'_>>,
    owner: &Owner,
    thread_id: ThreadId,
    [namespace, channel, version]: [&str; 3],
) -> Result<WholeValue> {
    let select = Sql::new(format!(
        "WITH RECURSIVE chain AS (
           SELECT shape, base, kept, parts, 0 AS depth FROM hosted_values
           WHERE {BELONGS_TO_THREAD} AND namespace = $3 AND channel = $4 AND version = $5
           UNION ALL
           SELECT older.shape, older.base, older.kept, older.parts, depth + 1 FROM chain CROSS JOIN hosted_values AS older
           WHERE thread_id = $1 AND namespace = $3 AND channel = $4 AND version = chain.base)
         SELECT shape, base, kept, parts FROM chain ORDER BY depth DESC"
    ));
    let select = select.bind(thread_id.0).bind(owner);
    let chain = select.bind(namespace).bind(channel).bind(version).all(db, Ok).await?;
    // If the oldest row has a base, that base is missing, so the value cannot be rebuilt.
    let shape = match (chain.first(), chain.last()) {
        (Some(oldest), Some(newest)) if oldest.text_or_null("base")?.is_none() => newest.text("shape")?.into_owned(),
        _ => {
            return Err(StorageError::NotFound(format!(
                "Version {version} of channel `{channel}`"
            )));
        }
    };
    let mut whole = Vec::new();
    let mut bytes = 0;
    // Each version reuses the first `kept` parts of the version before it, and appends its own parts.
    for row in &chain {
        let added = row.bytes("parts")?;
        bytes += added.len();
        whole.truncate(row.unsigned("kept")?);
        whole.extend(parts::split(added));
    }
    Ok(WholeValue {
        channel: channel.to_owned(),
        shape,
        rows: chain.len(),
        bytes,
        parts: parts::join(whole),
    })
}

/// Takes one checkpoint's writes, oldest first, and returns them in the order in which LangGraph applies them. Of the
/// writes with the same task and index, the first is kept. A negative index marks an error, an interrupt or a resume
/// value, and of those writes the last is kept.
fn effective_writes(writes: Vec<HostedWrite>) -> Vec<HostedWrite> {
    let mut by_position = BTreeMap::new();
    for write in writes {
        let position = (write.task_id.clone(), write.index);
        if write.index < 0 || !by_position.contains_key(&position) {
            by_position.insert(position, write);
        }
    }
    let mut effective = Vec::from_iter(by_position.into_values());
    effective.sort_by(|a, b| a.task_path.cmp(&b.task_path));
    effective
}

pub(super) fn read_checkpoint(row: &Row) -> Result<HostedCheckpoint> {
    Ok(HostedCheckpoint {
        namespace: row.text("namespace")?.into(),
        id: row.text("checkpoint_id")?.into(),
        parent_id: row.text_or_null("parent_id")?.map(String::from),
        metadata: row.json("metadata")?,
        channels: row.json("channels")?,
        body: row.get("body")?,
    })
}

fn read_write(row: Row) -> Result<HostedWrite> {
    Ok(HostedWrite {
        namespace: row.text("namespace")?.into(),
        checkpoint_id: row.text("checkpoint_id")?.into(),
        task_id: row.text("task_id")?.into(),
        task_path: row.text("task_path")?.into(),
        index: row.get("position")?,
        channel: row.text("channel")?.into(),
        body: row.get("body")?,
    })
}
