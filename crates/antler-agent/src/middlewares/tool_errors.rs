//! Turns a failed tool call into an error result, so that the model can correct it.

use antler_graph::{Context, Middleware, NextTool, ToolError, ToolOutput};
use antler_protocol::{State, ToolCall};
use async_trait::async_trait;

use crate::transcript::shorten;

const MAX_DETAIL_CHARS: usize = 500;

pub(crate) struct ToolErrorHandling;

#[async_trait]
impl Middleware for ToolErrorHandling {
    fn name(&self) -> &'static str {
        "ToolErrorHandlingMiddleware"
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        next.run(call, state, context).await.or_else(|error| match error {
            ToolError::Fatal(_) => Err(error),
            _ => Ok(ToolOutput::error(shorten(&error.to_string(), MAX_DETAIL_CHARS))),
        })
    }
}
