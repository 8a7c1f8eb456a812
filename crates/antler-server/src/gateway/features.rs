//! Tells DeerFlow's August 2026 web app which of its optional controls to show.

use axum::Json;
use serde_json::{Value, json};

use crate::api::routes::{Routes, routes};

pub(super) fn routes() -> Routes {
    routes![get_features, get_workspace_changes]
}

/// List the optional features
#[utoipa::path(get, path = "/api/features", tag = "Web app", responses((status = OK, body = Object)))]
async fn get_features() -> Json<Value> {
    Json(json!({
        "agents_api": {"enabled": true},
        "browser_control": {"enabled": false},
        "mcp_tasks": {"enabled": false},
    }))
}

/// Report that a run's file changes are not recorded
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/runs/{run_id}/workspace-changes", tag = "Web app",
    responses((status = OK, body = Object)),
)]
async fn get_workspace_changes() -> Json<Value> {
    let summary = json!({
        "created": 0, "modified": 0, "deleted": 0, "symlink_created": 0,
        "additions": 0, "deletions": 0, "truncated": false,
    });
    Json(json!({"available": false, "version": 1, "summary": summary, "files": [], "limits": {}}))
}
