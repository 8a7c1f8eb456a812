//! Chooses between OpenAI's two APIs, Responses and chat completions.

use std::sync::Arc;

use antler_config::{ModelConfig, Provider};
use antler_protocol::Message;
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::chat::TrackingSink;
use crate::server_limits::ServerLimits;
use crate::wire::openai::{GptVersion, gpt_version};
use crate::{ChatModel, ChatRequest, ModelError, ReplySink};

/// From this GPT version on, the chat completions API rejects tools while the model reasons.
const MIN_VERSION_FOR_RESPONSES: GptVersion = (5, 4);

/// Whether a model that does not set `use_responses_api` should try the Responses API first.
pub(crate) fn prefers_responses(config: &ModelConfig) -> bool {
    let is_openai_class = matches!(
        config.provider,
        Provider::OpenAi | Provider::PatchedOpenAi | Provider::AzureOpenAi
    );
    let is_recent = gpt_version(&config.model).is_some_and(|version| version >= MIN_VERSION_FOR_RESPONSES);
    is_openai_class && (is_recent || config.profile.is_some_and(|profile| profile.responses_only))
}

/// Uses the Responses API, and falls back to chat completions if the server does not have it. Many gateways do not.
pub(crate) struct ResponsesOrChat<R, C> {
    pub(crate) responses: R,
    pub(crate) chat: C,
    pub(crate) server_limits: Arc<Mutex<ServerLimits>>,
}

#[async_trait]
impl<R: ChatModel, C: ChatModel> ChatModel for ResponsesOrChat<R, C> {
    fn name(&self) -> &str {
        self.responses.name()
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        if self.server_limits.lock().no_responses_api {
            return self.chat.reply(request, sink).await;
        }
        let mut sink = TrackingSink::new(sink);
        let error = match self.responses.reply(request, &mut sink).await {
            Err(error) if is_missing_route(&error) && sink.restart() => error,
            outcome => return outcome,
        };
        let reply = self.chat.reply(request, &mut sink).await?;
        tracing::info!("{error}; using chat completions from now on");
        self.server_limits.lock().no_responses_api = true;
        Ok(reply)
    }
}

fn is_missing_route(error: &ModelError) -> bool {
    match error {
        ModelError::Refused {
            status: 404 | 405,
            message,
        } => !message.contains("model_not_found"),
        // Some gateways answer an unknown path with their web page, or in the chat completions format. The error for
        // either answer contains this advice.
        ModelError::Unreadable { message } => message.contains("check `base_url`"),
        _ => false,
    }
}
