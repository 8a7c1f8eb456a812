//! What a node tells the others, and does about what they tell it.
//!
//! A node names the threads that its clients follow and that it does not execute. Whoever executes one then stores its
//! events as they come, and says so. A run that nobody follows from afar costs no signal at all.

use std::collections::HashMap;
use std::time::Duration;

use antler_protocol::ThreadId;
use antler_storage::Signal;
use parking_lot::Mutex;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::Instant;

use crate::Runtime;

/// How often a node repeats what it follows, and looks for news of it that it may have missed.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// How long a thread counts as followed without a reminder.
const SUBSCRIPTION_TTL: Duration = Duration::from_secs(10);

/// When another node last said that it follows a thread.
#[derive(Default)]
pub(crate) struct RemoteSubscribers(Mutex<HashMap<ThreadId, Instant>>);

impl RemoteSubscribers {
    pub(crate) fn contains(&self, thread_id: ThreadId) -> bool {
        self.0.lock().contains_key(&thread_id)
    }
}

pub(crate) async fn listen(runtime: Runtime, mut signals: Receiver<Signal>) {
    let mut reminder = tokio::time::interval(RENEWAL_INTERVAL);
    loop {
        tokio::select! {
            signal = signals.recv() => match signal {
                Ok(signal) => runtime.act_on(signal),
                Err(RecvError::Lagged(_)) => runtime.act_on(Signal::Wake),
                Err(RecvError::Closed) => return,
            },
            _ = reminder.tick() => runtime.renew_subscriptions(),
            () = runtime.draining.cancelled() => return,
        }
    }
}

impl Runtime {
    /// Asks for the events of a thread that another node may be executing.
    pub(crate) fn request_remote_events(&self, thread_id: ThreadId) {
        if self.storage.is_clustered() {
            self.storage.send(Signal::Subscribed(thread_id));
            self.others_acted.notify_one();
        }
    }

    pub(crate) fn notify_remote_subscribers(&self, thread_id: ThreadId) {
        if self.remote_subscribers.contains(thread_id) {
            self.storage.send(Signal::Changed(thread_id));
        }
    }

    fn act_on(&self, signal: Signal) {
        match signal {
            Signal::Wake => {
                self.others_acted.notify_one();
                self.runs_waiting.notify_one();
                self.jobs_waiting.notify_one();
            }
            Signal::Subscribed(thread_id) => {
                self.remote_subscribers.0.lock().insert(thread_id, Instant::now());
                let recorder = self.executing.lock().get(&thread_id).cloned();
                recorder.inspect(|recorder| recorder.relay());
            }
            Signal::EventsStored(thread_id, run_id, last_event_id) => {
                self.event_logs.get(run_id).inspect(|event_log| event_log.stored_elsewhere(last_event_id.into()));
                self.thread_notifier.wake_all_owners(thread_id);
            }
            Signal::Changed(thread_id) => {
                self.others_acted.notify_one();
                self.thread_notifier.wake_all_owners(thread_id);
            }
            Signal::Deleted(thread_id, owner) => {
                for event_log in self.event_logs.of_thread(thread_id) {
                    event_log.cancellation().cancel();
                    event_log.end_unless_local();
                }
                self.histories.forget(thread_id);
                self.thread_notifier.close(thread_id, |watcher| watcher.digest() == owner);
            }
        }
    }

    fn renew_subscriptions(&self) {
        self.remote_subscribers.0.lock().retain(|_, heard_at| heard_at.elapsed() < SUBSCRIPTION_TTL);
        for event_log in self.event_logs.not_local().iter().filter(|event_log| event_log.is_admitted()) {
            self.storage.send(Signal::Subscribed(event_log.thread_id));
        }
        for thread_id in self.thread_notifier.threads() {
            self.storage.send(Signal::Subscribed(thread_id));
            self.thread_notifier.wake_all_owners(thread_id);
        }
    }
}
