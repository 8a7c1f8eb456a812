//! Compresses a response's body with zstd while it is sent.
//!
//! Each `values` event repeats the thread's state, as does each entry of a history. The encoder's window is large
//! enough to encode such a repetition as a back-reference.

use std::io::{self, Write};

use axum::body::Body;
use axum::http::HeaderValue;
use axum::http::header::{ACCEPT_ENCODING, ACCEPT_RANGES, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, VARY};
use axum::response::Response;
use futures::Stream;
use tokio::sync::OwnedSemaphorePermit;
use zstd::stream::write::Encoder;

const LEVEL: i32 = 1;
/// The encoder's window is 2^23 bytes, or 8 MiB, which is the most that HTTP clients accept (RFC 9659).
const WINDOW_LOG: u32 = 23;
/// Compressing this many bytes takes about a millisecond, after which the task yields to other tasks.
const SLICE_BYTES: usize = 256 << 10;

/// `permit` counts toward the limit on concurrent encoders, and is held until the body has been sent or dropped.
pub(super) fn compress(mut response: Response, permit: OwnedSemaphorePermit) -> Response {
    let headers = response.headers_mut();
    // A partial response is not compressed, because its `Content-Range` refers to the uncompressed bytes.
    if headers.contains_key(CONTENT_RANGE) {
        return response;
    }
    headers.remove(ACCEPT_RANGES);
    headers.remove(CONTENT_LENGTH);
    headers.insert(CONTENT_ENCODING, HeaderValue::from_static("zstd"));
    headers.append(VARY, ACCEPT_ENCODING.into());
    response.map(|body| Body::from_stream(encode(body, permit)))
}

/// Flushes after each chunk of `body`, so that no event waits for the next.
fn encode(body: Body, permit: OwnedSemaphorePermit) -> impl Stream<Item = io::Result<Vec<u8>>> {
    async_stream::try_stream! {
        let _permit = permit;
        let mut encoder = Encoder::new(Vec::new(), LEVEL)?;
        encoder.window_log(WINDOW_LOG)?;
        for await chunk in body.into_data_stream() {
            let chunk = chunk.map_err(io::Error::other)?;
            for slice in chunk.chunks(SLICE_BYTES) {
                encoder.write_all(slice)?;
                if slice.len() == SLICE_BYTES {
                    tokio::task::yield_now().await;
                }
            }
            encoder.flush()?;
            yield std::mem::take(encoder.get_mut());
        }
        yield encoder.finish()?;
    }
}
