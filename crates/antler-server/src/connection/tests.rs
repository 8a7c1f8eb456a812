use std::future::pending;

use axum::routing::{get, post};
use futures::{StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::*;
use crate::extract::RawBody;

const TIMEOUT: Duration = Duration::from_millis(600);
/// One pause is well within `TIMEOUT`, but eight together exceed it.
const PAUSE: Duration = Duration::from_millis(100);
const TEST_TIMEOUT: Duration = Duration::from_secs(20);

/// Starts a server with `routes`, sends `request` to it, and returns the client's connection.
async fn send(routes: Router, request: &str) -> TcpStream {
    let routes = routes.route("/echo", post(async |RawBody(json)| json.to_string()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    tokio::spawn(serve(
        listener,
        routes,
        Timeouts {
            headers: TIMEOUT,
            stall: TIMEOUT,
        },
        pending(),
    ));
    client.write_all(request.as_bytes()).await.unwrap();
    client
}

async fn read_until_closed(mut client: TcpStream) -> String {
    let mut response = String::new();
    timeout(TEST_TIMEOUT, client.read_to_string(&mut response))
        .await
        .expect("the connection stayed open")
        .unwrap();
    response
}

#[tokio::test]
async fn silent_unfinished_and_idle_connections_are_closed() {
    for (request, response_count) in [("", 0), ("GET / HTTP/1.1\r\nHost", 0), ("GET / HTTP/1.1\r\n\r\n", 1)] {
        assert_eq!(
            read_until_closed(send(Router::new(), request).await)
                .await
                .matches("HTTP/1.1")
                .count(),
            response_count
        );
    }
}

#[tokio::test]
async fn a_stalled_body_is_refused() {
    let response =
        read_until_closed(send(Router::new(), "POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\n[1,").await).await;
    assert!(
        response.starts_with("HTTP/1.1 400") && response.contains("stalled"),
        "{response}"
    );
    assert!(response.contains("connection: close"));
}

#[tokio::test(start_paused = true)]
async fn a_slow_body_does_not_time_out() {
    let mut client = send(Router::new(), "POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\n").await;
    for byte in b"[1,2,3,4]" {
        sleep(PAUSE).await;
        client.write_u8(*byte).await.unwrap();
    }
    assert!(read_until_closed(client).await.ends_with("[1,2,3,4]"));
}

#[tokio::test]
async fn a_response_may_pause_for_longer_than_the_timeout() {
    let late = async || Body::from_stream(stream::once(sleep(TIMEOUT * 2)).map(|()| Ok::<_, Infallible>("at last")));
    let client = send(Router::new().route("/", get(late)), "GET / HTTP/1.1\r\n\r\n").await;
    assert!(read_until_closed(client).await.contains("at last"));
}

#[tokio::test]
async fn a_response_that_is_never_read_is_dropped() {
    let dropped = CancellationToken::new();
    // The body holds the token's drop guard, so the token is cancelled when the server drops the body.
    let endless = |dropped: CancellationToken| {
        let next = async |guard| Some((Ok::<_, Infallible>(vec![0; 1 << 16]), guard));
        Body::from_stream(stream::unfold(dropped.drop_guard(), next))
    };
    let routes = Router::new().route("/", get(async move |axum::extract::State(dropped)| endless(dropped)));
    let _client = send(routes.with_state(dropped.clone()), "GET / HTTP/1.1\r\n\r\n").await;
    timeout(TEST_TIMEOUT, dropped.cancelled())
        .await
        .expect("the response was not dropped");
}
