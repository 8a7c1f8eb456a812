//! An MCP server without sessions, whose tools are the assistants.

use std::collections::BTreeMap;

use antler_protocol::{Assistant, JsonObject, Limit, OnDisconnect, RunRequest, json};
use antler_runtime::Runtime;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::assistant_listing::{description_of, oldest_first};
use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::jsonrpc::{RpcCall, RpcError, RpcReply, RpcResult};

/// Newest first. They do not differ in the little that is used of them.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// Leaves room for a suffix within the 64 characters that model providers allow.
const MAX_NAME_CHARS: usize = 50;

pub(super) fn routes() -> Routes {
    routes![call_mcp]
}

/// Use the assistants as MCP tools
///
/// The methods are `initialize`, `ping`, `tools/list` and `tools/call`.
#[utoipa::path(
    post, path = "/mcp", tag = "MCP", request_body = RpcCall,
    responses((status = OK, body = RpcReply), (status = ACCEPTED, description = "It was a notification")),
)]
async fn call_mcp(Scoped(runtime): Scoped<Runtime>, call: RpcCall) -> RpcReply {
    call.reply(match call.method.as_str() {
        "initialize" => call.params().map(greet),
        "ping" => Ok(json!({})),
        "tools/list" => list_tools(&runtime).await,
        "tools/call" => call_tool(&runtime, &call).await,
        _ => Err(call.unknown_method()),
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hello {
    protocol_version: String,
}

fn greet(hello: Hello) -> Value {
    json!({
        "protocolVersion": VERSIONS.into_iter().find(|known| *known == hello.protocol_version).unwrap_or(VERSIONS[0]),
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "antler", "version": env!("CARGO_PKG_VERSION")},
    })
}

async fn list_tools(runtime: &Runtime) -> RpcResult {
    // The caller is a model. It is shown what a message is, and spared the rest of the state.
    let message = json!({
        "type": "object",
        "properties": {"role": {"type": "string", "enum": ["user", "assistant"]}, "content": {"type": "string"}},
        "required": ["role", "content"],
    });
    let input = json!({"type": "object", "properties": {"messages": {"type": "array", "items": message}}, "required": ["messages"]});
    let describe =
        |(name, assistant)| json!({"name": name, "description": description_of(assistant), "inputSchema": input});
    Ok(json!({"tools": tools(runtime).await?.iter().map(describe).collect::<Value>()}))
}

#[derive(Deserialize)]
struct ToolCall {
    name: String,
    #[serde(default)]
    arguments: JsonObject,
}

async fn call_tool(runtime: &Runtime, call: &RpcCall) -> RpcResult {
    let ToolCall { name, arguments } = call.params()?;
    let assistant = tools(runtime).await?.remove(&name);
    let assistant = assistant.ok_or_else(|| RpcError::invalid(format!("name: there is no tool `{name}`")))?;
    if !arguments.contains_key("messages") {
        return Err(RpcError::invalid("arguments: `messages` is missing"));
    }
    let request = RunRequest {
        assistant_id: assistant.assistant_id.to_string(),
        input: Some(arguments),
        // Nobody else could ever get the result.
        on_disconnect: OnDisconnect::Cancel,
        ..RunRequest::default()
    };
    let subscription = runtime.runs().start_attached(None, request, None).await?;
    let (text, is_error) = match subscription.result().await? {
        Err(error) => (error.to_string(), true),
        Ok(state) => match state.channel("__interrupt__") {
            Some(question) => (format!("The agent stopped, since only a person can answer: {question}"), true),
            None => (json::to_text(&state), false),
        },
    };
    Ok(json!({"content": [{"type": "text", "text": text}], "isError": is_error}))
}

/// By tool name. Of assistants with one name the oldest keeps it, and the others get the end of their id.
async fn tools(runtime: &Runtime) -> RpcResult<BTreeMap<String, Assistant>> {
    let mut tools = BTreeMap::new();
    for assistant in runtime.assistants().search(&oldest_first()).await?.into_iter().take(Limit::MAX.get()) {
        let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let mut name: String = assistant.name.chars().take(MAX_NAME_CHARS).map(legal).collect();
        if name.is_empty() || tools.contains_key(&name) {
            name = format!("{name}_{:012x}", assistant.assistant_id.0.as_u128() & 0xffff_ffff_ffff);
        }
        tools.insert(name, assistant);
    }
    Ok(tools)
}
