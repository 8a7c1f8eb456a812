//! Reads a response's body in batches.
//!
//! A provider sends each token as a separate chunk, and hyper yields one chunk at a time, even when hundreds arrived in
//! one packet. A small task joins those chunks, so that the run and its subscribers wake once for all of them.

use reqwest::Response;
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio_util::task::AbortOnDropHandle;

/// Limits the size of a batch, so that its first token is not delayed for long.
const MAX_BATCH_BYTES: usize = 32 * 1024;

/// A response's body, read in batches. Dropping it closes the request.
pub(crate) struct Body {
    batches: mpsc::Receiver<reqwest::Result<Vec<u8>>>,
    _reader: AbortOnDropHandle<()>,
}

impl Body {
    pub(crate) fn of(mut response: Response) -> Self {
        let (sender, batches) = mpsc::channel(1);
        let reader = tokio::spawn(async move {
            loop {
                let mut batch = Vec::new();
                let has_more = read_batch(&mut response, &mut batch).await;
                if !batch.is_empty() && sender.send(Ok(batch)).await.is_err() {
                    return;
                }
                match has_more {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => return drop(sender.send(Err(error)).await),
                }
            }
        });
        Self {
            batches,
            _reader: AbortOnDropHandle::new(reader),
        }
    }

    pub(crate) async fn next(&mut self) -> reqwest::Result<Option<Vec<u8>>> {
        self.batches.recv().await.transpose()
    }
}

/// Waits for one chunk, then appends it to `batch` along with any further chunks that are ready. Returns `false` at the
/// end of the body.
async fn read_batch(response: &mut Response, batch: &mut Vec<u8>) -> reqwest::Result<bool> {
    while batch.len() < MAX_BATCH_BYTES {
        // Yielding lets the connection's task deliver the chunks that it has already received.
        let chunk = tokio::select! {
            biased;
            chunk = response.chunk() => chunk?,
            () = yield_now(), if !batch.is_empty() => break,
        };
        let Some(chunk) = chunk else { return Ok(false) };
        batch.extend_from_slice(&chunk);
    }
    Ok(true)
}
