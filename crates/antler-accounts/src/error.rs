//! The errors of operations on accounts. Each message is safe to show to the user.

use antler_storage::{AccountConflict, StorageError};

pub type Result<T, E = AccountError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("This is not an e-mail address")]
    InvalidEmail,
    #[error("A password needs {min} to {max} characters")]
    InvalidPassword { min: usize, max: usize },
    /// Also returned for an unknown or disabled account, so that the response does not reveal which addresses have an
    /// account.
    #[error("The e-mail address or the password is wrong")]
    WrongCredentials,
    #[error("Too many attempts; try again in {minutes} minute(s)")]
    TooManyAttempts { minutes: u64 },
    #[error("There is no account with the address {0}")]
    NotFound(String),
    #[error(transparent)]
    Conflict(#[from] AccountConflict),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("{0}")]
    Internal(String),
}

impl AccountError {
    pub(crate) fn internal(error: impl ToString) -> Self {
        Self::Internal(error.to_string())
    }
}
