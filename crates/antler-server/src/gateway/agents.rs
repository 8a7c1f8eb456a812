//! Custom agents.

use antler_agent::{AgentChanges, AgentError, AgentName, Agents, CustomAgent};
use antler_protocol::JsonObject;
use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::errors::io_status;
use crate::api::routes::{Routes, routes};
use crate::auth::{Caller, Scoped};
use crate::error::{ApiError, Result};
use crate::extract::{Path, Query, RawBody, parse_object};

/// An agent with this name could not be fetched or deleted, because `/api/agents/check` is another route.
const RESERVED_NAME: &str = "check";

pub(super) fn routes() -> Routes {
    routes![
        list_agents,
        create_agent,
        check_name,
        get_agent,
        update_agent,
        delete_agent
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = CustomAgent)]
struct Agent {
    #[schema(value_type = String)]
    name: AgentName,
    description: String,
    model: Option<String>,
    tool_groups: Option<Vec<String>>,
    skills: Option<Vec<String>>,
    /// `temperature` and `max_tokens`.
    #[schema(value_type = Option<Object>)]
    model_settings: Option<JsonObject>,
    thinking_enabled: Option<bool>,
    reasoning_effort: Option<String>,
    /// Null when agents are listed.
    soul: Option<String>,
}

#[derive(Deserialize)]
struct NameField {
    name: AgentName,
}

/// List the custom agents
#[utoipa::path(get, path = "/api/agents", tag = "Custom agents", responses((status = OK, body = Object)))]
async fn list_agents(Scoped(agents): Scoped<Agents>) -> Result<Json<Value>> {
    let listed = agents.list().await?.into_iter().map(|agent| Agent {
        soul: None,
        ..agent.into()
    });
    Ok(Json(json!({"agents": listed.collect::<Vec<_>>()})))
}

/// Check whether a name is free
#[utoipa::path(
    get, path = "/api/agents/check", tag = "Custom agents", params(("name" = String, Query)),
    responses((status = OK, body = Object)),
)]
async fn check_name(
    Scoped(agents): Scoped<Agents>,
    Query(NameField { name }): Query<NameField>,
) -> Result<Json<Value>> {
    let is_taken = name.as_str() == RESERVED_NAME || agents.exists(name.clone()).await?;
    Ok(Json(json!({"available": !is_taken, "name": name})))
}

/// Create a custom agent
#[utoipa::path(
    post, path = "/api/agents", tag = "Custom agents", request_body = Object,
    responses((status = CREATED, body = Agent)),
)]
async fn create_agent(Scoped(agents): Scoped<Agents>, RawBody(body): RawBody) -> Result<(StatusCode, Json<Agent>)> {
    let NameField { name } = parse_object(body.clone())?;
    let fields = parse_changes(body)?;
    if name.as_str() == RESERVED_NAME {
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            format!("The name `{name}` is reserved"),
        ));
    }
    Ok((StatusCode::CREATED, Json(agents.create(name, fields).await?.into())))
}

/// Get a custom agent
#[utoipa::path(get, path = "/api/agents/{name}", tag = "Custom agents", responses((status = OK, body = Agent)))]
async fn get_agent(Scoped(agents): Scoped<Agents>, Path(name): Path<AgentName>) -> Result<Json<Agent>> {
    Ok(Json(agents.get(name).await?.into()))
}

/// Change some fields of a custom agent
#[utoipa::path(
    put, path = "/api/agents/{name}", tag = "Custom agents", request_body = Object,
    responses((status = OK, body = Agent)),
)]
async fn update_agent(
    Scoped(agents): Scoped<Agents>,
    Path(name): Path<AgentName>,
    RawBody(body): RawBody,
) -> Result<Json<Agent>> {
    Ok(Json(agents.update(name, parse_changes(body)?).await?.into()))
}

/// Delete a custom agent with its memory
#[utoipa::path(delete, path = "/api/agents/{name}", tag = "Custom agents", responses((status = NO_CONTENT)))]
async fn delete_agent(Scoped(agents): Scoped<Agents>, Path(name): Path<AgentName>) -> Result<StatusCode> {
    agents.delete(name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Parses the body twice, because null has two meanings: it resets a model-related field to its default, but leaves any
/// other field unchanged.
fn parse_changes(body: Value) -> Result<AgentChanges> {
    let changes = parse_object(body.clone())?;
    Ok(AgentChanges {
        model_changes: serde_path_to_error::deserialize(body).map_err(ApiError::invalid)?,
        ..changes
    })
}

impl From<Caller> for Agents {
    fn from(caller: Caller) -> Self {
        Self::new(&caller.config())
    }
}

impl From<CustomAgent> for Agent {
    fn from(CustomAgent { name, settings, soul }: CustomAgent) -> Self {
        Self {
            name,
            description: settings.description.unwrap_or_default(),
            model: settings.model,
            tool_groups: settings.tool_groups,
            skills: settings.skills,
            model_settings: settings.model_settings,
            thinking_enabled: settings.thinking_enabled,
            reasoning_effort: settings.reasoning_effort,
            soul: Some(soul),
        }
    }
}

impl From<AgentError> for ApiError {
    fn from(error: AgentError) -> Self {
        let status = match &error {
            AgentError::NotFound(_) => StatusCode::NOT_FOUND,
            AgentError::Exists(_) => StatusCode::CONFLICT,
            AgentError::Io(cause) => io_status(cause),
            AgentError::Invalid(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}
