//! The writes of a running run. Each is fenced: it happens only while its attempt is the current one.

use std::sync::Arc;

use antler_protocol::{CancelAction, Checkpoint, Owner, RunStatus, StopReason, Timestamp, UsageSummary, json};
use futures::FutureExt;
use uuid::Uuid;

use super::{Attempt, steering};
use crate::database::Connection;
use crate::sql::{Row, Sql, Statement, statement, variant_name};
use crate::{
    EventBatch, HostedChange, IdleStatus, JournalWrite, NewJob, Result, SpanBatch, Storage, StorageError, Tip,
    checkpoints, events, hosted, jobs, journal, spans, spending, threads, usage,
};

/// The writes that a run has buffered since its last save.
#[derive(Clone, Debug, Default)]
pub struct RunProgress {
    pub checkpoints: Vec<Arc<Checkpoint>>,
    /// The tip of the history after `checkpoints`.
    pub tip: Option<Tip>,
    /// The ids of the steering inputs that `checkpoints` hold.
    pub applied_steering: Vec<Uuid>,
    /// The checkpoints, writes and latest state that a hosted graph has sent.
    pub hosted: Vec<HostedChange>,
    pub journal: Vec<JournalWrite>,
    pub events: Vec<EventBatch>,
    pub spans: Vec<SpanBatch>,
    pub jobs: Vec<NewJob>,
    /// The run's total usage, if it has changed. It does not trigger a commit, but is saved with the next one.
    pub usage: Option<UsageSummary>,
}

impl RunProgress {
    pub fn is_empty(&self) -> bool {
        self.checkpoints.is_empty()
            && self.hosted.is_empty()
            && self.journal.is_empty()
            && self.events.is_empty()
            && self.spans.is_empty()
            && self.jobs.is_empty()
    }

    pub fn extend(&mut self, later: Self) {
        self.checkpoints.extend(later.checkpoints);
        self.tip = later.tip.or(self.tip);
        self.applied_steering.extend(later.applied_steering);
        self.hosted.extend(later.hosted);
        self.journal.extend(later.journal);
        self.events.extend(later.events);
        self.spans.extend(later.spans);
        self.jobs.extend(later.jobs);
        self.usage = later.usage.or(self.usage.take());
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FinishedRun {
    /// Whether a rollback was requested, in which case the run and its checkpoints have been deleted.
    pub rolled_back: bool,
    /// Whether other runs are pending on the thread.
    pub more_pending: bool,
}

impl Storage {
    pub async fn save_progress(&self, attempt: Attempt, progress: Arc<RunProgress>) -> Result<()> {
        self.write_locked(attempt.thread_id.0, move |db, owner| {
            async move {
                fence(db, attempt).await?;
                db.execute_all(unfinished_run_statements(owner, attempt, &progress))
                    .await?;
                let has_saved_state = !progress.checkpoints.is_empty() || !progress.hosted.is_empty();
                if attempt.number > 1 && has_saved_state {
                    // `sound_attempt` is the last attempt that made progress. `Claim::crashes` counts from it.
                    let record_progress = Sql::new(
                        "UPDATE runs SET sound_attempt = attempt WHERE run_id = $1 AND sound_attempt < attempt",
                    );
                    record_progress.bind(attempt.run_id.0).execute(db).await?;
                }
                Ok(())
            }
            .boxed()
        })
        .await
    }

    /// Deletes the resume values, interrupts and errors that earlier attempts at a Python run stored. LangGraph would
    /// otherwise give a resume value that it has already used to the next interrupt too.
    pub async fn reset_hosted_resume_values(&self, attempt: Attempt) -> Result<()> {
        self.write_locked(attempt.thread_id.0, move |db, _| {
            async move {
                fence(db, attempt).await?;
                // LangGraph gives these three kinds of write a negative index, which is stored as `position`.
                let delete =
                    Sql::new("DELETE FROM hosted_writes WHERE thread_id = $1 AND run_id = $2 AND position < 0");
                delete
                    .bind(attempt.thread_id.0)
                    .bind(attempt.run_id.0)
                    .execute(db)
                    .await?;
                Ok(())
            }
            .boxed()
        })
        .await
    }

    /// Saves `progress`, and releases the run so that the next worker resumes it.
    pub async fn suspend_run(&self, attempt: Attempt, progress: Arc<RunProgress>) -> Result<()> {
        self.write_locked(attempt.thread_id.0, move |db, owner| {
            async move {
                fence(db, attempt).await?;
                db.execute_all(unfinished_run_statements(owner, attempt, &progress))
                    .await?;
                let release = Sql::new("UPDATE runs SET worker_id = NULL, sound_attempt = attempt WHERE run_id = $1");
                release.bind(attempt.run_id.0).execute(db).await?;
                Ok(())
            }
            .boxed()
        })
        .await
    }

    /// Saves `progress`, and ends the run with `status`. A temporary thread is deleted.
    ///
    /// Fails with [`StorageError::Steered`] if steering input for this run is still waiting, unless the run is pausing
    /// or being rolled back.
    pub async fn finish_run(
        &self,
        attempt: Attempt,
        progress: Arc<RunProgress>,
        status: RunStatus,
        stop_reason: Option<StopReason>,
        idle_status: IdleStatus,
    ) -> Result<FinishedRun> {
        self.write_locked(attempt.thread_id.0, move |db, owner| {
            async move { finish(db, owner, attempt, &progress, status, stop_reason, &idle_status).await }.boxed()
        })
        .await
    }
}

async fn finish(
    db: &mut Connection,
    owner: &Owner,
    attempt: Attempt,
    progress: &RunProgress,
    status: RunStatus,
    stop_reason: Option<StopReason>,
    idle_status: &IdleStatus,
) -> Result<FinishedRun> {
    let run_row = fence(db, attempt).await?;
    let rolled_back = run_row.variant_or_null("cancel")? == Some(CancelAction::Rollback);
    let is_paused = status == RunStatus::Success && matches!(idle_status, IdleStatus::Interrupted(_));
    if run_row.get("steered")? && !rolled_back && !is_paused {
        return Err(StorageError::Steered);
    }
    let finished = FinishedRun {
        rolled_back,
        more_pending: run_row.get("more")?,
    };
    if finished.rolled_back {
        db.execute_all(usage_statements(owner, attempt, progress)).await?;
        checkpoints::roll_back(db, attempt.thread_id, attempt.run_id).await?;
        hosted::delete_runs(db, owner, attempt.thread_id, &[attempt.run_id]).await?;
        journal::delete_orphans(attempt.thread_id).execute(db).await?;
        super::delete(db, attempt.run_id).await?;
    } else {
        let mut writes = progress_statements(owner, attempt, progress);
        writes.push(statement!(
            "UPDATE runs SET status = {status}, stop_reason = {stop_reason}, error = {error}, updated_at = {now},
                             worker_id = NULL
             WHERE run_id = {run_id}",
            run_id = attempt.run_id.0,
            status = variant_name(&status),
            stop_reason = stop_reason.as_ref().map(variant_name),
            error = idle_status.error().map(json::to_text),
            now = Timestamp::now()
        ));
        // Only a run that began under format version 5 has rows in the old `journal` table. Such a run was resumed
        // after an upgrade, so it is past its first attempt.
        if attempt.number > 1 {
            writes.push(statement!(
                "DELETE FROM journal WHERE run_id = {run_id}",
                run_id = attempt.run_id.0
            ));
        }
        writes.push(threads::set_idle_status(attempt.thread_id, progress.tip, idle_status));
        db.execute_all(writes).await?;
    }
    if attempt.temporary {
        threads::delete_if_present(db, owner, attempt.thread_id).await?;
    }
    Ok(finished)
}

/// Fails with [`StorageError::Fenced`] unless `attempt` is current. Returns the columns that [`finish`] needs.
async fn fence(db: &mut Connection, attempt: Attempt) -> Result<Row> {
    let select = Sql::new(
        "SELECT cancel, EXISTS (SELECT 1 FROM runs WHERE thread_id = this.thread_id AND status = 'pending') AS more,
                EXISTS (SELECT 1 FROM steering WHERE run_id = this.run_id AND input IS NOT NULL) AS steered
         FROM runs AS this WHERE run_id = $1 AND attempt = $2 AND status = 'running' AND worker_id IS NOT NULL",
    );
    select
        .for_update()
        .bind(attempt.run_id.0)
        .bind(attempt.number)
        .optional(db)
        .await?
        .ok_or(StorageError::Fenced)
}

fn progress_statements(owner: &Owner, attempt: Attempt, progress: &RunProgress) -> Vec<Statement> {
    let Attempt { run_id, thread_id, .. } = attempt;
    let mut writes = Vec::new();
    if let Some(tip) = progress.tip {
        writes.extend(checkpoints::insert(thread_id, &progress.checkpoints, tip));
    }
    writes.extend(progress.applied_steering.iter().copied().map(steering::mark_applied));
    let author = hosted::Author::Run(run_id);
    writes.extend(hosted::statements(
        thread_id,
        author,
        &progress.hosted,
        Timestamp::now(),
    ));
    writes.extend(progress.journal.iter().map(|write| journal::write(thread_id, write)));
    writes.extend(progress.events.iter().map(|batch| events::insert(run_id, batch)));
    writes.extend(progress.spans.iter().map(|batch| spans::insert(run_id, batch)));
    writes.extend(progress.jobs.iter().map(|job| jobs::put(owner, job)));
    writes.extend(usage_statements(owner, attempt, progress));
    writes
}

fn usage_statements(owner: &Owner, attempt: Attempt, progress: &RunProgress) -> Vec<Statement> {
    let Some(summary) = &progress.usage else {
        return Vec::new();
    };
    vec![
        usage::put(attempt.thread_id, Some(attempt.run_id), summary.breakdown()),
        spending::put(owner, attempt.run_id.0, summary.breakdown()),
    ]
}

/// Like [`progress_statements`], for a run that continues. It also moves the tip. For a run that ends,
/// [`finish`] moves the tip when it sets the thread's status.
fn unfinished_run_statements(owner: &Owner, attempt: Attempt, progress: &RunProgress) -> Vec<Statement> {
    let mut writes = progress_statements(owner, attempt, progress);
    writes.extend(progress.tip.map(|tip| checkpoints::move_tip(attempt.thread_id, tip)));
    writes
}
