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
const REMINDER: Duration = Duration::from_secs(2);
/// How long a thread counts as followed without a reminder.
const MEMORY: Duration = Duration::from_secs(10);

/// When another node last said that it follows a thread.
#[derive(Default)]
pub(crate) struct FollowedAfar(Mutex<HashMap<ThreadId, Instant>>);

impl FollowedAfar {
    pub(crate) fn contains(&self, thread_id: ThreadId) -> bool {
        self.0.lock().contains_key(&thread_id)
    }
}

pub(crate) async fn listen(runtime: Runtime, mut signals: Receiver<Signal>) {
    let mut reminder = tokio::time::interval(REMINDER);
    loop {
        tokio::select! {
            signal = signals.recv() => match signal {
                Ok(signal) => runtime.act_on(signal),
                Err(RecvError::Lagged(_)) => runtime.act_on(Signal::Wake),
                Err(RecvError::Closed) => return,
            },
            _ = reminder.tick() => runtime.remind(),
            () = runtime.draining.cancelled() => return,
        }
    }
}

impl Runtime {
    /// Asks for the events of a thread that another node may be executing.
    pub(crate) fn follow_afar(&self, thread_id: ThreadId) {
        if self.storage.is_clustered() {
            self.storage.send(Signal::Subscribed(thread_id));
            self.others_acted.notify_one();
        }
    }

    pub(crate) fn tell_followers_afar(&self, thread_id: ThreadId) {
        if self.followed_afar.contains(thread_id) {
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
                self.followed_afar.0.lock().insert(thread_id, Instant::now());
                let recorder = self.executing.lock().get(&thread_id).cloned();
                recorder.inspect(|recorder| recorder.relay());
            }
            Signal::EventsStored(thread_id, run_id, last_event_id) => {
                self.feeds.get(run_id).inspect(|feed| feed.stored_elsewhere(last_event_id.into()));
                self.watchers.wake_all_of(thread_id);
            }
            Signal::Changed(thread_id) => {
                self.others_acted.notify_one();
                self.watchers.wake_all_of(thread_id);
            }
            Signal::Deleted(thread_id, owner) => {
                for feed in self.feeds.of_thread(thread_id) {
                    feed.cancellation().cancel();
                    feed.end_if_unattended();
                }
                self.histories.forget(thread_id);
                self.watchers.dismiss(thread_id, |watcher| watcher.digest() == owner);
            }
        }
    }

    fn remind(&self) {
        self.followed_afar.0.lock().retain(|_, heard_at| heard_at.elapsed() < MEMORY);
        for feed in self.feeds.unattended().iter().filter(|feed| feed.is_admitted()) {
            self.storage.send(Signal::Subscribed(feed.thread_id));
        }
        for thread_id in self.watchers.threads() {
            self.storage.send(Signal::Subscribed(thread_id));
            self.watchers.wake_all_of(thread_id);
        }
    }
}
