//! The MCP servers whose tools the agent gets.

use antler_gateway::{Gateway, McpConfig, McpStatusReport};
use axum::Json;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::{Admin, Scoped};
use crate::error::Result;
use crate::extract::Body;

pub(super) fn routes() -> Routes {
    routes![get_mcp_config, put_mcp_config, switch_mcp_server, get_mcp_status]
}

/// Get the MCP servers, with their secrets masked
#[utoipa::path(get, path = "/api/mcp/config", tag = "MCP servers", responses((status = OK, body = McpConfig)))]
async fn get_mcp_config(Scoped(gateway): Scoped<Gateway>) -> Result<Json<McpConfig>> {
    Ok(Json(gateway.mcp_config().await?))
}

/// Replace all MCP servers
///
/// Whoever may call this can start any program on this machine.
#[utoipa::path(
    put, path = "/api/mcp/config", tag = "MCP servers", request_body = McpConfig,
    responses((status = OK, body = McpConfig)),
)]
async fn put_mcp_config(Admin(gateway): Admin, Body(config): Body<McpConfig>) -> Result<Json<McpConfig>> {
    let saved = gateway.replace_mcp_config(config).await?;
    gateway.apply_mcp_config().await?;
    Ok(Json(saved))
}

#[derive(Deserialize, ToSchema)]
struct ServerSwitch {
    server_name: String,
    enabled: bool,
}

/// Switch one MCP server on or off
#[utoipa::path(
    patch, path = "/api/mcp/config", tag = "MCP servers", request_body = ServerSwitch,
    responses((status = OK, body = McpConfig)),
)]
async fn switch_mcp_server(Admin(gateway): Admin, Body(switch): Body<ServerSwitch>) -> Result<Json<McpConfig>> {
    let saved = gateway
        .set_mcp_server_enabled(switch.server_name, switch.enabled)
        .await?;
    gateway.apply_mcp_config().await?;
    Ok(Json(saved))
}

/// Get each MCP server's connection and tools
#[utoipa::path(get, path = "/api/mcp/status", tag = "MCP servers", responses((status = OK, body = McpStatusReport)))]
async fn get_mcp_status(Scoped(gateway): Scoped<Gateway>) -> Result<Json<McpStatusReport>> {
    Ok(Json(gateway.mcp_status().await?))
}
