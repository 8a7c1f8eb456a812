//! Gathers what a run does, publishes it at once, and saves it in few commits.
//!
//! Saving is idempotent and keeps its order: what a failed or abandoned save held goes out again with the next one.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use antler_graph::{Event, Job, RunHandle, TaskInfo};
use antler_protocol::{
    History, JsonObject, Owner, Run, RunError, RunId, ThreadId, Timestamp, Usage, UsageEntry, UsageSummary,
};
use antler_storage::{
    Attempt, Claim, Finished, IdleStatus, Lease, NewJob, RunProgress, Signal, Storage, StorageError, Tip,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{MutexGuard, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::RunOutcome;
use crate::metrics::AttemptMetrics;
use crate::outage::retry_while_unavailable;
use crate::stream::{EventId, EventLog, RunEnd, RunEvent, StateAt, StreamEncoder, archive};
use crate::{RuntimeError, Webhooks};

/// How long a checkpoint may wait for company. A quick turn then needs no commit between its first and its last.
const CHECKPOINT_DELAY: Duration = Duration::from_millis(25);
/// The same for events. A crash costs those that wait, but the step that they belong to is taken again anyway.
const EVENT_DELAY: Duration = Duration::from_secs(1);
/// The same while another node follows the run, and sees only what is stored.
const RELAY_DELAY: Duration = Duration::from_millis(10);

pub(crate) struct Recorder {
    storage: Storage,
    attempt: Attempt,
    lease: Lease,
    resumable: bool,
    is_relayed: AtomicBool,
    event_log: Arc<EventLog>,
    pub(super) meter: Arc<AttemptMetrics>,
    encoder: Mutex<StreamEncoder>,
    recalled: OnceLock<HashMap<Uuid, String>>,
    gathered: Mutex<Gathered>,
    /// What is being saved. Holding it is the right to save.
    saving: tokio::sync::Mutex<Arc<RunProgress>>,
    save_by: watch::Sender<Option<Instant>>,
}

#[derive(Default)]
struct Gathered {
    history: History,
    unsaved: RunProgress,
    usage: UsageSummary,
    mid_effect: bool,
    urgent_jobs: bool,
}

impl Recorder {
    pub(super) fn new(storage: Storage, claim: &Claim, event_log: Arc<EventLog>, meter: Arc<AttemptMetrics>) -> Self {
        Self {
            storage,
            attempt: claim.attempt,
            lease: claim.lease.clone(),
            resumable: claim.run.kwargs.resumable,
            is_relayed: AtomicBool::new(false),
            event_log,
            meter,
            encoder: Mutex::new(StreamEncoder::new(claim.run.clone())),
            recalled: OnceLock::new(),
            gathered: Mutex::default(),
            saving: tokio::sync::Mutex::default(),
            save_by: watch::Sender::new(None),
        }
    }

    /// Takes up from what is stored, and opens the stream.
    pub(super) fn begin(&self, history: History, journal: HashMap<Uuid, String>, last_event: EventId) {
        self.gathered.lock().history = history;
        self.recalled.get_or_init(|| journal);
        self.event_log.continue_after(last_event);
        self.publish(&RunEvent::Claimed { attempt: self.attempt.number });
    }

    /// Counts on from what earlier attempts spent.
    pub(super) fn carry_over(&self, usage: UsageSummary) {
        self.gathered.lock().usage = usage;
    }

    /// The metadata of the run's events and checkpoints, once the graph has added its own.
    pub(super) fn describe(&self, for_graph: JsonObject) -> Arc<JsonObject> {
        self.encoder.lock().extend_metadata(for_graph)
    }

    pub(super) fn owner(&self) -> &Owner {
        self.storage.owner()
    }

    /// Whether the run is certainly still this process's, so that what it has gathered is the thread's latest.
    pub(super) fn is_current(&self) -> bool {
        self.lease.is_valid()
    }

    /// From now on events are stored as they come, for followers on other nodes.
    pub(crate) fn relay(&self) {
        self.event_log.persist();
        if !self.is_relayed.swap(true, Ordering::Relaxed) {
            self.save_within(Duration::ZERO);
        }
    }

    pub(crate) fn event_log(&self) -> &Arc<EventLog> {
        &self.event_log
    }

    pub(crate) fn history(&self) -> History {
        self.gathered.lock().history.clone()
    }

    /// Whether a tool with effects has begun since the last checkpoint.
    pub(super) fn is_mid_effect(&self) -> bool {
        self.gathered.lock().mid_effect
    }

    pub(super) fn has_urgent_jobs(&self) -> bool {
        self.gathered.lock().urgent_jobs
    }

    /// Records the checkpoints that `history` has gained.
    pub(super) fn extend_history(&self, history: &History) {
        let mut gathered = self.gathered.lock();
        let added = &history.checkpoints()[gathered.history.checkpoints().len()..];
        gathered.unsaved.checkpoints.extend_from_slice(added);
        gathered.unsaved.tip = Tip::from_history(history);
        gathered.history = history.clone();
        gathered.mid_effect = false;
        drop(gathered);
        self.save_within(CHECKPOINT_DELAY);
        for checkpoint in added {
            let state = StateAt { checkpoint_id: checkpoint.id, state: history.state_at(checkpoint.id) };
            self.publish(&RunEvent::Checkpoint { checkpoint, state: &state });
        }
    }

    pub(super) fn publish(&self, run_event: &RunEvent<'_>) {
        // The lock is held until the events are in the feed, so that they arrive in the order of their ids.
        let mut encoder = self.encoder.lock();
        if self.event_log.publish(encoder.encode(run_event)).is_overfull {
            self.save_within(Duration::ZERO);
        } else if self.is_relayed.load(Ordering::Relaxed) {
            self.save_within(RELAY_DELAY);
        } else if self.resumable {
            self.save_within(EVENT_DELAY);
        }
    }

    /// Saves whenever something has waited long enough. Returns only if that fails.
    pub(super) async fn keep_saving(&self) -> StorageError {
        let mut save_by = self.save_by.subscribe();
        loop {
            let deadline = *save_by.borrow_and_update();
            tokio::select! {
                _ = save_by.changed() => {}
                () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => {
                    if let Err(error) = self.save().await {
                        return error;
                    }
                }
            }
        }
    }

    pub(super) async fn suspend(&self) -> Result<(), StorageError> {
        self.storage.suspend_run(self.attempt, self.collect().await.clone()).await?;
        self.storage.send(Signal::Wake);
        Ok(())
    }

    /// Has the final commit queue the run's webhook, if it has one. A later call replaces an earlier one.
    pub(super) fn queue_webhook(&self, run: &Run, outcome: &RunOutcome) {
        if run.kwargs.webhook.is_some() {
            let usage = Some(self.gathered.lock().usage.clone()).filter(|usage| !usage.breakdown().is_empty());
            self.schedule(Webhooks::job(Run { usage, ..run.clone() }, outcome, self.history().head_state()));
        }
    }

    /// The final commit. The events that tell of the end are part of it, and are published only after it.
    pub(super) async fn finish(&self, outcome: &RunOutcome, idle_status: IdleStatus) -> Result<Finished, StorageError> {
        let mut progress = self.collect().await.clone();
        let closing = self.closing_events(outcome);
        if self.resumable || self.event_log.has_packed() {
            Arc::make_mut(&mut progress).events.extend(archive::pack(&closing, &self.history()));
        }
        let finished = retry_while_unavailable(|| {
            self.storage.finish_run(self.attempt, progress.clone(), outcome.status(), idle_status.clone())
        })
        .await?;
        self.event_log.publish(closing);
        Ok(finished)
    }

    /// Ends the stream with a failure that could not be saved.
    pub(super) fn publish_failure(&self, outcome: &RunOutcome) {
        if let RunOutcome::Failed(error) = outcome {
            self.event_log.publish(self.closing_events(outcome));
            self.event_log.end(RunEnd::Failed(error.clone()));
        }
    }

    fn closing_events(&self, outcome: &RunOutcome) -> Vec<crate::StreamEvent> {
        let history = self.history();
        let state = history.head().map(|head| StateAt { checkpoint_id: head.id, state: history.head_state().clone() });
        self.encoder.lock().encode(&RunEvent::RunEnded { outcome, state: state.as_ref() }).collect()
    }

    fn save_within(&self, delay: Duration) {
        let deadline = Instant::now() + delay;
        self.save_by.send_if_modified(|save_by| {
            let is_sooner = save_by.is_none_or(|planned| deadline < planned);
            if is_sooner {
                *save_by = Some(deadline);
            }
            is_sooner
        });
    }

    async fn save(&self) -> Result<(), StorageError> {
        let mut saving = self.collect().await;
        if !saving.is_empty() {
            retry_while_unavailable(|| self.storage.save_progress(self.attempt, saving.clone())).await?;
            if let Some(batch) = saving.events.last() {
                self.event_log.mark_stored(batch.last_event_id.into());
                if self.is_relayed.load(Ordering::Relaxed) {
                    self.storage.send(Signal::EventsStored(
                        self.attempt.thread_id,
                        self.attempt.run_id,
                        batch.last_event_id,
                    ));
                }
            }
            *saving = Arc::default();
        }
        Ok(())
    }

    /// Takes the right to save, with all that is unsaved.
    async fn collect(&self) -> MutexGuard<'_, Arc<RunProgress>> {
        let mut saving = self.saving.lock().await;
        self.save_by.send_replace(None);
        // Events first: any checkpoint that one points at was gathered before it.
        let events = self.event_log.take_unpacked(self.resumable);
        let mut gathered = self.gathered.lock();
        let mut unsaved = std::mem::take(&mut gathered.unsaved);
        unsaved.events.extend(archive::pack(&events, &gathered.history));
        drop(gathered);
        Arc::make_mut(&mut saving).extend(unsaved);
        saving
    }
}

#[async_trait]
impl RunHandle for Recorder {
    fn thread_id(&self) -> ThreadId {
        self.attempt.thread_id
    }

    fn run_id(&self) -> RunId {
        self.attempt.run_id
    }

    fn cancellation(&self) -> &CancellationToken {
        self.event_log.cancellation()
    }

    fn emit(&self, task: &TaskInfo, event: Event<'_>) {
        self.meter.observe(task, event);
        self.publish(&RunEvent::Task { task, event });
    }

    fn schedule(&self, Job { kind, key, payload, delay }: Job) {
        let mut gathered = self.gathered.lock();
        gathered.urgent_jobs |= delay.is_zero();
        gathered.unsaved.jobs.push(NewJob { kind, key, payload, due_at: Timestamp::now().plus(delay) });
    }

    fn record_usage(&self, entry: UsageEntry) {
        self.meter.record_usage(&entry);
        let mut gathered = self.gathered.lock();
        gathered.usage.add(entry);
        gathered.unsaved.usage = Some(gathered.usage.clone());
    }

    fn usage(&self) -> Usage {
        self.gathered.lock().usage.total().clone()
    }

    fn write_journal(&self, task_id: Uuid, entry: String) {
        let mut gathered = self.gathered.lock();
        gathered.unsaved.journal.push((task_id, entry));
        gathered.mid_effect = true;
        self.save_within(Duration::ZERO);
    }

    fn read_journal(&self, task_id: Uuid) -> Option<&str> {
        self.recalled.get()?.get(&task_id).map(String::as_str)
    }

    async fn sync(&self) -> Result<(), RunError> {
        self.save().await.map_err(|error| RuntimeError::from(error).into())
    }
}
