//! What a program that embeds the agent adds to it.

use std::sync::Arc;

use antler_graph::{Middleware, StateSchema, Tool};

/// Tools and middleware for the lead agent and its subagents.
#[derive(Clone, Default)]
pub struct Additions {
    pub tools: Vec<Arc<dyn Tool>>,
    pub middleware: Vec<Arc<dyn Middleware>>,
    /// The public channels that those tools and middleware keep their state in.
    pub state: StateSchema,
}
