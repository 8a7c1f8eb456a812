//! A response's bytes, in as few pieces as their arrival allows.
//!
//! A provider sends each token as a chunk of its own, and hyper hands over one chunk at a time, also when hundreds came in
//! one packet. A small task gathers those, so that the run and its followers wake once for all of them.

use reqwest::Response;
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio_util::task::AbortOnDropHandle;

/// Bounds how long the first token of a burst waits for the last.
const MAX_BATCH_BYTES: usize = 32 * 1024;

/// Dropping it closes the request.
pub(crate) struct Body {
    pieces: mpsc::Receiver<reqwest::Result<Vec<u8>>>,
    _gathering: AbortOnDropHandle<()>,
}

impl Body {
    pub(crate) fn of(mut response: Response) -> Self {
        let (sender, pieces) = mpsc::channel(1);
        let gathering = tokio::spawn(async move {
            loop {
                let mut piece = Vec::new();
                let has_more = gather(&mut response, &mut piece).await;
                if !piece.is_empty() && sender.send(Ok(piece)).await.is_err() {
                    return;
                }
                match has_more {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(fault) => return drop(sender.send(Err(fault)).await),
                }
            }
        });
        Self { pieces, _gathering: AbortOnDropHandle::new(gathering) }
    }

    pub(crate) async fn next(&mut self) -> reqwest::Result<Option<Vec<u8>>> {
        self.pieces.recv().await.transpose()
    }
}

/// Waits for a chunk, adds those that follow it at once, and tells whether the body goes on.
async fn gather(response: &mut Response, piece: &mut Vec<u8>) -> reqwest::Result<bool> {
    while piece.len() < MAX_BATCH_BYTES {
        // Yielding lets the connection's task hand over what it holds already.
        let chunk = tokio::select! {
            biased;
            chunk = response.chunk() => chunk?,
            () = yield_now(), if !piece.is_empty() => break,
        };
        let Some(chunk) = chunk else { return Ok(false) };
        piece.extend_from_slice(&chunk);
    }
    Ok(true)
}
