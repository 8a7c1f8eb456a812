//! A graph as a state machine, which the runtime advances one step at a time.

use antler_protocol::{JsonObject, State, Update};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, GraphError};

/// A graph, built for one run.
#[async_trait]
pub trait Graph: Send + Sync {
    /// Returns extra metadata for the run's events and checkpoints.
    fn metadata(&self) -> JsonObject {
        JsonObject::new()
    }

    /// Starts a turn. `state` already includes the new input.
    async fn begin(&self, state: &State, context: &Context) -> Result<Step, GraphError>;

    /// Runs one node. If the run is cancelled, this should return promptly, with any partial results to save.
    async fn step(&self, node: &str, state: &State, context: &Context) -> Result<Step, GraphError>;

    /// Ends a turn whose last step led to [`Next::End`].
    async fn finish(&self, _state: &State, _context: &Context) -> Result<Vec<Write>, GraphError> {
        Ok(Vec::new())
    }
}

/// The outcome of one step. All of its writes are saved as a single checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub writes: Vec<Write>,
    pub next: Next,
}

/// A state update and its source: a node, or a hook such as `TitleMiddleware.after_model`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub source: String,
    pub update: Update,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    Node(String),
    End,
    /// The node runs again when the client has answered this interrupt.
    #[serde(rename = "ask")]
    Interrupt(Value),
    /// The node was cancelled before it finished, and still has to run.
    Cancelled,
}

impl Next {
    /// The next node's name, or `None` for the other variants.
    pub fn into_node(self) -> Option<String> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }
}

impl Write {
    /// Combines `writes` into one update.
    pub fn merge(writes: &[Self]) -> Update {
        writes.iter().map(|write| write.update.clone()).collect()
    }
}
