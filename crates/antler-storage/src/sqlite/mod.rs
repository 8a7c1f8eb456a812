//! SQLite: one file, one connection that writes, and a pool that reads.

mod connection;
mod liveness;
mod readers;
mod snapshot;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use connection::{OwnedRow, SqliteConnection};
use liveness::Worker;
pub(crate) use readers::{MAX_READERS, Reader, ReaderPool};
use sqlx::migrate::{Migrate, MigrateError};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection as _};
use writer::Writer;
pub(crate) use writer::{MAX_BATCH_SIZE, Statements};

use crate::database::Backend;
use crate::{Result, Storage, StorageError, migrations};

/// How long to wait for another process that is writing to the same file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct SqliteFile {
    pub(crate) readers: Arc<ReaderPool>,
    pub(crate) writer: Writer,
    pub(crate) worker: Worker,
}

impl Storage {
    /// Opens the SQLite file at `path`, creating or migrating it as needed. The handle is scoped to the default
    /// [`Owner`](antler_protocol::Owner).
    pub async fn open_sqlite(path: &Path) -> Result<Self> {
        let (worker, startup_lock) = Worker::register(path).await?;
        let file = path.to_owned();
        let connection = tokio::task::spawn_blocking(move || SqliteConnection::open_for_writing(&file)).await?;
        let connection = connection.map_err(|error| StorageError::unusable(path.display(), error))?;
        let migrated = migrate(path).await;
        migrated.map_err(|error| StorageError::unusable(path.display(), migrations::explain(error)))?;
        drop(startup_lock);
        Ok(Self::new(Backend::Sqlite(SqliteFile {
            readers: ReaderPool::new(path.to_owned()),
            writer: Writer::start(connection).map_err(|error| StorageError::unusable(path.display(), error))?,
            worker,
        })))
    }
}

async fn migrate(path: &Path) -> Result<(), MigrateError> {
    let mut connection = SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(BUSY_TIMEOUT)
        .pragma("fullfsync", "on")
        .disable_statement_logging()
        .connect()
        .await?;
    let migrated = apply_migrations(&mut connection).await;
    connection.close().await?;
    migrated
}

/// The migrations share one transaction, so a failed upgrade leaves a file that the earlier release can still open.
async fn apply_migrations(connection: &mut sqlx::SqliteConnection) -> Result<(), MigrateError> {
    let migrator = migrations::sqlite();
    connection.ensure_migrations_table(&migrator.table_name).await?;
    let applied = connection.list_applied_migrations(&migrator.table_name).await?;
    // An upgrade takes the write lock first, because SQLite does not wait for that lock once a transaction has read.
    let is_outdated = applied.len() < migrator.iter().len();
    let begin = if is_outdated { "BEGIN IMMEDIATE" } else { "BEGIN" };
    let mut transaction = connection.begin_with(begin).await?;
    migrator.run_direct(None, &mut *transaction, false).await?;
    Ok(transaction.commit().await?)
}

impl SqliteFile {
    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}
