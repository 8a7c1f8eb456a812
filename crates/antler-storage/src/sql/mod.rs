//! Statements that are written once and run on either database.
//!
//! sqlx's own `Any` driver is not used, because it does not support UUIDs and would copy every row.
//!
//! The futures here are trait objects. Otherwise sqlx's deeply nested futures would become part of every caller's type,
//! and the compiler would check them for `Send` again in each HTTP handler, which slows the build.

mod argument;
mod row;
mod statement;

use std::borrow::Cow;
use std::sync::Arc;

use antler_protocol::json;
pub(crate) use argument::Argument;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
pub(crate) use row::Row;
use serde::Serialize;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, PgConnection, Postgres};
pub(crate) use statement::{Statement, statement};

use crate::Result;
use crate::postgres::Node;
use crate::share::Share;
use crate::sqlite::{Reader, ReaderPool, SqliteConnection};

/// A statement with its arguments `$1`, `$2` and so on. User input is always bound as an argument, never put in the
/// text.
#[derive(Clone)]
pub(crate) struct Sql {
    sqlite: Cow<'static, str>,
    postgres: Cow<'static, str>,
    arguments: Vec<Argument>,
}

/// Where a statement runs.
pub(crate) enum Target<'a> {
    SqlitePool(&'a Arc<ReaderPool>, &'a Share),
    SqliteReader(&'a mut Reader),
    SqliteWriter(&'a mut SqliteConnection),
    PostgresPool(&'a Node, &'a Share),
    Postgres(&'a mut PgConnection),
}

impl Sql {
    pub(crate) fn new(text: impl Into<Cow<'static, str>>) -> Self {
        let text = text.into();
        Self {
            sqlite: text.clone(),
            postgres: text,
            arguments: Vec::new(),
        }
    }

    /// Binds the value of the next parameter.
    pub(crate) fn bind(mut self, value: impl Into<Argument>) -> Self {
        self.arguments.push(value.into());
        self
    }

    pub(crate) fn push(self, text: &str) -> Self {
        self.push_per_backend(text, text)
    }

    /// Appends text that differs between the two databases.
    pub(crate) fn push_per_backend(mut self, sqlite: &str, postgres: &str) -> Self {
        self.sqlite.to_mut().push_str(sqlite);
        self.postgres.to_mut().push_str(postgres);
        self
    }

    /// Appends a new parameter.
    pub(crate) fn push_bind(self, value: impl Into<Argument>) -> Self {
        let parameter = format!("${}", self.arguments.len() + 1);
        self.push(&parameter).bind(value)
    }

    /// Appends an `IN` condition: the column before it must equal one of `values`.
    pub(crate) fn push_in<T>(self, values: Vec<T>) -> Self
    where
        Vec<T>: Into<Argument>,
    {
        let values = values.into();
        // SQLite receives the list as JSON, in which a UUID is text, but its columns hold UUIDs as bytes.
        let element = if matches!(values, Argument::Ids(_)) {
            "unhex(value, '-')"
        } else {
            "value"
        };
        let list = self.push_per_backend(&format!(" IN (SELECT {element} FROM json_each("), " = ANY(");
        list.push_bind(values).push_per_backend("))", ")")
    }

    /// Appends `VALUES`, with a parameter for each cell.
    pub(crate) fn push_rows(mut self, rows: impl IntoIterator<Item = impl IntoIterator<Item = Argument>>) -> Self {
        for (index, row) in rows.into_iter().enumerate() {
            self = self.push(if index == 0 { " VALUES (" } else { ", (" });
            for (index, cell) in row.into_iter().enumerate() {
                self = self.push(if index == 0 { "" } else { ", " }).push_bind(cell);
            }
            self = self.push(")");
        }
        self
    }

    /// Locks the selected rows until the commit. SQLite needs no lock, because it has only one writer.
    pub(crate) fn for_update(mut self) -> Self {
        self.postgres.to_mut().push_str(" FOR NO KEY UPDATE");
        self
    }

    /// Runs the statement, and returns how many rows it changed.
    pub(crate) fn execute<'a>(self, target: impl Into<Target<'a>>) -> BoxFuture<'a, Result<u64>> {
        self.execute_on(target.into())
    }

    pub(crate) fn optional<'a>(self, target: impl Into<Target<'a>>) -> BoxFuture<'a, Result<Option<Row>>> {
        self.optional_on(target.into())
    }

    pub(crate) async fn one(self, target: impl Into<Target<'_>>) -> Result<Row> {
        Ok(self.optional(target).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    pub(crate) async fn all<T>(self, target: impl Into<Target<'_>>, read: impl Fn(Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows(target).map(|row| read(row?)).try_collect().await
    }

    pub(crate) fn rows<'a>(self, target: impl Into<Target<'a>>) -> BoxStream<'a, Result<Row>> {
        self.rows_on(target.into())
    }

    fn execute_on(self, target: Target<'_>) -> BoxFuture<'_, Result<u64>> {
        match target {
            Target::SqliteWriter(writer) => Box::pin(async move { Ok(writer.execute(&self.sqlite, &self.arguments)?) }),
            read_only @ (Target::SqlitePool(..) | Target::SqliteReader(_)) => {
                Box::pin(self.all(read_only, |_| Ok(())).map_ok(|_| 0))
            }
            Target::PostgresPool(node, share) => Box::pin(async move {
                let _permit = share.acquire().await;
                let pool = node.pool()?;
                let result = pool
                    .unless_broken(self.for_postgres().execute(&pool.connections))
                    .await?;
                Ok(result.rows_affected())
            }),
            Target::Postgres(connection) => {
                Box::pin(async move { Ok(self.for_postgres().execute(connection).await?.rows_affected()) })
            }
        }
    }

    fn optional_on(self, target: Target<'_>) -> BoxFuture<'_, Result<Option<Row>>> {
        match target {
            Target::SqliteWriter(writer) => Box::pin(async move {
                let rows = writer.query(&self.sqlite, &self.arguments)?;
                Ok(rows.into_iter().next().map(Row::Sqlite))
            }),
            read_only @ (Target::SqlitePool(..) | Target::SqliteReader(_)) => {
                Box::pin(async move { self.rows_on(read_only).try_next().await })
            }
            Target::PostgresPool(node, share) => Box::pin(async move {
                let _permit = share.acquire().await;
                let pool = node.pool()?;
                let row = pool
                    .unless_broken(self.for_postgres().fetch_optional(&pool.connections))
                    .await?;
                Ok(row.map(Row::Postgres))
            }),
            Target::Postgres(connection) => Box::pin(async move {
                let row = self.for_postgres().fetch_optional(connection).await?;
                Ok(row.map(Row::Postgres))
            }),
        }
    }

    fn rows_on(self, target: Target<'_>) -> BoxStream<'_, Result<Row>> {
        Box::pin(async_stream::try_stream! {
            let _permit = match &target {
                Target::SqlitePool(_, share) | Target::PostgresPool(_, share) => share.acquire().await,
                Target::SqliteReader(_) | Target::SqliteWriter(_) | Target::Postgres(_) => None,
            };
            let mut rows = match target {
                Target::SqliteWriter(writer) => {
                    let rows = writer.query(&self.sqlite, &self.arguments)?;
                    stream::iter(rows).map(|row| Ok(Row::Sqlite(row))).boxed()
                }
                Target::SqlitePool(pool, _) => self.rows_from_reader(pool.acquire().await?),
                Target::SqliteReader(reader) => self.rows_from_reader(reader.clone()),
                Target::PostgresPool(node, _) => {
                    node.pool()?.fetch(self.for_postgres()).map_ok(Row::Postgres).err_into().boxed()
                }
                Target::Postgres(connection) => {
                    self.for_postgres().fetch(connection).map_ok(Row::Postgres).err_into().boxed()
                }
            };
            while let Some(row) = rows.try_next().await? {
                yield row;
            }
        })
    }

    fn rows_from_reader(self, reader: Reader) -> BoxStream<'static, Result<Row>> {
        reader.fetch(self.sqlite, self.arguments).map_ok(Row::Sqlite).boxed()
    }

    pub(crate) fn for_postgres(self) -> Query<'static, Postgres, PgArguments> {
        self.arguments
            .into_iter()
            .fold(sqlx::query(AssertSqlSafe(self.postgres)), argument::bind_for_postgres)
    }
}

/// Returns the serialised name of an enum's variant, which is also its name in the API.
pub(crate) fn variant_name(variant: &impl Serialize) -> String {
    json::to_text(variant).trim_matches('"').to_owned()
}
