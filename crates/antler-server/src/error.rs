//! The API's error type. Every error response is a status code and `{"detail": text}`.

use std::fmt::Display;

use antler_runtime::RuntimeError;
use axum::Json;
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    detail: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, detail: impl Display) -> Self {
        Self {
            status,
            detail: detail.to_string(),
        }
    }

    /// The request is malformed. `detail` should start with the field's name.
    pub(crate) fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(crate) fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn detail(&self) -> &str {
        &self.detail
    }

    pub(crate) fn internal(detail: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }
}

impl From<RuntimeError> for ApiError {
    fn from(error: RuntimeError) -> Self {
        let status = match error {
            RuntimeError::NotFound(_) => StatusCode::NOT_FOUND,
            RuntimeError::Conflict(_) => StatusCode::CONFLICT,
            RuntimeError::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            RuntimeError::BadUpdate(_) => StatusCode::BAD_REQUEST,
            RuntimeError::OverQuota(_) => StatusCode::TOO_MANY_REQUESTS,
            RuntimeError::Refused { status, .. } => StatusCode::from_u16(status).unwrap_or(StatusCode::FORBIDDEN),
            RuntimeError::Host(_) => StatusCode::INTERNAL_SERVER_ERROR,
            RuntimeError::Upstream(_) => StatusCode::BAD_GATEWAY,
            RuntimeError::ShuttingDown | RuntimeError::Storage(_) => StatusCode::SERVICE_UNAVAILABLE,
            RuntimeError::Files(error) => return error.into(),
            RuntimeError::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.into_client_message())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        if self.status.is_server_error() {
            tracing::error!(status = %self.status, "{}", self.detail);
        }
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}
