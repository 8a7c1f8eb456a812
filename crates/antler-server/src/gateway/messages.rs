//! A thread's messages in pages, newest page first. DeerFlow's August 2026 web app loads a chat this way.

use antler_protocol::{Limit, RunId, SharedMessage, ThreadId, Timestamp};
use antler_runtime::{Runtime, RuntimeError, TranscriptEntry};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::App;
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Path, Query};

const DEFAULT_LIMIT: u32 = 50;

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
    fn from(
        TranscriptEntry {
            number,
            message,
            run_id,
            created_at,
        }: TranscriptEntry,
    ) -> Self {
        Self {
            run_id,
            seq: number,
            content: message,
            metadata: json!({"caller": "lead_agent"}),
            created_at,
        }
    }
}

async fn page(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Query(request): Query<PageRequest>,
) -> Result<Json<MessagePage>> {
    let limit = request
        .limit
        .unwrap_or_else(|| DEFAULT_LIMIT.try_into().expect("it is within the bounds"));
    let entries = match runtime.threads().transcript(thread_id, request.before_seq, limit).await {
        // The web app asks for a new chat's messages before it creates the thread, and would show a 404 to the user.
        Err(RuntimeError::NotFound(_)) => Vec::new(),
        entries => entries?,
    };
    let next_before_seq = entries.first().map(|oldest| oldest.number).filter(|&number| number > 1);
    let data = entries.into_iter().map(Entry::from).collect();
    Ok(Json(MessagePage {
        data,
        has_more: next_before_seq.is_some(),
        next_before_seq,
    }))
}
