//! A timeout for I/O that makes no progress.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

/// The timer runs only while a poll is pending, so time that the server itself spends does not count against the peer.
pub(super) struct StallTimer {
    timeout: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl StallTimer {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, timer: None }
    }

    /// Passes on the outcome of a poll, or fails if the polls have been pending for too long.
    pub(super) fn watch<T>(&mut self, context: &mut Context<'_>, poll: Poll<T>) -> Poll<io::Result<T>> {
        if poll.is_ready() {
            self.timer = None;
            return poll.map(Ok);
        }
        ready!(
            self.timer
                .get_or_insert_with(|| Box::pin(sleep(self.timeout)))
                .as_mut()
                .poll(context)
        );
        Poll::Ready(Err(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("the client stalled for {:?}", self.timeout),
        )))
    }
}
