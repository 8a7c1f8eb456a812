//! An MCP server's tool, as a tool of the agent.

use std::sync::Arc;

use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall, json};
use antler_sandbox::Sandbox;
use async_trait::async_trait;
use rmcp::model::CallToolRequestParams;
use serde_json::json;
use serde_json::value::RawValue;

use super::result::to_output;
use super::server::Server;
use crate::workspace::thread_files;

/// A server's description of a tool. It is serialised once, not for each run.
pub(super) struct ToolListing {
    /// The server's own name for the tool.
    pub(super) name: String,
    description: String,
    parameters: Box<RawValue>,
    is_read_only: bool,
}

impl ToolListing {
    pub(super) fn new(tool: &rmcp::model::Tool) -> Self {
        // Providers refuse a schema without `type` and `properties`, which fails the whole request.
        let mut schema = (*tool.input_schema).clone();
        schema.entry("type").or_insert_with(|| json!("object"));
        schema.entry("properties").or_insert_with(|| json!({}));
        let description = tool
            .description
            .as_deref()
            .map(str::trim)
            .filter(|text| !text.is_empty());
        Self {
            name: tool.name.to_string(),
            description: description.unwrap_or(&tool.name).to_owned(),
            parameters: json::to_raw(&schema),
            is_read_only: tool
                .annotations
                .as_ref()
                .is_some_and(|hints| hints.read_only_hint == Some(true)),
        }
    }
}

pub(super) struct McpTool {
    spec: Arc<ToolSpec>,
    listing: Arc<ToolListing>,
    server: Arc<Server>,
    sandbox: Sandbox,
}

impl McpTool {
    pub(super) fn new(alias: String, listing: Arc<ToolListing>, server: &Arc<Server>, sandbox: &Sandbox) -> Self {
        let description = listing.description.clone();
        let parameters = listing.parameters.clone();
        let spec = Arc::new(ToolSpec {
            name: alias,
            description,
            parameters,
        });
        Self {
            spec,
            listing,
            server: server.clone(),
            sandbox: sandbox.clone(),
        }
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn recovery(&self) -> Recovery {
        if self.listing.is_read_only {
            Recovery::Repeat
        } else {
            Recovery::ReportUnknown
        }
    }

    async fn call(&self, call: &ToolCall, _: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        let request = CallToolRequestParams::new(self.listing.name.clone()).with_arguments(call.args.clone());
        Ok(match self.server.call(request).await {
            Ok(result) => to_output(result, &thread_files(&self.sandbox, context)).await,
            Err(reason) => ToolOutput::error(reason),
        })
    }
}
