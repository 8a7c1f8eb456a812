//! List responses: streaming JSON arrays, pagination, and `select`.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use antler_protocol::{Page, json};
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Serialize;
use serde_json::value::RawValue;

use super::WRITE_BUFFER_BYTES;
use crate::error::{ApiError, Result};

/// A JSON array that is serialised while it is sent, because each item may hold a whole conversation.
pub(crate) fn json_array(items: impl Iterator<Item: Serialize> + Send + 'static) -> Response {
    let mut items = Some(items);
    let mut separator = "";
    let mut chunk = b"[".to_vec();
    let chunks = std::iter::from_fn(move || {
        let rest = items.as_mut()?;
        while chunk.len() < WRITE_BUFFER_BYTES {
            let Some(item) = rest.next() else {
                chunk.push(b']');
                items = None;
                break;
            };
            chunk.extend_from_slice(std::mem::replace(&mut separator, ",").as_bytes());
            json::write(&mut chunk, &item);
        }
        Some(Ok::<_, Infallible>(std::mem::take(&mut chunk)))
    });
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(futures::stream::iter(chunks))).into_response()
}

/// Responds with one page, and with the next page's offset in `X-Pagination-Next`. `results` holds up to
/// [`Page::fetch_count`] items.
pub(crate) fn page_of<T: Send + 'static, R: Serialize>(
    mut results: Vec<T>,
    page: Page,
    to_item: impl FnMut(T) -> R + Send + 'static,
) -> Response {
    let next = page.trim(&mut results).map(|offset| ("x-pagination-next", offset));
    (AppendHeaders(next), json_array(results.into_iter().map(to_item))).into_response()
}

/// The `select` of a request. An empty one selects everything.
pub(crate) struct Selection(BTreeSet<String>);

impl Selection {
    pub(crate) fn new(fields: Vec<String>, known: &[&str]) -> Result<Self> {
        match fields.iter().find(|field| !known.contains(&field.as_str())) {
            Some(field) => Err(ApiError::invalid(format!("select: `{field}` is none of {}", known.join(", ")))),
            None => Ok(Self(fields.into_iter().collect())),
        }
    }

    pub(crate) fn includes(&self, field: &str) -> bool {
        self.0.is_empty() || self.0.contains(field)
    }

    /// The selected fields of `item`, which serialises as an object.
    pub(crate) fn apply(&self, item: &impl Serialize) -> BTreeMap<String, Box<RawValue>> {
        let mut fields: BTreeMap<String, _> =
            json::from_stored(&json::to_text(item)).expect("an item is a JSON object");
        fields.retain(|field, _| self.includes(field));
        fields
    }
}
