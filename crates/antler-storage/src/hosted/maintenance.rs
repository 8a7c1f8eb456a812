//! Copying, pruning and rolling back a hosted graph's checkpoints.

use std::collections::{BTreeSet, HashMap, HashSet};

use antler_protocol::{Owner, RunId, ThreadId, ThreadStatus, Timestamp};
use futures::FutureExt;

use super::reads::{read_checkpoint, select_from, whole_value};
use super::writes::put_value;
use super::{HostedCheckpoint, HostedValue};
use crate::database::Connection;
use crate::sql::{Row, Sql, statement};
use crate::{Result, Storage, StorageError, threads};

/// The tables of hosted graphs, each with its columns other than `thread_id`.
const TABLES: [(&str, &str); 4] = [
    (
        "hosted_checkpoints",
        "namespace, checkpoint_id, parent_id, run_id, metadata, channels, body",
    ),
    ("hosted_values", "namespace, channel, version, shape, base, kept, parts"),
    (
        "hosted_writes",
        "namespace, checkpoint_id, task_id, position, run_id, written_at, task_path, channel, body",
    ),
    ("hosted_heads", "edited_at, pruned_at, state"),
];

/// A namespace, a channel and a version.
type ValueKey = [String; 3];

impl Storage {
    /// Copies one thread's checkpoints and status to another thread.
    pub async fn copy_hosted(&self, source: ThreadId, target: ThreadId) -> Result<()> {
        self.write_locked(source.0, move |db, owner| {
            async move {
                // These reads fail unless both threads exist and belong to `owner`.
                threads::get(&mut *db, owner, source).await?;
                threads::get(&mut *db, owner, target).await?;
                let mut copied = 0;
                for (table, columns) in TABLES {
                    let copy = Sql::new(format!(
                        "INSERT INTO {table} (thread_id, {columns}) SELECT $2, {columns} FROM {table} WHERE thread_id = $1
                         ON CONFLICT DO NOTHING"
                    ));
                    copied += copy.bind(source.0).bind(target.0).execute(&mut *db).await?;
                }
                if copied > 0 {
                    let copy_status = Sql::new(
                        "UPDATE threads SET (rest_status, interrupt, error) =
                           (SELECT rest_status, interrupt, error FROM threads WHERE thread_id = $1)
                         WHERE thread_id = $2",
                    );
                    copy_status.bind(source.0).bind(target.0).execute(db).await?;
                }
                Ok(())
            }
            .boxed()
        })
        .await
    }

    /// Deletes all checkpoints except the newest of each namespace. If that checkpoint has a channel that is rebuilt
    /// from its ancestors' writes, those ancestors are kept too. Fails with a conflict if the thread is busy.
    pub async fn prune_hosted(&self, thread_id: ThreadId) -> Result<()> {
        self.write_locked(thread_id.0, move |db, owner| {
            async move {
                let checkpoints = all_checkpoints(db, owner, thread_id).await?;
                if checkpoints.is_empty() {
                    return Ok(());
                }
                refuse_if_busy(db, owner, thread_id).await?;
                let (kept, dropped) = split_for_pruning(&checkpoints);
                // Each value that is kept is stored again in full. Its older versions, which may contain data that the
                // thread has removed, can then be deleted.
                let mut inserts = Vec::new();
                for [namespace, channel, version] in referenced_values(kept) {
                    let whole = whole_value(&mut *db, owner, thread_id, [&namespace, &channel, &version]).await?;
                    let value = HostedValue {
                        channel,
                        version,
                        shape: whole.shape,
                        // A whole value has no base version, so it keeps no parts from one.
                        base: None,
                        kept: 0,
                        parts: whole.parts,
                    };
                    inserts.push(put_value(thread_id, &namespace, &value));
                }
                for checkpoint in dropped {
                    delete_checkpoint(db, thread_id, checkpoint).await?;
                }
                let delete_values = Sql::new("DELETE FROM hosted_values WHERE thread_id = $1");
                delete_values.bind(thread_id.0).execute(&mut *db).await?;
                for insert in inserts {
                    insert.execute(&mut *db).await?;
                }
                db.execute_all([
                    // The runs' stored events may also contain data that the thread has removed.
                    statement!(
                        "DELETE FROM event_batches WHERE run_id IN (SELECT run_id FROM runs WHERE thread_id = {thread_id})",
                        thread_id = thread_id.0,
                    ),
                    statement!(
                        "UPDATE hosted_heads SET pruned_at = {now} WHERE thread_id = {thread_id}",
                        thread_id = thread_id.0,
                        now = Timestamp::now(),
                    ),
                    // An update in progress may refer to a value that is gone. Changing `state_updated_at` makes that
                    // update fail with a conflict.
                    statement!(
                        "UPDATE threads SET state_updated_at = state_updated_at + 1 WHERE thread_id = {thread_id}",
                        thread_id = thread_id.0,
                    ),
                ])
                .await
            }
            .boxed()
        })
        .await
    }

    /// Deletes the checkpoints and writes of these runs, on any of the owner's threads. Fails with a conflict if one of
    /// those threads is busy.
    pub async fn delete_hosted_runs(&self, run_ids: Vec<RunId>) -> Result<()> {
        let select = Sql::new(
            "SELECT DISTINCT thread_id FROM hosted_checkpoints JOIN threads USING (thread_id) WHERE owner = $1 AND run_id",
        );
        let select = select
            .bind(&self.owner)
            .push_in(Vec::from_iter(run_ids.iter().map(|id| id.0)));
        for thread_id in select.all(self, |row| row.id("thread_id", ThreadId)).await? {
            let run_ids = run_ids.clone();
            self.write_locked(thread_id.0, move |db, owner| {
                async move {
                    refuse_if_busy(db, owner, thread_id).await?;
                    delete_runs(db, owner, thread_id, &run_ids).await
                }
                .boxed()
            })
            .await?;
        }
        Ok(())
    }
}

/// Deletes the checkpoints and writes of these runs, and the values that no other checkpoint needs.
pub(crate) async fn delete_runs(
    db: &mut Connection,
    owner: &Owner,
    thread_id: ThreadId,
    run_ids: &[RunId],
) -> Result<()> {
    let filter_by_runs = |sql: Sql| {
        sql.push(" AND run_id")
            .push_in(Vec::from_iter(run_ids.iter().map(|id| id.0)))
    };
    let delete_writes = Sql::new("DELETE FROM hosted_writes WHERE thread_id = $1").bind(thread_id.0);
    filter_by_runs(delete_writes).execute(&mut *db).await?;
    let select = filter_by_runs(select_from("hosted_checkpoints", "*", owner, thread_id));
    let dropped = select.all(&mut *db, |row| read_checkpoint(&row)).await?;
    if dropped.is_empty() {
        return Ok(());
    }
    for checkpoint in &dropped {
        delete_checkpoint(db, thread_id, checkpoint).await?;
    }

    let select = select_from("hosted_values", "namespace, channel, version, base", owner, thread_id);
    let read = |row: Row| {
        let key: ValueKey = [
            row.text("namespace")?.into(),
            row.text("channel")?.into(),
            row.text("version")?.into(),
        ];
        Ok((key, row.text_or_null("base")?.map(String::from)))
    };
    let mut unused: HashMap<_, _> = select.all(&mut *db, read).await?.into_iter().collect();
    // A value is in use if a remaining checkpoint refers to it, or if it is the base of a value that is in use.
    for mut key in referenced_values(&all_checkpoints(db, owner, thread_id).await?) {
        while let Some(base) = unused.remove(&key).flatten() {
            let [_, _, version] = &mut key;
            *version = base;
        }
    }
    for [namespace, channel, version] in unused.into_keys() {
        let delete = Sql::new(
            "DELETE FROM hosted_values WHERE thread_id = $1 AND namespace = $2 AND channel = $3 AND version = $4",
        );
        let delete = delete.bind(thread_id.0).bind(namespace).bind(channel).bind(version);
        delete.execute(&mut *db).await?;
    }
    Ok(())
}

async fn refuse_if_busy(db: &mut Connection, owner: &Owner, thread_id: ThreadId) -> Result<()> {
    if threads::get(db, owner, thread_id).await?.thread.status == ThreadStatus::Busy {
        return Err(StorageError::thread_busy(thread_id));
    }
    Ok(())
}

/// Returns all checkpoints of a thread, newest first.
async fn all_checkpoints(db: &mut Connection, owner: &Owner, thread_id: ThreadId) -> Result<Vec<HostedCheckpoint>> {
    let select = select_from("hosted_checkpoints", "*", owner, thread_id).push(" ORDER BY checkpoint_id DESC");
    select.all(db, |row| read_checkpoint(&row)).await
}

async fn delete_checkpoint(db: &mut Connection, thread_id: ThreadId, checkpoint: &HostedCheckpoint) -> Result<()> {
    for table in ["hosted_writes", "hosted_checkpoints"] {
        let delete = Sql::new(format!(
            "DELETE FROM {table} WHERE thread_id = $1 AND namespace = $2 AND checkpoint_id = $3"
        ));
        let delete = delete.bind(thread_id.0).bind(checkpoint.namespace.as_str());
        delete.bind(checkpoint.id.as_str()).execute(&mut *db).await?;
    }
    Ok(())
}

fn referenced_values<'a>(checkpoints: impl IntoIterator<Item = &'a HostedCheckpoint>) -> BTreeSet<ValueKey> {
    let mut keys = BTreeSet::new();
    for checkpoint in checkpoints {
        for (channel, version) in &checkpoint.channels {
            if let Some(version) = version {
                keys.insert([checkpoint.namespace.clone(), channel.clone(), version.clone()]);
            }
        }
    }
    keys
}

/// Splits checkpoints, newest first, into those that pruning keeps and the rest.
fn split_for_pruning(checkpoints: &[HostedCheckpoint]) -> (Vec<&HostedCheckpoint>, Vec<&HostedCheckpoint>) {
    // Each namespace is walked from its newest checkpoint to the root. The map holds the next ancestor to visit, and
    // the `replayed` channels: those with no stored value so far, which must be rebuilt from their ancestors' writes.
    let mut walks = HashMap::<&str, (Option<&String>, HashSet<&String>)>::new();
    let mut kept = Vec::new();
    let mut dropped = Vec::new();
    for checkpoint in checkpoints {
        let has_value = |channel: &String| matches!(checkpoint.channels.get(channel), Some(Some(_)));
        match walks.get_mut(checkpoint.namespace.as_str()) {
            None => {
                let replayed = checkpoint
                    .channels
                    .keys()
                    .filter(|channel| !has_value(channel))
                    .collect();
                walks.insert(&checkpoint.namespace, (checkpoint.parent_id.as_ref(), replayed));
                kept.push(checkpoint);
            }
            Some((ancestor, replayed)) if *ancestor == Some(&checkpoint.id) && !replayed.is_empty() => {
                *ancestor = checkpoint.parent_id.as_ref();
                replayed.retain(|channel| !has_value(channel));
                kept.push(checkpoint);
            }
            Some(_) => dropped.push(checkpoint),
        }
    }
    (kept, dropped)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkpoint(namespace: &str, id: &str, parent_id: &str, version: Option<&str>) -> HostedCheckpoint {
        HostedCheckpoint {
            namespace: namespace.into(),
            id: id.into(),
            parent_id: Some(parent_id.into()),
            metadata: Default::default(),
            channels: [("messages".into(), version.map(String::from))].into(),
            body: Vec::new(),
        }
    }

    #[test]
    fn pruning_keeps_each_head_and_the_ancestors_back_to_a_replayed_channels_last_value() {
        let checkpoints = [
            checkpoint("sub", "7", "6", Some("b")),
            checkpoint("sub", "6", "", Some("a")),
            checkpoint("", "5", "3", None),
            checkpoint("", "4", "3", Some("fork")),
            checkpoint("", "3", "2", None),
            checkpoint("", "2", "1", Some("snapshot")),
            checkpoint("", "1", "", None),
        ];

        let (kept, _) = split_for_pruning(&checkpoints);

        assert_eq!(
            Vec::from_iter(kept.iter().map(|checkpoint| &*checkpoint.id)),
            ["7", "5", "3", "2"]
        );
    }
}
