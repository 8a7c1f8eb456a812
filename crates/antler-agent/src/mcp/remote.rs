//! The HTTP client for an MCP server. It adds the configured headers and a valid OAuth token to every request.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use antler_config::McpEndpoint;
use antler_net::{new_client, same_origin_redirects};
use futures::stream::BoxStream;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse};
use sse_stream::Sse;

use super::error::Failure;
use super::oauth::Tokens;

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;
pub(super) type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct Remote {
    http: Client,
    tokens: Option<Arc<Tokens>>,
}

impl Remote {
    pub(super) async fn new(endpoint: &McpEndpoint) -> Result<Self, Failure> {
        let http = client(&endpoint.url, headers(endpoint)?).await?;
        let Some(oauth) = endpoint.oauth.as_deref() else {
            return Ok(Self { http, tokens: None });
        };
        // The token issuer is a third party, so it must not receive the MCP server's headers.
        let tokens = Tokens::new(oauth.clone(), client(&oauth.token_url, HeaderMap::new()).await?);
        Ok(Self {
            http,
            tokens: Some(Arc::new(tokens)),
        })
    }

    /// Posts a message and ignores the response's body, because the answer arrives on the event stream.
    pub(super) async fn post(&self, url: &Url, message: &ClientJsonRpcMessage) -> Result<(), HttpError> {
        let send = |headers: Headers| async move {
            let request = self
                .http
                .post(url.clone())
                .headers(headers.into_iter().collect())
                .json(message);
            request.send().await?.error_for_status()?;
            Ok(())
        };
        self.authorized(Headers::new(), send).await
    }

    /// Sends a request with the current token. A request that gets a 401 has had no effect, so it is retried once with
    /// a new token.
    async fn authorized<T, F>(&self, headers: Headers, send: impl Fn(Headers) -> F) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        let Some(tokens) = &self.tokens else {
            return send(headers).await;
        };
        let with_token = |token| headers.clone().into_iter().chain([(AUTHORIZATION, token)]).collect();
        let token = tokens.header(None).await.map_err(io::Error::other)?;
        match send(with_token(token.clone())).await {
            Err(error) if is_unauthorized(&error) => {}
            outcome => return outcome,
        }
        let renewed = tokens.header(Some(&token)).await.map_err(io::Error::other)?;
        send(with_token(renewed)).await
    }
}

impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let send = |headers| {
            self.http
                .post_message(uri.clone(), message.clone(), session.clone(), None, headers)
        };
        self.authorized(headers, send).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.authorized(headers, |headers| {
            self.http.delete_session(uri.clone(), session.clone(), None, headers)
        })
        .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let send = |headers| {
            self.http
                .get_stream(uri.clone(), session.clone(), last_event.clone(), None, headers)
        };
        self.authorized(headers, send).await
    }
}

fn is_unauthorized(error: &HttpError) -> bool {
    match error {
        HttpError::AuthRequired(_) => true,
        HttpError::Client(error) => error.status() == Some(StatusCode::UNAUTHORIZED),
        // rmcp reports a 401 without a `WWW-Authenticate` header only as text.
        HttpError::UnexpectedServerResponse(text) => text.starts_with("HTTP 401"),
        _ => false,
    }
}

fn headers(endpoint: &McpEndpoint) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    for (name, value) in &endpoint.headers {
        let parsed = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value.expose().trim()).ok());
        let (name, mut value) = parsed.ok_or_else(|| Failure(format!("its header `{name}` is not valid in HTTP")))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

async fn client(url: &Url, headers: HeaderMap) -> Result<Client, Failure> {
    let built = new_client(url, |builder| {
        builder.default_headers(headers).redirect(same_origin_redirects())
    })
    .await;
    built.map_err(|error| Failure::of(&error))
}
