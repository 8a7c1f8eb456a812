//! A LangChain chat model. The model's Python client does its own retries, so this adapter does not retry.

use std::sync::Arc;

use antler_config::{ModelConfig, Secret};
use antler_host::{Host, HostError, Incoming};
use antler_model::{ChatModel, ChatRequest, ModelError, ModelOptions, Outage, ReplySink};
use antler_protocol::{Message, MessageDelta, ToolCallDelta};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::{Exchange, Messages};

pub(crate) struct PythonModel {
    host: Host,
    name: String,
    /// The JSON that every call starts from: the Python class and its constructor arguments.
    params: Value,
    api_key: Option<Secret>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Delta {
    Text(String),
    Reasoning(String),
    ToolCall {
        index: usize,
        id: Option<String>,
        name: Option<String>,
        args: String,
    },
}

/// The worker returns a provider's failure as a result and not as an exception, because the agent needs its HTTP status
/// to decide how to recover.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Reply(Value),
    Failure {
        message: String,
        status: Option<u16>,
        is_overflow: bool,
    },
}

impl PythonModel {
    pub(crate) fn make(host: &Host, class: &str, config: &ModelConfig, options: &ModelOptions) -> Arc<dyn ChatModel> {
        let mut overrides = options.settings.clone();
        if options.thinking && config.supports_thinking {
            if let Some(thinking) = config.thinking.clone() {
                overrides.insert("thinking".to_owned(), thinking.into());
            }
            overrides.extend(config.when_thinking_enabled.clone().unwrap_or_default());
        } else {
            overrides.extend(config.when_thinking_disabled.clone().unwrap_or_default());
        }
        if let Some(effort) = &options.reasoning_effort
            && config.supports_reasoning_effort
        {
            overrides.insert("reasoning_effort".to_owned(), effort.as_str().into());
        }
        let arguments = config.python_arguments.as_ref().map_or("{}", Secret::expose);
        Arc::new(Self {
            host: host.clone(),
            name: config.name.clone(),
            params: json!({"use": class, "arguments": arguments, "overrides": overrides}),
            api_key: config.api_key.clone(),
        })
    }

    async fn stream(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Outcome, HostError> {
        let mut messages = Messages::default();
        let mut params = self.params.clone();
        params["messages"] = messages.add(&request.messages).into();
        params["system_prompt"] = request.system_prompt.as_ref().into();
        params["tools"] = tool_specs(request);
        let mut exchange = Exchange::open(&self.host, "models.reply", &params, messages, None).await?;
        // `head` parses the JSON part of a message from the worker.
        loop {
            match exchange.next().await? {
                Incoming::Message(delta) => match delta.json()? {
                    Delta::Text(text) => sink.delta(MessageDelta::Text(&text)),
                    Delta::Reasoning(text) => sink.delta(MessageDelta::Reasoning(&text)),
                    Delta::ToolCall { index, id, name, args } => sink.delta(MessageDelta::ToolCall(ToolCallDelta {
                        index,
                        id: id.as_deref(),
                        name: name.as_deref(),
                        args: &args,
                    })),
                },
                Incoming::End(outcome) => return outcome.json(),
                Incoming::Call(..) => {}
            }
        }
    }

    fn error_message(&self, cause: impl ToString) -> String {
        let message = format!("model `{}`: {}", self.name, cause.to_string());
        match &self.api_key {
            Some(key) => message.replace(key.expose(), "[key]"),
            None => message,
        }
    }
}

#[async_trait]
impl ChatModel for PythonModel {
    fn name(&self) -> &str {
        &self.name
    }

    async fn reply(&self, request: &ChatRequest, sink: &mut dyn ReplySink) -> Result<Message, ModelError> {
        let unavailable = |outage, message| ModelError::Unavailable {
            outage,
            retry_after: None,
            message,
        };
        match self.stream(request, sink).await {
            Ok(Outcome::Reply(reply)) => match Messages::default().read(reply) {
                Ok(reply) => Ok(Message::clone(&reply)),
                Err(error) => Err(ModelError::Unreadable {
                    message: self.error_message(error),
                }),
            },
            Ok(Outcome::Failure {
                message,
                status,
                is_overflow,
            }) => {
                let message = self.error_message(message);
                Err(match status {
                    _ if is_overflow => ModelError::ContextOverflow { message },
                    Some(429) => unavailable(Outage::RateLimit, message),
                    Some(status @ 400..500) => ModelError::Refused { status, message },
                    Some(_) => unavailable(Outage::Server, message),
                    None => unavailable(Outage::Connection, message),
                })
            }
            Err(error @ HostError::Died) => Err(unavailable(Outage::Connection, self.error_message(error))),
            Err(error) => Err(ModelError::Misconfigured {
                message: self.error_message(error),
            }),
        }
    }
}

pub(super) fn tool_specs(request: &ChatRequest) -> Value {
    let specs = request.tools.iter();
    specs
        .map(|spec| json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters}))
        .collect()
}
