//! The `messages` mode: the whole reply so far after each delta, and each tool result. A `messages/metadata` event
//! precedes each message.

use std::collections::BTreeMap;

use antler_graph::{Event, TaskInfo};
use antler_protocol::{Message, MessageDelta, ToolCall};
use serde_json::json;
use uuid::Uuid;

use super::{EventBuffer, ModeEncoder, RunEvent, partial_json};

#[derive(Default)]
pub(super) struct Messages {
    /// The replies that are being streamed, by task id. Subagents may stream several at once.
    replies: BTreeMap<Uuid, PartialReply>,
}

impl ModeEncoder for Messages {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        let RunEvent::Task { task, event } = run_event else { return };
        match event {
            Event::ReplyStarted { message_id, .. } => {
                send_metadata(message_id, task, out);
                self.replies
                    .insert(task.task_id, PartialReply { id: (*message_id).to_owned(), ..PartialReply::default() });
            }
            Event::ReplyDelta(delta) => {
                if let Some(partial) = self.replies.get_mut(&task.task_id) {
                    partial.add(delta);
                    out.send("messages/partial", &[partial.to_message()]);
                }
            }
            Event::ReplyFinished(reply) => {
                self.replies.remove(&task.task_id);
                out.send("messages/partial", &[reply]);
            }
            Event::ToolFinished(result) => {
                send_metadata(&result.id, task, out);
                out.send("messages/complete", &[result]);
            }
            _ => {}
        }
    }
}

fn send_metadata(message_id: &str, task: &TaskInfo, out: &mut EventBuffer) {
    out.send("messages/metadata", &json!({message_id: {"metadata": out.task_metadata(task)}}));
}

#[derive(Default)]
struct PartialReply {
    id: String,
    text: String,
    reasoning: String,
    calls: BTreeMap<usize, PartialToolCall>,
}

#[derive(Default)]
struct PartialToolCall {
    id: String,
    name: String,
    args: String,
}

impl PartialReply {
    fn add(&mut self, delta: &MessageDelta<'_>) {
        match delta {
            MessageDelta::Text(text) => self.text.push_str(text),
            MessageDelta::Reasoning(text) => self.reasoning.push_str(text),
            MessageDelta::ToolCall(delta) => {
                let call = self.calls.entry(delta.index).or_default();
                call.id.extend(delta.id);
                call.name.extend(delta.name);
                call.args.push_str(delta.args);
            }
        }
    }

    fn to_message(&self) -> Message {
        let mut message = Message { id: self.id.clone(), ..Message::ai(self.text.as_str()) };
        if !self.reasoning.is_empty() {
            message.additional_kwargs.insert(Message::REASONING.into(), self.reasoning.clone().into());
        }
        if let Some(reply) = message.as_reply_mut() {
            let so_far = |call: &PartialToolCall| ToolCall {
                id: call.id.clone(),
                name: call.name.clone(),
                args: partial_json::parse(&call.args),
            };
            reply.tool_calls = self.calls.values().map(so_far).collect();
        }
        message
    }
}
