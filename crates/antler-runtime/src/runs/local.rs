//! Runs that only this process can execute, because only it has their tools and their subscriber.
//!
//! Such a run is never queued, because any worker may claim a queued run. Instead, it is stored only once its thread is
//! free.

use std::time::{Duration, Instant};

use antler_protocol::{MultitaskStrategy, OnDisconnect, Page, RunRequest, RunStatus, ThreadId, ThreadStatus};

use super::Runs;
use crate::background::SERVER_CLAIM_TIMEOUT;
use crate::{Result, RunSubscription, RuntimeError};

/// A busy thread is polled, because its run may be in another process, which cannot wake this one.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Runs {
    /// Waits until the thread is free, and starts a run in this process. Dropping the future or the subscription
    /// cancels the run.
    pub async fn start_local(&self, thread_id: ThreadId, request: RunRequest) -> Result<RunSubscription> {
        let request = RunRequest {
            multitask_strategy: MultitaskStrategy::Reject,
            on_disconnect: OnDisconnect::Cancel,
            ..request
        };
        loop {
            match self.start_attached(Some(thread_id), request.clone(), None).await {
                Err(RuntimeError::Conflict(_)) => self.wait_until_free(thread_id).await?,
                started => return started,
            }
        }
    }

    /// Waits until the thread is not busy. A run whose process has died would keep the thread busy forever, so such a
    /// run is resumed in this process.
    async fn wait_until_free(&self, thread_id: ThreadId) -> Result<()> {
        let mut last_seen_running = Instant::now();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if self.storage.thread(thread_id).await?.thread.status != ThreadStatus::Busy {
                return Ok(());
            }
            let running = self
                .storage
                .runs(thread_id, Some(RunStatus::Running), Page::default())
                .await?;
            if let Some(run_id) = running.first().map(|run| run.run_id) {
                last_seen_running = Instant::now();
                self.tasks
                    .run_to_completion(self.worker.clone().resume_if_abandoned(run_id))
                    .await?;
            } else if last_seen_running.elapsed() > SERVER_CLAIM_TIMEOUT {
                return Err(RuntimeError::Conflict(format!(
                    "Thread {thread_id} has a queued run that is delayed, or that waits for a server to start"
                )));
            }
        }
    }
}
