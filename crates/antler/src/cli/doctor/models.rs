//! Tries each configured model as a run would use it: with a tool call, and then with the call's result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antler_config::{ModelConfig, Provider};
use antler_model::{ChatRequest, ModelError, ModelOptions, Models, NullSink, Outage, ToolSpec, repair};
use antler_protocol::{Message, SharedMessage, ToolStatus, json};
use serde_json::json;
use tokio::time::timeout;

use super::{Finding, Health};

const TOOL_TURN_TIMEOUT: Duration = Duration::from_secs(120);
const MODEL_LIST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SUGGESTED_MODELS: usize = 5;
const TOOL_NAME: &str = "get_code_word";
const PROMPT: &str =
    "Call the get_code_word tool for the topic \"weather\", and then reply with the word that it returns.";

pub(super) async fn check(models: &Models, config: &ModelConfig) -> Vec<Finding> {
    let subject = format!("model {}", config.name);
    if config.provider == Provider::Demo {
        let remedy = "Run `antler init`, or set a provider's key, such as OPENAI_API_KEY.";
        let detail = "only the demo is configured, which is not a language model";
        return vec![Finding::new(subject, detail, Health::Warning(remedy.into()))];
    }
    let (mut findings, listing) = tokio::join!(check_tool_turns(models, config), check_listing(models, config));
    findings.extend(listing);
    findings
}

async fn check_tool_turns(models: &Models, config: &ModelConfig) -> Vec<Finding> {
    let subject = format!("model {}", config.name);
    let modes: &[_] = match config.supports_thinking {
        true => &[(false, " with thinking off"), (true, " with thinking on")],
        false => &[(false, "")],
    };
    let mut timings = Vec::new();
    let mut warnings = Vec::new();
    for &(thinking, mode_suffix) in modes {
        let started = Instant::now();
        let (detail, remedy) = match timeout(TOOL_TURN_TIMEOUT, run_tool_turn(models, config, thinking)).await {
            Ok(Ok(called_tool)) => {
                let action = if called_tool {
                    "called a tool and answered"
                } else {
                    "answered"
                };
                timings.push(format!("{action} in {} ms{mode_suffix}", started.elapsed().as_millis()));
                if !called_tool {
                    warnings.push(no_tool_call(config, mode_suffix));
                }
                continue;
            }
            Ok(Err(error)) => (format!("it failed{mode_suffix}: {error}"), remedy(&error, config)),
            Err(_) => (
                format!("no answer came within {TOOL_TURN_TIMEOUT:?}{mode_suffix}"),
                "Check `base_url`. A local server may still be loading the model.".to_owned(),
            ),
        };
        return vec![Finding::new(subject, detail, Health::Failed(remedy))];
    }
    let passed = Finding::new(subject, format!("it {}", timings.join(", and ")), Health::Ok);
    [passed].into_iter().chain(warnings).collect()
}

/// Returns whether the model called the tool. The second request checks that the provider accepts the model's own reply
/// as input.
async fn run_tool_turn(models: &Models, config: &ModelConfig, thinking: bool) -> Result<bool, ModelError> {
    // A retry or a fallback would hide the failures that this looks for.
    let config = ModelConfig {
        max_retries: Some(0),
        fallbacks: Vec::new(),
        ..config.clone()
    };
    let model = models.chat(
        &config,
        &ModelOptions {
            thinking,
            ..ModelOptions::default()
        },
    )?;
    let parameters = json!({"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]});
    let tool = ToolSpec {
        name: TOOL_NAME.to_owned(),
        description: "Returns the code word for a topic.".to_owned(),
        parameters: json::to_raw(&parameters),
    };
    let mut request = ChatRequest {
        system_prompt: "You are checking that tool calls work.".into(),
        messages: vec![Message::human(PROMPT).into()],
        tools: vec![Arc::new(tool)],
    };
    let reply = model.reply(&request, &mut NullSink).await?;
    let result = |id: &str| SharedMessage::from(Message::tool(id, TOOL_NAME, ToolStatus::Success, "otter"));
    let results: Vec<_> = reply.tool_calls().iter().map(|call| result(&call.id)).collect();
    if results.is_empty() {
        return Ok(false);
    }
    request.messages.push(reply.into());
    request.messages.extend(results);
    request.messages = repair(request.messages);
    model.reply(&request, &mut NullSink).await?;
    Ok(true)
}

fn no_tool_call(config: &ModelConfig, mode_suffix: &str) -> Finding {
    let remedy = "The agent needs a model that calls tools. A local server may need a flag for that, such as \
        llama.cpp's --jinja or vLLM's --enable-auto-tool-choice.";
    let detail = format!("it did not call the tool that it was told to{mode_suffix}");
    Finding::new(
        format!("tool calls of {}", config.name),
        detail,
        Health::Warning(remedy.into()),
    )
}

/// Returns a warning if the provider lists its models and the configured model is missing. Many servers have no model
/// list, or deny access to it.
async fn check_listing(models: &Models, config: &ModelConfig) -> Option<Finding> {
    let mut listed = timeout(MODEL_LIST_TIMEOUT, models.list(config)).await.ok()?.ok()?;
    let configured = config.model.trim_start_matches("models/");
    if listed.is_empty() || listed.iter().any(|name| is_same_model(configured, name)) {
        return None;
    }
    listed.sort_by_cached_key(|name| strsim::levenshtein(configured, name));
    listed.truncate(MAX_SUGGESTED_MODELS);
    Some(Finding::new(
        format!("name of {}", config.name),
        format!("the provider does not list a model `{configured}`"),
        Health::Warning(format!(
            "Check `model`. The most similar names that it lists are: {}.",
            listed.join(", ")
        )),
    ))
}

/// A listed name may have a suffix: Anthropic adds a date such as `-20250514`, and Ollama adds its default tag.
fn is_same_model(configured: &str, listed: &str) -> bool {
    listed
        .strip_prefix(configured)
        .is_some_and(|suffix| matches!(suffix, "" | ":latest") || suffix.starts_with("-20"))
}

fn remedy(error: &ModelError, config: &ModelConfig) -> String {
    let variable_hint = config
        .provider
        .key_variable()
        .map(|name| format!(", or {name} in the environment or .env"));
    match error {
        ModelError::Refused { status: 401 | 403, .. } => {
            format!(
                "Check the key: `api_key` in config.yaml{}.",
                variable_hint.unwrap_or_default()
            )
        }
        ModelError::Refused { status: 402 | 429, .. }
        | ModelError::Unavailable {
            outage: Outage::RateLimit,
            ..
        } => "Check the account's quota and balance, or try again later.".into(),
        ModelError::Refused { status: 404, .. } | ModelError::Unreadable { .. } => {
            format!(
                "Check that the provider has a model `{}`. Also check `base_url`, which often ends in /v1.",
                config.model
            )
        }
        ModelError::Unavailable {
            outage: Outage::Server, ..
        } => "The provider is failing; try again later.".into(),
        ModelError::Unavailable { .. } => "Check `base_url`, that the server runs, and the network or proxy.".into(),
        _ => "Correct this model's entry in config.yaml.".into(),
    }
}
