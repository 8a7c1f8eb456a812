//! Calls OpenAI's Responses, embeddings and models endpoints through `async-openai`.
//!
//! `async-openai` builds each request, and parses each reply into Antler's own types, through its `_byot` ("bring your
//! own types") methods. Its HTTP service is replaced, because the default service has different retry rules, and drops
//! the `Retry-After` header and any error body that is not in OpenAI's format.

use std::io;
use std::sync::{Arc, OnceLock};

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::types::stream::StreamResponse;
use futures::{Stream, StreamExt};
use reqwest::Response;
use reqwest::header::HeaderMap;
use secrecy::SecretString;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{BodyEvents, Endpoint, Framing, ReadOutcome, connection_error, error_for_status, invalid_json};
use crate::ModelError;

/// A placeholder event that replaces a keep-alive comment. `async-openai` drops comments, so they would not reset the
/// idle timeout.
const KEEP_ALIVE: &str = "null";

pub(crate) struct OpenAiClient {
    http: reqwest::Client,
    config: EndpointConfig,
}

impl OpenAiClient {
    /// `endpoint` is the API's base URL, with its credentials.
    pub(crate) fn new(http: &reqwest::Client, endpoint: Endpoint) -> Self {
        Self {
            http: http.clone(),
            config: EndpointConfig {
                endpoint,
                no_key: SecretString::default(),
            },
        }
    }

    pub(crate) async fn stream_response(self, body: impl Serialize) -> Result<OpenAiEvents, ModelError> {
        let failure = Arc::new(OnceLock::new());
        let shared_failure = failure.clone();
        let client = self.into_client(move |response| {
            let body = reqwest::Body::wrap_stream(well_formed_events(response, shared_failure.clone()));
            ::http::Response::new(body).into()
        });
        let events = client.responses().create_stream_byot(body).await.map_err(model_error)?;
        Ok(OpenAiEvents { events, failure })
    }

    pub(crate) async fn embed<T: DeserializeOwned>(self, body: impl Serialize) -> Result<T, ModelError> {
        self.into_client(std::convert::identity)
            .embeddings()
            .create_byot(body)
            .await
            .map_err(model_error)
    }

    pub(crate) async fn list_models<T: DeserializeOwned>(self) -> Result<T, ModelError> {
        self.into_client(std::convert::identity)
            .models()
            .list_byot()
            .await
            .map_err(model_error)
    }

    /// Builds the `async-openai` client, which passes each successful response through `map_response` first.
    fn into_client(
        self,
        map_response: impl Fn(Response) -> Response + Clone + Send + Sync + 'static,
    ) -> async_openai::Client<EndpointConfig> {
        let http = self.http.clone();
        let service = tower::service_fn(move |request: HttpRequestFactory| {
            let http = http.clone();
            let map_response = map_response.clone();
            async move {
                let response = http.execute(request.build().await?).await?;
                error_for_status(response)
                    .await
                    .map(map_response)
                    .map_err(|error| OpenAIError::Boxed(error.into()))
            }
        });
        async_openai::Client::build(self.http, self.config).with_http_service(service)
    }
}

/// The events of a streamed response, as parsed by `async-openai`.
pub(crate) struct OpenAiEvents {
    events: StreamResponse<Box<RawValue>>,
    /// The error that ended the body early, whose details `async-openai` would discard.
    failure: Arc<OnceLock<ModelError>>,
}

impl OpenAiEvents {
    pub(super) async fn read(
        &mut self,
        mut on_event: impl FnMut(&str) -> Result<(), ModelError>,
    ) -> Result<ReadOutcome, ModelError> {
        match self.events.next().await {
            Some(Ok(event)) if event.get() == KEEP_ALIVE => Ok(ReadOutcome::KeepAlive),
            Some(Ok(event)) => on_event(event.get()).map(|()| ReadOutcome::Events),
            Some(Err(error)) => Err(model_error(error)),
            None => match self.failure.get() {
                Some(error) => Err(error.clone()),
                None => Ok(ReadOutcome::End),
            },
        }
    }
}

/// Rewrites a body as strict server-sent events. The parser in `async-openai` has no size limit, and it loses the
/// events of servers that omit blank lines or answer with plain JSON.
fn well_formed_events(
    response: Response,
    failure: Arc<OnceLock<ModelError>>,
) -> impl Stream<Item = io::Result<String>> {
    let append = |frames: &mut String, event: &str| {
        frames.extend(["data: ", event, "\n\n"]);
        Ok(())
    };
    async_stream::stream! {
        let mut events = BodyEvents::new(response, Framing::Sse);
        let mut frames = String::new();
        let outcome = loop {
            match events.read(|event| append(&mut frames, event)).await {
                Ok(ReadOutcome::Events) => yield Ok(std::mem::take(&mut frames)),
                Ok(ReadOutcome::KeepAlive) => yield Ok(format!("data: {KEEP_ALIVE}\n\n")),
                Ok(ReadOutcome::End) => break events.finish(|event| append(&mut frames, event)),
                Err(error) => break Err(error),
            }
        };
        if let Err(error) = outcome {
            failure.get_or_init(|| error);
        }
        yield Ok(frames);
    }
}

fn model_error(error: OpenAIError) -> ModelError {
    match error {
        OpenAIError::Boxed(error) => match error.downcast::<ModelError>() {
            Ok(error) => *error,
            Err(error) => ModelError::unreadable(error.to_string()),
        },
        OpenAIError::Reqwest(error) => connection_error(error),
        OpenAIError::JSONDeserialize(error, text) => invalid_json(&error, &text),
        error => ModelError::unreadable(error.to_string()),
    }
}

/// Replaces the configuration types of `async-openai`, which read the process's environment variables.
struct EndpointConfig {
    endpoint: Endpoint,
    /// `Config` requires an API key. This one is empty, because the real key is already among the endpoint's headers.
    no_key: SecretString,
}

impl Config for EndpointConfig {
    fn headers(&self) -> HeaderMap {
        self.endpoint.headers.clone()
    }

    fn url(&self, path: &str) -> String {
        self.endpoint.url_with_path(path).into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.endpoint.url.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.no_key
    }
}
