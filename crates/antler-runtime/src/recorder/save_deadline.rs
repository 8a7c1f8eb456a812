//! The time by which a run's buffered writes must be saved.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// Clones share one deadline. It is `None` while nothing is waiting to be saved.
#[derive(Clone, Default)]
pub(super) struct SaveDeadline(watch::Sender<Option<Instant>>);

impl SaveDeadline {
    /// Sets the deadline to `delay` from now, unless it is already earlier.
    pub(super) fn save_within(&self, delay: Duration) {
        let requested = Instant::now() + delay;
        self.0.send_if_modified(|deadline| {
            let is_earlier = deadline.is_none_or(|current| requested < current);
            if is_earlier {
                *deadline = Some(requested);
            }
            is_earlier
        });
    }

    pub(super) fn clear(&self) {
        self.0.send_replace(None);
    }

    /// Waits until there is a deadline and it has passed.
    pub(super) async fn reached(&self) {
        let mut changes = self.0.subscribe();
        loop {
            let deadline = *changes.borrow_and_update();
            let passed = async {
                match deadline {
                    Some(deadline) => sleep_until(deadline).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                _ = changes.changed() => {}
                () = passed => return,
            }
        }
    }
}
