//! The `messages-tuple` mode: `[message, metadata]` for each delta of a reply, and for each tool result.

use std::collections::BTreeMap;

use antler_graph::Event;
use serde_json::Value;
use uuid::Uuid;

use super::chunks::Chunks;
use super::{EventBuffer, ModeEncoder, RunEvent};

const NAME: &str = "messages";

#[derive(Default)]
pub(super) struct MessagesTuple {
    /// The replies that are being streamed, by task id. Subagents may stream several at once.
    replies: BTreeMap<Uuid, Chunks>,
}

impl ModeEncoder for MessagesTuple {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        let RunEvent::Task { task, event } = run_event else {
            return;
        };
        match event {
            Event::ReplyStarted { message_id, .. } => {
                let metadata = Value::Object(out.task_metadata(task));
                let wrap = move |chunk| Value::Array(vec![chunk, metadata.clone()]);
                self.replies.insert(task.task_id, Chunks::new(NAME, message_id, wrap));
            }
            Event::ReplyDelta(delta) => {
                if let Some(chunks) = self.replies.get_mut(&task.task_id) {
                    chunks.delta(delta, out);
                }
            }
            Event::ReplyFinished(reply) => {
                if let Some(chunks) = self.replies.remove(&task.task_id) {
                    chunks.finish(reply, out);
                }
            }
            Event::ToolFinished(result) => out.send(NAME, &(result, out.task_metadata(task))),
            _ => {}
        }
    }
}
