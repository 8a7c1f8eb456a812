//! The routes for signing in and for managing accounts. Those under `/api/v1/auth` have the shape that DeerFlow's
//! August 2026 web app expects.

mod accounts;
mod body;
mod passwords;
mod session;
mod single_sign_on;

use antler_accounts::{AccountConflict, AccountError};
use antler_runtime::RuntimeError;
use axum::http::StatusCode;

use crate::api::routes::Routes;
use crate::error::ApiError;

/// The routes that a client calls before it has a session. The other routes need a session, an API key or a token.
pub(super) const SIGN_IN_ROUTES: [&str; 9] = [
    "/api/v1/auth/setup-status",
    "/api/v1/auth/methods",
    "/api/v1/auth/providers",
    "/api/v1/auth/initialize",
    "/api/v1/auth/register",
    "/api/v1/auth/login/local",
    "/api/v1/auth/logout",
    "/api/v1/auth/oauth/{provider}",
    "/api/v1/auth/callback/{provider}",
];

pub(crate) fn routes() -> Routes {
    passwords::routes()
        .merge(accounts::routes())
        .merge(session::routes())
        .merge(single_sign_on::routes())
}

impl From<AccountError> for ApiError {
    fn from(error: AccountError) -> Self {
        let status = match error {
            AccountError::InvalidEmail | AccountError::InvalidPassword { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            AccountError::WrongCredentials => StatusCode::UNAUTHORIZED,
            AccountError::TooManyAttempts { .. } => StatusCode::TOO_MANY_REQUESTS,
            AccountError::NotFound(_) => StatusCode::NOT_FOUND,
            AccountError::Conflict(AccountConflict::EmailTaken) => StatusCode::BAD_REQUEST,
            AccountError::Conflict(_) => StatusCode::CONFLICT,
            AccountError::Storage(error) => return RuntimeError::from(error).into(),
            AccountError::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}
