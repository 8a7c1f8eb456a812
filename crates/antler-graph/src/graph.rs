//! A graph as a state machine, which the runtime advances one step at a time.

use antler_protocol::{JsonObject, State, Update};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, GraphError};

/// A graph, built for one run.
#[async_trait]
pub trait Graph: Send + Sync {
    /// What the graph adds to the metadata of the run's events and checkpoints.
    fn metadata(&self) -> JsonObject {
        JsonObject::new()
    }

    /// Starts a turn on a state that has just taken new input.
    async fn begin(&self, state: &State, context: &Context) -> Result<Step, GraphError>;

    /// Runs one node. Once the context is cancelled it should return at once, with any partial results that should be
    /// saved.
    async fn step(&self, node: &str, state: &State, context: &Context) -> Result<Step, GraphError>;

    /// Ends a turn whose last step led to [`Next::End`].
    async fn finish(&self, _state: &State, _context: &Context) -> Result<Vec<Write>, GraphError> {
        Ok(Vec::new())
    }
}

/// The outcome of one step. It makes one checkpoint, however many writes it has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub writes: Vec<Write>,
    pub next: Next,
}

/// An update and who made it: a node, or a hook such as `TitleMiddleware.after_model`.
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
    /// All of `writes` as one update.
    pub fn merge(writes: &[Self]) -> Update {
        writes.iter().map(|write| write.update.clone()).collect()
    }
}
