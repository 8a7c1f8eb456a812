//! Compresses responses for remote clients. If the client accepts zstd, it is used for event streams and large JSON.
//! Otherwise only large JSON is compressed, with gzip.

mod zstd;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{Extensions, HeaderMap, Request, StatusCode, Version};
use axum::response::Response;
use tokio::sync::Semaphore;
use tower::ServiceExt;
use tower_http::CompressionLevel;
use tower_http::compression::predicate::{Predicate, SizeAbove};

/// A smaller response fits in a packet or two without compression.
const MIN_BYTES: u64 = 2048;
/// Each zstd encoder grows to about 9 MiB. While all are in use, responses are sent as if the client did not accept
/// zstd.
const MAX_ENCODERS: usize = 32;

#[derive(Clone)]
pub(super) struct Compression {
    encoders: Arc<Semaphore>,
}

impl Default for Compression {
    fn default() -> Self {
        Self {
            encoders: Arc::new(Semaphore::new(MAX_ENCODERS)),
        }
    }
}

impl Compression {
    /// Handles `request` with `routes`. A response to a local client is not compressed, because over loopback that
    /// would only cost time. A local request with `X-Forwarded-For` comes from a proxy, so it counts as remote.
    pub(super) async fn route(
        &self,
        routes: Router,
        request: Request<Body>,
        is_local: bool,
    ) -> Result<Response, Infallible> {
        if is_local && !request.headers().contains_key("x-forwarded-for") {
            return routes.oneshot(request).await;
        }
        let encoders = if accepts_zstd(request.headers()) {
            Some(self.encoders.clone())
        } else {
            None
        };
        let with_zstd = routes.into_service::<Body>().map_response(move |response: Response| {
            let is_eligible = is_event_stream(response.headers()) || large_json().should_compress(&response);
            match encoders {
                Some(encoders) if is_eligible => match encoders.try_acquire_owned() {
                    Ok(permit) => zstd::compress(response, permit),
                    Err(_all_in_use) => response,
                },
                _ => response,
            }
        });
        // The gzip layer skips a response that is already compressed.
        let with_gzip = tower_http::compression::Compression::new(with_zstd)
            .quality(CompressionLevel::Fastest)
            .compress_when(large_json());
        // Unboxed, this future would enlarge the future of `route` for every request, even one that is not compressed.
        Ok(Box::pin(with_gzip.oneshot(request)).await?.map(Body::new))
    }
}

/// Whether `Accept-Encoding` names zstd, with a weight above zero.
fn accepts_zstd(headers: &HeaderMap) -> bool {
    let lines = headers.get_all(ACCEPT_ENCODING).iter();
    let mut codings = lines
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(','));
    codings.any(|coding| {
        let (name, parameter) = coding.split_once(';').unwrap_or((coding, "q=1"));
        let weight = parameter
            .split_once('=')
            .and_then(|(_, weight)| weight.trim().parse::<f32>().ok());
        name.trim().eq_ignore_ascii_case("zstd") && weight.is_some_and(|weight| weight > 0.0)
    })
}

fn is_event_stream(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .is_some_and(|content_type| content_type.as_bytes().starts_with(b"text/event-stream"))
}

fn large_json() -> impl Predicate {
    SizeAbove::new(MIN_BYTES)
        .and(is_bufferable_json)
        .and(may_be_transformed)
}

/// Whether the response is JSON that may be buffered. A long poll sets `X-Accel-Buffering` so that proxies do not
/// buffer it. It is not compressed either, because gzip would hold back its heartbeats, and a zstd encoder would sit
/// idle.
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
