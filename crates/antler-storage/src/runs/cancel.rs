//! Cancels runs. A pending run ends immediately. A running run is marked, and its worker ends it; the mark survives a
//! crash.

use antler_protocol::{CancelAction, Owner, RunId, RunStatus, ThreadId, Timestamp};
use futures::FutureExt;
use uuid::Uuid;

use crate::database::Connection;
use crate::sql::{Sql, variant_name};
use crate::{Result, Storage, threads};

/// Selects the unfinished runs to cancel.
#[derive(Clone, Debug)]
pub enum RunSelection {
    Runs(ThreadId, Vec<RunId>),
    Thread(ThreadId),
    Status(RunStatus),
    All,
}

impl RunSelection {
    fn thread_id(&self) -> Option<ThreadId> {
        match self {
            Self::Runs(thread_id, _) | Self::Thread(thread_id) => Some(*thread_id),
            Self::Status(_) | Self::All => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct CancelledRuns {
    /// The runs that were pending, and have now ended.
    pub ended: Vec<RunId>,
    /// The runs that are running, and that their workers must still stop.
    pub stopping: Vec<RunId>,
}

impl Storage {
    pub async fn cancel_runs(&self, selection: RunSelection, action: CancelAction) -> Result<CancelledRuns> {
        let lock_id = selection.thread_id().map_or(Uuid::nil(), |thread_id| thread_id.0);
        self.write_locked(lock_id, move |db, owner| {
            async move { cancel(db, owner, &selection, action).await }.boxed()
        })
        .await
    }

    /// Returns this worker's runs that any process has marked as cancelled.
    pub async fn runs_to_stop(&self) -> Result<Vec<RunId>> {
        let select =
            Sql::new("SELECT run_id FROM runs WHERE status = 'running' AND cancel IS NOT NULL AND worker_id = $1");
        select
            .bind(self.lease().worker_id)
            .all(self, |row| row.id("run_id", RunId))
            .await
    }
}

pub(super) async fn cancel(
    db: &mut Connection,
    owner: &Owner,
    selection: &RunSelection,
    action: CancelAction,
) -> Result<CancelledRuns> {
    let unfinished =
        "SELECT run_id, thread_id, status FROM runs WHERE (status = 'pending' OR status = 'running') AND owner = $1";
    let mut select = Sql::new(unfinished).bind(owner);
    if let Some(thread_id) = selection.thread_id() {
        select = select.push(" AND thread_id = ").push_bind(thread_id.0);
    }
    if let RunSelection::Runs(_, run_ids) = selection {
        select = select
            .push(" AND run_id")
            .push_in(run_ids.iter().map(|id| id.0).collect::<Vec<_>>());
    }
    if let RunSelection::Status(status) = selection {
        select = select.push(" AND status = ").push_bind(variant_name(status));
    }
    // PostgreSQL locks the rows in a fixed order, so that concurrent cancellations cannot deadlock.
    let select = select.push_per_backend("", " ORDER BY sequence").for_update();

    let mut cancelled = CancelledRuns::default();
    for row in select.all(&mut *db, Ok).await? {
        let run_id = row.id("run_id", RunId)?;
        let thread_id = row.id("thread_id", ThreadId)?;
        if row.variant::<RunStatus>("status")? == RunStatus::Running {
            // A later cancel with the action `interrupt` does not replace an earlier request for a rollback.
            let mark = Sql::new("UPDATE runs SET cancel = $2 WHERE run_id = $1 AND cancel IS DISTINCT FROM 'rollback'");
            mark.bind(run_id.0)
                .bind(variant_name(&action))
                .execute(&mut *db)
                .await?;
            cancelled.stopping.push(run_id);
            continue;
        }
        // Cancelling a pending run deletes its thread if that is temporary. The exception is a `Thread` selection,
        // which comes from admitting a new run: the new run still needs the thread.
        if !matches!(selection, RunSelection::Thread(_))
            && super::get(&mut *db, owner, thread_id, run_id).await?.kwargs.temporary
        {
            threads::delete_if_present(db, owner, thread_id).await?;
        } else if action == CancelAction::Rollback {
            super::delete(db, run_id).await?;
        } else {
            let end = Sql::new("UPDATE runs SET status = 'interrupted', updated_at = $2 WHERE run_id = $1");
            end.bind(run_id.0).bind(Timestamp::now()).execute(&mut *db).await?;
        }
        cancelled.ended.push(run_id);
    }
    Ok(cancelled)
}
