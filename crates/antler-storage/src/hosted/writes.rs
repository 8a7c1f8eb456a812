//! Builds the statements that store a hosted graph's checkpoints. A run executes them when it saves its progress, in a
//! transaction that is fenced: it fails unless the run's attempt is still the current one. A client's state update
//! executes them in [`Storage::update_hosted`].

use antler_protocol::{RunId, ThreadId, ThreadStatus, Timestamp, json};
use futures::FutureExt;

use super::{Author, HostedChange, HostedCheckpoint, HostedValue, HostedWrite};
use crate::sql::{Statement, statement};
use crate::{Result, Storage, StorageError, threads};

impl Storage {
    /// Stores changes that come from outside the thread's runs, such as a client's state update. `author` is recorded
    /// in place of a run's id. Returns the thread's new `state_updated_at`. Fails with a conflict if the thread is
    /// busy, or if its current `state_updated_at` differs from `expected`.
    pub async fn update_hosted(
        &self,
        thread_id: ThreadId,
        expected: Option<Timestamp>,
        author: RunId,
        changes: Vec<HostedChange>,
    ) -> Result<Timestamp> {
        self.write_locked(thread_id.0, move |db, owner| {
            async move {
                let thread = threads::get(&mut *db, owner, thread_id).await?.thread;
                if thread.status == ThreadStatus::Busy {
                    return Err(StorageError::thread_busy(thread_id));
                }
                if expected.is_some_and(|expected| expected != thread.state_updated_at) {
                    return Err(StorageError::thread_changed(thread_id));
                }
                let now = Timestamp::now();
                let mut writes = statements(thread_id, Author::Client(author), &changes, now);
                for change in &changes {
                    if let HostedChange::Head(head) = change {
                        writes.push(threads::set_idle_status(thread_id, None, &head.idle_status()));
                    }
                }
                for write in writes {
                    write.execute(&mut *db).await?;
                }
                Ok(now)
            }
            .boxed()
        })
        .await
    }
}

pub(crate) fn statements(
    thread_id: ThreadId,
    author: Author,
    changes: &[HostedChange],
    now: Timestamp,
) -> Vec<Statement> {
    let (Author::Run(run_id) | Author::Client(run_id)) = author;
    let mut statements = Vec::new();
    for change in changes {
        match change {
            HostedChange::Checkpoint(saved) => {
                let (checkpoint, values) = &**saved;
                statements.push(put_checkpoint(thread_id, run_id, checkpoint));
                statements.extend(
                    values
                        .iter()
                        .map(|value| put_value(thread_id, &checkpoint.namespace, value)),
                );
            }
            HostedChange::Writes(writes) => {
                statements.extend(writes.iter().map(|write| put_write(thread_id, run_id, write, now)));
            }
            HostedChange::Head(head) => statements.push(statement!(
                "INSERT INTO hosted_heads (thread_id, edited_at, state) VALUES ({thread_id}, {edited_at}, {state})
                 ON CONFLICT (thread_id) DO UPDATE
                 SET edited_at = excluded.edited_at, pruned_at = NULL, state = excluded.state",
                thread_id = thread_id.0,
                edited_at = matches!(author, Author::Client(_)).then_some(now),
                state = json::to_text(&head.values),
            )),
        }
    }
    if !changes.is_empty() {
        statements.push(statement!(
            "UPDATE threads SET state_updated_at = {now} WHERE thread_id = {thread_id}",
            thread_id = thread_id.0,
            now = now,
        ));
    }
    statements
}

fn put_checkpoint(thread_id: ThreadId, run_id: RunId, checkpoint: &HostedCheckpoint) -> Statement {
    statement!(
        "INSERT INTO hosted_checkpoints (thread_id, namespace, checkpoint_id, parent_id, run_id, metadata, channels, body)
         VALUES ({thread_id}, {namespace}, {id}, {parent_id}, {run_id}, {metadata}, {channels}, {body})
         ON CONFLICT (thread_id, namespace, checkpoint_id) DO UPDATE
         SET metadata = excluded.metadata, channels = excluded.channels, body = excluded.body",
        thread_id = thread_id.0,
        namespace = checkpoint.namespace.as_str(),
        id = checkpoint.id.as_str(),
        parent_id = checkpoint.parent_id.as_deref(),
        run_id = run_id.0,
        metadata = json::to_text(&checkpoint.metadata),
        channels = json::to_text(&checkpoint.channels),
        body = checkpoint.body.clone(),
    )
}

pub(super) fn put_value(thread_id: ThreadId, namespace: &str, value: &HostedValue) -> Statement {
    statement!(
        "INSERT INTO hosted_values (thread_id, namespace, channel, version, shape, base, kept, parts)
         VALUES ({thread_id}, {namespace}, {channel}, {version}, {shape}, {base}, {kept}, {parts})
         ON CONFLICT DO NOTHING",
        thread_id = thread_id.0,
        namespace = namespace,
        channel = value.channel.as_str(),
        version = value.version.as_str(),
        shape = value.shape.as_str(),
        base = value.base.as_deref(),
        kept = value.kept,
        parts = value.parts.clone(),
    )
}

fn put_write(thread_id: ThreadId, run_id: RunId, write: &HostedWrite, now: Timestamp) -> Statement {
    statement!(
        "INSERT INTO hosted_writes
             (thread_id, namespace, checkpoint_id, task_id, position, run_id, written_at, task_path, channel, body)
         VALUES ({thread_id}, {namespace}, {checkpoint_id}, {task_id}, {position}, {run_id}, {now}, {task_path},
                 {channel}, {body})
         ON CONFLICT (thread_id, namespace, checkpoint_id, task_id, position, run_id) DO UPDATE
         SET body = excluded.body WHERE excluded.position < 0",
        thread_id = thread_id.0,
        namespace = write.namespace.as_str(),
        checkpoint_id = write.checkpoint_id.as_str(),
        task_id = write.task_id.as_str(),
        position = write.index,
        run_id = run_id.0,
        now = now,
        task_path = write.task_path.as_str(),
        channel = write.channel.as_str(),
        body = write.body.clone(),
    )
}
