//! The handle on a SQLite or PostgreSQL database, and its transactions.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use antler_protocol::{AccessFilter, Owner};
use futures::FutureExt;
use futures::future::BoxFuture;
use sqlx::Postgres;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::Result;
use crate::postgres::{self, Node};
use crate::share::{Permit, Share, Shares};
use crate::sql::{Row, Sql, Target};
use crate::sqlite::{MAX_BATCH_SIZE, MAX_READERS, Reader, SqliteConnection, SqliteFile, Statements};

/// A handle on the database, cheap to clone. Opening the database registers this process as a worker, which can then
/// claim runs and jobs.
///
/// A handle is scoped to one [`Owner`], and reports other owners' objects as not found. The exceptions are the methods
/// that find due work: they search all owners, and return the owner of each result.
#[derive(Clone)]
pub struct Storage {
    pub(crate) backend: Arc<Backend>,
    pub(crate) owner: Owner,
    /// The auth filter that [`Self::filtered`] sets.
    pub(crate) access: AccessFilter,
    /// The owner's share of the connection pool.
    connections: Share,
    /// The owner's share of SQLite's group commits.
    queued_writes: Share,
    shares: Arc<AllShares>,
}

struct AllShares {
    connections: Shares,
    queued_writes: Shares,
}

pub(crate) enum Backend {
    Sqlite(SqliteFile),
    Postgres(Arc<Node>),
}

/// Stops the background task that renews this PostgreSQL node's lease, so that an unused lease is not kept alive.
impl Drop for Backend {
    fn drop(&mut self) {
        if let Self::Postgres(node) = self {
            node.closing.cancel();
        }
    }
}

/// The body of a write transaction. It is boxed so that its captured data is not copied into each future that passes it
/// on, and so that those futures are not compiled again for each closure.
type Operation<T> = Box<dyn for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>> + Send>;

/// An open write transaction.
pub(crate) enum Connection {
    Sqlite(SqliteConnection),
    Postgres(postgres::Transaction),
}

/// A read transaction, which sees a consistent snapshot of the database.
pub(crate) struct ReadTransaction {
    inner: BackendReadTransaction,
    _permit: Permit,
}

enum BackendReadTransaction {
    Sqlite(Reader),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

impl Storage {
    /// Creates a handle that is scoped to the default [`Owner`], which the admins share.
    pub(crate) fn new(backend: Backend) -> Self {
        let pool_size = match backend {
            Backend::Sqlite(_) => MAX_READERS,
            Backend::Postgres(_) => postgres::MAX_CONNECTIONS,
        };
        let shares = AllShares {
            connections: Shares::half_of(pool_size as usize),
            queued_writes: Shares::half_of(MAX_BATCH_SIZE),
        };
        Self {
            backend: Arc::new(backend),
            owner: Owner::default(),
            access: AccessFilter::default(),
            connections: Share::UNLIMITED,
            queued_writes: Share::UNLIMITED,
            shares: Arc::new(shares),
        }
    }

    /// Returns a handle on the same database, scoped to `owner`.
    #[must_use]
    pub fn for_owner(&self, owner: Owner) -> Self {
        Self {
            backend: self.backend.clone(),
            connections: self.shares.connections.for_owner(&owner),
            queued_writes: self.shares.queued_writes.for_owner(&owner),
            shares: self.shares.clone(),
            access: AccessFilter::default(),
            owner,
        }
    }

    /// Returns a handle that hides the threads and crons whose metadata `access` does not allow. The filter applies
    /// when they are created, read, updated and searched, and when a run is admitted.
    #[must_use]
    pub fn filtered(&self, access: AccessFilter) -> Self {
        Self { access, ..self.clone() }
    }

    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Checks that the database answers.
    pub async fn ping(&self) -> Result<()> {
        Sql::new("SELECT 1 FROM threads LIMIT 1").execute(self).await.map(drop)
    }

    /// Waits until a task that the database depends on has panicked: SQLite's writer, or the task that renews a
    /// node's lease. Neither is restarted, so the process should exit.
    pub async fn failed(&self) {
        match &*self.backend {
            Backend::Sqlite(file) => file.writer.failed.cancelled().await,
            Backend::Postgres(node) => node.failed.cancelled().await,
        }
    }

    /// Commits the queued writes, and rejects later ones.
    pub async fn close(&self) {
        match &*self.backend {
            Backend::Sqlite(file) => file.close().await,
            Backend::Postgres(node) => node.close().await,
        }
    }

    /// Runs `operation` in a transaction, which other operations may share, and returns once it is committed.
    ///
    /// A database error rolls the operation back. But its writes are committed if it returns any other error, so
    /// it must make every check that can reject it before its first write. Other transactions may run concurrently, so
    /// the operation must lock the rows that its decisions depend on.
    pub(crate) fn write<T, F>(&self, operation: F) -> impl Future<Output = Result<T>>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>> + Send + 'static,
    {
        self.transact(None, Box::new(operation))
    }

    /// Like [`Self::write`], but passes this handle's owner and holds a lock. Operations with the same `lock_id`, such
    /// as a thread's id, run one at a time.
    pub(crate) fn write_locked<T, F>(&self, lock_id: Uuid, operation: F) -> impl Future<Output = Result<T>>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection, &'c Owner) -> BoxFuture<'c, Result<T>> + Send + 'static,
    {
        let owner = self.owner.clone();
        self.transact(
            Some(lock_id),
            Box::new(move |db| Box::pin(async move { operation(db, &owner).await })),
        )
    }

    /// Commits one statement, and returns how many rows it changed.
    pub(crate) async fn write_one(&self, statement: Sql) -> Result<u64> {
        match &*self.backend {
            Backend::Sqlite(file) => {
                self.submit(file, Statements::One, Box::new(move |db| statement.execute(db)))
                    .await
            }
            Backend::Postgres(_) => statement.execute(self).await,
        }
    }

    /// Commits one statement, and returns the row from its `RETURNING` clause.
    pub(crate) async fn write_returning(&self, statement: Sql) -> Result<Option<Row>> {
        match &*self.backend {
            Backend::Sqlite(file) => {
                let operation: Operation<Vec<Row>> = Box::new(move |db| Box::pin(statement.all(db, Ok)));
                let mut rows = self.submit(file, Statements::One, operation).await?;
                Ok(rows.pop())
            }
            Backend::Postgres(_) => statement.optional(self).await,
        }
    }

    pub(crate) async fn begin_read(&self) -> Result<ReadTransaction> {
        let permit = self.connections.acquire().await;
        let inner = match &*self.backend {
            Backend::Sqlite(file) => {
                let mut reader = file.readers.acquire().await?;
                Sql::new("BEGIN").execute(Target::SqliteReader(&mut reader)).await?;
                BackendReadTransaction::Sqlite(reader)
            }
            Backend::Postgres(node) => BackendReadTransaction::Postgres(node.begin_read().await?),
        };
        Ok(ReadTransaction { inner, _permit: permit })
    }

    /// Aborts `read`, which uses a [`ReadTransaction`], if the database becomes unavailable. A statement outside
    /// such a transaction does not need this wrapper, because it is aborted automatically.
    pub(crate) async fn abort_if_unavailable<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        match &*self.backend {
            Backend::Sqlite(_) => read.await,
            Backend::Postgres(node) => node.pool()?.unless_broken(read).await,
        }
    }

    async fn transact<T: Send + 'static>(&self, lock_id: Option<Uuid>, operation: Operation<T>) -> Result<T> {
        match &*self.backend {
            Backend::Sqlite(file) => self.submit(file, Statements::Several, operation).await,
            // The future is boxed because it is large, and would otherwise enlarge every run's task.
            Backend::Postgres(node) => {
                let _permit = self.connections.acquire().await;
                node.transact(lock_id, operation).boxed().await
            }
        }
    }

    async fn submit<T: Send + 'static>(
        &self,
        file: &SqliteFile,
        statements: Statements,
        operation: Operation<T>,
    ) -> Result<T> {
        let permit = self.queued_writes.acquire().await;
        // The queued operation holds the permit, because it stays in the queue even if its caller is dropped.
        file.writer
            .submit(statements, move |db| operation(db).inspect(|_| drop(permit)).boxed())
            .await
    }
}

/// Runs `task`, and cancels `failed` if it panics.
pub(crate) async fn report_panic(task: impl Future<Output = ()>, failed: CancellationToken) {
    if AssertUnwindSafe(task).catch_unwind().await.is_err() {
        failed.cancel();
    }
}

impl Connection {
    /// Takes an additional lock, which is held until the transaction ends. SQLite needs none, because it has only one
    /// writer.
    pub(crate) async fn advisory_lock(&mut self, lock_id: Uuid) -> Result<()> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(transaction) => transaction.advisory_lock(lock_id).await,
        }
    }

    /// Registers a statement that undoes this transaction. If the connection breaks during the commit, the outcome is
    /// unknown ("in doubt"), and the statement is run later, possibly many times.
    pub(crate) fn undo_if_in_doubt(&mut self, statement: impl FnOnce() -> Sql) {
        if let Self::Postgres(transaction) = self {
            transaction.undo_if_in_doubt.push(statement());
        }
    }

    pub(crate) fn is_clustered(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

impl ReadTransaction {
    pub(crate) async fn close(self) -> Result<()> {
        match self.inner {
            BackendReadTransaction::Sqlite(mut reader) => Sql::new("COMMIT")
                .execute(Target::SqliteReader(&mut reader))
                .await
                .map(drop),
            BackendReadTransaction::Postgres(transaction) => Ok(transaction.commit().boxed().await?),
        }
    }
}

impl<'a> From<&'a Storage> for Target<'a> {
    fn from(storage: &'a Storage) -> Self {
        match &*storage.backend {
            Backend::Sqlite(file) => Self::SqlitePool(&file.readers, &storage.connections),
            Backend::Postgres(node) => Self::PostgresPool(node, &storage.connections),
        }
    }
}

impl<'a> From<&'a mut Connection> for Target<'a> {
    fn from(connection: &'a mut Connection) -> Self {
        match connection {
            Connection::Sqlite(connection) => Self::SqliteWriter(connection),
            Connection::Postgres(transaction) => Self::Postgres(&mut transaction.open),
        }
    }
}

impl<'a> From<&'a mut ReadTransaction> for Target<'a> {
    fn from(transaction: &'a mut ReadTransaction) -> Self {
        match &mut transaction.inner {
            BackendReadTransaction::Sqlite(reader) => Self::SqliteReader(reader),
            BackendReadTransaction::Postgres(transaction) => Self::Postgres(transaction),
        }
    }
}
