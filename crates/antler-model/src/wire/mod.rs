//! Wire formats: how each family of providers encodes a request and a reply.
//!
//! Requests follow the vendor's specification strictly. Replies are read leniently, since compatible servers differ.

pub(crate) mod anthropic;
pub(crate) mod chat_completions;
#[cfg(fuzzing)]
pub mod fuzz;
pub(crate) mod gemini;
mod history;
mod lenient;
pub(crate) mod ollama;
pub(crate) mod openai;
mod parts;
#[cfg(test)]
mod properties;
pub(crate) mod responses;

use antler_config::ModelConfig;
use antler_protocol::json;
use reqwest::Client;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde::Serialize;

use crate::http::{self, BodyEvents, Endpoint, EventStream, Framing};
use crate::reply::ReplyBuilder;
use crate::server_limits::ServerLimits;
use crate::settings::Settings;
use crate::{ChatRequest, ModelError};

pub(crate) trait Wire: Sized + Send + Sync + 'static {
    const FRAMING: Framing = Framing::Sse;

    type Decoder: Decoder;

    /// Translates the settings, and gives `endpoint` its path and credentials.
    fn new(
        config: &ModelConfig,
        thinking: bool,
        settings: Settings,
        endpoint: &mut Endpoint,
    ) -> Result<Self, ModelError>;

    /// Returns the request's body. The value borrows from `request`, so that the history is copied only once, during
    /// serialisation.
    fn body<'a>(&'a self, request: &'a ChatRequest, limits: &ServerLimits) -> impl Serialize + Send;

    /// Adds the headers that depend on what the server accepts.
    fn add_headers(&self, _limits: &ServerLimits, _endpoint: &mut Endpoint) -> Result<(), ModelError> {
        Ok(())
    }

    /// The maximum number of tools that a request may offer, if the vendor documents a limit.
    fn max_tools(&self) -> Option<usize> {
        None
    }

    /// `estimated_bytes` is the initial capacity of the body's buffer. A long thread's body would otherwise be copied
    /// several times as it grows.
    fn send(
        client: &Client,
        mut endpoint: Endpoint,
        body: impl Serialize + Send,
        estimated_bytes: usize,
    ) -> impl Future<Output = Result<EventStream, ModelError>> + Send {
        let mut bytes = Vec::with_capacity(estimated_bytes);
        json::write(&mut bytes, &body);
        endpoint
            .headers
            .entry(CONTENT_TYPE)
            .or_insert(HeaderValue::from_static("application/json"));
        let request = client.post(endpoint.url).headers(endpoint.headers).body(bytes);
        async {
            let response = http::error_for_status(request.send().await.map_err(http::connection_error)?).await?;
            Ok(EventStream::Direct(BodyEvents::new(response, Self::FRAMING)))
        }
    }
}

/// Reads the events of one response.
pub(crate) trait Decoder: Default + Send {
    /// Adds one event to the reply.
    fn decode(&mut self, event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError>;
}
