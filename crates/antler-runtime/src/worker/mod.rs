//! The worker, which claims runs and executes each attempt in a separate task.

mod attempt;
mod dispatcher;
mod driver;
mod steering;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use antler_protocol::RunId;
use antler_storage::{Claim, Storage};
use attempt::RunAttempt;
use tracing::Instrument;

use crate::environments::Environments;
use crate::graphs::Graphs;
use crate::histories::Histories;
use crate::hub::EventHub;
use crate::metrics::RunMetrics;
use crate::tasks::Tasks;
use crate::threads::ThreadResources;
use crate::wakeups::Wakeups;
use crate::{Result, Threads};

/// The worker serves all owners. Each [`Claim`] names the owner of its run.
pub(crate) struct Worker {
    storage: Storage,
    graphs: Arc<Graphs>,
    environments: Arc<Environments>,
    histories: Arc<Histories>,
    hub: Arc<EventHub>,
    thread_resources: Arc<ThreadResources>,
    threads: Threads,
    metrics: Arc<RunMetrics>,
    tasks: Arc<Tasks>,
    wakeups: Arc<Wakeups>,
}

impl Worker {
    #[expect(
        clippy::too_many_arguments,
        reason = "it has one caller, and each argument has its own type"
    )]
    pub(crate) fn new(
        storage: Storage,
        graphs: Arc<Graphs>,
        environments: Arc<Environments>,
        histories: Arc<Histories>,
        hub: Arc<EventHub>,
        thread_resources: Arc<ThreadResources>,
        threads: Threads,
        metrics: Arc<RunMetrics>,
        tasks: Arc<Tasks>,
        wakeups: Arc<Wakeups>,
    ) -> Self {
        Self {
            storage,
            graphs,
            environments,
            histories,
            hub,
            thread_resources,
            threads,
            metrics,
            tasks,
            wakeups,
        }
    }

    /// Starts an attempt at a claimed run.
    pub(crate) fn execute(self: &Arc<Self>, claim: Claim) {
        let live_run = self.hub.open_local_run(claim.attempt.thread_id, claim.attempt.run_id);
        if claim.run.kwargs.temporary {
            live_run.events().raise_buffer_limit();
        }
        if claim.cancel.is_some() {
            live_run.cancellation().cancel();
        }
        let span = tracing::info_span!("run", run_id = %claim.attempt.run_id, thread_id = %claim.attempt.thread_id);
        self.tasks
            .spawn(RunAttempt::new(self.clone(), claim, live_run).run().instrument(span));
    }

    /// Resumes a run here if the process that was executing it has died.
    pub(crate) async fn resume_if_abandoned(self: Arc<Self>, run_id: RunId) -> Result<()> {
        if let Some(claim) = self.storage.claim_abandoned_run(run_id).await? {
            self.execute(claim);
        }
        Ok(())
    }

    /// Makes the dispatcher look for runs to claim now, instead of at its next poll.
    pub(crate) fn wake_dispatcher(&self) {
        self.wakeups.runs.notify_one();
    }
}
