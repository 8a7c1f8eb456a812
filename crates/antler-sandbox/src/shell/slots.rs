//! Limits how many commands run at once. The other commands wait, in the order in which they came.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_PER_THREAD: usize = 16;
/// Less than the server's limit, so that one user cannot make all the others wait.
const MAX_PER_USER: usize = 96;
const MAX_PER_SERVER: usize = 128;

#[derive(Debug)]
pub(crate) struct CommandSlots {
    server: Arc<Semaphore>,
    /// The limits of the threads and users that have a command now, by their folders.
    by_folder: Mutex<HashMap<PathBuf, Weak<Semaphore>>>,
}

/// The right to run one command. Dropping it lets the next command start.
pub struct CommandSlot {
    _permits: Vec<OwnedSemaphorePermit>,
}

impl CommandSlots {
    pub(crate) fn new() -> Self {
        Self {
            server: Arc::new(Semaphore::new(MAX_PER_SERVER)),
            by_folder: Mutex::default(),
        }
    }

    /// Takes the narrowest limit first, so that a command that waits for its thread holds no slot that others could use.
    pub(crate) async fn acquire(&self, user_folder: &Path, thread_folder: &Path) -> CommandSlot {
        let thread = self.limit_of(thread_folder, MAX_PER_THREAD);
        let user = self.limit_of(user_folder, MAX_PER_USER);
        let mut permits = Vec::new();
        for limit in [thread, user, self.server.clone()] {
            permits.push(limit.acquire_owned().await.expect("the semaphores are never closed"));
        }
        CommandSlot { _permits: permits }
    }

    fn limit_of(&self, folder: &Path, permits: usize) -> Arc<Semaphore> {
        let mut by_folder = self.by_folder.lock();
        by_folder.get(folder).and_then(Weak::upgrade).unwrap_or_else(|| {
            by_folder.retain(|_, limit| limit.strong_count() > 0);
            let limit = Arc::new(Semaphore::new(permits));
            by_folder.insert(folder.to_owned(), Arc::downgrade(&limit));
            limit
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn neither_a_thread_nor_a_user_can_take_every_slot() {
        let slots = CommandSlots::new();
        let acquire = |user: &str, thread: usize| {
            slots
                .acquire(Path::new(user), &Path::new(user).join(thread.to_string()))
                .now_or_never()
        };
        let mut held: Vec<_> = (0..200).filter_map(|_| acquire("ann", 0)).collect();
        assert_eq!(held.len(), MAX_PER_THREAD);
        held.extend((1..200).filter_map(|thread| acquire("ann", thread)));
        assert_eq!(held.len(), MAX_PER_USER);
        held.extend((0..200).filter_map(|thread| acquire("bob", thread)));
        assert_eq!(held.len(), MAX_PER_SERVER);
        held.swap_remove(0);
        assert!(acquire("ann", 0).is_some());
    }
}
