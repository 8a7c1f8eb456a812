//! The graphs that this process can run.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_graph::{GraphFactory, GraphSchema};

use crate::{Result, RuntimeError};

pub(crate) struct Graphs(BTreeMap<String, Arc<dyn GraphFactory>>);

impl Graphs {
    pub(crate) fn new(factories: BTreeMap<String, Arc<dyn GraphFactory>>) -> Self {
        Self(factories)
    }

    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn factory(&self, graph_id: &str) -> Result<&Arc<dyn GraphFactory>> {
        self.0
            .get(graph_id)
            .ok_or_else(|| RuntimeError::NotFound(format!("Graph `{graph_id}`")))
    }

    pub(crate) fn schema(&self, graph_id: &str) -> Result<&GraphSchema> {
        Ok(self.factory(graph_id)?.graph_schema())
    }
}
