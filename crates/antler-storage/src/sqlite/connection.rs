//! A connection to SQLite through rusqlite. Every method blocks, so call it only on the writer's thread or on one of
//! Tokio's blocking threads.
//!
//! sqlx is not used for queries, because it gives each SQLite connection a thread, and every statement then costs
//! several context switches.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use rusqlite::types::{Value, ValueRef};
use rusqlite::{CachedStatement, Connection, Error, OpenFlags, Result};

use super::BUSY_TIMEOUT;
use crate::sql::Argument;

/// After a burst of writes, the write-ahead log is truncated to this size.
const MAX_WAL_BYTES: u32 = 8 << 20;
const MAX_CACHED_STATEMENTS: usize = 100;

pub(crate) struct SqliteConnection(Connection);

/// A row that has been copied out of its statement.
pub(crate) struct OwnedRow {
    columns: Arc<[String]>,
    values: Vec<Value>,
}

impl SqliteConnection {
    /// Opens the file, or creates it.
    pub(crate) fn open_for_writing(path: &Path) -> Result<Self> {
        let Self(connection) = Self::open(path, OpenFlags::default())?;
        // Set `auto_vacuum` only on a new file. The setting is stored, and setting it again would write even to a
        // database that we then reject as too new.
        if connection.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0))? == 0 {
            connection.pragma_update(None, "auto_vacuum", "full")?;
        }
        // On macOS a plain sync leaves the data in the drive's cache. Other systems ignore `fullfsync`.
        connection.pragma_update(None, "fullfsync", true)?;
        connection.pragma_update(None, "synchronous", "full")?;
        connection.pragma_update(None, "journal_mode", "wal")?;
        connection.pragma_update(None, "journal_size_limit", MAX_WAL_BYTES)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Self(connection))
    }

    /// `location` is a path or a `file:` URI.
    pub(crate) fn open_read_only(location: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Self::open(location, flags)
    }

    fn open(location: &Path, flags: OpenFlags) -> Result<Self> {
        let connection = Connection::open_with_flags(location, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(MAX_CACHED_STATEMENTS);
        Ok(Self(connection))
    }

    /// Runs a statement, and returns how many rows it changed.
    pub(crate) fn execute(&mut self, text: &str, arguments: &[Argument]) -> Result<u64> {
        let mut statement = self.prepare(text, arguments)?;
        let mut rows = statement.raw_query();
        while rows.next()?.is_some() {}
        Ok(self.0.changes())
    }

    /// Runs a statement, and returns all of its rows.
    pub(crate) fn query(&mut self, text: &str, arguments: &[Argument]) -> Result<Vec<OwnedRow>> {
        let mut rows = Vec::new();
        self.for_each_row(text, arguments, |row| {
            rows.push(row);
            ControlFlow::Continue(())
        })?;
        Ok(rows)
    }

    /// Runs a statement, and passes its rows to `visit` until that returns `Break`.
    pub(crate) fn for_each_row(
        &mut self,
        text: &str,
        arguments: &[Argument],
        mut visit: impl FnMut(OwnedRow) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut statement = self.prepare(text, arguments)?;
        let columns: Arc<[String]> = statement.column_names().map(String::from).collect();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let copy = OwnedRow {
                values: (0..columns.len()).map(|index| row.get(index)).collect::<Result<_>>()?,
                columns: columns.clone(),
            };
            if visit(copy).is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn is_in_transaction(&self) -> bool {
        !self.0.is_autocommit()
    }

    pub(crate) fn close(self) -> Result<()> {
        self.0.close().map_err(|(_, error)| error)
    }

    /// To SQLite, `$2` is a name and not a position, so each parameter is looked up by its name.
    fn prepare(&self, text: &str, arguments: &[Argument]) -> Result<CachedStatement<'_>> {
        let mut statement = self.0.prepare_cached(text)?;
        for index in 1..=statement.parameter_count() {
            let name = statement.parameter_name(index).unwrap_or_default();
            let number = name.strip_prefix('$').and_then(|number| number.parse::<usize>().ok());
            let argument = number.and_then(|number| arguments.get(number.checked_sub(1)?));
            let argument = argument.ok_or_else(|| Error::InvalidParameterName(name.to_owned()))?;
            statement.raw_bind_parameter(index, argument)?;
        }
        Ok(statement)
    }
}

impl OwnedRow {
    /// The approximate size in bytes.
    pub(crate) fn size(&self) -> usize {
        let heap_size = |value: &Value| match value {
            Value::Text(text) => text.len(),
            Value::Blob(bytes) => bytes.len(),
            Value::Null | Value::Integer(_) | Value::Real(_) => 0,
        };
        size_of::<Self>() + size_of_val(self.values.as_slice()) + self.values.iter().map(heap_size).sum::<usize>()
    }

    pub(crate) fn value(&self, column: &str) -> Result<ValueRef<'_>> {
        match self.columns.iter().position(|name| name == column) {
            Some(index) => Ok((&self.values[index]).into()),
            None => Err(Error::InvalidColumnName(column.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_bound_by_their_numbers_in_any_order() {
        let mut db = SqliteConnection::open_for_writing(":memory:".as_ref()).unwrap();

        let rows = db.query("SELECT $2 || $1 || $2 AS joined", &["a".into(), "b".into()]);

        assert_eq!(rows.unwrap()[0].value("joined").unwrap(), ValueRef::from("bab"));
    }

    #[test]
    fn a_large_undo_log_spills_to_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = SqliteConnection::open_for_writing(&folder.path().join("notes.db")).unwrap();
        let statements = [
            "CREATE TABLE notes AS SELECT randomblob(4000000) AS note",
            "BEGIN IMMEDIATE",
            "SAVEPOINT operation",
            "UPDATE notes SET note = randomblob(4000000)",
            "RELEASE operation",
            "COMMIT",
        ];

        for statement in statements {
            assert_eq!(db.execute(statement, &[]).map(drop), Ok(()), "{statement}");
        }
    }

    #[test]
    fn a_parameter_without_an_argument_is_an_error() {
        let mut db = SqliteConnection::open_for_writing(":memory:".as_ref()).unwrap();

        let outcome = db.execute("SELECT $2", &["a".into()]);

        assert_eq!(outcome, Err(Error::InvalidParameterName("$2".into())));
    }
}
