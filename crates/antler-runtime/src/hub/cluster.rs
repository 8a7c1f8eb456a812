//! Sends signals to the other nodes of a cluster, and handles the signals that they send.
//!
//! A node announces the threads that its clients subscribe to. The node that executes a run on such a thread then
//! stores the run's events as they happen, and signals each commit. A run with no subscriber on another node sends no
//! signal.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{Owner, ThreadId};
use antler_storage::Signal;
use parking_lot::Mutex;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::EventHub;

/// How often a node announces its subscriptions again, and checks for events whose signal it may have missed.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// How long another node's subscription lasts without a renewal.
const SUBSCRIPTION_TTL: Duration = Duration::from_secs(10);

/// For each thread with subscribers on another node, when that node last announced them.
#[derive(Default)]
pub(super) struct RemoteSubscribers(Mutex<HashMap<ThreadId, Instant>>);

impl RemoteSubscribers {
    pub(super) fn contains(&self, thread_id: ThreadId) -> bool {
        self.0.lock().contains_key(&thread_id)
    }
}

impl EventHub {
    /// Handles the other nodes' signals until `stop` is cancelled. Calls `on_deleted` for each thread that they delete.
    pub(crate) async fn listen(
        self: Arc<Self>,
        mut signals: Receiver<Signal>,
        on_deleted: impl Fn(ThreadId),
        stop: CancellationToken,
    ) {
        let mut renewal = tokio::time::interval(RENEWAL_INTERVAL);
        loop {
            tokio::select! {
                signal = signals.recv() => match signal {
                    Ok(signal) => self.handle(signal, &on_deleted),
                    Err(RecvError::Lagged(_)) => self.handle(Signal::Wake, &on_deleted),
                    Err(RecvError::Closed) => return,
                },
                _ = renewal.tick() => self.renew_subscriptions(),
                () = stop.cancelled() => return,
            }
        }
    }

    /// Asks for the events of a thread on which another node may be executing a run.
    pub(crate) fn request_remote_events(&self, thread_id: ThreadId) {
        if self.storage.is_clustered() {
            self.storage.send(Signal::Subscribed(thread_id));
            self.wakeups.other_workers.notify_one();
        }
    }

    pub(crate) fn notify_remote_subscribers(&self, thread_id: ThreadId) {
        if self.remote_subscribers.contains(thread_id) {
            self.storage.send(Signal::Changed(thread_id));
        }
    }

    pub(crate) fn broadcast_deletion(&self, owner: &Owner, thread_id: ThreadId) {
        self.storage.send(Signal::Deleted(thread_id, owner.digest()));
    }

    fn handle(&self, signal: Signal, on_deleted: impl Fn(ThreadId)) {
        match signal {
            Signal::Wake => {
                self.wakeups.other_workers.notify_one();
                self.wakeups.runs.notify_one();
                self.wakeups.jobs.notify_one();
            }
            Signal::Subscribed(thread_id) => {
                self.remote_subscribers.0.lock().insert(thread_id, Instant::now());
                let recorder = self.recorders.lock().get(&thread_id).cloned();
                if let Some(recorder) = recorder {
                    recorder.publisher().start_relaying();
                }
            }
            Signal::EventsStored(thread_id, run_id, last_event_id) => {
                if let Some(run) = self.live_runs.get(run_id) {
                    run.mark_stored_remotely(last_event_id.into());
                }
                self.thread_notifier.wake_all_owners(thread_id);
            }
            Signal::Changed(thread_id) => {
                self.wakeups.other_workers.notify_one();
                self.thread_notifier.wake_all_owners(thread_id);
            }
            Signal::Deleted(thread_id, owner_digest) => {
                self.stop_runs_of(thread_id);
                on_deleted(thread_id);
                self.thread_notifier
                    .close(thread_id, |subscriber| subscriber.digest() == owner_digest);
            }
        }
    }

    fn renew_subscriptions(&self) {
        self.remote_subscribers
            .0
            .lock()
            .retain(|_, announced_at| announced_at.elapsed() < SUBSCRIPTION_TTL);
        for run in self.runs_elsewhere() {
            self.storage.send(Signal::Subscribed(run.thread_id()));
        }
        for thread_id in self.thread_notifier.threads() {
            self.storage.send(Signal::Subscribed(thread_id));
            self.thread_notifier.wake_all_owners(thread_id);
        }
    }
}
