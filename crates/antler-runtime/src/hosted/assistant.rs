//! Describes an assistant's hosted graph. If the project defines the graph with a factory function, that function
//! receives the assistant's options.

use antler_host::{Host, Scope};
use antler_protocol::Assistant;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::thread::json_body;
use crate::Result;

pub struct HostedAssistant {
    host: Host,
    request: Value,
}

impl HostedAssistant {
    pub(crate) fn new(host: Host, assistant: &Assistant, scope: Scope) -> Self {
        let request = json!({
            "graph_id": assistant.graph_id,
            "assistant_id": assistant.assistant_id,
            "config": assistant.config,
            "context": assistant.context,
            "scope": scope,
        });
        Self { host, request }
    }

    /// Returns the graph's nodes and edges. `xray` includes subgraphs, and is either a boolean or a maximum depth.
    pub async fn drawing(mut self, xray: Value) -> Result<Box<RawValue>> {
        self.request["xray"] = xray;
        self.query_worker("graphs.drawing").await
    }

    pub async fn schemas(self) -> Result<Box<RawValue>> {
        self.query_worker("graphs.schemas").await
    }

    /// Returns the schemas of the subgraphs, by namespace.
    pub async fn subgraphs(mut self, namespace: Option<String>, recurse: bool) -> Result<Box<RawValue>> {
        self.request["namespace"] = namespace.into();
        self.request["recurse"] = recurse.into();
        self.query_worker("graphs.subgraphs").await
    }

    async fn query_worker(self, method: &str) -> Result<Box<RawValue>> {
        json_body(&self.host.request(method, &self.request).await?)
    }
}
