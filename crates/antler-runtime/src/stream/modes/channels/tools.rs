//! The `tools` channel, and the `lifecycle` of the subagents that tool calls run.

use std::collections::BTreeSet;

use antler_graph::Event;
use antler_protocol::ToolStatus;
use serde_json::json;

use super::{EventBuffer, ModeEncoder, RunEvent};
use crate::stream::event::{Payload, placeholder};

#[derive(Default)]
pub(super) struct Tools {
    /// The namespaces of the subagents that are running.
    subagents: BTreeSet<String>,
}

impl ModeEncoder for Tools {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        let RunEvent::Task { task, event } = run_event else {
            return;
        };
        if !task.namespace.is_empty() && !self.subagents.contains(&task.namespace) {
            self.subagents.insert(task.namespace.clone());
            out.send("lifecycle", &json!({"event": "started"}));
        }
        match event {
            Event::ToolStarted { call, .. } => {
                let started = json!({"event": "tool-started", "tool_call_id": call.id, "tool_name": call.name, "input": call.args});
                out.send("tools", &started);
            }
            Event::ToolFinished(message) => {
                let Some(result) = message.as_tool_result() else { return };
                let namespace = task.namespace_of_call(&result.tool_call_id);
                if self.subagents.remove(&namespace) {
                    let event = if result.status == ToolStatus::Success {
                        "completed"
                    } else {
                        "failed"
                    };
                    out.in_namespace(namespace, |out| out.send("lifecycle", &json!({"event": event})));
                }
                let finished =
                    json!({"event": "tool-finished", "tool_call_id": result.tool_call_id, "output": placeholder()});
                out.send_with_payload("tools", &finished, Payload::json(message));
            }
            _ => {}
        }
    }
}
