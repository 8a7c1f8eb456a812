//! The `tools` mode: the start of each tool call, and its result or error.

use antler_graph::Event;
use antler_protocol::ToolStatus;
use serde_json::json;

use super::{EventBuffer, ModeEncoder, RunEvent};

pub(super) struct Tools;

impl ModeEncoder for Tools {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        let data = match run_event {
            RunEvent::Task {
                event: Event::ToolStarted { call, .. },
                ..
            } => {
                json!({"event": "on_tool_start", "toolCallId": call.id, "name": call.name, "input": call.args})
            }
            RunEvent::Task {
                event: Event::ToolFinished(message),
                ..
            } => {
                let Some(result) = message.as_tool_result() else { return };
                let (event, key, value) = match result.status {
                    ToolStatus::Success => ("on_tool_end", "output", antler_protocol::json::to_value(message)),
                    ToolStatus::Error => ("on_tool_error", "error", message.text().into()),
                };
                json!({"event": event, "toolCallId": result.tool_call_id, "name": message.name, key: value})
            }
            _ => return,
        };
        out.send("tools", &data);
    }
}
