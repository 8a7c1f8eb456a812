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
    /// The instant at which the lease expires. No other worker takes over before then.
    pub(crate) until: watch::Sender<Instant>,
    /// Cancelled when other nodes have evicted this worker as dead.
    pub(crate) lost: CancellationToken,
}

impl Lease {
    /// Whether the lease has not expired, so that no other worker can have taken over.
    pub fn is_valid(&self) -> bool {
        self.expiry
            .as_ref()
            .is_none_or(|expiry| Instant::now() < *expiry.until.borrow())
    }

    /// Polls `work` only while the lease [is valid](Self::is_valid), so a process that resumes after a freeze does
    /// nothing until it has renewed the lease. Returns `None` if the lease is lost, or if `give_up` is cancelled while
    /// the lease is expired.
    pub async fn run_while_leased<F: Future>(
        &self,
        mut work: Pin<&mut F>,
        give_up: &CancellationToken,
    ) -> Option<F::Output> {
        let Some(expiry) = &self.expiry else {
            return Some(work.await);
        };
        loop {
            let while_valid = poll_fn(|context| {
                if self.is_valid() {
                    work.as_mut().poll(context).map(Some)
                } else {
                    Poll::Ready(None)
                }
            });
            let output_unless_expired = expiry.lost.run_until_cancelled(while_valid).await?;
            if let Some(output) = output_unless_expired {
                return Some(output);
            }
            // The lease has expired, so `work` is paused until the lease is renewed.
            let mut until = expiry.until.subscribe();
            let renewal = async { until.wait_for(|until| Instant::now() < *until).await.is_ok() };
            let renewal_unless_lost = expiry.lost.run_until_cancelled(renewal);
            // The first `?` returns if `give_up` is cancelled, and the second if the lease is lost.
            give_up.run_until_cancelled(renewal_unless_lost).await??;
        }
    }
}

impl Storage {
    pub(crate) fn lease(&self) -> Lease {
        match &*self.backend {
            Backend::Sqlite(file) => Lease {
                worker_id: file.worker.id,
                expiry: None,
            },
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

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::time::Duration;

    use futures::poll;
    use tokio::sync::oneshot;
    use tokio::time::advance;

    use super::*;

    const DURATION: Duration = Duration::from_secs(8);

    fn lease() -> (Lease, Arc<LeaseExpiry>) {
        let until = watch::Sender::new(Instant::now() + DURATION);
        let expiry = Arc::new(LeaseExpiry {
            until,
            lost: CancellationToken::new(),
        });
        (
            Lease {
                worker_id: Uuid::new_v4(),
                expiry: Some(expiry.clone()),
            },
            expiry,
        )
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_becomes_ready_during_a_freeze_waits_for_a_renewal_that_is_still_valid() {
        let (lease, expiry) = lease();
        let (reply, work) = oneshot::channel();
        let give_up = CancellationToken::new();
        let work = pin!(work);
        let mut leased = pin!(lease.run_while_leased(work, &give_up));
        assert!(poll!(&mut leased).is_pending());

        let heartbeat_before_the_freeze = Instant::now();
        advance(DURATION).await;
        reply.send("a model's reply").unwrap();
        assert!(poll!(&mut leased).is_pending());
        expiry.until.send_replace(heartbeat_before_the_freeze + DURATION);
        assert!(poll!(&mut leased).is_pending());

        expiry.until.send_replace(Instant::now() + DURATION);
        assert_eq!(leased.await, Some(Ok("a model's reply")));
    }

    #[tokio::test(start_paused = true)]
    async fn a_lost_lease_drops_work_that_is_ready() {
        let (lease, expiry) = lease();
        let (reply, work) = oneshot::channel();
        let give_up = CancellationToken::new();
        let work = pin!(work);
        let mut leased = pin!(lease.run_while_leased(work, &give_up));
        assert!(poll!(&mut leased).is_pending());

        advance(DURATION).await;
        reply.send(()).unwrap();
        expiry.lost.cancel();

        assert_eq!(leased.await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_shutdown_gives_up_only_while_the_lease_is_expired() {
        let (lease, _) = lease();
        let give_up = CancellationToken::new();
        give_up.cancel();
        let work_for = async |duration| {
            lease
                .run_while_leased(pin!(tokio::time::sleep(duration)), &give_up)
                .await
        };

        assert_eq!(work_for(DURATION / 2).await, Some(()));
        assert_eq!(work_for(DURATION).await, None);
    }
}
