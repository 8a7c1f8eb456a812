//! Anthropic's Messages API.

mod event;
mod request;

use antler_config::ModelConfig;
use antler_protocol::JsonObject;
use serde::Serialize;
use serde_json::Value;

use super::Wire;
use crate::http::Endpoint;
use crate::replay::ReplayOwner;
use crate::reply::ReplyBuilder;
use crate::settings::Settings;
use crate::{ChatRequest, ModelError};

const API_VERSION: &str = "2023-06-01";
/// The API has no default of its own.
const DEFAULT_MAX_TOKENS: u64 = 16_384;
const MIN_THINKING_BUDGET: u64 = 1024;
/// The key of the replay that lists a reply's thinking blocks: `{"data"}` for a redacted one, else `{"signature",
/// "end"}`, where `end` is the byte of the reply's reasoning at which the block's text ends.
const THINKING: &str = "thinking";

pub(crate) struct Anthropic {
    model: String,
    owner: ReplayOwner,
    thinking: Option<Value>,
    settings: JsonObject,
    vision: bool,
    caching: bool,
}

impl Wire for Anthropic {
    fn new(config: &ModelConfig, _: bool, mut settings: Settings, endpoint: &mut Endpoint) -> Result<Self, ModelError> {
        endpoint.route("/v1/messages");
        endpoint.authorize(config, "x-api-key", "")?;
        endpoint.default_header("anthropic-version", API_VERSION)?;
        if let Some(betas) = settings.take::<Vec<String>>("betas")? {
            endpoint.default_header("anthropic-beta", &betas.join(","))?;
        }
        settings.rename("stop", "stop_sequences");
        settings.rename("max_tokens_to_sample", "max_tokens");
        if let Some(effort) = settings.take::<String>("reasoning_effort")? {
            settings.set("effort", if effort == "minimal" { "low" } else { &effort });
        }
        settings.nest(&["output_config"], [("effort", "effort")]);

        let mut max_tokens = settings.take("max_tokens")?.unwrap_or(DEFAULT_MAX_TOKENS);
        let mut thinking = settings.take::<JsonObject>("thinking")?.map(Value::Object);
        if let Some(thinking) = thinking.as_mut().filter(|thinking| thinking["type"] != "disabled") {
            // Sampling cannot be tuned while thinking.
            settings.discard(&["temperature", "top_k", "top_p"]);
            if thinking["type"] == "enabled" {
                // A budget is required, and `max_tokens` has to leave room for an answer beyond it.
                let budget = thinking["budget_tokens"].as_u64().unwrap_or(max_tokens / 2).max(MIN_THINKING_BUDGET);
                thinking["budget_tokens"] = budget.into();
                if max_tokens <= budget {
                    max_tokens = max_tokens.saturating_add(budget);
                }
            }
        }
        settings.set("max_tokens", max_tokens);
        // A block may carry one mark and a request four, so marks of the user's own replace ours.
        let caching = settings.take("prompt_caching")?.unwrap_or(true) && !settings.0.contains_key("cache_control");
        let (model, owner) = (config.model.clone(), ReplayOwner::of(config));
        Ok(Self { model, owner, thinking, settings: settings.0, vision: config.supports_vision, caching })
    }

    fn body<'a>(&'a self, request: &'a ChatRequest) -> impl Serialize + Send {
        request::Body::new(self, request)
    }

    fn decode(event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        event::decode(event, builder)
    }
}
