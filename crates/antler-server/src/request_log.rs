//! Gives each request an id and logs the request. The id is returned in `X-Request-Id`, and is attached to every log
//! line of the request and of the run that it starts.

use std::time::Instant;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;
use uuid::Uuid;

use crate::preview;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_ID_BYTES: usize = 128;

pub(crate) async fn log_request(request: Request, next: Next) -> Response {
    let started_at = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let request_id =
        id_header(&request, REQUEST_ID.as_str()).map_or_else(|| Uuid::new_v4().simple().to_string(), str::to_owned);
    let span = tracing::info_span!("request", request_id, traceparent = id_header(&request, "traceparent"));

    let mut response = next.run(request).instrument(span.clone()).await;

    // The query string is not logged, because it may contain user data. Nor is a preview's token.
    let is_preview = uri.path().starts_with(preview::PREFIX);
    let path = if is_preview { preview::PREFIX } else { uri.path() };
    tracing::info!(
        target: "activity",
        parent: &span,
        method = method.as_str(),
        path,
        thread_id = id_after("threads", path),
        run_id = id_after("runs", path),
        status = response.status().as_u16(),
        seconds = started_at.elapsed().as_secs_f64(),
        "answered"
    );
    if let Ok(id) = HeaderValue::try_from(request_id) {
        response.headers_mut().append(REQUEST_ID, id);
    }
    response
}

fn id_after<'a>(collection: &str, path: &'a str) -> Option<&'a str> {
    path.split('/')
        .skip_while(|segment| *segment != collection)
        .nth(1)
        .filter(|id| Uuid::try_parse(id).is_ok())
}

fn id_header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request
        .headers()
        .get(name)?
        .to_str()
        .ok()
        .filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))
}
