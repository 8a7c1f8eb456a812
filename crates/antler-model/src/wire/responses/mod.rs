//! OpenAI's Responses API. By default the provider is asked to store nothing, so it returns the reasoning in encrypted
//! form, which Antler stores in the thread.

mod event;
mod request;
#[cfg(test)]
mod tests;

use antler_config::ModelConfig;
use antler_protocol::JsonObject;
use reqwest::Client;
use serde::Serialize;
use serde_json::{Value, json};

use super::Wire;
use super::openai::{self, Api};
use super::parts::AttachmentSupport;
use crate::http::{Endpoint, EventStream, OpenAiClient};
use crate::replay::ReplayOwner;
use crate::server_limits::ServerLimits;
use crate::settings::{EFFORT, Settings};
use crate::{ChatRequest, ModelError};

/// The fields of a reply's output item that Antler stores, and sends back to the provider in later requests.
const ID: &str = "id";
const PHASE: &str = "phase";
const ENCRYPTED_CONTENT: &str = "encrypted_content";

/// Settings that the API lacks, or that Antler must fill in itself.
const UNSUPPORTED_SETTINGS: [&str; 14] = [
    "stream_options",
    "stop",
    "seed",
    "n",
    "logprobs",
    "logit_bias",
    "presence_penalty",
    "frequency_penalty",
    "send_reasoning",
    "input",
    "instructions",
    "previous_response_id",
    "use_previous_response_id",
    "conversation",
];
/// The lowest `max_output_tokens` that the API accepts.
const MIN_OUTPUT_TOKENS: u64 = 16;

pub(crate) struct Responses {
    model: String,
    settings: JsonObject,
    replay_owner: ReplayOwner,
    attachment_support: AttachmentSupport,
    /// Whether tool call ids are rewritten to meet OpenAI's limits on length and characters.
    portable_ids: bool,
}

impl Wire for Responses {
    type Decoder = event::ResponsesDecoder;

    fn new(
        config: &ModelConfig,
        thinking: bool,
        mut settings: Settings,
        endpoint: &mut Endpoint,
    ) -> Result<Self, ModelError> {
        let model = openai::configure_endpoint(Api::Responses, config, &mut settings, endpoint)?;
        settings.discard(&UNSUPPORTED_SETTINGS);
        settings.set_default("store", false);
        translate_chat_settings(&mut settings)?;
        configure_reasoning(&mut settings, thinking, config)?;
        Ok(Self {
            model,
            settings: settings.0,
            replay_owner: ReplayOwner::of(config),
            attachment_support: AttachmentSupport::of(config),
            portable_ids: openai::is_served_by_openai(config, endpoint),
        })
    }

    fn body<'a>(&'a self, request: &'a ChatRequest, limits: &ServerLimits) -> impl Serialize + Send {
        request::Body::new(self, request, limits)
    }

    async fn send(
        client: &Client,
        endpoint: Endpoint,
        body: impl Serialize + Send,
        _estimated_bytes: usize,
    ) -> Result<EventStream, ModelError> {
        OpenAiClient::new(client, endpoint)
            .stream_response(body)
            .await
            .map(EventStream::OpenAi)
    }
}

/// Translates settings from their chat completions form to their Responses form.
fn translate_chat_settings(settings: &mut Settings) -> Result<(), ModelError> {
    settings.rename("max_completion_tokens", "max_output_tokens");
    settings.rename("max_tokens", "max_output_tokens");
    if let Some(limit) = settings.take::<u64>("max_output_tokens")? {
        settings.set("max_output_tokens", limit.max(MIN_OUTPUT_TOKENS));
    }
    // Chat completions nest some fields, as in `tool_choice.function.name`. Responses has `tool_choice.name` instead.
    for (key, nested) in [("tool_choice", "function"), ("response_format", "json_schema")] {
        if let Some(Value::Object(fields)) = settings.0.get_mut(key)
            && let Some(Value::Object(inner)) = fields.shift_remove(nested)
        {
            fields.extend(inner);
        }
    }
    settings.nest(&["text"], [("verbosity", "verbosity"), ("response_format", "format")]);
    Ok(())
}

fn configure_reasoning(settings: &mut Settings, thinking: bool, config: &ModelConfig) -> Result<(), ModelError> {
    let mut reasoning = settings.take::<JsonObject>("reasoning")?.unwrap_or_default();
    if let Some(effort) = settings.take::<Value>(EFFORT)? {
        reasoning.insert("effort".into(), effort);
    }
    if thinking {
        reasoning.entry("summary").or_insert(json!("auto"));
    }
    let can_reason = match config.profile {
        Some(profile) => profile.reasons,
        None => !reasoning.is_empty(),
    };
    // A model that cannot reason refuses both `reasoning` and the request for encrypted content.
    if !can_reason {
        return Ok(());
    }
    if !reasoning.is_empty() {
        settings.set("reasoning", reasoning);
    }
    let mut include = settings.take::<Vec<String>>("include")?.unwrap_or_default();
    if !include.iter().any(|field| field == "reasoning.encrypted_content") {
        include.push("reasoning.encrypted_content".into());
    }
    settings.set("include", include);
    Ok(())
}
