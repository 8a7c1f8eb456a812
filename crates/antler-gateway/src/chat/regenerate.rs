//! Prepares a run request that repeats the last turn, with the same user message or an edited one. Nothing changes
//! until the client starts that run, which forks from the checkpoint before that message.

use std::collections::HashSet;

use antler_agent::Goal;
use antler_protocol::{CheckpointId, Content, Message, SharedMessage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Chat, Timeline, conflict, is_hidden};
use crate::GatewayError;
use crate::error::Result;

/// The fields of a request that starts a run.
#[derive(Serialize, ToSchema)]
pub struct PreparedRun {
    #[schema(value_type = Object)]
    input: Value,
    checkpoint: ForkPoint,
    #[schema(value_type = Object)]
    metadata: Value,
    /// The run whose messages the new run replaces. It is empty if no run wrote them, as after an import.
    target_run_id: String,
}

#[derive(Serialize, ToSchema)]
struct ForkPoint {
    checkpoint_ns: &'static str,
    checkpoint_id: CheckpointId,
    /// Always null.
    #[schema(value_type = Option<Object>)]
    checkpoint_map: (),
}

#[derive(Deserialize, ToSchema)]
pub struct EditRequest {
    pub human_message_id: String,
    pub replacement_text: String,
}

#[derive(Serialize, ToSchema)]
pub struct PreparedEdit {
    #[serde(flatten)]
    run: PreparedRun,
    replacement_human_message_id: String,
    /// The messages that are replaced, from the user's message to the final reply.
    source_message_ids: Vec<String>,
}

impl Chat<'_> {
    /// Prepares a run that regenerates the last turn. `message_id` must be the id of a reply in that turn.
    pub async fn prepare_regeneration(&self, message_id: &str) -> Result<PreparedRun> {
        self.require_thread_not_busy().await?;
        let timeline = self.timeline().await?;
        let index = timeline.position(message_id);
        // An unknown id is accepted if the last turn is unfinished: a reply that was stopped or failed early may have
        // been streamed to the client without being saved.
        if index.is_none() && !timeline.is_unfinished() {
            return Err(unknown_message(message_id));
        }
        let is_reply_in_last_turn = |index: usize| {
            timeline.messages()[index].as_reply().is_some() && timeline.next_user_message(index).is_none()
        };
        let turn_start = match timeline.last_user_message() {
            Some(turn_start) if index.is_none_or(is_reply_in_last_turn) => turn_start,
            _ => return Err(conflict("Only the last reply can be regenerated")),
        };
        prepare(&timeline, turn_start, timeline.messages()[turn_start].clone())
    }

    pub async fn prepare_edit(&self, request: EditRequest) -> Result<PreparedEdit> {
        self.require_thread_not_busy().await?;
        let timeline = self.timeline().await?;
        let index = timeline
            .position(&request.human_message_id)
            .ok_or_else(|| unknown_message(&request.human_message_id))?;
        let turn = &timeline.messages()[index..];
        let text = request.replacement_text.trim();
        if !turn[0].is_human() || turn[1..].iter().any(|later| later.is_human() && !is_hidden(later)) {
            return Err(conflict("Only your last message can be edited"));
        }
        if timeline.is_unfinished() {
            return Err(conflict(
                "The last turn did not finish. Regenerate it, or send a new message",
            ));
        }
        if text.is_empty() || text == turn[0].text().trim() {
            return Err(conflict("The new text is empty, or the same as the old"));
        }
        if Goal::of(timeline.state()).is_some() {
            return Err(conflict("A message cannot be edited while the thread has a goal"));
        }
        let edited = with_text(&turn[0], text);
        Ok(PreparedEdit {
            replacement_human_message_id: edited.id.clone(),
            source_message_ids: turn.iter().map(|message| message.id.clone()).collect(),
            run: prepare(&timeline, index, edited.into())?,
        })
    }
}

/// Prepares a run that replaces the message at `index` with `user_message`, and drops all later messages.
fn prepare(timeline: &Timeline, index: usize, user_message: SharedMessage) -> Result<PreparedRun> {
    let origin = timeline.origin(index);
    let checkpoint_id = origin
        .parent
        .ok_or_else(|| conflict("The history before this turn has been pruned"))?;
    // The checkpoint that added the user's message may have added others before it, such as quoted context. The fork
    // starts before that checkpoint, so those messages must be sent again.
    let base = timeline.history.state_at(checkpoint_id);
    let in_base: HashSet<_> = base.messages().iter().map(|message| &message.id).collect();
    let earlier = timeline.messages()[..index].iter();
    let to_resend = earlier.filter(|message| !in_base.contains(&message.id));
    let messages = Vec::from_iter(to_resend.chain([&user_message]));
    let mut input = json!({"messages": messages});
    if let Some(title) = timeline.state().channel("title") {
        input["title"] = title.clone();
    }
    Ok(PreparedRun {
        input,
        checkpoint: ForkPoint {
            checkpoint_ns: "",
            checkpoint_id,
            checkpoint_map: (),
        },
        metadata: json!({"replaces_run_id": origin.run_id}),
        target_run_id: origin.run_id.map(|run_id| run_id.to_string()).unwrap_or_default(),
    })
}

/// A new message that has `text`, and the attachments of `original`.
fn with_text(original: &Message, text: &str) -> Message {
    let mut blocks = vec![json!({"type": "text", "text": text})];
    if let Content::Blocks(old) = &original.content {
        let is_attachment = |block: &&Value| block.is_object() && block["type"] != "text";
        blocks.extend(old.iter().filter(is_attachment).cloned());
    }
    Message {
        id: Message::generate_id(),
        content: blocks.into(),
        ..original.clone()
    }
}

fn unknown_message(id: &str) -> GatewayError {
    GatewayError::NotFound(format!("The thread has no message `{id}`"))
}
