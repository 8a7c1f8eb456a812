//! The gateway's error type. The HTTP server maps it to a status code, and the embedded client to an error kind.

use std::io;

use antler_agent::{AgentError, DocumentError, InstallError, MemoryEditError};
use antler_config::ExtensionsError;
use antler_runtime::RuntimeError;
use antler_sandbox::{FileError, InvalidThreadId};
use tokio::task::JoinError;

use crate::UploadLimitError;

pub(crate) type Result<T, E = GatewayError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    /// A field of the request is invalid, regardless of the stored data. The text starts with the field's name.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The request conflicts with the thread's current state.
    #[error("{0}")]
    Conflict(String),
    #[error("{0} is turned off in config.yaml")]
    Disabled(&'static str),
    #[error("the model failed: {0}")]
    ModelFailed(String),
    #[error("text: a draft must have 1 to {0} characters")]
    DraftLength(usize),
    #[error("{0} has changed since it was opened")]
    ArtifactChanged(String),
    #[error("{0} is not UTF-8 text, so it cannot be edited")]
    ArtifactNotText(String),
    #[error("there is no skill named `{0}`")]
    UnknownSkill(String),
    #[error("{0}: the archive's name must end in .skill")]
    NotSkillArchive(String),
    #[error("mcp_servers.{0}: expected an object")]
    InvalidMcpServer(String),
    #[error(transparent)]
    InvalidThreadId(#[from] InvalidThreadId),
    #[error(transparent)]
    UploadLimit(#[from] UploadLimitError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Extensions(#[from] ExtensionsError),
    #[error(transparent)]
    Install(#[from] InstallError),
    #[error(transparent)]
    Agent(#[from] AgentError),
    #[error(transparent)]
    MemoryEdit(#[from] MemoryEditError),
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    TaskFailed(#[from] JoinError),
}

impl From<DocumentError> for GatewayError {
    fn from(error: DocumentError) -> Self {
        match error {
            DocumentError::File(error) => Self::File(error),
            DocumentError::Io { source, .. } => Self::Io(source),
            DocumentError::Conversion { .. } | DocumentError::Rendering { .. } => {
                Self::Invalid(format!("path: {error}"))
            }
        }
    }
}
