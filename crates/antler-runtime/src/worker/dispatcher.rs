//! The worker's two loops. One starts the runs that could not start when they were admitted: queued, delayed, or
//! abandoned by a dead worker. The other checks the database for changes that other processes have made.

use std::sync::Arc;

use antler_protocol::{RunId, Timestamp};
use antler_storage::CancelledRuns;

use super::Worker;
use crate::Result;
use crate::background::CONTENTION_RETRY_DELAY;
use crate::outage::log_failure;

const MAX_CLAIMS_PER_COMMIT: u32 = 64;

impl Worker {
    pub(crate) async fn dispatch_due_runs(self: Arc<Self>) {
        loop {
            let next_due = log_failure("starting runs", self.start_due_runs().await);
            if !self.tasks.wait_until_due(next_due, &self.wakeups.runs).await {
                return;
            }
        }
    }

    pub(crate) async fn watch_other_workers(self: Arc<Self>) {
        loop {
            log_failure("checking other workers' runs", self.check_other_workers().await);
            if !self.tasks.wait_until_due(None, &self.wakeups.other_workers).await {
                return;
            }
        }
    }

    /// Returns when the next run is due.
    async fn start_due_runs(self: &Arc<Self>) -> Result<Option<Timestamp>> {
        loop {
            let due = self.storage.next_run_due().await?;
            if due.is_none_or(|due| due > Timestamp::now()) || self.tasks.is_draining() {
                return Ok(due);
            }
            let claims = self.storage.claim_due_runs(MAX_CLAIMS_PER_COMMIT).await?;
            if claims.is_empty() {
                return Ok(Some(Timestamp::now().plus(CONTENTION_RETRY_DELAY)));
            }
            for claim in claims {
                self.execute(claim);
            }
        }
    }

    /// Releases the runs and jobs of dead workers, and stops this worker's runs that have been cancelled. If a run in
    /// another process has stored new events or has ended, this also tells the run's subscribers in this process.
    async fn check_other_workers(&self) -> Result<()> {
        if self.storage.release_abandoned().await? {
            self.wakeups.runs.notify_one();
            self.wakeups.jobs.notify_one();
        }
        let ended = self.poll_runs_elsewhere().await?;
        // Subscriptions to these runs must end whether the runs were cancelled or finished normally.
        self.hub.apply_cancellation(&CancelledRuns {
            stopping: self.storage.runs_to_stop().await?,
            ended,
        });
        Ok(())
    }

    /// Checks the runs that have subscribers in this process, but that this process does not execute. Tells the
    /// subscribers about newly stored events, and returns the ids of the runs that have ended.
    async fn poll_runs_elsewhere(&self) -> Result<Vec<RunId>> {
        let mut run_ids: Vec<_> = self.hub.runs_elsewhere().map(|run| run.run_id()).collect();
        if run_ids.is_empty() {
            return Ok(Vec::new());
        }
        let unfinished = self.storage.unfinished_among(&run_ids).await?;
        run_ids.retain(|run_id| !unfinished.contains_key(run_id));
        for (run_id, last_event_id) in unfinished {
            if let Some(run) = self.hub.live_run(run_id)
                && let Some(stored) = last_event_id
            {
                run.mark_stored_remotely(stored.into());
            }
        }
        Ok(run_ids)
    }
}
