//! Serves the requests of a Python worker's checkpointer. A session lasts for one call to the worker.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use antler_host::{Call, HostError, Message};
use antler_protocol::{IfExists, RunId, State, ThreadId, Timestamp, TtlStrategy};
use antler_storage::{
    CheckpointQuery, HostedChange, HostedCheckpoint, HostedHead, HostedValue, HostedWrite, Storage, parts,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::thread::json_body;
use crate::outage::retry_while_unavailable;
use crate::recorder::Recorder;
use crate::{Result, RuntimeError, ThreadSpec, Threads};

/// After this many bytes of changes the worker waits for a commit, so that a slow database slows the graph down.
const MAX_UNSAVED_BYTES: usize = 8 << 20;

pub(super) struct CheckpointSession {
    threads: Threads,
    storage: Storage,
    thread_id: ThreadId,
    writer: Writer,
    /// The namespaces with changes that may not be committed. Reads of other namespaces need not wait for a commit.
    unsaved_namespaces: HashSet<String>,
    unsaved_bytes: usize,
}

/// The destination of the changes to the session's thread.
enum Writer {
    /// The call only reads.
    None,
    Run(Arc<Recorder>),
    /// The call is a client's state update.
    Update {
        /// The thread's expected `state_updated_at`. The commit fails if another write has changed that time.
        unchanged_since: Timestamp,
        /// The id that is stored in place of a run's id, because no run makes these changes.
        author: RunId,
        changes: Vec<HostedChange>,
    },
}

#[derive(Deserialize)]
struct NewCheckpoint {
    thread_id: ThreadId,
    checkpoint: HostedCheckpoint,
    values: Vec<HostedValue>,
}

#[derive(Deserialize)]
struct NewWrites {
    thread_id: ThreadId,
    writes: Vec<HostedWrite>,
}

#[derive(Deserialize)]
struct ListRequest {
    thread_id: ThreadId,
    query: CheckpointQuery,
}

#[derive(Deserialize)]
struct ValuesRequest {
    thread_id: ThreadId,
    namespace: String,
    versions: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct PruneRequest {
    thread_ids: Vec<ThreadId>,
    strategy: TtlStrategy,
}

impl CheckpointSession {
    pub(super) fn new(threads: Threads, storage: Storage, thread_id: ThreadId) -> Self {
        Self {
            threads,
            storage,
            thread_id,
            writer: Writer::None,
            unsaved_namespaces: HashSet::new(),
            unsaved_bytes: 0,
        }
    }

    pub(super) fn for_run(self, recorder: Arc<Recorder>) -> Self {
        let writer = Writer::Run(recorder);
        Self { writer, ..self }
    }

    pub(super) fn for_update(self, unchanged_since: Timestamp) -> Self {
        let writer = Writer::Update {
            unchanged_since,
            author: RunId::generate(),
            changes: Vec::new(),
        };
        Self { writer, ..self }
    }

    /// Stores a checkpoint, a task's writes or the thread's latest state. The parts of the message's binary body are in
    /// the same order as the items in its JSON head.
    pub(super) async fn store(&mut self, message: Message) -> Result<()> {
        let mut bodies = parts::split(&message.body).map(Vec::from);
        let mut next_body = || {
            bodies
                .next()
                .ok_or_else(|| HostError::Protocol("a body is missing".to_owned()))
        };
        let (thread_id, namespace, change) = match message.name.as_str() {
            "checkpoint" => {
                let mut new: NewCheckpoint = message.json()?;
                new.checkpoint.body = next_body()?;
                for value in &mut new.values {
                    value.parts = next_body()?;
                }
                let namespace = new.checkpoint.namespace.clone();
                let change = HostedChange::Checkpoint(Arc::new((new.checkpoint, new.values)));
                (new.thread_id, Some(namespace), change)
            }
            "writes" => {
                let mut new: NewWrites = message.json()?;
                for write in &mut new.writes {
                    write.body = next_body()?;
                }
                let namespace = new.writes.first().map(|write| write.namespace.clone());
                (new.thread_id, namespace, HostedChange::Writes(new.writes.into()))
            }
            // The "head" is the thread's latest state.
            "head" => {
                let head = HostedHead {
                    values: State::from_json(json_body(&message)?),
                    ..message.json()?
                };
                (self.thread_id, None, HostedChange::Head(head))
            }
            other => return Err(HostError::Protocol(format!("`{other}` is unknown")).into()),
        };
        if thread_id != self.thread_id {
            return self.store_in_other_thread(thread_id, change).await;
        }
        match &mut self.writer {
            Writer::None => {
                return Err(HostError::Protocol("a read-only request cannot write checkpoints".to_owned()).into());
            }
            Writer::Run(recorder) => recorder.writer().add_hosted(change),
            Writer::Update { changes, .. } => changes.push(change),
        }
        self.unsaved_namespaces.extend(namespace);
        self.unsaved_bytes += message.body.len();
        if self.unsaved_bytes > MAX_UNSAVED_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    pub(super) async fn answer(&mut self, call: Call, request: Message) {
        match self.handle_request(&request).await {
            Ok((head, body)) => call.reply(&head, &body),
            Err(error) => call.fail(error.into_client_message()),
        }
    }

    /// Commits all the changes that this session has buffered.
    pub(super) async fn flush(&mut self) -> Result<()> {
        match &mut self.writer {
            Writer::Run(recorder) => recorder.writer().save().await?,
            Writer::Update {
                unchanged_since,
                author,
                changes,
            } if !changes.is_empty() => {
                let update =
                    self.storage
                        .update_hosted(self.thread_id, Some(*unchanged_since), *author, changes.clone());
                *unchanged_since = update.await?;
                changes.clear();
            }
            Writer::Update { .. } | Writer::None => {}
        }
        self.unsaved_namespaces.clear();
        self.unsaved_bytes = 0;
        Ok(())
    }

    async fn handle_request(&mut self, request: &Message) -> Result<(Value, Vec<u8>)> {
        match request.name.as_str() {
            "checkpoints.list" => return self.list(request.json()?).await,
            "checkpoints.values" => return self.values(request.json()?).await,
            "checkpoints.flush" => self.flush().await?,
            "checkpoints.prune" => {
                let PruneRequest { thread_ids, strategy } = request.json()?;
                if thread_ids.contains(&self.thread_id) {
                    return Err(RuntimeError::Conflict("A graph cannot prune its own thread".to_owned()));
                }
                self.threads.prune(&thread_ids, strategy).await?;
            }
            "checkpoints.delete_runs" => self.storage.delete_hosted_runs(request.json()?).await?,
            "checkpoints.copy" => {
                let (source, target) = request.json()?;
                self.flush().await?;
                match self.storage.thread(source).await.map_err(RuntimeError::from) {
                    Ok(_) => {
                        self.create_if_absent(target).await?;
                        self.storage.copy_hosted(source, target).await?;
                    }
                    Err(RuntimeError::NotFound(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            other => return Err(HostError::Protocol(format!("`{other}` is unknown")).into()),
        }
        Ok((Value::Null, Vec::new()))
    }

    async fn list(&mut self, ListRequest { thread_id, query }: ListRequest) -> Result<(Value, Vec<u8>)> {
        self.flush_before_reading(query.namespace.as_ref()).await?;
        let found = self.read(|| self.storage.hosted_checkpoints(thread_id, &query)).await?;
        let bodies = found.iter().flat_map(|(checkpoint, writes)| {
            std::iter::once(&*checkpoint.body).chain(writes.iter().map(|write| &*write.body))
        });
        Ok((json!(found), parts::join(bodies)))
    }

    async fn values(&mut self, request: ValuesRequest) -> Result<(Value, Vec<u8>)> {
        let ValuesRequest {
            thread_id,
            namespace,
            versions,
        } = request;
        self.flush_before_reading(Some(&namespace)).await?;
        let mut values = Vec::new();
        for (channel, version) in &versions {
            values.push(
                self.read(|| self.storage.hosted_value(thread_id, &namespace, channel, version))
                    .await?,
            );
        }
        Ok((json!(values), parts::join(values.iter().map(|value| &*value.parts))))
    }

    /// Runs `read`. If the database is unavailable, a run retries until it is back, and a client's request fails at
    /// once.
    async fn read<T, F>(&self, mut read: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = antler_storage::Result<T>>,
    {
        Ok(match self.writer {
            Writer::Run(_) => retry_while_unavailable(read).await?,
            Writer::Update { .. } | Writer::None => read().await?,
        })
    }

    async fn flush_before_reading(&mut self, namespace: Option<&String>) -> Result<()> {
        if namespace.is_none_or(|namespace| self.unsaved_namespaces.contains(namespace)) {
            self.flush().await?;
        }
        Ok(())
    }

    /// A node may run a graph under another thread's id. That thread is created if needed, and the change is stored
    /// like a client's state update.
    async fn store_in_other_thread(&self, thread_id: ThreadId, change: HostedChange) -> Result<()> {
        let metadata_run_id = match &change {
            HostedChange::Checkpoint(saved) => {
                let (checkpoint, _values) = &**saved;
                checkpoint.metadata.get("run_id").and_then(Value::as_str)
            }
            HostedChange::Writes(_) | HostedChange::Head(_) => None,
        };
        let author = metadata_run_id
            .and_then(|id| id.parse().ok())
            .unwrap_or_else(RunId::generate);
        self.create_if_absent(thread_id).await?;
        self.storage
            .update_hosted(thread_id, None, author, vec![change])
            .await?;
        Ok(())
    }

    async fn create_if_absent(&self, thread_id: ThreadId) -> Result<()> {
        let spec = ThreadSpec {
            thread_id: Some(thread_id),
            if_exists: IfExists::DoNothing,
            ..ThreadSpec::default()
        };
        self.threads.create(spec).await.map(drop)
    }
}
