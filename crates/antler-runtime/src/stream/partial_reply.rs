//! The payload of `messages/partial` events, each of which holds the whole reply so far.
//!
//! Serialising each event when it happens would take memory quadratic in the reply's length. The events of a reply
//! therefore share its growing text, and each event records only the text's length at that moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_protocol::{Message, MessageDelta, ToolCall};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::modes::partial_json;

/// A reply as it was after one of its deltas.
#[derive(Clone, Debug)]
pub(super) struct PartialReply {
    pub(super) text: Arc<Mutex<ReplyText>>,
    pub(super) length: ReplyLength,
}

/// The text of a reply that has been streamed so far. Its strings are only ever appended to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ReplyText {
    id: String,
    content: String,
    reasoning: String,
    calls: BTreeMap<usize, CallText>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct CallText {
    id: String,
    name: String,
    args: String,
}

/// The length in bytes of each string of a [`ReplyText`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ReplyLength {
    content: usize,
    reasoning: usize,
    /// Each call's index, and the lengths of its id, name and arguments.
    calls: Vec<[usize; 4]>,
}

impl PartialReply {
    pub(super) fn new(message_id: &str) -> Self {
        let text = ReplyText {
            id: message_id.to_owned(),
            ..ReplyText::default()
        };
        Self {
            text: Arc::new(text.into()),
            length: ReplyLength::default(),
        }
    }

    /// Appends a delta. Clones that were made before this still show the shorter reply.
    pub(super) fn add(&mut self, delta: &MessageDelta<'_>) {
        let mut text = self.text.lock();
        match delta {
            MessageDelta::Text(piece) => text.content.push_str(piece),
            MessageDelta::Reasoning(piece) => text.reasoning.push_str(piece),
            MessageDelta::ToolCall(delta) => {
                let call = text.calls.entry(delta.index).or_default();
                call.id.extend(delta.id);
                call.name.extend(delta.name);
                call.args.push_str(delta.args);
            }
        }
        let calls = text
            .calls
            .iter()
            .map(|(&index, call)| [index, call.id.len(), call.name.len(), call.args.len()]);
        self.length = ReplyLength {
            content: text.content.len(),
            reasoning: text.reasoning.len(),
            calls: calls.collect(),
        };
    }

    pub(super) fn to_message(&self) -> Message {
        let text = self.text.lock();
        let mut message = Message {
            id: text.id.clone(),
            ..Message::ai(prefix(&text.content, self.length.content))
        };
        if self.length.reasoning > 0 {
            let reasoning = prefix(&text.reasoning, self.length.reasoning);
            message
                .additional_kwargs
                .insert(Message::REASONING.into(), reasoning.into());
        }
        let call_so_far = |&[index, id_length, name_length, args_length]: &[usize; 4]| {
            let call = text.calls.get(&index)?;
            Some(ToolCall {
                id: prefix(&call.id, id_length).to_owned(),
                name: prefix(&call.name, name_length).to_owned(),
                args: partial_json::parse(prefix(&call.args, args_length)),
            })
        };
        if let Some(reply) = message.as_reply_mut() {
            reply.tool_calls = self.length.calls.iter().filter_map(call_so_far).collect();
        }
        message
    }

    /// The bytes that this takes in addition to the shared text.
    pub(super) fn memory_size(&self) -> usize {
        size_of::<Self>() + size_of_val(self.length.calls.as_slice())
    }
}

fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
