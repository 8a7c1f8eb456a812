//! Buffers a run's checkpoints and jobs, and saves them in few commits, together with its events, its journal, its
//! spans and its usage.
//!
//! Saves are idempotent and ordered. If a save fails or its future is dropped, the next save repeats its writes.

use std::sync::Arc;
use std::time::Duration;

use antler_graph::{Job, SpanLog};
use antler_protocol::{Checkpoint, History, SpanOutcome, State, Timestamp};
use antler_storage::{
    Attempt, FinishedRun, HostedChange, HostedHead, IdleStatus, NewJob, RunProgress, Signal, SpanBatch, Storage,
    StorageError, Tip,
};
use parking_lot::Mutex;
use tokio::sync::MutexGuard;
use uuid::Uuid;

use super::{Journal, SaveDeadline, StreamPublisher, UsageLedger};
use crate::outage::retry_while_unavailable;
use crate::outcome::RunOutcome;
use crate::stream::{StreamEvent, archive};
use crate::waits;

/// How long a checkpoint is buffered, so that several share one commit. A quick turn then needs no commit between its
/// admission and its end.
pub(super) const CHECKPOINT_DELAY: Duration = Duration::from_millis(25);

pub(crate) struct CheckpointWriter {
    storage: Storage,
    attempt: Attempt,
    publisher: Arc<StreamPublisher>,
    ledger: Arc<UsageLedger>,
    journal: Arc<Journal>,
    /// Recording a span does not set the save deadline, so spans never cause an extra commit.
    spans: Arc<SpanLog>,
    deadline: SaveDeadline,
    buffer: Mutex<Buffer>,
    /// The writes of the save in progress, or of the last one if it did not succeed. Its lock serialises saves.
    in_flight: tokio::sync::Mutex<InFlight>,
}

#[derive(Default)]
struct InFlight {
    progress: Arc<RunProgress>,
    /// Events stay here until `archive::pack` has compressed them, so that they are not lost if the save's future is
    /// dropped first.
    events_to_pack: Vec<StreamEvent>,
    last_span_batch_at: Option<Timestamp>,
}

#[derive(Default)]
struct Buffer {
    history: History,
    unsaved: RunProgress,
    /// The thread's latest state, as a hosted graph reported it. It is saved only with the final commit, so that a
    /// rollback keeps the state from before the run.
    hosted_head: Option<HostedHead>,
    /// The output that a hosted graph returns to a waiting client, if it differs from the thread's state.
    result: Option<State>,
    is_finishing: bool,
    has_due_jobs: bool,
}

impl CheckpointWriter {
    pub(super) fn new(
        storage: Storage,
        attempt: Attempt,
        publisher: Arc<StreamPublisher>,
        ledger: Arc<UsageLedger>,
        journal: Arc<Journal>,
        spans: Arc<SpanLog>,
        deadline: SaveDeadline,
    ) -> Self {
        Self {
            storage,
            attempt,
            publisher,
            ledger,
            journal,
            spans,
            deadline,
            buffer: Mutex::default(),
            in_flight: Default::default(),
        }
    }

    /// Starts from a history that is already saved.
    pub(crate) fn restore(&self, history: History) {
        self.buffer.lock().history = history;
    }

    pub(super) fn history(&self) -> History {
        self.buffer.lock().history.clone()
    }

    /// Whether the run has scheduled a job without a delay.
    pub(crate) fn has_due_jobs(&self) -> bool {
        self.buffer.lock().has_due_jobs
    }

    /// Buffers the checkpoints that were added to `history` since the last call, and returns them.
    pub(super) fn extend_history<'a>(&self, history: &'a History) -> &'a [Arc<Checkpoint>] {
        let mut buffer = self.buffer.lock();
        let added = &history.checkpoints()[buffer.history.checkpoints().len()..];
        buffer.unsaved.checkpoints.extend_from_slice(added);
        buffer.unsaved.tip = Tip::from_history(history);
        buffer.history = history.clone();

        self.deadline.save_within(CHECKPOINT_DELAY);
        added
    }

    /// Records that the next checkpoint holds these steering inputs. The caller must add that checkpoint before it
    /// awaits anything, so that both are in one commit.
    pub(crate) fn mark_steering_applied(&self, ids: Vec<Uuid>) {
        self.buffer.lock().unsaved.applied_steering.extend(ids);
    }

    pub(crate) fn add_hosted(&self, change: HostedChange) {
        let mut buffer = self.buffer.lock();
        match change {
            HostedChange::Head(head) => buffer.hosted_head = Some(head),
            change => {
                buffer.unsaved.hosted.push(change);
                self.deadline.save_within(CHECKPOINT_DELAY);
            }
        }
    }

    pub(crate) fn hosted_head(&self) -> Option<HostedHead> {
        self.buffer.lock().hosted_head.clone()
    }

    pub(crate) fn set_result(&self, result: State) {
        self.buffer.lock().result = Some(result);
    }

    pub(crate) fn result(&self) -> Option<State> {
        self.buffer.lock().result.clone()
    }

    /// The thread's current values, whether its graph is native or hosted.
    pub(crate) fn values(&self) -> State {
        let buffer = self.buffer.lock();
        match &buffer.hosted_head {
            Some(head) => head.values.clone(),
            None => buffer.history.head_state().clone(),
        }
    }

    /// Adds a job to the next commit. It replaces an earlier job with the same kind and key.
    pub(crate) fn add_job(&self, job: Job) {
        let job = self.prepare_job(job);
        self.buffer.lock().unsaved.jobs.push(job);
    }

    fn prepare_job(&self, job: Job) -> NewJob {
        self.buffer.lock().has_due_jobs |= job.delay.is_zero();
        NewJob {
            kind: job.kind,
            key: job.key,
            payload: job.payload,
            due_at: Timestamp::now().plus(job.delay),
        }
    }

    /// Saves at each deadline. Returns only if a save fails.
    pub(crate) async fn run_save_loop(&self) -> StorageError {
        loop {
            self.deadline.reached().await;
            if let Err(error) = self.save().await {
                return error;
            }
        }
    }

    /// Returns once everything that was buffered before the call is committed.
    pub(crate) async fn save(&self) -> Result<(), StorageError> {
        let progress = &mut self.begin_save().await?.progress;
        if !progress.is_empty() {
            retry_while_unavailable(|| self.storage.save_progress(self.attempt, progress.clone())).await?;
            if let Some(batch) = progress.events.last() {
                self.publisher.mark_stored(batch.last_event_id);
            }
            *progress = Arc::default();
        }
        Ok(())
    }

    /// Like [`Self::save`]. It is called before the thread's state or the run's spans are read from the database, so
    /// that the read includes what is still buffered. Does nothing if the run is already finishing, because the final
    /// commit will save everything.
    pub(crate) async fn save_unless_finishing(&self) -> Result<(), StorageError> {
        if self.buffer.lock().is_finishing {
            return Ok(());
        }
        match self.save().await {
            Err(StorageError::Fenced) => Ok(()),
            saved => saved,
        }
    }

    /// Saves, and releases the run so that the next worker resumes it.
    pub(crate) async fn suspend(&self) -> Result<(), StorageError> {
        waits::record_shutdown(&self.spans);
        self.storage
            .suspend_run(self.attempt, self.begin_save().await?.progress.clone())
            .await?;
        self.storage.send(Signal::Wake);
        Ok(())
    }

    /// Makes the final commit. The events that report the run's end are part of it, and are published only after it.
    /// `webhook` is stored only if this commit succeeds.
    pub(crate) async fn finish(&self, outcome: &RunOutcome, webhook: Option<Job>) -> Result<FinishedRun, StorageError> {
        self.buffer.lock().is_finishing = true;
        self.spans.end_all(Timestamp::now(), SpanOutcome::Cancelled);
        let mut progress = self.begin_save().await?.progress.clone();
        if let Some(write) = self.journal.final_write() {
            Arc::make_mut(&mut progress).journal.push(write);
        }
        if let Some(job) = webhook {
            Arc::make_mut(&mut progress).jobs.push(self.prepare_job(job));
        }
        let history = self.history();
        let hosted_head = self.hosted_head();
        let idle_status = match outcome {
            RunOutcome::Failed(error) => IdleStatus::Failed(error.clone()),
            _ if let Some(head) = &hosted_head => head.idle_status(),
            RunOutcome::Paused(interrupt) => IdleStatus::Interrupted(interrupt.clone()),
            RunOutcome::Completed | RunOutcome::Cancelled => IdleStatus::at_head_of(&history),
        };
        if let Some(head) = hosted_head {
            Arc::make_mut(&mut progress).hosted.push(HostedChange::Head(head));
        }
        let closing_events = self.publisher.closing_events(outcome, &history);
        if self.publisher.stores_events() {
            Arc::make_mut(&mut progress)
                .events
                .extend(archive::pack(&closing_events, &history).await?);
        }
        let stop_reason = outcome.stop_reason(self.attempt.run_id, &history);
        let commit = || {
            self.storage.finish_run(
                self.attempt,
                progress.clone(),
                outcome.status(),
                stop_reason,
                idle_status.clone(),
            )
        };
        let finished = retry_while_unavailable(commit).await?;
        self.publisher.publish_closing_events(closing_events);
        Ok(finished)
    }

    /// Waits for the save in progress, and moves everything that is unsaved into the next one.
    async fn begin_save(&self) -> Result<MutexGuard<'_, InFlight>, StorageError> {
        let mut in_flight = self.in_flight.lock().await;
        self.deadline.clear();
        // Take the checkpoints last. A checkpoint is buffered before the events and journal writes that refer to it, so
        // this order never saves one of those without its checkpoint.
        in_flight.events_to_pack.extend(self.publisher.take_unsaved());
        let journal = self.journal.take_unsaved();
        let spans = self.take_span_batch(&mut in_flight.last_span_batch_at);
        let (unsaved, history) = {
            let mut buffer = self.buffer.lock();
            (std::mem::take(&mut buffer.unsaved), buffer.history.clone())
        };
        Arc::make_mut(&mut in_flight.progress).extend(RunProgress {
            journal,
            spans: Vec::from_iter(spans),
            usage: self.ledger.take_unsaved(),
            ..unsaved
        });
        let batch = archive::pack(&in_flight.events_to_pack, &history).await?;
        Arc::make_mut(&mut in_flight.progress).events.extend(batch);
        in_flight.events_to_pack = Vec::new();
        Ok(in_flight)
    }

    fn take_span_batch(&self, last_taken_at: &mut Option<Timestamp>) -> Option<SpanBatch> {
        let spans = self.spans.take_unsaved();
        if spans.is_empty() {
            return None;
        }
        // The time is the batch's key, so it must increase even if the clock does not.
        let now = Timestamp::now();
        let taken_at = last_taken_at.map_or(now, |last| now.max(last.plus(Duration::from_micros(1))));
        *last_taken_at = Some(taken_at);
        Some(SpanBatch { taken_at, spans })
    }
}
