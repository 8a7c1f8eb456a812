//! `USER.md`: the description of the user that is added to every agent's prompt.

use antler_agent::Profile;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use super::errors::io_status;
use crate::App;
use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::Body;

pub(super) fn routes() -> Router<App> {
    Router::new().route("/api/user-profile", get(get_profile).put(put_profile))
}

#[derive(Serialize, Deserialize)]
struct UserProfile {
    content: Option<String>,
}

async fn get_profile(caller: Caller) -> Result<Json<UserProfile>> {
    let text = Profile::User.read(&caller.config()).await.map_err(ApiError::internal)?;
    Ok(Json(UserProfile {
        content: Some(text).filter(|text| !text.is_empty()),
    }))
}

async fn put_profile(caller: Caller, Body(profile): Body<UserProfile>) -> Result<Json<UserProfile>> {
    let text = profile.content.unwrap_or_default();
    Profile::User
        .write(&caller.config(), text)
        .await
        .map_err(|error| ApiError::new(io_status(&error), format!("The profile could not be saved: {error}")))?;
    get_profile(caller).await
}
