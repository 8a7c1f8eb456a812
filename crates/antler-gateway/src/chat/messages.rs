//! A thread's messages in pages, newest page first. DeerFlow's August 2026 web app loads a chat this way.

use std::collections::HashMap;

use antler_protocol::{History, Limit, Message, RunId, SharedMessage, Timestamp};
use antler_runtime::RuntimeError;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Chat;
use crate::GatewayError;
use crate::error::Result;

#[derive(Default, Serialize, ToSchema)]
pub struct MessagePage {
    data: Vec<MessageEntry>,
    has_more: bool,
    next_before_seq: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct MessageEntry {
    /// The run that added the message. Null if a client added it with a state update.
    run_id: Option<RunId>,
    /// The message's position in the current branch, counted from 1.
    seq: usize,
    #[schema(value_type = Object)]
    content: SharedMessage,
    #[schema(value_type = Object)]
    metadata: Value,
    created_at: Timestamp,
}

impl Chat<'_> {
    /// Returns the last `limit` messages before position `before_seq`, oldest first. With `None`, returns the thread's
    /// last `limit` messages.
    pub async fn messages(&self, before_seq: Option<usize>, limit: Limit) -> Result<MessagePage> {
        let timeline = match self.timeline().await {
            // A missing thread gets an empty page. The web app asks for a new chat's messages before it creates the
            // thread, and would show a 404 to the user.
            Err(GatewayError::Runtime(RuntimeError::NotFound(_))) => return Ok(MessagePage::default()),
            timeline => timeline?,
        };
        let messages = timeline.messages();
        let durations = run_durations(&timeline.history);
        let end = before_seq.map_or(messages.len(), |before| before.saturating_sub(1).min(messages.len()));
        let start = end.saturating_sub(limit.get());
        let entry = |index: usize| {
            let origin = timeline.origin(index);
            let seconds = origin.run_id.and_then(|run_id| durations.get(&run_id));
            MessageEntry {
                run_id: origin.run_id,
                seq: index + 1,
                content: with_duration(&messages[index], seconds.copied()),
                metadata: json!({"caller": "lead_agent"}),
                created_at: origin.created_at,
            }
        };
        Ok(MessagePage {
            data: (start..end).map(entry).collect(),
            has_more: start > 0,
            next_before_seq: (start > 0).then_some(start + 1),
        })
    }
}

/// The seconds from the first to the last checkpoint of each run that finished its turn.
fn run_durations(history: &History) -> HashMap<RunId, i64> {
    let mut starts = HashMap::new();
    let mut durations = HashMap::new();
    for checkpoint in history.checkpoints() {
        let Some(run_id) = checkpoint.run_id else { continue };
        let created_at = checkpoint.created_at.as_micros();
        let start = *starts.entry(run_id).or_insert(created_at);
        // A thread's root checkpoint has no next step either, but it is not the end of a turn.
        if checkpoint.next.is_none() && checkpoint.parent.is_some() {
            durations.insert(run_id, (created_at - start).max(0) / 1_000_000);
        }
    }
    durations
}

fn with_duration(message: &SharedMessage, seconds: Option<i64>) -> SharedMessage {
    match seconds {
        Some(seconds) if message.as_reply().is_some() => {
            let mut reply = Message::clone(message);
            reply
                .additional_kwargs
                .insert("turn_duration".to_owned(), seconds.into());
            reply.into()
        }
        _ => message.clone(),
    }
}
