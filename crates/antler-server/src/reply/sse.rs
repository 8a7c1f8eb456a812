//! Server-sent events. Frames are written by hand, because an event's data is already serialised, and because many
//! frames are sent in one write.

use std::io::Write;
use std::pin::pin;

use antler_protocol::{RunError, StreamMode, json};
use antler_runtime::{RunSubscription, RuntimeError, StreamEvent, ThreadSubscription};
use axum::body::Body;
use axum::http::HeaderName;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures::stream::try_unfold;
use futures::{Stream, StreamExt};

use super::{HEARTBEAT_INTERVAL, WRITE_BUFFER_BYTES};

/// The approximate size of a frame without its data: the field names, and the event's name and id.
const FRAME_OVERHEAD_BYTES: usize = 48;

/// Streams a run until it ends. Sends only the events of `modes`, or all events if `modes` is empty.
pub(crate) fn stream_run(subscription: RunSubscription, modes: Vec<StreamMode>) -> Response {
    let with_ids = subscription.run().kwargs.resumable;
    let batches = try_unfold(subscription, async |mut subscription| {
        Ok(subscription.next_events().await?.map(|events| (events, subscription)))
    });
    stream_events(batches, move |event, out| {
        if modes.is_empty() || event.mode().is_none_or(|mode| modes.contains(&mode)) {
            let id = if with_ids { Some(i64::from(event.id)) } else { None };
            write_frame(out, event.name(), id, |out| event.write_data(out));
        }
    })
}

/// Streams a thread until it is deleted. `write` appends the frame of each event that is wanted.
pub(crate) fn stream_thread(
    subscription: ThreadSubscription,
    write: impl Fn(&StreamEvent, &mut Vec<u8>) + Send + 'static,
) -> Response {
    stream_events(
        try_unfold(subscription, async |mut subscription| {
            Ok(subscription.next_events().await?.map(|events| (events, subscription)))
        }),
        write,
    )
}

fn stream_events(
    batches: impl Stream<Item = Result<Vec<StreamEvent>, RuntimeError>> + Send + 'static,
    write: impl Fn(&StreamEvent, &mut Vec<u8>) + Send + 'static,
) -> Response {
    respond(async_stream::try_stream! {
        for await events in batches {
            let events = events?;
            let estimated_bytes: usize = events.iter().map(|event| FRAME_OVERHEAD_BYTES + event.min_data_bytes()).sum();
            let mut frames = Vec::with_capacity(estimated_bytes.min(WRITE_BUFFER_BYTES));
            for event in events {
                write(&event, &mut frames);
                if frames.len() >= WRITE_BUFFER_BYTES {
                    yield std::mem::take(&mut frames);
                }
            }
            if !frames.is_empty() {
                yield frames;
            }
        }
    })
}

/// Sends complete frames as they arrive, and a comment as a heartbeat while there are none.
///
/// An error is sent as an `error` event. On shutdown the connection is aborted instead, so that clients reconnect.
pub(crate) fn respond(frames: impl Stream<Item = Result<Vec<u8>, RuntimeError>> + Send + 'static) -> Response {
    let body = async_stream::stream! {
        let mut frames = pin!(frames);
        loop {
            yield match tokio::time::timeout(HEARTBEAT_INTERVAL, frames.next()).await {
                Err(_elapsed) => Ok(b": heartbeat\n\n".to_vec()),
                Ok(None) => break,
                Ok(Some(Ok(bytes))) => Ok(bytes),
                Ok(Some(Err(error @ RuntimeError::ShuttingDown))) => Err(error),
                Ok(Some(Err(error))) => {
                    let mut frame = Vec::new();
                    write_frame(&mut frame, "error", None, |out| json::write(out, &RunError::from(error)));
                    Ok(frame)
                }
            };
        }
    };
    let headers = [
        (CONTENT_TYPE, "text/event-stream; charset=utf-8"),
        // Without `no-transform`, a proxy may compress the stream, and hold events back to do so.
        (CACHE_CONTROL, "no-store, no-transform"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(body)).into_response()
}

/// Appends one frame to `out`. `write_data` must write a single line, because the Python SDK joins multi-line data
/// incorrectly.
pub(crate) fn write_frame(out: &mut Vec<u8>, name: &str, id: Option<i64>, write_data: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(b"event: ");
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\ndata: ");
    write_data(out);
    if let Some(id) = id {
        write!(out, "\nid: {id}").expect("writing to a Vec cannot fail");
    }
    out.extend_from_slice(b"\n\n");
}
