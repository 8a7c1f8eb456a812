//! The errors of the web tools. Their messages go to the model.

use std::time::Duration;

use antler_convert::ConversionError;
use antler_net::{ClientBuildError, LookupError, NotPublic, ProxyError, error_chain};
use reqwest::StatusCode;

pub(super) type Result<T> = std::result::Result<T, WebError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum WebError {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    InvalidArgument(String),
    #[error("{host} answered {status}. {explanation}")]
    HttpStatus {
        host: String,
        status: StatusCode,
        explanation: String,
    },
    #[error("no complete response arrived within {0:?}")]
    TimedOut(Duration),
    #[error("{0}, which this tool may not fetch")]
    NotPublic(#[from] NotPublic),
    #[error("the page could not be read: {0}")]
    Conversion(#[from] ConversionError),
    #[error(transparent)]
    ClientBuildError(#[from] ClientBuildError),
}

impl WebError {
    pub(super) fn failed(reason: impl ToString) -> Self {
        Self::Failed(reason.to_string())
    }
}

impl From<ProxyError> for WebError {
    fn from(error: ProxyError) -> Self {
        match error {
            ProxyError::Lookup(LookupError::NotPublic(refusal)) => Self::NotPublic(refusal),
            error => Self::failed(error),
        }
    }
}

/// Leaves out all of the URL but its host, since the rest may hold a credential.
impl From<reqwest::Error> for WebError {
    fn from(error: reqwest::Error) -> Self {
        let host = error
            .url()
            .and_then(|url| url.host_str())
            .unwrap_or("the server")
            .to_owned();
        Self::Failed(format!(
            "the request to {host} failed: {}",
            error_chain(&error.without_url())
        ))
    }
}
