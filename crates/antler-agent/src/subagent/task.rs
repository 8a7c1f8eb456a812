//! Runs a subagent on one task, and turns its outcome into a report for the lead.

use antler_graph::{Context, GraphError, MODEL, NestedGraph};
use antler_protocol::text::tail;
use antler_protocol::{Message, State, ToolCall, Update, json};
use serde_json::json;
use tracing::Instrument;

use super::assemble::assemble;
use crate::assembly::AgentConfig;
use crate::middlewares::{inherited_approvals, ran_out_of_budget, was_stopped_by_loop_detection};
use crate::subagent_type::SubagentType;
use crate::task_outcome::{TaskOutcome, report_task_event};
use crate::transcript::{current_turn, last_reply, to_plain_text};

const MAX_PARTIAL_WORK_CHARS: usize = 6000;

/// A task that the lead agent gives to a subagent.
pub(super) struct SubagentTask<'a> {
    pub(super) subagent_type: SubagentType<'a>,
    pub(super) description: String,
    pub(super) prompt: String,
    /// The limit on the subagent's model calls. It can lower the subagent type's own limit, but not raise it.
    pub(super) max_turns: Option<usize>,
}

impl SubagentTask<'_> {
    /// Runs the subagent on behalf of `call`, and reports its progress to the `custom` stream.
    pub(super) async fn run(
        &self,
        lead_config: &AgentConfig,
        call: &ToolCall,
        lead_state: &State,
        context: &Context,
    ) -> Result<TaskOutcome, GraphError> {
        let agent = match assemble(&self.subagent_type, lead_config).await {
            Ok(agent) => agent,
            Err(error) => return Ok(TaskOutcome::Failed(format!("it could not be started: {error}"))),
        };
        let input = Update::message(Message::human(&*self.prompt)).and(inherited_approvals(lead_state));
        let mut nested = NestedGraph::new(&agent, &input, call, context);
        let timeout = lead_config.env.config.subagents.timeout_for(self.subagent_type.name());
        let span = tracing::trace_span!(
            target: "gen_ai",
            "invoke_agent",
            otel.name = format!("invoke_agent {}", self.subagent_type.name()),
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = self.subagent_type.name(),
        );
        let outcome = tokio::time::timeout(timeout, self.drive(&mut nested, call, context).instrument(span)).await;
        outcome.unwrap_or_else(|_| {
            let reason = format!("it was not done after {} seconds", timeout.as_secs());
            Ok(TaskOutcome::TimedOut(with_partial_work(reason, &nested)))
        })
    }

    async fn drive(
        &self,
        nested: &mut NestedGraph<'_>,
        call: &ToolCall,
        context: &Context,
    ) -> Result<TaskOutcome, GraphError> {
        let limit = self.subagent_type.max_turns();
        let max_turns = self
            .max_turns
            .filter(|&requested| requested > 0)
            .map_or(limit, |requested| requested.min(limit));
        // The first step is the graph's `START` node. If it is replayed, an earlier attempt has reported the start.
        let start_step = nested.advance().await?;
        if start_step.is_some_and(|step| !step.replayed) {
            report_task_event(call, context, "task_started", json!({"description": self.description}));
        }
        let mut turns = 0;
        let mut message_count = 0;
        let reason = loop {
            if turns >= max_turns && nested.next_node() == Some(MODEL) {
                break format!("it used all of its {max_turns} turns");
            }
            let step = match nested.advance().await {
                Ok(Some(step)) => step,
                Ok(None) => match last_reply(nested.state().messages()) {
                    Some(reply) if was_stopped_by_loop_detection(reply) => break "it kept repeating itself".to_owned(),
                    Some(reply) if ran_out_of_budget(reply) => break "the run's budget is used up".to_owned(),
                    Some(reply) if !reply.text().trim().is_empty() => {
                        return Ok(TaskOutcome::Completed(reply.text().into_owned()));
                    }
                    _ => break "it ended without a report".to_owned(),
                },
                Err(GraphError::Model(error)) => break error.to_string(),
                Err(fatal) => return Err(fatal),
            };
            for message in step.update.put_messages() {
                if message.as_reply().is_some() {
                    turns += 1;
                }
                message_count += 1;
                if !step.replayed {
                    let message = json::to_value(&**message);
                    let progress =
                        json!({"message": message, "message_index": message_count, "total_messages": message_count});
                    report_task_event(call, context, "task_running", progress);
                }
            }
        };
        Ok(TaskOutcome::Failed(with_partial_work(reason, nested)))
    }
}

/// Appends the subagent's last steps to `reason`, since the lead may be able to finish the work from them.
fn with_partial_work(reason: String, nested: &NestedGraph<'_>) -> String {
    match to_plain_text(current_turn(nested.state().messages())).as_str() {
        "" => reason,
        work => format!("{reason}\n\nIts last steps:\n{}", tail(work, MAX_PARTIAL_WORK_CHARS)),
    }
}
