//! Help with writing the next message: follow-up questions, and rewriting a draft.

use antler_gateway::{Gateway, PolishRequest, PolishedDraft, SuggestionSettings};
use antler_protocol::Content;
use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::Body;

pub(super) fn routes() -> Routes {
    routes![get_suggestion_settings, suggest, polish]
}

#[derive(Deserialize, ToSchema)]
struct SuggestionsRequest {
    messages: Vec<ConversationMessage>,
    /// How many questions to give at most, from 1 to 5.
    n: Option<usize>,
    model_name: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct ConversationMessage {
    role: String,
    #[schema(value_type = String)]
    content: Content,
}

#[derive(Serialize, ToSchema)]
struct Suggestions {
    suggestions: Vec<String>,
}

/// Get the `suggestions` section of the configuration
#[utoipa::path(
    get, path = "/api/suggestions/config", tag = "Chats",
    responses((status = OK, body = SuggestionSettings)),
)]
async fn get_suggestion_settings(Scoped(gateway): Scoped<Gateway>) -> Json<SuggestionSettings> {
    Json(gateway.suggestion_settings())
}

/// Suggest follow-up questions to the messages in the body. The thread is not read
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/suggestions", tag = "Chats", request_body = SuggestionsRequest,
    responses((status = OK, body = Suggestions)),
)]
async fn suggest(
    Scoped(gateway): Scoped<Gateway>,
    Body(request): Body<SuggestionsRequest>,
) -> Result<Json<Suggestions>> {
    let conversation = Vec::from_iter(
        request
            .messages
            .into_iter()
            .map(|message| (message.role, message.content)),
    );
    let suggestions = gateway
        .suggest(&conversation, request.n, request.model_name.as_deref())
        .await?;
    Ok(Json(Suggestions { suggestions }))
}

/// Rewrite the draft of a message
#[utoipa::path(
    post, path = "/api/input-polish", tag = "Chats", request_body = PolishRequest,
    responses((status = OK, body = PolishedDraft)),
)]
async fn polish(Scoped(gateway): Scoped<Gateway>, Body(request): Body<PolishRequest>) -> Result<Json<PolishedDraft>> {
    Ok(Json(gateway.polish(request).await?))
}
