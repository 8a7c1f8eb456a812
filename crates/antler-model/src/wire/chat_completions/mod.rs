//! OpenAI's chat completions, and the ways in which compatible servers differ.

mod event;
mod request;
#[cfg(test)]
mod tests;

use antler_config::{Effort, ModelConfig, Provider};
use antler_protocol::JsonObject;
pub(super) use request::tools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Wire;
use super::openai::{self, Api, gpt_version};
use super::parts::AttachmentSupport;
use crate::http::Endpoint;
use crate::replay::ReplayOwner;
use crate::server_limits::ServerLimits;
use crate::settings::{EFFORT, Settings};
use crate::{ChatRequest, ModelError};

// These keys are in a reply's `response_metadata.replay`, which holds data that later requests send back to the model.
/// Records which field the reasoning arrived in: `reasoning` or `reasoning_content`.
const REASONING_FIELD: &str = "reasoning_field";
/// Holds the structured reasoning.
const REASONING_DETAILS: &str = "reasoning_details";
/// Holds the data that contains Gemini's thought signature.
const EXTRA_CONTENT: &str = "extra_content";

/// The maximum number of tools that OpenAI accepts in one request.
const OPENAI_MAX_TOOLS: usize = 128;

pub(crate) struct ChatCompletions {
    model: String,
    settings_with_tools: JsonObject,
    settings_without_tools: JsonObject,
    max_tools: Option<usize>,
    dialect: Dialect,
}

/// Everything that decides how a message is encoded.
#[derive(Hash)]
struct Dialect {
    replay_owner: ReplayOwner,
    attachment_support: AttachmentSupport,
    reasoning: SendReasoning,
    /// Whether call ids are rewritten to meet OpenAI's limits on length and characters. Other servers get their ids
    /// back unchanged, because some of them parse the ids.
    portable_ids: bool,
    /// Whether each batch of tool calls needs a thought signature, as Gemini requires.
    needs_call_signature: bool,
}

/// The `send_reasoning` setting, which selects the earlier reasoning that is sent back in a request.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SendReasoning {
    /// Only this model's own reasoning, in the field in which it arrived.
    Own,
    /// `reasoning_content` on every assistant message, whichever model wrote it.
    Always,
    Never,
}

impl Wire for ChatCompletions {
    type Decoder = event::ChatDecoder;

    fn new(config: &ModelConfig, _: bool, mut settings: Settings, endpoint: &mut Endpoint) -> Result<Self, ModelError> {
        let model = openai::configure_endpoint(Api::ChatCompletions, config, &mut settings, endpoint)?;
        endpoint.append_path("/chat/completions");
        let is_openai = openai::is_served_by_openai(config, endpoint);
        if is_openai {
            // OpenAI's reasoning models refuse the older name, `max_tokens`. It is renamed only for OpenAI, because
            // some other servers do not know the new name.
            settings.rename("max_tokens", "max_completion_tokens");
            settings.rename("max_output_tokens", "max_completion_tokens");
            // These settings belong to the Responses API. They can appear here when a model falls back to chat
            // completions because its server lacks that API.
            settings.discard(&["reasoning", "include"]);
        }
        if config.stream_usage.unwrap_or(true) {
            settings.set_default("stream_options", json!({"include_usage": true}));
        }
        if config.provider == Provider::MiniMax {
            settings.set_default("reasoning_split", true);
        }
        let reasoning = settings.take("send_reasoning")?.unwrap_or(match config.provider {
            Provider::DeepSeek | Provider::PatchedDeepSeek | Provider::MiMo => SendReasoning::Always,
            _ => SendReasoning::Own,
        });
        let dialect = Dialect {
            replay_owner: ReplayOwner::of(config),
            attachment_support: AttachmentSupport::of(config),
            reasoning,
            portable_ids: is_openai,
            needs_call_signature: model.contains("gemini"),
        };
        let mut settings_without_tools = settings.clone();
        settings_without_tools.discard(&openai::TOOL_SETTINGS);
        adjust_effort_for_tools(config, &mut settings);
        Ok(Self {
            model,
            settings_with_tools: settings.0,
            settings_without_tools: settings_without_tools.0,
            max_tools: is_openai.then_some(OPENAI_MAX_TOOLS),
            dialect,
        })
    }

    fn body<'a>(&'a self, request: &'a ChatRequest, _: &ServerLimits) -> impl Serialize + Send {
        request::Body::new(self, request)
    }

    fn max_tools(&self) -> Option<usize> {
        self.max_tools
    }
}

/// Turns reasoning off for recent GPT models, which refuse tools on this API while they reason. GPT-5.4 and 5.5 reason
/// only if an effort is sent, so their effort is removed. Later models reason by default, so their effort is set to
/// `none`. A model that cannot turn reasoning off is left alone: its server's error tells the user to use the Responses
/// API.
fn adjust_effort_for_tools(config: &ModelConfig, settings: &mut Settings) {
    let Some((profile, version)) = config.profile.zip(gpt_version(&config.model)) else {
        return;
    };
    if version >= (5, 6) && profile.nearest_effort(Effort::None) == Some(Effort::None) {
        settings.set(EFFORT, "none");
    } else if ((5, 4)..(5, 6)).contains(&version) && settings.0.get(EFFORT).is_some_and(|effort| effort != "none") {
        settings.discard(&[EFFORT]);
    }
}
