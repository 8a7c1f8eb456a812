//! The graphs that this process can run, and the executor of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_graph::{GraphFactory, GraphSchema};
use antler_host::Host;
use antler_protocol::{Assistant, JsonObject};

use crate::{Result, RuntimeError};

/// The engine that runs a graph and computes its state. Admission, leases, event logs, crons and the store work the
/// same with either executor.
#[derive(Clone)]
pub enum Executor {
    /// The runtime's own driver steps the graph.
    Native(Arc<dyn GraphFactory>),
    /// LangGraph runs the project's own graph in a worker process, and the runtime stores its checkpoints without
    /// decoding them.
    Hosted(Host),
}

pub struct ServedGraph {
    pub executor: Executor,
    /// The description of the graph's built-in assistant.
    pub description: Option<String>,
}

pub(crate) struct Graphs(BTreeMap<String, ServedGraph>);

impl Graphs {
    pub(crate) fn new(graphs: BTreeMap<String, ServedGraph>) -> Self {
        Self(graphs)
    }

    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn executor(&self, graph_id: &str) -> Result<&Executor> {
        let graph = self.0.get(graph_id).map(|graph| &graph.executor);
        graph.ok_or_else(|| RuntimeError::NotFound(format!("Graph `{graph_id}`")))
    }

    pub(crate) fn factory(&self, graph_id: &str) -> Result<&Arc<dyn GraphFactory>> {
        match self.executor(graph_id)? {
            Executor::Native(factory) => Ok(factory),
            Executor::Hosted(_) => Err(RuntimeError::Invalid(format!(
                "Graph `{graph_id}` is defined by the project, but this operation works only with the built-in agent"
            ))),
        }
    }

    pub(crate) fn schema(&self, graph_id: &str) -> Result<&GraphSchema> {
        Ok(self.factory(graph_id)?.graph_schema())
    }

    /// Returns the Python host that runs the graph, or `None` if the graph is not hosted.
    pub(crate) fn host(&self, graph_id: &str) -> Option<&Host> {
        match &self.0.get(graph_id)?.executor {
            Executor::Native(_) => None,
            Executor::Hosted(host) => Some(host),
        }
    }

    pub(crate) fn has_hosted(&self) -> bool {
        self.ids().any(|graph_id| self.host(graph_id).is_some())
    }

    /// Returns the `graph_id` in a thread's metadata. If it has none and exactly one graph is served, returns that
    /// graph's id.
    pub(crate) fn id_for_thread<'a>(&'a self, metadata: &'a JsonObject) -> Option<&'a str> {
        let only_graph_id = if self.0.len() == 1 { self.ids().next() } else { None };
        metadata.get("graph_id").and_then(|id| id.as_str()).or(only_graph_id)
    }

    pub(crate) fn built_in_assistant(&self, graph_id: &str) -> Assistant {
        Assistant {
            description: self.0.get(graph_id).and_then(|graph| graph.description.clone()),
            ..Assistant::built_in(graph_id)
        }
    }
}
