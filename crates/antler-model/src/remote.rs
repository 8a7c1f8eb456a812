//! A model behind an HTTP API: one way to send, read and retry, whatever the wire format.

use std::sync::Arc;
use std::time::Duration;

use antler_config::ModelConfig;
use antler_net::Clients;
use antler_protocol::Message;
use async_trait::async_trait;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::chat::TrackingSink;
use crate::http::{self, Body, Endpoint, EventSplitter, Secrets};
use crate::reply::{ModelIdentity, ReplyBuilder, StreamState};
use crate::retry::Retries;
use crate::settings::Settings;
use crate::wire::Wire;
use crate::{ChatModel, ChatRequest, ModelError, Notice, Outage, ReplySink, replay};

/// Some providers send nothing while a model writes the arguments of a long tool call.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(240);
/// How long the token counts may lag behind the finish reason.
const USAGE_GRACE: Duration = Duration::from_secs(2);
/// How long the end of the body may lag behind the last event. Only a body read to its end frees its connection.
const CLOSE_GRACE: Duration = Duration::from_millis(50);

pub(crate) struct Remote<W> {
    wire: W,
    identity: ModelIdentity,
    endpoint: Endpoint,
    secrets: Secrets,
    clients: Arc<Clients>,
    concurrency_limit: Option<Arc<Semaphore>>,
    idle_timeout: Duration,
    max_retries: Option<u32>,
}

#[async_trait]
impl<W: Wire> ChatModel for Remote<W> {
    fn name(&self) -> &str {
        &self.identity.name
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        // Waiting for a turn is no failure, so it uses up none of the patience for those.
        let _permit = match &self.concurrency_limit {
            Some(concurrency_limit) => concurrency_limit.acquire().await.ok(),
            None => None,
        };
        let mut sink = TrackingSink::new(sink);
        let mut retries = Retries::new(self.max_retries);
        let mut unsigned = None;
        loop {
            let error = match self.attempt(unsigned.as_ref().unwrap_or(request), &mut sink).await {
                Ok(message) => return Ok(message),
                Err(error) => {
                    error.map_message(|cause| format!("model `{}`: {}", self.name(), self.secrets.hide(cause)))
                }
            };
            if sink.has_output() {
                return Err(error);
            }
            if unsigned.is_none() && replay::is_refused(&error) {
                unsigned = replay::stripped(request);
                if unsigned.is_some() {
                    tracing::info!("{error}; asking again without the earlier reasoning");
                    continue;
                }
            }
            let Some(wait) = retries.after(&error) else { return Err(error) };
            tracing::warn!("{error}; trying again in {wait:.1?}");
            let (attempt, max_attempts) = (retries.failures(), retries.max_attempts());
            sink.notice(Notice::Retry { model: self.name(), attempt, max_attempts, wait, error: &error });
            sleep(wait).await;
        }
    }
}

impl<W: Wire> Remote<W> {
    pub(crate) fn new(
        config: &ModelConfig,
        thinking: bool,
        mut settings: Settings,
        clients: Arc<Clients>,
        concurrency_limit: Option<Arc<Semaphore>>,
    ) -> Result<Self, ModelError> {
        // A template that can turn thinking off opens the tag only when it is on.
        let starts_in_reasoning = settings.take("starts_in_reasoning")?.unwrap_or(false);
        let identity = ModelIdentity::new(config, starts_in_reasoning && (thinking || !config.supports_thinking));
        let mut endpoint = Endpoint::new(config)?;
        Ok(Self {
            wire: W::new(config, thinking, settings, &mut endpoint)?,
            identity,
            endpoint,
            secrets: Secrets::of(config),
            clients,
            concurrency_limit,
            idle_timeout: config.timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_IDLE_TIMEOUT),
            max_retries: config.max_retries,
        })
    }

    async fn attempt(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        let client = self.clients.for_url(&self.endpoint.url).await;
        let client = client.map_err(|error| ModelError::misconfigured(error.to_string()))?;
        let exchange =
            async { http::error_for_status(W::post(client, &self.endpoint, self.wire.body(request)).await?).await };
        let response = timeout(self.idle_timeout, exchange).await.map_err(|_| self.silence())??;
        let mut builder = ReplyBuilder::new(&self.identity, &request.messages, sink);
        self.read(Body::of(response), &mut builder).await?;
        Ok(builder.into_message())
    }

    async fn read(&self, mut body: Body, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        let mut events = EventSplitter::new(W::FRAMING);
        let mut deadline = Instant::now() + self.idle_timeout;
        let fault = loop {
            let bytes = match timeout_at(deadline, body.next()).await {
                Ok(Ok(Some(bytes))) => bytes,
                Ok(Ok(None)) => {
                    break ModelError::unavailable(Outage::Connection, "the reply ended before it was complete");
                }
                Ok(Err(error)) => break http::connection_error(error),
                Err(_) => break self.silence(),
            };
            if builder.stream_state() != StreamState::Closed {
                // Keep-alive comments show that the provider is at work, but must not prolong a finished reply.
                let had_event = events.feed(&bytes, |event| decode::<W>(event, builder))?;
                match builder.stream_state() {
                    StreamState::Streaming => deadline = Instant::now() + self.idle_timeout,
                    StreamState::Finished if had_event => deadline = Instant::now() + USAGE_GRACE,
                    StreamState::Finished => {}
                    StreamState::Closed => deadline = Instant::now() + CLOSE_GRACE,
                }
            }
            if builder.stream_state() != StreamState::Streaming && deadline <= Instant::now() {
                return Ok(());
            }
        };
        match events.finish(|event| decode::<W>(event, builder)) {
            // Half an event is no news: the fault says more, and a finished reply does not need it.
            Ok(()) | Err(ModelError::Unavailable { outage: Outage::Connection, .. }) => {}
            Err(error) => return Err(error),
        }
        if builder.stream_state() == StreamState::Streaming { Err(fault) } else { Ok(()) }
    }

    fn silence(&self) -> ModelError {
        let message = format!("the provider sent nothing for {:?} (the model's `timeout`)", self.idle_timeout);
        ModelError::unavailable(Outage::Timeout, message)
    }
}

fn decode<W: Wire>(event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
    if builder.stream_state() == StreamState::Closed { Ok(()) } else { W::decode(event, builder) }
}
