//! Cancelling runs. A cancellation is committed first, so it survives a crash and reaches whichever process executes
//! the run.

use antler_protocol::{CancelAction, RunId, ThreadId};
use antler_storage::RunSelection;

use serde_json::json;

use super::Runs;
use crate::stream::RunEnd;
use crate::{Result, RuntimeError, ThreadAction};

impl Runs {
    /// Cancels a pending or running run. If `wait` is set, returns only once the run has stopped.
    pub async fn cancel(&self, thread_id: ThreadId, run_id: RunId, action: CancelAction, wait: bool) -> Result<()> {
        let subscription = self.subscribe(thread_id, run_id, None).await?;
        let cancelled_count = self
            .cancel_many(RunSelection::Runs(thread_id, vec![run_id]), action)
            .await?;
        if cancelled_count == 0 {
            return Err(RuntimeError::not_found("Pending or running run", run_id));
        }
        if wait && matches!(subscription.wait_for_end().await, RunEnd::Suspended) {
            return Err(RuntimeError::ShuttingDown);
        }
        Ok(())
    }

    /// Cancels the selected runs, and returns their number.
    pub async fn cancel_many(&self, selection: RunSelection, action: CancelAction) -> Result<usize> {
        self.authorize_cancel(&selection).await?;
        let storage = self.storage.clone();
        let hub = self.hub.clone();
        let cancel = async move {
            let cancelled = storage.cancel_runs(selection, action).await?;
            hub.broadcast_cancellation(&cancelled);
            Ok(cancelled.ended.len() + cancelled.stopping.len())
        };
        self.tasks.run_to_completion(cancel).await
    }

    async fn authorize_cancel(&self, selection: &RunSelection) -> Result<()> {
        if let RunSelection::Runs(thread_id, _) | RunSelection::Thread(thread_id) = selection {
            return self.threads.authorize(*thread_id, ThreadAction::Update).await;
        }
        let value = json!({"thread_id": null, "metadata": {}});
        if self.policy().filter("threads", "update", value).await?.allows_all() {
            return Ok(());
        }
        Err(RuntimeError::Refused {
            status: 403,
            detail: "You may not cancel every thread's runs: give `thread_id` and `run_ids`".to_owned(),
        })
    }
}
