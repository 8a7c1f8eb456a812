//! Custom agents.

use antler_agent::{AgentChanges, AgentError, AgentName, Agents, CustomAgent};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::errors::io_status;
use crate::App;
use crate::auth::{Caller, Scoped};
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path, Query, RawBody, parse_object};

/// An agent with this name could not be fetched or deleted, because `/api/agents/check` is another route.
const RESERVED_NAME: &str = "check";

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/api/agents", get(list_agents).post(create_agent))
        .route("/api/agents/check", get(check_name))
        .route(
            "/api/agents/{name}",
            get(get_agent).put(update_agent).delete(delete_agent),
        )
}

#[derive(Serialize)]
struct Agent {
    name: AgentName,
    description: String,
    model: Option<String>,
    tool_groups: Option<Vec<String>>,
    skills: Option<Vec<String>>,
    /// Null when agents are listed.
    soul: Option<String>,
}

#[derive(Deserialize)]
struct NameField {
    name: AgentName,
}

async fn list_agents(Scoped(agents): Scoped<Agents>) -> Result<Json<Value>> {
    let listed = agents.list().await?.into_iter().map(|agent| Agent {
        soul: None,
        ..agent.into()
    });
    Ok(Json(json!({"agents": listed.collect::<Vec<_>>()})))
}

async fn check_name(
    Scoped(agents): Scoped<Agents>,
    Query(NameField { name }): Query<NameField>,
) -> Result<Json<Value>> {
    let is_taken = name.as_str() == RESERVED_NAME || agents.exists(name.clone()).await?;
    Ok(Json(json!({"available": !is_taken, "name": name})))
}

async fn create_agent(Scoped(agents): Scoped<Agents>, RawBody(body): RawBody) -> Result<(StatusCode, Json<Agent>)> {
    let NameField { name } = parse_object(body.clone())?;
    let fields = parse_object(body)?;
    if name.as_str() == RESERVED_NAME {
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            format!("The name `{name}` is reserved"),
        ));
    }
    Ok((StatusCode::CREATED, Json(agents.create(name, fields).await?.into())))
}

async fn get_agent(Scoped(agents): Scoped<Agents>, Path(name): Path<AgentName>) -> Result<Json<Agent>> {
    Ok(Json(agents.get(name).await?.into()))
}

async fn update_agent(
    Scoped(agents): Scoped<Agents>,
    Path(name): Path<AgentName>,
    Body(changes): Body<AgentChanges>,
) -> Result<Json<Agent>> {
    Ok(Json(agents.update(name, changes).await?.into()))
}

async fn delete_agent(Scoped(agents): Scoped<Agents>, Path(name): Path<AgentName>) -> Result<StatusCode> {
    agents.delete(name).await?;
    Ok(StatusCode::NO_CONTENT)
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
