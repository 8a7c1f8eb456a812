//! Ollama's own chat API, which, unlike its OpenAI-compatible API, accepts `num_ctx` and the other options.

use std::borrow::Cow;

use antler_config::ModelConfig;
use antler_protocol::{JsonObject, Message, Role};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::lenient::{Present, SmallList, Text, parse};
use super::parts::{self, Part, Source};
use super::{Decoder, Wire, chat_completions, history};
use crate::http::{self, Endpoint, Framing};
use crate::reply::{CallFragment, ReplyBuilder, TokenCounts};
use crate::server_limits::ServerLimits;
use crate::settings::{EFFORT, Settings};
use crate::{ChatRequest, ModelError};

/// The settings that stay at the top level. All others are `options`.
const TOP_LEVEL: [&str; 4] = ["think", "keep_alive", "format", "options"];

pub(crate) struct Ollama {
    model: String,
    settings: JsonObject,
    vision: bool,
}

pub(crate) fn configure_endpoint(config: &ModelConfig, endpoint: &mut Endpoint, path: &str) -> Result<(), ModelError> {
    // Users often give the address of Ollama's OpenAI-compatible API.
    endpoint.strip_path_suffix("/v1");
    endpoint.append_path(path);
    endpoint.authorize(config, "authorization", "Bearer ")
}

impl Wire for Ollama {
    const FRAMING: Framing = Framing::JsonLines;

    type Decoder = OllamaDecoder;

    fn new(
        config: &ModelConfig,
        thinking: bool,
        mut settings: Settings,
        endpoint: &mut Endpoint,
    ) -> Result<Self, ModelError> {
        configure_endpoint(config, endpoint, "/api/chat")?;
        settings.discard(&["thinking", "validate_model_on_init", "client_kwargs"]);
        settings.rename("max_tokens", "num_predict");
        settings.rename("reasoning", "think");
        let effort = settings.take::<String>(EFFORT)?;
        match effort.as_deref() {
            _ if config.supports_thinking && !thinking => settings.set("think", false),
            Some("minimal") => settings.set("think", "low"),
            Some(effort) => settings.set("think", effort),
            None if thinking => settings.set_default("think", true),
            None => {}
        }
        let options: Vec<_> = settings
            .0
            .keys()
            .filter(|key| !TOP_LEVEL.contains(&key.as_str()))
            .cloned()
            .collect();
        settings.nest(&["options"], options.iter().map(|key| (key.as_str(), key.as_str())));
        Ok(Self {
            model: config.model.clone(),
            settings: settings.0,
            vision: config.supports_vision,
        })
    }

    fn body<'a>(&'a self, request: &'a ChatRequest, _: &ServerLimits) -> impl Serialize + Send {
        let prompt = Some(&*request.system_prompt).filter(|prompt| !prompt.is_empty());
        let system = prompt.map(|prompt| Entry {
            role: "system",
            content: prompt.into(),
            ..Entry::default()
        });
        let messages = system
            .into_iter()
            .chain(request.messages.iter().map(|message| self.entry(message)))
            .collect();
        Body {
            model: &self.model,
            stream: true,
            settings: &self.settings,
            tools: chat_completions::tools(request),
            messages,
        }
    }
}

#[derive(Default)]
pub(crate) struct OllamaDecoder;

impl Decoder for OllamaDecoder {
    fn decode(&mut self, event: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        let chunk: Chunk = parse(event)?;
        if chunk.error.is_some() {
            return Err(http::error_event(event));
        }
        let Delta {
            content,
            thinking,
            tool_calls,
        } = chunk.message.unwrap_or_default();
        builder.reasoning(&thinking);
        builder.text(&content);
        for CallDelta { id, function } in tool_calls {
            let args = function.arguments.map_or("{}", RawValue::get);
            builder.call(CallFragment {
                id: &id,
                name: &function.name,
                args,
                ..CallFragment::default()
            });
        }
        if chunk.done {
            builder.tokens = TokenCounts {
                input: chunk.prompt_eval_count,
                output: chunk.eval_count,
                ..TokenCounts::default()
            };
            builder.finish(&chunk.done_reason);
            builder.close();
        }
        Ok(())
    }
}

impl Ollama {
    fn entry<'a>(&self, message: &'a Message) -> Entry<'a> {
        let accepts = |part: &Part<'_>| {
            self.vision
                && matches!(
                    part,
                    Part::Image {
                        source: Source::Base64 { .. },
                        ..
                    }
                )
        };
        let mut entry = Entry::default();
        for part in parts::parts(&message.content, accepts) {
            match part {
                Part::Text(text) if entry.content.is_empty() => entry.content = text,
                Part::Text(text) => entry.content.to_mut().extend(["\n", &text]),
                Part::Image {
                    source: Source::Base64 { data, .. },
                    ..
                } => entry.images.push(data),
                Part::Image { .. } | Part::Pdf { .. } => {}
            }
        }
        match message.role {
            Role::Human | Role::System => Entry { role: "user", ..entry },
            Role::Tool(_) => Entry {
                role: "tool",
                tool_name: message.name.as_deref(),
                ..entry
            },
            Role::Ai(_) => {
                let functions = history::calls(message).map(|call| Function {
                    name: call.name,
                    arguments: call.args,
                });
                let tool_calls = functions.map(|function| Call { function }).collect();
                let thinks = self
                    .settings
                    .get("think")
                    .is_some_and(|think| think != &Value::Bool(false));
                Entry {
                    role: "assistant",
                    thinking: if thinks { message.reasoning() } else { None },
                    tool_calls,
                    ..entry
                }
            }
        }
    }
}

#[derive(Serialize)]
struct Body<'a, T> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    settings: &'a JsonObject,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<T>,
    messages: Vec<Entry<'a>>,
}

#[derive(Default, Serialize)]
struct Entry<'a> {
    role: &'static str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
}

#[derive(Serialize)]
struct Call<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a JsonObject,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    message: Option<Delta<'a>>,
    done: bool,
    done_reason: Text<'a>,
    prompt_eval_count: u64,
    eval_count: u64,
    error: Present,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    content: Text<'a>,
    thinking: Text<'a>,
    tool_calls: SmallList<CallDelta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct CallDelta<'a> {
    id: Text<'a>,
    function: FunctionDelta<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct FunctionDelta<'a> {
    name: Text<'a>,
    arguments: Option<&'a RawValue>,
}
