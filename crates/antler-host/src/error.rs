//! The errors of a call to a worker.

use antler_protocol::RunError;
use serde::Deserialize;

pub type Result<T, E = HostError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum HostError {
    #[error(transparent)]
    Raised(Failure),
    #[error("the Python process died; the server's log has its last output")]
    Died,
    #[error("{0}")]
    CannotStart(String),
    #[error("the Python worker sent a message that the server cannot read: {0}")]
    Protocol(String),
}

impl HostError {
    /// Logs the traceback, if the error is an exception in the project's code.
    pub fn log_traceback(&self) {
        if let Self::Raised(failure) = self {
            failure.log_traceback();
        }
    }
}

/// An exception that the project's code raised.
#[derive(Clone, Debug, Deserialize, thiserror::Error)]
#[error("{error}: {message}")]
pub struct Failure {
    pub error: String,
    pub message: String,
    pub traceback: Option<String>,
    /// The HTTP status to respond with, if the client's request caused the error.
    pub status: Option<u16>,
}

impl Failure {
    /// Logs the traceback, a line at a time.
    pub fn log_traceback(&self) {
        for line in self.traceback.iter().flat_map(|text| text.lines()) {
            tracing::error!("{line}");
        }
    }
}

impl From<HostError> for RunError {
    fn from(error: HostError) -> Self {
        match error {
            HostError::Raised(failure) => Self {
                traceback: failure.traceback,
                ..Self::new(&failure.error, failure.message)
            },
            HostError::Died => Self::new("WorkerDiedError", error),
            HostError::CannotStart(_) | HostError::Protocol(_) => Self::new("WorkerError", error),
        }
    }
}
