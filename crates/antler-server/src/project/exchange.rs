//! HTTP requests and responses, as messages to and from a worker. `asgi.py` is the worker's side.

use antler_host::{Call, HostError, Incoming};
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request};
use axum::response::Response;
use bytes::Bytes;
use futures::StreamExt;
use serde::{Deserialize, Serialize};

/// Header names and values, decoded as Latin-1, which maps every byte to one character.
#[derive(Serialize, Deserialize)]
pub(super) struct Headers(Vec<(String, String)>);

#[derive(Serialize, Deserialize)]
pub(super) struct RequestHead {
    method: String,
    path: String,
    query: String,
    headers: Headers,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ResponseHead {
    status: u16,
    headers: Headers,
}

impl Headers {
    fn of(headers: &HeaderMap) -> Self {
        let text = |value: &HeaderValue| value.as_bytes().iter().copied().map(char::from).collect();
        Self(Vec::from_iter(
            headers.iter().map(|(name, value)| (name.to_string(), text(value))),
        ))
    }

    fn into_map(self) -> Result<HeaderMap, axum::http::Error> {
        let parse = |(name, value): (String, String)| {
            let bytes = Vec::from_iter(value.chars().map(|character| character as u8));
            Ok((HeaderName::try_from(name)?, HeaderValue::try_from(bytes)?))
        };
        self.0.into_iter().map(parse).collect()
    }
}

impl RequestHead {
    pub(super) fn of(parts: &Parts) -> Self {
        Self {
            method: parts.method.to_string(),
            path: parts.uri.path().to_owned(),
            query: parts.uri.query().unwrap_or_default().to_owned(),
            headers: Headers::of(&parts.headers),
        }
    }

    pub(super) fn into_request(self, body: Bytes) -> Result<Request<Body>, HostError> {
        let separator = if self.query.is_empty() { "" } else { "?" };
        let uri = format!("{}{separator}{}", self.path, self.query);
        let request = Request::builder().method(&*self.method).uri(uri).body(Body::from(body));
        let mut request = request.map_err(invalid)?;
        *request.headers_mut() = self.headers.into_map().map_err(invalid)?;
        Ok(request)
    }
}

impl ResponseHead {
    pub(super) fn into_response(self, body: Body) -> Result<Response, HostError> {
        let mut response = Response::builder().status(self.status).body(body).map_err(invalid)?;
        *response.headers_mut() = self.headers.into_map().map_err(invalid)?;
        Ok(response)
    }
}

fn invalid(error: axum::http::Error) -> HostError {
    HostError::Protocol(error.to_string())
}

/// Sends the worker the response to a request that it made. The worker acknowledges each chunk, and the next is sent
/// only then.
pub(super) async fn respond(mut call: Call, response: impl Future<Output = Response>) {
    // The only message that the worker can send before the response is a cancellation.
    let (parts, body) = tokio::select! {
        response = response => response.into_parts(),
        _ = call.next() => return,
    };
    let head = ResponseHead {
        status: parts.status.as_u16(),
        headers: Headers::of(&parts.headers),
    };
    call.send("start", &head, &[]);
    let mut chunks = body.into_data_stream();
    loop {
        let chunk = tokio::select! {
            chunk = chunks.next() => chunk,
            _ = call.next() => return,
        };
        match chunk {
            Some(Ok(chunk)) => call.send("chunk", &(), &chunk),
            Some(Err(error)) => return call.fail(error),
            None => return call.reply(&(), &[]),
        }
        if !matches!(call.next().await, Ok(Incoming::Message(_))) {
            return;
        }
    }
}
