//! Works through the durable job queue. A job that a shutdown or a crash cuts off starts over at the next start.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use antler_graph::{JobError, JobUsage};
use antler_protocol::Timestamp;
use antler_storage::ClaimedJob;
use futures::FutureExt;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::{CONTENTION_RETRY_DELAY, POLL_INTERVAL, logged};
use crate::outage::retry_while_unavailable;
use crate::{Result, Runtime};

const MAX_CONCURRENT_JOBS: usize = 16;
const JOB_TIMEOUT: Duration = Duration::from_secs(600);
/// The pause doubles from this, so the last attempt comes about 17 minutes after the first.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_ATTEMPTS: u32 = 11;

/// Claims nothing until a job has been due for `holding_back`.
pub(super) async fn work_on_jobs(runtime: Runtime, holding_back: Duration) {
    let mut working = Working::default();
    loop {
        let due = logged("starting background jobs", start_due_jobs(&runtime, &mut working, holding_back).await);
        tokio::select! {
            goes_on = runtime.wait_until_due(due, &runtime.jobs_waiting) => if !goes_on { break },
            Some(_) = working.tasks.join_next() => {}
        }
    }
    runtime.suspending.run_until_cancelled(working.tasks.join_all()).await;
}

#[derive(Default)]
struct Working {
    tasks: JoinSet<()>,
    /// By kind, so that webhooks never queue behind memory updates, which take turns for a model.
    places: HashMap<String, Arc<Semaphore>>,
}

/// Tells when to look again, unless there is no room.
async fn start_due_jobs(runtime: &Runtime, working: &mut Working, holding_back: Duration) -> Result<Option<Timestamp>> {
    let mut looks = Vec::new();
    for (kind, due) in runtime.storage.next_jobs_due().await? {
        let places = working.places.entry(kind.clone()).or_insert_with(|| Semaphore::new(MAX_CONCURRENT_JOBS).into());
        let room: Vec<_> = std::iter::from_fn(|| places.clone().try_acquire_owned().ok()).collect();
        let due = due.plus(holding_back);
        if room.is_empty() || due > Timestamp::now() {
            looks.extend((!room.is_empty()).then_some(due));
            continue;
        }
        let jobs = runtime.storage.claim_due_jobs(&kind, room.len() as u32).await?;
        looks.push(if jobs.is_empty() { Timestamp::now().plus(CONTENTION_RETRY_DELAY) } else { due });
        for (job, place) in jobs.into_iter().zip(room) {
            let runtime = runtime.for_owner(job.owner.clone());
            working.tasks.spawn(async move {
                job.lease.run_while_leased(pin!(work_on(&runtime, &job)), &runtime.suspending).await;
                drop(place);
            });
        }
    }
    Ok(looks.into_iter().min())
}

async fn work_on(runtime: &Runtime, job: &ClaimedJob) {
    let retry_at = attempt(runtime, job).await.err().and_then(|error| {
        let again = job.attempt < MAX_ATTEMPTS;
        tracing::warn!(kind = job.kind, key = job.key, attempt = job.attempt, again, %error, "a background job failed");
        again.then(|| Timestamp::now().plus(FIRST_RETRY * 2u32.pow(job.attempt - 1)))
    });
    while let Err(error) = retry_while_unavailable(|| runtime.storage.release_job(job, retry_at)).await {
        tracing::error!(%error, "a background job's end cannot be saved, and will be tried again");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn attempt(runtime: &Runtime, job: &ClaimedJob) -> Result<(), JobError> {
    let handler = runtime.settings.job_handlers.get(job.kind.as_str()).ok_or("nothing here handles this kind")?;
    let env = runtime.run_env();
    let entries = JobUsage::default();
    let work = AssertUnwindSafe(handler.run(job.payload.clone(), &env, &entries)).catch_unwind();
    let outcome = tokio::time::timeout(JOB_TIMEOUT, work).await;
    for (thread_id, entry) in entries.take() {
        runtime.metrics.lock().record_usage(&entry);
        // Failing the job for this would spend as much again.
        if let Err(error) = runtime.storage.add_job_usage(thread_id, entry).await {
            tracing::warn!(%error, "a background job's usage cannot be saved");
        }
    }
    outcome?.map_err(|_| "it panicked")?
}
