//! A thread's messages in pages, from the newest back, as the August 2026 web app loads a chat.

use antler_protocol::{Limit, RunId, SharedMessage, ThreadId, Timestamp};
use antler_runtime::{Runtime, RuntimeError, TranscriptEntry};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::App;
use crate::auth::Own;
use crate::error::Result;
use crate::extract::{Path, Query};

const USUAL_LIMIT: u32 = 50;

pub(super) fn routes() -> Router<App> {
    Router::new().route("/api/threads/{thread_id}/messages/page", get(page))
}

#[derive(Deserialize)]
struct PageRequest {
    before_seq: Option<usize>,
    limit: Option<Limit>,
}

#[derive(Serialize)]
struct MessagePage {
    data: Vec<Entry>,
    has_more: bool,
    next_before_seq: Option<usize>,
}

#[derive(Serialize)]
struct Entry {
    run_id: Option<RunId>,
    seq: usize,
    content: SharedMessage,
    metadata: Value,
    created_at: Timestamp,
}

impl From<TranscriptEntry> for Entry {
    fn from(TranscriptEntry { number, message, run_id, created_at }: TranscriptEntry) -> Self {
        Self { run_id, seq: number, content: message, metadata: json!({"caller": "lead_agent"}), created_at }
    }
}

async fn page(
    Own(runtime): Own<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Query(request): Query<PageRequest>,
) -> Result<Json<MessagePage>> {
    let limit = request.limit.unwrap_or_else(|| USUAL_LIMIT.try_into().expect("it is within the bounds"));
    let entries = match runtime.threads().transcript(thread_id, request.before_seq, limit).await {
        // The app chooses a new chat's id itself, and shows any failure here to the user.
        Err(RuntimeError::NotFound(_)) => Vec::new(),
        entries => entries?,
    };
    let next_before_seq = entries.first().map(|oldest| oldest.number).filter(|&number| number > 1);
    let data = entries.into_iter().map(Entry::from).collect();
    Ok(Json(MessagePage { data, has_more: next_before_seq.is_some(), next_before_seq }))
}
