//! Leases: a worker's right to the runs and jobs that it has claimed, and their release when the worker dies.
//!
//! On SQLite a lease lasts as long as the process. On PostgreSQL a node must keep renewing it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::database::{Backend, Connection};
use crate::sql::Sql;
use crate::{Result, Signal, Storage};

#[derive(Clone, Debug)]
pub struct Lease {
    pub(crate) worker_id: Uuid,
    pub(crate) expiry: Option<Arc<LeaseExpiry>>,
}

#[derive(Debug)]
pub(crate) struct LeaseExpiry {
    /// No other worker takes over before this instant.
    pub(crate) until: watch::Sender<Instant>,
    /// Cancelled when other nodes have evicted this worker as dead.
    pub(crate) lost: CancellationToken,
}

impl Lease {
    /// Whether the lease has not expired, so that no other worker can have taken over.
    pub fn is_valid(&self) -> bool {
        self.expiry.as_ref().is_none_or(|expiry| Instant::now() < *expiry.until.borrow())
    }

    /// Polls `work` only while the lease [is valid](Self::is_valid), so a process that resumes after a freeze does
    /// nothing until it has renewed the lease. Returns `None` if the lease is lost, or if `give_up` is cancelled while
    /// it is expired.
    pub async fn run_while_leased<F: Future>(
        &self,
        mut work: Pin<&mut F>,
        give_up: &CancellationToken,
    ) -> Option<F::Output> {
        let Some(expiry) = &self.expiry else { return Some(work.await) };
        loop {
            let while_valid =
                poll_fn(|task| if self.is_valid() { work.as_mut().poll(task).map(Some) } else { Poll::Ready(None) });
            if let Some(output) = expiry.lost.run_until_cancelled(while_valid).await? {
                return Some(output);
            }
            let mut until = expiry.until.subscribe();
            let renewal = async { until.wait_for(|until| Instant::now() < *until).await.is_ok() };
            give_up.run_until_cancelled(expiry.lost.run_until_cancelled(renewal)).await??;
        }
    }
}

impl Storage {
    pub(crate) fn lease(&self) -> Lease {
        match &*self.backend {
            Backend::Sqlite(file) => Lease { worker_id: file.worker.id, expiry: None },
            Backend::Postgres(node) => node.lease(),
        }
    }

    /// Releases the runs and jobs of dead workers, so that they can be claimed again. Returns whether there were any.
    pub async fn release_abandoned(&self) -> Result<bool> {
        let dead = match &*self.backend {
            Backend::Sqlite(file) => file.worker.dead_workers(self).await?,
            Backend::Postgres(node) => node.dead_workers().await?,
        };
        for &worker_id in &dead {
            self.write(move |db| release_work_of(db, worker_id).boxed()).await?;
            self.send(Signal::Wake);
        }
        Ok(!dead.is_empty())
    }
}

pub(crate) async fn release_work_of(db: &mut Connection, worker_id: Uuid) -> Result<()> {
    for release in [
        "UPDATE runs SET worker_id = NULL WHERE status = 'running' AND worker_id = $1",
        "UPDATE runs SET worker_id = NULL WHERE status = 'pending' AND worker_id = $1",
        "UPDATE jobs SET worker_id = NULL WHERE worker_id = $1",
    ] {
        Sql::new(release).bind(worker_id).execute(&mut *db).await?;
    }
    Ok(())
}
