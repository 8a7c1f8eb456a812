//! The settings that all threads share: models, skills, MCP servers and memory.

use std::path::Path;

use antler_agent::IfInstalled;
use antler_gateway::{GatewayError, McpConfig, SkillScope};
use antler_protocol::json;
use serde_json::{Map, Value};

use super::{files, to_json};
use crate::error::Result;
use crate::{Client, Error};

impl Client {
    /// Returns an object whose `models` key lists the configured models, without their API keys.
    pub async fn list_models(&self) -> Result<Value> {
        Ok(json::to_value(&self.gateway().await?.models()))
    }

    /// Returns the model with this name, if there is one.
    pub async fn get_model(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.gateway().await?.model(name).map(|model| json::to_value(&model)))
    }

    /// Returns an object whose `skills` key lists the skills that are on disk now.
    pub async fn list_skills(&self, enabled_only: bool) -> Result<Value> {
        let mut list = self.gateway().await?.skills().await.map_err(Error::from_gateway)?;
        if enabled_only {
            list.skills.retain(|skill| skill.enabled);
        }
        Ok(json::to_value(&list))
    }

    /// Returns the skill with this name, if there is one.
    pub async fn get_skill(&self, name: &str) -> Result<Option<Value>> {
        match self.gateway().await?.skill(name).await {
            Err(GatewayError::UnknownSkill(_)) => Ok(None),
            result => to_json(result).map(Some),
        }
    }

    /// Enables or disables a skill, in `extensions_config.json`.
    pub async fn update_skill(&self, name: &str, enabled: bool) -> Result<Value> {
        let gateway = self.gateway().await?;
        let skill = gateway.find_skill(name).await.map_err(Error::from_gateway)?;
        to_json(gateway.set_skill_enabled(skill, enabled).await)
    }

    /// Unpacks a local `.skill` archive into the custom skills folder.
    pub async fn install_skill(&self, path: impl AsRef<Path>) -> Result<Value> {
        let path = path.as_ref();
        let archive = files::open(path).await?.into_std().await;
        to_json(
            self.gateway()
                .await?
                .install_skill(
                    &path.to_string_lossy(),
                    archive,
                    SkillScope::Shared,
                    IfInstalled::Refuse,
                )
                .await,
        )
    }

    /// Returns an object whose `mcp_servers` key holds the MCP servers, with their secrets masked.
    pub async fn get_mcp_config(&self) -> Result<Value> {
        to_json(self.gateway().await?.mcp_config().await)
    }

    /// Replaces all MCP servers. The change applies from the next turn. A secret that is passed back in its masked form
    /// keeps its stored value.
    pub async fn update_mcp_config(&self, mcp_servers: Map<String, Value>) -> Result<Value> {
        to_json(
            self.gateway()
                .await?
                .replace_mcp_config(McpConfig { mcp_servers })
                .await,
        )
    }

    /// Returns the default agent's memory, as it is on disk now.
    pub async fn get_memory(&self) -> Result<Value> {
        to_json(self.gateway().await?.memory(None).await)
    }

    /// Returns the `memory` section of the configuration.
    pub async fn get_memory_config(&self) -> Result<Value> {
        Ok(json::to_value(&self.gateway().await?.memory_settings()))
    }

    /// Returns an object with the memory's `config` and `data`, and the `last_error` of an update in this process.
    pub async fn get_memory_status(&self) -> Result<Value> {
        to_json(self.gateway().await?.memory_status().await)
    }
}
