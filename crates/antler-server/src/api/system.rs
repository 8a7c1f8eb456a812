//! The health check, and the server's version.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::VARY;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::error::Result;
use crate::extract::{Flag, Query};
use crate::{App, console};

pub(super) fn routes() -> Routes {
    routes![ok, get_info].undocumented("/", axum::routing::get(root))
}

#[derive(Serialize, ToSchema)]
struct Health {
    ok: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct HealthQuery {
    /// Also check the database.
    #[serde(default)]
    #[param(value_type = bool)]
    check_db: Flag,
}

/// Check that the server is ready
#[utoipa::path(get, path = "/ok", tag = "System", params(HealthQuery), responses((status = OK, body = Health)))]
async fn ok(State(app): State<App>, Query(query): Query<HealthQuery>) -> Result<Json<Health>> {
    if query.check_db.0 {
        app.ping().await?;
    }
    Ok(Json(Health { ok: true }))
}

async fn root(app: State<App>, query: Query<HealthQuery>, headers: HeaderMap) -> impl IntoResponse {
    let response = match console::redirect_browser(&headers) {
        Some(redirect) => redirect.into_response(),
        None => ok(app, query).await.into_response(),
    };
    ([(VARY, "accept")], response)
}

/// Get the server's version and features
#[utoipa::path(get, path = "/info", tag = "System", responses((status = OK, body = Object)))]
async fn get_info() -> Json<Value> {
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        // The SDKs use a newer feature only if it has a flag here.
        "flags": {"assistants": true, "crons": true, "langsmith": false},
        "host": {"kind": "self-hosted"},
    }))
}
