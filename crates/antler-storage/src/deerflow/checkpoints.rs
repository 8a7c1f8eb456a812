//! Reads the tables of LangGraph's own checkpointers, which differ between SQLite and PostgreSQL.

use std::collections::HashMap;

use antler_protocol::JsonObject;
use serde_json::Value;

use super::{DeerFlowConnection, DeerFlowDatabase, msgpack};
use crate::sql::{Row, Sql};
use crate::{Result, StorageError};

/// One checkpoint of a thread's main graph.
pub struct DeerFlowCheckpoint {
    thread_id: String,
    pub id: String,
    parent_id: Option<String>,
}

impl DeerFlowDatabase {
    /// Returns the ids of all threads that have a checkpoint.
    pub async fn checkpointed_threads(&mut self) -> Result<Vec<String>> {
        let select = Sql::new("SELECT DISTINCT thread_id FROM checkpoints");
        select.all(self.target(), |row| Ok(row.text("thread_id")?.into())).await
    }

    /// Returns a thread's newest checkpoint and its ancestors, oldest first.
    pub async fn lineage(&mut self, thread_id: &str) -> Result<Vec<DeerFlowCheckpoint>> {
        let select = Sql::new(
            "SELECT checkpoint_id, parent_checkpoint_id FROM checkpoints WHERE thread_id = $1 AND checkpoint_ns = ''",
        );
        let read = |row: Row| {
            let parent_id = row.text_or_null("parent_checkpoint_id")?.map(String::from);
            Ok((row.text("checkpoint_id")?.into_owned(), parent_id))
        };
        let rows = select.bind(thread_id).all(self.target(), read).await?;
        let mut parents: HashMap<_, _> = rows.into_iter().collect();
        let mut lineage = Vec::new();
        // The ids sort by time.
        let mut next = parents.keys().max().cloned();
        while let Some((id, parent_id)) = next.and_then(|id| parents.remove_entry(&id)) {
            next = parent_id.clone();
            lineage.push(DeerFlowCheckpoint {
                thread_id: thread_id.to_owned(),
                id,
                parent_id,
            });
        }
        lineage.reverse();
        Ok(lineage)
    }

    /// Returns the state at a checkpoint. With `checkpoint_channel_mode: delta`, most checkpoints lack `messages`.
    pub async fn channel_values(&mut self, checkpoint: &DeerFlowCheckpoint) -> Result<JsonObject> {
        let select = |text: &'static str| {
            Sql::new(text)
                .bind(checkpoint.thread_id.as_str())
                .bind(checkpoint.id.as_str())
        };
        if matches!(self.0, DeerFlowConnection::Sqlite(_)) {
            let select_checkpoint = select(
                "SELECT type, checkpoint AS blob FROM checkpoints WHERE thread_id = $1 AND checkpoint_ns = '' AND checkpoint_id = $2",
            );
            let mut decoded = decode(&select_checkpoint.one(self.target()).await?)?;
            return Ok(match decoded.get_mut("channel_values").map(Value::take) {
                Some(Value::Object(values)) => values,
                _ => JsonObject::new(),
            });
        }
        // On PostgreSQL, scalars are in the checkpoint, and other values are in the table `checkpoint_blobs`.
        let scalars = select(
            "SELECT (checkpoint -> 'channel_values')::text AS scalars FROM checkpoints
             WHERE thread_id = $1 AND checkpoint_ns = '' AND checkpoint_id = $2",
        );
        let mut values = super::object(&scalars.one(self.target()).await?, "scalars")?;
        let blobs = select(
            "SELECT channel, blobs.type, blob
             FROM checkpoints JOIN checkpoint_blobs AS blobs USING (thread_id, checkpoint_ns)
             WHERE thread_id = $1 AND checkpoint_ns = '' AND checkpoint_id = $2 AND blobs.type != 'empty'
               AND (channel, version) IN (SELECT * FROM jsonb_each_text(checkpoint -> 'channel_versions'))",
        );
        let read = |row: Row| Ok((row.text("channel")?.into_owned(), decode(&row)?));
        values.extend(blobs.all(self.target(), read).await?);
        Ok(values)
    }

    /// Returns what was written to `messages` between a checkpoint's parent and the checkpoint.
    pub async fn message_writes(&mut self, checkpoint: &DeerFlowCheckpoint) -> Result<Vec<Value>> {
        let select = Sql::new("SELECT type, ")
            .push_per_backend("value AS blob FROM writes", "blob FROM checkpoint_writes")
            .push(" WHERE thread_id = $1 AND checkpoint_ns = '' AND checkpoint_id = $2 AND channel = 'messages'")
            .push(" ORDER BY task_id, idx");
        let select = select
            .bind(checkpoint.thread_id.as_str())
            .bind(checkpoint.parent_id.as_deref());
        select.all(self.target(), |row| decode(&row)).await
    }
}

fn decode(row: &Row) -> Result<Value> {
    let blob = row.bytes_or_null("blob")?.unwrap_or_default();
    let decoded = match &*row.text("type")? {
        "msgpack" => msgpack::decode(blob),
        "json" => serde_json::from_slice(blob).map_err(|error| error.to_string()),
        "null" => Ok(Value::Null),
        other => Err(format!("its encoding, `{other}`, is not supported")),
    };
    decoded.map_err(|reason| StorageError::unusable("a checkpoint", reason))
}
