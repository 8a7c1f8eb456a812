//! What all threads share: models, skills, MCP servers and memory.

use std::path::Path;

use antler_protocol::json;
use antler_server::views;
use serde_json::{Map, Value, json};

use super::files;
use crate::error::Result;
use crate::{Client, Error};

impl Client {
    /// The configured `models`, without their keys.
    pub async fn list_models(&self) -> Result<Value> {
        Ok(views::models(&*self.config().await?))
    }

    /// The model of this name, if there is one.
    pub async fn get_model(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.config().await?.model(name).map(views::model))
    }

    /// The `skills` that are on disk now.
    pub async fn list_skills(&self, enabled_only: bool) -> Result<Value> {
        self.blocking(move |services| Ok(views::skills(services, enabled_only))).await
    }

    /// The skill of this name, if there is one.
    pub async fn get_skill(&self, name: &str) -> Result<Option<Value>> {
        let name = name.to_owned();
        self.blocking(move |services| Ok(views::skill(services, &name).as_ref().map(json::to_value))).await
    }

    /// Switches a skill on or off, in `extensions_config.json`.
    pub async fn update_skill(&self, name: &str, enabled: bool) -> Result<Value> {
        let name = name.to_owned();
        self.blocking(move |services| {
            let unknown = || Error::invalid(format!("there is no skill named `{name}`"));
            views::skill(services, &name).ok_or_else(unknown)?;
            services.extensions().enable_skill(&name, enabled).map_err(Error::from_extensions)?;
            Ok(json::to_value(&views::skill(services, &name).ok_or_else(unknown)?))
        })
        .await
    }

    /// Unpacks a `.skill` archive of this machine among the custom skills.
    pub async fn install_skill(&self, path: impl AsRef<Path>) -> Result<Value> {
        let path = path.as_ref();
        let archive = files::open(path).await?.into_std().await;
        if path.extension().is_none_or(|extension| extension != "skill") {
            return Err(Error::invalid(format!("{}: the archive's name must end in .skill", path.display())));
        }
        let name = self.blocking(|services| services.skills().install(archive).map_err(Error::from_install)).await?;
        Ok(views::skill_installed(&name))
    }

    /// The `mcp_servers`, with their secrets masked.
    pub async fn get_mcp_config(&self) -> Result<Value> {
        self.blocking(|services| Ok(json!({"mcp_servers": services.extensions().current().shown_servers()}))).await
    }

    /// Replaces all MCP servers, from the next turn. A mask stands for the secret that it hid.
    pub async fn update_mcp_config(&self, mcp_servers: Map<String, Value>) -> Result<Value> {
        if let Some((name, _)) = mcp_servers.iter().find(|(_, entry)| !entry.is_object()) {
            return Err(Error::invalid(format!("mcp_servers.{name}: expected an object")));
        }
        let saved = self
            .blocking(|services| services.extensions().replace_servers(mcp_servers).map_err(Error::from_extensions));
        Ok(json!({"mcp_servers": saved.await?.shown_servers()}))
    }

    /// The default agent's memory, as it is on disk now.
    pub async fn get_memory(&self) -> Result<Value> {
        let config = self.config().await?;
        Ok(json::to_value(&self.assembly.services.memories().read(&config, None).await.map_err(Error::other)?))
    }

    /// The `memory` section of the configuration.
    pub async fn get_memory_config(&self) -> Result<Value> {
        Ok(views::memory_settings(&*self.config().await?))
    }

    /// The memory's `config` and `data`, and the `last_error` of an update in this process.
    pub async fn get_memory_status(&self) -> Result<Value> {
        let config = self.config().await?;
        views::memory_status(&self.assembly.services, &config).await.map_err(Error::other)
    }
}
