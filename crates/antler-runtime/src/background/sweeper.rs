//! Drops what has outlived its time: expired threads and store items, and the stored events of old runs.

use std::time::Duration;

use antler_protocol::Timestamp;

use super::logged;
use crate::{Result, Runtime, RuntimeError};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_LIMIT: u32 = 1000;
/// An expired item is invisible already, so there is no hurry.
const DEFAULT_STORE_INTERVAL: Duration = Duration::from_secs(300);
/// How long after its end a resumable run can be replayed.
const EVENT_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) async fn sweep(runtime: Runtime) {
    let interval = runtime.settings.thread_expiry.sweep_interval.unwrap_or(DEFAULT_INTERVAL);
    while runtime.pause(interval).await {
        logged("expiring threads", expire_threads(&runtime).await);
        logged("dropping old events", drop_old_events(&runtime).await);
    }
}

pub(super) async fn sweep_store(runtime: Runtime) {
    let interval = runtime.settings.store.ttl.as_ref().and_then(|ttl| ttl.sweep_interval);
    while runtime.pause(interval.unwrap_or(DEFAULT_STORE_INTERVAL)).await {
        logged("dropping expired store items", drop_expired_items(&runtime).await);
    }
}

async fn drop_expired_items(runtime: &Runtime) -> Result<()> {
    while !runtime.draining.is_cancelled() && runtime.storage.drop_expired_items().await? {}
    Ok(())
}

async fn expire_threads(runtime: &Runtime) -> Result<()> {
    let limit =
        runtime.settings.thread_expiry.sweep_limit.map_or(DEFAULT_LIMIT, |limit| limit.try_into().unwrap_or(u32::MAX));
    for (owner, thread_id, strategy) in runtime.storage.expired_threads(limit).await? {
        if runtime.draining.is_cancelled() {
            break;
        }
        match runtime.for_owner(owner).expire_thread(thread_id, strategy).await {
            // It was used or deleted since it was found.
            Ok(()) | Err(RuntimeError::Conflict(_) | RuntimeError::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn drop_old_events(runtime: &Runtime) -> Result<()> {
    let horizon = Timestamp::now().minus(EVENT_RETENTION);
    while !runtime.draining.is_cancelled() && runtime.storage.drop_events_before(horizon).await? {}
    Ok(())
}
