//! Helpers for the unit tests.

use std::sync::Arc;

use antler_config::ModelConfig;
use antler_protocol::{Message, MessageDelta, SharedMessage, json};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::http::Endpoint;
use crate::reply::{ModelIdentity, ReplyBuilder};
use crate::server_limits::ServerLimits;
use crate::settings::Settings;
use crate::wire::{Decoder, Wire};
use crate::{ChatRequest, ModelError, ReplySink, ToolSpec};

/// A sink that records the streamed text and reasoning.
#[derive(Default)]
pub(crate) struct RecordingSink {
    pub(crate) text: String,
    pub(crate) reasoning: String,
}

impl ReplySink for RecordingSink {
    fn delta(&mut self, delta: MessageDelta<'_>) {
        match delta {
            MessageDelta::Text(text) => self.text.push_str(text),
            MessageDelta::Reasoning(text) => self.reasoning.push_str(text),
            MessageDelta::ToolCall(_) => {}
        }
    }
}

pub(crate) fn tool(name: &str) -> Arc<ToolSpec> {
    let parameters = RawValue::from_string(r#"{"type":"object"}"#.into()).unwrap();
    Arc::new(ToolSpec {
        name: name.into(),
        description: "Does its job".into(),
        parameters,
    })
}

/// A request that offers `bash`.
pub(crate) fn request(messages: impl IntoIterator<Item = Message>) -> ChatRequest {
    let messages = messages.into_iter().map(SharedMessage::from).collect();
    ChatRequest {
        system_prompt: "Be brief.".into(),
        messages,
        tools: vec![tool("bash")],
    }
}

/// Decodes `events` into a reply, and asserts that the reply holds exactly what was streamed.
pub(crate) fn decode_all<W: Wire>(config: &ModelConfig, events: &[Value]) -> Result<Message, ModelError> {
    let identity = ModelIdentity::new(config, false);
    let request = request([]);
    let mut sink = RecordingSink::default();
    let mut builder = ReplyBuilder::new(&identity, &request, &mut sink);
    let mut decoder = W::Decoder::default();
    events
        .iter()
        .try_for_each(|event| decoder.decode(&event.to_string(), &mut builder))?;
    let message = builder.into_message();
    assert_eq!(
        (&*sink.text, &*sink.reasoning),
        (&*message.text(), message.reasoning().unwrap_or_default())
    );
    Ok(message)
}

/// The body of a request with this history and no settings.
pub(crate) fn body_for<W: Wire>(config: &ModelConfig, messages: impl IntoIterator<Item = Message>) -> Value {
    let wire = W::new(config, false, Settings::default(), &mut Endpoint::new(config).unwrap()).unwrap();
    json::to_value(&wire.body(&request(messages), &ServerLimits::default()))
}
