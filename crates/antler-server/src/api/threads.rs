//! Creating, reading, updating, copying and deleting threads.

use antler_protocol::{IfExists, JsonObject, Thread, ThreadId, TtlRequest, TtlStrategy};
use antler_runtime::{Runtime, StateUpdate, ThreadSpec};
use axum::Json;
use axum::extract::OriginalUri;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::state::Values;
use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, Query};

/// The number of updates in `supersteps` is limited because each one creates a checkpoint.
const MAX_INITIAL_UPDATES: usize = 1000;

pub(super) fn routes() -> Routes {
    routes![
        create_thread,
        get_thread,
        update_thread,
        delete_thread,
        copy_thread,
        prune_threads
    ]
}

/// Removes the time to live, which is returned only with `include=ttl`.
pub(super) fn without_ttl(thread: Thread) -> Thread {
    Thread { ttl: None, ..thread }
}

#[derive(Deserialize, ToSchema)]
struct ThreadCreate {
    thread_id: Option<ThreadId>,
    #[schema(value_type = Object)]
    #[serde(default)]
    metadata: JsonObject,
    /// `raise` by default, but `do_nothing` at `/api/threads`.
    if_exists: Option<IfExists>,
    ttl: Option<TtlRequest>,
    /// A conversation to start with.
    #[serde(default)]
    supersteps: Vec<Superstep>,
}

#[derive(Deserialize, ToSchema)]
struct Superstep {
    updates: Vec<SuperstepUpdate>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct SuperstepUpdate {
    values: Option<Values>,
    /// Its `update` is applied after `values`.
    command: Option<SuperstepCommand>,
    as_node: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct SuperstepCommand {
    update: Option<Values>,
    /// Used only by hosted (Python) graphs.
    goto: Option<Value>,
}

/// Create a thread
#[utoipa::path(post, path = "/threads", tag = "Threads", request_body = ThreadCreate, responses((status = OK, body = Thread)))]
async fn create_thread(
    Scoped(runtime): Scoped<Runtime>,
    OriginalUri(uri): OriginalUri,
    Body(request): Body<ThreadCreate>,
) -> Result<Json<Thread>> {
    let ThreadCreate {
        thread_id,
        metadata,
        if_exists,
        ttl,
        mut supersteps,
    } = request;
    if supersteps.iter().map(|step| step.updates.len()).sum::<usize>() > MAX_INITIAL_UPDATES {
        let detail =
            format!("supersteps: there are more than {MAX_INITIAL_UPDATES} updates; one may hold many messages");
        return Err(ApiError::invalid(detail));
    }
    // A hosted graph applies its supersteps itself, so they are drained here, which leaves `updates` below empty.
    let mut hosted_supersteps = None;
    if !supersteps.is_empty() && runtime.threads().is_hosted(&metadata) {
        hosted_supersteps = Some(json!(Vec::from_iter(supersteps.drain(..).map(|step| step.updates))));
    }
    let updates = supersteps.into_iter().flat_map(|step| step.updates).map(|update| {
        let command_update = update.command.and_then(|command| command.update);
        let values = update
            .values
            .into_iter()
            .chain(command_update)
            .flat_map(Values::into_objects)
            .collect();
        StateUpdate {
            values,
            as_node: update.as_node,
            checkpoint_id: None,
        }
    });
    // DeerFlow's web app, which uses `/api/threads`, creates the thread of a side chat twice: once itself and once
    // through its SDK. The second request must not fail.
    let if_exists = if_exists.unwrap_or(match uri.path() {
        "/api/threads" => IfExists::DoNothing,
        _ => IfExists::Raise,
    });
    let spec = ThreadSpec {
        thread_id,
        metadata,
        if_exists,
        ttl,
        updates: updates.collect(),
    };
    let thread = match hosted_supersteps {
        Some(supersteps) => runtime.threads().create_hosted(spec, supersteps).await?,
        None => runtime.threads().create(spec).await?,
    };
    Ok(Json(without_ttl(thread)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct IncludeQuery {
    /// `ttl` adds the thread's time to live.
    #[serde(default)]
    include: Vec<String>,
}

/// Get a thread
#[utoipa::path(get, path = "/threads/{thread_id}", tag = "Threads", params(IncludeQuery), responses((status = OK, body = Thread)))]
async fn get_thread(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Query(query): Query<IncludeQuery>,
) -> Result<Json<Thread>> {
    let thread = runtime.threads().get(thread_id).await?;
    let wants_ttl = query
        .include
        .iter()
        .flat_map(|fields| fields.split(','))
        .any(|field| field == "ttl");
    Ok(Json(if wants_ttl { thread } else { without_ttl(thread) }))
}

#[derive(Deserialize, ToSchema)]
struct ThreadPatch {
    /// Its top-level keys are merged into the thread's.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: JsonObject,
    ttl: Option<TtlRequest>,
}

/// Change a thread's metadata or time to live
#[utoipa::path(
    patch, path = "/threads/{thread_id}", tag = "Threads", request_body = ThreadPatch,
    responses((status = OK, body = Thread), (status = NO_CONTENT, description = "With `Prefer: return=minimal`")),
)]
async fn update_thread(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    headers: HeaderMap,
    Body(patch): Body<ThreadPatch>,
) -> Result<Response> {
    let thread = runtime.threads().update(thread_id, patch.metadata, patch.ttl).await?;
    let wants_minimal = headers
        .get("prefer")
        .and_then(|prefer| prefer.to_str().ok())
        .is_some_and(|prefer| prefer.contains("return=minimal"));
    Ok(if wants_minimal {
        StatusCode::NO_CONTENT.into_response()
    } else {
        Json(without_ttl(thread)).into_response()
    })
}

/// Delete a thread with its runs, history and files
#[utoipa::path(delete, path = "/threads/{thread_id}", tag = "Threads", responses((status = NO_CONTENT)))]
async fn delete_thread(Scoped(runtime): Scoped<Runtime>, Path(thread_id): Path<ThreadId>) -> Result<StatusCode> {
    runtime.threads().delete(thread_id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Copy a thread with its history and files
#[utoipa::path(post, path = "/threads/{thread_id}/copy", tag = "Threads", responses((status = OK, body = Thread)))]
async fn copy_thread(Scoped(runtime): Scoped<Runtime>, Path(thread_id): Path<ThreadId>) -> Result<Json<Thread>> {
    // Reserving no bytes fails only if the user is already over the disk quota.
    runtime.quotas().disk().await?.reserve(0)?;
    Ok(Json(without_ttl(runtime.threads().copy(thread_id).await?)))
}

#[derive(Deserialize, ToSchema)]
struct ThreadPrune {
    thread_ids: Vec<ThreadId>,
    #[serde(default)]
    strategy: TtlStrategy,
}

#[derive(Serialize, ToSchema)]
struct Pruned {
    pruned_count: usize,
}

/// Delete threads, or only their history
#[utoipa::path(post, path = "/threads/prune", tag = "Threads", request_body = ThreadPrune, responses((status = OK, body = Pruned)))]
async fn prune_threads(Scoped(runtime): Scoped<Runtime>, Body(request): Body<ThreadPrune>) -> Result<Json<Pruned>> {
    Ok(Json(Pruned {
        pruned_count: runtime.threads().prune(&request.thread_ids, request.strategy).await?,
    }))
}
