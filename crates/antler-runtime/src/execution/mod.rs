//! Executing a claimed run: the [`Driver`] steps its graph, the [`Recorder`] saves and publishes what happens, and this
//! module sees to it that the run ends in good order, whatever stops it.

mod driver;
mod recorder;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{Interrupt, RunError, RunStatus, ThreadId};
use antler_storage::{Claim, IdleStatus, Signal, StorageError};
use driver::Driver;
use futures::FutureExt;
pub(crate) use recorder::Recorder;
use tokio::time::sleep;
use tracing::Instrument;

use crate::metrics::AttemptMetrics;
use crate::outage::retry_while_unavailable;
use crate::stream::{EventId, EventLog, RunEnd};
use crate::{Result, Runtime, RuntimeError};

/// A run that takes the process down with it must not do so for ever.
const MAX_CRASHES: u32 = 5;
/// A step has this long to return what is worth keeping after a cancel. Then it is dropped.
const CANCEL_GRACE: Duration = Duration::from_secs(5);
/// A shutdown waits this long for a tool with effects, whose outcome would otherwise be unknown.
const EFFECT_GRACE: Duration = Duration::from_secs(20);
const SAVE_RETRY: Duration = Duration::from_secs(1);

/// How a run ends.
#[derive(Clone, Debug)]
pub(crate) enum RunOutcome {
    Completed,
    /// At `interrupt_before` or `interrupt_after`, or with a question.
    Paused(Option<Interrupt>),
    Cancelled,
    Failed(RunError),
}

impl RunOutcome {
    pub(crate) fn status(&self) -> RunStatus {
        match self {
            Self::Completed | Self::Paused(_) => RunStatus::Success,
            Self::Cancelled => RunStatus::Interrupted,
            Self::Failed(_) => RunStatus::Error,
        }
    }
}

/// By OpenTelemetry's conventions for generative AI.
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

impl Runtime {
    pub(crate) fn execute(&self, claim: Claim) {
        let event_log = self.event_logs.execute_locally(claim.attempt.thread_id, claim.attempt.run_id);
        if claim.run.kwargs.temporary {
            event_log.raise_buffer_limit();
        }
        if claim.cancel.is_some() {
            event_log.cancellation().cancel();
        }
        let span = tracing::info_span!("run", run_id = %claim.attempt.run_id, thread_id = %claim.attempt.thread_id);
        self.tasks.spawn(self.for_owner(claim.owner.clone()).run_attempt(claim, event_log).instrument(span));
    }

    /// The run that this process executes on a thread of this handle's owner.
    pub(crate) fn live_run(&self, thread_id: ThreadId) -> Option<Arc<Recorder>> {
        let recorder = self.executing.lock().get(&thread_id).cloned();
        recorder.filter(|recorder| recorder.owner() == self.owner() && recorder.is_current())
    }

    async fn run_attempt(self, claim: Claim, event_log: Arc<EventLog>) {
        let meter = Arc::new(AttemptMetrics::start(self.metrics.clone(), &claim));
        let new_recorder = || Arc::new(Recorder::new(self.storage.clone(), &claim, event_log.clone(), meter.clone()));
        let recorder = new_recorder();
        let ending = {
            let work = pin!(async {
                match AssertUnwindSafe(self.work_and_end(&claim, &recorder)).catch_unwind().await.ok() {
                    Some(ending) => ending,
                    // The recorder may be what panics, so a new one ends the run where it was last saved.
                    None => self.conclude(&claim, &new_recorder(), RunOutcome::Failed(panicked())).await,
                }
            });
            claim
                .lease
                .run_while_leased(work, &self.suspending)
                .instrument(span_of(&claim))
                .await
                .unwrap_or(RunEnd::Suspended)
        };
        self.stop_showing(&claim, &recorder);
        event_log.end(ending);
    }

    async fn work_and_end(&self, claim: &Claim, recorder: &Arc<Recorder>) -> RunEnd {
        let work = async {
            AssertUnwindSafe(self.work(claim, recorder)).catch_unwind().await.unwrap_or_else(|_| Err(panicked()))
        };
        let stopped = tokio::select! {
            outcome = work => outcome.unwrap_or_else(|error| Some(RunOutcome::Failed(error))),
            error = recorder.keep_saving() => Some(RunOutcome::Failed(RuntimeError::from(error).into())),
            () = recorder.event_log().cancellation().cancelled().then(|()| sleep(CANCEL_GRACE)) => Some(RunOutcome::Cancelled),
            () = self.time_to_suspend(recorder) => None,
        };
        match stopped {
            Some(outcome) => {
                tokio::select! {
                    biased;
                    ending = self.conclude(claim, recorder, outcome) => ending,
                    // Only a database that is away takes so long.
                    () = self.suspending.cancelled().then(|()| sleep(EFFECT_GRACE)) => RunEnd::Suspended,
                }
            }
            None => {
                if let Err(error) = recorder.suspend().await {
                    tracing::warn!(%error, "the run will resume from an earlier checkpoint");
                }
                RunEnd::Suspended
            }
        }
    }

    /// Drives the run to its outcome, or to none if it is suspended.
    async fn work(&self, claim: &Claim, recorder: &Arc<Recorder>) -> Result<Option<RunOutcome>, RunError> {
        retry_while_unavailable(|| self.recover(claim, recorder)).await?;
        self.executing.lock().insert(claim.attempt.thread_id, recorder.clone());
        self.announce(recorder.event_log());
        if self.remote_subscribers.contains(claim.attempt.thread_id) {
            recorder.relay();
        }
        if claim.crashes >= MAX_CRASHES {
            let message = format!("the server stopped {MAX_CRASHES} times in a row during one step of this run");
            return Err(RunError::new("CrashLoopError", message));
        }
        Driver::new(self, &claim.run, recorder).await?.drive().await
    }

    /// Loads the thread's history, and what earlier attempts left behind.
    async fn recover(&self, claim: &Claim, recorder: &Recorder) -> Result<()> {
        let run_id = claim.attempt.run_id;
        let (journal, last_event) = match claim.attempt.number {
            1 => (HashMap::new(), None),
            _ => (self.storage.journal(run_id).await?, self.storage.last_event_id(run_id).await?),
        };
        if claim.attempt.number > 1 {
            let mut usage_records = self.storage.usage_by_run(claim.attempt.thread_id, &[run_id]).await?;
            recorder.carry_over(usage_records.remove(&run_id).unwrap_or_default());
        }
        let history = self.stored_history(claim.attempt.thread_id, claim.tip).await?;
        recorder.begin(history, journal, last_event.map_or(EventId::START, EventId::from));
        Ok(())
    }

    async fn time_to_suspend(&self, recorder: &Recorder) {
        self.suspending.cancelled().await;
        if recorder.is_mid_effect() {
            sleep(EFFECT_GRACE).await;
        }
    }

    /// Makes the final commit. If the disk refuses, followers are told at once, and the commit is tried until it goes through.
    async fn conclude(&self, claim: &Claim, recorder: &Recorder, mut outcome: RunOutcome) -> RunEnd {
        let thread_id = claim.attempt.thread_id;
        let mut told = false;
        recorder.queue_webhook(&claim.run, &outcome);
        let finished = loop {
            let idle_status = match &outcome {
                RunOutcome::Failed(error) => IdleStatus::Failed(error.clone()),
                RunOutcome::Paused(interrupt) => IdleStatus::Interrupted(interrupt.clone()),
                RunOutcome::Completed | RunOutcome::Cancelled => IdleStatus::at_head_of(&recorder.history()),
            };
            match recorder.finish(&outcome, idle_status).await {
                Ok(finished) => break finished,
                Err(StorageError::Fenced) => return self.on_fenced(claim).await,
                Err(error) if !std::mem::replace(&mut told, true) => {
                    tracing::error!(%error, "the run's end cannot be saved; trying until it can");
                    outcome = RunOutcome::Failed(RuntimeError::from(error).into());
                    recorder.publish_failure(&outcome);
                    recorder.queue_webhook(&claim.run, &outcome);
                }
                Err(_) if self.suspending.run_until_cancelled(sleep(SAVE_RETRY)).await.is_none() => {
                    return RunEnd::Suspended;
                }
                Err(_) => {}
            }
        };
        let history = recorder.history();
        let values = history.head_state().clone();
        recorder.meter.end(&outcome);
        if claim.run.kwargs.temporary {
            if let Err(error) = self.delete_thread_resources(thread_id).await {
                tracing::warn!(%error, "a temporary thread's files were left behind");
            }
        } else if !finished.rolled_back {
            self.histories.put(thread_id, history);
        }
        if finished.more_pending {
            self.runs_waiting.notify_one();
            self.storage.send(Signal::Wake);
        }
        self.notify_remote_subscribers(thread_id);
        if recorder.has_urgent_jobs() {
            self.jobs_waiting.notify_one();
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

    /// Finds out why the run is no longer this process's: another has taken it over, or it is over or gone.
    async fn on_fenced(&self, claim: &Claim) -> RunEnd {
        let (thread_id, run_id) = (claim.attempt.thread_id, claim.attempt.run_id);
        match self.storage.run(thread_id, run_id).await {
            Ok(run) if run.status.is_finished() => {}
            Err(StorageError::NotFound(_)) => {}
            // In doubt its followers come back later, rather than take half a run for a whole one.
            Ok(_) | Err(_) => return RunEnd::Suspended,
        }
        // Another process that deleted the thread could not wait for the run's last files.
        if matches!(self.storage.thread(thread_id).await, Err(StorageError::NotFound(_)))
            && let Err(error) = self.delete_thread_resources(thread_id).await
        {
            tracing::warn!(%error, "a deleted thread's files were left behind");
        }
        RunEnd::Unknown
    }

    /// The thread's next run may have taken this one's place already.
    fn stop_showing(&self, claim: &Claim, recorder: &Arc<Recorder>) {
        let mut executing = self.executing.lock();
        if executing.get(&claim.attempt.thread_id).is_some_and(|shown| Arc::ptr_eq(shown, recorder)) {
            executing.remove(&claim.attempt.thread_id);
        }
    }
}
