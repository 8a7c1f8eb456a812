//! What a program that embeds the agent adds to it.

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
    /// The Python tools of one run, by the `use:` that names each in `config.yaml`.
    pub(crate) python_tools: HashMap<String, Arc<dyn Tool>>,
}
