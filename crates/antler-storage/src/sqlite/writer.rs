//! The only connection that writes. It does group commit: all queued operations share one transaction and one fsync.

use std::{io, thread};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::SqliteConnection;
use crate::database::{Connection, report_panic};
use crate::sql::Sql;
use crate::{Result, StorageError};

/// When this many operations are queued, callers wait.
const QUEUE_CAPACITY: usize = 1024;
/// The limit on a transaction's operations, which bounds how long the first of them waits for the commit.
pub(crate) const MAX_BATCH_SIZE: usize = 128;

/// How many statements an operation runs. A single statement is atomic without `BEGIN` and `COMMIT`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Statements {
    One,
    Several,
}

#[derive(Clone)]
pub(crate) struct Writer {
    queue: mpsc::Sender<Box<dyn Operation>>,
    closing: CancellationToken,
    task: TaskTracker,
    /// Cancelled if the writer's thread panics.
    pub(crate) failed: CancellationToken,
}

impl Writer {
    /// Starts the writer on its own thread, because its connection blocks.
    pub(crate) fn start(connection: SqliteConnection) -> io::Result<Self> {
        let (queue, waiting) = mpsc::channel(QUEUE_CAPACITY);
        let closing = CancellationToken::new();
        let task = TaskTracker::new();
        let failed = CancellationToken::new();
        let serve_loop = serve(Connection::Sqlite(connection), waiting, closing.clone());
        let serve_loop = task.track_future(report_panic(serve_loop, failed.clone()));
        thread::Builder::new()
            .name("sqlite-writer".into())
            .spawn(|| futures::executor::block_on(serve_loop))?;
        task.close();
        Ok(Self {
            queue,
            closing,
            task,
            failed,
        })
    }

    pub(crate) async fn submit<T, F>(&self, statements: Statements, body: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let operation = Submitted {
            statements,
            body: Some(body),
            outcome: Err(StorageError::Closed),
            reply,
        };
        self.queue
            .send(Box::new(operation))
            .await
            .map_err(|_| StorageError::Closed)?;
        answer.await.map_err(|_| StorageError::Closed)?
    }

    pub(crate) async fn close(&self) {
        self.closing.cancel();
        self.task.wait().await;
    }
}

async fn serve(
    mut connection: Connection,
    mut waiting: mpsc::Receiver<Box<dyn Operation>>,
    closing: CancellationToken,
) {
    let mut batch = Vec::new();
    loop {
        let received = closing
            .run_until_cancelled(waiting.recv_many(&mut batch, MAX_BATCH_SIZE))
            .await;
        match received {
            // Every sender has been dropped.
            Some(0) => break,
            Some(_) => {}
            // The writer is closing. It accepts no new operations, but commits those that are queued.
            None => {
                waiting.close();
                if waiting.recv_many(&mut batch, QUEUE_CAPACITY).await == 0 {
                    break;
                }
            }
        }
        let committed = commit(&mut connection, &mut batch).await;
        if let Err(error @ StorageError::Unavailable(_)) = &committed {
            tracing::warn!(%error, "write requests are refused, and runs are paused");
        }
        for operation in batch.drain(..) {
            operation.answer(&committed);
        }
    }
    if let Connection::Sqlite(connection) = connection
        && let Err(error) = connection.close()
    {
        tracing::warn!(%error, "the database did not close cleanly");
    }
}

async fn commit(connection: &mut Connection, batch: &mut [Box<dyn Operation>]) -> Result<()> {
    if let [only] = batch
        && only.statements() == Statements::One
    {
        return only.run(connection).await;
    }
    // The transaction is managed by hand because SQLite rolls back by itself on some errors, such as a full disk.
    Sql::new("BEGIN IMMEDIATE").execute(&mut *connection).await?;
    let outcome = async {
        match batch {
            [only] => only.run(connection).await?,
            several => run_isolated(connection, several).await?,
        }
        Sql::new("COMMIT").execute(&mut *connection).await?;
        Ok(())
    }
    .await;
    if outcome.is_err()
        && let Err(error) = Sql::new("ROLLBACK").execute(connection).await
    {
        tracing::debug!(%error, "the failed transaction was already rolled back");
    }
    outcome
}

/// Runs each operation under a savepoint, so that a failed statement undoes only its own operation.
async fn run_isolated(connection: &mut Connection, batch: &mut [Box<dyn Operation>]) -> Result<()> {
    for operation in batch {
        Sql::new("SAVEPOINT operation").execute(&mut *connection).await?;
        if let Err(error) = operation.run(connection).await {
            // The savepoint is gone if SQLite has rolled back the whole transaction, and then every operation in the
            // batch fails.
            Sql::new("ROLLBACK TO operation")
                .execute(&mut *connection)
                .await
                .map_err(|_| error)?;
        }
        Sql::new("RELEASE operation").execute(&mut *connection).await?;
    }
    Ok(())
}

trait Operation: Send {
    fn statements(&self) -> Statements;

    /// Runs the operation. Fails only on a database error, after which the operation's writes must be rolled back. The
    /// result is kept for [`Self::answer`].
    fn run<'a>(&'a mut self, connection: &'a mut Connection) -> BoxFuture<'a, Result<()>>;

    /// Sends the caller the transaction's error if the commit failed, and otherwise the operation's own result.
    fn answer(self: Box<Self>, committed: &Result<()>);
}

struct Submitted<T, F> {
    statements: Statements,
    body: Option<F>,
    outcome: Result<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T, F> Operation for Submitted<T, F>
where
    T: Send,
    F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>> + Send,
{
    fn statements(&self) -> Statements {
        self.statements
    }

    fn run<'a>(&'a mut self, connection: &'a mut Connection) -> BoxFuture<'a, Result<()>> {
        async move {
            if let Some(body) = self.body.take() {
                self.outcome = body(connection).await;
            }
            match &self.outcome {
                Err(failure) if failure.aborts_transaction() => Err(failure.clone()),
                _ => Ok(()),
            }
        }
        .boxed()
    }

    fn answer(self: Box<Self>, committed: &Result<()>) {
        // The caller may have stopped waiting, which does not undo the write.
        let _ = self.reply.send(committed.clone().and(self.outcome));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn writer() -> Writer {
        let writer = Writer::start(SqliteConnection::open_for_writing(":memory:".as_ref()).unwrap()).unwrap();
        run(&writer, &["CREATE TABLE notes (id INTEGER PRIMARY KEY)"])
            .await
            .unwrap();
        writer
    }

    async fn run(writer: &Writer, statements: &'static [&str]) -> Result<()> {
        let operation = async move |db: &mut Connection| {
            for statement in statements {
                Sql::new(*statement).execute(&mut *db).await?;
            }
            Ok(())
        };
        writer
            .submit(Statements::Several, move |db| {
                async move { operation(db).await }.boxed()
            })
            .await
    }

    #[tokio::test]
    async fn a_failed_statement_undoes_only_its_own_operation() {
        let writer = writer().await;
        // The first operation blocks the writer until the others are queued, so that they share one commit.
        let (release, released) = oneshot::channel();
        let (_, before, failed, after, _) = futures::join!(
            writer.submit(Statements::Several, |_| released.map(Ok).boxed()),
            run(&writer, &["INSERT INTO notes VALUES (1)"]),
            run(
                &writer,
                &["INSERT INTO notes VALUES (2)", "INSERT INTO notes VALUES (1)"]
            ),
            run(&writer, &["INSERT INTO notes VALUES (3)"]),
            async { release.send(()) },
        );

        assert!(before.is_ok() && failed.is_err() && after.is_ok());
        let select = Sql::new("SELECT id FROM notes ORDER BY id");
        let ids = writer
            .submit(Statements::One, |db| select.all(db, |row| row.get::<i64>("id")).boxed())
            .await;
        assert_eq!(ids.unwrap(), [1, 3]);
    }

    #[tokio::test]
    async fn a_panic_of_the_writer_is_reported() {
        let writer = writer().await;

        let outcome: Result<()> = writer.submit(Statements::One, |_| panic!("a bug")).await;

        assert!(outcome.is_err());
        writer.failed.cancelled().await;
    }
}
