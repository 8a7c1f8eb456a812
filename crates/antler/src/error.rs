//! The error type of the embedded client.

use std::path::Path;
use std::{fmt, io};

use antler_agent::InstallError;
use antler_config::ExtensionsError;
use antler_gateway::GatewayError;
use antler_runtime::RuntimeError;
use antler_sandbox::{FileError, FileErrorKind};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or the configuration is wrong.
    Invalid,
    /// A file does not exist.
    NotFound,
    /// A file may not be read, or lies outside the thread's folders.
    PermissionDenied,
    /// The run failed, for example because the model's provider returned an error.
    Run,
    /// The run was cancelled.
    Cancelled,
    /// The run paused for an approval. Answer it with [`Request::resume`](crate::Request::resume).
    ApprovalRequired,
    /// Anything else, such as a full disk.
    Other,
}

impl Error {
    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: format!("{message:#}"),
        }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn other(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    pub(crate) fn from_io(path: &Path, error: &io::Error) -> Self {
        Self::new(kind_of(error), format_args!("{}: {error}", path.display()))
    }

    // These are not `From` impls, which would make the internal crates' types part of the public API.

    pub(crate) fn from_runtime(error: RuntimeError) -> Self {
        match error {
            RuntimeError::Invalid(_) | RuntimeError::BadUpdate(_) | RuntimeError::NotFound(_) => Self::invalid(error),
            RuntimeError::ShuttingDown => Self::other("the client is closed"),
            _ => Self::other(error),
        }
    }

    pub(crate) fn from_file(error: FileError) -> Self {
        let kind = match &error.kind {
            FileErrorKind::NotFound | FileErrorKind::NotFolder => ErrorKind::NotFound,
            FileErrorKind::Outside | FileErrorKind::ReadOnly => ErrorKind::PermissionDenied,
            FileErrorKind::Io(cause) => kind_of(cause),
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error)
    }

    pub(crate) fn from_gateway(error: GatewayError) -> Self {
        use GatewayError::*;
        match error {
            File(error) => Self::from_file(error),
            Runtime(error) => Self::from_runtime(error),
            Extensions(ExtensionsError::Io(_)) | Install(InstallError::Io(_)) | Io(_) | TaskFailed(_) => {
                Self::other(error)
            }
            _ => Self::invalid(error),
        }
    }
}

fn kind_of(error: &io::Error) -> ErrorKind {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::NotFound,
        io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
        _ => ErrorKind::Other,
    }
}
