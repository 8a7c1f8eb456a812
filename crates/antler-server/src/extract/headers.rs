//! The headers with which a client retries a request safely, or resumes a stream.

use antler_runtime::EventId;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use crate::error::{ApiError, Result};

pub(crate) struct IdempotencyKey(Option<String>);

impl IdempotencyKey {
    pub(crate) fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match parts.headers.get("idempotency-key").map(|key| key.to_str()) {
            None => Ok(Self(None)),
            Some(Ok(key)) if (1..=255).contains(&key.len()) => Ok(Self(Some(key.to_owned()))),
            Some(_) => Err(ApiError::invalid("Idempotency-Key: must be 1 to 255 ASCII characters")),
        }
    }
}

pub(crate) struct LastEventId(pub(crate) Option<EventId>);

impl<S: Sync> FromRequestParts<S> for LastEventId {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match parts
            .headers
            .get("last-event-id")
            .map(|id| String::from_utf8_lossy(id.as_bytes()))
            .as_deref()
        {
            None | Some("") => Ok(Self(None)),
            // Either of these values asks for a replay from the start of the stream.
            Some("-" | "-1") => Ok(Self(Some(EventId::START))),
            Some(id) => match id.parse::<i64>() {
                Ok(id) => Ok(Self(Some(EventId::from(id).max(EventId::START)))),
                Err(_) => Err(ApiError::invalid(format!(
                    "Last-Event-ID: expected an integer event id, got `{id}`"
                ))),
            },
        }
    }
}
