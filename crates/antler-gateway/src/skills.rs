//! Listing, enabling and installing skills.

use std::fs::File;

use antler_agent::{Services, ShellInventory, Skill};
use antler_config::{AppConfig, ExtensionsConfig};
use serde::Serialize;

use crate::error::Result;
use crate::{Gateway, GatewayError};

#[derive(Serialize)]
pub struct SkillList {
    pub skills: Vec<SkillInfo>,
}

#[derive(Serialize)]
pub struct SkillInfo {
    pub name: String,
    pub description: String,
    pub license: Option<String>,
    pub category: &'static str,
    pub enabled: bool,
    /// Why the skill cannot be loaded, if it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What the skill needs that the shell lacks, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmet_needs: Option<String>,
}

#[derive(Serialize)]
pub struct InstalledSkill {
    /// Always true. DeerFlow's clients check it.
    success: bool,
    pub skill_name: String,
    pub message: String,
}

impl Gateway {
    pub async fn skills(&self) -> Result<SkillList> {
        let config = self.config.clone();
        self.blocking(move |services| {
            let extensions = services.extensions().current();
            let shell = ShellInventory::read(services, &config);
            let skills = services
                .skills()
                .discover()
                .iter()
                .map(|skill| SkillInfo::new(skill, &extensions, shell.as_ref()))
                .collect();
            Ok(SkillList { skills })
        })
        .await
    }

    pub async fn skill(&self, name: &str) -> Result<SkillInfo> {
        let name = name.to_owned();
        let config = self.config.clone();
        self.blocking(move |services| find(services, &config, &name)).await
    }

    pub async fn set_skill_enabled(&self, name: &str, enabled: bool) -> Result<SkillInfo> {
        let name = name.to_owned();
        let config = self.config.clone();
        self.blocking(move |services| {
            find(services, &config, &name)?;
            services.extensions().enable_skill(&name, enabled)?;
            find(services, &config, &name)
        })
        .await
    }

    /// Unpacks `archive`, which was opened from `path`, into the custom skills folder.
    pub async fn install_skill(&self, path: &str, archive: File) -> Result<InstalledSkill> {
        if !path.ends_with(".skill") {
            return Err(GatewayError::NotSkillArchive(path.to_owned()));
        }
        let skill_name = self
            .blocking(|services| Ok(services.skills().install(archive)?))
            .await?;
        Ok(InstalledSkill {
            success: true,
            message: format!("The skill {skill_name} is installed"),
            skill_name,
        })
    }
}

/// Of several skills with this name, prefers one that loads.
fn find(services: &Services, config: &AppConfig, name: &str) -> Result<SkillInfo> {
    let candidates = services
        .skills()
        .discover()
        .into_iter()
        .filter(|skill| skill.name() == name);
    match candidates.min_by_key(|skill| skill.header().is_err()) {
        Some(skill) => Ok(SkillInfo::new(
            &skill,
            &services.extensions().current(),
            ShellInventory::read(services, config).as_ref(),
        )),
        None => Err(GatewayError::UnknownSkill(name.to_owned())),
    }
}

impl SkillInfo {
    fn new(skill: &Skill, extensions: &ExtensionsConfig, shell: Option<&ShellInventory>) -> Self {
        let header = skill.header();
        let unmet_needs = header.ok().and_then(|header| header.needs.unmet(shell));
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
            enabled: header.is_ok() && extensions.skill_is_enabled(skill.name()),
            error: header.err().map(ToString::to_string),
            unmet_needs,
        }
    }
}
