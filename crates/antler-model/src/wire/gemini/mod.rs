//! The Gemini API's `streamGenerateContent`.

mod event;
mod request;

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

/// The JSON key under which a thought signature is stored, so that later requests can send it back to Gemini (see
/// [`crate::replay`]). Each tool call can have a signature, and so can the reply's text.
const SIGNATURE: &str = "thought_signature";
/// The generation settings, as pairs of LangChain's name and the API's name.
const GENERATION: [(&str, &str); 11] = [
    ("temperature", "temperature"),
    ("top_p", "topP"),
    ("top_k", "topK"),
    ("max_output_tokens", "maxOutputTokens"),
    ("max_tokens", "maxOutputTokens"),
    ("stop", "stopSequences"),
    ("seed", "seed"),
    ("presence_penalty", "presencePenalty"),
    ("frequency_penalty", "frequencyPenalty"),
    ("response_mime_type", "responseMimeType"),
    ("media_resolution", "mediaResolution"),
];
const THINKING: [(&str, &str); 3] = [
    ("include_thoughts", "includeThoughts"),
    ("thinking_budget", "thinkingBudget"),
    ("thinking_level", "thinkingLevel"),
];

pub(crate) struct Gemini {
    replay_owner: ReplayOwner,
    settings: JsonObject,
    attachment_support: AttachmentSupport,
}

pub(crate) fn configure_endpoint(config: &ModelConfig, endpoint: &mut Endpoint, path: &str) -> Result<(), ModelError> {
    endpoint.append_path(path);
    endpoint.authorize(config, "x-goog-api-key", "")
}

impl Wire for Gemini {
    type Decoder = event::GeminiDecoder;

    fn new(
        config: &ModelConfig,
        thinking: bool,
        mut settings: Settings,
        endpoint: &mut Endpoint,
    ) -> Result<Self, ModelError> {
        let version = settings.take("api_version")?.unwrap_or_else(|| "v1beta".to_owned());
        let model = config.model.trim_start_matches("models/");
        configure_endpoint(
            config,
            endpoint,
            &format!("/{version}/models/{model}:streamGenerateContent"),
        )?;
        endpoint.url.query_pairs_mut().append_pair("alt", "sse");

        settings.discard(&["thinking", "transport", "convert_system_message_to_human"]);
        if thinking {
            settings.set_default("include_thoughts", true);
        }
        settings.rename("generation_config", "generationConfig");
        // The API refuses a thinking level together with a thinking budget.
        let has_budget = settings.0.contains_key("thinking_budget")
            || settings
                .0
                .get("generationConfig")
                .is_some_and(|config| config["thinkingConfig"]["thinkingBudget"].is_number());
        if let Some(effort) = settings.take::<String>(EFFORT)?
            && !has_budget
        {
            settings.set("thinking_level", effort.to_uppercase());
        }
        settings.nest(&["generationConfig"], GENERATION);
        settings.nest(&["generationConfig", "thinkingConfig"], THINKING);
        match settings.take("safety_settings")? {
            Some(Value::Object(thresholds)) => {
                let rules = thresholds
                    .iter()
                    .map(|(category, threshold)| json!({"category": category, "threshold": threshold}));
                settings.set("safetySettings", Value::from_iter(rules));
            }
            Some(rules) => settings.set("safetySettings", rules),
            None => {}
        }
        Ok(Self {
            replay_owner: ReplayOwner::of(config),
            settings: settings.0,
            attachment_support: AttachmentSupport::of(config),
        })
    }

    fn body<'a>(&'a self, request: &'a ChatRequest, _: &ServerLimits) -> impl Serialize + Send {
        request::Body::new(self, request)
    }
}
