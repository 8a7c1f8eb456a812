//! Encodes a streamed reply as `AIMessageChunk`s. The JSON that its token events have in common is serialised once, as
//! a template, with a placeholder where each token goes.

use std::borrow::Cow;
use std::sync::Arc;

use antler_protocol::{JsonObject, Message, MessageDelta, UsageMetadata};
use serde::Serialize;

use super::EventBuffer;
use crate::stream::event::{Payload, Template, placeholder};

/// LangChain's `AIMessageChunk`. Its empty fields are sent too.
#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "AIMessageChunk")]
pub(super) struct Chunk<'a> {
    id: &'a str,
    content: &'a str,
    name: (),
    additional_kwargs: JsonObject,
    response_metadata: Cow<'a, JsonObject>,
    tool_calls: [(); 0],
    invalid_tool_calls: [(); 0],
    usage_metadata: Option<&'a UsageMetadata>,
    tool_call_chunks: Vec<&'a str>,
    chunk_position: Option<&'a str>,
}

/// What a stream mode sends along with each chunk.
pub(super) trait Envelope {
    const EVENT_NAME: &str;

    /// Builds the data of the event that carries `chunk`.
    fn wrap(&self, chunk: Chunk<'_>) -> impl Serialize;
}

pub(super) struct Chunks<E> {
    envelope: E,
    message_id: String,
    text: Option<Arc<Template>>,
    reasoning: Option<Arc<Template>>,
    tool_call: Option<Arc<Template>>,
}

impl<E: Envelope> Chunks<E> {
    pub(super) fn new(envelope: E, message_id: &str) -> Self {
        Self {
            envelope,
            message_id: message_id.to_owned(),
            text: None,
            reasoning: None,
            tool_call: None,
        }
    }

    pub(super) fn delta(&mut self, delta: &MessageDelta<'_>, out: &mut EventBuffer) {
        let (template, payload) = match delta {
            MessageDelta::Text(text) => (&mut self.text, Payload::json(text)),
            MessageDelta::Reasoning(text) => (&mut self.reasoning, Payload::json(text)),
            MessageDelta::ToolCall(call) => (&mut self.tool_call, Payload::json(call)),
        };
        let template = template.get_or_insert_with(|| {
            let chunk = Chunk::with_placeholder_for(delta, &self.message_id);
            out.template(E::EVENT_NAME, &self.envelope.wrap(chunk))
        });
        out.push(template.clone(), payload);
    }

    /// Adds the last chunk, which has the finish reason and the token usage. Returns the envelope.
    pub(super) fn finish(self, reply: &Message, out: &mut EventBuffer) -> E {
        let chunk = Chunk {
            id: &self.message_id,
            response_metadata: Cow::Borrowed(&reply.response_metadata),
            usage_metadata: reply.as_reply().and_then(|reply| reply.usage_metadata.as_ref()),
            chunk_position: Some("last"),
            ..Chunk::default()
        };
        out.send(E::EVENT_NAME, &self.envelope.wrap(chunk));
        self.envelope
    }
}

impl<'a> Chunk<'a> {
    /// Builds a chunk that has the placeholder in the field where this kind of delta belongs.
    fn with_placeholder_for(delta: &MessageDelta<'_>, message_id: &'a str) -> Self {
        let mut chunk = Self {
            id: message_id,
            ..Self::default()
        };
        match delta {
            MessageDelta::Text(_) => chunk.content = placeholder(),
            MessageDelta::Reasoning(_) => {
                chunk
                    .additional_kwargs
                    .insert(Message::REASONING.into(), placeholder().into());
            }
            MessageDelta::ToolCall(_) => chunk.tool_call_chunks.push(placeholder()),
        }
        chunk
    }
}
