//! Owns every task of the runtime, and stops them in two phases.
//!
//! While *draining*, nothing new is claimed, but runs continue. While *suspending*, runs stop at the next safe point,
//! to resume after a restart.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use antler_protocol::Timestamp;
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::{Result, RuntimeError};

/// How soon a change that another process made to the database is noticed. This process's own changes wake the
/// background loops at once.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long runs may continue after a shutdown begins. Short turns finish, and their clients notice nothing.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Tasks {
    tracker: TaskTracker,
    /// Lets a `Drop` implementation spawn a task, whichever thread it runs on.
    executor: Handle,
    draining: CancellationToken,
    suspending: CancellationToken,
    failed: CancellationToken,
}

impl Tasks {
    pub(crate) fn new() -> Self {
        Self {
            tracker: TaskTracker::new(),
            executor: Handle::current(),
            draining: CancellationToken::new(),
            suspending: CancellationToken::new(),
            failed: CancellationToken::new(),
        }
    }

    pub(crate) fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    pub(crate) fn suspending(&self) -> &CancellationToken {
        &self.suspending
    }

    /// Whether a shutdown has begun.
    pub(crate) fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Whether a shutdown's grace period is over, so that unfinished runs are being suspended.
    pub(crate) fn is_suspending(&self) -> bool {
        self.suspending.is_cancelled()
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn_on(task, &self.executor);
    }

    /// Spawns a background loop that the runtime cannot work without. If it panics, [`Self::failed`] returns.
    pub(crate) fn spawn_critical(&self, task: impl Future<Output = ()> + Send + 'static) {
        let failed = self.failed.clone();
        self.spawn(async move {
            if AssertUnwindSafe(task).catch_unwind().await.is_err() {
                failed.cancel();
            }
        });
    }

    pub(crate) async fn failed(&self) {
        self.failed.cancelled().await;
    }

    /// Runs `work` to its end even if the caller is dropped, as a handler is when its client disconnects. Use it for a
    /// commit that needs a follow-up action, such as starting the run that the commit admitted.
    pub(crate) fn run_to_completion<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        self.tracker
            .spawn(work.in_current_span())
            .map(|outcome| outcome.map_err(|panic| RuntimeError::Internal(panic.to_string()))?)
    }

    /// Sleeps until `due`, a wake-up or the next poll. Returns `false` if a shutdown has begun.
    pub(crate) async fn wait_until_due(&self, due: Option<Timestamp>, wakeup: &Notify) -> bool {
        let delay = due.map_or(POLL_INTERVAL, |due| due.time_left().min(POLL_INTERVAL));
        self.draining
            .run_until_cancelled(tokio::time::timeout(delay, wakeup.notified()))
            .await
            .is_some()
    }

    /// Sleeps for `duration`. Returns `false` if a shutdown has begun.
    pub(crate) async fn sleep(&self, duration: Duration) -> bool {
        self.draining
            .run_until_cancelled(tokio::time::sleep(duration))
            .await
            .is_some()
    }

    /// Starts draining, waits up to [`DRAIN_TIMEOUT`] for the tasks to end, and then starts suspending.
    pub(crate) async fn drain(&self) {
        self.draining.cancel();
        self.tracker.close();
        if tokio::time::timeout(DRAIN_TIMEOUT, self.tracker.wait()).await.is_err() {
            tracing::info!("suspending unfinished runs");
        }
        self.suspending.cancel();
    }

    /// Waits for all tasks to end, after [`Self::drain`].
    pub(crate) async fn join(&self) {
        self.tracker.wait().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_panic_of_a_critical_task_is_a_failure() {
        let tasks = Tasks::new();
        let has_failed = async || tokio::time::timeout(POLL_INTERVAL, tasks.failed()).await.is_ok();
        tasks.spawn(async { panic!("a bug in one run") });
        tasks.spawn_critical(async {});
        assert!(!has_failed().await);

        tasks.spawn_critical(async { panic!("a bug in a loop") });
        assert!(has_failed().await);
    }
}
