//! Extractors that give a handler access to the data of the request's owner, and to no one else's.

use std::sync::Arc;

use antler_agent::Services;
use antler_config::AppConfig;
use antler_gateway::Gateway;
use antler_protocol::{Owner, Requester};
use antler_runtime::{Quotas, Runtime};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::Identity;
use crate::App;
use crate::error::{ApiError, Result};

pub(crate) struct Caller {
    runtime: Runtime,
    services: Services,
}

impl Caller {
    pub(crate) fn new(runtime: Runtime, services: Services) -> Self {
        Self { runtime, services }
    }

    /// The configuration, with its paths set to the caller's own agents, profile and memory.
    pub(crate) fn config(&self) -> Arc<AppConfig> {
        self.runtime.config()
    }

    pub(crate) fn quotas(&self) -> Quotas {
        self.runtime.quotas()
    }
}

impl FromRequestParts<App> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let owner = parts
            .extensions
            .get::<Owner>()
            .ok_or_else(|| ApiError::internal("a public route has no caller"))?;
        let mut caller = app.for_owner(owner.clone());
        if let Some(requester) = parts.extensions.get::<Arc<Requester>>() {
            caller.runtime = caller.runtime.for_requester(requester.clone());
        }
        Ok(caller)
    }
}

/// Extracts a service that is scoped to the caller, such as the runtime.
pub(crate) struct Scoped<T>(pub(crate) T);

impl<T: From<Caller>> FromRequestParts<App> for Scoped<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Ok(Self(Caller::from_request_parts(parts, app).await?.into()))
    }
}

impl From<Caller> for Runtime {
    fn from(caller: Caller) -> Self {
        caller.runtime
    }
}

impl From<Caller> for Gateway {
    fn from(caller: Caller) -> Self {
        Self::new(caller.runtime, &caller.services)
    }
}

/// The gateway of a caller who may change settings that all users share.
pub(crate) struct Admin(pub(crate) Gateway);

impl FromRequestParts<App> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let identity = Identity::from_request_parts(parts, app).await?;
        identity.require_admin("change MCP servers and skills")?;
        Ok(Self(caller.into()))
    }
}
