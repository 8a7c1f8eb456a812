//! Tools, middleware and agents of your own, for [`Builder`](crate::Builder).

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use antler_agent::{recovery_middleware, thread_state};
/// Another name for [`ToolsDecision`].
pub use antler_graph::ToolsDecision as Gate;
pub use antler_graph::{
    Agent, Channel, Context, GraphError, Middleware, ModelResponse, NextModel, NextTool, Recovery, Resume, RunConfig,
    StateSchema, Tool, ToolError, ToolOutput, ToolsDecision,
};
use antler_graph::{Graph, GraphFactory, GraphSchema, parse_args, tool_spec};
use antler_model::ModelOptions;
pub use antler_model::{ChatModel, ChatRequest, ModelError, ReplySink, ToolSpec};
pub use antler_protocol::{Content, Message, MessageDelta, SharedMessage, State, ToolCall, ToolStatus, Update};
pub use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Creates a tool from a function. The model gets the schema of `Args`, with the doc comments of its fields.
///
/// Invalid arguments and the function's errors are returned to the model, and the run continues. A call that a crash
/// interrupted is not repeated.
pub fn tool<Args, Call, E>(
    name: &str,
    description: &str,
    function: impl Fn(Args) -> Call + Send + Sync + 'static,
) -> Arc<dyn Tool>
where
    Args: DeserializeOwned + JsonSchema + Send + 'static,
    Call: Future<Output = Result<String, E>> + Send,
    E: Display,
{
    Arc::new(FunctionTool {
        spec: tool_spec::<Args>(name, description),
        function,
        args: PhantomData,
    })
}

/// Returns the model that the run's `model_name` option selects, or else the first configured model.
pub fn chat_model(run: &RunConfig) -> Result<Arc<dyn ChatModel>, GraphError> {
    let env = run.env()?;
    let options = run.options();
    let model = env
        .config
        .model_or_default(options.get("model_name").and_then(|name| name.as_str()));
    let model = model.ok_or_else(|| GraphError::new("ConfigError", "no model is configured"))?;
    Ok(env.models.chat(model, &ModelOptions::default())?)
}

struct FunctionTool<Args, F> {
    spec: Arc<ToolSpec>,
    function: F,
    args: PhantomData<fn(Args)>,
}

#[async_trait]
impl<Args, F, Call, E> Tool for FunctionTool<Args, F>
where
    Args: DeserializeOwned + Send,
    F: Fn(Args) -> Call + Send + Sync,
    Call: Future<Output = Result<String, E>> + Send,
    E: Display,
{
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        Ok(match parse_args(call) {
            Ok(args) => (self.function)(args)
                .await
                .map_or_else(ToolOutput::error, ToolOutput::text),
            Err(error) => ToolOutput::error(error),
        })
    }
}

/// A function that builds an agent. A program that embeds Antler passes it to
/// [`Builder::graph`](crate::Builder::graph).
#[async_trait]
pub(crate) trait AgentFunction: Send + Sync {
    async fn call(&self, run: RunConfig) -> Result<Agent, GraphError>;
}

#[async_trait]
impl<F, Fut> AgentFunction for F
where
    F: Fn(RunConfig) -> Fut + Send + Sync,
    Fut: Future<Output = Result<Agent, GraphError>> + Send,
{
    async fn call(&self, run: RunConfig) -> Result<Agent, GraphError> {
        self(run).await
    }
}

/// Serves the agent of a program that embeds Antler. Its state includes the lead agent's channels, so the same
/// frontends can show it.
pub(crate) struct FunctionFactory {
    graph_schema: GraphSchema,
    function: Arc<dyn AgentFunction>,
}

impl FunctionFactory {
    pub(crate) fn new(function: Arc<dyn AgentFunction>, added_state: &StateSchema) -> Self {
        let state = thread_state().merged_with(added_state);
        Self {
            graph_schema: Agent::graph_schema(state, json!({"type": "object"})),
            function,
        }
    }
}

#[async_trait]
impl GraphFactory for FunctionFactory {
    fn graph_schema(&self) -> &GraphSchema {
        &self.graph_schema
    }

    async fn build(&self, config: &RunConfig) -> Result<Box<dyn Graph>, GraphError> {
        let agent = self.function.call(config.clone()).await?;
        Ok(Box::new(agent.with_outer_middleware(recovery_middleware())))
    }
}
