//! Reading and editing an agent's memory. Each edit responds with the whole memory.

use antler_agent::{AgentName, FactFields, Memory, MemoryEdit};
use antler_gateway::{Gateway, MemorySettings, MemoryStatus};
use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::header::CACHE_CONTROL;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::App;
use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, Query, RawBody, parse_object};

pub(super) fn routes() -> Routes {
    routes![
        get_memory,
        reload_memory,
        export_memory,
        import_memory,
        clear_memory,
        add_fact,
        update_fact,
        delete_fact,
        get_memory_config,
        get_memory_status
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MemoryQuery {
    /// The name of a custom agent. If it is omitted, the default agent's memory is used.
    #[param(value_type = Option<String>)]
    agent_name: Option<AgentName>,
}

/// Selects an agent's memory by the `agent_name` query parameter. Each user has a separate memory for each agent.
struct AgentMemory {
    gateway: Gateway,
    agent: Option<AgentName>,
}

impl FromRequestParts<App> for AgentMemory {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Scoped(gateway) = Scoped::from_request_parts(parts, app).await?;
        let Query(MemoryQuery { agent_name: agent }) = Query::from_request_parts(parts, app).await?;
        Ok(Self { gateway, agent })
    }
}

impl AgentMemory {
    async fn edit(self, edit: MemoryEdit) -> Result<MemoryReply> {
        Ok(MemoryReply(self.gateway.edit_memory(self.agent.as_ref(), edit).await?))
    }
}

/// A response with an agent's memory, which must not be compressed. The server of DeerFlow's August 2026 web app would
/// decompress it but keep its `Content-Encoding` header, and the browser would fail to read it.
struct MemoryReply(Memory);

impl IntoResponse for MemoryReply {
    fn into_response(self) -> Response {
        ([(CACHE_CONTROL, "no-transform")], Json(self.0)).into_response()
    }
}

/// Get the memory
#[utoipa::path(get, path = "/api/memory", tag = "Memory", params(MemoryQuery), responses((status = OK, body = Object)))]
async fn get_memory(memory: AgentMemory) -> Result<MemoryReply> {
    Ok(MemoryReply(memory.gateway.memory(memory.agent.as_ref()).await?))
}

/// Get the memory, which is always read from its file
#[utoipa::path(
    post, path = "/api/memory/reload", tag = "Memory", params(MemoryQuery),
    responses((status = OK, body = Object)),
)]
async fn reload_memory(memory: AgentMemory) -> Result<MemoryReply> {
    // The memory is not cached, so reloading it is the same as reading it.
    get_memory(memory).await
}

/// Get the memory, to import it elsewhere
#[utoipa::path(
    get, path = "/api/memory/export", tag = "Memory", params(MemoryQuery),
    responses((status = OK, body = Object)),
)]
async fn export_memory(memory: AgentMemory) -> Result<MemoryReply> {
    get_memory(memory).await
}

/// Replace the memory with an exported one
#[utoipa::path(
    post, path = "/api/memory/import", tag = "Memory", params(MemoryQuery), request_body = Object,
    responses((status = OK, body = Object)),
)]
async fn import_memory(memory: AgentMemory, RawBody(document): RawBody) -> Result<MemoryReply> {
    // Every field of a memory is optional, so without this check any JSON file would erase the memory.
    if !document["facts"].is_array() {
        return Err(ApiError::invalid(
            "facts: expected a list of facts, as in a memory export",
        ));
    }
    memory.edit(MemoryEdit::Replace(parse_object(document)?)).await
}

/// Empty the memory
#[utoipa::path(
    delete, path = "/api/memory", tag = "Memory", params(MemoryQuery),
    responses((status = OK, body = Object)),
)]
async fn clear_memory(memory: AgentMemory) -> Result<MemoryReply> {
    memory.edit(MemoryEdit::Replace(Box::default())).await
}

/// Add a fact, from `content` and optionally `category` and `confidence`
#[utoipa::path(
    post, path = "/api/memory/facts", tag = "Memory", params(MemoryQuery), request_body = Object,
    responses((status = OK, body = Object)),
)]
async fn add_fact(memory: AgentMemory, Body(fields): Body<FactFields>) -> Result<MemoryReply> {
    memory.edit(MemoryEdit::AddFact(fields)).await
}

/// Change a fact's `content`, `category` or `confidence`
#[utoipa::path(
    patch, path = "/api/memory/facts/{fact_id}", tag = "Memory", params(MemoryQuery, ("fact_id" = String, Path, description = "The fact's `id`")), request_body = Object,
    responses((status = OK, body = Object)),
)]
async fn update_fact(
    memory: AgentMemory,
    Path(id): Path<String>,
    Body(fields): Body<FactFields>,
) -> Result<MemoryReply> {
    memory.edit(MemoryEdit::UpdateFact { id, fields }).await
}

/// Delete a fact
#[utoipa::path(
    delete, path = "/api/memory/facts/{fact_id}", tag = "Memory", params(MemoryQuery, ("fact_id" = String, Path, description = "The fact's `id`")),
    responses((status = OK, body = Object)),
)]
async fn delete_fact(memory: AgentMemory, Path(id): Path<String>) -> Result<MemoryReply> {
    memory.edit(MemoryEdit::DeleteFact { id }).await
}

/// Get the `memory` section of the configuration
#[utoipa::path(get, path = "/api/memory/config", tag = "Memory", responses((status = OK, body = MemorySettings)))]
async fn get_memory_config(Scoped(gateway): Scoped<Gateway>) -> Json<MemorySettings> {
    Json(gateway.memory_settings())
}

/// Get the default agent's memory, with its settings and its last error
#[utoipa::path(get, path = "/api/memory/status", tag = "Memory", responses((status = OK, body = MemoryStatus)))]
async fn get_memory_status(Scoped(gateway): Scoped<Gateway>) -> Result<Json<MemoryStatus>> {
    Ok(Json(gateway.memory_status().await?))
}
