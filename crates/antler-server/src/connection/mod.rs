//! Serves HTTP/1 connections. A slow peer is tolerated, but one that stalls is disconnected.

mod body;
mod compression;
mod socket;
mod stall;

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr};
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use axum::serve::Listener;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::compression::Compression;
use self::socket::Socket;
use crate::body_budget::BodyBudget;

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    /// The time to receive a request's headers, from the start of the connection or its last response. This is
    /// therefore also the idle timeout.
    headers: Duration,
    /// The longest wait for more bytes of a request's body, or for the peer to accept more bytes of a response.
    stall: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        // Proxies usually close an idle connection after 60 s. Our timeout is longer, so that a proxy never sends a
        // request on a connection that we are closing.
        Self {
            headers: Duration::from_secs(75),
            stall: Duration::from_secs(60),
        }
    }
}

#[derive(Clone)]
struct Server {
    routes: Router,
    timeouts: Timeouts,
    /// Bounds the memory that large request bodies use.
    budget: BodyBudget,
    compression: Compression,
    peer: Peer,
}

/// The address at the other end of a request's connection, which may be a proxy's. Every request has this extension.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub(crate) IpAddr);

/// Serves until `shutdown`, and then until the open requests are answered.
pub(crate) async fn serve(
    mut listener: TcpListener,
    routes: Router,
    timeouts: Timeouts,
    shutdown: impl Future<Output = ()>,
) {
    // `with_state` builds each route now, rather than for every request.
    let server = Server {
        routes: routes.with_state(()),
        timeouts,
        budget: BodyBudget::default(),
        compression: Compression::default(),
        // Each connection replaces this placeholder with its own peer.
        peer: Peer(Ipv4Addr::UNSPECIFIED.into()),
    };
    let mut shutdown = pin!(shutdown);
    let stopping = CancellationToken::new();
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            // axum's `accept` retries after errors, such as running out of file descriptors.
            (stream, peer) = Listener::accept(&mut listener) => {
                let peer = Peer(peer.ip().to_canonical());
                connections.spawn(Server { peer, ..server.clone() }.handle_connection(stream, stopping.child_token()));
            }
            Some(_) = connections.join_next() => {}
            () = &mut shutdown => break,
        }
    }
    drop(listener);
    stopping.cancel();
    while connections.join_next().await.is_some() {}
}

impl Server {
    async fn handle_connection(self, stream: TcpStream, stopping: CancellationToken) {
        let mut socket = Socket::new(stream, self.timeouts.stall);
        match self.serve_requests(&mut socket, &stopping).await {
            Ok(()) => {
                stopping.run_until_cancelled(socket.linger()).await;
            }
            Err(error) => tracing::debug!(?error, "a connection failed"),
        }
    }

    async fn serve_requests(&self, socket: &mut Socket, stopping: &CancellationToken) -> hyper::Result<()> {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.timeouts.headers)
                .serve_connection(TokioIo::new(socket), service_fn(|request| self.handle_request(request)))
        );
        if let Some(outcome) = stopping.run_until_cancelled(connection.as_mut()).await {
            return outcome;
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    }

    /// If a body is left unread, hyper closes the connection without telling the client, whose next request then fails.
    /// So this drains the body, or else adds `Connection: close` to the response.
    async fn handle_request(&self, mut request: Request<Incoming>) -> Result<Response, Infallible> {
        request.extensions_mut().insert(self.peer);
        let route = |request| {
            self.compression
                .route(self.routes.clone(), request, self.peer.0.is_loopback())
        };
        if request.body().is_end_stream() {
            return route(request.map(Body::new)).await;
        }
        let (mut parts, incoming) = request.into_parts();
        let (body, unread) = body::wrap(incoming, self.timeouts.stall);
        let reservation = self.budget.reservation();
        parts.extensions.insert(reservation.clone());
        let mut response = route(Request::from_parts(parts, Body::new(body))).await?;
        // The budget is released only now, because the handler held the parsed body until it returned.
        drop(reservation);
        if !unread.drain().await {
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

#[cfg(test)]
mod tests;
