//! Encodes a streamed reply as `AIMessageChunk`s. The JSON that its token events have in common is serialised once, as
//! a template.

use std::sync::Arc;

use antler_protocol::{Message, MessageDelta};
use serde_json::{Value, json};

use super::EventBuffer;
use crate::stream::event::{Payload, Template, placeholder};

pub(super) struct Chunks {
    event: &'static str,
    message_id: String,
    /// Builds the event's data around a chunk.
    wrap: Box<dyn Fn(Value) -> Value + Send>,
    text: Option<Arc<Template>>,
    reasoning: Option<Arc<Template>>,
    tool_call: Option<Arc<Template>>,
}

impl Chunks {
    pub(super) fn new(event: &'static str, message_id: &str, wrap: impl Fn(Value) -> Value + Send + 'static) -> Self {
        Self {
            event,
            message_id: message_id.to_owned(),
            wrap: Box::new(wrap),
            text: None,
            reasoning: None,
            tool_call: None,
        }
    }

    pub(super) fn delta(&mut self, delta: &MessageDelta<'_>, out: &mut EventBuffer) {
        let (template, payload, fields): (_, _, fn() -> Value) = match delta {
            MessageDelta::Text(text) => (
                &mut self.text,
                Payload::json(text),
                || json!({"content": placeholder()}),
            ),
            MessageDelta::Reasoning(text) => (
                &mut self.reasoning,
                Payload::json(text),
                || json!({"additional_kwargs": {Message::REASONING: placeholder()}}),
            ),
            MessageDelta::ToolCall(call) => (
                &mut self.tool_call,
                Payload::json(call),
                || json!({"tool_call_chunks": [placeholder()]}),
            ),
        };
        let template =
            template.get_or_insert_with(|| out.template(self.event, &(self.wrap)(chunk(&self.message_id, fields()))));
        out.push(template.clone(), payload);
    }

    /// Adds the last chunk, which has the finish reason and the token usage.
    pub(super) fn finish(self, reply: &Message, out: &mut EventBuffer) {
        let usage = reply.as_reply().and_then(|reply| reply.usage_metadata.as_ref());
        let fields =
            json!({"response_metadata": reply.response_metadata, "usage_metadata": usage, "chunk_position": "last"});
        out.send(self.event, &(self.wrap)(chunk(&self.message_id, fields)));
    }
}

/// Builds a chunk that has `fields`, and empty values for all other fields.
fn chunk(message_id: &str, fields: Value) -> Value {
    let mut chunk = json!({
        "type": "AIMessageChunk",
        "id": message_id,
        "content": "",
        "name": null,
        "additional_kwargs": {},
        "response_metadata": {},
        "tool_calls": [],
        "invalid_tool_calls": [],
        "usage_metadata": null,
        "tool_call_chunks": [],
        "chunk_position": null,
    });
    if let (Some(chunk), Value::Object(fields)) = (chunk.as_object_mut(), fields) {
        chunk.extend(fields);
    }
    chunk
}
