//! A model behind an HTTP API. This module sends, reads and retries requests for every wire format.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use antler_config::ModelConfig;
use antler_net::Clients;
use antler_protocol::Message;
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::chat::TrackingSink;
use crate::http::{Endpoint, EventStream, ReadOutcome, Secrets};
use crate::reply::{ModelIdentity, ReplyBuilder, StreamState};
use crate::retry::Retries;
use crate::server_limits::ServerLimits;
use crate::settings::Settings;
use crate::tool_schema::{self, SchemaCache};
use crate::wire::{Decoder, Wire};
use crate::{ChatModel, ChatRequest, ModelError, Notice, Outage, ReplySink, ToolSpec, replay};

/// This timeout is long because some providers send nothing while a model writes the arguments of a long tool call.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(240);
/// How long to wait for the token usage after the finish reason has arrived.
const USAGE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for the end of the body after the last event. The connection can be reused only if the body is read
/// to its end.
const BODY_END_TIMEOUT: Duration = Duration::from_millis(50);
/// This limit stops a server that streams forever. It is several times the longest reply that any model writes.
const MAX_REPLY_BYTES: usize = 8 * 1024 * 1024;

/// The state that all runs share for one configured model.
#[derive(Clone)]
pub(crate) struct SharedState {
    pub(crate) clients: Arc<Clients>,
    pub(crate) schemas: Arc<SchemaCache>,
    pub(crate) server_limits: Arc<Mutex<ServerLimits>>,
    pub(crate) concurrency_limit: Option<Arc<Semaphore>>,
}

pub(crate) struct Remote<W> {
    wire: W,
    identity: ModelIdentity,
    endpoint: Endpoint,
    secrets: Secrets,
    shared: SharedState,
    idle_timeout: Duration,
    max_retries: Option<u32>,
    has_fallbacks: bool,
    /// The names in the last warning about omitted tools, so that the warning is not repeated for every request.
    last_omitted_tools: Mutex<String>,
}

/// One call's request, with the changes that the provider's refusals have forced so far.
struct AdaptedRequest {
    request: ChatRequest,
    limits: ServerLimits,
    has_new_limits: bool,
    /// Whether the provider refused the [`replay`] data of its earlier replies, such as signatures and encrypted
    /// reasoning, so that it has been removed from the request.
    is_replay_stripped: bool,
}

#[async_trait]
impl<W: Wire> ChatModel for Remote<W> {
    fn name(&self) -> &str {
        &self.identity.name
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        // The permit is acquired first, so that waiting for it does not count against the deadline for retries.
        let _permit = match &self.shared.concurrency_limit {
            Some(concurrency_limit) => concurrency_limit.acquire().await.ok(),
            None => None,
        };
        let mut sink = TrackingSink::new(sink);
        let mut retries = if self.has_fallbacks {
            Retries::with_fallbacks(self.max_retries)
        } else {
            Retries::new(self.max_retries)
        };
        let mut adapted = self.adapt(request);
        loop {
            let error = match self.attempt(&adapted, &mut sink).await {
                Ok(message) => {
                    // A newly learned server limit is remembered only once a request that respects it has succeeded.
                    if adapted.has_new_limits {
                        *self.shared.server_limits.lock() = adapted.limits;
                    }
                    return Ok(message);
                }
                Err(error) => {
                    error.map_message(|cause| format!("model `{}`: {}", self.name(), self.secrets.redact(cause)))
                }
            };
            if self.adapt_to_refusal(&mut adapted, request, &error) && sink.restart() {
                tracing::info!("{error}; retrying without the part that the provider refused");
                continue;
            }
            let Some(wait) = retries.next_delay(&error) else {
                return Err(error);
            };
            if !sink.restart() {
                return Err(error);
            }
            tracing::warn!("{error}; trying again in {wait:.1?}");
            sink.notice(Notice::Retry {
                model: self.name(),
                attempt: retries.failures(),
                max_attempts: retries.max_attempts(),
                wait,
                error: &error,
            });
            sleep(wait).await;
        }
    }
}

impl<W: Wire> Remote<W> {
    pub(crate) fn new(
        config: &ModelConfig,
        thinking: bool,
        mut settings: Settings,
        shared: SharedState,
    ) -> Result<Self, ModelError> {
        // `starts_in_reasoning` means that the model's chat template writes the opening `<think>` tag. If the model's
        // thinking can be turned off, the template writes that tag only when thinking is on.
        let starts_in_reasoning = settings.take("starts_in_reasoning")?.unwrap_or(false);
        let is_thinking_turned_off = config.supports_thinking && !thinking;
        let identity = ModelIdentity::new(config, starts_in_reasoning && !is_thinking_turned_off);
        let mut endpoint = Endpoint::new(config)?;
        Ok(Self {
            wire: W::new(config, thinking, settings, &mut endpoint)?,
            identity,
            endpoint,
            secrets: Secrets::of(config),
            shared,
            idle_timeout: config
                .timeout
                .filter(|timeout| !timeout.is_zero())
                .unwrap_or(DEFAULT_IDLE_TIMEOUT),
            max_retries: config.max_retries,
            has_fallbacks: !config.fallbacks.is_empty(),
            last_omitted_tools: Mutex::default(),
        })
    }

    /// Builds the request without the tools and replay data that this server is already known to reject.
    fn adapt(&self, original: &ChatRequest) -> AdaptedRequest {
        let limits = self.shared.server_limits.lock().clone();
        let mut request = ChatRequest {
            system_prompt: original.system_prompt.clone(),
            messages: original.messages.clone(),
            tools: self.accepted_tools(&original.tools, &limits),
        };
        self.identity.replay_owner.strip_refused(&mut request);
        AdaptedRequest {
            request,
            limits,
            has_new_limits: false,
            is_replay_stripped: false,
        }
    }

    /// Removes from the request whatever `error` says the server rejected. Returns whether the request changed, in
    /// which case another attempt may succeed.
    fn adapt_to_refusal(&self, adapted: &mut AdaptedRequest, original: &ChatRequest, error: &ModelError) -> bool {
        if adapted.limits.learn(error, &adapted.request.tools) {
            adapted.request.tools = self.accepted_tools(&original.tools, &adapted.limits);
            adapted.has_new_limits = true;
            return true;
        }
        let is_stripped = replay::is_refused(error) && self.identity.replay_owner.strip(&mut adapted.request.messages);
        adapted.is_replay_stripped |= is_stripped;
        is_stripped
    }

    /// Truncates `tools` to the server's limit, and gives each one a schema that the server accepts.
    fn accepted_tools(&self, tools: &[Arc<ToolSpec>], limits: &ServerLimits) -> Vec<Arc<ToolSpec>> {
        let max_tools = limits.max_tools.or(self.wire.max_tools()).unwrap_or(usize::MAX);
        let (offered, omitted) = tools.split_at(max_tools.min(tools.len()));
        if !omitted.is_empty() {
            let names = Vec::from_iter(omitted.iter().map(|tool| tool.name.as_str())).join(", ");
            let last_names = mem::replace(&mut *self.last_omitted_tools.lock(), names.clone());
            if names != last_names {
                tracing::warn!(
                    "model `{}` takes at most {max_tools} tools, so it is not offered {names}",
                    self.name()
                );
            }
        }
        let accepted = |tool: &Arc<ToolSpec>| {
            let tool = self.shared.schemas.portable(tool);
            if limits.refused_schemas.contains(&tool.name) {
                tool_schema::simplified(&tool)
            } else {
                tool
            }
        };
        offered.iter().map(accepted).collect()
    }

    async fn attempt(&self, adapted: &AdaptedRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        let AdaptedRequest { request, limits, .. } = adapted;
        let client = self.shared.clients.for_url(&self.endpoint.url).await;
        let client = client.map_err(|error| ModelError::misconfigured(error.to_string()))?;
        let mut endpoint = self.endpoint.clone();
        self.wire.add_headers(limits, &mut endpoint)?;
        let sending = W::send(
            client,
            endpoint,
            self.wire.body(request, limits),
            request.estimated_json_bytes(),
        );
        let events = timeout(self.idle_timeout, sending)
            .await
            .map_err(|_| self.idle_timeout_error())??;

        let mut builder = ReplyBuilder::new(&self.identity, request, sink);
        if adapted.is_replay_stripped {
            builder
                .replay
                .insert(replay::EARLIER_REPLAY_REFUSED.into(), true.into());
        }
        self.read(events, &mut builder).await?;
        Ok(builder.into_message())
    }

    async fn read(&self, mut events: EventStream, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        let mut decoder = W::Decoder::default();
        let mut deadline = Instant::now() + self.idle_timeout;
        let error_if_incomplete = loop {
            let was_closed = builder.stream_state() == StreamState::Closed;
            let outcome = match timeout_at(deadline, events.read(|event| decode(&mut decoder, event, builder))).await {
                Ok(Ok(ReadOutcome::End)) => {
                    break ModelError::unavailable(Outage::Connection, "the reply ended before it was complete");
                }
                Ok(Ok(outcome)) => outcome,
                Ok(Err(error)) if error.is_connection_failure() => break error,
                Ok(Err(error)) => return Err(error),
                Err(_) => break self.idle_timeout_error(),
            };
            // Keep-alive comments reset the idle timeout while the reply is streaming, but must not extend the wait
            // once it has finished.
            match builder.stream_state() {
                StreamState::Streaming => deadline = Instant::now() + self.idle_timeout,
                StreamState::Finished if outcome == ReadOutcome::Events => deadline = Instant::now() + USAGE_TIMEOUT,
                StreamState::Closed if !was_closed => deadline = Instant::now() + BODY_END_TIMEOUT,
                // The reply is complete. `timeout_at` never expires while data keeps arriving, so check the deadline.
                _ if deadline <= Instant::now() => return Ok(()),
                _ => {}
            }
        };
        match events.finish(|event| decode(&mut decoder, event, builder)) {
            // The error for a truncated last event is ignored: `error_if_incomplete` explains the failure better, and a
            // finished reply does not need that event.
            Err(error) if !error.is_connection_failure() => Err(error),
            _ if builder.stream_state() == StreamState::Streaming => Err(error_if_incomplete),
            _ => Ok(()),
        }
    }

    fn idle_timeout_error(&self) -> ModelError {
        let message = format!(
            "the provider sent nothing for {:?} (the model's `timeout`)",
            self.idle_timeout
        );
        ModelError::unavailable(Outage::Timeout, message)
    }
}

fn decode(decoder: &mut impl Decoder, event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
    if builder.stream_state() == StreamState::Closed {
        return Ok(());
    }
    decoder.decode(event, builder)?;
    if builder.size() > MAX_REPLY_BYTES {
        return Err(ModelError::unreadable(format!(
            "the reply grew past {} MiB",
            MAX_REPLY_BYTES >> 20
        )));
    }
    Ok(())
}
