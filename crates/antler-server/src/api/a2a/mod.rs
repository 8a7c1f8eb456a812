//! Agent2Agent 0.3, over JSON-RPC: an assistant is an agent, a thread is a context, and a run is a task.

mod card;
mod message;
mod task;

use antler_protocol::{AssistantId, CancelAction, IfNotExists, OneOrMany, RunRequest, StreamMode, ThreadId, json};
use antler_runtime::{RunSubscription, Runtime, RuntimeError};
use axum::response::{IntoResponse, Response};
use message::IncomingMessage;
use serde::Deserialize;
use serde::de::IgnoredAny;
use task::{Task, TaskId, TaskState};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::extract::Path;
use crate::jsonrpc::{RpcCall, RpcError, RpcReply, RpcResult};
use crate::reply::sse;

const TASK_NOT_FOUND: i32 = -32001;
const TASK_NOT_CANCELABLE: i32 = -32002;
const NO_PUSH_NOTIFICATIONS: i32 = -32003;
const CONTENT_TYPE_NOT_SUPPORTED: i32 = -32005;

pub(super) fn routes() -> Routes {
    routes![call_agent].merge(card::routes())
}

#[derive(Deserialize)]
struct SendParams {
    message: IncomingMessage,
    #[serde(default)]
    configuration: Configuration,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Configuration {
    blocking: Option<bool>,
    history_length: Option<usize>,
    push_notification_config: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskQuery {
    id: String,
    history_length: Option<usize>,
}

/// Talk to an assistant over A2A
///
/// The methods are `message/send`, `message/stream`, `tasks/get`, `tasks/cancel` and `tasks/resubscribe`.
#[utoipa::path(
    post, path = "/a2a/{assistant_id}", tag = "A2A", request_body = RpcCall,
    responses(
        (status = OK, content((RpcReply = "application/json"), ("text/event-stream"))),
        (status = ACCEPTED, description = "It was a notification"),
    ),
)]
async fn call_agent(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant_id): Path<AssistantId>,
    call: RpcCall,
) -> Response {
    let result = match call.method.as_str() {
        "message/send" => send(&runtime, assistant_id, &call).await,
        "tasks/get" => get(&runtime, &call).await,
        "tasks/cancel" => cancel(&runtime, &call).await,
        "message/stream" => {
            let started = start(&runtime, assistant_id, &call).await;
            return stream(started.map(|(subscription, _)| subscription), runtime, call);
        }
        "tasks/resubscribe" => return stream(resubscribe(&runtime, &call).await, runtime, call),
        method if method.starts_with("tasks/pushNotificationConfig/") => Err(no_push_notifications()),
        _ => Err(call.unknown_method()),
    };
    call.reply(result.map(|task| task.to_json())).into_response()
}

async fn start(
    runtime: &Runtime,
    assistant_id: AssistantId,
    call: &RpcCall,
) -> RpcResult<(RunSubscription, Configuration)> {
    let SendParams { message, configuration } = call.params()?;
    if configuration.push_notification_config.is_some() {
        return Err(no_push_notifications());
    }
    let request = RunRequest {
        assistant_id: assistant_id.to_string(),
        input: Some(message.to_input()?),
        if_not_exists: IfNotExists::Create,
        // Only the run's start and end are sent to the client, so use the mode with the fewest events.
        stream_mode: Some(OneOrMany::One(StreamMode::Custom)),
        ..RunRequest::default()
    };
    let thread_id = message.thread_id()?.unwrap_or_else(ThreadId::generate);
    Ok((
        runtime.runs().start(Some(thread_id), request, None).await?,
        configuration,
    ))
}

async fn send(runtime: &Runtime, assistant_id: AssistantId, call: &RpcCall) -> RpcResult<Task> {
    let (subscription, configuration) = start(runtime, assistant_id, call).await?;
    if configuration.blocking != Some(false) {
        // Wait for the run to end. A failed run is reported in the task's status, not as a JSON-RPC error.
        subscription.result().await?.ok();
    }
    Ok(Task::load(runtime, TaskId::of(subscription.run()))
        .await?
        .truncate_history(configuration.history_length))
}

async fn get(runtime: &Runtime, call: &RpcCall) -> RpcResult<Task> {
    let query: TaskQuery = call.params()?;
    Ok(Task::load(runtime, query.id.parse()?)
        .await?
        .truncate_history(query.history_length))
}

async fn cancel(runtime: &Runtime, call: &RpcCall) -> RpcResult<Task> {
    let id = get(runtime, call).await?.id;
    let wait_until_stopped = true;
    match runtime
        .runs()
        .cancel(id.thread_id, id.run_id, CancelAction::Interrupt, wait_until_stopped)
        .await
    {
        Err(RuntimeError::NotFound(_)) => Err(RpcError::new(TASK_NOT_CANCELABLE, "The task has already ended")),
        Err(error) => Err(error.into()),
        Ok(()) => Task::load(runtime, id).await,
    }
}

async fn resubscribe(runtime: &Runtime, call: &RpcCall) -> RpcResult<RunSubscription> {
    let id = get(runtime, call).await?.id;
    Ok(runtime.runs().subscribe(id.thread_id, id.run_id, None).await?)
}

/// Streams the task, a `working` status update, the reply, and the final status update.
fn stream(subscription: RpcResult<RunSubscription>, runtime: Runtime, call: RpcCall) -> Response {
    let mut subscription = match subscription {
        Ok(subscription) => subscription,
        Err(error) => return call.reply(Err(error)).into_response(),
    };
    let frame = move |outcome| format!("data: {}\n\n", json::to_text(&call.reply(outcome))).into_bytes();
    sse::respond(async_stream::try_stream! {
        let id = TaskId::of(subscription.run());
        yield frame(Ok(Task::without_messages(id, subscription.run().status.into()).to_json()));
        // The first event shows that the run has started.
        if subscription.next_events().await?.is_some() {
            yield frame(Ok(Task::without_messages(id, TaskState::Working).status_update()));
        }
        // Wait for the run to end. If it failed, the task's status says so.
        subscription.result().await?.ok();
        match Task::load(&runtime, id).await {
            Ok(task) => {
                if let Some(update) = task.artifact_update() {
                    yield frame(Ok(update));
                }
                yield frame(Ok(task.status_update()));
            }
            Err(error) => yield frame(Err(error)),
        }
    })
}

fn no_push_notifications() -> RpcError {
    RpcError::new(NO_PUSH_NOTIFICATIONS, "Push notifications are not supported")
}
