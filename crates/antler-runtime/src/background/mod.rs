//! The loops that work without a request. Each stops when the runtime begins to drain.

mod dispatcher;
mod jobs;
mod scheduler;
mod sweeper;

use std::time::Duration;

use antler_protocol::Timestamp;
use tokio::sync::Notify;

use crate::outage::Outage;
use crate::{Result, Runtime, cluster};

/// How soon what another process did to the same database is noticed. Whatever this process does wakes the loops at once.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// What has been due for this long shows that no server is at work.
pub(crate) const SERVER_CLAIM_TIMEOUT: Duration = POLL_INTERVAL.saturating_mul(3);
/// How soon to look again for work that was due, but that another node was just claiming.
const CONTENTION_RETRY_DELAY: Duration = Duration::from_millis(50);

pub(crate) fn start(runtime: &Runtime) {
    runtime.tasks.spawn(dispatcher::dispatch_runs(runtime.clone()));
    watch_cluster(runtime);
    runtime.tasks.spawn(jobs::work_on_jobs(runtime.clone(), Duration::ZERO));
    runtime.tasks.spawn(sweeper::sweep(runtime.clone()));
    runtime.tasks.spawn(sweeper::sweep_store(runtime.clone()));
    runtime.tasks.spawn(scheduler::fire_crons(runtime.clone()));
}

pub(crate) fn start_embedded(runtime: &Runtime) {
    watch_cluster(runtime);
    runtime.tasks.spawn(jobs::work_on_jobs(runtime.clone(), SERVER_CLAIM_TIMEOUT));
}

fn watch_cluster(runtime: &Runtime) {
    runtime.tasks.spawn(dispatcher::watch_other_workers(runtime.clone()));
    if let Some(signals) = runtime.storage.signals() {
        runtime.tasks.spawn(cluster::listen(runtime.clone(), signals));
    }
}

impl Runtime {
    /// Sleeps until `due`, a wake-up or the next poll, and tells whether to go on.
    async fn wait_until_due(&self, due: Option<Timestamp>, wake: &Notify) -> bool {
        let pause = due.map_or(POLL_INTERVAL, |due| due.time_left().min(POLL_INTERVAL));
        self.draining.run_until_cancelled(tokio::time::timeout(pause, wake.notified())).await.is_some()
    }

    /// Sleeps, and tells whether to go on.
    async fn pause(&self, duration: Duration) -> bool {
        self.draining.run_until_cancelled(tokio::time::sleep(duration)).await.is_some()
    }
}

/// A round that fails is logged; the next one tries again.
fn logged<T: Default>(task: &str, round: Result<T>) -> T {
    round.unwrap_or_else(|error| {
        // Storage reports an outage once, rather than each loop every second.
        if !error.is_outage() {
            tracing::error!(%error, "{task} failed, and will be tried again");
        }
        T::default()
    })
}
