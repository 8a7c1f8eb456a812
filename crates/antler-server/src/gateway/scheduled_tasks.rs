//! Scheduled tasks: a prompt that is sent to the agent once, or on a schedule.

use antler_gateway::{Gateway, NewTask, ScheduledTask, ScheduledTaskRun, TaskChanges};
use antler_protocol::{CronId, ThreadId};
use axum::Json;
use serde_json::{Value, json};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Body, Path};

pub(super) fn routes() -> Routes {
    routes![
        list_tasks,
        list_thread_tasks,
        create_task,
        get_task,
        update_task,
        pause_task,
        resume_task,
        trigger_task,
        delete_task,
        list_task_runs
    ]
}

/// List the scheduled tasks
#[utoipa::path(
    get, path = "/api/scheduled-tasks", tag = "Scheduled tasks",
    responses((status = OK, body = Vec<ScheduledTask>)),
)]
async fn list_tasks(Scoped(gateway): Scoped<Gateway>) -> Result<Json<Vec<ScheduledTask>>> {
    Ok(Json(gateway.scheduled_tasks().list(None).await?))
}

/// List the scheduled tasks that run in a thread
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/scheduled-tasks", tag = "Scheduled tasks",
    responses((status = OK, body = Vec<ScheduledTask>)),
)]
async fn list_thread_tasks(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
) -> Result<Json<Vec<ScheduledTask>>> {
    Ok(Json(gateway.scheduled_tasks().list(Some(thread_id)).await?))
}

/// Schedule a task
#[utoipa::path(
    post, path = "/api/scheduled-tasks", tag = "Scheduled tasks", request_body = NewTask,
    responses((status = OK, body = ScheduledTask)),
)]
async fn create_task(Scoped(gateway): Scoped<Gateway>, Body(request): Body<NewTask>) -> Result<Json<ScheduledTask>> {
    Ok(Json(gateway.scheduled_tasks().create(request).await?))
}

/// Get a scheduled task
#[utoipa::path(
    get, path = "/api/scheduled-tasks/{task_id}", tag = "Scheduled tasks",
    responses((status = OK, body = ScheduledTask)),
)]
async fn get_task(Scoped(gateway): Scoped<Gateway>, Path(id): Path<CronId>) -> Result<Json<ScheduledTask>> {
    Ok(Json(gateway.scheduled_tasks().get(id).await?))
}

/// Change a scheduled task
#[utoipa::path(
    patch, path = "/api/scheduled-tasks/{task_id}", tag = "Scheduled tasks", request_body = TaskChanges,
    responses((status = OK, body = ScheduledTask)),
)]
async fn update_task(
    Scoped(gateway): Scoped<Gateway>,
    Path(id): Path<CronId>,
    Body(request): Body<TaskChanges>,
) -> Result<Json<ScheduledTask>> {
    Ok(Json(gateway.scheduled_tasks().update(id, request).await?))
}

/// Pause a scheduled task
#[utoipa::path(
    post, path = "/api/scheduled-tasks/{task_id}/pause", tag = "Scheduled tasks",
    responses((status = OK, body = ScheduledTask)),
)]
async fn pause_task(Scoped(gateway): Scoped<Gateway>, Path(id): Path<CronId>) -> Result<Json<ScheduledTask>> {
    Ok(Json(gateway.scheduled_tasks().set_enabled(id, false).await?))
}

/// Resume a scheduled task
#[utoipa::path(
    post, path = "/api/scheduled-tasks/{task_id}/resume", tag = "Scheduled tasks",
    responses((status = OK, body = ScheduledTask)),
)]
async fn resume_task(Scoped(gateway): Scoped<Gateway>, Path(id): Path<CronId>) -> Result<Json<ScheduledTask>> {
    Ok(Json(gateway.scheduled_tasks().set_enabled(id, true).await?))
}

/// Run a scheduled task now
#[utoipa::path(
    post, path = "/api/scheduled-tasks/{task_id}/trigger", tag = "Scheduled tasks",
    responses((status = OK, body = Object)),
)]
async fn trigger_task(Scoped(gateway): Scoped<Gateway>, Path(id): Path<CronId>) -> Result<Json<Value>> {
    gateway.scheduled_tasks().trigger(id).await?;
    Ok(Json(json!({"id": id, "triggered": true})))
}

/// Delete a scheduled task
#[utoipa::path(
    delete, path = "/api/scheduled-tasks/{task_id}", tag = "Scheduled tasks",
    responses((status = OK, body = Object)),
)]
async fn delete_task(Scoped(gateway): Scoped<Gateway>, Path(id): Path<CronId>) -> Result<Json<Value>> {
    gateway.scheduled_tasks().delete(id).await?;
    Ok(Json(json!({"id": id, "deleted": true})))
}

/// List a scheduled task's latest 50 runs
#[utoipa::path(
    get, path = "/api/scheduled-tasks/{task_id}/runs", tag = "Scheduled tasks",
    responses((status = OK, body = Vec<ScheduledTaskRun>)),
)]
async fn list_task_runs(
    Scoped(gateway): Scoped<Gateway>,
    Path(id): Path<CronId>,
) -> Result<Json<Vec<ScheduledTaskRun>>> {
    Ok(Json(gateway.scheduled_tasks().latest_runs(id).await?))
}
