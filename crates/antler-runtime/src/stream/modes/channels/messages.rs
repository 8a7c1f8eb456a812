//! The `messages` channel: each message as content blocks that start, grow and finish.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_graph::{Event, TaskInfo};
use antler_protocol::{Message, MessageDelta, ToolCallDelta};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Mode, Moment, Outbox};
use crate::execution::Outcome;
use crate::stream::event::{Filling, Frame, hole};

const NAME: &str = "messages";

#[derive(Default)]
pub(super) struct Messages {
    /// By task: subagents reply side by side.
    drafts: BTreeMap<Uuid, Draft>,
}

impl Mode for Messages {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        match *moment {
            Moment::Inside { task, ref event } => self.tell_inside(task, event, out),
            Moment::RunEnded { outcome, .. } => {
                for draft in std::mem::take(&mut self.drafts).into_values() {
                    match outcome {
                        Outcome::Failed(error) => draft.fail(&error.message, out),
                        _ => draft.cut_short(out),
                    }
                }
            }
            _ => {}
        }
    }
}

impl Messages {
    fn tell_inside(&mut self, task: &TaskInfo, event: &Event<'_>, out: &mut Outbox) {
        match event {
            Event::ReplyStarted { message_id, model } => {
                // A middleware asks the model again.
                if let Some(abandoned) = self.drafts.remove(&task.task_id) {
                    abandoned.cut_short(out);
                }
                let metadata = json!({"model": model, "run_id": out.run.run_id, "langgraph_node": task.node});
                let draft = Draft::start(message_id, &task.namespace, json!({"role": "ai", "metadata": metadata}), out);
                self.drafts.insert(task.task_id, draft);
            }
            Event::ReplyDelta(delta) => {
                if let Some(draft) = self.drafts.get_mut(&task.task_id) {
                    draft.add(delta, out);
                }
            }
            Event::ReplyFinished(reply) => {
                if let Some(draft) = self.drafts.remove(&task.task_id) {
                    draft.finish(reply, out);
                }
            }
            Event::ToolFinished(message) => {
                let Some(result) = message.as_tool_result() else { return };
                let namespace = task.namespace_of_call(&result.tool_call_id);
                out.within(namespace.clone(), |out| {
                    let fields = json!({"role": "tool", "tool_call_id": result.tool_call_id});
                    let mut draft = Draft::start(&message.id, &namespace, fields, out);
                    draft.add(&MessageDelta::Text(&message.text()), out);
                    draft.end(json!({}), out);
                });
            }
            _ => {}
        }
    }
}

/// A message that has started. Its prose finishes when something else begins; its tool calls, whose pieces may come in any
/// order, finish with it.
struct Draft {
    id: String,
    namespace: String,
    block_count: usize,
    prose: Option<Prose>,
    calls: BTreeMap<usize, Call>,
}

struct Block {
    index: usize,
    delta: Arc<Frame>,
}

struct Prose {
    block: Block,
    /// `text` or `reasoning`: the block's type, and the key of its words.
    kind: &'static str,
    words: String,
}

struct Call {
    block: Block,
    id: Option<String>,
}

impl Draft {
    fn start(id: &str, namespace: &str, mut fields: Value, out: &mut Outbox) -> Self {
        let (id, namespace) = (id.to_owned(), namespace.to_owned());
        fields["id"] = id.clone().into();
        let draft = Self { id, namespace, block_count: 0, prose: None, calls: BTreeMap::new() };
        draft.send("message-start", fields, out);
        draft
    }

    fn add(&mut self, delta: &MessageDelta<'_>, out: &mut Outbox) {
        match delta {
            MessageDelta::Text(words) => self.add_prose("text", words, out),
            MessageDelta::Reasoning(words) => self.add_prose("reasoning", words, out),
            MessageDelta::ToolCall(piece) => self.add_to_call(piece, out),
        }
    }

    fn add_prose(&mut self, kind: &'static str, words: &str, out: &mut Outbox) {
        let mut prose = self.prose.take_if(|prose| prose.kind == kind).unwrap_or_else(|| {
            let delta = json!({"type": format!("{kind}-delta"), kind: hole()});
            Prose { block: self.open(json!({"type": kind, kind: ""}), delta, out), kind, words: String::new() }
        });
        prose.words.push_str(words);
        out.fill(prose.block.delta.clone(), Filling::json(words));
        self.prose = Some(prose);
    }

    fn add_to_call(&mut self, piece: &ToolCallDelta<'_>, out: &mut Outbox) {
        if !self.calls.contains_key(&piece.index) {
            let block = self.open_call(piece.id, piece.name, out);
            self.calls.insert(piece.index, Call { block, id: piece.id.map(str::to_owned) });
        }
        if !piece.args.is_empty() {
            out.fill(self.calls[&piece.index].block.delta.clone(), Filling::json(piece.args));
        }
    }

    fn finish(mut self, message: &Message, out: &mut Outbox) {
        self.close_prose(out);
        let Some(reply) = message.as_reply() else { return self.end(json!({}), out) };
        let valid = reply.tool_calls.iter().map(|call| (&call.id, &call.name, json!(call)));
        let invalid = reply.invalid_tool_calls.iter().map(|call| (&call.id, &call.name, json!(call)));
        for (id, name, content) in valid.chain(invalid) {
            let streamed = self.calls.values().find(|call| call.id.as_ref() == Some(id)).map(|call| call.block.index);
            let index = streamed.unwrap_or_else(|| self.open_call(Some(id), Some(name), out).index);
            self.send("content-block-finish", json!({"index": index, "content": content}), out);
        }
        let mut fields = json!({"metadata": message.response_metadata});
        if let Some(reason) = message.response_metadata.get("finish_reason") {
            fields["finish_reason"] = reason.clone();
        }
        if let Some(usage) = &reply.usage_metadata {
            fields["usage"] = json!(usage);
        }
        self.end(fields, out);
    }

    fn cut_short(self, out: &mut Outbox) {
        out.within(self.namespace.clone(), |out| self.end(json!({"finish_reason": "cancelled"}), out));
    }

    fn fail(self, message: &str, out: &mut Outbox) {
        out.within(self.namespace.clone(), |out| self.send("error", json!({"message": message}), out));
    }

    fn end(mut self, fields: Value, out: &mut Outbox) {
        self.close_prose(out);
        self.send("message-finish", fields, out);
    }

    fn open_call(&mut self, id: Option<&str>, name: Option<&str>, out: &mut Outbox) -> Block {
        let content = json!({"type": "tool_call_chunk", "id": id, "name": name, "args": ""});
        self.open(content, json!({"type": "tool-call-delta", "args": hole()}), out)
    }

    fn open(&mut self, content: Value, delta: Value, out: &mut Outbox) -> Block {
        self.close_prose(out);
        let index = self.block_count;
        self.block_count += 1;
        self.send("content-block-start", json!({"index": index, "content": content}), out);
        Block {
            index,
            delta: out.frame(NAME, &self.data("content-block-delta", json!({"index": index, "delta": delta}))),
        }
    }

    fn close_prose(&mut self, out: &mut Outbox) {
        if let Some(Prose { block, kind, words }) = self.prose.take() {
            self.send(
                "content-block-finish",
                json!({"index": block.index, "content": {"type": kind, kind: words}}),
                out,
            );
        }
    }

    fn send(&self, event: &str, fields: Value, out: &mut Outbox) {
        out.send(NAME, &self.data(event, fields));
    }

    /// Every event names its message, or a reply that a crash left unfinished would be taken for the next one.
    fn data(&self, event: &str, mut fields: Value) -> Value {
        fields["event"] = event.into();
        fields["message_id"] = self.id.clone().into();
        fields
    }
}
