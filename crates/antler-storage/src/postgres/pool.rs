//! The connection pool, which is replaced after every outage.
//!
//! A server that vanishes, as in a failover, does not close its connections, so a statement could wait forever. When
//! the node's heartbeat fails, all statements in flight are therefore aborted, and a new pool is created once the
//! heartbeat succeeds again.

use std::io;

use futures::{FutureExt, Stream, TryStreamExt};
use sqlx::postgres::{PgArguments, PgPoolOptions, PgRow};
use sqlx::query::Query;
use sqlx::{PgPool, Postgres};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Address, setup};

/// A small pool is enough: a transaction takes a millisecond or two, and a run holds no connection while it waits for a
/// model or a tool.
pub(crate) const MAX_CONNECTIONS: u32 = 8;

#[derive(Clone)]
pub(crate) struct Pool {
    pub(crate) connections: PgPool,
    pub(super) created_at: Instant,
    pub(super) broken: CancellationToken,
}

impl Pool {
    pub(super) fn new(address: &Address) -> Self {
        let connections = PgPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .after_connect(|connection, _| setup::configure(connection).boxed())
            // The heartbeat already detects broken connections.
            .test_before_acquire(false)
            .connect_lazy_with(address.0.clone());
        Self {
            connections,
            created_at: Instant::now(),
            broken: CancellationToken::new(),
        }
    }

    /// Runs `work`, but fails with a connection error as soon as the heartbeat fails.
    pub(crate) async fn unless_broken<T, E>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E>
    where
        E: From<sqlx::Error>,
    {
        let aborted = || sqlx::Error::Io(io::ErrorKind::ConnectionAborted.into());
        self.broken
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(aborted().into()))
    }

    pub(crate) fn fetch(self, query: Query<'static, Postgres, PgArguments>) -> impl Stream<Item = sqlx::Result<PgRow>> {
        async_stream::try_stream! {
            let mut rows = query.fetch(&self.connections);
            while let Some(row) = self.unless_broken(rows.try_next()).await? {
                yield row;
            }
        }
    }
}
