//! Records one attempt at a run. The [`Recorder`] is the graph's interface to the runtime. It passes events to the
//! [`StreamPublisher`], token counts to the [`UsageLedger`], tool calls' progress to the [`Journal`], spans to the
//! [`SpanLog`], and checkpoints to the [`CheckpointWriter`], which saves them all.

mod checkpoint_writer;
mod journal;
mod save_deadline;
mod stream_publisher;
#[cfg(test)]
mod tests;
mod usage_ledger;

use std::sync::Arc;

use antler_graph::{Event, Job, RunHandle, SpanLog, TaskInfo};
use antler_protocol::{History, Owner, RunError, RunId, ThreadId, Usage, UsageEntry};
use antler_storage::{Claim, Lease, Storage};
use async_trait::async_trait;
use checkpoint_writer::CheckpointWriter;
use journal::Journal;
use save_deadline::SaveDeadline;
use stream_publisher::StreamPublisher;
use tokio_util::sync::CancellationToken;
use usage_ledger::UsageLedger;
use uuid::Uuid;

use crate::RuntimeError;
use crate::hub::LiveRun;
use crate::metrics::AttemptMetrics;
use crate::stream::{RunEvent, StateAt};

pub(crate) struct Recorder {
    owner: Owner,
    lease: Lease,
    live_run: Arc<LiveRun>,
    writer: CheckpointWriter,
    publisher: Arc<StreamPublisher>,
    ledger: Arc<UsageLedger>,
    metrics: Arc<AttemptMetrics>,
    journal: Arc<Journal>,
    spans: Arc<SpanLog>,
    /// Cancelled when the server suspends its runs.
    suspending: CancellationToken,
}

impl Recorder {
    pub(crate) fn new(
        storage: Storage,
        claim: &Claim,
        live_run: Arc<LiveRun>,
        metrics: Arc<AttemptMetrics>,
        suspending: CancellationToken,
    ) -> Self {
        let deadline = SaveDeadline::default();
        let publisher = Arc::new(StreamPublisher::new(
            storage.clone(),
            claim.run.clone(),
            live_run.clone(),
            deadline.clone(),
        ));
        let journal = Arc::new(Journal::new(deadline.clone()));
        let ledger = Arc::<UsageLedger>::default();
        let spans = Arc::<SpanLog>::default();
        Self {
            owner: claim.owner.clone(),
            lease: claim.lease.clone(),
            live_run,
            writer: CheckpointWriter::new(
                storage,
                claim.attempt,
                publisher.clone(),
                ledger.clone(),
                journal.clone(),
                spans.clone(),
                deadline,
            ),
            publisher,
            ledger,
            metrics,
            journal,
            spans,
            suspending,
        }
    }

    pub(crate) fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Whether no other process can have taken the run over, so that [`Self::history`] is the thread's latest.
    pub(crate) fn has_valid_lease(&self) -> bool {
        self.lease.is_valid()
    }

    pub(crate) fn live_run(&self) -> &Arc<LiveRun> {
        &self.live_run
    }

    pub(crate) fn writer(&self) -> &CheckpointWriter {
        &self.writer
    }

    pub(crate) fn publisher(&self) -> &StreamPublisher {
        &self.publisher
    }

    pub(crate) fn ledger(&self) -> &UsageLedger {
        &self.ledger
    }

    /// The thread's history, including the checkpoints that are not saved yet.
    pub(crate) fn history(&self) -> History {
        self.writer.history()
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }

    pub(crate) fn publish(&self, run_event: &RunEvent<'_>) {
        self.publisher.publish(run_event);
    }

    /// Buffers and publishes the checkpoints that were added to `history` since the last call.
    pub(crate) fn extend_history(&self, history: &History) {
        for checkpoint in self.writer.extend_history(history) {
            let state = StateAt {
                checkpoint_id: checkpoint.id,
                state: history.state_at(checkpoint.id),
            };
            self.publish(&RunEvent::Checkpoint {
                checkpoint,
                state: &state,
            });
        }
    }
}

#[async_trait]
impl RunHandle for Recorder {
    fn thread_id(&self) -> ThreadId {
        self.live_run.thread_id()
    }

    fn run_id(&self) -> RunId {
        self.live_run.run_id()
    }

    fn cancellation(&self) -> &CancellationToken {
        self.live_run.cancellation()
    }

    fn emit(&self, task: &TaskInfo, event: Event<'_>) {
        self.metrics.observe(task, event);
        self.publish(&RunEvent::Task { task, event });
    }

    fn schedule(&self, job: Job) {
        self.writer.add_job(job);
    }

    fn record_usage(&self, entry: UsageEntry) {
        self.metrics.record_usage(&entry);
        self.ledger.add(entry);
    }

    fn usage(&self) -> Usage {
        self.ledger.total()
    }

    fn spans(&self) -> &Arc<SpanLog> {
        &self.spans
    }

    fn write_journal(&self, key: Uuid, entry: String) {
        self.journal.write(key, entry);
    }

    fn read_journal(&self, key: Uuid) -> Option<String> {
        self.journal.read(key)
    }

    async fn begin_effect(&self, key: Uuid, entry: String) -> Result<(), RunError> {
        if self.suspending.is_cancelled() {
            // No new side effect may start during a shutdown, so wait forever. The attempt drops this future once the
            // effects in progress have finished.
            return std::future::pending().await;
        }
        self.journal.begin_effect(key, entry);
        self.writer
            .save()
            .await
            .map_err(|error| RuntimeError::from(error).into())
    }
}
