//! Deleting, pruning and expiring threads.

use antler_protocol::{Thread, ThreadId, TtlStrategy};

use super::{ThreadAction, Threads};
use crate::pending_step::pending_step;
use crate::{Result, RuntimeError};

impl Threads {
    /// Deletes a thread with its runs, history and files. A running run is stopped first.
    ///
    /// The files are deleted even if the thread is not found: files can be uploaded before their thread exists, and a
    /// crash may have interrupted an earlier deletion.
    pub async fn delete(&self, thread_id: ThreadId) -> Result<()> {
        self.tasks
            .run_to_completion(self.clone().delete_with_resources(thread_id))
            .await
    }

    /// Applies `strategy` to each thread, skipping any that do not exist. Returns how many were pruned.
    pub async fn prune(&self, thread_ids: &[ThreadId], strategy: TtlStrategy) -> Result<usize> {
        let mut pruned = 0;
        for &thread_id in thread_ids {
            match self.prune_one(thread_id, strategy).await {
                Ok(()) => pruned += 1,
                Err(RuntimeError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(pruned)
    }

    /// Applies `strategy` to a thread that has expired, unless it has just been used.
    pub(crate) async fn expire(&self, thread_id: ThreadId, strategy: TtlStrategy) -> Result<()> {
        match strategy {
            TtlStrategy::KeepLatest => self.compact_history_if(thread_id, Thread::has_expired).await,
            TtlStrategy::Delete if self.storage.delete_thread_if_expired(thread_id).await? => {
                self.hub.broadcast_deletion(self.storage.owner(), thread_id);
                self.resources.delete(self.storage.owner(), thread_id).await
            }
            TtlStrategy::Delete => Ok(()),
        }
    }

    async fn prune_one(&self, thread_id: ThreadId, strategy: TtlStrategy) -> Result<()> {
        self.authorize(thread_id, ThreadAction::Delete).await?;
        match strategy {
            TtlStrategy::Delete => self.delete(thread_id).await,
            TtlStrategy::KeepLatest => self.compact_history_if(thread_id, |_| true).await,
        }
    }

    async fn delete_with_resources(self, thread_id: ThreadId) -> Result<()> {
        let owner = self.storage.owner();
        match self.storage.delete_thread(thread_id).await.map_err(RuntimeError::from) {
            missing @ Err(RuntimeError::NotFound(_)) => {
                self.resources.files(owner, thread_id)?.remove().await?;
                return missing;
            }
            deleted => deleted?,
        }
        self.hub.broadcast_deletion(owner, thread_id);
        for live_run in self.hub.stop_runs_of(thread_id) {
            live_run.events().wait_for_end().await;
        }
        self.resources.delete(owner, thread_id).await
    }

    /// Merges the history into one checkpoint if `condition` holds for the thread. Fails with a conflict if the thread
    /// changes meanwhile.
    async fn compact_history_if(&self, thread_id: ThreadId, condition: fn(&Thread) -> bool) -> Result<()> {
        let record = self.storage.thread(thread_id).await?;
        if !condition(&record.thread) {
            return Ok(());
        }
        let history = self.history_of(&record).await?;
        // The checkpoints of a hosted (Python) graph are stored apart from `history`, so they are pruned separately.
        self.storage.prune_hosted(thread_id).await?;
        if let Some(root) = history.head_as_root() {
            let step = pending_step(&history, root.id);
            self.storage
                .replace_history(thread_id, record.tip, root.into(), step)
                .await?;
        }
        Ok(())
    }
}
