//! Presents each assistant as an MCP tool. A call runs the assistant on a temporary thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_protocol::{Assistant, JsonObject, Limit, OnDisconnect, RunRequest, json};
use antler_runtime::{HostedAssistant, Runtime};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorCode, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tracing::{Instrument, Span};

use crate::api::assistant_listing::{description_of, oldest_first};
use crate::jsonrpc::{RpcError, RpcResult};

/// A tool's name is cut to this length, which leaves room for a suffix within the 64 characters that model providers
/// allow.
const MAX_NAME_CHARS: usize = 50;

#[derive(Clone)]
pub(super) struct AssistantTools {
    runtime: Runtime,
    /// rmcp runs the handler in a task of its own, which would otherwise lose the request's id and trace.
    request_span: Span,
}

impl ServerHandler for AssistantTools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("antler", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let assistants = self
            .assistants_by_tool_name()
            .instrument(self.request_span.clone())
            .await?;
        let messages_schema = Arc::new(messages_input_schema());
        let mut tools = Vec::new();
        for (name, assistant) in assistants {
            let schema = match self.runtime.assistants().hosted(&assistant) {
                Some(hosted) => Arc::new(hosted_input_schema(hosted).await),
                None => messages_schema.clone(),
            };
            tools.push(Tool::new(name, description_of(&assistant), schema));
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // rmcp cancels the token when the client disconnects. Dropping the future then cancels the run.
        let run = self.run_assistant(call).instrument(self.request_span.clone());
        match context.ct.run_until_cancelled(run).await {
            Some(result) => Ok(result?.into()),
            None => Err(ErrorData::internal_error("The client disconnected", None)),
        }
    }
}

impl AssistantTools {
    pub(super) fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            request_span: Span::current(),
        }
    }

    async fn run_assistant(&self, call: CallToolRequestParams) -> RpcResult<CallToolResult> {
        let Some(assistant) = self.assistants_by_tool_name().await?.remove(&*call.name) else {
            return Err(RpcError::invalid(format!("name: there is no tool `{}`", call.name)));
        };
        let arguments = call.arguments.unwrap_or_default();
        if !arguments.contains_key("messages") && self.runtime.assistants().hosted(&assistant).is_none() {
            return Err(RpcError::invalid("arguments: `messages` is missing"));
        }
        let request = RunRequest {
            assistant_id: assistant.assistant_id.to_string(),
            input: Some(arguments),
            // The thread is temporary, so nobody could fetch the result after the client has gone.
            on_disconnect: OnDisconnect::Cancel,
            ..RunRequest::default()
        };
        let subscription = self.runtime.runs().start_attached(None, request, None).await?;
        let failure = |text: String| CallToolResult::error(vec![ContentBlock::text(text)]);
        Ok(match subscription.result().await? {
            Err(error) => failure(error.to_string()),
            Ok(state) => match state.channel("__interrupt__") {
                Some(interrupt) => failure(format!(
                    "The agent stopped, because it needs an answer from a person: {interrupt}"
                )),
                None => CallToolResult::success(vec![ContentBlock::text(json::to_text(&state))]),
            },
        })
    }

    /// If several assistants have the same name, the oldest keeps it, and the others get the end of their id appended.
    async fn assistants_by_tool_name(&self) -> RpcResult<BTreeMap<String, Assistant>> {
        let found = self.runtime.assistants().search(&oldest_first(Limit::MAX)).await?;
        let mut assistants = BTreeMap::new();
        // A search returns one assistant more than its limit, to show whether there is another page.
        for assistant in found.into_iter().take(Limit::MAX.get()) {
            let sanitize = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            let mut name: String = assistant.name.chars().take(MAX_NAME_CHARS).map(sanitize).collect();
            if name.is_empty() || assistants.contains_key(&name) {
                name = format!("{name}_{:012x}", assistant.assistant_id.0.as_u128() & 0xffff_ffff_ffff);
            }
            assistants.insert(name, assistant);
        }
        Ok(assistants)
    }
}

/// The input schema of the built-in agent. It describes only `messages`, and not the rest of the state, because the
/// tool's caller is a model.
fn messages_input_schema() -> JsonObject {
    let message = json!({
        "type": "object",
        "properties": {"role": {"type": "string", "enum": ["user", "assistant"]}, "content": {"type": "string"}},
        "required": ["role", "content"],
    });
    object(json!({
        "type": "object",
        "properties": {"messages": {"type": "array", "items": message}},
        "required": ["messages"],
    }))
}

/// Returns the input schema of a hosted graph. If the graph cannot be built, or has no input schema, the tool accepts
/// any object. A build error is reported when the tool is called.
async fn hosted_input_schema(hosted: HostedAssistant) -> JsonObject {
    let schemas = hosted.schemas().await.map(|schemas| json::to_value(&schemas));
    match schemas.unwrap_or_default()["input_schema"].take() {
        schema if schema["type"] == "object" => object(schema),
        _ => object(json!({"type": "object"})),
    }
}

impl From<RpcError> for ErrorData {
    fn from(error: RpcError) -> Self {
        Self::new(ErrorCode(error.code), error.message, None)
    }
}
