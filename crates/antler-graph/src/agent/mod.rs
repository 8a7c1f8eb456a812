//! The agent loop as a graph: `model`, `tools`, `model`… until a reply calls no tool.

mod model_node;
mod pending_writes;
mod tool_set;
mod tools_node;

use std::sync::Arc;

use antler_model::ChatModel;
use antler_protocol::{JsonObject, State};
use async_trait::async_trait;
pub(crate) use model_node::ModelCall;
use pending_writes::PendingWrites;
use serde_json::Value;
pub(crate) use tool_set::ToolSet;

use crate::{
    Context, END, Edge, Graph, GraphError, GraphSchema, Middleware, Next, START, StateSchema, Step, Tool, Write,
};

pub const MODEL: &str = "model";
const TOOLS: &str = "tools";

pub struct Agent {
    model: Arc<dyn ChatModel>,
    tools: ToolSet,
    middleware: Vec<Arc<dyn Middleware>>,
    system_prompt: Arc<str>,
    metadata: JsonObject,
}

impl Agent {
    pub fn new(model: Arc<dyn ChatModel>) -> Self {
        Self {
            model,
            tools: ToolSet::default(),
            middleware: Vec::new(),
            system_prompt: Arc::default(),
            metadata: JsonObject::new(),
        }
    }

    /// Sets the tools that the model is offered, in this order. No other tool can run.
    #[must_use]
    pub fn tools(self, tools: Vec<Arc<dyn Tool>>) -> Self {
        Self {
            tools: ToolSet::new(tools),
            ..self
        }
    }

    #[must_use]
    pub fn middleware(self, middleware: Vec<Arc<dyn Middleware>>) -> Self {
        Self { middleware, ..self }
    }

    /// Inserts `outer` before the agent's existing middleware, so that its hooks wrap theirs.
    #[doc(hidden)]
    #[must_use]
    pub fn with_outer_middleware(self, outer: Vec<Arc<dyn Middleware>>) -> Self {
        Self {
            middleware: [outer, self.middleware].concat(),
            ..self
        }
    }

    #[must_use]
    pub fn system_prompt(self, prompt: impl Into<Arc<str>>) -> Self {
        Self {
            system_prompt: prompt.into(),
            ..self
        }
    }

    /// See [`Graph::metadata`].
    #[must_use]
    pub fn with_metadata(self, metadata: JsonObject) -> Self {
        Self { metadata, ..self }
    }

    /// Another name for [`Self::with_metadata`].
    #[must_use]
    pub fn described_by(self, metadata: JsonObject) -> Self {
        self.with_metadata(metadata)
    }

    /// Returns the graph schema of an agent with the given state schema and options schema.
    #[doc(hidden)]
    pub fn graph_schema(state: StateSchema, options_schema: Value) -> GraphSchema {
        let edge = |source, target| Edge {
            source,
            target,
            conditional: false,
        };
        let conditional_edge = |source, target| Edge {
            source,
            target,
            conditional: true,
        };
        let edges = vec![
            edge(START, MODEL),
            conditional_edge(MODEL, TOOLS),
            conditional_edge(MODEL, END),
            conditional_edge(TOOLS, MODEL),
            conditional_edge(TOOLS, END),
        ];
        GraphSchema {
            state,
            options_schema,
            edges,
            route,
        }
    }
}

fn route(from: &str, state: &State) -> Next {
    match from {
        MODEL if state.messages().last().is_some_and(|last| last.calls_tools()) => Next::Node(TOOLS.to_owned()),
        MODEL => Next::End,
        _ => Next::Node(MODEL.to_owned()),
    }
}

#[async_trait]
impl Graph for Agent {
    fn metadata(&self) -> JsonObject {
        self.metadata.clone()
    }

    async fn begin(&self, state: &State, context: &Context) -> Result<Step, GraphError> {
        let mut pending = PendingWrites::new(state);
        for middleware in &self.middleware {
            let update = middleware.before_agent(pending.state(), context).await?;
            pending.write_for_hook(middleware.name(), "before_agent", update);
        }
        Ok(pending.into_step(route(START, state)))
    }

    async fn step(&self, node: &str, state: &State, context: &Context) -> Result<Step, GraphError> {
        match node {
            MODEL => self.model_node(state, context).await,
            TOOLS => self.tools_node(state, context).await,
            _ => Err(GraphError::new(
                "ValueError",
                format!("the agent has no node named `{node}`"),
            )),
        }
    }

    async fn finish(&self, state: &State, context: &Context) -> Result<Vec<Write>, GraphError> {
        let mut pending = PendingWrites::new(state);
        for middleware in self.middleware.iter().rev() {
            let update = middleware.after_agent(pending.state(), context).await?;
            pending.write_for_hook(middleware.name(), "after_agent", update);
        }
        Ok(pending.into_step(Next::End).writes)
    }
}

#[cfg(test)]
mod tests;
