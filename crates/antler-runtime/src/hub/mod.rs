//! Connects runs to their subscribers, in this process and across a cluster.

mod cluster;
mod live_run;
mod live_runs;
mod thread_notifier;

use std::collections::HashMap;
use std::sync::Arc;

use antler_protocol::{Owner, RunId, ThreadId};
use antler_storage::{CancelledRuns, Signal, Storage};
use cluster::RemoteSubscribers;
pub(crate) use live_run::{LiveRun, Phase};
use live_runs::LiveRuns;
use parking_lot::Mutex;
use thread_notifier::ThreadNotifier;
use tokio::sync::watch;

use crate::recorder::Recorder;
use crate::stream::RunEnd;
use crate::wakeups::Wakeups;

pub(crate) struct EventHub {
    /// Used only to send signals to other nodes.
    storage: Storage,
    wakeups: Arc<Wakeups>,
    live_runs: Arc<LiveRuns>,
    /// The recorders of the runs that this process is executing.
    recorders: Mutex<HashMap<ThreadId, Arc<Recorder>>>,
    thread_notifier: ThreadNotifier,
    remote_subscribers: RemoteSubscribers,
}

impl EventHub {
    pub(crate) fn new(storage: Storage, wakeups: Arc<Wakeups>) -> Self {
        Self {
            storage,
            wakeups,
            live_runs: Arc::default(),
            recorders: Mutex::default(),
            thread_notifier: ThreadNotifier::default(),
            remote_subscribers: RemoteSubscribers::default(),
        }
    }

    /// Returns the [`LiveRun`] for a subscriber.
    pub(crate) fn open_run(&self, thread_id: ThreadId, run_id: RunId) -> Arc<LiveRun> {
        self.live_runs.open(thread_id, run_id)
    }

    /// Returns the [`LiveRun`] for an attempt that this process begins.
    pub(crate) fn open_local_run(&self, thread_id: ThreadId, run_id: RunId) -> Arc<LiveRun> {
        self.live_runs.open_local(thread_id, run_id)
    }

    pub(crate) fn live_run(&self, run_id: RunId) -> Option<Arc<LiveRun>> {
        self.live_runs.get(run_id)
    }

    /// Returns the unfinished runs that have subscribers here, but are queued or executed by another process.
    pub(crate) fn runs_elsewhere(&self) -> impl Iterator<Item = Arc<LiveRun>> {
        self.live_runs
            .all()
            .into_iter()
            .filter(|run| run.phase() == Phase::Elsewhere && !run.events().has_ended())
    }

    /// Ends the subscriptions to all runs that this process does not execute, for a shutdown.
    pub(crate) fn end_subscriptions_to_remote_runs(&self) {
        for run in self.live_runs.all() {
            run.end_unless_local(RunEnd::Suspended);
        }
    }

    /// Makes an attempt visible to its thread's readers and subscribers.
    pub(crate) fn register(&self, recorder: &Arc<Recorder>) {
        let thread_id = recorder.live_run().thread_id();
        self.recorders.lock().insert(thread_id, recorder.clone());
        let has_thread_subscribers = self.thread_notifier.wake(recorder.owner(), thread_id);
        if has_thread_subscribers {
            recorder.live_run().events().persist();
        }
        if self.remote_subscribers.contains(thread_id) {
            recorder.publisher().start_relaying();
        }
    }

    /// Undoes [`Self::register`], unless the thread's next run has already replaced this one.
    pub(crate) fn unregister(&self, recorder: &Arc<Recorder>) {
        let thread_id = recorder.live_run().thread_id();
        let mut recorders = self.recorders.lock();
        if recorders
            .get(&thread_id)
            .is_some_and(|registered| Arc::ptr_eq(registered, recorder))
        {
            recorders.remove(&thread_id);
        }
    }

    /// Returns the recorder of the run that this process executes on `owner`'s thread. If the lease has expired,
    /// another node may have written to the thread since, so this returns `None`.
    pub(crate) fn recorder(&self, owner: &Owner, thread_id: ThreadId) -> Option<Arc<Recorder>> {
        let recorder = self.recorders.lock().get(&thread_id).cloned();
        recorder.filter(|recorder| recorder.owner() == owner && recorder.has_valid_lease())
    }

    /// Returns a receiver that is notified when the thread changes, and closed when it is deleted.
    pub(crate) fn watch_thread(&self, owner: &Owner, thread_id: ThreadId) -> watch::Receiver<()> {
        let changes = self.thread_notifier.watch(owner, thread_id);
        self.request_remote_events(thread_id);
        changes
    }

    pub(crate) fn notify_state_updated(&self, owner: &Owner, thread_id: ThreadId) {
        self.thread_notifier.wake(owner, thread_id);
        self.notify_remote_subscribers(thread_id);
    }

    /// Ends the subscriptions to a deleted thread.
    pub(crate) fn close_thread(&self, owner: &Owner, thread_id: ThreadId) {
        self.thread_notifier.close(thread_id, |subscriber| subscriber == owner);
    }

    /// Stops the runs of a deleted thread, and returns them so that the caller can wait for their end.
    pub(crate) fn stop_runs_of(&self, thread_id: ThreadId) -> Vec<Arc<LiveRun>> {
        let mut runs = self.live_runs.all();
        runs.retain(|run| run.thread_id() == thread_id);
        for run in &runs {
            run.cancellation().cancel();
            run.end_unless_local(RunEnd::Unknown);
        }
        runs
    }

    /// Applies a committed cancellation here, and signals the other nodes to check the database for it.
    pub(crate) fn broadcast_cancellation(&self, cancelled: &CancelledRuns) {
        self.apply_cancellation(cancelled);
        if !cancelled.stopping.is_empty() || !cancelled.ended.is_empty() {
            self.storage.send(Signal::Wake);
        }
    }

    /// Stops the local runs that a committed cancellation affects, and ends the subscriptions to runs that it has
    /// ended.
    pub(crate) fn apply_cancellation(&self, cancelled: &CancelledRuns) {
        for run in cancelled
            .stopping
            .iter()
            .filter_map(|&run_id| self.live_runs.get(run_id))
        {
            run.cancellation().cancel();
        }
        for run in cancelled.ended.iter().filter_map(|&run_id| self.live_runs.get(run_id)) {
            run.end_unless_local(RunEnd::Unknown);
        }
    }
}
