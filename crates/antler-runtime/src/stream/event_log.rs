//! The log of one run's events. The run appends to it, and each subscriber reads from its own cursor.
//!
//! Appending never waits for a subscriber. When the log exceeds its memory limit, old events move to the database,
//! where a slow subscriber still finds them.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;

use antler_protocol::{RunError, State};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{EventId, StreamEvent};

/// The approximate memory limit for one run's events.
const MAX_BUFFER_BYTES: usize = 2 << 20;
/// The higher limit for a run on a temporary thread. See [`EventLog::raise_buffer_limit`].
const MAX_TEMPORARY_RUN_BUFFER_BYTES: usize = 64 << 20;
/// Limits how long one read holds the lock.
const MAX_EVENTS_PER_READ: usize = 1024;
/// A template's size is not counted again if one of this many preceding events shares the template.
const TEMPLATE_LOOKBACK: usize = 4;

pub(crate) struct EventLog {
    log: Mutex<Log>,
    changed: Notify,
}

struct Log {
    /// Each event, with its approximate size in bytes.
    events: VecDeque<(StreamEvent, usize)>,
    total_bytes: usize,
    max_bytes: usize,
    /// Events up to this id are not in memory, and must be read from the database.
    last_evicted: EventId,
    /// Events up to this id have been taken to be stored.
    last_taken: EventId,
    /// Whether events are stored even if the run is not resumable. Once this is set, every event is stored, so that a
    /// replay has no gaps.
    is_persistent: bool,

    run_end: Option<RunEnd>,
}

#[derive(Clone, Debug)]
pub(crate) enum RunEnd {
    /// The run succeeded, paused or was cancelled, and left this state.
    Finished(State),
    Failed(RunError),
    /// The run has ended, but not in this process, so its result must be read from the database.
    Unknown,
    /// The run has not ended, but this process is shutting down, or another process has taken the run over.
    Suspended,
}

pub(crate) enum Read {
    Events(Vec<StreamEvent>),
    /// The events after the cursor are not in memory, and must be read from the database.
    Evicted,
    Ended(RunEnd),
}

pub(crate) struct Published {
    /// Whether the log exceeds its memory limit, so that events must be stored to make room.
    pub(crate) is_over_limit: bool,
}

impl Default for EventLog {
    fn default() -> Self {
        let log = Log {
            events: VecDeque::new(),
            total_bytes: 0,
            max_bytes: MAX_BUFFER_BYTES,
            last_evicted: EventId::START,
            last_taken: EventId::START,
            is_persistent: false,
            run_end: None,
        };
        Self {
            log: log.into(),
            changed: Notify::new(),
        }
    }
}

impl EventLog {
    /// Keeps more events in memory. This is for a run on a temporary thread. Its stored events are deleted as soon as
    /// it ends, so a slow subscriber could not read them from the database.
    pub(crate) fn raise_buffer_limit(&self) {
        self.log.lock().max_bytes = MAX_TEMPORARY_RUN_BUFFER_BYTES;
    }

    /// Records that the events up to `stored` come from earlier attempts, and are in the database.
    pub(crate) fn continue_after(&self, stored: EventId) {
        EventId::advance_counter_past(stored);
        let mut log = self.log.lock();
        log.last_evicted = stored;
        log.is_persistent |= stored > EventId::START;
    }

    /// Records that another process, which executes the run, has stored its events up to `stored`.
    pub(crate) fn mark_stored_remotely(&self, stored: EventId) {
        let mut log = self.log.lock();
        if log.last_evicted < stored {
            log.last_evicted = stored;
            self.changed.notify_waiters();
        }
    }

    /// Turns on storing the run's events, for subscribers that fall behind or are on another node.
    pub(crate) fn persist(&self) {
        self.log.lock().is_persistent = true;
    }

    /// Whether any events have been taken to be stored.
    pub(crate) fn has_started_storing(&self) -> bool {
        self.log.lock().last_taken > EventId::START
    }

    pub(crate) fn publish(&self, events: impl IntoIterator<Item = StreamEvent>) -> Published {
        let mut log = self.log.lock();
        let count_before = log.events.len();
        // Events that arrive after the log has ended are dropped. If a run's final commit fails, subscribers get the
        // closing events at once, and a successful retry of that commit publishes them a second time.
        if log.run_end.is_some() {
            return Published {
                is_over_limit: log.total_bytes > log.max_bytes,
            };
        }
        for event in events {
            let shares_template = log
                .events
                .iter()
                .rev()
                .take(TEMPLATE_LOOKBACK)
                .any(|(earlier, _)| Arc::ptr_eq(&earlier.template, &event.template));
            let template_bytes = if shares_template {
                0
            } else {
                event.template.memory_size()
            };
            let bytes = event.memory_size() + template_bytes;
            log.total_bytes += bytes;
            log.events.push_back((event, bytes));
        }
        if log.events.len() > count_before {
            self.changed.notify_waiters();
        }
        Published {
            is_over_limit: log.total_bytes > log.max_bytes,
        }
    }

    /// Takes the events to store next. There are none unless the run is `resumable`, is [persisted](Self::persist), or
    /// has ever exceeded its limit.
    pub(crate) fn take_unsaved(&self, resumable: bool) -> Vec<StreamEvent> {
        let mut log = self.log.lock();
        log.is_persistent |= resumable || log.total_bytes > log.max_bytes;
        if !log.is_persistent {
            return Vec::new();
        }
        let events: Vec<_> = log.after(log.last_taken).collect();
        log.last_taken = log.last_id();
        events
    }

    /// Records that the events up to `stored` are in the database, and evicts old ones if the log exceeds its limit.
    pub(crate) fn mark_stored(&self, stored: EventId) {
        let mut log = self.log.lock();
        if log.total_bytes <= log.max_bytes {
            return;
        }
        while log.total_bytes > log.max_bytes / 2
            && let Some((event, bytes)) = log.events.pop_front_if(|(event, _)| event.id <= stored)
        {
            log.total_bytes -= bytes;
            log.last_evicted = event.id;
        }
    }

    pub(crate) fn last_id(&self) -> EventId {
        self.log.lock().last_id()
    }

    /// Ends the log. Only the first call has an effect.
    pub(crate) fn end(&self, run_end: RunEnd) {
        self.log.lock().run_end.get_or_insert(run_end);
        self.changed.notify_waiters();
    }

    pub(crate) fn is_suspended(&self) -> bool {
        matches!(self.log.lock().run_end, Some(RunEnd::Suspended))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.log.lock().run_end.is_some()
    }

    pub(crate) async fn wait_for_end(&self) -> RunEnd {
        self.wait_for(|log| log.run_end.clone()).await
    }

    /// Waits until there are events after `cursor`, or the log has ended.
    pub(crate) async fn read(&self, cursor: EventId) -> Read {
        self.wait_for(|log| {
            if cursor < log.last_evicted {
                return Some(Read::Evicted);
            }
            let events: Vec<_> = log.after(cursor).take(MAX_EVENTS_PER_READ).collect();
            if events.is_empty() {
                log.run_end.clone().map(Read::Ended)
            } else {
                Some(Read::Events(events))
            }
        })
        .await
    }

    async fn wait_for<T>(&self, check: impl Fn(&Log) -> Option<T>) -> T {
        loop {
            // Register before checking, so that a change right after the check still wakes this task.
            let changed = pin!(self.changed.notified());
            if let Some(found) = check(&self.log.lock()) {
                return found;
            }
            changed.await;
        }
    }
}

impl Log {
    fn after(&self, cursor: EventId) -> impl Iterator<Item = StreamEvent> {
        let start = self.events.partition_point(|(event, _)| event.id <= cursor);
        self.events.range(start..).map(|(event, _)| event.clone())
    }

    fn last_id(&self) -> EventId {
        self.events.back().map_or(self.last_evicted, |(event, _)| event.id)
    }
}

#[cfg(test)]
mod tests {
    use futures::poll;

    use super::*;
    use crate::stream::EventScope;

    /// Publishes an event of about `bytes`, and returns its id.
    fn publish(log: &EventLog, bytes: usize) -> EventId {
        let id = EventId::next();
        log.publish([StreamEvent::new(id, "custom", EventScope::Run, &"x".repeat(bytes))]);
        id
    }

    fn ids(read: Read) -> Vec<EventId> {
        let Read::Events(events) = read else {
            panic!("expected events")
        };
        events.iter().map(|event| event.id).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_waiting_reader_gets_the_last_events_before_the_end() {
        let log = EventLog::default();
        let mut reader = pin!(log.read(EventId::START));
        assert!(poll!(&mut reader).is_pending());

        let last = publish(&log, 1);
        log.end(RunEnd::Unknown);

        assert_eq!(ids(reader.await), [last]);
        assert!(matches!(log.read(last).await, Read::Ended(RunEnd::Unknown)));
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_first_end_counts_and_later_events_are_dropped() {
        let log = EventLog::default();
        log.end(RunEnd::Suspended);
        publish(&log, 1);
        log.end(RunEnd::Unknown);

        assert!(matches!(log.read(EventId::START).await, Read::Ended(RunEnd::Suspended)));
    }

    #[tokio::test(start_paused = true)]
    async fn events_that_arrive_during_a_save_stay_in_memory_for_the_next_one() {
        let log = EventLog::default();
        let saved = publish(&log, MAX_BUFFER_BYTES);
        assert_eq!(log.take_unsaved(false).len(), 1);
        let during_the_save = publish(&log, MAX_BUFFER_BYTES);
        assert_eq!(ids(log.read(EventId::START).await), [saved, during_the_save]);

        log.mark_stored(saved);

        assert!(matches!(log.read(EventId::START).await, Read::Evicted));
        assert_eq!(ids(log.read(saved).await), [during_the_save]);
        assert_eq!(ids(Read::Events(log.take_unsaved(false))), [during_the_save]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_signal_from_another_node_does_not_move_the_log_back() {
        let log = EventLog::default();
        let earlier = EventId::next();
        let later = EventId::next();
        let mut reader = pin!(log.read(earlier));
        assert!(poll!(&mut reader).is_pending());

        log.mark_stored_remotely(later);
        log.mark_stored_remotely(earlier);

        assert!(matches!(poll!(&mut reader), std::task::Poll::Ready(Read::Evicted)));
    }
}
