//! Makes a new thread from one point in another thread's history.

use antler_protocol::{CheckpointId, History, JsonObject, Thread, ThreadId};
use antler_storage::NewThread;

use super::{CopyScope, StateUpdate, Threads};
use crate::{Result, RuntimeError};

#[derive(Debug)]
pub struct ThreadFork {
    /// The new thread gets this checkpoint and its ancestors.
    pub checkpoint_id: CheckpointId,
    /// A state update to apply after the copied checkpoints. If it is empty, no checkpoint is added.
    pub values: JsonObject,
    pub metadata: JsonObject,
    /// Whether the new thread gets a copy of the files, as they are now.
    pub copies_files: bool,
}

impl Threads {
    pub async fn fork(&self, source_id: ThreadId, fork: ThreadFork) -> Result<Thread> {
        let source = self.checkpoints(source_id).await?;
        let lineage = source.lineage(fork.checkpoint_id);
        if lineage.is_empty() {
            return Err(RuntimeError::not_found("Checkpoint", fork.checkpoint_id));
        }
        let thread_id = ThreadId::generate();
        let mut history = History::new(lineage.into_iter().cloned().collect());
        if !fork.values.is_empty() {
            let update = StateUpdate {
                values: vec![fork.values],
                ..StateUpdate::default()
            };
            history = self.apply_update(history, thread_id, &fork.metadata, update)?;
        }
        let new = NewThread {
            thread_id,
            metadata: fork.metadata,
            ttl: self.default_ttl,
            history,
        };
        let copy_scope = if fork.copies_files {
            CopyScope::Files
        } else {
            CopyScope::Nothing
        };
        self.tasks
            .run_to_completion(self.clone().create_from(source_id, new, copy_scope))
            .await
    }
}
