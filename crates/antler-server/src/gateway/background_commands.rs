//! Listing and stopping the commands that the agent has left running in a thread, and listing their ports.

use antler_gateway::Gateway;
use antler_protocol::{ThreadId, Timestamp};
use antler_runtime::Runtime;
use antler_sandbox::{BackgroundCommand, Exit, OutputFile, Shell};
use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::Path;

pub(super) fn routes() -> Routes {
    routes![list_background_commands, stop_background_command, list_ports]
}

#[derive(Serialize, ToSchema)]
struct CommandList {
    commands: Vec<Command>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = BackgroundCommand)]
struct Command {
    id: String,
    command: String,
    status: Status,
    exit_code: Option<i32>,
    started_at: Timestamp,
    output_path: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = BackgroundCommandStatus)]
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

/// List a thread's background commands
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/background-commands", tag = "Chats",
    responses((status = OK, body = CommandList)),
)]
async fn list_background_commands(
    Scoped(runtime): Scoped<Runtime>,
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
) -> Result<Json<CommandList>> {
    let commands = shell(&runtime, &gateway, thread_id).await?.background_commands();
    Ok(Json(CommandList {
        commands: commands.iter().map(|command| Command::from(&**command)).collect(),
    }))
}

/// Stop a background command
///
/// Stopping a command that has already ended changes nothing.
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/background-commands/{id}/stop", tag = "Chats",
    responses((status = OK, body = Command)),
)]
async fn stop_background_command(
    Scoped(runtime): Scoped<Runtime>,
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, id)): Path<(ThreadId, String)>,
) -> Result<Json<Command>> {
    let command = shell(&runtime, &gateway, thread_id).await?.background_command(&id);
    let command = command.ok_or_else(|| ApiError::not_found(format!("Background command {id} not found")))?;
    command.stop().await;
    Ok(Json(Command::from(&*command)))
}

#[derive(Serialize, ToSchema)]
struct PortList {
    ports: Vec<u16>,
}

/// List the ports on which a thread's commands listen
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/ports", tag = "Chats",
    responses((status = OK, body = PortList)),
)]
async fn list_ports(
    Scoped(runtime): Scoped<Runtime>,
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
) -> Result<Json<PortList>> {
    let ports = shell(&runtime, &gateway, thread_id).await?.listening_ports().await;
    Ok(Json(PortList {
        ports: ports.map_err(ApiError::internal)?,
    }))
}

/// Returns the thread's shell. Fails with 404 if the caller has no such thread.
async fn shell(runtime: &Runtime, gateway: &Gateway, thread_id: ThreadId) -> Result<Shell> {
    runtime.threads().get(thread_id).await?;
    Ok(gateway.thread_folder(&thread_id.to_string())?.files().shell())
}
