//! Graphs as step machines, and the agent loop built from a model, tools and middleware.
//!
//! A [`Graph`] never loops and never stores: a step takes a state and returns what it wrote and what comes next. Whoever
//! drives it (the runtime, or [`Nested`] for a subagent) commits each step. Pausing, forking and recovering from a crash
//! are therefore all the same thing: stepping from a checkpoint.

mod agent;
mod blueprint;
mod channel;
mod context;
mod error;
mod event;
mod factory;
mod graph;
mod job;
mod middleware;
mod nested;
mod schema;
#[cfg(test)]
mod testing;
mod tool;

pub use agent::{Agent, MODEL};
pub use blueprint::{Blueprint, END, Edge, START};
pub use channel::Channel;
pub use context::{Context, Host, Place, Resume};
pub use error::GraphError;
pub use event::Event;
pub use factory::{GraphFactory, RunConfig};
pub use graph::{Graph, Next, Step, Write};
pub use http::Extensions;
pub use job::{Job, JobError, JobHandler, JobUsage};
pub use middleware::{Gate, Middleware, ModelResponse, NextModel, NextTool};
pub use nested::{Advance, Nested};
pub use schema::{InvalidUpdate, StateSchema};
pub use tool::{Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
