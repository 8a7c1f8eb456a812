//! DeerFlow's Lark integration, which Antler does not have. The web app cannot hide the integration's page, so these
//! responses make the page show it as unavailable.

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::api::routes::{Routes, routes};
use crate::error::ApiError;

const UNAVAILABLE: &str = "Antler has no Lark integration";

pub(super) fn routes() -> Routes {
    routes![get_lark_status, install_lark]
}

/// Report that the Lark integration is unavailable
#[utoipa::path(get, path = "/api/integrations/lark/status", tag = "Web app", responses((status = OK, body = Object)))]
async fn get_lark_status() -> Json<Value> {
    Json(json!({
        "installed": false,
        "version": "",
        "app_configured": false,
        "skills_expected": 0,
        "skills_installed": 0,
        "installed_skills": [],
        "enabled_skills": [],
        "install_path": "",
        "cli": {"available": false, "error": UNAVAILABLE},
        "auth": {"status": "unavailable", "message": UNAVAILABLE, "verified": false},
        "sandbox_runtime_mode": "none",
        "sandbox_runtime_ready": false,
    }))
}

/// Install the Lark integration, which always fails
#[utoipa::path(post, path = "/api/integrations/lark/install", tag = "Web app", responses((status = CONFLICT)))]
async fn install_lark() -> ApiError {
    ApiError::new(StatusCode::CONFLICT, UNAVAILABLE)
}
