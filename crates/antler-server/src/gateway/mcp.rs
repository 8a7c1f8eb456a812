//! The MCP servers whose tools the agent gets.

use antler_gateway::{Gateway, McpConfig, McpStatusReport};
use axum::routing::get;
use axum::{Json, Router};

use crate::App;
use crate::auth::{Admin, Scoped};
use crate::error::Result;
use crate::extract::Body;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/api/mcp/config", get(get_config).put(put_config))
        .route("/api/mcp/status", get(get_status))
}

async fn get_config(Scoped(gateway): Scoped<Gateway>) -> Result<Json<McpConfig>> {
    Ok(Json(gateway.mcp_config().await?))
}

/// Whoever may call this can start any program on this machine.
async fn put_config(Admin(gateway): Admin, Body(config): Body<McpConfig>) -> Result<Json<McpConfig>> {
    let saved = gateway.replace_mcp_config(config).await?;
    gateway.apply_mcp_config().await?;
    Ok(Json(saved))
}

async fn get_status(Scoped(gateway): Scoped<Gateway>) -> Result<Json<McpStatusReport>> {
    Ok(Json(gateway.mcp_status().await?))
}
