//! One client's subscription to a thread: the events of one run after another, and the state updates between them.
//!
//! A subscription is little more than a cursor, because event ids increase across a thread's runs. While a thread has
//! subscribers, its runs' events are stored even if they are not resumable, so a slow subscriber finds what it missed
//! in the database.

use std::sync::Arc;

use antler_protocol::{Checkpoint, CheckpointSelector, History, Snapshot, Source, ThreadId};
use serde::Serialize;
use tokio::sync::watch;

use super::{ThreadAction, Threads};
use crate::hub::LiveRun;
use crate::outage::retry_until_shutdown;
use crate::stream::archive::{self, MAX_BATCHES_PER_READ};
use crate::stream::{EventId, EventLog, EventScope, Read, RunEnd, StreamEvent};
use crate::{Result, RuntimeError};

pub struct ThreadSubscription {
    threads: Threads,
    thread_id: ThreadId,
    changes: watch::Receiver<()>,
    cursor: EventId,
    /// The run that this process is executing on the thread, once the cursor has reached it.
    live_run: Option<Arc<LiveRun>>,
    includes_state_updates: bool,
    /// The thread need not exist when a client subscribes, so access is checked before the first event.
    is_authorized: bool,
}

#[derive(Serialize)]
struct StateUpdateEvent<T> {
    thread_id: ThreadId,
    state: T,
}

impl Threads {
    /// Subscribes to a thread from the event after `after`, or else from now on. The thread need not exist yet.
    pub fn subscribe(&self, thread_id: ThreadId, after: Option<EventId>) -> ThreadSubscription {
        // Watch first: a run that starts after the lookup below then sees that the thread has a subscriber.
        let changes = self.hub.watch_thread(self.storage.owner(), thread_id);
        let local_run = self.local_run(thread_id);
        if let Some(run) = &local_run {
            run.events().persist();
        }
        let (cursor, live_run) = match (after, local_run) {
            (Some(after), _) => (after, None),
            (None, Some(run)) => (run.events().last_id(), Some(run)),
            (None, None) => (EventId::next(), None),
        };
        ThreadSubscription {
            threads: self.clone(),
            thread_id,
            changes,
            cursor,
            live_run,
            includes_state_updates: false,
            is_authorized: false,
        }
    }

    fn local_run(&self, thread_id: ThreadId) -> Option<Arc<LiveRun>> {
        self.hub
            .recorder(self.storage.owner(), thread_id)
            .map(|recorder| recorder.live_run().clone())
    }
}

impl ThreadSubscription {
    /// Adds a `state_update` event for each time that a client writes the state.
    pub fn include_state_updates(&mut self) {
        self.includes_state_updates = true;
    }

    /// Waits for the next events, of every [`EventScope`]. Returns `None` once the thread is deleted.
    pub async fn next_events(&mut self) -> Result<Option<Vec<StreamEvent>>> {
        loop {
            let events = match self.live_run.clone() {
                Some(run) => self.read_live(run.events()).await?,
                None => match self.catch_up().await? {
                    Some(events) => events,
                    None => return Ok(None),
                },
            };
            if let Some(last) = events.last() {
                if !self.is_authorized {
                    self.threads.authorize(self.thread_id, ThreadAction::Read).await?;
                    self.is_authorized = true;
                }
                self.cursor = last.id;
                return Ok(Some(events));
            }
        }
    }

    async fn read_live(&mut self, event_log: &EventLog) -> Result<Vec<StreamEvent>> {
        match event_log.read(self.cursor).await {
            Read::Events(events) => Ok(events),
            Read::Evicted => {
                let events = self.read_stored().await?;
                // The stored events were deleted with their run, which was rolled back.
                if events.is_empty() {
                    self.cursor = event_log.last_id();
                }
                Ok(events)
            }
            Read::Ended(RunEnd::Suspended) => Err(RuntimeError::ShuttingDown),
            Read::Ended(_) => {
                self.live_run = None;
                Ok(Vec::new())
            }
        }
    }

    /// Returns stored events if there are any. Otherwise switches to the live run, or waits for a change, and returns
    /// an empty list. Returns `None` if the thread was deleted.
    async fn catch_up(&mut self) -> Result<Option<Vec<StreamEvent>>> {
        self.changes.mark_unchanged();
        // Look for the live run before reading the database. Earlier runs stored their events before that run began, so
        // the read cannot miss any of them.
        let live = self.threads.local_run(self.thread_id);
        let stored = self.read_stored().await?;
        if !stored.is_empty() {
            return Ok(Some(stored));
        }
        self.live_run = live.filter(|run| !run.events().has_ended() || run.events().last_id() > self.cursor);
        if self.live_run.is_some() {
            return Ok(Some(Vec::new()));
        }
        let changed = self
            .threads
            .tasks
            .suspending()
            .run_until_cancelled(self.changes.changed())
            .await;
        match changed {
            Some(Ok(())) => Ok(Some(Vec::new())),
            // The channel is closed when the thread is deleted.
            Some(Err(_)) => Ok(None),
            None => Err(RuntimeError::ShuttingDown),
        }
    }

    async fn read_stored(&self) -> Result<Vec<StreamEvent>> {
        retry_until_shutdown(&self.threads.tasks, || self.try_read_stored()).await
    }

    async fn try_read_stored(&self) -> Result<Vec<StreamEvent>> {
        if self.threads.tasks.is_suspending() {
            return Err(RuntimeError::ShuttingDown);
        }
        let storage = &self.threads.storage;
        let now = EventId::next();
        let batches = storage
            .thread_event_batches_after(self.thread_id, self.cursor.into(), MAX_BATCHES_PER_READ)
            .await?;
        if batches.is_empty() && !self.includes_state_updates {
            return Ok(Vec::new());
        }
        let history = match self.threads.checkpoints(self.thread_id).await {
            Err(RuntimeError::NotFound(_)) => return Ok(Vec::new()),
            history => history?,
        };
        let mut events = archive::unpack_after(self.cursor, batches, &history, storage, self.thread_id).await?;
        // A state update after the last of these events is not sent yet, because events that precede it may be in
        // batches that have not been read.
        let read_up_to = events.last().map_or(now, |last| last.id);
        if let Some(update) = self.next_state_update(&history)
            && update_event_id(update) <= read_up_to
        {
            events.retain(|event| event.id < update_event_id(update));
            events.push(self.state_update_event(update, &history));
        }
        if self.includes_state_updates
            && let Some(update) = self.hosted_state_update(read_up_to).await?
        {
            events.retain(|event| event.id < update.id);
            events.push(update);
        }
        Ok(events)
    }

    /// Returns the `state_update` event of a hosted graph's thread. Only the latest update can be reported, and only if
    /// no run has changed the state since.
    async fn hosted_state_update(&self, read_up_to: EventId) -> Result<Option<StreamEvent>> {
        let edited_at = self.threads.storage.hosted_edit_time(self.thread_id).await?;
        let id = edited_at.map(|time| EventId::from(time.as_micros()));
        let Some(id) = id.filter(|&id| self.cursor < id && id <= read_up_to) else {
            return Ok(None);
        };
        let Some(hosted) = self.threads.hosted(self.thread_id).await? else {
            return Ok(None);
        };
        let includes_subgraphs = false;
        let update = StateUpdateEvent {
            thread_id: self.thread_id,
            state: hosted.state(&CheckpointSelector::default(), includes_subgraphs).await?,
        };
        Ok(Some(StreamEvent::new(id, "state_update", EventScope::Thread, &update)))
    }

    fn next_state_update<'a>(&self, history: &'a History) -> Option<&'a Arc<Checkpoint>> {
        if !self.includes_state_updates {
            return None;
        }
        let mut unseen = history
            .checkpoints()
            .iter()
            .filter(|checkpoint| update_event_id(checkpoint) > self.cursor);
        unseen.find(|checkpoint| checkpoint.run_id.is_none() && checkpoint.source == Source::Update)
    }

    fn state_update_event(&self, update: &Checkpoint, history: &History) -> StreamEvent {
        let thread_id = self.thread_id;
        let state = Snapshot::new(thread_id, update, history.state_at(update.id));
        StreamEvent::new(
            update_event_id(update),
            "state_update",
            EventScope::Thread,
            &StateUpdateEvent { thread_id, state },
        )
    }
}

/// Returns the id of a state update's event, which is the time of its checkpoint. The event is not stored, but derived
/// from that checkpoint. No run's event has the same id, because a busy thread accepts no update.
fn update_event_id(update: &Checkpoint) -> EventId {
    update.created_at.as_micros().into()
}
