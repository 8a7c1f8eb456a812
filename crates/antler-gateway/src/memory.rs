//! An agent's memory, and its settings. An `agent` of `None` means the default agent.

use antler_agent::{AgentName, Agents, Memory, MemoryEdit};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Gateway;
use crate::error::Result;

#[derive(Serialize, ToSchema)]
pub struct MemorySettings {
    pub enabled: bool,
    /// Relative to the owner's folder, if the file is inside it.
    pub storage_path: String,
    pub debounce_seconds: u64,
    pub max_facts: usize,
    pub fact_confidence_threshold: f64,
    pub injection_enabled: bool,
    pub max_injection_tokens: usize,
}

#[derive(Serialize, ToSchema)]
pub struct MemoryStatus {
    pub config: MemorySettings,
    #[schema(value_type = Object)]
    pub data: Memory,
    /// Why the last memory update in this process failed, if it did.
    pub last_error: Option<String>,
}

impl Gateway {
    pub async fn memory(&self, agent: Option<&AgentName>) -> Result<Memory> {
        // Looking up the agent makes an unknown name an error.
        if let Some(name) = agent {
            Agents::new(&self.config).get(name.clone()).await?;
        }
        Ok(self.services.memories().read(&self.config, agent).await?)
    }

    /// Applies `edit`, and returns the whole updated memory.
    pub async fn edit_memory(&self, agent: Option<&AgentName>, edit: MemoryEdit) -> Result<Memory> {
        self.services.memories().edit(&self.config, agent, edit).await?;
        self.memory(agent).await
    }

    pub fn memory_settings(&self) -> MemorySettings {
        let memory = &self.config.memory;
        let storage_path = memory
            .storage_path
            .strip_prefix(&self.config.paths.personal)
            .unwrap_or(&memory.storage_path);
        MemorySettings {
            enabled: memory.enabled,
            storage_path: storage_path.to_string_lossy().into_owned(),
            debounce_seconds: memory.debounce_seconds,
            max_facts: memory.max_facts,
            fact_confidence_threshold: memory.fact_confidence_threshold,
            injection_enabled: memory.injection_enabled,
            max_injection_tokens: memory.max_injection_tokens,
        }
    }

    pub async fn memory_status(&self) -> Result<MemoryStatus> {
        Ok(MemoryStatus {
            config: self.memory_settings(),
            data: self.memory(None).await?,
            last_error: self.services.memories().last_error(&self.config),
        })
    }
}
