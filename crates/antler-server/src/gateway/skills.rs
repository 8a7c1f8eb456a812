//! Listing, enabling and installing skills.

use antler_gateway::{Gateway, InstalledSkill, SkillInfo, SkillList};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;

use crate::App;
use crate::auth::{Admin, Scoped};
use crate::error::Result;
use crate::extract::{Body, Path};

pub(super) fn routes() -> Router<App> {
    // A skill may be named `install`.
    let named_install = get(async |gateway| get_skill(gateway, Path("install".to_owned())).await)
        .put(async |gateway, body| update_skill(gateway, Path("install".to_owned()), body).await);
    Router::new()
        .route("/api/skills", get(list_skills))
        .route("/api/skills/install", named_install.post(install_skill))
        .route("/api/skills/{name}", get(get_skill).put(update_skill))
}

#[derive(Deserialize)]
struct SkillUpdate {
    enabled: bool,
}

#[derive(Deserialize)]
struct InstallRequest {
    thread_id: String,
    path: String,
}

async fn list_skills(Scoped(gateway): Scoped<Gateway>) -> Result<Json<SkillList>> {
    Ok(Json(gateway.skills().await?))
}

async fn get_skill(Scoped(gateway): Scoped<Gateway>, Path(name): Path<String>) -> Result<Json<SkillInfo>> {
    Ok(Json(gateway.skill(&name).await?))
}

async fn update_skill(
    Admin(gateway): Admin,
    Path(name): Path<String>,
    Body(update): Body<SkillUpdate>,
) -> Result<Json<SkillInfo>> {
    Ok(Json(gateway.set_skill_enabled(&name, update.enabled).await?))
}

async fn install_skill(Admin(gateway): Admin, Body(request): Body<InstallRequest>) -> Result<Json<InstalledSkill>> {
    // Frontends may send the path as it appears in an artifact's URL, without the leading slash.
    let path = format!("/{}", request.path.trim_start_matches('/'));
    let archive = gateway.thread_folder(&request.thread_id)?.files().open(&path).await?;
    Ok(Json(gateway.install_skill(&path, archive.file).await?))
}
