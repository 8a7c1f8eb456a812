//! The `messages` mode: the whole reply so far after each delta, and each tool result. A `messages/metadata` event
//! precedes each message.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_graph::{Event, TaskInfo};

use serde_json::json;
use uuid::Uuid;

use super::{EventBuffer, ModeEncoder, RunEvent};
use crate::stream::event::{Payload, Template, placeholder};
use crate::stream::partial_reply::PartialReply;

#[derive(Default)]
pub(super) struct Messages {
    /// The replies that are being streamed, by task id. Subagents may stream several at once.
    replies: BTreeMap<Uuid, (PartialReply, Arc<Template>)>,
}

impl ModeEncoder for Messages {
    fn encode(&mut self, run_event: &RunEvent<'_>, out: &mut EventBuffer) {
        let RunEvent::Task { task, event } = run_event else {
            return;
        };
        match event {
            Event::ReplyStarted { message_id, .. } => {
                send_metadata(message_id, task, out);
                self.replies.insert(
                    task.task_id,
                    (
                        PartialReply::new(message_id),
                        out.template("messages/partial", &[placeholder()]),
                    ),
                );
            }
            Event::ReplyDelta(delta) => {
                if let Some((partial, template)) = self.replies.get_mut(&task.task_id) {
                    partial.add(delta);
                    out.push(template.clone(), Payload::PartialReply(Arc::new(partial.clone())));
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
    out.send(
        "messages/metadata",
        &json!({message_id: {"metadata": out.task_metadata(task)}}),
    );
}
