//! Wire formats: how each family of providers spells a request and a reply. Written strictly, read leniently.

pub(crate) mod anthropic;
pub(crate) mod chat_completions;
#[cfg(fuzzing)]
pub mod fuzz;
pub(crate) mod gemini;
mod history;
mod lenient;
pub(crate) mod ollama;
mod parts;
#[cfg(test)]
mod properties;

use antler_config::ModelConfig;
use reqwest::{Client, Response};
use serde::Serialize;

use crate::http::{self, Endpoint, Framing};
use crate::reply::ReplyBuilder;
use crate::settings::Settings;
use crate::{ChatRequest, ModelError};

pub(crate) trait Wire: Sized + Send + Sync + 'static {
    const FRAMING: Framing = Framing::Sse;

    /// Translates the settings, and gives `endpoint` its path and credentials.
    fn new(
        config: &ModelConfig,
        thinking: bool,
        settings: Settings,
        endpoint: &mut Endpoint,
    ) -> Result<Self, ModelError>;

    /// The request's JSON. It borrows, so that the history is copied only once, into the body.
    fn body<'a>(&'a self, request: &'a ChatRequest) -> impl Serialize + Send;

    /// Adds one event of the response to the reply.
    fn decode(event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError>;

    fn post(
        client: &Client,
        endpoint: &Endpoint,
        body: impl Serialize + Send,
    ) -> impl Future<Output = Result<Response, ModelError>> + Send {
        let request = client.post(endpoint.url.clone()).headers(endpoint.headers.clone()).json(&body);
        async { request.send().await.map_err(http::connection_error) }
    }
}
