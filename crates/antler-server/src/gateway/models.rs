//! The configured models, without their API keys and URLs.

use antler_gateway::{Gateway, ModelInfo, ModelList};
use axum::routing::get;
use axum::{Json, Router};

use crate::App;
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::Path;

pub(super) fn routes() -> Router<App> {
    // A name such as `qwen/qwen3` has slashes.
    Router::new()
        .route("/api/models", get(list_models))
        .route("/api/models/{*name}", get(get_model))
}

async fn list_models(Scoped(gateway): Scoped<Gateway>) -> Json<ModelList> {
    Json(gateway.models())
}

async fn get_model(Scoped(gateway): Scoped<Gateway>, Path(name): Path<String>) -> Result<Json<ModelInfo>> {
    gateway
        .model(&name)
        .map(Json)
        .ok_or_else(|| ApiError::not_found(format!("There is no model named `{name}`")))
}
