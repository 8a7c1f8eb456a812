//! Errors of file access. They reach the model and HTTP clients, so none of them contains a host path.

use std::io;

#[derive(Debug, thiserror::Error)]
#[error("{path} {kind}")]
pub struct FileError {
    /// The virtual path, as the caller gave it.
    pub path: String,
    pub kind: FileErrorKind,
}

#[derive(Debug, thiserror::Error)]
pub enum FileErrorKind {
    #[error("does not exist")]
    NotFound,
    /// The path is not under any of the agent's mounts.
    #[error("is not in this thread's folders, which are under /mnt/user-data")]
    NotMounted,
    /// `..` or a symbolic link leaves the mounted folders.
    #[error("leads outside this thread's folders")]
    Outside,
    #[error("is read-only")]
    ReadOnly,
    #[error("is a folder, not a file")]
    IsFolder,
    #[error("has a file in its path where a folder is needed")]
    NotFolder,
    /// The path names a pipe, a socket or a device.
    #[error("is not a regular file")]
    Special,
    #[error("is not UTF-8 text, but a binary file; if it is UTF-16 without a byte order mark, pass `encoding`")]
    Binary,
    #[error("is not {0} text; pass its `encoding`, such as windows-1252, gbk or shift_jis")]
    WrongEncoding(&'static str),
    #[error("is unchanged, because the new text has a character that {0} cannot represent")]
    Unencodable(&'static str),
    #[error("is larger than the limit of {limit} bytes")]
    TooLarge { limit: u64 },
    #[error("is not a usable path: {0}")]
    BadPath(&'static str),
    #[error("cannot be used: {0}")]
    Io(io::Error),
}

impl FileErrorKind {
    pub(crate) fn with_path(self, path: impl Into<String>) -> FileError {
        FileError {
            path: path.into(),
            kind: self,
        }
    }
}

impl From<io::Error> for FileErrorKind {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::IsADirectory => Self::IsFolder,
            io::ErrorKind::NotADirectory => Self::NotFolder,
            io::ErrorKind::InvalidFilename => Self::BadPath("a name in it is too long"),
            // cap-std reports a path that escapes its directory as `PermissionDenied` without an OS error number.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => Self::Outside,
            _ => Self::Io(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the thread id {0:?} is not 1 to 128 letters, digits, '-' and '_'")]
pub struct InvalidThreadId(pub(crate) String);
