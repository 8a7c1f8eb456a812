//! Tells DeerFlow's August 2026 web app which of its optional pages to show.

use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use crate::App;

pub(super) fn routes() -> Router<App> {
    Router::new().route(
        "/api/features",
        get(async || Json(json!({"agents_api": {"enabled": true}}))),
    )
}
