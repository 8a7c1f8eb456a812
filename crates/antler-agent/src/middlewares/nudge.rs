//! Calls the model again, with a short reminder (a nudge), if it ends a turn with an empty reply or with open to-dos. A
//! nudge also asks the model to continue when a run resumes from a reply that the user stopped.

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::finish_reason::CANCELLED;
use antler_protocol::{Message, SharedMessage, State, Update};
use async_trait::async_trait;

use super::notes::{Notes, insert_after};
use super::ran_out_of_budget;
use crate::prompts::{self, fill};
use crate::state::{TODOS, Todo, TodoStatus};
use crate::tool_names::WRITE_TODOS;
use crate::transcript::current_turn;

const NUDGES: Notes = Notes::named("_nudges");

pub(crate) struct Nudge;

#[async_trait]
impl Middleware for Nudge {
    fn name(&self) -> &'static str {
        "NudgeMiddleware"
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let first = next.run(with_nudges(request.clone(), state), state, context).await?;
        let Some(nudge) = nudge_for(&first.message, state) else {
            return Ok(first);
        };
        let nudge_update = first
            .update
            .clone()
            .and(Update::message(first.message.clone()))
            .and(NUDGES.write(&first.message, nudge));
        let state = state.with(&nudge_update);
        request.messages.push(first.message.clone().into());
        match next.run(with_nudges(request, &state), &state, context).await {
            Ok(second) if !is_empty(&second.message) => Ok(ModelResponse {
                message: second.message,
                update: nudge_update.and(second.update),
            }),
            // The user already has an answer, so it is kept if the extra model call fails.
            Err(GraphError::Model(error)) if !is_empty(&first.message) => {
                tracing::warn!("the model call after a nudge failed: {error}");
                Ok(first)
            }
            Err(error) => Err(error),
            Ok(_) => Ok(first),
        }
    }
}

fn with_nudges(mut request: ChatRequest, state: &State) -> ChatRequest {
    if !NUDGES.is_empty(state) {
        insert_after(&mut request.messages, |reply| {
            Some(nudge_after(reply, NUDGES.get(reply, state)?))
        });
    }
    continue_stopped_replies(&mut request.messages);
    request
}

/// Adds a nudge after each stopped reply that is not followed by a user message. Some providers refuse a request that
/// ends with an assistant message, and others start the answer again.
fn continue_stopped_replies(messages: &mut Vec<SharedMessage>) {
    for index in (0..messages.len()).rev() {
        let is_last_or_followed_by_reply = messages.get(index + 1).is_none_or(|next| next.as_reply().is_some());
        if is_last_or_followed_by_reply && messages[index].finish_reason() == Some(CANCELLED) {
            let nudge = nudge_after(&messages[index], prompts::NUDGE_STOPPED.trim_end());
            messages.insert(index + 1, nudge);
        }
    }
}

fn nudge_after(reply: &Message, text: &str) -> SharedMessage {
    // The nudge gets a stable id, because inner middlewares refer to messages by id. It is marked as a steering
    // message, so that those middlewares do not mistake it for the start of a turn.
    let mut nudge = Message {
        id: format!("{}:nudge", reply.id),
        ..Message::human(text)
    };
    nudge.additional_kwargs.insert(Message::STEERING.into(), true.into());
    nudge.into()
}

fn is_empty(reply: &Message) -> bool {
    !reply.calls_tools() && reply.text().trim().is_empty()
}

fn nudge_for(reply: &Message, state: &State) -> Option<String> {
    if reply.calls_tools() || ran_out_of_budget(reply) {
        return None;
    }
    if is_empty(reply) {
        return Some(prompts::NUDGE_EMPTY.trim_end().to_owned());
    }
    // Open to-dos get a nudge only if this turn wrote the list, since an earlier turn's list may have nothing to do
    // with what the user asks now.
    let turn = current_turn(state.messages());
    let mut calls = turn.iter().flat_map(|message| message.tool_calls());
    // A turn gets one nudge about to-dos. A nudge after an empty reply was not about to-dos, so it does not count.
    let was_nudged = turn
        .iter()
        .any(|message| !is_empty(message) && NUDGES.get(message, state).is_some());
    if was_nudged || !calls.any(|call| call.name == WRITE_TODOS) {
        return None;
    }
    let mut open = TODOS.get(state)?;
    open.retain(|todo| todo.status != TodoStatus::Completed);
    (!open.is_empty()).then(|| fill(prompts::NUDGE_TODOS, &[("todos", &Todo::list(&open))]))
}
