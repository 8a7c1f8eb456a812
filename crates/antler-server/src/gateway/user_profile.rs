//! `USER.md`: the description of the user that is added to every agent's prompt.

use antler_agent::Profile;
use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::errors::io_status;
use crate::api::routes::{Routes, routes};
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::Body;

pub(super) fn routes() -> Routes {
    routes![get_profile, put_profile]
}

#[derive(Serialize, Deserialize, ToSchema)]
struct UserProfile {
    content: Option<String>,
}

/// Get what every agent is told about the user
#[utoipa::path(get, path = "/api/user-profile", tag = "Memory", responses((status = OK, body = UserProfile)))]
async fn get_profile(caller: Caller) -> Result<Json<UserProfile>> {
    let text = Profile::User.read(&caller.config()).await.map_err(ApiError::internal)?;
    Ok(Json(UserProfile {
        content: if text.is_empty() { None } else { Some(text) },
    }))
}

/// Set what every agent is told about the user
#[utoipa::path(
    put, path = "/api/user-profile", tag = "Memory", request_body = UserProfile,
    responses((status = OK, body = UserProfile)),
)]
async fn put_profile(caller: Caller, Body(profile): Body<UserProfile>) -> Result<Json<UserProfile>> {
    let text = profile.content.unwrap_or_default();
    Profile::User
        .write(&caller.config(), text)
        .await
        .map_err(|error| ApiError::new(io_status(&error), format!("The profile could not be saved: {error}")))?;
    get_profile(caller).await
}
