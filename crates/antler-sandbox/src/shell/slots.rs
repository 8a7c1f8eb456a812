//! Limits how many commands run at once. The other commands wait, in arrival order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::ShellError;

pub(super) const FOREGROUND: Limits = Limits {
    thread: 16,
    user: 96,
    server: 128,
};
pub(super) const BACKGROUND: Limits = Limits {
    thread: 8,
    user: 48,
    server: 64,
};

#[derive(Debug)]
pub(super) struct Limits {
    thread: usize,
    /// The limit per user. It is lower than the server's limit, so that one user cannot make all the others wait.
    user: usize,
    server: usize,
}

#[derive(Debug)]
pub(super) struct CommandSlots {
    limits: Limits,
    server: Arc<Semaphore>,
    /// The semaphores of the threads and users that have a running or waiting command, keyed by their folders.
    by_folder: Mutex<HashMap<PathBuf, Weak<Semaphore>>>,
    is_stopping: AtomicBool,
}

/// A permit to run one command. Dropping it lets the next command start.
pub struct CommandSlot {
    _permits: Vec<OwnedSemaphorePermit>,
}

impl CommandSlots {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            server: Arc::new(Semaphore::new(limits.server)),
            limits,
            by_folder: Mutex::default(),
            is_stopping: AtomicBool::new(false),
        }
    }

    pub(super) async fn acquire(&self, thread_folder: &Path) -> CommandSlot {
        if let Ok(slot) = self.try_acquire(thread_folder) {
            return slot;
        }
        let mut permits = Vec::new();
        for (_, _, semaphore) in self.scopes(thread_folder) {
            permits.push(
                semaphore
                    .acquire_owned()
                    .await
                    .expect("the semaphores are never closed"),
            );
        }
        if self.is_stopping.load(Ordering::Relaxed) {
            // The server is shutting down, so a command that has been waiting must never start.
            drop(permits);
            return std::future::pending().await;
        }
        CommandSlot { _permits: permits }
    }

    /// Like [`Self::acquire`], but fails instead of waiting.
    pub(super) fn try_acquire(&self, thread_folder: &Path) -> Result<CommandSlot, ShellError> {
        let permits = self.scopes(thread_folder).into_iter().map(|(scope, limit, semaphore)| {
            semaphore
                .try_acquire_owned()
                .map_err(|_| ShellError::TooManyInBackground { scope, limit })
        });
        Ok(CommandSlot {
            _permits: permits.collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn stop_serving_waiters(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    /// The name, limit and semaphore of each scope, narrowest first. Permits are acquired in this order, so a command
    /// that is held up by its thread's limit does not occupy a user or server slot while it waits.
    fn scopes(&self, thread_folder: &Path) -> [(&'static str, usize, Arc<Semaphore>); 3] {
        let Limits { thread, user, server } = self.limits;
        let user_folder = thread_folder.parent().unwrap_or(Path::new(""));
        [
            ("thread", thread, self.semaphore_of(thread_folder, thread)),
            ("user", user, self.semaphore_of(user_folder, user)),
            ("server", server, self.server.clone()),
        ]
    }

    fn semaphore_of(&self, folder: &Path, permits: usize) -> Arc<Semaphore> {
        let mut by_folder = self.by_folder.lock();
        by_folder.get(folder).and_then(Weak::upgrade).unwrap_or_else(|| {
            by_folder.retain(|_, semaphore| semaphore.strong_count() > 0);
            let semaphore = Arc::new(Semaphore::new(permits));
            by_folder.insert(folder.to_owned(), Arc::downgrade(&semaphore));
            semaphore
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn neither_a_thread_nor_a_user_can_take_every_slot() {
        let slots = CommandSlots::new(FOREGROUND);
        let acquire =
            |user: &str, thread: usize| slots.acquire(&Path::new(user).join(thread.to_string())).now_or_never();
        let mut held: Vec<_> = (0..200).filter_map(|_| acquire("ann", 0)).collect();
        assert_eq!(held.len(), FOREGROUND.thread);
        held.extend((1..200).filter_map(|thread| acquire("ann", thread)));
        assert_eq!(held.len(), FOREGROUND.user);
        held.extend((0..200).filter_map(|thread| acquire("bob", thread)));
        assert_eq!(held.len(), FOREGROUND.server);
        held.swap_remove(0);
        assert!(acquire("ann", 0).is_some());
    }
}
