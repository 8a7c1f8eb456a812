//! The pool of connections that read. Their statements run on Tokio's blocking threads.

use std::mem;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::Stream;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{OwnedRow, SqliteConnection};
use crate::sql::Argument;
use crate::{Result, StorageError};

pub(crate) const MAX_READERS: u32 = 4;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(30);
/// Rows are passed to the async task in batches of about this size, so that it is not woken for each row.
const BATCH_BYTES: usize = 32 << 10;

pub(crate) struct ReaderPool {
    location: PathBuf,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<SqliteConnection>>,
}

/// A connection from the pool. It goes back to the pool when all clones are dropped and no statement is running.
#[derive(Clone)]
pub(crate) struct Reader(Arc<Mutex<PooledConnection>>);

struct PooledConnection {
    /// `None` until the first statement, which opens a connection if the pool has no idle one.
    connection: Option<SqliteConnection>,
    pool: Arc<ReaderPool>,
    _permit: OwnedSemaphorePermit,
}

impl ReaderPool {
    /// `location` is a path or a `file:` URI. Connections are opened when they are first needed.
    pub(crate) fn new(location: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            location,
            permits: Arc::new(Semaphore::new(MAX_READERS as usize)),
            idle: Mutex::default(),
        })
    }

    pub(crate) async fn acquire(self: &Arc<Self>) -> Result<Reader> {
        let permit = timeout(ACQUIRE_TIMEOUT, self.permits.clone().acquire_owned())
            .await
            .map_err(|_| sqlx::Error::PoolTimedOut)?
            .map_err(|_| StorageError::Closed)?;
        Ok(Reader(Arc::new(Mutex::new(PooledConnection {
            connection: None,
            pool: self.clone(),
            _permit: permit,
        }))))
    }

    /// Waits for all readers to be dropped, and closes their connections. Later calls to [`Self::acquire`] fail.
    pub(crate) async fn close(&self) {
        let _all_permits = self.permits.acquire_many(MAX_READERS).await;
        self.permits.close();
        let connections = mem::take(&mut *self.idle.lock());
        if let Err(error) = spawn_blocking(|| drop(connections)).await {
            tracing::warn!(%error, "the database did not close cleanly");
        }
    }
}

impl Reader {
    /// Runs a statement, and streams its rows. Dropping the stream stops the statement at the end of its current batch.
    pub(crate) fn fetch(
        self,
        text: impl AsRef<str> + Send + 'static,
        arguments: Vec<Argument>,
    ) -> impl Stream<Item = Result<OwnedRow>> {
        async_stream::try_stream! {
            let (sender, mut full_batches) = mpsc::channel(1);
            let last_batch = spawn_blocking(move || self.read_batches(text.as_ref(), &arguments, &sender));
            while let Some(batch) = full_batches.recv().await {
                for row in batch {
                    yield row;
                }
            }
            for row in last_batch.await?? {
                yield row;
            }
        }
    }

    /// Sends each full batch of rows to `full_batches`, and returns the remaining rows. This blocks.
    fn read_batches(
        self,
        text: &str,
        arguments: &[Argument],
        full_batches: &mpsc::Sender<Vec<OwnedRow>>,
    ) -> Result<Vec<OwnedRow>> {
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        self.0.lock().connection()?.for_each_row(text, arguments, |row| {
            batch_bytes += row.size();
            batch.push(row);
            if batch_bytes >= BATCH_BYTES {
                batch_bytes = 0;
                if full_batches.blocking_send(mem::take(&mut batch)).is_err() {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(batch)
    }
}

impl PooledConnection {
    /// This blocks if it has to open the file.
    fn connection(&mut self) -> Result<&mut SqliteConnection> {
        let connection = match self.connection.take().or_else(|| self.pool.idle.lock().pop()) {
            Some(connection) => connection,
            None => SqliteConnection::open_read_only(&self.pool.location)?,
        };
        Ok(self.connection.insert(connection))
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else {
            return;
        };
        // An abandoned transaction would show old data to the connection's next user. Its rollback only releases a read
        // lock, so it does not block.
        if connection.is_in_transaction()
            && let Err(error) = connection.execute("ROLLBACK", &[])
        {
            tracing::warn!(%error, "a read transaction could not be ended, so its connection is closed");
            return;
        }
        self.pool.idle.lock().push(connection);
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, TryStreamExt};
    use tempfile::TempDir;

    use super::*;

    const ENDLESS_NUMBERS: &str =
        "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers) SELECT n FROM numbers";

    fn database() -> (TempDir, SqliteConnection, Arc<ReaderPool>) {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("notes.db");
        let mut writer = SqliteConnection::open_for_writing(&path).unwrap();
        writer.execute("CREATE TABLE notes (n INTEGER)", &[]).unwrap();
        (folder, writer, ReaderPool::new(path))
    }

    fn numbers(reader: Reader, text: &str) -> impl Stream<Item = Result<i64>> {
        reader
            .fetch(text.to_owned(), Vec::new())
            .map_ok(|row| row.value("n").unwrap().as_i64().unwrap())
    }

    async fn all_numbers(reader: Reader, text: &str) -> Result<Vec<i64>> {
        numbers(reader, text).try_collect().await
    }

    #[tokio::test]
    async fn the_rows_of_many_batches_arrive_in_order() {
        let (_folder, _writer, pool) = database();

        let found = all_numbers(pool.acquire().await.unwrap(), &format!("{ENDLESS_NUMBERS} LIMIT 10000")).await;

        assert_eq!(found.unwrap(), Vec::from_iter(0..10_000));
    }

    #[tokio::test]
    async fn an_error_after_the_first_batch_fails_the_stream() {
        let (_folder, _writer, pool) = database();
        let fails_late = format!("SELECT iif(n < 5000, n, json('not JSON')) AS n FROM ({ENDLESS_NUMBERS})");

        let found = all_numbers(pool.acquire().await.unwrap(), &fails_late).await;

        assert!(found.unwrap_err().to_string().contains("malformed JSON"));
    }

    #[tokio::test]
    async fn dropping_a_stream_stops_its_statement_and_frees_its_connection() {
        let (_folder, _writer, pool) = database();

        for _ in 0..=MAX_READERS {
            let first = numbers(pool.acquire().await.unwrap(), ENDLESS_NUMBERS).take(1);
            assert_eq!(first.try_collect::<Vec<_>>().await.unwrap(), [0]);
        }

        pool.close().await;
        assert!(matches!(pool.acquire().await, Err(StorageError::Closed)));
    }

    #[tokio::test]
    async fn an_abandoned_transaction_does_not_hide_later_writes() {
        let (_folder, mut writer, pool) = database();
        let count = "SELECT count(*) AS n FROM notes";
        let abandoned = pool.acquire().await.unwrap();
        all_numbers(abandoned.clone(), "BEGIN").await.unwrap();
        assert_eq!(all_numbers(abandoned.clone(), count).await.unwrap(), [0]);

        writer.execute("INSERT INTO notes VALUES (1)", &[]).unwrap();

        assert_eq!(all_numbers(abandoned, count).await.unwrap(), [0]);
        assert_eq!(all_numbers(pool.acquire().await.unwrap(), count).await.unwrap(), [1]);
    }
}
