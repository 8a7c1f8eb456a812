//! What the unit tests share.

use std::sync::Arc;

use antler_protocol::{Message, MessageDelta, SharedMessage};
use serde_json::value::RawValue;

use crate::{ChatRequest, ReplySink, ToolSpec};

/// What a client has been shown.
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
    Arc::new(ToolSpec { name: name.into(), description: "Does its job".into(), parameters })
}

/// A request that offers `bash`.
pub(crate) fn request(messages: impl IntoIterator<Item = Message>) -> ChatRequest {
    let messages = messages.into_iter().map(SharedMessage::from).collect();
    ChatRequest { system_prompt: "Be brief.".into(), messages, tools: vec![tool("bash")] }
}
