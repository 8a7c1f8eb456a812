//! Listing, enabling, installing, editing and deleting skills. Users can change their personal skills, and admins can
//! also change the shared ones.

use antler_agent::{IfInstalled, Skill};
use antler_gateway::{Gateway, InstalledSkill, SkillInfo, SkillList, SkillScope, SkillSource};
use axum::Json;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::{Admin, Scoped};
use crate::error::Result;
use crate::extract::{Body, Path};

pub(super) fn routes() -> Routes {
    // A skill may be named `install`. The route `/api/skills/install` takes precedence over `/api/skills/{name}`, so it
    // also needs that route's `GET` and `PUT` handlers.
    let skill_named_install = get(async |gateway| get_skill(gateway, Path("install".to_owned())).await)
        .put(async |gateway, admin, body| switch_skill(gateway, admin, Path("install".to_owned()), body).await);
    routes![
        list_skills,
        get_skill,
        switch_skill,
        install_skill,
        get_skill_source,
        edit_skill,
        delete_skill
    ]
    .undocumented("/api/skills/install", skill_named_install)
}

#[derive(Deserialize, ToSchema)]
struct SkillSwitch {
    enabled: bool,
}

#[derive(Deserialize, ToSchema)]
struct SkillInstall {
    thread_id: String,
    /// A `.skill` file of that thread.
    path: String,
    /// Whether only the caller gets the skill. By default an admin installs for everyone.
    personal: Option<bool>,
    /// Whether to replace a custom skill of the same name.
    #[serde(default)]
    replace: bool,
}

#[derive(Deserialize, ToSchema)]
struct SkillEdit {
    /// The new `SKILL.md`.
    content: String,
}

/// List the skills
#[utoipa::path(get, path = "/api/skills", tag = "Skills", responses((status = OK, body = SkillList)))]
async fn list_skills(Scoped(gateway): Scoped<Gateway>) -> Result<Json<SkillList>> {
    Ok(Json(gateway.skills().await?))
}

/// Get a skill
#[utoipa::path(get, path = "/api/skills/{name}", tag = "Skills", responses((status = OK, body = SkillInfo)))]
async fn get_skill(Scoped(gateway): Scoped<Gateway>, Path(name): Path<String>) -> Result<Json<SkillInfo>> {
    Ok(Json(gateway.skill(&name).await?))
}

/// Switch a skill on or off
#[utoipa::path(
    put, path = "/api/skills/{name}", tag = "Skills", request_body = SkillSwitch,
    responses((status = OK, body = SkillInfo)),
)]
async fn switch_skill(
    Scoped(gateway): Scoped<Gateway>,
    admin: Result<Admin>,
    Path(name): Path<String>,
    Body(switch): Body<SkillSwitch>,
) -> Result<Json<SkillInfo>> {
    let skill = changeable_skill(&gateway, admin, &name).await?;
    Ok(Json(gateway.set_skill_enabled(skill, switch.enabled).await?))
}

/// Install or update a skill
#[utoipa::path(
    post, path = "/api/skills/install", tag = "Skills", request_body = SkillInstall,
    responses((status = OK, body = InstalledSkill)),
)]
async fn install_skill(
    Scoped(gateway): Scoped<Gateway>,
    admin: Result<Admin>,
    Body(request): Body<SkillInstall>,
) -> Result<Json<InstalledSkill>> {
    let is_admin = admin.is_ok();
    let scope = if request.personal.unwrap_or(!is_admin) {
        SkillScope::Personal
    } else {
        // Only an admin may install a shared skill.
        admin?;
        SkillScope::Shared
    };
    let if_installed = if request.replace {
        IfInstalled::Replace
    } else {
        IfInstalled::Refuse
    };
    // Frontends may send the path as it appears in an artifact's URL, without the leading slash.
    let path = format!("/{}", request.path.trim_start_matches('/'));
    let archive = gateway.thread_folder(&request.thread_id)?.files().open(&path).await?;
    Ok(Json(
        gateway.install_skill(&path, archive.file, scope, if_installed).await?,
    ))
}

/// Get a custom skill with its `SKILL.md`
#[utoipa::path(get, path = "/api/skills/custom/{name}", tag = "Skills", responses((status = OK, body = SkillSource)))]
async fn get_skill_source(Scoped(gateway): Scoped<Gateway>, Path(name): Path<String>) -> Result<Json<SkillSource>> {
    Ok(Json(gateway.skill_source(gateway.find_skill(&name).await?).await?))
}

/// Replace a custom skill's `SKILL.md`
#[utoipa::path(
    put, path = "/api/skills/custom/{name}", tag = "Skills", request_body = SkillEdit,
    responses((status = OK, body = SkillSource)),
)]
async fn edit_skill(
    Scoped(gateway): Scoped<Gateway>,
    admin: Result<Admin>,
    Path(name): Path<String>,
    Body(edit): Body<SkillEdit>,
) -> Result<Json<SkillSource>> {
    let skill = changeable_skill(&gateway, admin, &name).await?;
    Ok(Json(gateway.edit_skill(skill, edit.content).await?))
}

/// Delete a custom skill with its files
#[utoipa::path(delete, path = "/api/skills/custom/{name}", tag = "Skills", responses((status = OK, body = Object)))]
async fn delete_skill(
    Scoped(gateway): Scoped<Gateway>,
    admin: Result<Admin>,
    Path(name): Path<String>,
) -> Result<Json<Value>> {
    gateway
        .delete_skill(changeable_skill(&gateway, admin, &name).await?)
        .await?;
    Ok(Json(json!({"success": true})))
}

/// Finds a skill to change. Fails if the skill is shared and the caller is not an admin.
async fn changeable_skill(gateway: &Gateway, admin: Result<Admin>, name: &str) -> Result<Skill> {
    let skill = gateway.find_skill(name).await?;
    if !skill.is_personal {
        admin?;
    }
    Ok(skill)
}
