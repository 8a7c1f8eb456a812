//! The one connection on which a node renews its lease, and sends and hears signals. It waits for no other work.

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

use super::{Address, Link, Node, setup};
use crate::lease::LeaseExpiry;
use crate::sql::Sql;
use crate::{Lease, Signal, StorageError};

/// How long after its last heartbeat a node's runs and jobs stay its own.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(8);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A database that takes longer to answer counts as away.
const PATIENCE: Duration = Duration::from_secs(6);
const RECONNECT: Duration = Duration::from_millis(250);
/// A commit that was given up may still be on its way, so what undoes it is repeated for so many heartbeats.
const UNDO_BEATS: u8 = 60;
const CHANNEL: &str = "antler";
/// So many of the longest fit in the 8,000 bytes of a notification.
const SIGNALS_PER_NOTIFICATION: usize = 64;

pub(super) struct Session {
    node: Arc<Node>,
    address: Address,
    to_send: mpsc::Receiver<Signal>,
    /// Tells this node's notifications from the others'.
    sender_id: Uuid,
    undos: Vec<(Sql, u8)>,
}

impl Session {
    pub(super) fn new(node: Arc<Node>, address: Address, to_send: mpsc::Receiver<Signal>) -> Self {
        Self { node, address, to_send, sender_id: Uuid::new_v4(), undos: Vec::new() }
    }

    /// Connects again whenever the connection breaks, until the node closes.
    pub(super) async fn keep_up(mut self) {
        while let Err(error) = self.serve().await {
            let error = StorageError::Unavailable(error.into());
            let before = std::mem::replace(&mut *self.node.link.lock(), Err(error.clone()));
            if let Ok(link) = before {
                link.broken.cancel();
                tracing::error!(%error, "requests are refused and runs wait until the database is back");
            }
            if self.node.closing.run_until_cancelled(sleep(RECONNECT)).await.is_none() {
                return;
            }
        }
    }

    async fn serve(&mut self) -> sqlx::Result<()> {
        let mut listener = in_time(self.connect()).await?;
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut signals = Vec::new();
        loop {
            tokio::select! {
                _ = heartbeat.tick() => in_time(self.beat(&mut listener)).await?,
                _ = self.to_send.recv_many(&mut signals, SIGNALS_PER_NOTIFICATION) => {
                    in_time(self.notify(&mut listener, std::mem::take(&mut signals))).await?;
                }
                heard = listener.try_recv() => {
                    self.hear(heard?.ok_or(io::Error::from(io::ErrorKind::ConnectionReset))?.payload());
                }
                () = self.node.closing.cancelled() => return self.leave(&mut listener).await,
            }
        }
    }

    async fn connect(&self) -> sqlx::Result<PgListener> {
        let own = PgPoolOptions::new()
            .max_connections(1)
            .acquire_timeout(PATIENCE / 2)
            .after_connect(|connection, _| setup::configure(connection).boxed());
        let mut listener = PgListener::connect_with(&own.connect_lazy_with(self.address.0.clone())).await?;
        listener.eager_reconnect(false);
        // A slow disk must not pass for a dead node. Whatever is later claimed under the lease syncs it too.
        listener.execute("SET synchronous_commit = off").await?;
        listener.listen(CHANNEL).await?;
        Ok(listener)
    }

    async fn beat(&mut self, listener: &mut PgListener) -> sqlx::Result<()> {
        let (lease, asked_at) = (self.node.lease(), Instant::now());
        let renew = sqlx::query("UPDATE workers SET seen_at = now() WHERE worker_id = $1").bind(lease.worker_id);
        let is_listed = renew.execute(&mut *listener).await?.rows_affected() == 1;
        match lease.expiry {
            Some(expiry) if is_listed => drop(expiry.until.send_replace(asked_at + LEASE_DURATION)),
            lapsed => {
                tracing::warn!("this node was silent for too long, so its runs and jobs went to others; it joins anew");
                lapsed.inspect(|expiry| expiry.lost.cancel());
                let renewed = register(&mut *listener).await?;
                *self.node.lease.lock() = renewed;
            }
        }
        self.undo_what_is_in_doubt(listener).await?;
        let mut link = self.node.link.lock();
        if link.is_err() {
            tracing::info!("the database is back");
            *link = Ok(Link::new(&self.address));
        }
        Ok(())
    }

    async fn undo_what_is_in_doubt(&mut self, listener: &mut PgListener) -> sqlx::Result<()> {
        self.undos.extend(self.node.in_doubt.lock().drain(..).map(|undo| (undo, UNDO_BEATS)));
        for (undo, beats_left) in &mut self.undos {
            let was_committed = undo.clone().for_postgres().execute(&mut *listener).await?.rows_affected() > 0;
            *beats_left = if was_committed { 0 } else { beats_left.saturating_sub(1) };
        }
        self.undos.retain(|&(_, beats_left)| beats_left > 0);
        Ok(())
    }

    /// Apart from the commit that it tells of: transactions that notify commit one at a time, throughout the server.
    async fn notify(&self, listener: &mut PgListener, mut signals: Vec<Signal>) -> sqlx::Result<()> {
        signals.dedup();
        let notify =
            sqlx::query("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(json::to_text(&(self.sender_id, signals)));
        notify.execute(listener).await.map(drop)
    }

    fn hear(&self, payload: &str) {
        match serde_json::from_str::<(Uuid, Vec<Signal>)>(payload) {
            Ok((sender_id, _)) if sender_id == self.sender_id => {}
            // With no receiver, nobody here waits for them.
            Ok((_, signals)) => signals.into_iter().for_each(|signal| drop(self.node.heard.send(signal))),
            Err(error) => tracing::debug!(%error, "a signal, perhaps of a newer Antler, was not understood"),
        }
    }

    async fn leave(&mut self, listener: &mut PgListener) -> sqlx::Result<()> {
        let evict = sqlx::query("DELETE FROM workers WHERE worker_id = $1").bind(self.node.lease().worker_id);
        evict.execute(&mut *listener).await?;
        self.notify(listener, vec![Signal::Wake]).await
    }
}

/// Puts a new worker on the list.
pub(super) async fn register(db: impl PgExecutor<'_>) -> sqlx::Result<Lease> {
    let (worker_id, until) = (Uuid::new_v4(), Instant::now() + LEASE_DURATION);
    sqlx::query("INSERT INTO workers VALUES ($1, now())").bind(worker_id).execute(db).await?;
    let expiry = LeaseExpiry { until: watch::Sender::new(until), lost: CancellationToken::new() };
    Ok(Lease { worker_id, expiry: Some(Arc::new(expiry)) })
}

async fn in_time<T>(request: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, request).await.map_err(io::Error::from)?
}
