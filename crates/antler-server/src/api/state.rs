//! A thread's state and its history.

use antler_protocol::{CheckpointId, CheckpointRef, CheckpointSelector, JsonObject, Limit, Snapshot, ThreadId};
use antler_runtime::{HistoryQuery, Runtime, StateUpdate};
use axum::Json;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Body, Path, Query};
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

/// Get a thread's current state
#[utoipa::path(get, path = "/threads/{thread_id}/state", tag = "State", responses((status = OK, body = Snapshot)))]
async fn get_state(Scoped(runtime): Scoped<Runtime>, Path(thread_id): Path<ThreadId>) -> Result<Json<Snapshot>> {
    Ok(Json(runtime.threads().state(thread_id, None).await?))
}

/// Get the state at a checkpoint
#[utoipa::path(get, path = "/threads/{thread_id}/state/{checkpoint_id}", tag = "State", responses((status = OK, body = Snapshot)))]
async fn get_state_at(
    Scoped(runtime): Scoped<Runtime>,
    Path((thread_id, checkpoint_id)): Path<(ThreadId, CheckpointId)>,
) -> Result<Json<Snapshot>> {
    Ok(Json(runtime.threads().state(thread_id, Some(checkpoint_id)).await?))
}

#[derive(Deserialize, ToSchema)]
struct StateSelector {
    checkpoint: CheckpointSelector,
}

#[derive(Serialize)]
#[serde(untagged)]
enum SelectedState {
    Found(Box<Snapshot>),
    /// The state of a thread that has none yet. `RemoteGraph` reads fields of `checkpoint` and `metadata`, so they are
    /// objects here rather than null.
    Empty(Value),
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
) -> Result<Json<SelectedState>> {
    let snapshot = runtime
        .threads()
        .state(thread_id, request.checkpoint.checkpoint_id)
        .await?;
    if snapshot.checkpoint.is_some() {
        return Ok(Json(SelectedState::Found(snapshot.into())));
    }
    let mut empty = json!(snapshot);
    empty["checkpoint"] = json!({"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": null});
    empty["metadata"] = json!({});
    Ok(Json(SelectedState::Empty(empty)))
}

/// A state update, or several to apply in order.
#[derive(Deserialize, ToSchema)]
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
    /// Sets what runs next as though this node had just run. `__end__` clears it.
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
) -> Result<Json<StateWritten>> {
    let update = StateUpdate {
        values: write.values.map(Values::into_objects).unwrap_or_default(),
        as_node: write.as_node,
        checkpoint_id: write
            .checkpoint
            .and_then(|checkpoint| checkpoint.checkpoint_id)
            .or(write.checkpoint_id),
    };
    let checkpoint = runtime.threads().update_state(thread_id, update).await?;
    Ok(Json(StateWritten {
        checkpoint,
        configurable: checkpoint,
        checkpoint_id: checkpoint.checkpoint_id,
    }))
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
    Ok(json_array(runtime.threads().history(thread_id, query).await?))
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
    let query = HistoryQuery {
        limit: search.limit.unwrap_or(Limit::ONE),
        before: search.before.and_then(|before| match before {
            Before::Id(id) => Some(id),
            Before::Checkpoint {
                checkpoint_id,
                configurable,
            } => checkpoint_id.or_else(|| configurable?.checkpoint_id),
        }),
        checkpoint_id: search.checkpoint.and_then(|checkpoint| checkpoint.checkpoint_id),
        metadata: search.metadata,
    };
    Ok(json_array(runtime.threads().history(thread_id, query).await?))
}
