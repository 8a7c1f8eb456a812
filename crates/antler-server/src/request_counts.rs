//! Counting requests, for `/metrics`.

use axum::extract::{MatchedPath, Request, State};

use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

/// The label for unknown methods and paths. Clients can send arbitrary values, and each would otherwise become a
/// permanent time series.
const OTHER: &str = "other";
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    method: &'static str,
    /// The route's template, such as `/threads/{thread_id}`.
    route: String,
    status: u16,
}

#[derive(Clone, Default)]
pub(crate) struct RequestCounts(Family<Labels, Counter>);

impl RequestCounts {
    pub(crate) fn register(self, registry: &mut Registry) {
        registry.register("http_requests", "Requests that this process answered", self.0);
    }
}

/// Counts a request when its response headers are ready. Also lets the handler extract `Extension<RequestCounts>`.
pub(crate) async fn count(State(request_counts): State<RequestCounts>, mut request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let method = METHODS
        .into_iter()
        .find(|known| request.method().as_str() == *known)
        .unwrap_or(OTHER);
    request.extensions_mut().insert(request_counts.clone());
    let response = next.run(request).await;
    let route = route.as_ref().map_or(OTHER, MatchedPath::as_str).to_owned();
    request_counts
        .0
        .get_or_create(&Labels {
            method,
            route,
            status: response.status().as_u16(),
        })
        .inc();
    response
}
