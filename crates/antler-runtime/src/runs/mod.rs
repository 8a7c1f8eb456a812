//! Runs as clients see them: starting, reading, subscribing, cancelling and deleting.

mod admission;
mod cancel;
mod input;
mod local;
mod options;
mod resume;
mod spans;
mod steering;
mod subscription;

use std::slice;
use std::sync::Arc;

use antler_protocol::{Page, Run, RunId, RunStatus, ThreadId};
use antler_storage::Storage;
pub(crate) use input::RunInput;
pub(crate) use resume::resume_at_head;
pub use subscription::RunSubscription;

use crate::hub::EventHub;
use crate::policy::Policy;
use crate::stream::RunEnd;
use crate::tasks::Tasks;
use crate::worker::Worker;
use crate::{Assistants, EventId, Quotas, Result, Threads, Webhooks};

/// One owner's runs.
#[derive(Clone)]
pub struct Runs {
    storage: Storage,
    assistants: Assistants,
    threads: Threads,
    quotas: Quotas,
    hub: Arc<EventHub>,
    worker: Arc<Worker>,
    webhooks: Arc<Webhooks>,
    tasks: Arc<Tasks>,
}

impl Runs {
    #[expect(
        clippy::too_many_arguments,
        reason = "it has one caller, and each argument has its own type"
    )]
    pub(crate) fn new(
        storage: Storage,
        assistants: Assistants,
        threads: Threads,
        quotas: Quotas,
        hub: Arc<EventHub>,
        worker: Arc<Worker>,
        webhooks: Arc<Webhooks>,
        tasks: Arc<Tasks>,
    ) -> Self {
        Self {
            storage,
            assistants,
            threads,
            quotas,
            hub,
            worker,
            webhooks,
            tasks,
        }
    }

    pub async fn get(&self, thread_id: ThreadId, run_id: RunId) -> Result<Run> {
        let mut run = self.storage.run(thread_id, run_id).await?;
        self.fill_in_usage(thread_id, slice::from_mut(&mut run)).await?;
        Ok(run)
    }

    /// Returns up to [`Page::fetch_count`] runs of a thread, newest first. `trim` is applied to each run as it is
    /// read, so that fields which the caller does not need are never in memory for the whole page.
    pub async fn list(
        &self,
        thread_id: ThreadId,
        status: Option<RunStatus>,
        page: Page,
        trim: impl Fn(Run) -> Run,
    ) -> Result<Vec<Run>> {
        // Looking up the thread makes an unknown id an error, and not an empty list.
        self.storage.thread(thread_id).await?;
        let mut runs = self.storage.runs_mapped(thread_id, status, page, trim).await?;
        self.fill_in_usage(thread_id, &mut runs).await?;
        Ok(runs)
    }

    /// Subscribes to a run from the event after `after`, or else from now on. A finished run has events to replay only
    /// if it was resumable.
    pub async fn subscribe(
        &self,
        thread_id: ThreadId,
        run_id: RunId,
        after: Option<EventId>,
    ) -> Result<RunSubscription> {
        // Open the live run before reading the status. If the run ends in between, its end is then recorded in the log
        // that this subscription reads.
        let live_run = self.hub.open_run(thread_id, run_id);
        let run = self.storage.run(thread_id, run_id).await?;
        // The run is now known to be in the database, so if it is missing from there later, it has ended.
        live_run.mark_in_database();
        let cursor = if run.status.is_finished() {
            live_run.end_unless_local(RunEnd::Unknown);
            if run.kwargs.resumable {
                after.unwrap_or(EventId::END)
            } else {
                EventId::END
            }
        } else if live_run.is_local() {
            after.unwrap_or_else(|| live_run.events().last_id())
        } else {
            self.hub.request_remote_events(thread_id);
            after.unwrap_or_else(|| {
                if run.status == RunStatus::Running {
                    EventId::next()
                } else {
                    EventId::START
                }
            })
        };
        Ok(RunSubscription::new(self.clone(), Arc::new(run), live_run, cursor))
    }

    /// Deletes a run that is not running. The checkpoints that it added to the thread are kept.
    pub async fn delete(&self, thread_id: ThreadId, run_id: RunId) -> Result<()> {
        Ok(self.storage.delete_run(thread_id, run_id).await?)
    }

    pub(crate) fn policy(&self) -> &Policy {
        self.threads.policy()
    }

    async fn fill_in_usage(&self, thread_id: ThreadId, runs: &mut [Run]) -> Result<()> {
        let run_ids = Vec::from_iter(runs.iter().map(|run| run.run_id));
        let mut usage = self.storage.usage_by_run(thread_id, &run_ids).await?;
        for run in runs {
            run.usage = usage.remove(&run.run_id);
        }
        Ok(())
    }
}
