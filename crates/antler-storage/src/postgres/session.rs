//! A node's dedicated connection, on which it renews its lease and sends and receives signals. It is outside the pool,
//! so it never waits for other work.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use antler_protocol::json;
use futures::FutureExt;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{Executor, PgExecutor};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Address, Node, Pool, setup};
use crate::lease::LeaseExpiry;
use crate::sql::Sql;
use crate::{Lease, Signal, StorageError};

/// How long a node's lease lasts after its last heartbeat.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(8);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A database that takes longer than this to answer counts as unavailable.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(6);
const RECONNECT_DELAY: Duration = Duration::from_millis(250);
/// How many heartbeats repeat an undo statement. It is repeated because an unacknowledged commit may still take effect
/// later.
const MAX_UNDO_ATTEMPTS: u8 = 60;
const CHANNEL: &str = "antler";
/// A notification's payload is limited to 8,000 bytes, which is enough for this many signals of the largest kind.
const MAX_SIGNALS_PER_NOTIFICATION: usize = 64;

pub(super) struct Session {
    node: Arc<Node>,
    address: Address,
    outgoing: mpsc::Receiver<Signal>,
    /// Identifies this node's own notifications, so that it can ignore them.
    sender_id: Uuid,
    /// The statements that undo unacknowledged commits, each with the number of attempts that it has left.
    undos: Vec<(Sql, u8)>,
}

impl Session {
    pub(super) fn new(node: Arc<Node>, address: Address, outgoing: mpsc::Receiver<Signal>) -> Self {
        Self {
            node,
            address,
            outgoing,
            sender_id: Uuid::new_v4(),
            undos: Vec::new(),
        }
    }

    /// Serves the session, and reconnects whenever the connection breaks, until the node closes.
    pub(super) async fn run(mut self) {
        while let Err(error) = self.serve().await {
            let error = StorageError::Unavailable(Arc::new(error.into()));
            let previous_pool = std::mem::replace(&mut *self.node.pool.lock(), Err(error.clone()));
            if let Ok(pool) = previous_pool {
                pool.broken.cancel();
                tracing::error!(%error, "requests are refused and runs wait until the database is back");
            }
            let slept = self.node.closing.run_until_cancelled(sleep(RECONNECT_DELAY)).await;
            if slept.is_none() {
                return;
            }
        }
    }

    async fn serve(&mut self) -> sqlx::Result<()> {
        let mut listener = with_timeout(self.connect()).await?;
        let mut heartbeat = interval(HEARTBEAT_INTERVAL);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut signals = Vec::new();
        loop {
            tokio::select! {
                _ = heartbeat.tick() => with_timeout(self.heartbeat(&mut listener)).await?,
                _ = self.outgoing.recv_many(&mut signals, MAX_SIGNALS_PER_NOTIFICATION) => {
                    with_timeout(self.notify(&mut listener, std::mem::take(&mut signals))).await?;
                }
                notification = listener.try_recv() => {
                    // The listener yields `None` when its connection is lost.
                    let notification = notification?.ok_or(io::Error::from(io::ErrorKind::ConnectionReset))?;
                    self.receive(notification.payload());
                }
                () = self.node.closing.cancelled() => return self.deregister(&mut listener).await,
            }
        }
    }

    async fn connect(&self) -> sqlx::Result<PgListener> {
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .acquire_timeout(RESPONSE_TIMEOUT / 2)
            .after_connect(|connection, _| setup::configure(connection).boxed());
        let mut listener = PgListener::connect_with(&pool.connect_lazy_with(self.address.0.clone())).await?;
        listener.eager_reconnect(false);
        // Heartbeats do not wait for a disk sync, so that a slow disk does not make the node look dead. This is safe:
        // claiming a run or a job does wait for a sync, which also writes all earlier heartbeats to disk.
        listener.execute("SET synchronous_commit = off").await?;
        listener.listen(CHANNEL).await?;
        Ok(listener)
    }

    async fn heartbeat(&mut self, listener: &mut PgListener) -> sqlx::Result<()> {
        let lease = self.node.lease();
        let sent_at = Instant::now();
        let renew = sqlx::query("UPDATE workers SET seen_at = now() WHERE worker_id = $1").bind(lease.worker_id);
        let is_registered = renew.execute(&mut *listener).await?.rows_affected() == 1;
        match lease.expiry {
            Some(expiry) if is_registered => {
                expiry.until.send_replace(sent_at + LEASE_DURATION);
            }
            expired => {
                tracing::warn!(
                    "this node's lease expired, so other nodes took over its runs and jobs; it registers again"
                );
                if let Some(expiry) = expired {
                    expiry.lost.cancel();
                }
                let renewed = register(&mut *listener).await?;
                *self.node.lease.lock() = renewed;
            }
        }
        self.undo_in_doubt_commits(listener).await?;
        let mut pool = self.node.pool.lock();
        if pool.is_err() {
            tracing::info!("the database is back");
            *pool = Ok(Pool::new(&self.address));
        }
        Ok(())
    }

    async fn undo_in_doubt_commits(&mut self, listener: &mut PgListener) -> sqlx::Result<()> {
        self.undos.extend(
            self.node
                .in_doubt
                .lock()
                .drain(..)
                .map(|undo| (undo, MAX_UNDO_ATTEMPTS)),
        );
        for (undo, attempts_left) in &mut self.undos {
            let result = undo.clone().for_postgres().execute(&mut *listener).await?;
            let was_committed = result.rows_affected() > 0;
            *attempts_left = if was_committed {
                0
            } else {
                attempts_left.saturating_sub(1)
            };
        }
        self.undos.retain(|&(_, attempts_left)| attempts_left > 0);
        Ok(())
    }

    /// Sends signals in a separate transaction, after the commit that they announce. Transactions that call `NOTIFY`
    /// commit one at a time across the whole server, so notifying inside each write would slow all writes.
    async fn notify(&self, listener: &mut PgListener, mut signals: Vec<Signal>) -> sqlx::Result<()> {
        signals.dedup();
        let notify = sqlx::query("SELECT pg_notify($1, $2)")
            .bind(CHANNEL)
            .bind(json::to_text(&(self.sender_id, signals)));
        notify.execute(listener).await.map(drop)
    }

    fn receive(&self, payload: &str) {
        match serde_json::from_str::<(Uuid, Vec<Signal>)>(payload) {
            Ok((sender_id, _)) if sender_id == self.sender_id => {}
            Ok((_, signals)) => {
                for signal in signals {
                    // Sending fails only if nothing on this node is subscribed.
                    let _ = self.node.inbox.send(signal);
                }
            }
            Err(error) => tracing::debug!(%error, "could not parse a signal, which may come from a newer Antler"),
        }
    }

    async fn deregister(&mut self, listener: &mut PgListener) -> sqlx::Result<()> {
        let evict = sqlx::query("DELETE FROM workers WHERE worker_id = $1").bind(self.node.lease().worker_id);
        evict.execute(&mut *listener).await?;
        self.notify(listener, vec![Signal::Wake]).await
    }
}

/// Registers a new worker, and returns its lease.
pub(super) async fn register(db: impl PgExecutor<'_>) -> sqlx::Result<Lease> {
    let worker_id = Uuid::new_v4();
    let until = Instant::now() + LEASE_DURATION;
    sqlx::query("INSERT INTO workers VALUES ($1, now())")
        .bind(worker_id)
        .execute(db)
        .await?;
    let expiry = LeaseExpiry {
        until: watch::Sender::new(until),
        lost: CancellationToken::new(),
    };
    Ok(Lease {
        worker_id,
        expiry: Some(Arc::new(expiry)),
    })
}

async fn with_timeout<T>(request: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(RESPONSE_TIMEOUT, request).await.map_err(io::Error::from)?
}
