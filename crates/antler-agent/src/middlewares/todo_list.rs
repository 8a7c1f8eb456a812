//! Reminds the model of its to-do list when the list is no longer in its context. It also allows only one `write_todos`
//! call per reply.

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel, NextTool, ToolError, ToolOutput};
use antler_model::ChatRequest;
use antler_protocol::{SharedMessage, State, ToolCall, Update};
use async_trait::async_trait;

use super::notes::Notes;
use crate::prompts::{self, fill};
use crate::state::{TODOS, Todo};
use crate::tool_names::WRITE_TODOS;
use crate::transcript::last_calls;

const REMINDERS: Notes = Notes::named("_todo_reminders");

pub(crate) struct TodoList;

#[async_trait]
impl Middleware for TodoList {
    fn name(&self) -> &'static str {
        "TodoListMiddleware"
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let reminder = reminder(&request.messages, state).unwrap_or_default();
        REMINDERS.insert_into(&mut request.messages, &state.with(&reminder));
        let ModelResponse { message, update } = next.run(request, state, context).await?;
        Ok(ModelResponse {
            message,
            update: reminder.and(update),
        })
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        if writes_todos(call) && todo_writes_in_last_reply(state) > 1 {
            return Ok(ToolOutput::error(
                "each call replaces the whole list, so make only one in a reply",
            ));
        }
        next.run(call, state, context).await
    }
}

fn writes_todos(call: &ToolCall) -> bool {
    call.name == WRITE_TODOS
}

fn todo_writes_in_last_reply(state: &State) -> usize {
    let calls = last_calls(state.messages());
    calls.iter().filter(|call| writes_todos(call)).count()
}

/// A new reminder, if there are to-dos and none of the request's messages, `view`, shows them.
fn reminder(view: &[SharedMessage], state: &State) -> Option<Update> {
    let shows_list = |message: &SharedMessage| {
        message.tool_calls().iter().any(writes_todos) || REMINDERS.get(message, state).is_some()
    };
    let todos = TODOS.get(state)?;
    if todos.is_empty() || view.iter().rev().any(shows_list) {
        return None;
    }
    // A note cannot be attached to a tool result. A note on a reply is inserted after that reply's results.
    let latest = view.iter().rfind(|message| message.as_tool_result().is_none())?;
    Some(REMINDERS.write(latest, fill(prompts::TODO_REMINDER, &[("todos", &Todo::list(&todos))])))
}
