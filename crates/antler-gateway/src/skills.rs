//! Listing, enabling, installing, editing and deleting skills: those that all users share, and a user's own.

use std::fs::File;

use antler_agent::{IfInstalled, PersonalSkills, Services, ShellInventory, Skill};
use antler_config::AppConfig;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::{Gateway, GatewayError};

#[derive(Serialize, ToSchema)]
pub struct SkillList {
    pub skills: Vec<SkillInfo>,
}

#[derive(Serialize, ToSchema)]
pub struct SkillInfo {
    pub name: String,
    pub description: String,
    pub license: Option<String>,
    pub category: &'static str,
    pub enabled: bool,
    /// Present, and true, for a skill that only this user has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub personal: bool,
    /// Why the skill cannot be loaded, if it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The skill's requirements that the shell does not meet, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmet_needs: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct InstalledSkill {
    /// Always true. DeerFlow's clients check it.
    success: bool,
    pub skill_name: String,
    pub message: String,
}

/// A custom skill with the text of its `SKILL.md`.
#[derive(Serialize, ToSchema)]
pub struct SkillSource {
    #[serde(flatten)]
    pub info: SkillInfo,
    pub content: String,
}

/// Whom a skill is installed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkillScope {
    Shared,
    Personal,
}

impl Gateway {
    pub async fn skills(&self) -> Result<SkillList> {
        let config = self.config.clone();
        self.blocking(move |services| {
            let shell = ShellInventory::read(services, &config);
            let skills = discover(services, &config);
            let skills = skills
                .iter()
                .map(|skill| SkillInfo::new(skill, shell.as_ref()))
                .collect();
            Ok(SkillList { skills })
        })
        .await
    }

    pub async fn skill(&self, name: &str) -> Result<SkillInfo> {
        self.skill_info(self.find_skill(name).await?).await
    }

    async fn skill_info(&self, skill: Skill) -> Result<SkillInfo> {
        let config = self.config.clone();
        self.blocking(move |services| Ok(SkillInfo::new(&skill, ShellInventory::read(services, &config).as_ref())))
            .await
    }

    /// Finds the owner's skill with this name. If several have the name, one that loads without error is preferred.
    ///
    /// The methods that change a skill take the returned `Skill` rather than a name, so that the caller's check of
    /// [`is_personal`](Skill::is_personal) applies to the same skill that is changed.
    pub async fn find_skill(&self, name: &str) -> Result<Skill> {
        let config = self.config.clone();
        let skills = self.blocking(move |services| Ok(discover(services, &config))).await?;
        let candidates = skills.into_iter().filter(|skill| skill.name() == name);
        candidates
            .min_by_key(|skill| skill.header().is_err())
            .ok_or_else(|| GatewayError::UnknownSkill(name.to_owned()))
    }

    pub async fn set_skill_enabled(&self, skill: Skill, enabled: bool) -> Result<SkillInfo> {
        let personal = PersonalSkills::of(&self.config);
        let name = skill.name().to_owned();
        self.blocking(move |services| {
            match personal {
                Some(personal) if skill.is_personal => personal.set_enabled(skill.name(), enabled)?,
                _ => drop(services.extensions().enable_skill(skill.name(), enabled)?),
            }
            Ok(())
        })
        .await?;
        self.skill(&name).await
    }

    /// Installs `archive`, which was opened from `path`, as a custom skill.
    pub async fn install_skill(
        &self,
        path: &str,
        archive: File,
        scope: SkillScope,
        if_installed: IfInstalled,
    ) -> Result<InstalledSkill> {
        if !path.ends_with(".skill") {
            return Err(GatewayError::NotSkillArchive(path.to_owned()));
        }
        let no_personal_folder =
            || GatewayError::Invalid("personal: only a user with a private folder has personal skills".into());
        let personal = match scope {
            SkillScope::Shared => None,
            SkillScope::Personal => Some(PersonalSkills::of(&self.config).ok_or_else(no_personal_folder)?),
        };
        if personal.is_some() {
            self.check_disk_quota(0).await?;
        }
        let skill_name = self
            .blocking(move |services| Ok(services.skills().install(archive, personal.as_ref(), if_installed)?))
            .await?;
        Ok(InstalledSkill {
            success: true,
            message: format!("The skill {skill_name} is installed"),
            skill_name,
        })
    }

    pub async fn skill_source(&self, skill: Skill) -> Result<SkillSource> {
        let info = self.skill_info(skill.clone()).await?;
        let content = self.blocking(move |_| Ok(skill.text()?)).await?;
        Ok(SkillSource { info, content })
    }

    /// Replaces a custom skill's `SKILL.md`, and keeps its other files.
    pub async fn edit_skill(&self, skill: Skill, content: String) -> Result<SkillSource> {
        let name = skill.name().to_owned();
        if skill.is_personal {
            self.check_disk_quota(content.len()).await?;
        }
        self.blocking(move |_| Ok(skill.set_text(&content)?)).await?;
        self.skill_source(self.find_skill(&name).await?).await
    }

    pub async fn delete_skill(&self, skill: Skill) -> Result<()> {
        self.blocking(move |_| Ok(skill.delete()?)).await
    }
}

fn discover(services: &Services, config: &AppConfig) -> Vec<Skill> {
    services.skills().discover(config, &services.extensions().current())
}

impl SkillInfo {
    fn new(skill: &Skill, shell: Option<&ShellInventory>) -> Self {
        let header = skill.header();
        let unmet_needs = skill.unmet_needs(shell);
        // DeerFlow's frontends read neither `error` nor `unmet_needs`, so the description repeats them.
        let description = match (header, &unmet_needs) {
            (Err(error), _) => format!("Broken: {error}"),
            (Ok(header), Some(unmet)) => format!("{} {unmet}", header.description),
            (Ok(header), None) => header.description.clone(),
        };
        Self {
            name: skill.name().to_owned(),
            description,
            license: header.ok().and_then(|header| header.license.clone()),
            category: skill.category.as_str(),
            enabled: header.is_ok() && skill.is_enabled,
            personal: skill.is_personal,
            error: header.err().map(ToString::to_string),
            unmet_needs,
        }
    }
}
