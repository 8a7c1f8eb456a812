//! The handle on a database of either kind, and its transactions.

use std::sync::Arc;

use antler_protocol::Owner;
use futures::future::BoxFuture;
use sqlx::{Postgres, Sqlite, SqliteConnection};
use uuid::Uuid;

use crate::Result;
use crate::postgres::{self, Node};
use crate::sql::{Row, Sql, Target};
use crate::sqlite::{SqliteFile, Statements};

/// A handle on the database, cheap to clone. Each opening is one worker: the owner of the runs and jobs that it claims.
///
/// A handle reaches one [`Owner`]'s objects, and answers for all others as for missing ones. Only the methods that find work
/// to do look further, and they tell whose it is.
#[derive(Clone)]
pub struct Storage {
    pub(crate) backend: Arc<Backend>,
    pub(crate) owner: Owner,
}

pub(crate) enum Backend {
    Sqlite(SqliteFile),
    Postgres(Arc<Node>),
}

/// The node's session would otherwise go on renewing a lease that nobody uses.
impl Drop for Backend {
    fn drop(&mut self) {
        if let Self::Postgres(node) = self {
            node.closing.cancel();
        }
    }
}

/// An open transaction that writes.
pub(crate) enum Connection {
    Sqlite(SqliteConnection),
    Postgres(postgres::Transaction),
}

/// A transaction that reads the database as it was at one moment.
pub(crate) enum View {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

impl Storage {
    /// The handle is the operators'.
    pub(crate) fn new(backend: Backend) -> Self {
        Self { backend: Arc::new(backend), owner: Owner::default() }
    }

    /// The same database as `owner` sees it.
    #[must_use]
    pub fn for_owner(&self, owner: Owner) -> Self {
        Self { owner, backend: self.backend.clone() }
    }

    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Checks that the database answers.
    pub async fn ping(&self) -> Result<()> {
        Sql::new("SELECT 1 FROM threads LIMIT 1").execute(self).await.map(drop)
    }

    /// Commits the writes that are waiting, and refuses later ones.
    pub async fn close(&self) {
        match &*self.backend {
            Backend::Sqlite(file) => file.close().await,
            Backend::Postgres(node) => node.close().await,
        }
    }

    /// Runs `operation` in a transaction that it may share with others, and returns once that is committed.
    ///
    /// There is no rollback of one operation alone, so it must do all its refusing before its first write. Others may
    /// write meanwhile, so it must lock the rows that it decides by.
    pub(crate) async fn write<T, F>(&self, operation: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>> + Send + 'static,
    {
        self.transact(None, operation).await
    }

    /// [`Self::write`] for this handle's owner. Operations on one `lock_id`, such as a thread, take turns.
    pub(crate) async fn write_on<T, F>(&self, lock_id: Uuid, operation: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection, &'c Owner) -> BoxFuture<'c, Result<T>> + Send + 'static,
    {
        let owner = self.owner.clone();
        self.transact(Some(lock_id), move |db| Box::pin(async move { operation(db, &owner).await })).await
    }

    /// Commits one statement, and tells how many rows it changed.
    pub(crate) async fn write_one(&self, statement: Sql) -> Result<u64> {
        match &*self.backend {
            Backend::Sqlite(file) => {
                file.writer.submit(Statements::One, move |db| Box::pin(statement.execute(db))).await
            }
            Backend::Postgres(_) => statement.execute(self).await,
        }
    }

    /// Commits one statement, and gives the row that it returns.
    pub(crate) async fn write_returning(&self, statement: Sql) -> Result<Option<Row>> {
        match &*self.backend {
            Backend::Sqlite(file) => {
                Ok(file.writer.submit(Statements::One, move |db| Box::pin(statement.all(db, Ok))).await?.pop())
            }
            Backend::Postgres(_) => statement.optional(self).await,
        }
    }

    pub(crate) async fn view(&self) -> Result<View> {
        Ok(match &*self.backend {
            Backend::Sqlite(file) => View::Sqlite(file.readers.begin().await?),
            Backend::Postgres(node) => {
                View::Postgres(node.link()?.pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await?)
            }
        })
    }

    /// Gives up `reading`, which uses a [`View`], if the database goes away meanwhile. Other statements do so themselves.
    pub(crate) async fn abort_if_unavailable<T>(&self, reading: impl Future<Output = Result<T>>) -> Result<T> {
        match &*self.backend {
            Backend::Sqlite(_) => reading.await,
            Backend::Postgres(node) => node.link()?.unless_broken(reading).await,
        }
    }

    async fn transact<T, F>(&self, lock_id: Option<Uuid>, operation: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>> + Send + 'static,
    {
        match &*self.backend {
            Backend::Sqlite(file) => file.writer.submit(Statements::Several, operation).await,
            // Boxed, or every run's task would have room for it.
            Backend::Postgres(node) => Box::pin(node.transact(lock_id, operation)).await,
        }
    }
}

impl Connection {
    /// Waits for this transaction's turn on a further subject.
    pub(crate) async fn advisory_lock(&mut self, lock_id: Uuid) -> Result<()> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(transaction) => transaction.advisory_lock(lock_id).await,
        }
    }

    /// Has `statement` run later, perhaps many times, if the connection breaks during a commit that may have gone through.
    pub(crate) fn if_in_doubt(&mut self, statement: impl FnOnce() -> Sql) {
        if let Self::Postgres(transaction) = self {
            transaction.if_in_doubt.push(statement());
        }
    }

    pub(crate) fn is_clustered(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

impl View {
    pub(crate) async fn close(self) -> Result<()> {
        match self {
            Self::Sqlite(transaction) => Ok(transaction.commit().await?),
            Self::Postgres(transaction) => Ok(transaction.commit().await?),
        }
    }
}

impl<'a> From<&'a Storage> for Target<'a> {
    fn from(storage: &'a Storage) -> Self {
        match &*storage.backend {
            Backend::Sqlite(file) => Self::SqlitePool(&file.readers),
            Backend::Postgres(node) => Self::PostgresPool(node),
        }
    }
}

impl<'a> From<&'a mut Connection> for Target<'a> {
    fn from(connection: &'a mut Connection) -> Self {
        match connection {
            Connection::Sqlite(connection) => Self::Sqlite(connection),
            Connection::Postgres(transaction) => Self::Postgres(&mut transaction.open),
        }
    }
}

impl<'a> From<&'a mut View> for Target<'a> {
    fn from(view: &'a mut View) -> Self {
        match view {
            View::Sqlite(transaction) => Self::Sqlite(transaction),
            View::Postgres(transaction) => Self::Postgres(transaction),
        }
    }
}
