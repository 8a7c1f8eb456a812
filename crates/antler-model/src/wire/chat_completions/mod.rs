//! OpenAI's chat completions, and the ways in which compatible servers differ.

mod event;
mod request;
#[cfg(test)]
mod tests;

use antler_config::{ModelConfig, Provider};
use antler_protocol::JsonObject;
pub(super) use request::tools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Wire;
use crate::http::Endpoint;
use crate::replay::ReplayOwner;
use crate::reply::ReplyBuilder;
use crate::settings::Settings;
use crate::{ChatRequest, ModelError};

/// Keys of the replay: the field in which reasoning came, structured reasoning, and Gemini's signature.
const REASONING_FIELD: &str = "reasoning_field";
const REASONING_DETAILS: &str = "reasoning_details";
const EXTRA_CONTENT: &str = "extra_content";

pub(crate) struct ChatCompletions {
    model: String,
    settings: JsonObject,
    dialect: Dialect,
}

/// All that decides how a message is spelt.
#[derive(Hash)]
struct Dialect {
    owner: ReplayOwner,
    vision: bool,
    reasoning: SendReasoning,
    /// OpenAI itself limits the ids of calls. Other servers get theirs back untouched, as some read meaning into them.
    portable_ids: bool,
    /// Gemini wants a signature on every batch of calls.
    signed_calls: bool,
}

/// Which earlier reasoning a request holds: the setting `send_reasoning`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SendReasoning {
    /// The model's own, in the field in which it came.
    Own,
    /// `reasoning_content` on every assistant message, whoever wrote it.
    Always,
    Never,
}

impl Wire for ChatCompletions {
    fn new(config: &ModelConfig, _: bool, mut settings: Settings, endpoint: &mut Endpoint) -> Result<Self, ModelError> {
        let azure = config.provider == Provider::AzureOpenAi;
        let model = if azure {
            route_to_azure(config, &mut settings, endpoint)?
        } else {
            endpoint.route("/chat/completions");
            endpoint.authorize(config, "authorization", "Bearer ")?;
            config.model.clone()
        };
        if let Some(organization) = settings.take::<String>("organization")? {
            endpoint.default_header("openai-organization", &organization)?;
        }
        let first_party = azure || endpoint.url.host_str() == Some("api.openai.com");
        if first_party {
            // Its reasoning models refuse the older name, which is the only one that some other servers know.
            settings.rename("max_tokens", "max_completion_tokens");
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
            owner: ReplayOwner::of(config),
            vision: config.supports_vision,
            reasoning,
            portable_ids: first_party,
            signed_calls: model.contains("gemini"),
        };
        Ok(Self { model, settings: settings.0, dialect })
    }

    fn body<'a>(&'a self, request: &'a ChatRequest) -> impl Serialize + Send {
        request::Body::new(self, request)
    }

    fn decode(event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        event::decode(event, builder)
    }
}

/// Azure's dated API names the deployment in the path, and its `v1` API in the body. Returns the deployment.
fn route_to_azure(
    config: &ModelConfig,
    settings: &mut Settings,
    endpoint: &mut Endpoint,
) -> Result<String, ModelError> {
    settings.rename("deployment_name", "azure_deployment");
    settings.rename("openai_api_version", "api_version");
    settings.discard(&["openai_api_type", "model_version"]);
    let deployment = settings.take("azure_deployment")?.unwrap_or_else(|| config.model.clone());
    match settings.take::<String>("api_version")? {
        Some(version) => {
            if !endpoint.url.path().contains("/deployments/") {
                endpoint.route(&format!("/openai/deployments/{deployment}"));
            }
            endpoint.url.query_pairs_mut().append_pair("api-version", &version);
        }
        None => endpoint.route("/openai/v1"),
    }
    endpoint.route("/chat/completions");
    endpoint.authorize(config, "api-key", "")?;
    Ok(deployment)
}
