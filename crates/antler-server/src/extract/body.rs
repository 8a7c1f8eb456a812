//! A request's JSON body, read within the [budget](crate::body_budget).

use std::time::Duration;

use antler_protocol::Owner;
use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::body_budget::{BodyBudget, MAX_BODY_BYTES, Reservation, UNMETERED_BYTES};
use crate::error::{ApiError, Result};

/// Limits the total time to read a body, because a slow one holds budget that other requests may be waiting for.
const READ_TIMEOUT: Duration = Duration::from_secs(600);

/// A body that is parsed as a JSON object, regardless of its `Content-Type`. An empty body counts as `{}`, and a null
/// field as absent.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned + Send + 'static, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        receive(request, |json| parse_object(parse_json(json)?)).await.map(Self)
    }
}

/// Any JSON, as it was sent.
pub(crate) struct RawBody(pub(crate) Value);

impl<S: Sync> FromRequest<S> for RawBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        receive(request, parse_json).await.map(Self)
    }
}

async fn receive<T: Send + 'static>(mut request: Request, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
    let reservation = request
        .extensions_mut()
        .remove::<Reservation>()
        .unwrap_or_else(|| BodyBudget::default().reservation());
    let reservation = reservation.for_owner(request.extensions().get::<Owner>().cloned().unwrap_or_default());
    let too_slow = |_| {
        ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            format!("The body took over {READ_TIMEOUT:?}"),
        )
    };
    let json = tokio::time::timeout(READ_TIMEOUT, read_body(request, &reservation))
        .await
        .map_err(too_slow)??;
    reservation.parse(json, parse).await
}

pub(crate) fn parse_json(json: &[u8]) -> Result<Value> {
    // Skip a byte order mark: `curl -d @file` sends one if the file's editor wrote one.
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    serde_json::from_slice(if json.is_empty() { b"{}" } else { json })
        .map_err(|error| ApiError::invalid(format!("The body is not valid JSON: {error}")))
}

async fn read_body(request: Request, reservation: &Reservation) -> Result<Vec<u8>> {
    let too_large = || {
        ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The body is larger than {} MiB", MAX_BODY_BYTES >> 20),
        )
    };
    let read_failed = |error| ApiError::new(StatusCode::BAD_REQUEST, format!("The body could not be read: {error}"));
    let max_size = match request.body().size_hint().exact() {
        Some(declared) if declared > MAX_BODY_BYTES as u64 => return Err(too_large()),
        Some(declared) => declared as usize,
        None => MAX_BODY_BYTES,
    };
    let mut body = Vec::new();
    let mut chunks = request.into_body().into_data_stream();
    while let Some(chunk) = chunks.try_next().await.map_err(read_failed)? {
        let size = body.len() + chunk.len();
        if size > max_size {
            return Err(too_large());
        }
        // Budget is reserved only once, for the whole body, when this chunk takes it past the unmetered size.
        if body.len() <= UNMETERED_BYTES && size > UNMETERED_BYTES {
            reservation.reserve_bytes(max_size).await?;
            body.reserve_exact(max_size - body.len());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Deserialises a JSON object as [`Body`] does.
pub(crate) fn parse_object<T: DeserializeOwned>(json: Value) -> Result<T> {
    let Value::Object(mut fields) = json else {
        return Err(ApiError::invalid("The body must be a JSON object"));
    };
    fields.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(ApiError::invalid)
}
