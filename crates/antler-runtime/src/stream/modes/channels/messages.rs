//! The `messages` channel: each message as content blocks, with a start event, deltas and a finish event for each
//! block.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_graph::{Event, TaskInfo};
use antler_protocol::finish_reason::CANCELLED;
use antler_protocol::{Message, MessageDelta, ToolCallDelta};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{EventBuffer, ModeEncoder, RunEvent};
use crate::outcome::RunOutcome;
use crate::stream::event::{Payload, Template, placeholder};

const NAME: &str = "messages";

#[derive(Default)]
pub(super) struct Messages {
    /// The messages that are being streamed, by task id. Subagents may stream several at once.
    open_messages: BTreeMap<Uuid, OpenMessage>,
}

impl ModeEncoder for Messages {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match *run_event {
            RunEvent::Task { task, ref event } => self.encode_task_event(task, event, out),
            RunEvent::RunEnded { outcome, .. } => {
                for open_message in std::mem::take(&mut self.open_messages).into_values() {
                    match outcome {
                        RunOutcome::Failed(error) => open_message.fail(&error.message, out),
                        _ => open_message.cancel(out),
                    }
                }
            }
            _ => {}
        }
    }
}

impl Messages {
    fn encode_task_event(&mut self, task: &TaskInfo, event: &Event<'_>, out: &mut EventBuffer) {
        match event {
            Event::ReplyStarted { message_id, model } => {
                // A task starts a second reply if the model is called again. The unfinished first reply is then closed.
                if let Some(abandoned) = self.open_messages.remove(&task.task_id) {
                    abandoned.cancel(out);
                }
                let metadata = json!({"model": model, "run_id": out.run.run_id, "langgraph_node": task.node});
                let open_message = OpenMessage::start(
                    message_id,
                    &task.namespace,
                    json!({"role": "ai", "metadata": metadata}),
                    out,
                );
                self.open_messages.insert(task.task_id, open_message);
            }
            Event::ReplyDelta(delta) => {
                if let Some(open_message) = self.open_messages.get_mut(&task.task_id) {
                    open_message.add(delta, out);
                }
            }
            Event::ReplyFinished(reply) => {
                if let Some(open_message) = self.open_messages.remove(&task.task_id) {
                    open_message.finish(reply, out);
                }
            }
            Event::ToolFinished(message) => {
                let Some(result) = message.as_tool_result() else { return };
                let namespace = task.namespace_of_call(&result.tool_call_id);
                out.in_namespace(namespace.clone(), |out| {
                    let fields = json!({"role": "tool", "tool_call_id": result.tool_call_id});
                    let mut open_message = OpenMessage::start(&message.id, &namespace, fields, out);
                    open_message.add(&MessageDelta::Text(&message.text()), out);
                    open_message.send_finish(json!({}), out);
                });
            }
            _ => {}
        }
    }
}

/// A message that has started and not yet finished. Its text block finishes when another block starts. Its tool call
/// blocks finish only with the message, because their deltas may arrive in any order.
struct OpenMessage {
    id: String,
    namespace: String,
    block_count: usize,
    text_block: Option<TextBlock>,
    calls: BTreeMap<usize, ToolCallBlock>,
}

struct Block {
    index: usize,
    delta_template: Arc<Template>,
}

struct TextBlock {
    block: Block,
    /// Either `text` or `reasoning`. This is both the block's type and the JSON key of its text.
    kind: &'static str,
    text: String,
}

struct ToolCallBlock {
    block: Block,
    id: Option<String>,
}

impl OpenMessage {
    fn start(id: &str, namespace: &str, mut fields: Value, out: &mut EventBuffer) -> Self {
        let id = id.to_owned();
        let namespace = namespace.to_owned();
        fields["id"] = id.clone().into();
        let open_message = Self {
            id,
            namespace,
            block_count: 0,
            text_block: None,
            calls: BTreeMap::new(),
        };
        open_message.send("message-start", fields, out);
        open_message
    }

    fn add(&mut self, delta: &MessageDelta<'_>, out: &mut EventBuffer) {
        match delta {
            MessageDelta::Text(text) => self.add_text("text", text, out),
            MessageDelta::Reasoning(text) => self.add_text("reasoning", text, out),
            MessageDelta::ToolCall(delta) => self.add_to_call(delta, out),
        }
    }

    fn add_text(&mut self, kind: &'static str, text: &str, out: &mut EventBuffer) {
        let mut text_block = match self.text_block.take_if(|text_block| text_block.kind == kind) {
            Some(text_block) => text_block,
            None => {
                let delta = json!({"type": format!("{kind}-delta"), kind: placeholder()});
                TextBlock {
                    block: self.open_block(json!({"type": kind, kind: ""}), delta, out),
                    kind,
                    text: String::new(),
                }
            }
        };
        text_block.text.push_str(text);
        out.push(text_block.block.delta_template.clone(), Payload::json(text));
        self.text_block = Some(text_block);
    }

    fn add_to_call(&mut self, delta: &ToolCallDelta<'_>, out: &mut EventBuffer) {
        if !self.calls.contains_key(&delta.index) {
            let block = self.open_call(delta.id, delta.name, out);
            self.calls.insert(
                delta.index,
                ToolCallBlock {
                    block,
                    id: delta.id.map(str::to_owned),
                },
            );
        }
        if !delta.args.is_empty() {
            out.push(
                self.calls[&delta.index].block.delta_template.clone(),
                Payload::json(delta.args),
            );
        }
    }

    fn finish(mut self, message: &Message, out: &mut EventBuffer) {
        self.close_text_block(out);
        let Some(reply) = message.as_reply() else {
            return self.send_finish(json!({}), out);
        };
        let valid = reply.tool_calls.iter().map(|call| (&call.id, &call.name, json!(call)));
        let invalid = reply
            .invalid_tool_calls
            .iter()
            .map(|call| (&call.id, &call.name, json!(call)));
        for (id, name, content) in valid.chain(invalid) {
            let streamed = self
                .calls
                .values()
                .find(|call| call.id.as_ref() == Some(id))
                .map(|call| call.block.index);
            let index = streamed.unwrap_or_else(|| self.open_call(Some(id), Some(name), out).index);
            self.send("content-block-finish", json!({"index": index, "content": content}), out);
        }
        let mut fields = json!({"metadata": message.response_metadata});
        if let Some(reason) = message.finish_reason() {
            fields["finish_reason"] = reason.into();
        }
        if let Some(usage) = &reply.usage_metadata {
            fields["usage"] = json!(usage);
        }
        self.send_finish(fields, out);
    }

    fn cancel(self, out: &mut EventBuffer) {
        out.in_namespace(self.namespace.clone(), |out| {
            self.send_finish(json!({"finish_reason": CANCELLED}), out)
        });
    }

    fn fail(self, message: &str, out: &mut EventBuffer) {
        out.in_namespace(self.namespace.clone(), |out| {
            self.send("error", json!({"message": message}), out)
        });
    }

    fn send_finish(mut self, fields: Value, out: &mut EventBuffer) {
        self.close_text_block(out);
        self.send("message-finish", fields, out);
    }

    fn open_call(&mut self, id: Option<&str>, name: Option<&str>, out: &mut EventBuffer) -> Block {
        let content = json!({"type": "tool_call_chunk", "id": id, "name": name, "args": ""});
        self.open_block(content, json!({"type": "tool-call-delta", "args": placeholder()}), out)
    }

    fn open_block(&mut self, content: Value, delta: Value, out: &mut EventBuffer) -> Block {
        self.close_text_block(out);
        let index = self.block_count;
        self.block_count += 1;
        self.send("content-block-start", json!({"index": index, "content": content}), out);
        Block {
            index,
            delta_template: out.template(
                NAME,
                &self.data("content-block-delta", json!({"index": index, "delta": delta})),
            ),
        }
    }

    fn close_text_block(&mut self, out: &mut EventBuffer) {
        if let Some(TextBlock { block, kind, text }) = self.text_block.take() {
            self.send(
                "content-block-finish",
                json!({"index": block.index, "content": {"type": kind, kind: text}}),
                out,
            );
        }
    }

    fn send(&self, event: &str, fields: Value, out: &mut EventBuffer) {
        out.send(NAME, &self.data(event, fields));
    }

    /// Builds an event's data. Every event has the message's id, because a client would otherwise merge a reply that a
    /// crash left unfinished with the next one.
    fn data(&self, event: &str, mut fields: Value) -> Value {
        fields["event"] = event.into();
        fields["message_id"] = self.id.clone().into();
        fields
    }
}
