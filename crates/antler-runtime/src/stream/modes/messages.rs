//! `messages`: the whole reply so far after each piece, and each tool result, each announced by its metadata.

use std::collections::BTreeMap;

use antler_graph::{Event, TaskInfo};
use antler_protocol::{Message, MessageDelta, ToolCall};
use serde_json::json;
use uuid::Uuid;

use super::{Mode, Moment, Outbox, partial_json};

#[derive(Default)]
pub(super) struct Messages {
    /// By task: subagents reply side by side.
    drafts: BTreeMap<Uuid, Draft>,
}

impl Mode for Messages {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        let Moment::Inside { task, event } = moment else { return };
        match event {
            Event::ReplyStarted { message_id, .. } => {
                announce(message_id, task, out);
                self.drafts.insert(task.task_id, Draft { id: (*message_id).to_owned(), ..Draft::default() });
            }
            Event::ReplyDelta(delta) => {
                if let Some(draft) = self.drafts.get_mut(&task.task_id) {
                    draft.add(delta);
                    out.send("messages/partial", &[draft.to_message()]);
                }
            }
            Event::ReplyFinished(reply) => {
                self.drafts.remove(&task.task_id);
                out.send("messages/partial", &[reply]);
            }
            Event::ToolFinished(result) => {
                announce(&result.id, task, out);
                out.send("messages/complete", &[result]);
            }
            _ => {}
        }
    }
}

fn announce(message_id: &str, task: &TaskInfo, out: &mut Outbox) {
    out.send("messages/metadata", &json!({message_id: {"metadata": out.metadata_at(task)}}));
}

#[derive(Default)]
struct Draft {
    id: String,
    text: String,
    reasoning: String,
    calls: BTreeMap<usize, DraftCall>,
}

#[derive(Default)]
struct DraftCall {
    id: String,
    name: String,
    args: String,
}

impl Draft {
    fn add(&mut self, delta: &MessageDelta<'_>) {
        match delta {
            MessageDelta::Text(text) => self.text.push_str(text),
            MessageDelta::Reasoning(text) => self.reasoning.push_str(text),
            MessageDelta::ToolCall(piece) => {
                let call = self.calls.entry(piece.index).or_default();
                call.id.extend(piece.id);
                call.name.extend(piece.name);
                call.args.push_str(piece.args);
            }
        }
    }

    fn to_message(&self) -> Message {
        let mut message = Message { id: self.id.clone(), ..Message::ai(self.text.as_str()) };
        if !self.reasoning.is_empty() {
            message.additional_kwargs.insert(Message::REASONING.into(), self.reasoning.clone().into());
        }
        if let Some(reply) = message.as_reply_mut() {
            let so_far = |call: &DraftCall| ToolCall {
                id: call.id.clone(),
                name: call.name.clone(),
                args: partial_json::parse(&call.args),
            };
            reply.tool_calls = self.calls.values().map(so_far).collect();
        }
        message
    }
}
