//! Listing, joining, cancelling and deleting runs.

use antler_protocol::{
    CancelAction, Config, JsonObject, Limit, Page, Run, RunId, RunKwargs, RunStatus, StreamMode, ThreadId,
};
use antler_runtime::{RunSelection, Runtime};
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Flag, LastEventId, Path, Query, parse_list};
use crate::reply::{RunLocation, Selection, page_response};

const FIELDS: [&str; 13] = [
    "run_id",
    "thread_id",
    "assistant_id",
    "created_at",
    "updated_at",
    "status",
    "metadata",
    "kwargs",
    "multitask_strategy",
    "error",
    "stop_reason",
    "usage",
    // The SDKs may select this field, although Antler's runs never have it.
    "cancel_reason",
];

type RunPath = Path<(ThreadId, RunId)>;

pub(super) fn routes() -> Routes {
    routes![
        list_runs,
        get_run,
        delete_run,
        join_run,
        join_run_stream,
        cancel_run,
        cancel_runs
    ]
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct RunListQuery {
    limit: Limit,
    offset: u32,
    status: Option<RunStatus>,
    /// Return only these fields.
    select: Vec<String>,
}

/// List a thread's runs, newest first
#[utoipa::path(
    get, path = "/threads/{thread_id}/runs", tag = "Runs", params(RunListQuery),
    responses((status = OK, body = Vec<Object>, description = "Runs, or their selected fields")),
)]
async fn list_runs(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Query(list): Query<RunListQuery>,
) -> Result<Response> {
    let selection = Selection::new(parse_list("select", list.select)?, &FIELDS)?;
    let page = Page {
        limit: list.limit,
        offset: list.offset,
    };
    let runs = runtime
        .runs()
        .list(thread_id, list.status, page, |run| drop_unselected(run, &selection))
        .await?;
    Ok(page_response(runs, page, move |run| selection.apply(&run)))
}

/// Empties the fields that hold a client's data, which may be megabytes, unless they are selected.
fn drop_unselected(mut run: Run, selection: &Selection) -> Run {
    if !selection.includes("metadata") {
        run.metadata = JsonObject::new();
    }
    if !selection.includes("kwargs") {
        run.kwargs = RunKwargs {
            input: None,
            command: None,
            interrupt: None,
            config: Config::default(),
            context: JsonObject::new(),
            ..run.kwargs
        };
    }
    run
}

/// Get a run
#[utoipa::path(get, path = "/threads/{thread_id}/runs/{run_id}", tag = "Runs", responses((status = OK, body = Run)))]
async fn get_run(Scoped(runtime): Scoped<Runtime>, Path((thread_id, run_id)): RunPath) -> Result<Json<Run>> {
    Ok(Json(runtime.runs().get(thread_id, run_id).await?))
}

/// Delete a run that is not running
#[utoipa::path(delete, path = "/threads/{thread_id}/runs/{run_id}", tag = "Runs", responses((status = NO_CONTENT)))]
async fn delete_run(Scoped(runtime): Scoped<Runtime>, Path((thread_id, run_id)): RunPath) -> Result<StatusCode> {
    runtime.runs().delete(thread_id, run_id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct JoinQuery {
    /// Cancel the run if this connection is dropped.
    #[param(value_type = bool)]
    cancel_on_disconnect: Flag,
}

/// Wait for a run's result
#[utoipa::path(
    get, path = "/threads/{thread_id}/runs/{run_id}/join", tag = "Runs", params(JoinQuery),
    responses((status = OK, body = Object, description = "The thread's values, or `__error__`")),
)]
async fn join_run(
    Scoped(runtime): Scoped<Runtime>,
    Path((thread_id, run_id)): RunPath,
    Query(join): Query<JoinQuery>,
) -> Result<Response> {
    let mut subscription = runtime.runs().subscribe(thread_id, run_id, None).await?;
    if join.cancel_on_disconnect.0 {
        subscription.cancel_on_drop();
    }
    Ok(RunLocation::of(subscription.run()).respond_with_result(subscription))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct StreamFilter {
    /// Send only these of the run's stream modes.
    stream_mode: Vec<String>,
}

/// Stream a run's events from now on, or after `Last-Event-ID`
#[utoipa::path(
    get, path = "/threads/{thread_id}/runs/{run_id}/stream", tag = "Runs",
    params(JoinQuery, StreamFilter, ("Last-Event-ID" = Option<String>, Header, description = "`-1` replays everything")),
    responses((status = OK, content_type = "text/event-stream")),
)]
async fn join_run_stream(
    Scoped(runtime): Scoped<Runtime>,
    Path((thread_id, run_id)): RunPath,
    Query(join): Query<JoinQuery>,
    Query(filter): Query<StreamFilter>,
    LastEventId(after): LastEventId,
) -> Result<Response> {
    let modes: Vec<StreamMode> = parse_list("stream_mode", filter.stream_mode)?;
    let mut subscription = runtime.runs().subscribe(thread_id, run_id, after).await?;
    if join.cancel_on_disconnect.0 {
        subscription.cancel_on_drop();
    }
    Ok(RunLocation::of(subscription.run()).respond_with_stream(subscription, modes))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct CancelQuery {
    #[param(inline)]
    action: CancelAction,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct WaitQuery {
    /// Respond only after the run has stopped.
    #[param(value_type = bool)]
    wait: Flag,
}

/// Cancel a run
#[utoipa::path(
    post, path = "/threads/{thread_id}/runs/{run_id}/cancel", tag = "Runs", params(CancelQuery, WaitQuery),
    responses((status = OK, body = Object, description = "It has stopped"), (status = ACCEPTED, description = "It will stop")),
)]
async fn cancel_run(
    Scoped(runtime): Scoped<Runtime>,
    Path((thread_id, run_id)): RunPath,
    Query(CancelQuery { action }): Query<CancelQuery>,
    Query(WaitQuery { wait: Flag(wait) }): Query<WaitQuery>,
) -> Result<Response> {
    runtime.runs().cancel(thread_id, run_id, action, wait).await?;
    // The JavaScript SDK parses the body of every 200 as JSON.
    Ok(if wait {
        Json(json!({})).into_response()
    } else {
        StatusCode::ACCEPTED.into_response()
    })
}

/// Either `thread_id` with `run_ids`, or `status`.
#[derive(Deserialize, ToSchema)]
struct RunsToCancel {
    thread_id: Option<ThreadId>,
    run_ids: Option<Vec<RunId>>,
    status: Option<Unfinished>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Unfinished {
    Pending,
    Running,
    All,
}

/// Cancel several runs
#[utoipa::path(post, path = "/runs/cancel", tag = "Runs", params(CancelQuery), request_body = RunsToCancel, responses((status = NO_CONTENT)))]
async fn cancel_runs(
    Scoped(runtime): Scoped<Runtime>,
    Query(CancelQuery { action }): Query<CancelQuery>,
    Body(runs): Body<RunsToCancel>,
) -> Result<StatusCode> {
    let selection = match (runs.thread_id, runs.run_ids, runs.status) {
        (Some(thread_id), Some(run_ids), None) => RunSelection::Runs(thread_id, run_ids),
        (None, None, Some(Unfinished::Pending)) => RunSelection::Status(RunStatus::Pending),
        (None, None, Some(Unfinished::Running)) => RunSelection::Status(RunStatus::Running),
        (None, None, Some(Unfinished::All)) => RunSelection::All,
        _ => return Err(ApiError::invalid("Give either `thread_id` with `run_ids`, or `status`")),
    };
    runtime.runs().cancel_many(selection, action).await?;
    Ok(StatusCode::NO_CONTENT)
}
