//! DeerFlow's chat bot routes. Antler has no chat bots, so it responds as DeerFlow does when they are disabled.

use axum::Json;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::{Value, json};

use crate::api::routes::{Routes, routes};
use crate::error::ApiError;

pub(super) fn routes() -> Routes {
    routes![
        list_channels,
        restart_channel,
        list_channel_providers,
        list_channel_connections
    ]
    .undocumented("/api/channels/", get(list_channels))
}

/// List the chat bots, of which there are none
#[utoipa::path(get, path = "/api/channels", tag = "Web app", responses((status = OK, body = Object)))]
async fn list_channels() -> Json<Value> {
    Json(json!({"service_running": false, "channels": {}}))
}

/// Restart a chat bot, which always fails
#[utoipa::path(post, path = "/api/channels/{name}/restart", tag = "Web app", responses((status = SERVICE_UNAVAILABLE)))]
async fn restart_channel() -> ApiError {
    ApiError::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "Antler runs no chat bots, so there is no channel to restart",
    )
}

/// List the chat services to connect to, of which there are none
#[utoipa::path(get, path = "/api/channels/providers", tag = "Web app", responses((status = OK, body = Object)))]
async fn list_channel_providers() -> Json<Value> {
    Json(json!({"enabled": false, "providers": []}))
}

/// List the user's connections to chat services, of which there are none
#[utoipa::path(get, path = "/api/channels/connections", tag = "Web app", responses((status = OK, body = Object)))]
async fn list_channel_connections() -> Json<Value> {
    Json(json!({"connections": []}))
}
