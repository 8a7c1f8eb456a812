//! The `events` mode: LangChain's trace, with a start and an end event for the run, each node, each model call and each
//! tool call, and with what each of them streams in between.

use std::collections::BTreeMap;

use antler_graph::{Event, TaskInfo};
use antler_protocol::JsonObject;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::chunks::{Chunk, Chunks, Envelope};
use super::{EventBuffer, ModeEncoder, RunEvent};
use crate::outcome::RunOutcome;
use crate::stream::StateAt;
use crate::stream::event::{Payload, placeholder};

const NAME: &str = "events";

#[derive(Default)]
pub(super) struct Events {
    /// The task id of the running node, and the node's input state.
    node: Option<(Uuid, StateAt)>,
    /// The replies that are being streamed, by task id. Subagents may stream several at once.
    replies: BTreeMap<Uuid, Chunks<TracedCall>>,
}

/// The fields that all events of one traced call share.
struct TracedCall {
    name: String,
    run_id: Uuid,
    parent_ids: Vec<Uuid>,
    tags: Vec<String>,
    metadata: JsonObject,
}

impl TracedCall {
    fn event(&self, event: &str, data: Value) -> Value {
        let Self {
            name,
            run_id,
            parent_ids,
            tags,
            metadata,
        } = self;
        json!({"event": event, "name": name, "run_id": run_id, "parent_ids": parent_ids, "tags": tags, "metadata": metadata, "data": data})
    }

    /// Sends an event whose `data` is `{key: payload}`. The placeholder marks where the payload is inserted.
    fn send(&self, event: &str, key: &str, payload: Payload, out: &mut EventBuffer) {
        out.send_with_payload(NAME, &self.event(event, json!({key: placeholder()})), payload);
    }

    fn for_run(out: &EventBuffer) -> Self {
        Self {
            name: out.run.kwargs.graph_id.clone(),
            run_id: out.run.run_id.0,
            parent_ids: Vec::new(),
            tags: out.run.kwargs.config.tags.clone().unwrap_or_default(),
            metadata: JsonObject::clone(&out.metadata),
        }
    }

    fn for_node(task: &TaskInfo, out: &EventBuffer) -> Self {
        let run = Self::for_run(out);
        Self {
            name: task.node.clone(),
            run_id: task.task_id,
            parent_ids: vec![run.run_id],
            metadata: out.task_metadata(task),
            ..run
        }
    }
}

impl Envelope for TracedCall {
    const EVENT_NAME: &str = NAME;

    fn wrap(&self, chunk: Chunk<'_>) -> impl Serialize {
        self.event("on_chat_model_stream", json!({"chunk": chunk}))
    }
}

impl Events {
    /// Describes a model or tool call inside the running node.
    fn traced_call(&self, name: &str, task: &TaskInfo, out: &EventBuffer) -> TracedCall {
        let mut traced = TracedCall::for_node(task, out);
        traced.parent_ids.extend(self.node.as_ref().map(|(id, _)| id));
        TracedCall {
            name: name.to_owned(),
            run_id: Uuid::new_v5(&task.task_id, b"call"),
            ..traced
        }
    }

    fn encode_task_event(&mut self, task: &TaskInfo, event: &Event<'_>, out: &mut EventBuffer) {
        match event {
            Event::ReplyStarted { message_id, model } => {
                let traced = self.traced_call(model, task, out);
                // A subagent's input is not the running node's state, so none is reported for it.
                let input = match &self.node {
                    Some((_, state)) if task.namespace.is_empty() => Payload::Messages(state.clone().into()),
                    _ => Payload::json(&json!([])),
                };
                out.send_with_payload(
                    NAME,
                    &traced.event("on_chat_model_start", json!({"input": {"messages": [placeholder()]}})),
                    input,
                );
                self.replies.insert(task.task_id, Chunks::new(traced, message_id));
            }
            Event::ReplyDelta(delta) => {
                if let Some(chunks) = self.replies.get_mut(&task.task_id) {
                    chunks.delta(delta, out);
                }
            }
            Event::ReplyFinished(reply) => {
                if let Some(chunks) = self.replies.remove(&task.task_id) {
                    let traced = chunks.finish(reply, out);
                    traced.send("on_chat_model_end", "output", Payload::json(reply), out);
                }
            }
            Event::ToolStarted { call, .. } => {
                self.traced_call(&call.name, task, out)
                    .send("on_tool_start", "input", Payload::json(&call.args), out)
            }
            Event::ToolFinished(result) => {
                let traced = self.traced_call(result.name.as_deref().unwrap_or_default(), task, out);
                traced.send("on_tool_end", "output", Payload::json(result), out);
            }
            _ => {}
        }
    }
}

impl ModeEncoder for Events {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        match *run_event {
            RunEvent::RunStarted => {
                TracedCall::for_run(out).send("on_chain_start", "input", Payload::json(&out.run.kwargs.input), out)
            }
            RunEvent::StepStarted { task, state } => {
                self.node = Some((task.task_id, state.clone()));
                TracedCall::for_node(task, out).send("on_chain_start", "input", Payload::state(state), out);
            }
            RunEvent::Task { task, ref event } => self.encode_task_event(task, event, out),
            RunEvent::StepEnded {
                task,
                update,
                stop: None,
            } => {
                let update = Payload::update(update);
                let node = TracedCall::for_node(task, out);
                node.send("on_chain_stream", "chunk", update.clone(), out);
                node.send("on_chain_end", "output", update.clone(), out);
                // The run also emits `on_chain_stream`, with a chunk shaped as in the `updates` mode.
                let chunk = json!({"chunk": {&task.node: placeholder()}});
                out.send_with_payload(NAME, &TracedCall::for_run(out).event("on_chain_stream", chunk), update);
            }
            RunEvent::RunEnded {
                outcome: RunOutcome::Completed | RunOutcome::Paused(_),
                state: Some(state),
            } => {
                TracedCall::for_run(out).send("on_chain_end", "output", Payload::state(state), out);
            }
            _ => {}
        }
    }
}
