//! The errors of requests to the runtime. The failure of a run itself is a `RunError` instead.

use antler_host::{Failure, HostError};
use antler_protocol::RunError;
use antler_sandbox::FileError;
use antler_storage::StorageError;

pub type Result<T, E = RuntimeError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error("{0} not found")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    /// A field of the request is invalid, regardless of the stored data.
    #[error("{0}")]
    Invalid(String),
    /// A state update does not match the graph's schema or the thread's current state.
    #[error("{0}")]
    BadUpdate(String),
    /// The owner has reached a limit under `auth.quotas`.
    #[error("{0}")]
    OverQuota(String),
    /// The user's Python code (such as an auth handler), or the worker that runs it, refused the request with this HTTP
    /// status.
    #[error("{detail}")]
    Refused { status: u16, detail: String },
    /// The user's Python code failed, or could not be run.
    #[error(transparent)]
    Host(HostError),
    /// A service that the request depends on failed.
    #[error("{0}")]
    Upstream(String),
    #[error("the server is shutting down; unfinished runs resume when it is back")]
    ShuttingDown,
    #[error(transparent)]
    Storage(StorageError),
    #[error(transparent)]
    Files(#[from] FileError),
    #[error("{0}")]
    Internal(String),
}

impl RuntimeError {
    /// Whether the request itself is at fault, so that retrying it cannot succeed.
    pub fn is_client_error(&self) -> bool {
        matches!(
            self,
            Self::NotFound(_)
                | Self::Conflict(_)
                | Self::Invalid(_)
                | Self::BadUpdate(_)
                | Self::OverQuota(_)
                | Self::Refused { .. }
        )
    }

    /// Returns the message to show to a client. A database's own error can quote SQL, other users' data or a host name,
    /// so it is logged here, and the client gets only its likely cause.
    pub fn into_client_message(self) -> String {
        let Self::Storage(error) = self else {
            return self.to_string();
        };
        tracing::error!(%error, "a database operation failed");
        format!("{}; the server's log has the details", error.summary())
    }

    pub(crate) fn not_found(kind: &str, id: impl std::fmt::Display) -> Self {
        Self::NotFound(format!("{kind} with ID {id}"))
    }

    pub(crate) fn invalid(field: &str, reason: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("{field}: {reason}"))
    }
}

impl From<StorageError> for RuntimeError {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::NotFound(what) => Self::NotFound(what),
            StorageError::Conflict(reason) => Self::Conflict(reason),
            StorageError::OverQuota(reason) => Self::OverQuota(reason),
            StorageError::TooLong => Self::Invalid(error.to_string()),
            StorageError::Closed => Self::ShuttingDown,
            other => Self::Storage(other),
        }
    }
}

impl From<HostError> for RuntimeError {
    fn from(error: HostError) -> Self {
        match error {
            HostError::Raised(Failure {
                status: Some(status),
                message: detail,
                ..
            }) => Self::Refused { status, detail },
            HostError::Raised(failure) => {
                failure.log_traceback();
                Self::Host(HostError::Raised(failure))
            }
            other => Self::Host(other),
        }
    }
}

/// Converts an error that occurs after a run or its stream has started, when it can only be reported as the run's
/// error.
impl From<RuntimeError> for RunError {
    fn from(error: RuntimeError) -> Self {
        let kind = match error {
            RuntimeError::NotFound(_) => "NotFoundError",
            RuntimeError::Conflict(_)
            | RuntimeError::Invalid(_)
            | RuntimeError::BadUpdate(_)
            | RuntimeError::Refused { .. } => "ValueError",
            RuntimeError::Host(error) => return error.into(),
            RuntimeError::OverQuota(_) => "QuotaExceededError",
            RuntimeError::Upstream(_) => "APIConnectionError",
            RuntimeError::Storage(_) | RuntimeError::Files(_) => "StorageError",
            RuntimeError::ShuttingDown | RuntimeError::Internal(_) => "InternalError",
        };
        Self::new(kind, error.into_client_message())
    }
}
