//! Statements that are written once and run on either database.
//!
//! sqlx's own `Any` driver is not used, because it does not support UUIDs and would copy every row.

mod argument;
mod row;
mod statement;

use std::borrow::Cow;

use antler_protocol::json;
pub(crate) use argument::Argument;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
pub(crate) use row::Row;
use serde::Serialize;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{AssertSqlSafe, PgConnection, Postgres, Sqlite, SqliteConnection, SqlitePool};
pub(crate) use statement::{Statement, statement};

use crate::Result;
use crate::postgres::Node;
use crate::share::Share;
use crate::sqlite::WriteConnection;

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
    SqlitePool(&'a SqlitePool, &'a Share),
    Sqlite(&'a mut SqliteConnection),
    SqliteWriter(&'a mut WriteConnection),
    PostgresPool(&'a Node, &'a Share),
    Postgres(&'a mut PgConnection),
}

/// Evaluates `$body` for the database of `$target`, with its query, its executor and its [`Row`] constructor in scope.
/// SQLite's writer does not use sqlx, so `$write` is evaluated for it instead.
macro_rules! dispatch {
    ($sql:expr, $target:expr, |$query:ident, $executor:ident, $row:pat_param| $body:expr, |$writer:ident| $write:expr) => {
        match $target {
            Target::SqliteWriter($writer) => $write,
            Target::SqlitePool($executor, share) => {
                let _permit = share.acquire().await;
                let ($query, $row) = ($sql.for_sqlite(), Row::Sqlite);
                $body
            }
            Target::Sqlite($executor) => {
                let ($query, $row) = ($sql.for_sqlite(), Row::Sqlite);
                $body
            }
            Target::PostgresPool(node, share) => {
                let _permit = share.acquire().await;
                let pool = node.pool()?;
                let ($query, $executor, $row) = ($sql.for_postgres(), &pool.connections, Row::Postgres);
                Box::pin(pool.unless_broken(async { $body })).await
            }
            Target::Postgres($executor) => {
                let ($query, $row) = ($sql.for_postgres(), Row::Postgres);
                $body
            }
        }
    };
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
    pub(crate) async fn execute(self, target: impl Into<Target<'_>>) -> Result<u64> {
        dispatch!(
            self,
            target.into(),
            |query, executor, _| Ok(query.execute(executor).await?.rows_affected()),
            |writer| Ok(writer.execute(&self.sqlite, &self.arguments)?)
        )
    }

    pub(crate) async fn optional(self, target: impl Into<Target<'_>>) -> Result<Option<Row>> {
        dispatch!(
            self,
            target.into(),
            |query, executor, row| Ok(query.fetch_optional(executor).await?.map(row)),
            |writer| self.rows_from_writer(writer)?.next().transpose()
        )
    }

    pub(crate) async fn one(self, target: impl Into<Target<'_>>) -> Result<Row> {
        Ok(self.optional(target).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    pub(crate) async fn all<T>(self, target: impl Into<Target<'_>>, read: impl Fn(Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows(target).map(|row| read(row?)).try_collect().await
    }

    pub(crate) fn rows<'a>(self, target: impl Into<Target<'a>>) -> BoxStream<'a, Result<Row>> {
        let target = target.into();
        Box::pin(async_stream::stream! {
            let _permit = match &target {
                Target::SqlitePool(_, share) | Target::PostgresPool(_, share) => share.acquire().await,
                Target::Sqlite(_) | Target::SqliteWriter(_) | Target::Postgres(_) => None,
            };
            let mut rows = match target {
                Target::SqliteWriter(writer) => {
                    for row in self.rows_from_writer(writer)? {
                        yield row;
                    }
                    return;
                }
                Target::SqlitePool(pool, _) => self.for_sqlite().fetch(pool).map_ok(Row::Sqlite).left_stream(),
                Target::Sqlite(connection) => self.for_sqlite().fetch(connection).map_ok(Row::Sqlite).left_stream(),
                Target::PostgresPool(node, _) => node.pool()?.fetch(self.for_postgres()).boxed().map_ok(Row::Postgres).right_stream(),
                Target::Postgres(connection) => self.for_postgres().fetch(connection).map_ok(Row::Postgres).right_stream(),
            };
            while let Some(row) = rows.try_next().await? {
                yield Ok(row);
            }
        })
    }

    fn rows_from_writer(self, writer: &mut WriteConnection) -> Result<impl Iterator<Item = Result<Row>> + use<>> {
        let rows = writer.query(&self.sqlite, &self.arguments)?;
        Ok(rows.into_iter().map(|row| Ok(Row::SqliteWriter(row))))
    }

    fn for_sqlite(self) -> Query<'static, Sqlite, SqliteArguments> {
        self.arguments
            .into_iter()
            .fold(sqlx::query(AssertSqlSafe(self.sqlite)), argument::bind_for_sqlite)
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
