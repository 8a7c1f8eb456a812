//! A server with a graph and a middleware of our own: `cargo run --example server -- serve`
//!
//! It has every `antler` command, so `cargo run --example server -- chat --assistant poet` works too.

use std::process::ExitCode;
use std::sync::Arc;

use antler::Builder;
use antler::agent::{
    Agent, Channel, Context, GraphError, Middleware, NextTool, RunConfig, State, StateSchema, ToolCall, ToolError,
    ToolOutput, async_trait, chat_model,
};

async fn make_poet(run: RunConfig) -> Result<Agent, GraphError> {
    Ok(Agent::new(chat_model(&run)?).system_prompt("Answer in one haiku."))
}

/// The tools that a thread has used. Clients can read this channel in the thread's `values`.
const TOOLS_USED: Channel<Vec<String>> = Channel::appending("tools_used");

/// Keeps an audit trail of the lead agent's tools.
struct Audit;

#[async_trait]
impl Middleware for Audit {
    fn name(&self) -> &'static str {
        "AuditMiddleware"
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        eprintln!("audit: thread {} calls {}", context.thread_id(), call.name);
        let output = next.run(call, state, context).await?;
        Ok(output.writing(TOOLS_USED.write(&vec![call.name.clone()])))
    }
}

fn main() -> ExitCode {
    let state = StateSchema::default().with(&TOOLS_USED);
    Builder::new()
        .graph("poet", make_poet)
        .middleware(Arc::new(Audit))
        .state(state)
        .main()
}
