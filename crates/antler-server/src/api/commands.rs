//! The commands of the command and event protocol. Each starts a run, whose events go to the thread's subscribers.

use std::fmt::Display;

use antler_protocol::{
    Command, IfNotExists, Interrupt, JsonObject, MultitaskStrategy, RunId, RunRequest, Thread, ThreadId, ThreadStatus,
};
use antler_runtime::{EventId, Runtime, RuntimeError};
use axum::Json;
use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Own;
use crate::error::Result;
use crate::extract::{Path, RawBody};

pub(super) fn routes() -> Routes {
    routes![send_command]
}

#[derive(Deserialize, ToSchema)]
struct ThreadCommand {
    /// Comes back in the reply.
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
    Success { id: u64, result: StartedRun, meta: CommandMeta },
    Error { id: Option<u64>, error: RefusalCode, message: String },
}

#[derive(Serialize, ToSchema)]
struct StartedRun {
    run_id: RunId,
}

#[derive(Serialize, ToSchema)]
struct CommandMeta {
    /// All that the command brings about has a higher `seq`.
    applied_through_seq: i64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum RefusalCode {
    InvalidArgument,
    UnknownCommand,
    NoSuchInterrupt,
}

enum Failure {
    Refused(RefusalCode, String),
    /// The server's own trouble, which is answered as on any other route.
    Broken(RuntimeError),
}

impl Failure {
    fn invalid(reason: impl Display) -> Self {
        Self::Refused(RefusalCode::InvalidArgument, reason.to_string())
    }
}

impl From<RuntimeError> for Failure {
    fn from(error: RuntimeError) -> Self {
        if error.is_refusal() { Self::invalid(error) } else { Self::Broken(error) }
    }
}

/// Start a run, or answer the question that one has paused with
#[utoipa::path(
    post, path = "/threads/{thread_id}/commands", tag = "Threads", request_body = ThreadCommand,
    responses(
        (status = OK, body = CommandReply, description = "The command's result, or why it was refused"),
        (status = BAD_REQUEST, body = CommandReply, description = "The body is no command"),
    ),
)]
async fn send_command(
    Own(runtime): Own<Runtime>,
    Path(thread_id): Path<ThreadId>,
    RawBody(body): RawBody,
) -> Result<(StatusCode, Json<CommandReply>)> {
    let (status, id, failure) = match parse::<ThreadCommand>(body) {
        Err(failure) => (StatusCode::BAD_REQUEST, None, failure),
        Ok(ThreadCommand { id, method, params }) => {
            let meta = CommandMeta { applied_through_seq: EventId::next().into() };
            match carry_out(&runtime, thread_id, &method, params).await {
                Ok(result) => return Ok((StatusCode::OK, Json(CommandReply::Success { id, result, meta }))),
                Err(failure) => (StatusCode::OK, Some(id), failure),
            }
        }
    };
    match failure {
        Failure::Refused(error, message) => Ok((status, Json(CommandReply::Error { id, error, message }))),
        Failure::Broken(error) => Err(error.into()),
    }
}

async fn carry_out(
    runtime: &Runtime,
    thread_id: ThreadId,
    method: &str,
    params: JsonObject,
) -> Result<StartedRun, Failure> {
    let thread = match runtime.threads().get(thread_id).await {
        Err(RuntimeError::NotFound(_)) => None,
        found => Some(found?),
    };
    let question = thread.as_ref().and_then(Question::of);
    let request = match method {
        "run.start" => start(question, params)?,
        "input.respond" => respond(question, params)?,
        _ => {
            let message = format!("method: `{method}` is unknown; there are run.start and input.respond");
            return Err(Failure::Refused(RefusalCode::UnknownCommand, message));
        }
    };
    let request =
        RunRequest { if_not_exists: IfNotExists::Create, stream_resumable: true, by_command: true, ..request };
    Ok(StartedRun { run_id: runtime.runs().start(Some(thread_id), request, None).await?.run().run_id })
}

/// `params` are a run's fields. On a thread that waits for an answer, an input without messages is that answer.
fn start(question: Option<Question<'_>>, mut params: JsonObject) -> Result<RunRequest, Failure> {
    let is_answer = params.get("input").is_some_and(|input| !input.is_null() && input.get("messages").is_none());
    if let Some(question) = question.filter(|_| is_answer) {
        let response = params.remove("input").unwrap_or_default();
        return question.answer(response, params);
    }
    parse(params.into())
}

#[derive(Deserialize)]
struct Response {
    interrupt_id: String,
    #[serde(default)]
    response: Value,
}

fn respond(question: Option<Question<'_>>, mut params: JsonObject) -> Result<RunRequest, Failure> {
    let Response { interrupt_id, response } = match params.remove("responses") {
        None => parse(params.clone().into())?,
        Some(Value::Array(mut responses)) if responses.len() == 1 => parse(responses.remove(0))?,
        Some(_) => {
            return Err(Failure::invalid("responses: must list one, since a thread waits on one interrupt at most"));
        }
    };
    match question.filter(|question| question.interrupt.id == interrupt_id) {
        Some(question) => question.answer(response, params),
        None => {
            let message = format!("interrupt_id: the thread does not wait on `{interrupt_id}`");
            Err(Failure::Refused(RefusalCode::NoSuchInterrupt, message))
        }
    }
}

/// What a thread waits to have answered.
struct Question<'a> {
    thread: &'a Thread,
    interrupt: &'a Interrupt,
}

impl<'a> Question<'a> {
    fn of(thread: &'a Thread) -> Option<Self> {
        let interrupt = thread.interrupts.values().flatten().next().filter(|_| thread.status != ThreadStatus::Busy)?;
        Some(Self { thread, interrupt })
    }

    /// The run that takes `response` to the step that asked.
    fn answer(self, response: Value, mut params: JsonObject) -> Result<RunRequest, Failure> {
        let assistant_id = self.thread.metadata.get("assistant_id").cloned().unwrap_or_default();
        params.entry("assistant_id").or_insert(assistant_id);
        let (update, goto) = (params.remove("update"), params.remove("goto"));
        let (update, goto) = (update.filter(|it| !it.is_null()), goto.filter(|it| !it.is_null()));
        let mut request: RunRequest = parse(params.into())?;
        request.command = Some(Command { update, goto, resume: Some(json!({&self.interrupt.id: response})) });
        // Of two answers at once, the second is refused.
        request.multitask_strategy = MultitaskStrategy::Reject;
        Ok(request)
    }
}

/// As in any body, a null field counts as left out.
fn parse<T: DeserializeOwned>(json: Value) -> Result<T, Failure> {
    crate::extract::parse_object(json).map_err(|error| Failure::invalid(error.detail()))
}
