//! Starts the runs that could not start when they were admitted: queued, delayed, or left by a worker that is gone.

use antler_protocol::Timestamp;
use antler_storage::CancelledRuns;

use super::{CONTENTION_RETRY_DELAY, logged};
use crate::{Result, Runtime};

/// How many runs one commit claims.
const CLAIMS: u32 = 64;

pub(super) async fn dispatch_runs(runtime: Runtime) {
    while runtime.wait_until_due(logged("starting runs", start_due_runs(&runtime).await), &runtime.runs_waiting).await {
    }
}

/// Tells when to look again.
async fn start_due_runs(runtime: &Runtime) -> Result<Option<Timestamp>> {
    loop {
        let due = runtime.storage.next_run_due().await?;
        if due.is_none_or(|due| due > Timestamp::now()) || runtime.draining.is_cancelled() {
            return Ok(due);
        }
        let claims = runtime.storage.claim_due_runs(CLAIMS).await?;
        if claims.is_empty() {
            return Ok(Some(Timestamp::now().plus(CONTENTION_RETRY_DELAY)));
        }
        for claim in claims {
            runtime.execute(claim);
        }
    }
}

pub(super) async fn watch_other_workers(runtime: Runtime) {
    loop {
        logged("looking after other workers' runs", catch_up(&runtime).await);
        if !runtime.wait_until_due(None, &runtime.others_acted).await {
            return;
        }
    }
}

/// Acts on what other processes did: died, cancelled a run of ours, or got on with one that is followed here.
async fn catch_up(runtime: &Runtime) -> Result<()> {
    if runtime.storage.release_abandoned().await? {
        runtime.runs_waiting.notify_one();
        runtime.jobs_waiting.notify_one();
    }
    let mut ended: Vec<_> = runtime
        .event_logs
        .not_local()
        .iter()
        .filter(|event_log| event_log.is_admitted())
        .map(|event_log| event_log.run_id)
        .collect();
    if !ended.is_empty() {
        let unfinished = runtime.storage.unfinished_among(&ended).await?;
        ended.retain(|run_id| !unfinished.contains_key(run_id));
        for (run_id, last_event_id) in unfinished {
            if let Some((event_log, stored)) = runtime.event_logs.get(run_id).zip(last_event_id) {
                event_log.stored_elsewhere(stored.into());
            }
        }
    }
    runtime.apply_cancellation(&CancelledRuns { stopping: runtime.storage.runs_to_stop().await?, ended });
    Ok(())
}
