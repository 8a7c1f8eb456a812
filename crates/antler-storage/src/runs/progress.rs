//! The writes of a running run. Each is fenced: it happens only while its attempt is the current one.

use std::sync::Arc;

use antler_protocol::{CancelAction, Checkpoint, Owner, RunStatus, Timestamp, UsageSummary, json};
use futures::FutureExt;
use uuid::Uuid;

use super::Attempt;
use crate::database::Connection;
use crate::sql::{Row, Sql, word};
use crate::{
    EventBatch, IdleStatus, NewJob, Result, Storage, StorageError, Tip, checkpoints, events, jobs, threads, usage,
};

/// What a run has done since it last saved.
#[derive(Clone, Debug, Default)]
pub struct RunProgress {
    pub checkpoints: Vec<Arc<Checkpoint>>,
    /// Where the history ends with them.
    pub tip: Option<Tip>,
    pub journal: Vec<(Uuid, String)>,
    pub events: Vec<EventBatch>,
    pub jobs: Vec<NewJob>,
    /// All that the run has spent, if that has changed. It is no reason for a commit, but goes with the next.
    pub usage: Option<UsageSummary>,
}

impl RunProgress {
    pub fn is_empty(&self) -> bool {
        self.checkpoints.is_empty() && self.journal.is_empty() && self.events.is_empty() && self.jobs.is_empty()
    }

    pub fn extend(&mut self, later: Self) {
        self.checkpoints.extend(later.checkpoints);
        self.tip = later.tip.or(self.tip);
        self.journal.extend(later.journal);
        self.events.extend(later.events);
        self.jobs.extend(later.jobs);
        self.usage = later.usage.or(self.usage.take());
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Finished {
    /// A rollback had been asked for, so the run and its checkpoints are gone.
    pub rolled_back: bool,
    /// Other runs wait on the thread.
    pub more_pending: bool,
}

impl Storage {
    pub async fn save_progress(&self, attempt: Attempt, progress: Arc<RunProgress>) -> Result<()> {
        self.write_on(attempt.thread_id.0, move |db, owner| {
            async move {
                fence(db, attempt).await?;
                db.execute_all(save_midway(owner, attempt, &progress)).await?;
                if attempt.number > 1 && !progress.checkpoints.is_empty() {
                    let vouch = Sql::new(
                        "UPDATE runs SET sound_attempt = attempt WHERE run_id = $1 AND sound_attempt < attempt",
                    );
                    vouch.bind(attempt.run_id.0).execute(db).await?;
                }
                Ok(())
            }
            .boxed()
        })
        .await
    }

    /// Saves, and leaves the run for the next worker to resume.
    pub async fn suspend_run(&self, attempt: Attempt, progress: Arc<RunProgress>) -> Result<()> {
        self.write_on(attempt.thread_id.0, move |db, owner| {
            async move {
                fence(db, attempt).await?;
                db.execute_all(save_midway(owner, attempt, &progress)).await?;
                let release = Sql::new("UPDATE runs SET worker_id = NULL, sound_attempt = attempt WHERE run_id = $1");
                release.bind(attempt.run_id.0).execute(db).await?;
                Ok(())
            }
            .boxed()
        })
        .await
    }

    /// Saves, and ends the run with `status`. A temporary thread goes with it.
    pub async fn finish_run(
        &self,
        attempt: Attempt,
        progress: Arc<RunProgress>,
        status: RunStatus,
        idle_status: IdleStatus,
    ) -> Result<Finished> {
        self.write_on(attempt.thread_id.0, move |db, owner| {
            async move { finish(db, owner, attempt, &progress, status, &idle_status).await }.boxed()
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
    idle_status: &IdleStatus,
) -> Result<Finished> {
    let standing = fence(db, attempt).await?;
    let rolled_back = standing.word_or_null("cancel")? == Some(CancelAction::Rollback);
    let finished = Finished { rolled_back, more_pending: standing.get("more")? };
    if finished.rolled_back {
        db.execute_all(save_usage(attempt, progress)).await?;
        checkpoints::roll_back(db, attempt.thread_id, attempt.run_id).await?;
        super::delete(db, attempt.run_id).await?;
    } else {
        let mut writes = save(owner, attempt, progress);
        let end =
            Sql::new("UPDATE runs SET status = $2, error = $3, updated_at = $4, worker_id = NULL WHERE run_id = $1");
        let error = idle_status.error().map(json::to_text);
        writes.push(end.bind(attempt.run_id.0).bind(word(&status)).bind(error).bind(Timestamp::now()));
        if standing.get("has_journal")? {
            writes.push(Sql::new("DELETE FROM journal WHERE run_id = $1").bind(attempt.run_id.0));
        }
        writes.push(threads::set_idle_status(attempt.thread_id, progress.tip, idle_status));
        db.execute_all(writes).await?;
    }
    if attempt.temporary {
        threads::delete_if_present(db, owner, attempt.thread_id).await?;
    }
    Ok(finished)
}

/// Refuses an attempt that has lapsed, and tells what finishing the run now would come to.
async fn fence(db: &mut Connection, attempt: Attempt) -> Result<Row> {
    let select = Sql::new(
        "SELECT cancel, EXISTS (SELECT 1 FROM runs WHERE thread_id = this.thread_id AND status = 'pending') AS more,
           EXISTS (SELECT 1 FROM journal WHERE run_id = $1) AS has_journal
         FROM runs AS this WHERE run_id = $1 AND attempt = $2 AND status = 'running' AND worker_id IS NOT NULL",
    );
    select.locking().bind(attempt.run_id.0).bind(attempt.number).optional(db).await?.ok_or(StorageError::Fenced)
}

fn save(owner: &Owner, attempt: Attempt, progress: &RunProgress) -> Vec<Sql> {
    let checkpoints = progress.tip.map(|tip| checkpoints::insert(attempt.thread_id, &progress.checkpoints, tip));
    let events = progress.events.iter().map(|batch| events::insert(attempt.run_id, batch));
    let jobs = progress.jobs.iter().map(|job| jobs::put(owner, job));
    checkpoints.into_iter().flatten().chain(events).chain(jobs).chain(save_usage(attempt, progress)).collect()
}

fn save_usage(attempt: Attempt, progress: &RunProgress) -> Option<Sql> {
    Some(usage::put(attempt.thread_id, Some(attempt.run_id), progress.usage.as_ref()?.breakdown()))
}

/// With what only a run that goes on needs: its journal, and a tip that no later statement will set.
fn save_midway(owner: &Owner, attempt: Attempt, progress: &RunProgress) -> Vec<Sql> {
    let mut writes = save(owner, attempt, progress);
    writes.extend(progress.tip.map(|tip| checkpoints::move_tip(attempt.thread_id, tip)));
    for (task_id, entry) in &progress.journal {
        let put =
            Sql::new("INSERT INTO journal VALUES ($1, $2, $3) ON CONFLICT (run_id, task_id) DO UPDATE SET entry = $3");
        writes.push(put.bind(attempt.run_id.0).bind(*task_id).bind(entry.as_str()));
    }
    writes
}
