//! SQLite: one file, one connection that writes, and a pool that reads.

mod liveness;
mod snapshot;
mod writer;

use std::path::Path;
use std::time::Duration;

use liveness::Worker;
use sqlx::sqlite::{SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlitePool};
use writer::Writer;
pub(crate) use writer::{MAX_BATCH_SIZE, Statements};

use crate::database::Backend;
use crate::{Result, Storage, StorageError, migrations};

pub(crate) const MAX_READERS: u32 = 4;
/// How long to wait for another process that is writing to the same file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// After a burst of writes, the write-ahead log is truncated to this size.
const MAX_WAL_BYTES: u32 = 8 << 20;

pub(crate) struct SqliteFile {
    pub(crate) readers: SqlitePool,
    pub(crate) writer: Writer,
    pub(crate) worker: Worker,
}

impl Storage {
    /// Opens the SQLite file at `path`, creating or migrating it as needed. The handle is scoped to the operators.
    pub async fn open_sqlite(path: &Path) -> Result<Self> {
        let (worker, startup_lock) = Worker::register(path).await?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .busy_timeout(BUSY_TIMEOUT)
            .disable_statement_logging();
        let mut writing = options
            .clone()
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // On macOS a plain sync leaves the data in the drive's cache. Other systems ignore this.
            .pragma("fullfsync", "on")
            .pragma("journal_size_limit", MAX_WAL_BYTES.to_string());
        // Set `auto_vacuum` only on a new file. The setting is stored, and setting it again would write even to a
        // database that we then reject as too new.
        if !tokio::fs::metadata(path).await.is_ok_and(|file| file.len() > 0) {
            writing = writing.auto_vacuum(SqliteAutoVacuum::Full);
        }
        let mut connection = writing
            .connect()
            .await
            .map_err(|error| StorageError::unusable(path.display(), error))?;
        let migrated = migrations::sqlite().run_direct(None, &mut connection, false).await;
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

impl SqliteFile {
    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}
