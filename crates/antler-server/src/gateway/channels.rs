//! DeerFlow's chat bot routes. Antler has no chat bots, so it responds as DeerFlow does when they are disabled.

use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::App;
use crate::error::ApiError;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/api/channels", get(list_channels))
        .route("/api/channels/", get(list_channels))
        .route("/api/channels/{name}/restart", post(restart_channel))
}

async fn list_channels() -> Json<Value> {
    Json(json!({"service_running": false, "channels": {}}))
}

async fn restart_channel() -> ApiError {
    ApiError::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "Antler runs no chat bots, so there is no channel to restart",
    )
}
