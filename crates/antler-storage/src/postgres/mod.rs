//! PostgreSQL. This process is one node of a cluster, with a connection pool for its work and a session that renews its
//! lease. The tables call a node a worker, and identify it by the `worker_id` of its lease.

mod pool;
mod session;
mod setup;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
pub(crate) use pool::MAX_CONNECTIONS;
use pool::Pool;
use session::{LEASE_DURATION, Session};
pub(crate) use setup::Address;
use sqlx::{AssertSqlSafe, Connection as _, Postgres};
use tokio::sync::{broadcast, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::database::{Backend, Connection, report_panic};
use crate::share::Share;
use crate::sql::{Sql, Target};
use crate::{Lease, Result, Signal, Storage, StorageError, lease};

/// The capacity of the queues of outgoing and incoming signals. Further signals are dropped.
const SIGNAL_QUEUE_CAPACITY: usize = 16 * 1024;
/// How long a node must have been connected before it evicts others. Just after an outage, every node's lease looks
/// expired.
const EVICTION_GRACE_PERIOD: Duration = Duration::from_secs(4);
/// How long a shutdown waits for a database that does not answer.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Node {
    /// The current pool, or the error with which the heartbeat failed.
    pool: Mutex<Result<Pool>>,
    lease: Mutex<Lease>,
    /// Statements that undo transactions whose commit was not acknowledged but may have succeeded.
    in_doubt: Mutex<Vec<Sql>>,
    outbox: mpsc::Sender<Signal>,
    pub(crate) inbox: broadcast::Sender<Signal>,
    pub(crate) closing: CancellationToken,
    /// Cancelled if the session panics.
    pub(crate) failed: CancellationToken,
    task: TaskTracker,
}

pub(crate) struct Transaction {
    pub(crate) open: sqlx::Transaction<'static, Postgres>,
    pub(crate) undo_if_in_doubt: Vec<Sql>,
}

impl Storage {
    /// Joins the cluster whose database is at `uri`, creating or migrating the tables as needed. The handle is scoped
    /// to the default [`Owner`](antler_protocol::Owner).
    pub async fn open_postgres(uri: &str) -> Result<Self> {
        let address = Address::parse(uri)?;
        let mut connection = address.connect_and_migrate().await?;
        let lease = session::register(&mut connection).await?;
        connection.close().await?;

        let (outbox, outgoing) = mpsc::channel(SIGNAL_QUEUE_CAPACITY);
        let node = Arc::new(Node {
            pool: Mutex::new(Ok(Pool::new(&address))),
            lease: Mutex::new(lease),
            in_doubt: Mutex::default(),
            outbox,
            inbox: broadcast::Sender::new(SIGNAL_QUEUE_CAPACITY),
            closing: CancellationToken::new(),
            failed: CancellationToken::new(),
            task: TaskTracker::new(),
        });
        node.task.spawn(report_panic(
            Session::new(node.clone(), address, outgoing).run(),
            node.failed.clone(),
        ));
        node.task.close();
        Ok(Self::new(Backend::Postgres(node)))
    }
}

impl Node {
    /// Returns the current pool. Fails immediately while the database is unavailable.
    pub(crate) fn pool(&self) -> Result<Pool> {
        self.pool.lock().clone()
    }

    /// Runs `operation` in a transaction. As on SQLite, the transaction commits even if `operation` returns an error
    /// such as `NotFound` or `Conflict`. It rolls back if a SQL statement fails, or if the future is dropped before the
    /// commit.
    pub(crate) async fn transact<T, F>(&self, lock_id: Option<Uuid>, operation: F) -> Result<T>
    where
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>>,
    {
        let pool = self.pool()?;
        let lock = lock_id.map(|lock_id| format!("; SELECT pg_advisory_xact_lock({})", lock_key(lock_id)));
        let begin = AssertSqlSafe(format!("BEGIN{}", lock.unwrap_or_default()));
        let open = pool.unless_broken(pool.connections.begin_with(begin)).await?;
        let mut connection = Connection::Postgres(Transaction {
            open,
            undo_if_in_doubt: Vec::new(),
        });
        let outcome = pool.unless_broken(operation(&mut connection)).await;
        if let Connection::Postgres(Transaction { open, undo_if_in_doubt }) = connection
            && !outcome.as_ref().is_err_and(StorageError::aborts_transaction)
        {
            pool.unless_broken(open.commit())
                .await
                .inspect_err(|_| self.in_doubt.lock().extend(undo_if_in_doubt))?;
        }
        outcome
    }

    pub(crate) fn begin_read(&self) -> BoxFuture<'_, Result<sqlx::Transaction<'static, Postgres>>> {
        Box::pin(async {
            let connections = self.pool()?.connections;
            Ok(connections.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await?)
        })
    }

    pub(crate) fn lease(&self) -> Lease {
        self.lease.lock().clone()
    }

    pub(crate) fn send(&self, signal: Signal) {
        if self.outbox.try_send(signal).is_err() {
            tracing::debug!(
                ?signal,
                "a signal was dropped, so the other nodes learn of it at their next poll"
            );
        }
    }

    /// Evicts the workers whose lease has expired, and returns the workers that hold runs or jobs but are no longer
    /// registered.
    pub(crate) async fn dead_workers(&self) -> Result<Vec<Uuid>> {
        if self.pool()?.created_at.elapsed() >= EVICTION_GRACE_PERIOD && self.lease().is_valid() {
            let evict = Sql::new("DELETE FROM workers WHERE seen_at < now() - $1 * interval '1 millisecond'");
            evict
                .bind(LEASE_DURATION.as_millis() as i64)
                .execute(Target::PostgresPool(self, &Share::UNLIMITED))
                .await?;
        }
        let select = Sql::new(
            "SELECT worker_id FROM runs WHERE status = 'running' AND worker_id IS NOT NULL
             UNION SELECT worker_id FROM runs WHERE status = 'pending' AND worker_id IS NOT NULL
             UNION SELECT worker_id FROM jobs WHERE worker_id IS NOT NULL
             EXCEPT SELECT worker_id FROM workers",
        );
        select
            .all(Target::PostgresPool(self, &Share::UNLIMITED), |row| {
                row.get("worker_id")
            })
            .await
    }

    /// Releases the node's runs and jobs, so that other nodes need not wait for its lease to expire, and disconnects.
    pub(crate) async fn close(&self) {
        let worker_id = self.lease().worker_id;
        let released = timeout(
            SHUTDOWN_TIMEOUT,
            self.transact(None, |db| lease::release_work_of(db, worker_id).boxed()),
        )
        .await;
        if !matches!(released, Ok(Ok(()))) {
            tracing::warn!(
                "could not release this node's runs and jobs, so other nodes take over when its lease expires"
            );
        }
        self.closing.cancel();
        let disconnect = async {
            self.task.wait().await;
            if let Ok(pool) = self.pool() {
                pool.connections.close().await;
            }
        };
        if timeout(SHUTDOWN_TIMEOUT, disconnect).await.is_err() {
            tracing::warn!("the database did not close cleanly");
        }
    }
}

impl Transaction {
    pub(crate) async fn advisory_lock(&mut self, lock_id: Uuid) -> Result<()> {
        let lock = Sql::new("SELECT pg_advisory_xact_lock($1)").bind(lock_key(lock_id));
        lock.execute(Target::Postgres(&mut self.open)).await.map(drop)
    }
}

/// Derives the key of an advisory lock. A row lock is not used, because the row may not exist yet, and PostgreSQL
/// writes to a row in order to lock it.
fn lock_key(lock_id: Uuid) -> i64 {
    let (high, low) = lock_id.as_u64_pair();
    ((high ^ low) & (u64::MAX >> 1)).cast_signed()
}
