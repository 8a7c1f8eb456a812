//! Cancelling runs. The cancel is on disk first, so it holds after a crash and in whichever process has the run.

use antler_protocol::{CancelAction, RunId, ThreadId};
use antler_storage::{CancelledRuns, RunSelection, Signal};

use crate::stream::RunEnd;
use crate::{Result, Runtime, RuntimeError};

impl Runtime {
    /// Cancels a run that is not over. With `wait`, returns once it has stopped.
    pub(crate) async fn cancel_run(
        &self,
        thread_id: ThreadId,
        run_id: RunId,
        action: CancelAction,
        wait: bool,
    ) -> Result<()> {
        let subscription = self.follow(thread_id, run_id, None).await?;
        if self.cancel_runs(RunSelection::Runs(thread_id, vec![run_id]), action).await? == 0 {
            return Err(RuntimeError::not_found("Pending or running run", run_id));
        }
        if wait && matches!(subscription.ending().await, RunEnd::Suspended) {
            return Err(RuntimeError::ShuttingDown);
        }
        Ok(())
    }

    /// Tells how many runs were cancelled.
    pub(crate) async fn cancel_runs(&self, selection: RunSelection, action: CancelAction) -> Result<usize> {
        self.run_to_completion(async move |runtime| {
            let cancelled = runtime.storage.cancel_runs(selection, action).await?;
            runtime.broadcast_cancellation(&cancelled);
            Ok(cancelled.ended.len() + cancelled.stopping.len())
        })
        .await
    }

    pub(crate) fn broadcast_cancellation(&self, cancelled: &CancelledRuns) {
        self.apply_cancellation(cancelled);
        if !(cancelled.stopping.is_empty() && cancelled.ended.is_empty()) {
            self.storage.send(Signal::Wake);
        }
    }

    /// Tells this process's runs and followers of a cancel that is on disk.
    pub(crate) fn apply_cancellation(&self, cancelled: &CancelledRuns) {
        for event_log in cancelled.stopping.iter().filter_map(|&run_id| self.event_logs.get(run_id)) {
            event_log.cancellation().cancel();
        }
        for event_log in cancelled.ended.iter().filter_map(|&run_id| self.event_logs.get(run_id)) {
            event_log.end_unless_local();
        }
    }
}
