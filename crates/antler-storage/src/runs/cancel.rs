//! Cancelling runs. A pending one ends here; a running one is marked, and its worker ends it, after a crash too.

use antler_protocol::{CancelAction, Owner, RunId, RunStatus, ThreadId, Timestamp};
use futures::FutureExt;
use uuid::Uuid;

use crate::database::Connection;
use crate::sql::{Sql, word};
use crate::{Result, Storage, threads};

/// Which of the unfinished runs are meant.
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
    /// These had not begun, and are over.
    pub ended: Vec<RunId>,
    /// These have yet to stop.
    pub stopping: Vec<RunId>,
}

impl Storage {
    pub async fn cancel_runs(&self, selection: RunSelection, action: CancelAction) -> Result<CancelledRuns> {
        let lock_id = selection.thread_id().map_or(Uuid::nil(), |thread_id| thread_id.0);
        self.write_on(lock_id, move |db, owner| async move { cancel(db, owner, &selection, action).await }.boxed())
            .await
    }

    /// This worker's runs that are marked, by whichever process.
    pub async fn runs_to_stop(&self) -> Result<Vec<RunId>> {
        let select =
            Sql::new("SELECT run_id FROM runs WHERE status = 'running' AND cancel IS NOT NULL AND worker_id = $1");
        select.bind(self.lease().worker_id).all(self, |row| row.id("run_id", RunId)).await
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
        select = select.push(" AND run_id").push_among(run_ids.iter().map(|id| id.0).collect::<Vec<_>>());
    }
    if let RunSelection::Status(status) = selection {
        select = select.push(" AND status = ").push_bind(word(status));
    }

    let mut cancelled = CancelledRuns::default();
    for row in select.push_either("", " ORDER BY sequence").locking().all(&mut *db, Ok).await? {
        let (run_id, thread_id) = (row.id("run_id", RunId)?, row.id("thread_id", ThreadId)?);
        if row.word::<RunStatus>("status")? == RunStatus::Running {
            // A rollback is not softened by a later interrupt.
            let mark = Sql::new("UPDATE runs SET cancel = $2 WHERE run_id = $1 AND cancel IS DISTINCT FROM 'rollback'");
            mark.bind(run_id.0).bind(word(&action)).execute(&mut *db).await?;
            cancelled.stopping.push(run_id);
            continue;
        }
        // A run that is being admitted to this thread keeps it.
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
