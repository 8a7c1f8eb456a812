//! Graphs that advance one step at a time, and the agent loop built from a model, tools and middleware.
//!
//! A [`Graph`] has no run loop and no storage. Each step takes a state, and returns its writes and the next node. The
//! caller (the runtime, or [`NestedGraph`] for a subagent) commits each step. Pausing, forking and recovering from a
//! crash are therefore all the same thing: stepping from a checkpoint.

mod agent;
mod channel;
mod context;
mod error;
mod event;
mod factory;
mod graph;
mod graph_schema;
mod job;
mod middleware;
mod model_span;
mod nested;
mod run_env;
mod span_log;
mod state_schema;
#[cfg(test)]
mod testing;
mod tool;

pub use agent::{Agent, MODEL};
pub use channel::Channel;
pub use context::{Context, Resume, RunHandle, TaskInfo};
pub use error::GraphError;
pub use event::Event;
pub use factory::{GraphFactory, RunConfig};
pub use graph::{Graph, Next, Step, Write};
pub use graph_schema::{END, Edge, GraphSchema, START};
pub use job::{Job, JobError, JobHandler, JobUsage};
pub use middleware::{Middleware, ModelResponse, NextModel, NextTool, ToolsDecision};
pub use nested::{NestedGraph, NestedStep};
pub use run_env::RunEnv;
pub use span_log::{OpenSpan, SpanLog};
pub use state_schema::{InvalidUpdate, StateSchema};
pub use tool::{Recovery, Reservation, Tool, ToolError, ToolOutput, parse_args, tool_spec};
