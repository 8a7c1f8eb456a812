//! The bodies of requests to sign in. Unauthenticated clients send them, so they have a small size limit, and do not
//! count against the [memory budget](crate::body_budget) for other requests' bodies.

use axum::body::to_bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::error::{ApiError, Result};
use crate::extract::{parse_json, parse_object};

const MAX_BYTES: usize = 32 << 10;

pub(super) struct SmallJson<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for SmallJson<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse_object(parse_json(&read(request).await?)?).map(Self)
    }
}

/// A URL-encoded form.
pub(super) struct SmallForm<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for SmallForm<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let body = read(request).await?;
        let form = serde_html_form::Deserializer::from_bytes(&body);
        serde_path_to_error::deserialize(form)
            .map(Self)
            .map_err(ApiError::invalid)
    }
}

async fn read(request: Request) -> Result<Bytes> {
    to_bytes(request.into_body(), MAX_BYTES)
        .await
        .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, format!("The body could not be read: {error}")))
}
