//! The feeds that someone holds. A run that is neither executed nor followed here has none, and costs nothing.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use antler_protocol::{RunId, ThreadId};
use parking_lot::Mutex;

use super::{EventLog, RunEnd};

#[derive(Default)]
pub(crate) struct EventLogs(Mutex<HashMap<RunId, Weak<EventLog>>>);

impl EventLogs {
    /// The run's feed, made if nobody holds it.
    pub(crate) fn open(self: &Arc<Self>, thread_id: ThreadId, run_id: RunId) -> Arc<EventLog> {
        self.find_or_make(thread_id, run_id, |event_log| !event_log.is_suspended())
    }

    /// The feed for a run that this process begins to execute. One that an earlier attempt wrote to stays that attempt's.
    pub(crate) fn execute_locally(self: &Arc<Self>, thread_id: ThreadId, run_id: RunId) -> Arc<EventLog> {
        let event_log = self.find_or_make(thread_id, run_id, |event_log| event_log.is_not_local());
        event_log.execute_locally();
        event_log
    }

    fn find_or_make(
        self: &Arc<Self>,
        thread_id: ThreadId,
        run_id: RunId,
        fits: fn(&EventLog) -> bool,
    ) -> Arc<EventLog> {
        // Declared first, so that it is dropped after the lock is released.
        let held;
        let mut event_logs = self.0.lock();
        let slot = event_logs.entry(run_id).or_default();
        held = slot.upgrade();
        held.as_ref().filter(|event_log| fits(event_log)).cloned().unwrap_or_else(|| {
            let event_log = Arc::new(EventLog::new(thread_id, run_id, Arc::downgrade(self)));
            *slot = Arc::downgrade(&event_log);
            event_log
        })
    }

    pub(crate) fn get(&self, run_id: RunId) -> Option<Arc<EventLog>> {
        self.0.lock().get(&run_id)?.upgrade()
    }

    pub(crate) fn of_thread(&self, thread_id: ThreadId) -> Vec<Arc<EventLog>> {
        self.all().into_iter().filter(|event_log| event_log.thread_id == thread_id).collect()
    }

    /// The open feeds of runs that wait their turn, or that another process executes.
    pub(crate) fn not_local(&self) -> Vec<Arc<EventLog>> {
        self.all().into_iter().filter(|event_log| event_log.is_not_local() && !event_log.has_ended()).collect()
    }

    pub(crate) fn suspend_all_but_local(&self) {
        for event_log in self.not_local() {
            event_log.end(RunEnd::Suspended);
        }
    }

    /// Someone may have opened a new feed for the run since the old one was let go.
    pub(super) fn forget(&self, run_id: RunId) {
        let mut event_logs = self.0.lock();
        if event_logs.get(&run_id).is_some_and(|event_log| event_log.strong_count() == 0) {
            event_logs.remove(&run_id);
        }
    }

    /// Collected before any is looked at: dropping the last hold on a feed takes this lock.
    fn all(&self) -> Vec<Arc<EventLog>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }
}
