//! Wraps a request's body so that reading fails if the client stalls, and so that the connection can drain whatever the
//! handler left unread.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::oneshot;

use super::stall::StallTimer;

/// To keep a connection alive, the server drains up to this many unread bytes, for up to `DRAIN_TIMEOUT`.
const MAX_DRAIN_BYTES: usize = 1 << 20;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn wrap(incoming: Incoming, stall_timeout: Duration) -> (HandlerBody, UnreadBody) {
    let (return_sender, return_receiver) = oneshot::channel();
    (
        HandlerBody {
            inner: Some((incoming, return_sender)),
            stall_timer: StallTimer::new(stall_timeout),
        },
        UnreadBody(return_receiver),
    )
}

pub(super) struct HandlerBody {
    inner: Option<(Incoming, oneshot::Sender<Incoming>)>,
    stall_timer: StallTimer,
}

impl Body for HandlerBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { inner, stall_timer } = self.get_mut();
        let Some((incoming, _)) = inner else {
            return Poll::Ready(None);
        };
        let frame = Pin::new(incoming).poll_frame(context);
        let frame = match ready!(stall_timer.watch(context, frame)) {
            Ok(frame) => frame.map(|frame| frame.map_err(BoxError::from)),
            Err(stalled) => Some(Err(stalled.into())),
        };
        if matches!(frame, Some(Err(_))) {
            *inner = None;
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.inner
            .as_ref()
            .map(|(incoming, _)| incoming.size_hint())
            .unwrap_or_default()
    }
}

impl Drop for HandlerBody {
    fn drop(&mut self) {
        if let Some((incoming, return_sender)) = self.inner.take() {
            // The receiver is gone if the connection has closed.
            let _ = return_sender.send(incoming);
        }
    }
}

/// Receives the body when the handler drops it, unless reading it failed.
pub(super) struct UnreadBody(oneshot::Receiver<Incoming>);

impl UnreadBody {
    /// Reads the rest of the body if it is small. Returns whether the connection can be reused.
    pub(super) async fn drain(mut self) -> bool {
        let Ok(unread) = self.0.try_recv() else { return false };
        if unread.is_end_stream() {
            return true;
        }
        if unread.size_hint().lower() > MAX_DRAIN_BYTES as u64 {
            return false;
        }
        let read = axum::body::to_bytes(axum::body::Body::new(unread), MAX_DRAIN_BYTES);
        matches!(tokio::time::timeout(DRAIN_TIMEOUT, read).await, Ok(Ok(_)))
    }
}
