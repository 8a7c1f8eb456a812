//! The health check that DeerFlow's deployments probe.

use axum::Json;
use serde_json::{Value, json};

use crate::api::routes::{Routes, routes};

pub(super) fn routes() -> Routes {
    routes![gateway_health]
}

/// Check that the server answers, in DeerFlow's format
#[utoipa::path(get, path = "/health", tag = "System", responses((status = OK, body = Object)))]
async fn gateway_health() -> Json<Value> {
    Json(json!({"status": "healthy", "service": "deer-flow-gateway"}))
}
