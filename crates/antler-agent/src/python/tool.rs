//! A LangChain tool. It may have side effects, so a call that was interrupted by a crash is not repeated.

use std::sync::Arc;

use antler_graph::{Context, Tool, ToolError, ToolOutput};
use antler_host::HostError;
use antler_model::ToolSpec;
use antler_protocol::{Content, JsonObject, State, ToolCall, ToolStatus, json};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::{Caller, Messages, parse_update};

#[derive(Deserialize)]
pub(super) struct ToolDescription {
    name: String,
    description: String,
    parameters: Value,
}

pub(super) struct PythonTool {
    caller: Caller,
    import_path: String,
    spec: Arc<ToolSpec>,
}

/// What a Python tool, or a Python middleware that wraps a tool, returned.
#[derive(Deserialize)]
pub(super) struct PythonOutput {
    content: Content,
    status: ToolStatus,
    update: JsonObject,
    ends_turn: bool,
}

impl PythonOutput {
    pub(super) fn into_output(self) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput {
            content: self.content,
            status: self.status,
            update: parse_update(self.update).map_err(|error| ToolError::Crashed(error.to_string()))?,
            ends_turn: self.ends_turn,
        })
    }
}

impl PythonTool {
    pub(super) fn new(caller: Caller, import_path: &str, description: ToolDescription) -> Self {
        let spec = ToolSpec {
            name: description.name,
            description: description.description,
            parameters: json::to_raw(&description.parameters),
        };
        Self {
            caller,
            import_path: import_path.to_owned(),
            spec: Arc::new(spec),
        }
    }
}

#[async_trait]
impl Tool for PythonTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    async fn call(&self, call: &ToolCall, state: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        let params = json!({"use": self.import_path, "call": call});
        let exchange = self
            .caller
            .open("tools.call", params, Messages::default(), state, context)
            .await;
        let output: PythonOutput = exchange.map_err(tool_error)?.result().await.map_err(tool_error)?;
        output.into_output()
    }
}

pub(super) fn tool_error(error: HostError) -> ToolError {
    error.log_traceback();
    ToolError::Crashed(error.to_string())
}
