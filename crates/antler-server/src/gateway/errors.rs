//! The HTTP status of each error from the gateway service or from a thread's files.

use std::io;

use antler_agent::{InstallError, MemoryEditError};
use antler_config::ExtensionsError;
use antler_gateway::GatewayError;
use antler_sandbox::{FileError, FileErrorKind};
use axum::http::StatusCode;

use crate::error::ApiError;

impl From<GatewayError> for ApiError {
    fn from(error: GatewayError) -> Self {
        use GatewayError::*;
        let error = match error {
            Runtime(error) => return error.into(),
            Agent(error) => return error.into(),
            other => other,
        };
        let status = match &error {
            NotFound(_) | Disabled(_) | MemoryEdit(MemoryEditError::UnknownFact(_)) => StatusCode::NOT_FOUND,
            Invalid(_) | MemoryEdit(MemoryEditError::Invalid(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            Conflict(_) | MemoryEdit(MemoryEditError::Full(_)) | Install(InstallError::NotEditable(_)) => {
                StatusCode::CONFLICT
            }
            DraftLength(_) | Install(InstallError::InvalidText(_)) => StatusCode::BAD_REQUEST,
            ArtifactChanged(_) => StatusCode::PRECONDITION_FAILED,
            ArtifactNotText(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            ModelFailed(_) => StatusCode::SERVICE_UNAVAILABLE,
            UnknownSkill(_) => StatusCode::NOT_FOUND,
            NotSkillArchive(_) | InvalidThreadId(_) | Install(InstallError::Invalid(_)) => StatusCode::BAD_REQUEST,
            InvalidMcpServer(_) | Extensions(ExtensionsError::Invalid(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            Extensions(ExtensionsError::Broken(_)) | Install(InstallError::Exists(_)) => StatusCode::CONFLICT,
            UploadLimit(_) => StatusCode::PAYLOAD_TOO_LARGE,
            File(cause) => file_status(cause),
            Extensions(ExtensionsError::Io(cause))
            | Install(InstallError::Io(cause))
            | MemoryEdit(MemoryEditError::Io(cause))
            | Io(cause) => io_status(cause),
            TaskFailed(_) | Runtime(_) | Agent(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<FileError> for ApiError {
    fn from(error: FileError) -> Self {
        Self::new(file_status(&error), error)
    }
}

fn file_status(error: &FileError) -> StatusCode {
    use FileErrorKind::*;
    match &error.kind {
        NotFound | NotFolder => StatusCode::NOT_FOUND,
        Outside | ReadOnly => StatusCode::FORBIDDEN,
        NotMounted | IsFolder | Special | Binary | WrongEncoding(_) | Unencodable(_) | BadPath(_) => {
            StatusCode::BAD_REQUEST
        }
        TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
        Io(cause) if cause.kind() == io::ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
        Io(cause) => io_status(cause),
    }
}

pub(super) fn io_status(error: &io::Error) -> StatusCode {
    use io::ErrorKind::*;
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => StatusCode::INSUFFICIENT_STORAGE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
