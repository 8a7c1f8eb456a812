//! Reminds the model of the thread's [goal](crate::goal), at the start of a turn and before each continuation.

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{Message, State, Update};
use async_trait::async_trait;

use super::notes::Notes;
use crate::goal::{GOAL, Goal};
use crate::prompts::fill;

const REMINDERS: Notes = Notes::named("_goal_reminders");

pub(crate) struct GoalReminder;

impl GoalReminder {
    /// The note that follows a final `reply` which left the goal unmet.
    pub(crate) fn unmet_goal_note(reply: &Message, objective: &str, reason: &str) -> Update {
        let values = [("objective", objective), ("reason", reason)];
        REMINDERS.write(reply, fill(include_str!("../prompts/goal_unmet.md"), &values))
    }
}

#[async_trait]
impl Middleware for GoalReminder {
    fn name(&self) -> &'static str {
        "GoalMiddleware"
    }

    async fn before_agent(&self, state: &State, _: &Context) -> Result<Update, GraphError> {
        let Some(goal) = Goal::of(state) else {
            return Ok(Update::default());
        };
        let Some(message) = state.messages().last() else {
            return Ok(Update::default());
        };
        let reminder = fill(include_str!("../prompts/goal.md"), &[("objective", &goal.objective)]);
        Ok(GOAL
            .write(&Some(goal.restarted()))
            .and(REMINDERS.write(message, reminder)))
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        REMINDERS.insert_into(&mut request.messages, state);
        next.run(request, state, context).await
    }
}
