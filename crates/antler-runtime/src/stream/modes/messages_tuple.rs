//! The `messages-tuple` mode: `[message, metadata]` for each delta of a reply, and for each tool result.

use std::collections::BTreeMap;

use antler_graph::Event;
use antler_protocol::JsonObject;
use serde::Serialize;
use uuid::Uuid;

use super::chunks::{Chunk, Chunks, Envelope};
use super::{EventBuffer, ModeEncoder, RunEvent};

const NAME: &str = "messages";

#[derive(Default)]
pub(super) struct MessagesTuple {
    /// The replies that are being streamed, by task id. Subagents may stream several at once.
    replies: BTreeMap<Uuid, Chunks<TaskMetadata>>,
}

struct TaskMetadata(JsonObject);

impl Envelope for TaskMetadata {
    const EVENT_NAME: &str = NAME;

    fn wrap(&self, chunk: Chunk<'_>) -> impl Serialize {
        (chunk, &self.0)
    }
}

impl ModeEncoder for MessagesTuple {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        let RunEvent::Task { task, event } = run_event else {
            return;
        };
        match event {
            Event::ReplyStarted { message_id, .. } => {
                let metadata = TaskMetadata(out.task_metadata(task));
                self.replies.insert(task.task_id, Chunks::new(metadata, message_id));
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
