//! The `tools` channel, and the `lifecycle` of the subagents that tool calls run.

use std::collections::BTreeSet;

use antler_graph::Event;
use antler_protocol::ToolStatus;
use serde_json::json;

use super::{Mode, Moment, Outbox};
use crate::stream::event::{Filling, hole};

#[derive(Default)]
pub(super) struct Tools {
    /// The namespaces of the subagents that are at work.
    subagents: BTreeSet<String>,
}

impl Mode for Tools {
    fn tell(&mut self, moment: &Moment<'_>, out: &mut Outbox) {
        let Moment::Inside { task, event } = moment else { return };
        if !task.namespace.is_empty() && !self.subagents.contains(&task.namespace) {
            self.subagents.insert(task.namespace.clone());
            out.send("lifecycle", &json!({"event": "started"}));
        }
        match event {
            Event::ToolStarted(call) => {
                let started = json!({"event": "tool-started", "tool_call_id": call.id, "tool_name": call.name, "input": call.args});
                out.send("tools", &started);
            }
            Event::ToolFinished(message) => {
                let Some(result) = message.as_tool_result() else { return };
                let namespace = task.namespace_of_call(&result.tool_call_id);
                if self.subagents.remove(&namespace) {
                    let event = if result.status == ToolStatus::Success { "completed" } else { "failed" };
                    out.within(namespace, |out| out.send("lifecycle", &json!({"event": event})));
                }
                let finished = json!({"event": "tool-finished", "tool_call_id": result.tool_call_id, "output": hole()});
                out.send_around("tools", &finished, Filling::json(message));
            }
            _ => {}
        }
    }
}
