//! Cancelling runs. A cancellation is committed first, so it survives a crash and reaches whichever process executes
//! the run.

use antler_protocol::{CancelAction, RunId, ThreadId};
use antler_storage::RunSelection;

use super::Runs;
use crate::stream::RunEnd;
use crate::{Result, RuntimeError};

impl Runs {
    /// Cancels a run that is not over. With `wait`, returns once it has stopped.
    pub async fn cancel(&self, thread_id: ThreadId, run_id: RunId, action: CancelAction, wait: bool) -> Result<()> {
        let subscription = self.subscribe(thread_id, run_id, None).await?;
        if self
            .cancel_many(RunSelection::Runs(thread_id, vec![run_id]), action)
            .await?
            == 0
        {
            return Err(RuntimeError::not_found("Pending or running run", run_id));
        }
        if wait && matches!(subscription.ending().await, RunEnd::Suspended) {
            return Err(RuntimeError::ShuttingDown);
        }
        Ok(())
    }

    /// Cancels the selected runs, and returns their number.
    pub async fn cancel_many(&self, selection: RunSelection, action: CancelAction) -> Result<usize> {
        let storage = self.storage.clone();
        let hub = self.hub.clone();
        let cancel = async move {
            let cancelled = storage.cancel_runs(selection, action).await?;
            hub.broadcast_cancellation(&cancelled);
            Ok(cancelled.ended.len() + cancelled.stopping.len())
        };
        self.tasks.run_to_completion(cancel).await
    }
}
