//! Server-sent events. Frames are written by hand, because an event's data is serialised already and many go in one write.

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

use super::{HEARTBEAT, WRITE_BYTES};

/// Streams a run to its end. Only events of `modes` are sent, unless that is empty.
pub(crate) fn of_run(subscription: RunSubscription, modes: Vec<StreamMode>) -> Response {
    let with_ids = subscription.run().kwargs.resumable;
    let batches = try_unfold(subscription, async |mut it| Ok(it.next_events().await?.map(|events| (events, it))));
    of_events(batches, move |event, out| {
        if modes.is_empty() || event.mode().is_none_or(|mode| modes.contains(&mode)) {
            write_frame(out, event.name(), with_ids.then(|| event.id.into()), |out| event.write_data(out));
        }
    })
}

/// Streams a thread until it is deleted. `write` appends the frame of each event that is wanted.
pub(crate) fn of_thread(
    subscription: ThreadSubscription,
    write: impl Fn(&StreamEvent, &mut Vec<u8>) + Send + 'static,
) -> Response {
    of_events(try_unfold(subscription, async |mut it| Ok(it.next_events().await?.map(|events| (events, it)))), write)
}

fn of_events(
    batches: impl Stream<Item = Result<Vec<StreamEvent>, RuntimeError>> + Send + 'static,
    write: impl Fn(&StreamEvent, &mut Vec<u8>) + Send + 'static,
) -> Response {
    respond(async_stream::try_stream! {
        for await events in batches {
            let mut frames = Vec::new();
            for event in events? {
                write(&event, &mut frames);
                if frames.len() >= WRITE_BYTES {
                    yield std::mem::take(&mut frames);
                }
            }
            if !frames.is_empty() {
                yield frames;
            }
        }
    })
}

/// Sends whole frames as they come, and a comment when none has for a while.
///
/// A failure becomes an `error` event. A shutdown breaks the connection instead, which has clients reconnect.
pub(crate) fn respond(frames: impl Stream<Item = Result<Vec<u8>, RuntimeError>> + Send + 'static) -> Response {
    let body = async_stream::stream! {
        let mut frames = pin!(frames);
        loop {
            yield match tokio::time::timeout(HEARTBEAT, frames.next()).await {
                Err(_silence) => Ok(b": heartbeat\n\n".to_vec()),
                Ok(None) => break,
                Ok(Some(passed @ (Ok(_) | Err(RuntimeError::ShuttingDown)))) => passed,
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
        (CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(body)).into_response()
}

/// `write_data` must write one line: the Python SDK joins several wrongly.
pub(crate) fn write_frame(out: &mut Vec<u8>, name: &str, id: Option<i64>, write_data: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(b"event: ");
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\ndata: ");
    write_data(out);
    if let Some(id) = id {
        write!(out, "\nid: {id}").expect("a Vec takes any write");
    }
    out.extend_from_slice(b"\n\n");
}
