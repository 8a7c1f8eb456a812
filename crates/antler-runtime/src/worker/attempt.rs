//! One attempt at a run. The [`Driver`] steps the graph and the [`Recorder`] saves and publishes what happens. This
//! module makes sure that the attempt ends cleanly, whatever stops it.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use antler_graph::{Job, RunHandle, StateSchema};
use antler_protocol::{Run, RunError, Span, SpanKind, SpanOutcome, Timestamp};
use antler_storage::{Claim, FinishedRun, Signal, Storage, StorageError};
use futures::FutureExt;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::Worker;
use super::driver::{Driver, Pass, Stop};
use super::steering::apply_steering;
use crate::branch::{Author, Branch};
use crate::hosted::{self, HostedDriver};
use crate::hub::LiveRun;
use crate::metrics::AttemptMetrics;
use crate::outage::retry_while_unavailable;
use crate::outcome::RunOutcome;
use crate::policy::Policy;
use crate::recorder::Recorder;
use crate::stream::{EventId, RunEnd};
use crate::{Result, RuntimeError, Webhooks, waits};

/// A run fails after this many crashes in one step, because the run itself may be causing them.
const MAX_CRASHES: u32 = 5;
/// After a cancellation, a step has this long to return its partial results. Then it is dropped.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
/// A shutdown waits this long for a tool with side effects, whose outcome would otherwise be unknown.
const SUSPEND_TIMEOUT: Duration = Duration::from_secs(20);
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
        let run_end = {
            let work = pin!(async {
                match AssertUnwindSafe(self.drive_and_end(&recorder))
                    .catch_unwind()
                    .await
                    .ok()
                {
                    Some(run_end) => run_end,
                    // The panic may have come from the recorder, so a new recorder ends the run at its last saved
                    // checkpoint.
                    None => {
                        let run_end = self
                            .finish(&self.new_recorder(), RunOutcome::Failed(panic_error()))
                            .await;
                        // `finish` returns `None` only for a completed run, and this run has failed.
                        run_end.expect("only a completed run continues for steering input")
                    }
                }
            });
            let leased = self.claim.lease.run_while_leased(work, self.worker.tasks.suspending());
            leased
                .instrument(tracing_span_for_attempt(&self.claim))
                .await
                .unwrap_or(RunEnd::Suspended)
        };
        self.worker.hub.unregister(&recorder);
        self.live_run.events().end(run_end);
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
        let mut pass = Pass::First;
        loop {
            if let Some(run_end) = self.drive_and_try_to_end(recorder, pass).await {
                return run_end;
            }
            pass = Pass::AfterSteering;
        }
    }

    /// Returns `None` if the run has to continue, because new steering input has arrived.
    async fn drive_and_try_to_end(&self, recorder: &Arc<Recorder>, pass: Pass) -> Option<RunEnd> {
        let failed = |error| Stop::Ended(RunOutcome::Failed(error));
        let drive = async {
            AssertUnwindSafe(self.drive(recorder, pass))
                .catch_unwind()
                .await
                .unwrap_or_else(|_| Err(panic_error()))
        };
        let is_hosted = self.worker.graphs.host(&self.claim.run.kwargs.graph_id).is_some();
        let cancel_timeout = if is_hosted {
            hosted::CANCEL_TIMEOUT
        } else {
            CANCEL_TIMEOUT
        };
        let cancel_deadline = self
            .live_run
            .cancellation()
            .cancelled()
            .then(|()| sleep(cancel_timeout));
        let stop = tokio::select! {
            stop = drive => stop.unwrap_or_else(failed),
            error = recorder.writer().run_save_loop() => failed(RuntimeError::from(error).into()),
            () = cancel_deadline => Stop::Ended(RunOutcome::Cancelled),
            () = self.wait_until_ready_to_suspend(recorder) => Stop::Suspended,
        };
        match stop {
            Stop::Ended(outcome) => tokio::select! {
                biased;
                run_end = self.finish(recorder, outcome) => run_end,
                // A shutdown stops waiting for the final commit after `SUSPEND_TIMEOUT`. The commit takes that long
                // only while the database is unavailable.
                () = self.worker.tasks.suspending().cancelled().then(|()| sleep(SUSPEND_TIMEOUT)) => Some(RunEnd::Suspended),
            },
            Stop::Suspended => {
                if let Err(error) = recorder.writer().suspend().await {
                    tracing::warn!(%error, "the run will resume from an earlier checkpoint");
                }
                Some(RunEnd::Suspended)
            }
        }
    }

    async fn drive(&self, recorder: &Arc<Recorder>, pass: Pass) -> Result<Stop, RunError> {
        if pass == Pass::First {
            retry_while_unavailable(|| self.restore(recorder)).await?;
            self.worker.hub.register(recorder);
        }
        if self.claim.crashes >= MAX_CRASHES {
            let message = format!("the server stopped {MAX_CRASHES} times in a row during one step of this run");
            return Err(RunError::new("CrashLoopError", message));
        }
        if let Some(host) = self.worker.graphs.host(&self.claim.run.kwargs.graph_id) {
            let threads = self.worker.threads.for_client(self.storage.clone(), Policy::default());
            let driver = HostedDriver::new(host, &self.claim, &self.storage, threads, recorder);
            // The future is boxed because it is large, and would otherwise enlarge the task of every native run too.
            return Box::pin(driver.drive()).await.map(Stop::Ended);
        }
        let setup = recorder.spans().start(Span::new(SpanKind::Setup, ""));
        let driver = Driver::new(&self.worker, &self.claim, pass, recorder).await;
        driver.inspect_err(|error| setup.fail(error))?.drive(setup).await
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
        // Nothing after `record_waits` can fail, so a retry of this function never records a wait twice.
        self.record_waits(recorder, last_event).await?;
        recorder
            .publisher()
            .open(attempt.number, last_event.map_or(EventId::START, EventId::from));
        Ok(())
    }

    /// Records the time before this attempt, during which the run had no worker.
    async fn record_waits(&self, recorder: &Recorder, last_event_id: Option<i64>) -> Result<()> {
        let Claim {
            run, attempt, due_at, ..
        } = &self.claim;
        let spans = recorder.spans();
        // Claiming a run sets its `updated_at`. If the run was created and claimed in one step, it had no wait, and
        // `updated_at` equals `created_at`.
        let claimed_at = run.updated_at;
        if attempt.number > 1 {
            // An event's id is its time in microseconds, so the last id shows when the run was last alive.
            let last_seen = last_event_id.map_or(run.created_at, Timestamp::from_micros);
            waits::record_restart(spans, self.storage.spans(run.run_id).await?, last_seen);
        } else if claimed_at > run.created_at {
            for wait in waits::before_start(run.created_at, *due_at, claimed_at) {
                spans.add(wait);
            }
            spans.end_all(claimed_at, SpanOutcome::Success);
        }
        Ok(())
    }

    async fn wait_until_ready_to_suspend(&self, recorder: &Recorder) {
        self.worker.tasks.suspending().cancelled().await;
        if timeout(SUSPEND_TIMEOUT, recorder.journal().effects_finished())
            .await
            .is_err()
        {
            tracing::warn!("a tool call is still running, so its outcome will be unknown");
        }
    }

    /// Makes the final commit. If that fails, the run fails: subscribers are told at once, and the commit is retried
    /// until it succeeds.
    ///
    /// Any queued steering input is added to the thread first. If the run had completed, it must continue to respond to
    /// that input, so `None` is returned.
    async fn finish(&self, recorder: &Recorder, mut outcome: RunOutcome) -> Option<RunEnd> {
        let mut has_reported_failure = false;
        loop {
            let error = match recorder
                .writer()
                .finish(&outcome, self.webhook_job(recorder, &outcome))
                .await
            {
                Ok(finished) => return Some(self.after_final_commit(recorder, outcome, finished).await),
                Err(StorageError::Steered) => match self.apply_late_steering(recorder).await {
                    Ok(()) if matches!(outcome, RunOutcome::Completed) => return None,
                    Ok(()) => continue,
                    Err(error) => error,
                },
                Err(error) => RuntimeError::from(error),
            };
            match error {
                RuntimeError::Storage(StorageError::Fenced) => return Some(self.on_fenced().await),
                error if !has_reported_failure => {
                    has_reported_failure = true;
                    tracing::error!(%error, "the run's final status cannot be saved; retrying");
                    let error = error.into();
                    recorder.publisher().publish_failure(&error, &recorder.history());
                    outcome = RunOutcome::Failed(error);
                }
                _ => {
                    let delay = sleep(FINAL_COMMIT_RETRY_DELAY);
                    if self
                        .worker
                        .tasks
                        .suspending()
                        .run_until_cancelled(delay)
                        .await
                        .is_none()
                    {
                        return Some(RunEnd::Suspended);
                    }
                }
            }
        }
    }

    /// Applies the steering input that arrived after the last model call began.
    async fn apply_late_steering(&self, recorder: &Recorder) -> Result<()> {
        recorder.writer().save().await?;
        // The history is read from the database, because an attempt that failed early has not loaded it.
        let thread_id = self.claim.attempt.thread_id;
        let tip = self.storage.thread(thread_id).await?.tip;
        let history = self.worker.histories.stored(&self.storage, thread_id, tip).await?;
        recorder.writer().restore(history.clone());
        let author = Author {
            run_id: Some(self.claim.attempt.run_id),
            // Extending the run's metadata with an empty object only reads it.
            metadata: recorder.publisher().extend_metadata(Default::default()),
        };
        let mut branch = Branch::new(history, None, &StateSchema::default(), author)?;
        apply_steering(&self.storage, recorder, &mut branch).await.map(drop)
    }

    /// Returns the job that calls the run's webhook, if it has one.
    fn webhook_job(&self, recorder: &Recorder, outcome: &RunOutcome) -> Option<Job> {
        self.claim.run.kwargs.webhook.as_ref()?;
        let run = Run {
            stop_reason: outcome.stop_reason(self.claim.attempt.run_id, &recorder.history()),
            usage: recorder.ledger().summary(),
            ..Run::clone(&self.claim.run)
        };
        Some(Webhooks::job(run, outcome, &recorder.writer().values()))
    }

    async fn after_final_commit(&self, recorder: &Recorder, outcome: RunOutcome, finished: FinishedRun) -> RunEnd {
        let worker = &self.worker;
        let thread_id = self.claim.attempt.thread_id;
        let history = recorder.history();
        let values = recorder.writer().values();
        self.metrics.end(&outcome);
        if self.claim.run.kwargs.temporary {
            if let Err(error) = worker.thread_resources.delete(&self.claim.owner, thread_id).await {
                tracing::warn!(%error, "a temporary thread's files were left behind");
            }
        } else if !finished.rolled_back {
            worker.histories.insert(thread_id, history);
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
            // A run that was rolled back has no result. `Unknown` makes subscribers read the thread from the database.
            _ if finished.rolled_back => RunEnd::Unknown,
            RunOutcome::Failed(error) => {
                tracing::warn!(%error, "the run failed");
                RunEnd::Failed(error.without_traceback())
            }
            _ if let Some(result) = recorder.writer().result() => RunEnd::Finished(result),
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
            // When in doubt, tell subscribers to reconnect, so that they do not mistake an unfinished run for a
            // finished one.
            Ok(_) | Err(_) => return RunEnd::Suspended,
        }
        // If another process deleted the thread, it did not wait for this run to stop. The run may have written more
        // files since, so delete them again.
        if matches!(self.storage.thread(thread_id).await, Err(StorageError::NotFound(_)))
            && let Err(error) = self.worker.thread_resources.delete(&self.claim.owner, thread_id).await
        {
            tracing::warn!(%error, "a deleted thread's files were left behind");
        }
        RunEnd::Unknown
    }
}

/// The tracing span of an attempt, following OpenTelemetry's conventions for generative AI.
fn tracing_span_for_attempt(claim: &Claim) -> tracing::Span {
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

fn panic_error() -> RunError {
    RunError::new("InternalError", "the run panicked; the server's log has the cause")
}
