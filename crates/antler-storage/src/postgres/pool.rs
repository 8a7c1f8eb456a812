//! The connections of one unbroken stretch of contact with the database.
//!
//! A server that vanishes, as in a failover, closes nothing, so a statement could wait on it for ever. When the node's
//! heartbeat fails, all that is under way is therefore given up, and the next link starts with new connections.

use std::io;

use futures::{FutureExt, Stream, TryStreamExt};
use sqlx::postgres::{PgArguments, PgPoolOptions, PgRow};
use sqlx::query::Query;
use sqlx::{PgPool, Postgres};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Address, setup};

/// A transaction holds one for a millisecond or two, and a run holds none while it waits for a model or a tool.
const CONNECTIONS: u32 = 8;

#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) pool: PgPool,
    pub(super) since: Instant,
    pub(super) broken: CancellationToken,
}

impl Link {
    pub(super) fn new(address: &Address) -> Self {
        let pool = PgPoolOptions::new()
            .max_connections(CONNECTIONS)
            .after_connect(|connection, _| setup::configure(connection).boxed())
            // The heartbeat vouches for them.
            .test_before_acquire(false)
            .connect_lazy_with(address.0.clone());
        Self { pool, since: Instant::now(), broken: CancellationToken::new() }
    }

    pub(crate) async fn unless_broken<T, E>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E>
    where
        E: From<sqlx::Error>,
    {
        let aborted = || sqlx::Error::Io(io::ErrorKind::ConnectionAborted.into());
        self.broken.run_until_cancelled(work).await.unwrap_or_else(|| Err(aborted().into()))
    }

    pub(crate) fn fetch(self, query: Query<'static, Postgres, PgArguments>) -> impl Stream<Item = sqlx::Result<PgRow>> {
        async_stream::try_stream! {
            let mut rows = query.fetch(&self.pool);
            while let Some(row) = self.unless_broken(rows.try_next()).await? {
                yield row;
            }
        }
    }
}
