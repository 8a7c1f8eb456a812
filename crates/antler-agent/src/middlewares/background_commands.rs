//! Tells the model, once, that a background command has ended.
//!
//! The commands are tracked in this process's memory, while the state records which of them the model last saw running.
//! Comparing the two also reveals commands that were lost in a server restart.

use std::collections::BTreeMap;

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::State;
use antler_sandbox::{Sandbox, Shell};
use async_trait::async_trait;

use super::notes::Notes;
use crate::prompts::{self, fill};
use crate::state::BACKGROUND_COMMANDS;
use crate::tools::sandbox::Reporter;
use crate::workspace::thread_files;

const NOTICES: Notes = Notes::named("_background_notices");

pub(crate) struct BackgroundCommandsMiddleware {
    pub(crate) sandbox: Sandbox,
    pub(crate) reporter: Reporter,
}

#[async_trait]
impl Middleware for BackgroundCommandsMiddleware {
    fn name(&self) -> &'static str {
        "BackgroundCommandsMiddleware"
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let (changes, lines) = self.changes(&thread_files(&self.sandbox, context).shell(), state);
        if changes.is_empty() {
            NOTICES.insert_into(&mut request.messages, state);
            return next.run(request, state, context).await;
        }
        let mut commands_update = BACKGROUND_COMMANDS.write(&changes);
        if !lines.is_empty()
            && let Some(latest) = request
                .messages
                .iter()
                .rfind(|message| message.as_tool_result().is_none())
        {
            let notice = fill(prompts::BACKGROUND_ENDED, &[("commands", &lines.join("\n"))]);
            commands_update = commands_update.and(NOTICES.write(latest, notice));
        }
        NOTICES.insert_into(&mut request.messages, &state.with(&commands_update));
        let ModelResponse { message, update } = next.run(request, state, context).await?;
        Ok(ModelResponse {
            message,
            update: commands_update.and(update),
        })
    }
}

impl BackgroundCommandsMiddleware {
    /// Returns the changes to [`BACKGROUND_COMMANDS`], which maps each command's id to whether it is running. Also
    /// returns a line of the notice for each command that has ended since the model last saw it.
    fn changes(&self, shell: &Shell, state: &State) -> (BTreeMap<String, bool>, Vec<String>) {
        let mut last_seen = BACKGROUND_COMMANDS.get(state).unwrap_or_default();
        let mut changes = BTreeMap::new();
        let mut lines = Vec::new();
        for command in shell.background_commands() {
            match (last_seen.remove(&command.id), command.exit()) {
                // The state does not list this running command, because a subagent started it.
                (None, None) => {
                    changes.insert(command.id.clone(), true);
                }
                (Some(true), Some(_)) => {
                    changes.insert(command.id.clone(), false);
                    lines.push(self.reporter.summary_line(&command));
                }
                _ => {}
            }
        }
        for (id, _) in last_seen.into_iter().filter(|(_, is_running)| *is_running) {
            lines.push(format!("- {id} is gone, as happens when the server restarts"));
            changes.insert(id, false);
        }
        (changes, lines)
    }
}
