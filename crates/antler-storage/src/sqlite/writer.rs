//! The only connection that writes. It does group commit: all queued operations share one transaction and one sync.

use std::{io, thread};

use futures::FutureExt;
use futures::future::BoxFuture;
use sqlx::{Connection as _, SqliteConnection};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::database::Connection;
use crate::sql::Sql;
use crate::{Result, StorageError};

/// When this many operations are queued, callers wait.
const QUEUE_CAPACITY: usize = 1024;
/// The limit on a transaction's operations, which bounds how long the first of them waits for the commit.
const MAX_BATCH_SIZE: usize = 128;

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
}

impl Writer {
    /// Starts the writer on its own thread. As a Tokio task it would be scheduled behind all runs after each statement,
    /// while it holds the database's write lock.
    pub(crate) fn start(connection: SqliteConnection) -> io::Result<Self> {
        let (queue, waiting) = mpsc::channel(QUEUE_CAPACITY);
        let closing = CancellationToken::new();
        let task = TaskTracker::new();
        let serving = task.track_future(serve(Connection::Sqlite(connection), waiting, closing.clone()));
        thread::Builder::new().name("sqlite-writer".into()).spawn(|| futures::executor::block_on(serving))?;
        task.close();
        Ok(Self { queue, closing, task })
    }

    pub(crate) async fn submit<T, F>(&self, statements: Statements, body: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let operation = Submitted { statements, body: Some(body), outcome: Err(StorageError::Closed), reply };
        self.queue.send(Box::new(operation)).await.map_err(|_| StorageError::Closed)?;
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
        match closing.run_until_cancelled(waiting.recv_many(&mut batch, MAX_BATCH_SIZE)).await {
            Some(0) => break,
            Some(_) => {}
            None => {
                waiting.close();
                if waiting.recv_many(&mut batch, QUEUE_CAPACITY).await == 0 {
                    break;
                }
            }
        }
        let committed = commit(&mut connection, &mut batch).await;
        for operation in batch.drain(..) {
            operation.answer(&committed);
        }
    }
    if let Connection::Sqlite(connection) = connection
        && let Err(error) = connection.close().await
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
    // The transaction is managed by hand because SQLite rolls back by itself on some errors, such as a full disk. A
    // sqlx `Transaction` would then track a transaction that no longer exists.
    Sql::new("BEGIN IMMEDIATE").execute(&mut *connection).await?;
    let outcome = async {
        for operation in batch {
            operation.run(connection).await?;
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

trait Operation: Send {
    fn statements(&self) -> Statements;

    /// Fails only on a database error, which aborts the whole transaction. Any other result is kept for
    /// [`Self::answer`].
    fn run<'a>(&'a mut self, connection: &'a mut Connection) -> BoxFuture<'a, Result<()>>;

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
