//! Counting requests, for `/metrics`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use parking_lot::Mutex;

/// The label of unknown methods and paths. Clients can send any, and each would otherwise become a permanent time
/// series.
const OTHER: &str = "other";
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

/// Request counts by route template, and then by method and status.
type Counts = BTreeMap<String, BTreeMap<(&'static str, StatusCode), u64>>;

#[derive(Clone, Default)]
pub(crate) struct RequestCounts(Arc<Mutex<Counts>>);

impl RequestCounts {
    pub(crate) fn counts(&self) -> Counts {
        self.0.lock().clone()
    }

    fn add(&self, route: &str, method: &'static str, status: StatusCode) {
        let mut counts = self.0.lock();
        let route_counts = match counts.get_mut(route) {
            Some(known) => known,
            None => counts.entry(route.to_owned()).or_default(),
        };
        *route_counts.entry((method, status)).or_default() += 1;
    }
}

/// Counts a request when its response headers are ready. Also lets the handler extract `Extension<RequestCounts>`.
pub(crate) async fn count(State(request_counts): State<RequestCounts>, mut request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let method = METHODS.into_iter().find(|known| request.method().as_str() == *known).unwrap_or(OTHER);
    request.extensions_mut().insert(request_counts.clone());
    let response = next.run(request).await;
    request_counts.add(route.as_ref().map_or(OTHER, MatchedPath::as_str), method, response.status());
    response
}
