//! A semaphore for a resource that all users share, which no single user can exhaust.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use antler_protocol::Owner;
use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

use crate::error::{ApiError, Result};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(60);

/// Each owner may hold at most half of the permits. A request waits for its owner's permits before it joins the shared
/// queue, so one owner's backlog is never queued ahead of another owner's request.
pub(crate) struct FairSemaphore {
    total: Arc<Semaphore>,
    permits_per_owner: usize,
    by_owner: Mutex<HashMap<Owner, Weak<Semaphore>>>,
}

/// Releases its permits when it is dropped.
pub(crate) struct FairPermit {
    _owner_permit: OwnedSemaphorePermit,
    _total_permit: OwnedSemaphorePermit,
}

impl FairSemaphore {
    pub(crate) fn new(permits_per_owner: usize) -> Self {
        Self {
            total: Semaphore::new(2 * permits_per_owner).into(),
            permits_per_owner,
            by_owner: Mutex::default(),
        }
    }

    /// Waits for `amount` permits, and fails with 503 if that takes too long.
    pub(crate) async fn acquire(&self, owner: &Owner, amount: u32) -> Result<FairPermit> {
        let acquire_both = async {
            let _owner_permit = self.semaphore_of(owner).acquire_many_owned(amount).await?;
            let _total_permit = self.total.clone().acquire_many_owned(amount).await?;
            Ok::<_, AcquireError>(FairPermit {
                _owner_permit,
                _total_permit,
            })
        };
        match tokio::time::timeout(ACQUIRE_TIMEOUT, acquire_both).await {
            Ok(permit) => permit.map_err(ApiError::internal),
            Err(_elapsed) => Err(ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "The server is busy with other large requests; try again",
            )),
        }
    }

    /// An owner's semaphore exists only while one of their requests holds it or waits for it.
    fn semaphore_of(&self, owner: &Owner) -> Arc<Semaphore> {
        let mut by_owner = self.by_owner.lock();
        if let Some(semaphore) = by_owner.get(owner).and_then(Weak::upgrade) {
            return semaphore;
        }
        by_owner.retain(|_, semaphore| semaphore.strong_count() > 0);
        let semaphore = Arc::new(Semaphore::new(self.permits_per_owner));
        by_owner.insert(owner.clone(), Arc::downgrade(&semaphore));
        semaphore
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_owners_backlog_does_not_delay_another_owner() {
        let semaphore = FairSemaphore::new(4);
        let [alice, bob] = ["alice", "bob"].map(Owner::named);
        let held = semaphore.acquire(&alice, 4).await.unwrap();
        let mut queued = pin!(semaphore.acquire(&alice, 4));
        assert!(poll!(&mut queued).is_pending());

        assert!(poll!(pin!(semaphore.acquire(&bob, 4))).is_ready());

        drop(held);
        assert!(queued.await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn all_owners_together_are_bounded() {
        let semaphore = FairSemaphore::new(1);
        let _first = semaphore.acquire(&Owner::named("alice"), 1).await.unwrap();
        let _second = semaphore.acquire(&Owner::named("bob"), 1).await.unwrap();

        let third = semaphore.acquire(&Owner::named("carol"), 1).await;

        assert_eq!(
            third.err().map(|error| error.status()),
            Some(StatusCode::SERVICE_UNAVAILABLE)
        );
    }
}
