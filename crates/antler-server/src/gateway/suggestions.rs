//! Follow-up questions for a conversation that the client sends. The thread in the path is not read.

use antler_agent::suggest_questions;
use antler_protocol::Content;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::App;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::Body;

const DEFAULT_COUNT: usize = 3;
const MAX_COUNT: usize = 5;

pub(super) fn routes() -> Router<App> {
    Router::new().route("/api/threads/{thread_id}/suggestions", post(suggest))
}

#[derive(Deserialize)]
struct SuggestionsRequest {
    messages: Vec<ChatMessage>,
    n: Option<usize>,
    model_name: Option<String>,
}

#[derive(Deserialize)]
struct ChatMessage {
    role: String,
    content: Content,
}

async fn suggest(caller: Caller, Body(request): Body<SuggestionsRequest>) -> Result<Json<Value>> {
    let count = request.n.unwrap_or(DEFAULT_COUNT);
    if !(1..=MAX_COUNT).contains(&count) {
        return Err(ApiError::invalid(format!("n: must be from 1 to {MAX_COUNT}")));
    }
    let conversation: Vec<_> = request
        .messages
        .into_iter()
        .map(|message| (message.role, message.content))
        .collect();
    let config = caller.config();
    let model_name = request.model_name.as_deref();
    caller.quotas().check_spending().await?;
    let (questions, usage) = suggest_questions(config, &caller.services(), model_name, &conversation, count).await;
    if let Some(usage) = usage {
        caller.quotas().add_spending(usage).await?;
    }
    Ok(Json(json!({"suggestions": questions})))
}
