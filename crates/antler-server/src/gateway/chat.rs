//! Chat operations on a thread: paging through messages, regenerating, branching, compacting, and goals.

use antler_gateway::{
    BranchRequest, BranchedThread, CompactRequest, CompactionReport, EditRequest, Gateway, GoalReport, GoalRequest,
    MessagePage, PreparedEdit, PreparedRun, StepEvent, StepQuery,
};
use antler_protocol::{Limit, RunId, ThreadId};
use axum::Json;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Body, Path, Query};

const DEFAULT_PAGE_SIZE: u32 = 50;

pub(super) fn routes() -> Routes {
    routes![
        get_message_page,
        list_subagent_steps,
        prepare_regeneration,
        prepare_edit,
        branch_thread,
        compact_thread,
        get_goal,
        set_goal,
        clear_goal
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MessagePageQuery {
    before_seq: Option<usize>,
    /// 50 by default.
    limit: Option<Limit>,
}

#[derive(Deserialize, ToSchema)]
struct RegenerateRequest {
    /// The last reply.
    message_id: String,
}

/// Get the newest messages, or those before `before_seq`
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/messages/page", tag = "Chats", params(MessagePageQuery),
    responses((status = OK, body = MessagePage)),
)]
async fn get_message_page(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Query(query): Query<MessagePageQuery>,
) -> Result<Json<MessagePage>> {
    let limit = query
        .limit
        .unwrap_or_else(|| DEFAULT_PAGE_SIZE.try_into().expect("it is within the bounds"));
    Ok(Json(gateway.chat(thread_id).messages(query.before_seq, limit).await?))
}

/// List the steps that a finished run's subagents took
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/runs/{run_id}/events", tag = "Chats", params(StepQuery),
    responses((status = OK, body = Vec<StepEvent>)),
)]
async fn list_subagent_steps(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, run_id)): Path<(ThreadId, RunId)>,
    Query(query): Query<StepQuery>,
) -> Result<Json<Vec<StepEvent>>> {
    Ok(Json(gateway.chat(thread_id).subagent_steps(run_id, query).await?))
}

/// Get the fields of a run that answers the last message again
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/runs/regenerate/prepare", tag = "Chats", request_body = RegenerateRequest,
    responses((status = OK, body = PreparedRun)),
)]
async fn prepare_regeneration(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Body(request): Body<RegenerateRequest>,
) -> Result<Json<PreparedRun>> {
    Ok(Json(
        gateway
            .chat(thread_id)
            .prepare_regeneration(&request.message_id)
            .await?,
    ))
}

/// Get the fields of a run that replaces the last message with a new text
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/runs/edit-regenerate/prepare", tag = "Chats", request_body = EditRequest,
    responses((status = OK, body = PreparedEdit)),
)]
async fn prepare_edit(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Body(request): Body<EditRequest>,
) -> Result<Json<PreparedEdit>> {
    Ok(Json(gateway.chat(thread_id).prepare_edit(request).await?))
}

/// Continue in a new thread from the end of a turn
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/branches", tag = "Chats", request_body = BranchRequest,
    responses((status = OK, body = BranchedThread)),
)]
async fn branch_thread(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Body(request): Body<BranchRequest>,
) -> Result<Json<BranchedThread>> {
    Ok(Json(gateway.chat(thread_id).branch(request).await?))
}

/// Summarize the history now
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/compact", tag = "Chats", request_body = CompactRequest,
    responses((status = OK, body = CompactionReport)),
)]
async fn compact_thread(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Body(request): Body<CompactRequest>,
) -> Result<Json<CompactionReport>> {
    Ok(Json(gateway.chat(thread_id).compact(request).await?))
}

/// Get the thread's goal
#[utoipa::path(get, path = "/api/threads/{thread_id}/goal", tag = "Chats", responses((status = OK, body = GoalReport)))]
async fn get_goal(Scoped(gateway): Scoped<Gateway>, Path(thread_id): Path<ThreadId>) -> Result<Json<GoalReport>> {
    Ok(Json(gateway.chat(thread_id).goal().await?))
}

/// Set the thread's goal, and create the thread if it does not exist
#[utoipa::path(
    put, path = "/api/threads/{thread_id}/goal", tag = "Chats", request_body = GoalRequest,
    responses((status = OK, body = GoalReport)),
)]
async fn set_goal(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Body(request): Body<GoalRequest>,
) -> Result<Json<GoalReport>> {
    Ok(Json(gateway.chat(thread_id).set_goal(request).await?))
}

/// Clear the thread's goal
#[utoipa::path(
    delete, path = "/api/threads/{thread_id}/goal", tag = "Chats",
    responses((status = OK, body = GoalReport)),
)]
async fn clear_goal(Scoped(gateway): Scoped<Gateway>, Path(thread_id): Path<ThreadId>) -> Result<Json<GoalReport>> {
    Ok(Json(gateway.chat(thread_id).clear_goal().await?))
}
