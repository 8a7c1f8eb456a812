//! A thread's state and its history.

use antler_protocol::{CheckpointId, CheckpointRef, CheckpointSelector, JsonObject, Limit, Snapshot, ThreadId, json};
use antler_runtime::{HistoryQuery, Runtime, StateUpdate};
use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Body, Flag, Path, Query};
use crate::reply::json_array;

pub(super) fn routes() -> Routes {
    routes![
        get_state,
        update_state,
        get_state_at,
        select_state,
        get_history,
        search_history
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StateQuery {
    /// Includes the subgraph's state in each task that runs a subgraph.
    #[serde(default)]
    #[param(value_type = Option<bool>)]
    subgraphs: Flag,
}

/// Get a thread's current state
#[utoipa::path(get, path = "/threads/{thread_id}/state", tag = "State", params(StateQuery), responses((status = OK, body = Snapshot)))]
async fn get_state(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Query(query): Query<StateQuery>,
) -> Result<Response> {
    state_at(&runtime, thread_id, None, query).await
}

/// Get the state at a checkpoint
#[utoipa::path(get, path = "/threads/{thread_id}/state/{checkpoint_id}", tag = "State", params(StateQuery), responses((status = OK, body = Snapshot)))]
async fn get_state_at(
    Scoped(runtime): Scoped<Runtime>,
    Path((thread_id, checkpoint_id)): Path<(ThreadId, CheckpointId)>,
    Query(query): Query<StateQuery>,
) -> Result<Response> {
    state_at(&runtime, thread_id, Some(checkpoint_id), query).await
}

async fn state_at(
    runtime: &Runtime,
    thread_id: ThreadId,
    checkpoint_id: Option<CheckpointId>,
    query: StateQuery,
) -> Result<Response> {
    let checkpoint = CheckpointSelector {
        checkpoint_id,
        ..CheckpointSelector::default()
    };
    Ok(match runtime.threads().hosted(thread_id).await? {
        Some(hosted) => Json(hosted.state(&checkpoint, query.subgraphs.0).await?).into_response(),
        None => Json(runtime.threads().state(thread_id, checkpoint_id).await?).into_response(),
    })
}

#[derive(Deserialize, ToSchema)]
struct StateSelector {
    checkpoint: CheckpointSelector,
    #[serde(default)]
    subgraphs: bool,
}

/// Get the state at a checkpoint, named in the body
#[utoipa::path(
    post, path = "/threads/{thread_id}/state/checkpoint", tag = "State", request_body = StateSelector,
    responses((status = OK, body = Object, description = "A state, as the other routes give it")),
)]
async fn select_state(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Body(request): Body<StateSelector>,
) -> Result<Json<Value>> {
    let mut state = match runtime.threads().hosted(thread_id).await? {
        Some(hosted) => json::to_value(&hosted.state(&request.checkpoint, request.subgraphs).await?),
        None => json::to_value(
            &runtime
                .threads()
                .state(thread_id, request.checkpoint.checkpoint_id)
                .await?,
        ),
    };
    // `RemoteGraph` reads fields of `checkpoint` and `metadata`, so they are objects even if the thread has no state yet.
    if state["checkpoint"].is_null() {
        state["checkpoint"] = json!({"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": null});
        state["metadata"] = json!({});
    }
    Ok(Json(state))
}

/// A state update, or several to apply in order.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "an object, or a list of objects")]
pub(super) enum Values {
    #[schema(value_type = Object)]
    One(JsonObject),
    #[schema(value_type = Vec<Object>)]
    Many(Vec<JsonObject>),
}

impl Values {
    pub(super) fn into_objects(self) -> Vec<JsonObject> {
        match self {
            Self::One(object) => vec![object],
            Self::Many(objects) => objects,
        }
    }
}

#[derive(Deserialize, ToSchema)]
struct StateWrite {
    values: Option<Values>,
    /// Chooses the next node as though this node had just run. With `__end__`, no node runs next.
    as_node: Option<String>,
    /// The checkpoint to fork from.
    checkpoint: Option<CheckpointSelector>,
    checkpoint_id: Option<CheckpointId>,
}

#[derive(Serialize, ToSchema)]
struct StateWritten {
    checkpoint: CheckpointRef,
    configurable: CheckpointRef,
    checkpoint_id: CheckpointId,
}

/// Change a thread's state
#[utoipa::path(
    post, path = "/threads/{thread_id}/state", tag = "State", request_body = StateWrite,
    responses((status = OK, body = StateWritten)),
)]
async fn update_state(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Body(write): Body<StateWrite>,
) -> Result<Response> {
    let mut selector = write.checkpoint.unwrap_or_default();
    selector.checkpoint_id = selector.checkpoint_id.or(write.checkpoint_id);
    if let Some(hosted) = runtime.threads().hosted(thread_id).await? {
        let supersteps = json!([[{"values": write.values, "as_node": write.as_node}]]);
        let saved = hosted.update(&selector, supersteps).await?;
        let written = json!({"checkpoint": saved, "configurable": saved, "checkpoint_id": saved["checkpoint_id"]});
        return Ok(Json(written).into_response());
    }
    let update = StateUpdate {
        values: write.values.map(Values::into_objects).unwrap_or_default(),
        as_node: write.as_node,
        checkpoint_id: selector.checkpoint_id,
    };
    let checkpoint = runtime.threads().update_state(thread_id, update).await?;
    let written = StateWritten {
        checkpoint,
        configurable: checkpoint,
        checkpoint_id: checkpoint.checkpoint_id,
    };
    Ok(Json(written).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct HistoryPage {
    /// Defaults to 1.
    limit: Option<Limit>,
    /// Only states older than this one.
    before: Option<CheckpointId>,
}

/// List a thread's states, newest first
#[utoipa::path(
    get, path = "/threads/{thread_id}/history", tag = "State", params(HistoryPage),
    responses((status = OK, body = Vec<Snapshot>)),
)]
async fn get_history(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Query(page): Query<HistoryPage>,
) -> Result<Response> {
    let query = HistoryQuery {
        limit: page.limit.unwrap_or(Limit::ONE),
        before: page.before,
        ..HistoryQuery::default()
    };
    history(&runtime, thread_id, CheckpointSelector::default(), query).await
}

#[derive(Deserialize, ToSchema)]
struct HistorySearch {
    /// Defaults to 1.
    limit: Option<Limit>,
    before: Option<Before>,
    /// Only this checkpoint.
    checkpoint: Option<CheckpointSelector>,
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: JsonObject,
}

/// Return only states older than this checkpoint. Each SDK sends it in a different form.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "a checkpoint, or its id")]
enum Before {
    Id(CheckpointId),
    Checkpoint {
        checkpoint_id: Option<CheckpointId>,
        configurable: Option<CheckpointSelector>,
    },
}

/// Search a thread's states, newest first
#[utoipa::path(
    post, path = "/threads/{thread_id}/history", tag = "State", request_body = HistorySearch,
    responses((status = OK, body = Vec<Snapshot>)),
)]
async fn search_history(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Body(search): Body<HistorySearch>,
) -> Result<Response> {
    let checkpoint = search.checkpoint.unwrap_or_default();
    let query = HistoryQuery {
        limit: search.limit.unwrap_or(Limit::ONE),
        before: search.before.and_then(|before| match before {
            Before::Id(id) => Some(id),
            Before::Checkpoint {
                checkpoint_id,
                configurable,
            } => checkpoint_id.or_else(|| configurable?.checkpoint_id),
        }),
        checkpoint_id: checkpoint.checkpoint_id,
        metadata: search.metadata,
    };
    history(&runtime, thread_id, checkpoint, query).await
}

async fn history(
    runtime: &Runtime,
    thread_id: ThreadId,
    checkpoint: CheckpointSelector,
    query: HistoryQuery,
) -> Result<Response> {
    Ok(match runtime.threads().hosted(thread_id).await? {
        Some(hosted) => Json(hosted.history(checkpoint, query).await?).into_response(),
        None => json_array(runtime.threads().history(thread_id, query).await?),
    })
}
