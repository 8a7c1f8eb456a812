//! Assistants and their versions.

use antler_protocol::{
    Assistant, AssistantFilter, AssistantId, AssistantPatch, AssistantSort, Config, IfExists, JsonObject, Limit, Page,
    SortOrder,
};
use antler_runtime::{AssistantQuery, Runtime};
use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Body, Flag, Path, Query};
use crate::reply::{Selection, page_response};

const FIELDS: [&str; 10] = [
    "assistant_id",
    "graph_id",
    "name",
    "description",
    "config",
    "context",
    "metadata",
    "version",
    "created_at",
    "updated_at",
];

pub(super) fn routes() -> Routes {
    routes![
        create_assistant,
        get_assistant,
        update_assistant,
        delete_assistant,
        search_assistants,
        count_assistants,
        list_versions,
        use_version
    ]
}

#[derive(Deserialize, ToSchema)]
struct AssistantCreate {
    graph_id: String,
    assistant_id: Option<AssistantId>,
    #[serde(default)]
    if_exists: IfExists,
    name: Option<String>,
    description: Option<String>,
    config: Option<Config>,
    /// The agent's options. This and `config.configurable` are kept equal, so either may be given.
    #[schema(value_type = Option<Object>)]
    context: Option<JsonObject>,
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: JsonObject,
}

/// Create an assistant
#[utoipa::path(post, path = "/assistants", tag = "Assistants", request_body = AssistantCreate, responses((status = OK, body = Assistant)))]
async fn create_assistant(
    Scoped(runtime): Scoped<Runtime>,
    Body(request): Body<AssistantCreate>,
) -> Result<Json<Assistant>> {
    let AssistantCreate {
        graph_id,
        assistant_id,
        if_exists,
        name,
        description,
        config,
        context,
        metadata,
    } = request;
    let fields = AssistantPatch {
        graph_id: Some(graph_id),
        name,
        description,
        config,
        context,
        metadata,
    };
    Ok(Json(
        runtime.assistants().create(assistant_id, fields, if_exists).await?,
    ))
}

/// Get an assistant
#[utoipa::path(get, path = "/assistants/{assistant_id}", tag = "Assistants", responses((status = OK, body = Assistant)))]
async fn get_assistant(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant_id): Path<AssistantId>,
) -> Result<Json<Assistant>> {
    Ok(Json(runtime.assistants().get(assistant_id).await?))
}

/// Update an assistant, which creates a new version
#[utoipa::path(
    patch, path = "/assistants/{assistant_id}", tag = "Assistants", request_body = AssistantPatch,
    responses((status = OK, body = Assistant)),
)]
async fn update_assistant(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant_id): Path<AssistantId>,
    Body(patch): Body<AssistantPatch>,
) -> Result<Json<Assistant>> {
    Ok(Json(runtime.assistants().update(assistant_id, patch).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeleteQuery {
    /// Also deletes the threads whose metadata names the assistant.
    #[serde(default)]
    #[param(value_type = Option<bool>)]
    delete_threads: Flag,
}

/// Delete an assistant with its versions and crons
#[utoipa::path(delete, path = "/assistants/{assistant_id}", tag = "Assistants", params(DeleteQuery), responses((status = NO_CONTENT)))]
async fn delete_assistant(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant_id): Path<AssistantId>,
    Query(query): Query<DeleteQuery>,
) -> Result<StatusCode> {
    runtime
        .assistants()
        .delete(assistant_id, query.delete_threads.0)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
struct AssistantSearch {
    graph_id: Option<String>,
    /// A case-insensitive substring of the name.
    name: Option<String>,
    /// Matches objects whose metadata contains these keys and values.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: JsonObject,
    #[serde(default)]
    limit: Limit,
    #[serde(default)]
    offset: u32,
    #[serde(default)]
    sort_by: AssistantSort,
    #[serde(default)]
    sort_order: SortOrder,
    /// Return only these fields.
    #[serde(default)]
    select: Vec<String>,
}

/// Search assistants
#[utoipa::path(
    post, path = "/assistants/search", tag = "Assistants", request_body = AssistantSearch,
    responses((status = OK, body = Vec<Object>, description = "Assistants, or their selected fields")),
)]
async fn search_assistants(Scoped(runtime): Scoped<Runtime>, Body(search): Body<AssistantSearch>) -> Result<Response> {
    let selection = Selection::new(search.select, &FIELDS)?;
    let query = AssistantQuery {
        filter: AssistantFilter {
            graph_id: search.graph_id,
            name: search.name,
            metadata: search.metadata,
        },
        sort: search.sort_by,
        order: search.sort_order,
        page: Page {
            limit: search.limit,
            offset: search.offset,
        },
    };
    Ok(page_response(
        runtime.assistants().search(&query).await?,
        query.page,
        move |assistant| selection.apply(&assistant),
    ))
}

/// Count assistants
#[utoipa::path(
    post, path = "/assistants/count", tag = "Assistants", request_body = AssistantFilter,
    responses((status = OK, body = u64, content_type = "application/json")),
)]
async fn count_assistants(Scoped(runtime): Scoped<Runtime>, Body(filter): Body<AssistantFilter>) -> Result<Json<u64>> {
    Ok(Json(runtime.assistants().count(&filter).await?))
}

#[derive(Deserialize, ToSchema)]
struct VersionSearch {
    /// Matches objects whose metadata contains these keys and values.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: JsonObject,
    #[serde(default)]
    limit: Limit,
    #[serde(default)]
    offset: u32,
}

/// List an assistant's versions, newest first
#[utoipa::path(
    post, path = "/assistants/{assistant_id}/versions", tag = "Assistants", request_body = VersionSearch,
    responses((status = OK, body = Vec<Assistant>)),
)]
async fn list_versions(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant_id): Path<AssistantId>,
    Body(search): Body<VersionSearch>,
) -> Result<Response> {
    let page = Page {
        limit: search.limit,
        offset: search.offset,
    };
    Ok(page_response(
        runtime
            .assistants()
            .versions(assistant_id, &search.metadata, page)
            .await?,
        page,
        |version| version,
    ))
}

#[derive(Deserialize, ToSchema)]
struct VersionChoice {
    version: u32,
}

/// Set an assistant's active version
#[utoipa::path(
    post, path = "/assistants/{assistant_id}/latest", tag = "Assistants", request_body = VersionChoice,
    responses((status = OK, body = Assistant)),
)]
async fn use_version(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant_id): Path<AssistantId>,
    Body(choice): Body<VersionChoice>,
) -> Result<Json<Assistant>> {
    Ok(Json(
        runtime.assistants().use_version(assistant_id, choice.version).await?,
    ))
}
