//! Runs the jobs of the durable job queue. A job that a shutdown or a crash interrupts starts over at the next start.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use antler_graph::{JobError, JobHandler, JobUsage};
use antler_protocol::{Owner, Timestamp};
use antler_storage::{ClaimedJob, Storage};
use futures::FutureExt;

use tokio::task::{self, JoinSet};

use super::CONTENTION_RETRY_DELAY;
use crate::Result;
use crate::environments::Environments;
use crate::metrics::RunMetrics;
use crate::outage::{log_failure, retry_while_unavailable};
use crate::tasks::{POLL_INTERVAL, Tasks};
use crate::wakeups::Wakeups;

/// The limit applies to each kind of job, so that webhooks never queue behind slow memory updates.
const MAX_CONCURRENT_JOBS: usize = 16;
/// Keeps one user's slow jobs from taking every slot. This limit does not apply to the operator owner.
const MAX_CONCURRENT_JOBS_PER_USER: usize = MAX_CONCURRENT_JOBS / 2;
const JOB_TIMEOUT: Duration = Duration::from_secs(600);
/// The delay doubles with each retry, so the last attempt comes about 17 minutes after the first.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_ATTEMPTS: u32 = 11;

pub(crate) struct JobRunner {
    storage: Storage,
    handlers: HashMap<&'static str, Arc<dyn JobHandler>>,
    environments: Arc<Environments>,
    metrics: Arc<RunMetrics>,
    tasks: Arc<Tasks>,
    wakeups: Arc<Wakeups>,
}

#[derive(Default)]
struct RunningJobs {
    tasks: JoinSet<()>,
    kinds_and_owners: HashMap<task::Id, (String, Owner)>,
}

impl RunningJobs {
    /// How many more jobs of this kind may start for this owner.
    fn free_slots(&self, kind: &str, owner: &Owner) -> usize {
        let of_kind = self.kinds_and_owners.values().filter(|(job_kind, _)| job_kind == kind);
        let free_for_kind = MAX_CONCURRENT_JOBS - of_kind.clone().count();
        if owner.is_operator() {
            return free_for_kind;
        }
        let running_for_owner = of_kind.filter(|(_, job_owner)| job_owner == owner).count();
        free_for_kind.min(MAX_CONCURRENT_JOBS_PER_USER - running_for_owner)
    }
}

impl JobRunner {
    pub(crate) fn new(
        storage: Storage,
        handlers: HashMap<&'static str, Arc<dyn JobHandler>>,
        environments: Arc<Environments>,
        metrics: Arc<RunMetrics>,
        tasks: Arc<Tasks>,
        wakeups: Arc<Wakeups>,
    ) -> Self {
        Self {
            storage,
            handlers,
            environments,
            metrics,
            tasks,
            wakeups,
        }
    }

    /// Claims and runs jobs until a shutdown. A job is claimed only once it has been due for `claim_delay`.
    pub(crate) async fn run_due_jobs(self: Arc<Self>, claim_delay: Duration) {
        let mut running = RunningJobs::default();
        loop {
            let next_due = log_failure(
                "starting background jobs",
                self.start_due_jobs(&mut running, claim_delay).await,
            );
            tokio::select! {
                keep_running = self.tasks.wait_until_due(next_due, &self.wakeups.jobs) => if !keep_running { break },
                // A handler's panic is caught in `run`. Any other panic is propagated, because ignoring it would leave
                // the job claimed until a restart.
                Some(ended) = running.tasks.join_next_with_id() => {
                    let (task_id, ()) = ended.expect("the job runner does not panic");
                    running.kinds_and_owners.remove(&task_id);
                }
            }
        }
        self.tasks
            .suspending()
            .run_until_cancelled(running.tasks.join_all())
            .await;
    }

    /// Returns when to look for due jobs again. Jobs that wait for a free slot do not affect that time, because the
    /// caller also checks whenever a job ends.
    async fn start_due_jobs(
        self: &Arc<Self>,
        running: &mut RunningJobs,
        claim_delay: Duration,
    ) -> Result<Option<Timestamp>> {
        let mut next_checks = Vec::new();
        for (kind, owner, due) in self.storage.next_jobs_due().await? {
            let free_slots = running.free_slots(&kind, &owner);
            if free_slots == 0 {
                continue;
            }
            let due = due.plus(claim_delay);
            if due > Timestamp::now() {
                next_checks.push(due);
                continue;
            }
            let jobs = self.storage.claim_due_jobs(&kind, &owner, free_slots as u32).await?;
            next_checks.push(if jobs.is_empty() {
                Timestamp::now().plus(CONTENTION_RETRY_DELAY)
            } else {
                due
            });
            for job in jobs {
                let runner = self.clone();
                let task = running.tasks.spawn(async move {
                    job.lease
                        .run_while_leased(pin!(runner.run_and_release(&job)), runner.tasks.suspending())
                        .await;
                });
                running
                    .kinds_and_owners
                    .insert(task.id(), (kind.clone(), owner.clone()));
            }
        }
        Ok(next_checks.into_iter().min())
    }

    async fn run_and_release(&self, job: &ClaimedJob) {
        let mut retry_at = None;
        if let Err(error) = self.run(job).await {
            let will_retry = job.attempt < MAX_ATTEMPTS;
            tracing::warn!(
                kind = job.kind, key = job.key, attempt = job.attempt, will_retry, %error,
                "a background job failed"
            );
            if will_retry {
                retry_at = Some(Timestamp::now().plus(FIRST_RETRY_DELAY * 2u32.pow(job.attempt - 1)));
            }
        }
        while let Err(error) = retry_while_unavailable(|| self.storage.release_job(job, retry_at)).await {
            tracing::error!(%error, "a background job cannot be released; retrying");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn run(&self, job: &ClaimedJob) -> Result<(), JobError> {
        let handler = self
            .handlers
            .get(job.kind.as_str())
            .ok_or("this server has no handler for this kind of job")?;
        let usage = JobUsage::default();
        let env = self.environments.run_env(&job.owner);
        let work = AssertUnwindSafe(handler.run(job.payload.clone(), &env, &usage)).catch_unwind();
        let outcome = tokio::time::timeout(JOB_TIMEOUT, work).await;
        for (thread_id, entry) in usage.take() {
            self.metrics.record_usage(&entry);
            // A failure to save the usage does not fail the job, because a retry would spend the tokens again.
            if let Err(error) = self
                .storage
                .for_owner(job.owner.clone())
                .add_job_usage(thread_id, entry)
                .await
            {
                tracing::warn!(%error, "a background job's usage cannot be saved");
            }
        }
        match outcome {
            Ok(Ok(result)) => result,
            Ok(Err(_panic)) => Err("it panicked".into()),
            Err(timed_out) => Err(timed_out.into()),
        }
    }
}
