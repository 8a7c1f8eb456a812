//! Anthropic's Messages API.

mod event;
mod request;
#[cfg(test)]
mod tests;

use antler_config::ModelConfig;
use antler_protocol::JsonObject;
use serde::Serialize;
use serde_json::{Value, json};

use super::Wire;
use super::parts::AttachmentSupport;
use crate::http::Endpoint;
use crate::replay::ReplayOwner;
use crate::server_limits::ServerLimits;
use crate::settings::{EFFORT, Settings};
use crate::{ChatRequest, ModelError};

const API_VERSION: &str = "2023-06-01";
/// The API requires `max_tokens`, and has no default for it.
const DEFAULT_MAX_TOKENS: u64 = 16_384;
const MIN_THINKING_BUDGET: u64 = 1024;
/// This beta lets a request ask the API to drop thinking blocks that are no longer valid, rather than refuse the whole
/// request.
const BLOCK_BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
/// The fields that are stored with a thinking block, and with a redacted one.
const SIGNATURE: &str = "signature";
const REDACTED_DATA: &str = "data";

pub(crate) struct Anthropic {
    model: String,
    replay_owner: ReplayOwner,
    thinking: Option<Value>,
    /// Whether the model ties each thinking block to all the content before it. A summary or a new tool changes that
    /// content, and so invalidates the block.
    binds_thinking: bool,
    settings: JsonObject,
    attachment_support: AttachmentSupport,
    caching: bool,
}

pub(crate) fn configure_endpoint(config: &ModelConfig, endpoint: &mut Endpoint, path: &str) -> Result<(), ModelError> {
    endpoint.append_path(path);
    endpoint.authorize(config, "x-api-key", "")?;
    endpoint.default_header("anthropic-version", API_VERSION)
}

impl Wire for Anthropic {
    type Decoder = event::MessagesDecoder;

    fn new(
        config: &ModelConfig,
        shows_thinking: bool,
        mut settings: Settings,
        endpoint: &mut Endpoint,
    ) -> Result<Self, ModelError> {
        configure_endpoint(config, endpoint, "/v1/messages")?;
        if let Some(betas) = settings.take::<Vec<String>>("betas")? {
            endpoint.default_header("anthropic-beta", &betas.join(","))?;
        }
        settings.rename("stop", "stop_sequences");
        settings.rename("max_tokens_to_sample", "max_tokens");
        if let Some(effort) = settings.take::<String>(EFFORT)? {
            settings.set("effort", if effort == "minimal" { "low" } else { &effort });
        }
        settings.nest(&["output_config"], [("effort", "effort")]);

        let mut max_tokens = settings.take("max_tokens")?.unwrap_or(DEFAULT_MAX_TOKENS);
        let mut thinking = settings.take::<JsonObject>("thinking")?.map(Value::Object);
        if config.profile.is_some_and(|profile| profile.thinks_by_default) {
            // The default is written out, because `block_binding` must be sent inside a `thinking` object.
            thinking.get_or_insert_with(|| json!({"type": "adaptive"}));
        }
        let mut binds_thinking = false;
        if let Some(thinking) = thinking.as_mut().filter(|thinking| thinking["type"] != "disabled") {
            // Sampling cannot be tuned while thinking.
            settings.discard(&["temperature", "top_k", "top_p"]);
            if thinking["type"] == "enabled" {
                max_tokens = fit_thinking_budget(thinking, max_tokens, config);
            }
            let is_known_model = config.profile.is_some();
            if is_known_model && thinking["type"] != "between_tools" {
                binds_thinking = true;
                // Without this, recent models send their thinking blocks with no text.
                if shows_thinking && thinking["display"].is_null() {
                    thinking["display"] = "summarized".into();
                }
            }
        }
        settings.set("max_tokens", max_tokens);
        // A block may have one cache breakpoint and a request at most four, so Antler adds none if the user sets
        // `cache_control`.
        let caching = settings.take("prompt_caching")?.unwrap_or(true) && !settings.0.contains_key("cache_control");
        Ok(Self {
            model: config.model.clone(),
            replay_owner: ReplayOwner::of(config),
            thinking,
            binds_thinking,
            settings: settings.0,
            attachment_support: AttachmentSupport::of(config),
            caching,
        })
    }

    fn body<'a>(&'a self, request: &'a ChatRequest, limits: &ServerLimits) -> impl Serialize + Send {
        request::Body::new(self, request, limits)
    }

    fn add_headers(&self, limits: &ServerLimits, endpoint: &mut Endpoint) -> Result<(), ModelError> {
        if self.drops_invalid_thinking(limits) {
            endpoint.append_to_header("anthropic-beta", BLOCK_BINDING_BETA)?;
        }
        Ok(())
    }
}

impl Anthropic {
    fn drops_invalid_thinking(&self, limits: &ServerLimits) -> bool {
        self.binds_thinking && !limits.no_block_binding
    }
}

/// Sets the required `budget_tokens` in `thinking`, and returns a `max_tokens` that leaves room for an answer on top of
/// that budget.
fn fit_thinking_budget(thinking: &mut Value, max_tokens: u64, config: &ModelConfig) -> u64 {
    let model_limit = config
        .profile
        .and_then(|profile| profile.max_output_tokens)
        .unwrap_or(u64::MAX);
    let wanted = thinking["budget_tokens"].as_u64().unwrap_or(max_tokens / 2);
    let budget = wanted
        .min(model_limit.saturating_sub(MIN_THINKING_BUDGET))
        .max(MIN_THINKING_BUDGET);
    thinking["budget_tokens"] = budget.into();
    if max_tokens > budget {
        max_tokens
    } else {
        max_tokens.saturating_add(budget).min(model_limit)
    }
}
