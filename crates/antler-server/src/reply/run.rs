//! The three responses to a request that starts or joins a run: the run object, its event stream, or its result.

use antler_protocol::{Run, RunError, StreamMode, json};
use antler_runtime::{RunSubscription, RuntimeError};
use axum::Json;
use axum::body::Body;
use axum::http::HeaderName;
use axum::http::header::{CONTENT_LOCATION, CONTENT_TYPE, LOCATION};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{HEARTBEAT_INTERVAL, sse};

/// The headers that tell a client which run it started, and where to reconnect. The paths have no mount prefix, because
/// the SDKs prepend their base URL.
pub(crate) struct RunLocation {
    content_location: String,
    run_path: String,
}

impl RunLocation {
    pub(crate) fn of(run: &Run) -> Self {
        let run_path = format!("/threads/{}/runs/{}", run.thread_id, run.run_id);
        Self {
            content_location: run_path.clone(),
            run_path,
        }
    }

    /// Omits the thread from `Content-Location`, so that the SDKs do not fetch the run later, when it may have been
    /// deleted.
    pub(crate) fn without_thread(run: &Run) -> Self {
        Self {
            content_location: format!("/runs/{}", run.run_id),
            ..Self::of(run)
        }
    }

    pub(crate) fn respond_with_run(self, run: &Run) -> Response {
        ([(CONTENT_LOCATION, self.content_location)], Json(run)).into_response()
    }

    /// Sends only the events of `modes`, or all events if `modes` is empty.
    pub(crate) fn respond_with_stream(self, subscription: RunSubscription, modes: Vec<StreamMode>) -> Response {
        (self.location_headers("stream"), sse::stream_run(subscription, modes)).into_response()
    }

    pub(crate) fn respond_with_result(self, subscription: RunSubscription) -> Response {
        (self.location_headers("join"), long_poll_result(subscription)).into_response()
    }

    fn location_headers(self, action: &str) -> [(HeaderName, String); 2] {
        [
            (LOCATION, format!("{}/{action}", self.run_path)),
            (CONTENT_LOCATION, self.content_location),
        ]
    }
}

/// Sends the headers immediately, newlines as heartbeats, and finally the thread's values or `{"__error__": …}`. On
/// shutdown the connection is aborted, so that clients reconnect.
fn long_poll_result(subscription: RunSubscription) -> Response {
    let body = async_stream::stream! {
        let result = loop {
            match tokio::time::timeout(HEARTBEAT_INTERVAL, subscription.result()).await {
                Ok(result) => break result,
                Err(_elapsed) => yield Ok("\n".to_owned()),
            }
        };
        yield match result {
            Ok(Ok(values)) => Ok(json::to_text(&values)),
            Ok(Err(error)) => Ok(error_body(&error)),
            Err(error @ RuntimeError::ShuttingDown) => Err(error),
            Err(error) => Ok(error_body(&error.into())),
        };
    };
    let headers = [
        (CONTENT_TYPE, "application/json"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(body)).into_response()
}

fn error_body(error: &RunError) -> String {
    json!({"__error__": error}).to_string()
}
