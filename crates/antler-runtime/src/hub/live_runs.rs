//! The registry of [`LiveRun`]s. It holds weak references, so a run that nobody executes or subscribes to here costs no
//! memory.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use antler_protocol::{RunId, ThreadId};
use parking_lot::Mutex;

use super::LiveRun;

#[derive(Default)]
pub(super) struct LiveRuns(Mutex<HashMap<RunId, Weak<LiveRun>>>);

impl LiveRuns {
    /// Returns the run's entry for a subscriber. An attempt that was suspended will have no more events, so its entry
    /// is replaced.
    pub(super) fn open(self: &Arc<Self>, thread_id: ThreadId, run_id: RunId) -> Arc<LiveRun> {
        self.find_or_create(thread_id, run_id, |run| !run.events().is_suspended())
    }

    /// Returns the entry for a run that this process begins to execute. An entry from an earlier attempt in this
    /// process is replaced, so that two attempts never share a [`LiveRun`].
    pub(super) fn open_local(self: &Arc<Self>, thread_id: ThreadId, run_id: RunId) -> Arc<LiveRun> {
        let run = self.find_or_create(thread_id, run_id, |run| !run.is_local());
        run.make_local();
        run
    }

    pub(super) fn get(&self, run_id: RunId) -> Option<Arc<LiveRun>> {
        self.0.lock().get(&run_id)?.upgrade()
    }

    /// Returns a `Vec`, so that the caller drops the runs after the registry's lock is released. Dropping the last
    /// reference to a run takes that lock, and would deadlock if it were still held.
    pub(super) fn all(&self) -> Vec<Arc<LiveRun>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Removes a dropped run's entry, unless a new one has replaced it.
    pub(super) fn remove_dropped(&self, run_id: RunId) {
        let mut runs = self.0.lock();
        if runs.get(&run_id).is_some_and(|run| run.strong_count() == 0) {
            runs.remove(&run_id);
        }
    }

    fn find_or_create(
        self: &Arc<Self>,
        thread_id: ThreadId,
        run_id: RunId,
        is_reusable: fn(&LiveRun) -> bool,
    ) -> Arc<LiveRun> {
        // `existing` is declared before the guard, so that it is dropped after the lock is released. Dropping the last
        // reference to a run takes the same lock.
        let existing;
        let mut runs = self.0.lock();
        let entry = runs.entry(run_id).or_default();
        existing = entry.upgrade();
        if let Some(run) = &existing
            && is_reusable(run)
        {
            return run.clone();
        }
        let run = Arc::new(LiveRun::new(thread_id, run_id, Arc::downgrade(self)));
        *entry = Arc::downgrade(&run);
        run
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::RunEnd;

    #[test]
    fn a_subscriber_cannot_end_the_event_log_of_a_run_that_this_process_executes() {
        let runs = Arc::<LiveRuns>::default();
        let subscribed = runs.open(ThreadId::generate(), RunId::generate());
        let executed = runs.open_local(subscribed.thread_id(), subscribed.run_id());

        subscribed.mark_in_database();
        subscribed.end_unless_local(RunEnd::Unknown);

        assert!(Arc::ptr_eq(&subscribed, &executed));
        assert!(!executed.events().has_ended());
    }

    #[test]
    fn dropping_an_earlier_attempt_keeps_the_entry_of_the_next() {
        let runs = Arc::<LiveRuns>::default();
        let first = runs.open_local(ThreadId::generate(), RunId::generate());
        let second = runs.open_local(first.thread_id(), first.run_id());
        assert!(!Arc::ptr_eq(&first, &second));

        drop(first);
        assert!(runs.get(second.run_id()).is_some());
        drop(second);
        assert!(runs.0.lock().is_empty());
    }
}
