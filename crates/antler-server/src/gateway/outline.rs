//! A summary of a thread's checkpoints, from which the console draws its branches. `/history` would repeat the whole
//! state for every checkpoint.

use antler_protocol::text::head;
use antler_protocol::{Checkpoint, CheckpointId, Message, Role, RunId, Source, ThreadId, Timestamp};
use antler_runtime::Runtime;
use axum::Json;
use serde::Serialize;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::Path;

const MAX_EXCERPT_CHARS: usize = 80;

pub(super) fn routes() -> Routes {
    routes![outline]
}

#[derive(Serialize)]
struct Outline {
    /// The checkpoints of all branches, oldest first.
    checkpoints: Vec<CheckpointSummary>,
}

#[derive(Serialize)]
struct CheckpointSummary {
    checkpoint_id: CheckpointId,
    parent_checkpoint_id: Option<CheckpointId>,
    run_id: Option<RunId>,
    created_at: Timestamp,
    source: Source,
    step: i64,
    next: Vec<String>,
    /// The messages that this checkpoint added or replaced.
    messages: Vec<MessageSummary>,
}

#[derive(Serialize)]
struct MessageSummary {
    id: String,
    r#type: &'static str,
    /// The start of the message's text or, if it has none, the names of the tools that it calls.
    excerpt: String,
}

/// List a thread's checkpoints, each with the start of its messages
#[utoipa::path(get, path = "/api/threads/{thread_id}/outline", tag = "Chats", responses((status = OK, body = Object)))]
async fn outline(Scoped(runtime): Scoped<Runtime>, Path(thread_id): Path<ThreadId>) -> Result<Json<Outline>> {
    let history = runtime.threads().checkpoints(thread_id).await?;
    Ok(Json(Outline {
        checkpoints: history
            .checkpoints()
            .iter()
            .map(|checkpoint| CheckpointSummary::of(checkpoint))
            .collect(),
    }))
}

impl CheckpointSummary {
    fn of(checkpoint: &Checkpoint) -> Self {
        Self {
            checkpoint_id: checkpoint.id,
            parent_checkpoint_id: checkpoint.parent,
            run_id: checkpoint.run_id,
            created_at: checkpoint.created_at,
            source: checkpoint.source,
            step: checkpoint.step,
            next: checkpoint.next.iter().cloned().collect(),
            messages: checkpoint
                .update
                .put_messages()
                .map(|message| MessageSummary::of(message))
                .collect(),
        }
    }
}

impl MessageSummary {
    fn of(message: &Message) -> Self {
        let r#type = match message.role {
            Role::Human => "human",
            Role::System => "system",
            Role::Ai(_) => "ai",
            Role::Tool(_) => "tool",
        };
        let mut text = message.text();
        if text.trim().is_empty()
            && let Some(reply) = message.as_reply()
        {
            text = reply
                .tool_calls
                .iter()
                .map(|call| call.name.as_str())
                .collect::<Vec<_>>()
                .join(", ")
                .into();
        }
        Self {
            id: message.id.clone(),
            r#type,
            excerpt: head(&text, MAX_EXCERPT_CHARS).to_owned(),
        }
    }
}
