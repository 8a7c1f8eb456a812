//! What a program that embeds the agent adds to it.

use std::sync::Arc;

use antler_graph::{Middleware, Tool};

/// Among a run's extensions. Subagents get them too.
#[derive(Clone, Default)]
pub struct Additions {
    pub tools: Vec<Arc<dyn Tool>>,
    pub middleware: Vec<Arc<dyn Middleware>>,
}

impl Additions {
    /// `tools` and then the added ones, each of which takes the place of any other of its name.
    pub(crate) fn appended_to(&self, mut tools: Vec<Arc<dyn Tool>>) -> Vec<Arc<dyn Tool>> {
        for added in &self.tools {
            tools.retain(|tool| tool.spec().name != added.spec().name);
            tools.push(added.clone());
        }
        tools
    }
}
