//! Limits subagents. `task` calls beyond the concurrency limit wait, and calls beyond the total limit are refused.

use antler_graph::{Context, Middleware, NextTool, ToolError, ToolOutput};
use antler_protocol::{SharedMessage, State, ToolCall};
use async_trait::async_trait;
use tokio::sync::Semaphore;

use crate::task_outcome::TaskOutcome;
use crate::tool_names::TASK;
use crate::transcript::{current_turn, last_calls};

pub(crate) struct SubagentLimit {
    permits: Semaphore,
    max_total: usize,
}

impl SubagentLimit {
    pub(crate) fn new(max_concurrent: usize, max_total: usize) -> Self {
        Self {
            permits: Semaphore::new(max_concurrent),
            max_total,
        }
    }
}

#[async_trait]
impl Middleware for SubagentLimit {
    fn name(&self) -> &'static str {
        "SubagentLimitMiddleware"
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        if call.name != TASK {
            return next.run(call, state, context).await;
        }
        if tasks_before(call, state.messages()) >= self.max_total {
            let reason = format!(
                "not started: one request gets at most {} subagents. Do it yourself.",
                self.max_total
            );
            return Ok(TaskOutcome::Failed(reason).report(call, context));
        }
        let _permit = self.permits.acquire().await.expect("the semaphore is never closed");
        next.run(call, state, context).await
    }
}

/// Counts the turn's earlier `task` calls from its messages, so that the count survives an interrupt or a crash.
fn tasks_before(call: &ToolCall, messages: &[SharedMessage]) -> usize {
    let is_task = |call: &&ToolCall| call.name == TASK;
    let in_turn = current_turn(messages)
        .iter()
        .flat_map(|message| message.tool_calls())
        .filter(is_task)
        .count();
    let this_and_later = last_calls(messages)
        .iter()
        .skip_while(|other| *other != call)
        .filter(is_task)
        .count();
    in_turn.saturating_sub(this_and_later)
}
