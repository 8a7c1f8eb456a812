//! Hooks around the agent's steps.

use std::sync::Arc;

use antler_model::ChatRequest;
use antler_protocol::{Message, State, ToolCall, Update};
use async_trait::async_trait;
use serde_json::Value;

use crate::agent::{ModelCall, ToolSet};
use crate::{Context, GraphError, ToolError, ToolOutput};

/// "Before" hooks run in the order of the agent's list and "after" hooks in reverse; the first wrapper is the outermost.
/// Each hook sees the updates of those before it.
///
/// A run may be resumed in another process, so if a middleware needs data in a later step, it must store that data in
/// the state.
#[async_trait]
#[expect(unused_variables, reason = "the defaults document the parameters")]
pub trait Middleware: Send + Sync {
    /// The middleware's name. The updates of its hooks are streamed as `NAME.hook`.
    fn name(&self) -> &'static str;

    /// Runs once per turn, after the input is in the state.
    async fn before_agent(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        Ok(Update::default())
    }

    async fn before_model(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        Ok(Update::default())
    }

    /// Wraps each model call. Changes to `request` affect what the model receives, but not the thread's messages.
    async fn wrap_model_call(
        &self,
        request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        next.run(request, state, context).await
    }

    /// Runs after each model call, and may edit the reply, which is not in `state` yet. The turn continues if the
    /// edited reply calls tools.
    async fn after_model(&self, reply: &mut Message, state: &State, context: &Context) -> Result<Update, GraphError> {
        Ok(Update::default())
    }

    /// Receives all of a reply's pending tool calls before any of them starts.
    async fn before_tools(
        &self,
        calls: &[&ToolCall],
        state: &State,
        context: &Context,
    ) -> Result<ToolsDecision, GraphError> {
        Ok(ToolsDecision::proceed(Update::default()))
    }

    /// Wraps each tool call. The calls of one reply run concurrently, and enter this hook in call order.
    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        next.run(call, state, context).await
    }

    /// Runs when a turn ends, unless it was paused, cancelled or failed. If a client sent a message with
    /// `multitask_strategy: "steer"` during the last reply, the turn continues after this hook, and the hook runs again
    /// at the new end.
    async fn after_agent(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        Ok(Update::default())
    }
}

#[derive(Debug)]
pub struct ModelResponse {
    pub message: Message,
    /// The state update that the `wrap_model_call` hooks make along with the reply.
    pub update: Update,
}

/// Whether the tool calls of a reply may run.
#[derive(Debug)]
#[non_exhaustive]
pub enum ToolsDecision {
    /// Applies this update, then runs the calls that still have no result.
    Open(Update),
    /// Interrupts the run with this value. The hook runs again with the answer in [`Context::resume`].
    Ask(Value),
}

impl ToolsDecision {
    /// Applies `update`, then runs the calls that still have no result. The same as [`Self::Open`].
    pub fn proceed(update: Update) -> Self {
        Self::Open(update)
    }

    /// Interrupts the run, and shows `value` to the client. The same as [`Self::Ask`].
    pub fn interrupt(value: Value) -> Self {
        Self::Ask(value)
    }
}

/// The rest of the chain: the remaining `wrap_model_call` hooks, and then the model.
#[derive(Clone, Copy)]
pub struct NextModel<'a> {
    pub(crate) wrappers: &'a [Arc<dyn Middleware>],
    pub(crate) model: &'a ModelCall<'a>,
}

impl NextModel<'_> {
    pub async fn run(
        self,
        request: ChatRequest,
        state: &State,
        context: &Context,
    ) -> Result<ModelResponse, GraphError> {
        match self.wrappers.split_first() {
            Some((first, wrappers)) => {
                first
                    .wrap_model_call(request, state, context, Self { wrappers, ..self })
                    .await
            }
            None => Ok(ModelResponse {
                message: self.model.invoke(&request, context).await?,
                update: Update::default(),
            }),
        }
    }
}

/// The rest of the chain: the remaining `wrap_tool_call` hooks, and then the tool.
#[derive(Clone, Copy)]
pub struct NextTool<'a> {
    pub(crate) wrappers: &'a [Arc<dyn Middleware>],
    pub(crate) tools: &'a ToolSet,
}

impl NextTool<'_> {
    pub async fn run(self, call: &ToolCall, state: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        match self.wrappers.split_first() {
            Some((first, wrappers)) => {
                first
                    .wrap_tool_call(call, state, context, Self { wrappers, ..self })
                    .await
            }
            None => self.tools.call(call, state, context).await,
        }
    }
}
