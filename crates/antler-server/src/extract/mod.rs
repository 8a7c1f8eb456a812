//! Request extractors. Unlike axum's own, they reject with this API's error format and name the invalid field.

mod body;
mod headers;
mod url;

pub(crate) use body::{Body, RawBody, parse_json, parse_object};
pub(crate) use headers::{IdempotencyKey, LastEventId};
pub(crate) use url::{Flag, Path, Query, parse_list};
