//! The gateway's error type. The HTTP server maps it to a status code, and the embedded client to an error kind.

use std::io;

use antler_agent::InstallError;
use antler_config::ExtensionsError;
use antler_sandbox::{FileError, InvalidThreadId};
use tokio::task::JoinError;

use crate::UploadLimitError;

pub(crate) type Result<T, E = GatewayError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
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
    Io(#[from] io::Error),
    #[error(transparent)]
    TaskFailed(#[from] JoinError),
}
