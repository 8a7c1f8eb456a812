//! Wakes those who follow a thread. They are told only that there is news, so nothing queues up for a slow one.

use std::collections::HashMap;

use antler_protocol::{Owner, ThreadId};
use parking_lot::Mutex;
use tokio::sync::watch;

/// Anyone may follow any id, but only the thread's owner hears of it.
type ByOwner = HashMap<Owner, watch::Sender<()>>;

#[derive(Default)]
pub(crate) struct ThreadNotifier(Mutex<HashMap<ThreadId, ByOwner>>);

impl ThreadNotifier {
    pub(super) fn watch(&self, owner: &Owner, thread_id: ThreadId) -> watch::Receiver<()> {
        let mut threads = self.0.lock();
        // Threads that nobody follows any more make room before the map grows.
        if threads.len() == threads.capacity() {
            threads.retain(|_, owners| is_followed(owners));
        }
        threads.entry(thread_id).or_default().entry(owner.clone()).or_default().subscribe()
    }

    /// Tells whether there was anyone to wake.
    pub(crate) fn wake(&self, owner: &Owner, thread_id: ThreadId) -> bool {
        self.0.lock().get(&thread_id).and_then(|owners| owners.get(owner)).is_some_and(|news| news.send(()).is_ok())
    }

    /// For news from another node. Each looks in the database, and finds only what is theirs.
    pub(crate) fn wake_all_of(&self, thread_id: ThreadId) {
        self.0.lock().get(&thread_id).into_iter().flat_map(ByOwner::values).for_each(|news| news.send_replace(()));
    }

    /// The thread is gone.
    pub(crate) fn dismiss(&self, thread_id: ThreadId, was_owner: impl Fn(&Owner) -> bool) {
        if let Some(owners) = self.0.lock().get_mut(&thread_id) {
            owners.retain(|owner, _| !was_owner(owner));
        }
    }

    pub(crate) fn threads(&self) -> Vec<ThreadId> {
        self.0.lock().iter().filter(|(_, owners)| is_followed(owners)).map(|(&thread_id, _)| thread_id).collect()
    }
}

fn is_followed(owners: &ByOwner) -> bool {
    owners.values().any(|news| !news.is_closed())
}
