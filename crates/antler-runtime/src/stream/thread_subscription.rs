//! One client's view of a thread: the events of one run after another, and the state updates between them.
//!
//! A follower is little more than a cursor, since event ids rise across a thread's runs. While a thread is followed its
//! runs' events are stored, resumable or not, so whatever the follower was too slow for it finds in the database.

use std::sync::Arc;

use antler_protocol::{Checkpoint, History, Snapshot, Source, ThreadId};
use antler_storage::StorageError;
use serde::Serialize;
use tokio::sync::watch;

use super::event::{EventScope, Payload, Template};
use super::event_log::Read;
use super::run_subscription::MAX_BATCHES_PER_READ;
use super::{EventId, EventLog, RunEnd, StreamEvent, archive};
use crate::{Result, Runtime, RuntimeError};

pub struct ThreadSubscription {
    runtime: Runtime,
    thread_id: ThreadId,
    news: watch::Receiver<()>,
    cursor: EventId,
    /// The feed of the live run, once the cursor has reached it.
    event_log: Option<Arc<EventLog>>,
    includes_state_updates: bool,
}

impl Runtime {
    /// Follows a thread from the event after `after`, or else from now on. The thread need not exist yet.
    pub(crate) fn subscribe_to_thread(&self, thread_id: ThreadId, after: Option<EventId>) -> ThreadSubscription {
        // The watch comes first: a run that is not live yet will see it.
        let news = self.thread_notifier.watch(self.owner(), thread_id);
        self.request_remote_events(thread_id);
        let live = self.live_event_log(thread_id).inspect(|event_log| event_log.persist());
        let (cursor, event_log) = match after {
            Some(after) => (after, None),
            None => (live.as_ref().map_or_else(EventId::next, |event_log| event_log.last_id()), live),
        };
        ThreadSubscription { runtime: self.clone(), thread_id, news, cursor, event_log, includes_state_updates: false }
    }

    /// Shows a run that has just become live to those who follow its thread.
    pub(crate) fn announce(&self, event_log: &EventLog) {
        if self.thread_notifier.wake(self.owner(), event_log.thread_id) {
            event_log.persist();
        }
    }

    fn live_event_log(&self, thread_id: ThreadId) -> Option<Arc<EventLog>> {
        self.live_run(thread_id).map(|recorder| recorder.event_log().clone())
    }
}

impl ThreadSubscription {
    /// Adds a `state_update` event for each time that a client writes the state.
    pub fn include_state_updates(&mut self) {
        self.includes_state_updates = true;
    }

    /// Waits for the next events, of every [`EventScope`]. There are none once the thread is deleted.
    pub async fn next_events(&mut self) -> Result<Option<Vec<StreamEvent>>> {
        loop {
            let events = match self.event_log.clone() {
                Some(event_log) => self.read_live(&event_log).await?,
                None => match self.catch_up().await? {
                    Some(events) => events,
                    None => return Ok(None),
                },
            };
            if let Some(last) = events.last() {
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
                // They went with their run, which was rolled back.
                if events.is_empty() {
                    self.cursor = event_log.last_id();
                }
                Ok(events)
            }
            Read::Ended(RunEnd::Suspended) => Err(RuntimeError::ShuttingDown),
            Read::Ended(_) => {
                self.event_log = None;
                Ok(Vec::new())
            }
        }
    }

    /// Gives what is stored, or else turns to the live run, or else waits for news. Gives nothing if the thread is gone.
    async fn catch_up(&mut self) -> Result<Option<Vec<StreamEvent>>> {
        self.news.mark_unchanged();
        // Looked up before the database is, which then holds all that came before this run.
        let live = self.runtime.live_event_log(self.thread_id);
        let stored = self.read_stored().await?;
        if !stored.is_empty() {
            return Ok(Some(stored));
        }
        self.event_log = live.filter(|event_log| !event_log.has_ended() || event_log.last_id() > self.cursor);
        if self.event_log.is_some() {
            return Ok(Some(Vec::new()));
        }
        let news = self.runtime.suspending.run_until_cancelled(self.news.changed()).await;
        Ok(news.ok_or(RuntimeError::ShuttingDown)?.ok().map(|()| Vec::new()))
    }

    async fn read_stored(&self) -> Result<Vec<StreamEvent>> {
        self.runtime.retry_read_until_shutdown(|| self.try_read_stored()).await
    }

    async fn try_read_stored(&self) -> Result<Vec<StreamEvent>> {
        if self.runtime.suspending.is_cancelled() {
            return Err(RuntimeError::ShuttingDown);
        }
        let (storage, now) = (&self.runtime.storage, EventId::next());
        let batches =
            storage.thread_event_batches_after(self.thread_id, self.cursor.into(), MAX_BATCHES_PER_READ).await?;
        if batches.is_empty() && !self.includes_state_updates {
            return Ok(Vec::new());
        }
        let history = match storage.thread(self.thread_id).await {
            Err(StorageError::NotFound(_)) => return Ok(Vec::new()),
            record => self.runtime.history_of(&record?).await?,
        };
        let mut events = archive::unpack_after(self.cursor, &batches, &history)?;
        // A later update may follow a run that the batches do not hold yet.
        let horizon = events.last().map_or(now, |last| last.id);
        if let Some(update) = self.next_state_update(&history).filter(|update| id_of(update) <= horizon) {
            events.retain(|event| event.id < id_of(update));
            events.push(self.word(update, &history));
        }
        Ok(events)
    }

    fn next_state_update<'a>(&self, history: &'a History) -> Option<&'a Arc<Checkpoint>> {
        let mut unseen =
            history.checkpoints().iter().filter(|it| self.includes_state_updates && id_of(it) > self.cursor);
        unseen.find(|checkpoint| checkpoint.run_id.is_none() && checkpoint.source == Source::Update)
    }

    fn word(&self, update: &Checkpoint, history: &History) -> StreamEvent {
        #[derive(Serialize)]
        struct StateUpdate {
            thread_id: ThreadId,
            state: Snapshot,
        }
        let (thread_id, values) = (self.thread_id, history.state_at(update.id));
        StreamEvent {
            id: id_of(update),
            template: Template::bare("state_update".to_owned(), EventScope::Thread),
            payload: Payload::json(&StateUpdate { thread_id, state: Snapshot::new(thread_id, update, values) }),
        }
    }
}

/// A state update is its own record, and its time is its id. No run's event shares it, since a busy thread takes no update.
fn id_of(update: &Checkpoint) -> EventId {
    update.created_at.as_micros().into()
}
