//! Records in the state that a thread has a sandbox, once a tool has used it. The sandbox releases itself when
//! it is idle.

use antler_config::is_sandbox_tool;
use antler_graph::{Context, Middleware, NextTool, ToolError, ToolOutput};
use antler_protocol::{State, ToolCall, ToolStatus};
use async_trait::async_trait;

use crate::state::{SANDBOX, SandboxState};

pub(crate) struct SandboxMiddleware;

#[async_trait]
impl Middleware for SandboxMiddleware {
    fn name(&self) -> &'static str {
        "SandboxMiddleware"
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let output = next.run(call, state, context).await?;
        let was_used = output.status == ToolStatus::Success && is_sandbox_tool(&call.name);
        if was_used && SANDBOX.get(state).is_none() {
            return Ok(output.writing(SANDBOX.write(&SandboxState {
                sandbox_id: Some("local".to_owned()),
            })));
        }
        Ok(output)
    }
}
