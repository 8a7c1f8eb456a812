//! A TCP socket whose writes time out if the peer stops reading.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::stall::StallTimer;

/// How long a client may keep sending after its request was rejected.
const LINGER_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Socket {
    stream: TcpStream,
    write_stall_timer: StallTimer,
}

impl Socket {
    pub(super) fn new(stream: TcpStream, stall_timeout: Duration) -> Self {
        // With Nagle's algorithm, each streamed token would wait for the previous one to be acknowledged.
        if let Err(error) = stream.set_nodelay(true) {
            tracing::debug!(%error, "TCP_NODELAY was refused");
        }
        Self {
            stream,
            write_stall_timer: StallTimer::new(stall_timeout),
        }
    }

    /// Discards incoming bytes until the peer closes. Closing with unread bytes would reset the connection, and a
    /// client that is still sending would never see the response.
    pub(super) async fn linger(mut self) {
        let discarded = tokio::time::timeout(
            LINGER_TIMEOUT,
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()),
        )
        .await;
        tracing::trace!(?discarded, "a connection closed");
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.write_stall_timer.watch(context, written).map(Result::flatten)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
