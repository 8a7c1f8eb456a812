//! `/mcp`: a stateless MCP server whose tools are the caller's assistants. rmcp implements the protocol.

mod tools;

use std::sync::Arc;

use antler_protocol::json;
use antler_runtime::Runtime;
use axum::body::Body;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tools::AssistantTools;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::jsonrpc::{RpcCall, RpcReply};

pub(super) fn routes() -> Routes {
    routes![call_mcp]
}

/// Use the assistants as MCP tools
///
/// The methods are `tools/list` and `tools/call`, with `server/discover` in protocol version 2026-07-28, and
/// `initialize` and `ping` in earlier versions.
#[utoipa::path(
    post, path = "/mcp", tag = "MCP", request_body = RpcCall,
    responses((status = OK, body = RpcReply), (status = ACCEPTED, description = "It was a notification")),
)]
async fn call_mcp(Scoped(runtime): Scoped<Runtime>, parts: Parts, call: RpcCall) -> Response {
    // The host, the origin and the body's size have already been checked, as for every other route.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX);
    let tools = AssistantTools::new(runtime);
    let service = StreamableHttpService::new(
        move || Ok(tools.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    service.handle(complete_request(parts, call)).await.map(Body::new)
}

/// Fills in the headers and parameters that MCP requires but this server does not use. rmcp would reject a request
/// without them, and minimal clients such as `curl` scripts leave them out.
fn complete_request(mut parts: Parts, RpcCall { id, method, mut params }: RpcCall) -> Request<Body> {
    parts
        .headers
        .insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    parts
        .headers
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if method == "initialize" {
        // The version is negotiated in the body, and a header that disagrees with it is not an error.
        parts.headers.remove("mcp-protocol-version");
        params.insert("capabilities".into(), json!({}));
        params.insert("clientInfo".into(), json!({"name": "unknown", "version": "unknown"}));
    }
    let mut message = json!({"jsonrpc": "2.0", "id": id, "method": method});
    message["params"] = params.into();
    Request::from_parts(parts, json::to_text(&message).into())
}
