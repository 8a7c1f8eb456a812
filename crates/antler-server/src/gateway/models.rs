//! The configured models, without their API keys and URLs.

use antler_gateway::{Gateway, ModelInfo, ModelList};
use axum::Json;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::Path;

pub(super) fn routes() -> Routes {
    routes![list_models, get_model]
}

/// List the models
#[utoipa::path(get, path = "/api/models", tag = "Models", responses((status = OK, body = ModelList)))]
async fn list_models(Scoped(gateway): Scoped<Gateway>) -> Json<ModelList> {
    Json(gateway.models())
}

/// Get a model, whose name may have slashes
#[utoipa::path(get, path = "/api/models/{*name}", tag = "Models", responses((status = OK, body = ModelInfo)))]
async fn get_model(Scoped(gateway): Scoped<Gateway>, Path(name): Path<String>) -> Result<Json<ModelInfo>> {
    gateway
        .model(&name)
        .map(Json)
        .ok_or_else(|| ApiError::not_found(format!("There is no model named `{name}`")))
}
