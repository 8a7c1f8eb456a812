//! Runs as clients deal with them: starting, finding, following, cancelling and deleting.

mod admission;
mod cancel;
mod input;
mod local;
mod options;
mod resume;

use std::slice;
use std::sync::Arc;

use antler_protocol::{Page, Run, RunId, RunStatus, ThreadId};
pub(crate) use input::RunInput;
pub(crate) use resume::resume_at_head;

use crate::{EventId, Result, RunSubscription, Runtime};

impl Runtime {
    pub(crate) async fn run(&self, thread_id: ThreadId, run_id: RunId) -> Result<Run> {
        let mut run = self.storage.run(thread_id, run_id).await?;
        self.fill_in_usage(thread_id, slice::from_mut(&mut run)).await?;
        Ok(run)
    }

    /// [`Page::fetch_count`] runs of a thread, newest first.
    pub(crate) async fn list_runs(
        &self,
        thread_id: ThreadId,
        status: Option<RunStatus>,
        page: Page,
    ) -> Result<Vec<Run>> {
        self.storage.thread(thread_id).await?;
        let mut runs = self.storage.runs(thread_id, status, page).await?;
        self.fill_in_usage(thread_id, &mut runs).await?;
        Ok(runs)
    }

    /// Follows a run from the event after `after`, or else from now on. A run that is over has events to replay only if it
    /// was resumable.
    pub(crate) async fn follow(
        &self,
        thread_id: ThreadId,
        run_id: RunId,
        after: Option<EventId>,
    ) -> Result<RunSubscription> {
        // The feed comes first: if the run ends between these two lines, it ends this very feed.
        let event_log = self.event_logs.open(thread_id, run_id);
        let run = self.storage.run(thread_id, run_id).await?;
        event_log.admit();
        let cursor = if run.status.is_finished() {
            event_log.end_unless_local();
            after.filter(|_| run.kwargs.resumable).unwrap_or(EventId::END)
        } else if event_log.is_not_local() {
            self.request_remote_events(thread_id);
            after.unwrap_or_else(|| if run.status == RunStatus::Running { EventId::next() } else { EventId::START })
        } else {
            after.unwrap_or_else(|| event_log.last_id())
        };
        Ok(RunSubscription::new(self.clone(), Arc::new(run), event_log, cursor))
    }

    /// Forgets a run that is not running. What it wrote to the thread stays.
    pub(crate) async fn delete_run(&self, thread_id: ThreadId, run_id: RunId) -> Result<()> {
        Ok(self.storage.delete_run(thread_id, run_id).await?)
    }
}
