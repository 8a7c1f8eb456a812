//! Forwards a preview's requests to a server in the thread's sandbox, using a new connection for each request.
//!
//! That server is not trusted, so only allowlisted headers are forwarded, in either direction. It never sees cookies,
//! API keys or proxy headers. It cannot set cookies, relax a security policy, or send a proxy an instruction such as
//! `X-Accel-Redirect`.

use std::fmt::Display;

use antler_sandbox::Shell;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{HOST, LOCATION};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::Response;
use futures::StreamExt;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use reqwest::Url;
use tokio_util::task::AbortOnDropHandle;

use super::PreviewPath;
use super::rewrite::{self, Syntax};
use crate::access::is_loopback;
use crate::error::{ApiError, Result};

const REQUEST_HEADERS: [&str; 9] = [
    "accept",
    "accept-language",
    "content-length",
    "content-type",
    "hx-request",
    "last-event-id",
    "range",
    "user-agent",
    "x-requested-with",
];
const RESPONSE_HEADERS: [&str; 5] = [
    "accept-ranges",
    "content-encoding",
    "content-length",
    "content-range",
    "content-type",
];

pub(super) async fn forward(shell: &Shell, port: u16, url: &PreviewPath<'_>, request: Request) -> Result<Response> {
    let bad_gateway =
        |cause: &dyn Display| ApiError::new(StatusCode::BAD_GATEWAY, format!("Port {port} cannot be shown: {cause}"));
    let (original, body) = request.into_parts();
    let query = original
        .uri
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    let target = format!("{}{query}", url.subpath);
    let mut request = Request::builder()
        .method(&original.method)
        .uri(&target)
        .header(HOST, format!("localhost:{port}"))
        .body(body)
        .map_err(ApiError::invalid)?;
    copy_headers(&REQUEST_HEADERS, &original.headers, request.headers_mut());

    let (stream, connection_slot) = shell.connect(port).await.map_err(|error| bad_gateway(&error))?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream))
        .await
        .map_err(|error| bad_gateway(&error))?;
    let connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let upstream = sender
        .send_request(request)
        .await
        .map_err(|error| bad_gateway(&error))?;

    let (upstream, body) = upstream.into_parts();
    // The body owns the connection, which therefore closes when the browser stops reading.
    let body = Body::new(body).into_data_stream().inspect(move |_| {
        let _held = (&connection, &connection_slot);
    });
    let mut response = Response::new(Body::from_stream(body));
    *response.status_mut() = upstream.status;
    let headers = response.headers_mut();
    copy_headers(&RESPONSE_HEADERS, &upstream.headers, headers);
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    if upstream.status.is_redirection()
        && let Some(location) = upstream.headers.get(LOCATION)
    {
        let location = String::from_utf8_lossy(location.as_bytes());
        let subpath = redirect_target(port, &target, &location)
            .ok_or_else(|| bad_gateway(&format!("it redirects to {location}, which is outside the preview")))?;
        let location = HeaderValue::try_from(format!("{}{subpath}", url.root)).map_err(|error| bad_gateway(&error))?;
        headers.insert(LOCATION, location);
    }
    match Syntax::of(&response) {
        Some(syntax) if original.method != Method::HEAD => rewrite::apply(syntax, response, url.root).await,
        _ => Ok(response),
    }
}

fn copy_headers(names: &[&'static str], from: &HeaderMap, to: &mut HeaderMap) {
    for &name in names {
        if let Some(value) = from.get(name) {
            to.insert(name, value.clone());
        }
    }
}

/// Resolves a redirect from `current`, and returns its path, query and fragment unless it leaves the server.
///
/// The result never contains `..`, which could lead out of the preview's root to the API. The Content-Security-Policy
/// would not prevent that, because browsers ignore the paths in a policy after a redirect.
fn redirect_target(port: u16, current: &str, location: &str) -> Option<String> {
    let current = Url::parse(&format!("http://localhost:{port}{current}")).ok()?;
    let url = current.join(location).ok()?;
    let is_local = is_loopback(url.host_str()?.trim_matches(['[', ']']));
    if url.scheme() != "http" || !is_local || url.port_or_known_default() != Some(port) {
        return None;
    }
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let fragment = url.fragment().map(|name| format!("#{name}")).unwrap_or_default();
    Some(format!("{}{query}{fragment}", url.path()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_stays_inside_the_preview() {
        for (location, expected) in [
            ("/done?id=1#top", Some("/done?id=1#top")),
            ("next", Some("/a/next")),
            ("http://127.0.0.1:8000/b", Some("/b")),
            ("../../../../threads", Some("/threads")),
            ("/%2e%2e/%2E./threads", Some("/threads")),
            (r"/x\..\..\threads", Some("/threads")),
            ("http://localhost:9000/", None),
            ("//stranger.example:8000/", None),
            ("javascript:alert(1)", None),
        ] {
            assert_eq!(
                redirect_target(8000, "/a/b?c", location).as_deref(),
                expected,
                "{location}"
            );
        }
    }
}
