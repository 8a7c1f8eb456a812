//! SQLite: one file, one connection that writes, and a pool that reads.

mod connection;
mod liveness;
mod snapshot;
mod writer;

use std::path::Path;
use std::time::Duration;

pub(crate) use connection::{OwnedRow, WriteConnection};
use liveness::Worker;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{ConnectOptions, Connection as _, SqlitePool};
use writer::Writer;
pub(crate) use writer::{MAX_BATCH_SIZE, Statements};

use crate::database::Backend;
use crate::{Result, Storage, StorageError, migrations};

pub(crate) const MAX_READERS: u32 = 4;
/// How long to wait for another process that is writing to the same file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct SqliteFile {
    pub(crate) readers: SqlitePool,
    pub(crate) writer: Writer,
    pub(crate) worker: Worker,
}

impl Storage {
    /// Opens the SQLite file at `path`, creating or migrating it as needed. The handle is scoped to the default
    /// [`Owner`](antler_protocol::Owner).
    pub async fn open_sqlite(path: &Path) -> Result<Self> {
        let (worker, startup_lock) = Worker::register(path).await?;
        let file = path.to_owned();
        let connection = tokio::task::spawn_blocking(move || WriteConnection::open(&file)).await?;
        let connection = connection.map_err(|error| StorageError::unusable(path.display(), error))?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .busy_timeout(BUSY_TIMEOUT)
            .disable_statement_logging();
        let migrated = migrate(options.clone()).await;
        migrated.map_err(|error| StorageError::unusable(path.display(), migrations::explain(error)))?;
        drop(startup_lock);
        let readers = SqlitePoolOptions::new()
            .max_connections(MAX_READERS)
            .test_before_acquire(false);
        Ok(Self::new(Backend::Sqlite(SqliteFile {
            readers: readers.connect_lazy_with(options.read_only(true)),
            writer: Writer::start(connection).map_err(|error| StorageError::unusable(path.display(), error))?,
            worker,
        })))
    }
}

async fn migrate(options: SqliteConnectOptions) -> Result<(), MigrateError> {
    let mut connection = options.pragma("fullfsync", "on").connect().await?;
    let migrated = migrations::sqlite().run_direct(None, &mut connection, false).await;
    connection.close().await?;
    migrated
}

impl SqliteFile {
    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}
