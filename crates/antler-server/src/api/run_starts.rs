//! Starting runs: in the background, waited for, or streamed; on a thread or without one.

use antler_protocol::{Run, RunRequest, ThreadId};
use antler_runtime::Runtime;
use axum::extract::OriginalUri;
use axum::response::Response;
use serde_json::Value;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Body, IdempotencyKey, Path, RawBody, parse_object};
use crate::reply::{RunLocation, json_array};

const MAX_BATCH_RUNS: usize = 1000;

pub(super) fn routes() -> Routes {
    routes![
        create_run,
        wait_for_run,
        stream_run,
        create_stateless_run,
        wait_for_stateless_run,
        stream_stateless_run,
        create_batch
    ]
}

/// Start a run in the background
#[utoipa::path(post, path = "/threads/{thread_id}/runs", tag = "Runs", request_body = RunRequest, responses((status = OK, body = Run)))]
async fn create_run(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    key: IdempotencyKey,
    Body(request): Body<RunRequest>,
) -> Result<Response> {
    let subscription = runtime.runs().start(Some(thread_id), request, key.get()).await?;
    Ok(RunLocation::of(subscription.run()).respond_with_run(subscription.run()))
}

/// Start a run, and wait for its result
#[utoipa::path(
    post, path = "/threads/{thread_id}/runs/wait", tag = "Runs", request_body = RunRequest,
    responses((status = OK, body = Object, description = "The thread's values, or `__error__`")),
)]
async fn wait_for_run(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    key: IdempotencyKey,
    Body(request): Body<RunRequest>,
) -> Result<Response> {
    let subscription = runtime
        .runs()
        .start_attached(Some(thread_id), request, key.get())
        .await?;
    Ok(RunLocation::of(subscription.run()).respond_with_result(subscription))
}

/// Start a run, and stream its events
#[utoipa::path(
    post, path = "/threads/{thread_id}/runs/stream", tag = "Runs", request_body = RunRequest,
    responses((status = OK, content_type = "text/event-stream")),
)]
async fn stream_run(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    OriginalUri(uri): OriginalUri,
    key: IdempotencyKey,
    Body(mut request): Body<RunRequest>,
) -> Result<Response> {
    // DeerFlow's gateway makes every run resumable, so its web app, which uses this path, rejoins streams without
    // setting `stream_resumable`.
    request.stream_resumable |= uri.path().starts_with("/api/threads/");
    let subscription = runtime
        .runs()
        .start_attached(Some(thread_id), request, key.get())
        .await?;
    let no_mode_filter = Vec::new();
    Ok(RunLocation::of(subscription.run()).respond_with_stream(subscription, no_mode_filter))
}

/// Start a run without a thread, in the background
#[utoipa::path(post, path = "/runs", tag = "Stateless runs", request_body = RunRequest, responses((status = OK, body = Run)))]
async fn create_stateless_run(
    Scoped(runtime): Scoped<Runtime>,
    key: IdempotencyKey,
    Body(request): Body<RunRequest>,
) -> Result<Response> {
    let subscription = runtime.runs().start(None, request, key.get()).await?;
    Ok(RunLocation::without_thread(subscription.run()).respond_with_run(subscription.run()))
}

/// Start a run without a thread, and wait for its result
#[utoipa::path(
    post, path = "/runs/wait", tag = "Stateless runs", request_body = RunRequest,
    responses((status = OK, body = Object, description = "The final values, or `__error__`")),
)]
async fn wait_for_stateless_run(
    Scoped(runtime): Scoped<Runtime>,
    key: IdempotencyKey,
    Body(request): Body<RunRequest>,
) -> Result<Response> {
    let subscription = runtime.runs().start_attached(None, request, key.get()).await?;
    Ok(RunLocation::of(subscription.run()).respond_with_result(subscription))
}

/// Start a run without a thread, and stream its events
#[utoipa::path(
    post, path = "/runs/stream", tag = "Stateless runs", request_body = RunRequest,
    responses((status = OK, content_type = "text/event-stream")),
)]
async fn stream_stateless_run(
    Scoped(runtime): Scoped<Runtime>,
    key: IdempotencyKey,
    Body(request): Body<RunRequest>,
) -> Result<Response> {
    let subscription = runtime.runs().start_attached(None, request, key.get()).await?;
    let no_mode_filter = Vec::new();
    Ok(RunLocation::without_thread(subscription.run()).respond_with_stream(subscription, no_mode_filter))
}

/// Start several runs without a thread
#[utoipa::path(post, path = "/runs/batch", tag = "Stateless runs", request_body = Vec<RunRequest>, responses((status = OK, body = Vec<Run>)))]
async fn create_batch(Scoped(runtime): Scoped<Runtime>, RawBody(batch): RawBody) -> Result<Response> {
    let requests = match batch {
        Value::Array(requests) if (1..=MAX_BATCH_RUNS).contains(&requests.len()) => requests,
        _ => {
            return Err(ApiError::invalid(format!(
                "The body must be a list of 1 to {MAX_BATCH_RUNS} runs"
            )));
        }
    };
    let subscriptions = runtime
        .runs()
        .start_batch(requests.into_iter().map(parse_object).collect::<Result<_>>()?)
        .await?;
    Ok(json_array(
        subscriptions.into_iter().map(|subscription| subscription.run().clone()),
    ))
}
