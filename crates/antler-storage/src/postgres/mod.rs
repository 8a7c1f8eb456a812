//! PostgreSQL: this process as one node among any number, with a pool for its work and a session that keeps it alive.

mod link;
mod session;
mod setup;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use link::Link;
use parking_lot::Mutex;
use session::{LEASE_DURATION, Session};
pub(crate) use setup::Address;
use sqlx::{AssertSqlSafe, Connection as _, Postgres};
use tokio::sync::{broadcast, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::database::{Backend, Connection};
use crate::sql::{Sql, Target};
use crate::{Lease, Result, Signal, Storage, StorageError, lease};

/// Signals beyond this many, sent or heard, are dropped.
const SIGNALS: usize = 16 * 1024;
/// How long a node must have been in touch itself before it declares another dead. After an outage all seem so at first.
const GRACE: Duration = Duration::from_secs(4);
/// How long a shutdown waits for a database that does not answer.
const FAREWELL: Duration = Duration::from_secs(1);

pub(crate) struct Node {
    /// Or else why the database does not answer the heartbeats.
    link: Mutex<Result<Link>>,
    lease: Mutex<Lease>,
    /// What must be undone in case a commit went through unacknowledged.
    in_doubt: Mutex<Vec<Sql>>,
    outbox: mpsc::Sender<Signal>,
    pub(crate) heard: broadcast::Sender<Signal>,
    pub(crate) closing: CancellationToken,
    task: TaskTracker,
}

pub(crate) struct Transaction {
    pub(crate) open: sqlx::Transaction<'static, Postgres>,
    pub(crate) if_in_doubt: Vec<Sql>,
}

impl Storage {
    /// Joins the cluster whose database is at `uri`, creating or migrating the tables as needed. The handle is the
    /// operators'.
    pub async fn open_postgres(uri: &str) -> Result<Self> {
        let address = Address::parse(uri)?;
        let mut connection = address.connect_and_migrate().await?;
        let lease = session::register(&mut connection).await?;
        connection.close().await?;

        let (outbox, to_send) = mpsc::channel(SIGNALS);
        let node = Arc::new(Node {
            link: Mutex::new(Ok(Link::new(&address))),
            lease: Mutex::new(lease),
            in_doubt: Mutex::default(),
            outbox,
            heard: broadcast::Sender::new(SIGNALS),
            closing: CancellationToken::new(),
            task: TaskTracker::new(),
        });
        node.task.spawn(Session::new(node.clone(), address, to_send).keep_up());
        node.task.close();
        Ok(Self::new(Backend::Postgres(node)))
    }
}

impl Node {
    /// Fails at once while the database is away.
    pub(crate) fn link(&self) -> Result<Link> {
        self.link.lock().clone()
    }

    /// A refusal commits, as it does on SQLite. Dropping the future before the commit rolls back.
    pub(crate) async fn transact<T, F>(&self, lock_id: Option<Uuid>, operation: F) -> Result<T>
    where
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>>,
    {
        let link = self.link()?;
        let turn = lock_id.map(|lock_id| format!("; SELECT pg_advisory_xact_lock({})", lock_key(lock_id)));
        let begin = AssertSqlSafe(format!("BEGIN{}", turn.unwrap_or_default()));
        let open = link.unless_broken(link.pool.begin_with(begin)).await?;
        let mut connection = Connection::Postgres(Transaction { open, if_in_doubt: Vec::new() });
        let outcome = link.unless_broken(operation(&mut connection)).await;
        if let Connection::Postgres(Transaction { open, if_in_doubt }) = connection
            && !outcome.as_ref().is_err_and(StorageError::spoils_transaction)
        {
            link.unless_broken(open.commit()).await.inspect_err(|_| self.in_doubt.lock().extend(if_in_doubt))?;
        }
        outcome
    }

    pub(crate) fn lease(&self) -> Lease {
        self.lease.lock().clone()
    }

    pub(crate) fn send(&self, signal: Signal) {
        if self.outbox.try_send(signal).is_err() {
            tracing::debug!(?signal, "a signal was dropped, so the other nodes learn of it at their next poll");
        }
    }

    /// Strikes off the workers whose lease has run out, and gives those that hold work but are not on the list.
    pub(crate) async fn dead_workers(&self) -> Result<Vec<Uuid>> {
        if self.link()?.since.elapsed() >= GRACE && self.lease().is_valid() {
            let evict = Sql::new("DELETE FROM workers WHERE seen_at < now() - $1 * interval '1 millisecond'");
            evict.bind(LEASE_DURATION.as_millis() as i64).execute(Target::PostgresPool(self)).await?;
        }
        let select = Sql::new(
            "SELECT worker_id FROM runs WHERE status = 'running' AND worker_id IS NOT NULL
             UNION SELECT worker_id FROM runs WHERE status = 'pending' AND worker_id IS NOT NULL
             UNION SELECT worker_id FROM jobs WHERE worker_id IS NOT NULL
             EXCEPT SELECT worker_id FROM workers",
        );
        select.all(Target::PostgresPool(self), |row| row.get("worker_id")).await
    }

    /// Hands back what the node holds, so that others need not wait for its lease to run out.
    pub(crate) async fn close(&self) {
        let worker_id = self.lease().worker_id;
        let released = timeout(FAREWELL, self.transact(None, |db| lease::release_work_of(db, worker_id).boxed())).await;
        if !matches!(released, Ok(Ok(()))) {
            tracing::warn!(
                "the database was not told of the shutdown, so other nodes take over when the lease runs out"
            );
        }
        self.closing.cancel();
        let disconnect = async {
            self.task.wait().await;
            if let Ok(link) = self.link() {
                link.pool.close().await;
            }
        };
        if timeout(FAREWELL, disconnect).await.is_err() {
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

/// An advisory lock rather than the subject's row: that may not exist yet, and locking it would write to it.
fn lock_key(lock_id: Uuid) -> i64 {
    let (high, low) = lock_id.as_u64_pair();
    ((high ^ low) & (u64::MAX >> 1)).cast_signed()
}
