//! One attempt at a run. The [`Driver`] steps the graph and the [`Recorder`] saves and publishes what happens. This
//! module makes sure that the attempt ends cleanly, whatever stops it.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{Run, RunError};
use antler_storage::{Claim, Finished, Signal, Storage, StorageError};
use futures::FutureExt;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::Worker;
use super::driver::{Driver, Stop};
use crate::hub::LiveRun;
use crate::metrics::AttemptMetrics;
use crate::outage::retry_while_unavailable;
use crate::outcome::RunOutcome;
use crate::recorder::Recorder;
use crate::stream::{EventId, RunEnd};
use crate::{Result, RuntimeError, Webhooks};

/// A run fails after this many crashes in one step, because it may be what crashes the process.
const MAX_CRASHES: u32 = 5;
/// After a cancel, a step has this long to return its partial results. Then it is dropped.
const CANCEL_GRACE: Duration = Duration::from_secs(5);
/// A shutdown waits this long for a tool with effects, whose outcome would otherwise be unknown.
const EFFECT_GRACE: Duration = Duration::from_secs(20);
const FINAL_COMMIT_RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) struct RunAttempt {
    worker: Arc<Worker>,
    /// Scoped to the run's owner.
    storage: Storage,
    claim: Claim,
    live_run: Arc<LiveRun>,
    metrics: Arc<AttemptMetrics>,
}

impl RunAttempt {
    pub(super) fn new(worker: Arc<Worker>, claim: Claim, live_run: Arc<LiveRun>) -> Self {
        let storage = worker.storage.for_owner(claim.owner.clone());
        let metrics = Arc::new(AttemptMetrics::start(worker.metrics.clone(), &claim));
        Self {
            worker,
            storage,
            claim,
            live_run,
            metrics,
        }
    }

    pub(super) async fn run(self) {
        let recorder = self.new_recorder();
        let ending = {
            let work = pin!(async {
                match AssertUnwindSafe(self.drive_and_end(&recorder))
                    .catch_unwind()
                    .await
                    .ok()
                {
                    Some(ending) => ending,
                    // The recorder may be what panics, so a new one ends the run where it was last saved.
                    None => self.finish(&self.new_recorder(), RunOutcome::Failed(panicked())).await,
                }
            });
            let leased = self.claim.lease.run_while_leased(work, self.worker.tasks.suspending());
            leased
                .instrument(span_of(&self.claim))
                .await
                .unwrap_or(RunEnd::Suspended)
        };
        self.worker.hub.unregister(&recorder);
        self.live_run.events().end(ending);
    }

    fn new_recorder(&self) -> Arc<Recorder> {
        let suspending = self.worker.tasks.suspending().clone();
        Arc::new(Recorder::new(
            self.storage.clone(),
            &self.claim,
            self.live_run.clone(),
            self.metrics.clone(),
            suspending,
        ))
    }

    async fn drive_and_end(&self, recorder: &Arc<Recorder>) -> RunEnd {
        let failed = |error| Stop::Ended(RunOutcome::Failed(error));
        let drive = async {
            AssertUnwindSafe(self.drive(recorder))
                .catch_unwind()
                .await
                .unwrap_or_else(|_| Err(panicked()))
        };
        let cancel_timeout = self.live_run.cancellation().cancelled().then(|()| sleep(CANCEL_GRACE));
        let stop = tokio::select! {
            stop = drive => stop.unwrap_or_else(failed),
            error = recorder.writer().keep_saving() => failed(RuntimeError::from(error).into()),
            () = cancel_timeout => Stop::Ended(RunOutcome::Cancelled),
            () = self.time_to_suspend(recorder) => Stop::Suspended,
        };
        match stop {
            Stop::Ended(outcome) => tokio::select! {
                biased;
                ending = self.finish(recorder, outcome) => ending,
                // The final commit takes this long only while the database is unavailable.
                () = self.worker.tasks.suspending().cancelled().then(|()| sleep(EFFECT_GRACE)) => RunEnd::Suspended,
            },
            Stop::Suspended => {
                if let Err(error) = recorder.writer().suspend().await {
                    tracing::warn!(%error, "the run will resume from an earlier checkpoint");
                }
                RunEnd::Suspended
            }
        }
    }

    async fn drive(&self, recorder: &Arc<Recorder>) -> Result<Stop, RunError> {
        retry_while_unavailable(|| self.restore(recorder)).await?;
        self.worker.hub.register(recorder);
        if self.claim.crashes >= MAX_CRASHES {
            let message = format!("the server stopped {MAX_CRASHES} times in a row during one step of this run");
            return Err(RunError::new("CrashLoopError", message));
        }
        Driver::new(&self.worker, &self.claim, recorder).await?.drive().await
    }

    /// Loads the thread's history and what earlier attempts saved, and opens the stream.
    async fn restore(&self, recorder: &Recorder) -> Result<()> {
        let attempt = self.claim.attempt;

        let mut last_event = None;
        if attempt.number > 1 {
            last_event = self.storage.last_event_id(attempt.run_id).await?;
            let mut usage = self.storage.usage_by_run(attempt.thread_id, &[attempt.run_id]).await?;
            recorder
                .ledger()
                .restore(usage.remove(&attempt.run_id).unwrap_or_default());
        }
        let history = self
            .worker
            .histories
            .stored(&self.storage, attempt.thread_id, self.claim.tip)
            .await?;
        recorder.writer().restore(history);
        recorder
            .publisher()
            .open(attempt.number, last_event.map_or(EventId::START, EventId::from));
        Ok(())
    }

    async fn time_to_suspend(&self, recorder: &Recorder) {
        self.worker.tasks.suspending().cancelled().await;
        if timeout(EFFECT_GRACE, recorder.journal().effects_finished())
            .await
            .is_err()
        {
            tracing::warn!("a tool call is still running, so its outcome will be unknown");
        }
    }

    /// Makes the final commit. If that fails, the run fails: subscribers are told at once, and the commit is retried
    /// until it succeeds.
    async fn finish(&self, recorder: &Recorder, mut outcome: RunOutcome) -> RunEnd {
        let mut has_reported_failure = false;
        self.queue_webhook(recorder, &outcome);
        loop {
            match recorder.writer().finish(&outcome).await {
                Ok(finished) => return self.after_final_commit(recorder, outcome, finished).await,
                Err(StorageError::Fenced) => return self.on_fenced().await,
                Err(error) if !has_reported_failure => {
                    has_reported_failure = true;
                    tracing::error!(%error, "the run's end cannot be saved; trying until it can");
                    let error = RuntimeError::from(error).into();
                    recorder.publisher().publish_failure(&error, &recorder.history());
                    outcome = RunOutcome::Failed(error);
                    self.queue_webhook(recorder, &outcome);
                }
                Err(_) => {
                    let delay = sleep(FINAL_COMMIT_RETRY_DELAY);
                    if self
                        .worker
                        .tasks
                        .suspending()
                        .run_until_cancelled(delay)
                        .await
                        .is_none()
                    {
                        return RunEnd::Suspended;
                    }
                }
            }
        }
    }

    /// Adds the run's webhook, if it has one, to the final commit. A later call replaces an earlier one.
    fn queue_webhook(&self, recorder: &Recorder, outcome: &RunOutcome) {
        if self.claim.run.kwargs.webhook.is_some() {
            let run = Run {
                usage: recorder.ledger().summary(),
                ..Run::clone(&self.claim.run)
            };
            recorder
                .writer()
                .add_job(Webhooks::job(run, outcome, recorder.history().head_state()));
        }
    }

    async fn after_final_commit(&self, recorder: &Recorder, outcome: RunOutcome, finished: Finished) -> RunEnd {
        let worker = &self.worker;
        let thread_id = self.claim.attempt.thread_id;
        let history = recorder.history();
        let values = history.head_state().clone();
        self.metrics.end(&outcome);
        if self.claim.run.kwargs.temporary {
            if let Err(error) = worker.thread_resources.delete(&self.claim.owner, thread_id).await {
                tracing::warn!(%error, "a temporary thread's files were left behind");
            }
        } else if !finished.rolled_back {
            worker.histories.remember(thread_id, history);
        }
        if finished.more_pending {
            worker.wake_dispatcher();
            self.storage.send(Signal::Wake);
        }
        worker.hub.notify_remote_subscribers(thread_id);
        if recorder.writer().has_due_jobs() {
            worker.wakeups.jobs.notify_one();
        }
        match outcome {
            _ if finished.rolled_back => RunEnd::Unknown,
            RunOutcome::Failed(error) => {
                tracing::warn!(%error, "the run failed");
                RunEnd::Failed(error)
            }
            RunOutcome::Paused(Some(interrupt)) => RunEnd::Finished(values.with_interrupt(&interrupt)),
            _ => RunEnd::Finished(values),
        }
    }

    /// Finds out why the attempt was fenced: another process has taken the run over, or it has ended or been deleted.
    async fn on_fenced(&self) -> RunEnd {
        let thread_id = self.claim.attempt.thread_id;
        match self.storage.run(thread_id, self.claim.attempt.run_id).await {
            Ok(run) if run.status.is_finished() => {}
            Err(StorageError::NotFound(_)) => {}
            // When in doubt, tell subscribers to reconnect, so that they do not mistake half a run for a whole one.
            Ok(_) | Err(_) => return RunEnd::Suspended,
        }
        // If another process deleted the thread, it could not wait for the last files that this run wrote.
        if matches!(self.storage.thread(thread_id).await, Err(StorageError::NotFound(_)))
            && let Err(error) = self.worker.thread_resources.delete(&self.claim.owner, thread_id).await
        {
            tracing::warn!(%error, "a deleted thread's files were left behind");
        }
        RunEnd::Unknown
    }
}

/// The span follows OpenTelemetry's conventions for generative AI.
fn span_of(claim: &Claim) -> tracing::Span {
    tracing::trace_span!(
        target: "gen_ai",
        "invoke_agent",
        otel.name = format!("invoke_agent {}", claim.run.kwargs.graph_id),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = claim.run.kwargs.graph_id,
        gen_ai.agent.id = %claim.run.assistant_id,
        gen_ai.conversation.id = %claim.attempt.thread_id,
        antler.run.id = %claim.attempt.run_id,
        antler.run.attempt = claim.attempt.number,
        "error.type" = tracing::field::Empty,
    )
}

fn panicked() -> RunError {
    RunError::new("InternalError", "the run panicked; the server's log has the cause")
}
