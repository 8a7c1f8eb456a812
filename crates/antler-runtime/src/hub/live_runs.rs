//! The registry of [`LiveRun`]s. It holds them weakly, so a run that nobody executes or subscribes to here costs no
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

    /// Returns the entry for a run that this process begins to execute. An earlier local attempt keeps its own entry.
    pub(super) fn open_local(self: &Arc<Self>, thread_id: ThreadId, run_id: RunId) -> Arc<LiveRun> {
        let run = self.find_or_create(thread_id, run_id, |run| !run.is_local());
        run.make_local();
        run
    }

    pub(super) fn get(&self, run_id: RunId) -> Option<Arc<LiveRun>> {
        self.0.lock().get(&run_id)?.upgrade()
    }

    /// Returns a `Vec`, because dropping the last reference to a run takes the registry's lock.
    pub(super) fn all(&self) -> Vec<Arc<LiveRun>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Removes a dropped run's entry, unless a new one has replaced it.
    pub(super) fn forget(&self, run_id: RunId) {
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
        // This is declared before the guard, so that it is dropped after the lock is released.
        let existing;
        let mut runs = self.0.lock();
        let entry = runs.entry(run_id).or_default();
        existing = entry.upgrade();
        existing.as_ref().filter(|run| is_reusable(run)).cloned().unwrap_or_else(|| {
            let run = Arc::new(LiveRun::new(thread_id, run_id, Arc::downgrade(self)));
            *entry = Arc::downgrade(&run);
            run
        })
    }
}
