//! Cancelling runs. The cancel is on disk first, so it holds after a crash and in whichever process has the run.

use antler_protocol::{CancelAction, RunId, ThreadId};
use antler_storage::{CancelledRuns, RunSelection, Signal};

use crate::stream::Ending;
use crate::{Result, Runtime, RuntimeError};

impl Runtime {
    /// Cancels a run that is not over. With `wait`, returns once it has stopped.
    pub async fn cancel_run(&self, thread_id: ThreadId, run_id: RunId, action: CancelAction, wait: bool) -> Result<()> {
        let follower = self.follow(thread_id, run_id, None).await?;
        if self.cancel_runs(RunSelection::Runs(thread_id, vec![run_id]), action).await? == 0 {
            return Err(RuntimeError::not_found("Pending or running run", run_id));
        }
        if wait && matches!(follower.ending().await, Ending::Suspended) {
            return Err(RuntimeError::ShuttingDown);
        }
        Ok(())
    }

    /// Tells how many runs were cancelled.
    pub async fn cancel_runs(&self, selection: RunSelection, action: CancelAction) -> Result<usize> {
        self.shielded(async move |runtime| {
            let cancelled = runtime.storage.cancel_runs(selection, action).await?;
            runtime.carry_out_everywhere(&cancelled);
            Ok(cancelled.ended.len() + cancelled.stopping.len())
        })
        .await
    }

    pub(crate) fn carry_out_everywhere(&self, cancelled: &CancelledRuns) {
        self.carry_out(cancelled);
        if !(cancelled.stopping.is_empty() && cancelled.ended.is_empty()) {
            self.storage.send(Signal::Wake);
        }
    }

    /// Tells this process's runs and followers of a cancel that is on disk.
    pub(crate) fn carry_out(&self, cancelled: &CancelledRuns) {
        for feed in cancelled.stopping.iter().filter_map(|&run_id| self.feeds.get(run_id)) {
            feed.cancellation().cancel();
        }
        for feed in cancelled.ended.iter().filter_map(|&run_id| self.feeds.get(run_id)) {
            feed.end_if_unattended();
        }
    }
}
