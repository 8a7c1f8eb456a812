//! Reads the database of DeerFlow's August 2026 version, on SQLite or PostgreSQL, for `antler import`. It never writes.

mod checkpoints;
mod msgpack;

use std::path::Path;

use antler_protocol::{JsonObject, Timestamp};
pub use checkpoints::DeerFlowCheckpoint;
use serde_json::Value;
use sqlx::PgConnection;
use url::Url;

use crate::postgres::Address;
use crate::sql::{Row, Sql, Target};
use crate::sqlite::{Reader, ReaderPool};
use crate::{Result, StorageError};

pub struct DeerFlowDatabase(DeerFlowConnection);

enum DeerFlowConnection {
    Sqlite(Reader),
    Postgres(PgConnection),
}

pub struct DeerFlowUser {
    pub id: String,
    pub email: String,
    pub password_hash: Option<String>,
    pub is_admin: bool,
    pub needs_setup: bool,
    /// The `sub` of a user who signs in through an OpenID provider.
    pub subject: Option<String>,
    pub created_at: Timestamp,
}

pub struct DeerFlowThread {
    /// A UUID, or a name that a client chose.
    pub id: String,
    pub user_id: Option<String>,
    pub title: Option<String>,
    pub metadata: JsonObject,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// A custom agent of an installation with `agent_storage.backend: db`.
pub struct DeerFlowAgent {
    pub user_id: String,
    pub name: String,
    pub config: JsonObject,
    pub soul: String,
}

impl DeerFlowDatabase {
    pub async fn open_sqlite(path: &Path) -> Result<Self> {
        // SQLite keeps the write-ahead log beside the target of a symbolic link.
        let target = tokio::fs::canonicalize(path).await;
        let target = target.map_err(|error| StorageError::unusable(path.display(), error))?;
        let mut uri = Url::from_file_path(&target).expect("a canonical path is absolute");
        // Even a read-only connection would create the log, and leave it behind. If there is no log, no process has the
        // file open and the file is complete, so it is opened as immutable.
        let mut log = target.into_os_string();
        log.push("-wal");
        if matches!(tokio::fs::try_exists(log).await, Ok(false)) {
            uri.set_query(Some("immutable=1"));
        }
        let reader = ReaderPool::new(uri.as_str().into()).acquire().await?;
        match Self(DeerFlowConnection::Sqlite(reader)).with_snapshot("BEGIN").await {
            Err(StorageError::Database(error)) => Err(StorageError::unusable(path.display(), error)),
            opened => opened,
        }
    }

    pub async fn open_postgres(uri: &str) -> Result<Self> {
        let connection = DeerFlowConnection::Postgres(Address::parse(uri)?.connect_without_setup().await?);
        Self(connection)
            .with_snapshot("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            .await
    }

    /// Begins a transaction that lasts as long as the connection, so that all reads see the same data.
    async fn with_snapshot(mut self, begin: &'static str) -> Result<Self> {
        Sql::new(begin).execute(self.target()).await?;
        if !self.has_table("threads_meta").await? {
            return Err(StorageError::unusable(
                "DeerFlow's database",
                "it has no table `threads_meta`",
            ));
        }
        Ok(self)
    }

    pub async fn users(&mut self) -> Result<Vec<DeerFlowUser>> {
        let select = Sql::new("SELECT *, CAST(created_at AS TEXT) AS created FROM users ORDER BY created_at, email");
        let read = |row: Row| {
            Ok(DeerFlowUser {
                id: row.text("id")?.into(),
                email: row.text("email")?.into(),
                password_hash: row.text_or_null("password_hash")?.map(String::from),
                is_admin: row.text("system_role")? == "admin",
                needs_setup: row.get("needs_setup")?,
                subject: row.text_or_null("oauth_id")?.map(String::from),
                created_at: time(&row, "created")?,
            })
        };
        select.all(self.target(), read).await
    }

    pub async fn threads(&mut self) -> Result<Vec<DeerFlowThread>> {
        let select = Sql::new(
            "SELECT thread_id, user_id, display_name, CAST(metadata_json AS TEXT) AS metadata,
                 CAST(created_at AS TEXT) AS created, CAST(updated_at AS TEXT) AS updated
             FROM threads_meta ORDER BY created_at",
        );
        let read = |row: Row| {
            Ok(DeerFlowThread {
                id: row.text("thread_id")?.into(),
                user_id: row.text_or_null("user_id")?.map(String::from),
                title: row.text_or_null("display_name")?.map(String::from),
                metadata: object(&row, "metadata")?,
                created_at: time(&row, "created")?,
                updated_at: time(&row, "updated")?,
            })
        };
        select.all(self.target(), read).await
    }

    pub async fn agents(&mut self) -> Result<Vec<DeerFlowAgent>> {
        if !self.has_table("agents").await? {
            return Ok(Vec::new());
        }
        let select = Sql::new("SELECT user_id, name, CAST(config AS TEXT) AS settings, soul FROM agents");
        let read = |row: Row| {
            Ok(DeerFlowAgent {
                user_id: row.text("user_id")?.into(),
                name: row.text("name")?.into(),
                config: object(&row, "settings")?,
                soul: row.text("soul")?.into(),
            })
        };
        select.all(self.target(), read).await
    }

    /// Counts the rows of `table`. Returns 0 if the table does not exist.
    pub async fn count_rows(&mut self, table: &'static str) -> Result<u64> {
        if !self.has_table(table).await? {
            return Ok(0);
        }
        let count = Sql::new(format!("SELECT count(*) AS total FROM {table}"));
        count.one(self.target()).await?.unsigned("total")
    }

    async fn has_table(&mut self, table: &str) -> Result<bool> {
        let select = Sql::new("").push_per_backend(
            "SELECT 1 FROM sqlite_schema WHERE name = $1",
            "SELECT 1 WHERE to_regclass($1) IS NOT NULL",
        );
        Ok(select.bind(table).optional(self.target()).await?.is_some())
    }

    fn target(&mut self) -> Target<'_> {
        match &mut self.0 {
            DeerFlowConnection::Sqlite(reader) => Target::SqliteReader(reader),
            DeerFlowConnection::Postgres(connection) => Target::Postgres(connection),
        }
    }
}

/// Reads a column that holds a JSON object. Both SQL's `NULL` and JSON's `null` give an empty object.
fn object(row: &Row, column: &str) -> Result<JsonObject> {
    let object = row.json_or_null::<Option<JsonObject>>(column)?;
    Ok(object.flatten().unwrap_or_default())
}

/// Reads a timestamp column. On SQLite, timestamps are in UTC and have no offset.
fn time(row: &Row, column: &str) -> Result<Timestamp> {
    let text = row.text(column)?;
    let parse = |text: String| serde_json::from_value(Value::String(text));
    let time = parse(text.to_string()).or_else(|_| parse(format!("{text}Z")));
    time.map_err(|error| StorageError::unusable(format!("the time `{text}`"), error))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::sqlite::SqliteConnection;

    #[tokio::test]
    async fn opening_through_a_symlink_reads_rows_that_are_still_in_the_write_ahead_log() {
        let folder = TempDir::new().unwrap();
        let target = folder.path().join("100% #1?.db");
        let link = folder.path().join("deerflow.db");
        std::os::unix::fs::symlink(&target, &link).unwrap();
        let mut writer = SqliteConnection::open_for_writing(&target).unwrap();
        writer
            .execute("CREATE TABLE threads_meta AS SELECT 'a' AS thread_id", &[])
            .unwrap();

        let mut database = DeerFlowDatabase::open_sqlite(&link).await.unwrap();

        assert_eq!(database.count_rows("threads_meta").await.unwrap(), 1);
    }

    #[tokio::test]
    async fn a_file_that_is_not_a_database_is_named_in_the_error() {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("my notes.db");
        std::fs::write(&path, "not a database ".repeat(100)).unwrap();

        let error = DeerFlowDatabase::open_sqlite(&path).await.err().unwrap().to_string();

        assert_eq!(error, format!("cannot use {}: file is not a database", path.display()));
    }
}
