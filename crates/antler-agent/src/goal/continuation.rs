//! Routes the agent back to its model when it would end a turn with the goal unmet.

use antler_graph::{Agent, Context, Graph, GraphError, MODEL, Next, Step, Write};
use antler_protocol::{JsonObject, State, Update};
use async_trait::async_trait;

use super::evaluation::{Evaluator, Verdict};
use super::{GOAL, Goal};
use crate::assembly::AgentConfig;
use crate::auxiliary_calls::AuxiliaryCalls;
use crate::budget::Budget;
use crate::middlewares::{GoalReminder, ran_out_of_budget, was_stopped_by_loop_detection};

const WRITE_SOURCE: &str = "GoalMiddleware.after_model";

/// The lead agent's graph. A continuation (another model call because the goal is unmet) is an ordinary step of the
/// same run, so it streams, can be cancelled, and is resumed after a crash.
pub(crate) struct WithGoal {
    agent: Agent,
    evaluator: Evaluator,
    budget: Budget,
}

impl WithGoal {
    pub(crate) fn new(agent: Agent, config: &AgentConfig) -> Self {
        Self {
            agent,
            evaluator: Evaluator {
                auxiliary_calls: AuxiliaryCalls::new(&config.env),
                model_name: config.model().name.clone(),
            },
            budget: config.budget,
        }
    }

    /// Evaluates a turn that ends in `state`. Returns the state update and the next node, or `None` if loop detection,
    /// the budget or a cancellation has stopped the turn.
    async fn after_final_reply(&self, mut goal: Goal, state: &State, context: &Context) -> Option<(Update, Next)> {
        let reply = state.messages().last()?;
        if was_stopped_by_loop_detection(reply) || ran_out_of_budget(reply) || self.budget.is_exhausted(context) {
            return None;
        }
        let evaluating = self.evaluator.evaluate(&goal, state.messages(), context);
        let Verdict {
            evaluation,
            made_progress,
        } = context.unless_cancelled(evaluating).await?;
        if evaluation.satisfied {
            return Some((GOAL.write(&None), Next::End));
        }
        let reminder = GoalReminder::unmet_goal_note(reply, &goal.objective, &evaluation.reason);
        let continues = goal.record_unmet(evaluation, made_progress);
        Some(if continues {
            (GOAL.write(&Some(goal)).and(reminder), Next::Node(MODEL.to_owned()))
        } else {
            (GOAL.write(&Some(goal)), Next::End)
        })
    }
}

#[async_trait]
impl Graph for WithGoal {
    fn metadata(&self) -> JsonObject {
        self.agent.metadata()
    }

    async fn begin(&self, state: &State, context: &Context) -> Result<Step, GraphError> {
        self.agent.begin(state, context).await
    }

    async fn step(&self, node: &str, state: &State, context: &Context) -> Result<Step, GraphError> {
        let mut step = self.agent.step(node, state, context).await?;
        // A turn that ends at `tools` has asked the user a question, and must wait for the answer.
        if node == MODEL
            && step.next == Next::End
            && let Some(goal) = Goal::of(state)
        {
            let state = state.with(&Write::merge(&step.writes));
            if let Some((update, next)) = self.after_final_reply(goal, &state, context).await {
                let source = WRITE_SOURCE.to_owned();
                step.writes.push(Write { source, update });
                step.next = next;
            }
        }
        Ok(step)
    }

    async fn finish(&self, state: &State, context: &Context) -> Result<Vec<Write>, GraphError> {
        self.agent.finish(state, context).await
    }
}
