//! The errors of storage operations.

use std::fmt::Display;
use std::sync::Arc;

use antler_protocol::ThreadId;
use sqlx::postgres::PgDatabaseError;
use sqlx::sqlite::SqliteError;
use tokio::task::JoinError;

pub type Result<T, E = StorageError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StorageError {
    #[error("{0} not found")]
    NotFound(String),
    /// The operation conflicts with the stored data, and changed nothing.
    #[error("{0}")]
    Conflict(String),
    /// The owner's quota does not allow the operation, which changed nothing.
    #[error("{0}")]
    OverQuota(String),
    /// The run was deleted, or another attempt has taken it over.
    #[error("this worker no longer owns the run")]
    Fenced,
    /// The run cannot end yet, because steering input has arrived for it.
    #[error("the run has steering input to apply")]
    Steered,
    #[error("{}: {}", likely_cause(.0), .0)]
    Database(Arc<DriverError>),
    /// The database is unreachable, overloaded, or locked by another process. A retry may succeed.
    #[error("the database is unavailable: {}", explain_outage(.0))]
    Unavailable(Arc<DriverError>),
    #[error("a name, key or namespace is too long for PostgreSQL to index: keep it under 2,000 bytes")]
    TooLong,
    #[error("the database is closed")]
    Closed,
    #[error("cannot use {resource}: {reason}")]
    Unusable { resource: String, reason: String },
}

#[derive(Debug, thiserror::Error)]
pub enum DriverError {
    #[error(transparent)]
    Sqlx(#[from] sqlx::Error),
    #[error(transparent)]
    Rusqlite(#[from] rusqlite::Error),
}

impl StorageError {
    /// Describes the error without any text from the database or its driver.
    pub fn summary(&self) -> String {
        match self {
            Self::Database(error) => likely_cause(error).to_owned(),
            Self::Unavailable(_) => "the database is unavailable".to_owned(),
            Self::Unusable { .. } => "the database cannot be used".to_owned(),
            other => other.to_string(),
        }
    }

    pub(crate) fn not_found(kind: &str, id: impl Display) -> Self {
        Self::NotFound(format!("{kind} with ID {id}"))
    }

    pub(crate) fn thread_busy(thread_id: ThreadId) -> Self {
        Self::Conflict(format!(
            "Thread {thread_id} is busy: wait for its run to end, or cancel it"
        ))
    }

    pub(crate) fn thread_changed(thread_id: ThreadId) -> Self {
        Self::Conflict(format!(
            "Thread {thread_id} was changed by another request at the same moment: try again"
        ))
    }

    pub(crate) fn unusable(resource: impl Display, reason: impl ToString) -> Self {
        Self::Unusable {
            resource: resource.to_string(),
            reason: reason.to_string(),
        }
    }

    /// Whether a SQL statement failed, which aborts the transaction. The other errors come from our own checks.
    pub(crate) fn aborts_transaction(&self) -> bool {
        matches!(self, Self::Database(_) | Self::Unavailable(_) | Self::TooLong)
    }
}

/// Names the likely cause of a disk error. SQLite's own messages are as vague as "disk I/O error".
fn likely_cause(error: &DriverError) -> &'static str {
    const READONLY: u8 = 8;
    const IOERR: u8 = 10;
    const FULL: u8 = 13;
    match sqlite_result_code(error) {
        Some(FULL) => "the database's disk is full",
        Some(READONLY) => "the database's disk or file is read-only",
        Some(IOERR) => "the database's disk is full, over a quota, read-only or failing",
        _ => "the database failed",
    }
}

fn is_locked(error: &DriverError) -> bool {
    const BUSY: u8 = 5;
    sqlite_result_code(error) == Some(BUSY)
}

/// Returns SQLite's primary result code, which is the low byte of the extended code.
fn sqlite_result_code(error: &DriverError) -> Option<u8> {
    let extended = match error {
        DriverError::Sqlx(error) => {
            let error = error.as_database_error()?;
            error.try_downcast_ref::<SqliteError>()?;
            error.code()?.parse().ok()?
        }
        DriverError::Rusqlite(error) => error.sqlite_error()?.extended_code,
    };
    Some(extended as u8)
}

fn explain_outage(error: &DriverError) -> String {
    match error {
        DriverError::Sqlx(sqlx::Error::PoolTimedOut) => "timed out waiting for a connection".to_owned(),
        _ if is_locked(error) => "another process has locked it".to_owned(),
        other => other.to_string(),
    }
}

impl From<JoinError> for StorageError {
    fn from(error: JoinError) -> Self {
        if error.is_cancelled() {
            Self::Closed
        } else {
            Self::unusable("the database", error)
        }
    }
}

impl From<sqlx::Error> for StorageError {
    fn from(error: sqlx::Error) -> Self {
        let postgres_error = error
            .as_database_error()
            .and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
        let is_transient = match postgres_error.map(PgDatabaseError::code) {
            Some("54000") => return Self::TooLong,
            // Too many connections, an idle transaction that timed out, or a primary that has become a standby.
            Some("53300" | "25P03" | "25006") => true,
            // The SQLSTATE classes of connection errors, transaction rollbacks such as deadlocks, and shutdowns.
            Some(code) => ["08", "40", "57"].iter().any(|class| code.starts_with(class)),
            None => matches!(
                error,
                sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut
            ),
        };
        if is_transient {
            Self::Unavailable(Arc::new(error.into()))
        } else {
            DriverError::from(error).into()
        }
    }
}

impl From<rusqlite::Error> for StorageError {
    fn from(error: rusqlite::Error) -> Self {
        DriverError::from(error).into()
    }
}

impl From<DriverError> for StorageError {
    fn from(error: DriverError) -> Self {
        if is_locked(&error) {
            Self::Unavailable(Arc::new(error))
        } else {
            Self::Database(Arc::new(error))
        }
    }
}
