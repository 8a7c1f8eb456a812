//! Each user's share of the connections and of the write queue, so that no user can occupy all of either.
//!
//! The default [`Owner`] has no limit. It stands for the admins who use an API key or a bearer token, or for every
//! client while authentication is off.
//! Background tasks also query the database as this owner when they look for due work.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use antler_protocol::Owner;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The shares of the users who currently have a [`Storage`](crate::Storage) handle. All handles of one user have the
/// same share.
pub(crate) struct Shares {
    permits: usize,
    by_user: Mutex<HashMap<Owner, Weak<Semaphore>>>,
}

/// One user's permits, or `None` for an owner who has no limit.
#[derive(Clone)]
pub(crate) struct Share(Option<Arc<Semaphore>>);

/// One unit of a [`Share`], which is returned when this is dropped.
pub(crate) type Permit = Option<OwnedSemaphorePermit>;

impl Shares {
    /// Gives each user half of a pool of this size.
    pub(crate) fn half_of(pool_size: usize) -> Self {
        Self {
            permits: pool_size / 2,
            by_user: Mutex::default(),
        }
    }

    pub(crate) fn for_owner(&self, owner: &Owner) -> Share {
        if owner.is_operator() {
            return Share::UNLIMITED;
        }
        let mut by_user = self.by_user.lock();
        // Users without a handle are removed only when the map would otherwise have to grow.
        if by_user.len() == by_user.capacity() {
            by_user.retain(|_, share| share.strong_count() > 0);
        }
        let entry = by_user.entry(owner.clone()).or_default();
        let semaphore = entry
            .upgrade()
            .unwrap_or_else(|| Arc::new(Semaphore::new(self.permits)));
        *entry = Arc::downgrade(&semaphore);
        Share(Some(semaphore))
    }
}

impl Share {
    pub(crate) const UNLIMITED: Self = Self(None);

    /// Waits for a permit. Only the same user's other operations can delay it.
    pub(crate) async fn acquire(&self) -> Permit {
        self.0.clone()?.acquire_owned().await.ok()
    }
}
