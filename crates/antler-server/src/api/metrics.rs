//! Metrics for Prometheus, in the OpenMetrics text format.

use antler_runtime::Runtime;
use axum::Extension;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::IntoResponse;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::request_counts::RequestCounts;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// The content type of Prometheus's older text format. The body is the same for both types, because parsers of the
/// older format can read it too. A browser displays this type instead of downloading it.
const PLAIN_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn routes() -> Routes {
    routes![get_metrics]
}

/// Get metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "System", responses((status = OK, body = String, content_type = "text/plain")))]
async fn get_metrics(
    Scoped(runtime): Scoped<Runtime>,
    Extension(request_counts): Extension<RequestCounts>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let mut registry = Registry::with_prefix("antler");
    runtime.register_metrics(&mut registry).await;
    request_counts.register(&mut registry);
    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a String cannot fail");
    let accept = headers
        .get(ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .unwrap_or_default();
    let content_type = if accept.contains("application/openmetrics-text") {
        OPEN_METRICS
    } else {
        PLAIN_TEXT
    };
    ([(CONTENT_TYPE, content_type)], text)
}
