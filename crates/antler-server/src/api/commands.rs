//! The commands of LangGraph's command and event protocol. Each command starts a run, whose events go to the thread's
//! subscribers.

use std::fmt::Display;

use antler_protocol::{
    Command, IfNotExists, Interrupt, JsonObject, MultitaskStrategy, RunId, RunRequest, Thread, ThreadId, ThreadStatus,
};
use antler_runtime::{EventId, Runtime, RuntimeError, ThreadAction};
use axum::Json;
use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Path, RawBody};

pub(super) fn routes() -> Routes {
    routes![send_command]
}

#[derive(Deserialize, ToSchema)]
struct ThreadCommand {
    /// Echoed in the reply.
    id: u64,
    /// `run.start` or `input.respond`.
    method: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    params: JsonObject,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CommandReply {
    Success {
        id: u64,
        result: StartedRun,
        meta: CommandMeta,
    },
    Error {
        id: Option<u64>,
        error: RefusalCode,
        message: String,
    },
}

#[derive(Serialize, ToSchema)]
struct StartedRun {
    run_id: RunId,
}

#[derive(Serialize, ToSchema)]
struct CommandMeta {
    /// Every event that results from the command has a higher `seq` than this.
    applied_through_seq: i64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum RefusalCode {
    InvalidArgument,
    UnknownCommand,
    NoSuchInterrupt,
}

enum CommandError {
    Rejected(RefusalCode, String),
    /// A server-side failure, which gets an HTTP error status as on any other route.
    Internal(RuntimeError),
}

impl CommandError {
    fn invalid(reason: impl Display) -> Self {
        Self::Rejected(RefusalCode::InvalidArgument, reason.to_string())
    }
}

impl From<RuntimeError> for CommandError {
    fn from(error: RuntimeError) -> Self {
        if error.is_client_error() {
            Self::invalid(error)
        } else {
            Self::Internal(error)
        }
    }
}

/// Start a run, or resume an interrupted one
#[utoipa::path(
    post, path = "/threads/{thread_id}/commands", tag = "Threads", request_body = ThreadCommand,
    responses(
        (status = OK, body = CommandReply, description = "The command's result, or why it was refused"),
        (status = BAD_REQUEST, body = CommandReply, description = "The body is not a command"),
    ),
)]
async fn send_command(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    RawBody(body): RawBody,
) -> Result<(StatusCode, Json<CommandReply>)> {
    let ThreadCommand { id, method, params } = match parse::<ThreadCommand>(body) {
        Ok(command) => command,
        Err(failure) => return failure_reply(StatusCode::BAD_REQUEST, None, failure),
    };
    let meta = CommandMeta {
        applied_through_seq: EventId::next().into(),
    };
    match execute_command(&runtime, thread_id, &method, params).await {
        Ok(result) => Ok((StatusCode::OK, Json(CommandReply::Success { id, result, meta }))),
        Err(failure) => failure_reply(StatusCode::OK, Some(id), failure),
    }
}

fn failure_reply(
    status: StatusCode,
    id: Option<u64>,
    failure: CommandError,
) -> Result<(StatusCode, Json<CommandReply>)> {
    match failure {
        CommandError::Rejected(error, message) => Ok((status, Json(CommandReply::Error { id, error, message }))),
        CommandError::Internal(error) => Err(error.into()),
    }
}

async fn execute_command(
    runtime: &Runtime,
    thread_id: ThreadId,
    method: &str,
    params: JsonObject,
) -> Result<StartedRun, CommandError> {
    let thread = async {
        runtime.threads().authorize(thread_id, ThreadAction::Read).await?;
        runtime.threads().get(thread_id).await
    };
    let thread = match thread.await {
        Err(RuntimeError::NotFound(_)) => None,
        found => Some(found?),
    };
    let pending = thread.as_ref().and_then(PendingInterrupts::of);
    let request = match method {
        "run.start" => start_request(pending, params)?,
        "input.respond" => respond_request(pending, params)?,
        _ => {
            let message = format!("method: `{method}` is unknown; expected run.start or input.respond");
            return Err(CommandError::Rejected(RefusalCode::UnknownCommand, message));
        }
    };
    let request = RunRequest {
        if_not_exists: IfNotExists::Create,
        stream_resumable: true,
        by_command: true,
        ..request
    };
    Ok(StartedRun {
        run_id: runtime.runs().start(Some(thread_id), request, None).await?.run().run_id,
    })
}

/// Builds the request for `run.start`, whose `params` are the fields of a run. If the thread is interrupted, an input
/// without messages is the value to resume with.
fn start_request(pending: Option<PendingInterrupts<'_>>, mut params: JsonObject) -> Result<RunRequest, CommandError> {
    let is_resume_value = params
        .get("input")
        .is_some_and(|input| !input.is_null() && input.get("messages").is_none());
    if is_resume_value && let Some(pending) = pending {
        let response = params.remove("input").unwrap_or_default();
        let answers = JsonObject::from_iter([(pending.interrupts[0].id.clone(), response)]);
        return pending.resume(answers, params);
    }
    parse(params.into())
}

#[derive(Deserialize)]
struct InterruptResponse {
    interrupt_id: String,
    #[serde(default)]
    response: Value,
}

/// Builds the request for `input.respond`. Its `params` list several `responses`, or are themselves one response.
fn respond_request(pending: Option<PendingInterrupts<'_>>, mut params: JsonObject) -> Result<RunRequest, CommandError> {
    let responses = match params.remove("responses") {
        None => vec![params.clone().into()],
        Some(Value::Array(responses)) if !responses.is_empty() => responses,
        Some(_) => return Err(CommandError::invalid("responses: must list at least one")),
    };
    let mut answers = JsonObject::new();
    for response in responses {
        let InterruptResponse { interrupt_id, response } = parse(response)?;
        if answers.insert(interrupt_id, response).is_some() {
            return Err(CommandError::invalid("responses: must answer each interrupt once"));
        }
    }
    let interrupts = || pending.iter().flat_map(|pending| &pending.interrupts);
    let is_pending = |id: &String| interrupts().any(|interrupt| interrupt.id == *id);
    if let Some(id) = answers.keys().find(|id| !is_pending(id)) {
        let message = format!("interrupt_id: the thread has no pending interrupt `{id}`");
        return Err(CommandError::Rejected(RefusalCode::NoSuchInterrupt, message));
    }
    let pending = pending.expect("there is at least one answer, and it names a pending interrupt");
    pending.resume(answers, params)
}

/// The interrupts that a thread is waiting on. Only a hosted (Python) graph can have more than one.
struct PendingInterrupts<'a> {
    thread: &'a Thread,
    interrupts: Vec<&'a Interrupt>,
}

impl<'a> PendingInterrupts<'a> {
    fn of(thread: &'a Thread) -> Option<Self> {
        let interrupts = Vec::from_iter(thread.interrupts.values().flatten());
        if thread.status == ThreadStatus::Busy || interrupts.is_empty() {
            return None;
        }
        Some(Self { thread, interrupts })
    }

    /// Builds the request that resumes the interrupted step with `answers`, by interrupt id.
    fn resume(self, answers: JsonObject, mut params: JsonObject) -> Result<RunRequest, CommandError> {
        let assistant_id = self.thread.metadata.get("assistant_id").cloned().unwrap_or_default();
        params.entry("assistant_id").or_insert(assistant_id);
        let update = params.remove("update").filter(|value| !value.is_null());
        let goto = params.remove("goto").filter(|value| !value.is_null());
        let mut request: RunRequest = parse(params.into())?;
        request.command = Some(Command {
            update,
            goto,
            resume: Some(answers.into()),
        });
        // If two clients resume at the same time, the second is rejected.
        request.multitask_strategy = MultitaskStrategy::Reject;
        Ok(request)
    }
}

/// Parses `json` like a request body, in which a null field counts as absent.
fn parse<T: DeserializeOwned>(json: Value) -> Result<T, CommandError> {
    crate::extract::parse_object(json).map_err(|error| CommandError::invalid(error.detail()))
}
