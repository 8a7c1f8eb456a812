//! A graph's state schema, options and edges, which are available without building the graph.

use antler_protocol::State;
use serde_json::Value;

use crate::{Next, StateSchema};

pub const START: &str = "__start__";
pub const END: &str = "__end__";

pub struct GraphSchema {
    pub state: StateSchema,
    /// The JSON Schema of the options that the graph's runs accept.
    pub options_schema: Value,
    pub edges: Vec<Edge>,
    /// Chooses what runs next, given the node that just ran (or [`START`]) and the resulting state.
    pub route: fn(&str, &State) -> Next,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub source: &'static str,
    pub target: &'static str,
    pub conditional: bool,
}

impl GraphSchema {
    /// Whether `name` is a node that can run, which [`START`] and [`END`] cannot.
    pub fn has_node(&self, name: &str) -> bool {
        name != END && self.edges.iter().any(|edge| edge.target == name)
    }
}
