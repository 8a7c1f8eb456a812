//! Ends the turn when the model asks the user a question. The other tool calls of the same reply are not run.

use antler_graph::{Context, Middleware, NextTool, ToolError, ToolOutput};
use antler_protocol::{Message, State, ToolCall};
use async_trait::async_trait;

use crate::tool_names::ASK_CLARIFICATION;
use crate::transcript::last_reply;

pub(crate) struct Clarification;

#[async_trait]
impl Middleware for Clarification {
    fn name(&self) -> &'static str {
        "ClarificationMiddleware"
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        if call.name == ASK_CLARIFICATION {
            return Ok(ToolOutput {
                ends_turn: true,
                ..next.run(call, state, context).await?
            });
        }
        if asks_user(state) {
            return Ok(ToolOutput::error(
                "not run, because the same reply has a question that the user must answer",
            ));
        }
        next.run(call, state, context).await
    }
}

/// Whether the last reply calls `ask_clarification`. A malformed call counts too, because the model meant to ask before
/// acting.
fn asks_user(state: &State) -> bool {
    let Some(reply) = last_reply(state.messages()).and_then(Message::as_reply) else {
        return false;
    };
    let valid = reply.tool_calls.iter().map(|call| &call.name);
    let malformed = reply.invalid_tool_calls.iter().map(|call| &call.name);
    valid.chain(malformed).any(|name| name == ASK_CLARIFICATION)
}
