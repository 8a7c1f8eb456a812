//! Wakes the subscribers of a thread when it changes. A notification carries no data, so nothing queues up for a slow
//! subscriber.

use std::collections::HashMap;

use antler_protocol::{Owner, ThreadId};
use parking_lot::Mutex;
use tokio::sync::watch;

/// Any user may subscribe to any thread id, so subscribers are grouped by owner, and only the thread's owner is
/// notified.
type ByOwner = HashMap<Owner, watch::Sender<()>>;

#[derive(Default)]
pub(super) struct ThreadNotifier(Mutex<HashMap<ThreadId, ByOwner>>);

impl ThreadNotifier {
    pub(super) fn watch(&self, owner: &Owner, thread_id: ThreadId) -> watch::Receiver<()> {
        let mut threads = self.0.lock();
        // Threads without subscribers are removed only when the map would otherwise have to grow.
        if threads.len() == threads.capacity() {
            threads.retain(|_, owners| has_subscribers(owners));
        }
        threads
            .entry(thread_id)
            .or_default()
            .entry(owner.clone())
            .or_default()
            .subscribe()
    }

    /// Wakes the owner's subscribers of the thread, and returns whether there were any.
    pub(super) fn wake(&self, owner: &Owner, thread_id: ThreadId) -> bool {
        self.0
            .lock()
            .get(&thread_id)
            .and_then(|owners| owners.get(owner))
            .is_some_and(|sender| sender.send(()).is_ok())
    }

    /// Wakes all of the thread's subscribers, whatever their owner, because a signal from another node names no owner.
    /// Each subscriber then queries the database, which shows it only its owner's data.
    pub(super) fn wake_all_owners(&self, thread_id: ThreadId) {
        if let Some(owners) = self.0.lock().get(&thread_id) {
            for sender in owners.values() {
                sender.send_replace(());
            }
        }
    }

    /// Ends the subscriptions to a deleted thread, for the owner that `was_owner` matches.
    pub(super) fn close(&self, thread_id: ThreadId, was_owner: impl Fn(&Owner) -> bool) {
        if let Some(owners) = self.0.lock().get_mut(&thread_id) {
            owners.retain(|owner, _| !was_owner(owner));
        }
    }

    pub(super) fn threads(&self) -> Vec<ThreadId> {
        self.0
            .lock()
            .iter()
            .filter(|(_, owners)| has_subscribers(owners))
            .map(|(&thread_id, _)| thread_id)
            .collect()
    }
}

fn has_subscribers(owners: &ByOwner) -> bool {
    owners.values().any(|sender| !sender.is_closed())
}
