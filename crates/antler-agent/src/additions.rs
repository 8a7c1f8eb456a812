//! The tools, middleware and state that a program that embeds Antler adds to the agent.

use std::collections::HashMap;
use std::sync::Arc;

use antler_graph::{Middleware, StateSchema, Tool};

/// Tools and middleware for the lead agent and its subagents.
#[derive(Clone, Default)]
pub struct Additions {
    pub tools: Vec<Arc<dyn Tool>>,
    pub middleware: Vec<Arc<dyn Middleware>>,
    /// The public channels that those tools and middleware keep their state in.
    pub state: StateSchema,
    /// The Python tools of one run, keyed by their `use:` value in `config.yaml`.
    pub(crate) python_tools: HashMap<String, Arc<dyn Tool>>,
}
