//! List responses: streaming JSON arrays, pagination, and `select`.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use antler_protocol::{Page, json};
use antler_runtime::RuntimeError;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures::{Stream, StreamExt, TryStreamExt, stream};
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
        let remaining = items.as_mut()?;
        while chunk.len() < WRITE_BUFFER_BYTES {
            let Some(item) = remaining.next() else {
                chunk.push(b']');
                items = None;
                break;
            };
            chunk.extend_from_slice(separator.as_bytes());
            separator = ",";
            json::write(&mut chunk, &item);
        }
        Some(Ok::<_, Infallible>(std::mem::take(&mut chunk)))
    });
    (
        [(CONTENT_TYPE, "application/json")],
        Body::from_stream(stream::iter(chunks)),
    )
        .into_response()
}

/// Responds with one page, and with the next page's offset in `X-Pagination-Next`. `results` holds up to
/// [`Page::fetch_count`] items: one more than the page, so that the extra item shows whether a next page exists.
pub(crate) fn page_response<T: Send + 'static, R: Serialize>(
    mut results: Vec<T>,
    page: Page,
    to_item: impl FnMut(T) -> R + Send + 'static,
) -> Response {
    let next = trim_to_page(&mut results, page);
    (next, json_array(results.into_iter().map(to_item))).into_response()
}

/// Truncates `results` to the page, and returns the header with the next page's offset, if there is a next page.
pub(crate) fn trim_to_page<T>(results: &mut Vec<T>, page: Page) -> AppendHeaders<Option<(&'static str, usize)>> {
    AppendHeaders(page.trim(results).map(|offset| ("x-pagination-next", offset)))
}

/// Like [`json_array`], for items that are loaded while the response is sent.
///
/// The first chunk is loaded before the response starts, so an early error gets its status code. A later error can only
/// abort the connection.
pub(crate) async fn json_array_from_stream<T: Serialize + Send>(
    items: impl Stream<Item = Result<T, RuntimeError>> + Send + 'static,
) -> Result<Response> {
    let mut chunks = Box::pin(async_stream::try_stream! {
        let mut chunk = b"[".to_vec();
        let mut separator = "";
        for await item in items {
            chunk.extend_from_slice(separator.as_bytes());
            separator = ",";
            json::write(&mut chunk, &item?);
            if chunk.len() >= WRITE_BUFFER_BYTES {
                yield std::mem::take(&mut chunk);
            }
        }
        chunk.push(b']');
        yield chunk;
    });
    let first_chunk: Result<_, RuntimeError> = chunks.try_next().await;
    let later_chunks =
        chunks.inspect_err(|error| tracing::error!(%error, "a list failed after its response had started"));
    let body = Body::from_stream(stream::iter(first_chunk?.map(Ok)).chain(later_chunks));
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}

/// The fields that a request names in `select`. An empty list selects all fields.
pub(crate) struct Selection(BTreeSet<String>);

impl Selection {
    pub(crate) fn new(fields: Vec<String>, known: &[&str]) -> Result<Self> {
        match fields.iter().find(|field| !known.contains(&field.as_str())) {
            Some(field) => Err(ApiError::invalid(format!(
                "select: `{field}` is not one of {}",
                known.join(", ")
            ))),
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
