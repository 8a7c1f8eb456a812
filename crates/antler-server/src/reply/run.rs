//! The three answers to a client with a run: the run itself, its events, or its result.

use antler_protocol::{Run, RunError, StreamMode, json};
use antler_runtime::{RunSubscription, RuntimeError};
use axum::Json;
use axum::body::Body;
use axum::http::HeaderName;
use axum::http::header::{CONTENT_LOCATION, CONTENT_TYPE, LOCATION};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{HEARTBEAT, sse};

/// Tells a client which run it has, and where to reconnect. Never prefixed: the SDKs put their base URL before it.
pub(crate) struct RunLocation {
    identity: String,
    route: String,
}

impl RunLocation {
    pub(crate) fn of(run: &Run) -> Self {
        let route = format!("/threads/{}/runs/{}", run.thread_id, run.run_id);
        Self { identity: route.clone(), route }
    }

    /// Tells the SDKs not to look the run up afterwards: it may be gone by then.
    pub(crate) fn without_thread(run: &Run) -> Self {
        Self { identity: format!("/runs/{}", run.run_id), ..Self::of(run) }
    }

    pub(crate) fn started(self, run: &Run) -> Response {
        ([(CONTENT_LOCATION, self.identity)], Json(run)).into_response()
    }

    /// Only events of `modes` are sent, unless that is empty.
    pub(crate) fn streamed(self, subscription: RunSubscription, modes: Vec<StreamMode>) -> Response {
        (self.rejoined_at("stream"), sse::of_run(subscription, modes)).into_response()
    }

    pub(crate) fn when_over(self, subscription: RunSubscription) -> Response {
        (self.rejoined_at("join"), result_of(subscription)).into_response()
    }

    fn rejoined_at(self, action: &str) -> [(HeaderName, String); 2] {
        [(LOCATION, format!("{}/{action}", self.route)), (CONTENT_LOCATION, self.identity)]
    }
}

/// Headers at once, a newline now and then, and at last the thread's values or `{"__error__": …}`. A shutdown breaks the
/// connection, which has clients reconnect.
fn result_of(subscription: RunSubscription) -> Response {
    let body = async_stream::stream! {
        let result = loop {
            match tokio::time::timeout(HEARTBEAT, subscription.result()).await {
                Ok(result) => break result,
                Err(_silence) => yield Ok("\n".to_owned()),
            }
        };
        yield match result {
            Ok(Ok(values)) => Ok(json::to_text(&values)),
            Ok(Err(error)) => Ok(failure(&error)),
            Err(error @ RuntimeError::ShuttingDown) => Err(error),
            Err(error) => Ok(failure(&error.into())),
        };
    };
    let headers = [(CONTENT_TYPE, "application/json"), (HeaderName::from_static("x-accel-buffering"), "no")];
    (headers, Body::from_stream(body)).into_response()
}

fn failure(error: &RunError) -> String {
    json!({"__error__": error}).to_string()
}
