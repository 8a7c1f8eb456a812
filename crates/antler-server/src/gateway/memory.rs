//! The default agent's memory, and its settings.

use antler_agent::Memory;
use antler_gateway::{Gateway, MemorySettings, MemoryStatus};
use axum::routing::{get, post};
use axum::{Json, Router};

use crate::App;
use crate::auth::Scoped;
use crate::error::Result;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/api/memory", get(get_memory))
        // Every read is from the file, so there is nothing more to reload.
        .route("/api/memory/reload", post(get_memory))
        .route("/api/memory/config", get(get_config))
        .route("/api/memory/status", get(get_status))
}

async fn get_memory(Scoped(gateway): Scoped<Gateway>) -> Result<Json<Memory>> {
    Ok(Json(gateway.memory().await?))
}

async fn get_config(Scoped(gateway): Scoped<Gateway>) -> Json<MemorySettings> {
    Json(gateway.memory_settings())
}

async fn get_status(Scoped(gateway): Scoped<Gateway>) -> Result<Json<MemoryStatus>> {
    Ok(Json(gateway.memory_status().await?))
}
