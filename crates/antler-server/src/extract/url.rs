//! Extractors for path parameters and the query string.

use antler_protocol::OneOrMany;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::error::{ApiError, Result};

/// The parameters in a route's path.
pub(crate) struct Path<T>(pub(crate) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|rejection| ApiError::invalid(rejection.body_text()))
    }
}

/// The query string. A key may be repeated to make a list.
pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = serde_html_form::Deserializer::from_bytes(parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(query)
            .map(Self)
            .map_err(ApiError::invalid)
    }
}

/// A boolean in a query string, where clients spell it `1`, `true` or `True`.
#[derive(Clone, Copy, Debug, Default, utoipa::ToSchema)]
pub(crate) struct Flag(pub(crate) bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.to_lowercase().as_str() {
            "1" | "true" => Ok(Self(true)),
            "" | "0" | "false" => Ok(Self(false)),
            other => Err(D::Error::custom(format!("`{other}` is neither true nor false"))),
        }
    }
}

/// Parses a list-valued query parameter. Each occurrence may be comma-separated names, a JSON list of names, or empty.
pub(crate) fn parse_list<T: DeserializeOwned + Clone>(parameter: &str, occurrences: Vec<String>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    for text in occurrences.into_iter().filter(|text| !text.is_empty()) {
        let parsed: serde_json::Result<OneOrMany<T>> = if text.starts_with('[') {
            serde_json::from_str(&text)
        } else {
            serde_json::from_value(text.split(',').collect::<Value>())
        };
        items.extend_from_slice(
            parsed
                .map_err(|error| ApiError::invalid(format!("{parameter}: {error}")))?
                .as_slice(),
        );
    }
    Ok(items)
}
