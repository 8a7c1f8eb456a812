//! Listing and stopping the commands that the agent has left running in a thread.

use antler_gateway::Gateway;
use antler_protocol::{ThreadId, Timestamp};
use antler_runtime::Runtime;
use antler_sandbox::{BackgroundCommand, Exit, OutputFile, Shell};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;

use crate::App;
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::Path;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/api/threads/{thread_id}/background-commands", get(list))
        .route("/api/threads/{thread_id}/background-commands/{id}/stop", post(stop))
}

#[derive(Serialize)]
struct CommandList {
    commands: Vec<Command>,
}

#[derive(Serialize)]
struct Command {
    id: String,
    command: String,
    status: Status,
    exit_code: Option<i32>,
    started_at: Timestamp,
    output_path: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Running,
    Exited,
    Stopped,
    TimedOut,
    Killed,
}

impl From<&BackgroundCommand> for Command {
    fn from(command: &BackgroundCommand) -> Self {
        let (status, exit_code) = match command.exit() {
            None => (Status::Running, None),
            Some(Exit::Code(code)) => (Status::Exited, Some(code)),
            Some(Exit::Stopped) => (Status::Stopped, None),
            Some(Exit::TimedOut) => (Status::TimedOut, None),
            Some(_) => (Status::Killed, None),
        };
        let output_path = match command.output_file() {
            OutputFile::Complete(path) | OutputFile::Truncated(path) => Some(path),
            OutputFile::None | OutputFile::Failed(_) => None,
        };
        Self {
            id: command.id.clone(),
            command: command.summary.clone(),
            status,
            exit_code,
            started_at: command.started_at,
            output_path,
        }
    }
}

async fn list(
    Scoped(runtime): Scoped<Runtime>,
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
) -> Result<Json<CommandList>> {
    let commands = shell(&runtime, &gateway, thread_id).await?.background_commands();
    Ok(Json(CommandList {
        commands: commands.iter().map(|command| Command::from(&**command)).collect(),
    }))
}

/// Stopping a command that has already ended changes nothing.
async fn stop(
    Scoped(runtime): Scoped<Runtime>,
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, id)): Path<(ThreadId, String)>,
) -> Result<Json<Command>> {
    let command = shell(&runtime, &gateway, thread_id).await?.background_command(&id);
    let command = command.ok_or_else(|| ApiError::not_found(format!("Background command {id} not found")))?;
    command.stop().await;
    Ok(Json(Command::from(&*command)))
}

async fn shell(runtime: &Runtime, gateway: &Gateway, thread_id: ThreadId) -> Result<Shell> {
    runtime.threads().get(thread_id).await?;
    Ok(gateway.thread_folder(&thread_id.to_string())?.files().shell())
}
