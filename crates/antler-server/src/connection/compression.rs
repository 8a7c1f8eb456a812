//! Compresses large JSON responses for remote clients. Over loopback, compression would only cost time.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{Extensions, HeaderMap, Request, StatusCode, Version};
use axum::response::Response;
use tower::ServiceExt;
use tower_http::CompressionLevel;
use tower_http::compression::Compression;
use tower_http::compression::predicate::{Predicate, SizeAbove};

/// A smaller response fits in a packet or two without compression.
const MIN_BYTES: u64 = 2048;

/// Handles `request` with `routes`. A local request with `X-Forwarded-For` comes from a proxy, so it counts as remote.
pub(super) async fn route(routes: Router, request: Request<Body>, is_local: bool) -> Result<Response, Infallible> {
    if is_local && !request.headers().contains_key("x-forwarded-for") {
        return routes.oneshot(request).await;
    }
    let compressing = Compression::new(routes)
        .quality(CompressionLevel::Fastest)
        .compress_when(
            SizeAbove::new(MIN_BYTES)
                .and(is_bufferable_json)
                .and(may_be_transformed),
        );
    // The future is boxed so that its size is not added to uncompressed requests.
    Ok(Box::pin(compressing.oneshot(request)).await?.map(Body::new))
}

/// Responses that proxies must not buffer, such as long polls with heartbeats, are not compressed, because the
/// compressor buffers too.
fn is_bufferable_json(_: StatusCode, _: Version, headers: &HeaderMap, _: &Extensions) -> bool {
    headers
        .get(CONTENT_TYPE)
        .is_some_and(|content_type| content_type == "application/json")
        && !headers.contains_key("x-accel-buffering")
}

fn may_be_transformed(_: StatusCode, _: Version, headers: &HeaderMap, _: &Extensions) -> bool {
    headers
        .get(CACHE_CONTROL)
        .is_none_or(|directives| directives != "no-transform")
}
