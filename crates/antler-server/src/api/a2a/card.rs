//! The agent card, from which an A2A client learns what an agent does and where to call it.

use std::convert::Infallible;

use antler_protocol::{Assistant, AssistantId, Limit};
use antler_runtime::Runtime;
use axum::Json;
use axum::extract::{FromRequestParts, NestedPath};
use axum::http::header::HOST;
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;

use crate::api::assistant_listing::{description_of, oldest_first};
use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Path, Query};
use crate::proxy_headers::is_forwarded_from_https;

pub(super) fn routes() -> Routes {
    routes![find_agent_card, get_agent_card]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CardQuery {
    /// Defaults to a built-in assistant.
    assistant_id: Option<AssistantId>,
}

/// Find an agent card
#[utoipa::path(get, path = "/.well-known/agent-card.json", tag = "A2A", params(CardQuery), responses((status = OK, body = Object)))]
async fn find_agent_card(
    Scoped(runtime): Scoped<Runtime>,
    Query(query): Query<CardQuery>,
    BaseUrl(base_url): BaseUrl,
) -> Result<Json<Value>> {
    let assistant = match query.assistant_id {
        Some(assistant_id) => Some(runtime.assistants().get(assistant_id).await?),
        None => runtime
            .assistants()
            .search(&oldest_first(Limit::ONE))
            .await?
            .into_iter()
            .next(),
    };
    let assistant = assistant.ok_or_else(|| ApiError::not_found("There is no assistant"))?;
    Ok(Json(card(&assistant, &base_url)))
}

/// Get an assistant's agent card
#[utoipa::path(get, path = "/a2a/{assistant_id}/.well-known/agent-card.json", tag = "A2A", responses((status = OK, body = Object)))]
async fn get_agent_card(
    Scoped(runtime): Scoped<Runtime>,
    Path(assistant_id): Path<AssistantId>,
    BaseUrl(base_url): BaseUrl,
) -> Result<Json<Value>> {
    Ok(Json(card(&runtime.assistants().get(assistant_id).await?, &base_url)))
}

/// The base URL at which this client reached the API.
struct BaseUrl(String);

impl<S: Sync> FromRequestParts<S> for BaseUrl {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let is_secure = is_forwarded_from_https(&parts.headers);
        let scheme = if is_secure { "https" } else { "http" };
        let host = parts
            .headers
            .get(HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or("localhost");
        let prefix = parts.extensions.get::<NestedPath>().map_or("", NestedPath::as_str);
        Ok(Self(format!("{scheme}://{host}{prefix}")))
    }
}

fn card(assistant: &Assistant, base_url: &str) -> Value {
    let Assistant {
        assistant_id,
        name,
        graph_id,
        version,
        ..
    } = assistant;
    let description = description_of(assistant);
    json!({
        "protocolVersion": "0.3.0",
        "name": name,
        "description": description,
        "url": format!("{base_url}/a2a/{assistant_id}"),
        "preferredTransport": "JSONRPC",
        "version": version.to_string(),
        "capabilities": {"streaming": true, "pushNotifications": false},
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": assistant_id, "name": name, "description": description, "tags": [graph_id]}],
    })
}
