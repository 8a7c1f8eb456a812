//! Publishes a run's events to its log immediately, and decides how soon they must be stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use antler_protocol::{History, JsonObject, Run, RunError};
use antler_storage::{Signal, Storage};
use parking_lot::Mutex;

use super::SaveDeadline;
use crate::hub::LiveRun;
use crate::outcome::RunOutcome;
use crate::stream::{EventId, RunEnd, RunEvent, StateAt, StreamEncoder, StreamEvent};

/// How long a resumable run's events are buffered. A crash loses them, but their step is then repeated anyway.
const EVENT_DELAY: Duration = Duration::from_secs(1);
/// How long events are buffered while the run has a subscriber on another node, which sees only what is stored.
const RELAY_DELAY: Duration = Duration::from_millis(10);

pub(crate) struct StreamPublisher {
    /// Used only to send signals to other nodes.
    storage: Storage,
    live_run: Arc<LiveRun>,
    encoder: Mutex<StreamEncoder>,
    deadline: SaveDeadline,
    is_resumable: bool,
    is_relaying: AtomicBool,
}

impl StreamPublisher {
    pub(super) fn new(storage: Storage, run: Arc<Run>, live_run: Arc<LiveRun>, deadline: SaveDeadline) -> Self {
        let is_resumable = run.kwargs.resumable;
        let encoder = Mutex::new(StreamEncoder::new(run));
        Self {
            storage,
            live_run,
            encoder,
            deadline,
            is_resumable,
            is_relaying: AtomicBool::new(false),
        }
    }

    /// Publishes the first event of an attempt. Earlier attempts stored their events up to `last_stored`.
    pub(crate) fn open(&self, attempt: u32, last_stored: EventId) {
        self.live_run.events().continue_after(last_stored);
        self.publish(&RunEvent::Claimed { attempt });
    }

    /// Adds the graph's metadata to the metadata of the run's events, and returns the result.
    pub(crate) fn extend_metadata(&self, graph_metadata: JsonObject) -> Arc<JsonObject> {
        self.encoder.lock().extend_metadata(graph_metadata)
    }

    /// From now on, stores events as they happen, for subscribers on other nodes.
    pub(crate) fn start_relaying(&self) {
        self.live_run.events().persist();
        if !self.is_relaying.swap(true, Ordering::Relaxed) {
            self.deadline.save_within(Duration::ZERO);
        }
    }

    pub(super) fn publish(&self, run_event: &RunEvent<'_>) {
        // The lock is held until the events are in the log, so that they arrive in the order of their ids.
        let mut encoder = self.encoder.lock();
        let published = self.live_run.events().publish(encoder.encode(run_event));
        if published.is_over_limit {
            self.deadline.save_within(Duration::ZERO);
        } else if self.is_relaying.load(Ordering::Relaxed) {
            self.deadline.save_within(RELAY_DELAY);
        } else if self.is_resumable {
            self.deadline.save_within(EVENT_DELAY);
        }
    }

    /// Ends the stream with a failure that could not be saved.
    pub(crate) fn publish_failure(&self, error: &RunError, history: &History) {
        self.publish_closing_events(self.closing_events(&RunOutcome::Failed(error.clone()), history));
        self.live_run.events().end(RunEnd::Failed(error.clone()));
    }

    /// Encodes the events that report the run's end. They are published only once that end is committed.
    pub(super) fn closing_events(&self, outcome: &RunOutcome, history: &History) -> Vec<StreamEvent> {
        let state = history.head().map(|head| StateAt {
            checkpoint_id: head.id,
            state: history.head_state().clone(),
        });
        self.encoder
            .lock()
            .encode(&RunEvent::RunEnded {
                outcome,
                state: state.as_ref(),
            })
            .collect()
    }

    pub(super) fn publish_closing_events(&self, events: Vec<StreamEvent>) {
        self.live_run.events().publish(events);
    }

    /// Whether this run's events go to the database.
    pub(super) fn stores_events(&self) -> bool {
        self.is_resumable || self.live_run.events().has_started_storing()
    }

    /// Takes the events that the next commit must store.
    pub(super) fn take_unsaved(&self) -> Vec<StreamEvent> {
        self.live_run.events().take_unsaved(self.is_resumable)
    }

    /// Records that events up to `last_event_id` are committed.
    pub(super) fn mark_stored(&self, last_event_id: i64) {
        self.live_run.events().mark_stored(last_event_id.into());
        if self.is_relaying.load(Ordering::Relaxed) {
            self.storage.send(Signal::EventsStored(
                self.live_run.thread_id(),
                self.live_run.run_id(),
                last_event_id,
            ));
        }
    }
}
