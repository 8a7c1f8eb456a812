//! Why a model call failed, classified by how the caller can recover.

use std::time::Duration;

/// A failed model call. The message names the model, the HTTP status and the provider's explanation, and never contains
/// an API key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The provider is busy, failing or unreachable. The same request may work later.
    #[error("{message}")]
    Unavailable {
        outage: Outage,
        retry_after: Option<Duration>,
        message: String,
    },
    /// The conversation is too long for the model. A shorter one may work.
    #[error("{message}")]
    ContextOverflow { message: String },
    /// The provider rejected this request or this API key. Another model may accept the request.
    #[error("{message}")]
    Refused { status: u16, message: String },
    /// The reply is not in the provider's format, as when `base_url` points to another kind of server.
    #[error("{message}")]
    Unreadable { message: String },
    /// The model's configuration cannot work.
    #[error("{message}")]
    Misconfigured { message: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outage {
    RateLimit,
    Server,
    Connection,
    Timeout,
}

impl ModelError {
    /// The name that clients see as the run's `error`. It is the name of the matching exception in the providers'
    /// Python SDKs.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unavailable {
                outage: Outage::RateLimit,
                ..
            }
            | Self::Refused { status: 429, .. } => "RateLimitError",
            Self::Unavailable {
                outage: Outage::Server, ..
            } => "InternalServerError",
            Self::Unavailable {
                outage: Outage::Connection,
                ..
            } => "APIConnectionError",
            Self::Unavailable {
                outage: Outage::Timeout,
                ..
            } => "APITimeoutError",
            Self::ContextOverflow { .. } => "ContextOverflowError",
            Self::Refused { status: 400, .. } => "BadRequestError",
            Self::Refused { status: 401, .. } => "AuthenticationError",
            Self::Refused { status: 403, .. } => "PermissionDeniedError",
            Self::Refused { status: 404, .. } => "NotFoundError",
            Self::Refused { .. } => "APIStatusError",
            Self::Unreadable { .. } => "APIResponseValidationError",
            Self::Misconfigured { .. } => "ValueError",
        }
    }

    pub fn is_context_overflow(&self) -> bool {
        matches!(self, Self::ContextOverflow { .. })
    }

    pub(crate) fn is_connection_failure(&self) -> bool {
        matches!(
            self,
            Self::Unavailable {
                outage: Outage::Connection,
                ..
            }
        )
    }

    pub(crate) fn unavailable(outage: Outage, message: impl Into<String>) -> Self {
        Self::Unavailable {
            outage,
            retry_after: None,
            message: message.into(),
        }
    }

    pub(crate) fn unreadable(message: impl Into<String>) -> Self {
        Self::Unreadable {
            message: message.into(),
        }
    }

    pub(crate) fn misconfigured(message: impl Into<String>) -> Self {
        Self::Misconfigured {
            message: message.into(),
        }
    }

    pub(crate) fn map_message(mut self, change: impl FnOnce(&str) -> String) -> Self {
        let (Self::Unavailable { message, .. }
        | Self::ContextOverflow { message }
        | Self::Refused { message, .. }
        | Self::Unreadable { message }
        | Self::Misconfigured { message }) = &mut self;
        *message = change(message);
        self
    }
}
