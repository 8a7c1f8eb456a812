//! The health check that DeerFlow's deployments probe.

use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use crate::App;

pub(super) fn routes() -> Router<App> {
    Router::new().route(
        "/health",
        get(async || Json(json!({"status": "healthy", "service": "deer-flow-gateway"}))),
    )
}
