//! Runs as clients deal with them: starting, finding, following, cancelling and deleting.

mod admission;
mod cancel;
mod command;
mod guest;
mod options;
mod resume;

use std::slice;
use std::sync::Arc;

use antler_protocol::{Page, Run, RunId, RunStatus, ThreadId};
pub(crate) use command::Directions;
pub(crate) use resume::resume_at_head;

use crate::{EventId, Follower, Result, Runtime};

impl Runtime {
    pub async fn run(&self, thread_id: ThreadId, run_id: RunId) -> Result<Run> {
        let mut run = self.storage.run(thread_id, run_id).await?;
        self.fill_in_usage(thread_id, slice::from_mut(&mut run)).await?;
        Ok(run)
    }

    /// [`Page::fetch_count`] runs of a thread, newest first.
    pub async fn runs(&self, thread_id: ThreadId, status: Option<RunStatus>, page: Page) -> Result<Vec<Run>> {
        self.storage.thread(thread_id).await?;
        let mut runs = self.storage.runs(thread_id, status, page).await?;
        self.fill_in_usage(thread_id, &mut runs).await?;
        Ok(runs)
    }

    /// Follows a run from the event after `after`, or else from now on. A run that is over has events to replay only if it
    /// was resumable.
    pub async fn follow(&self, thread_id: ThreadId, run_id: RunId, after: Option<EventId>) -> Result<Follower> {
        // The feed comes first: if the run ends between these two lines, it ends this very feed.
        let feed = self.feeds.open(thread_id, run_id);
        let run = self.storage.run(thread_id, run_id).await?;
        feed.admit();
        let cursor = if run.status.is_finished() {
            feed.end_if_unattended();
            after.filter(|_| run.kwargs.resumable).unwrap_or(EventId::END)
        } else if feed.is_unattended() {
            self.follow_afar(thread_id);
            after.unwrap_or_else(|| if run.status == RunStatus::Running { EventId::next() } else { EventId::START })
        } else {
            after.unwrap_or_else(|| feed.last_id())
        };
        Ok(Follower::new(self.clone(), Arc::new(run), feed, cursor))
    }

    /// Forgets a run that is not running. What it wrote to the thread stays.
    pub async fn delete_run(&self, thread_id: ThreadId, run_id: RunId) -> Result<()> {
        Ok(self.storage.delete_run(thread_id, run_id).await?)
    }
}
