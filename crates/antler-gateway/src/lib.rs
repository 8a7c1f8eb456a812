//! DeerFlow's gateway operations without HTTP: models, skills, MCP servers, memory, a thread's files, and chat
//! operations such as branching and regenerating.
//!
//! The HTTP routes and the embedded client both call a [`Gateway`], so they apply the same rules and return the same
//! data. Each result type serialises as the JSON that DeerFlow's gateway returns. The gateway has no tables of its own:
//! a chat's branch is a forked thread, a goal is a key of the state, and a scheduled task is a cron.

mod artifact_edits;
mod browsing;
mod chat;
mod composer;
mod error;
mod export;
mod files;
mod mcp;
mod memory;
mod models;
mod scheduled_tasks;
mod skills;
mod upload_limits;
mod uploads;

use std::sync::Arc;

use antler_agent::Services;
use antler_config::AppConfig;
use antler_runtime::Runtime;
pub use artifact_edits::{ArtifactEdit, SavedArtifact, content_hash};
pub use browsing::{FolderContent, FolderEntry, PdfPage};
pub use chat::*;
pub use composer::{PolishRequest, PolishedDraft, SuggestionSettings};
pub use error::GatewayError;
use error::Result;
pub use files::{ThreadFolder, encode_path};
pub use mcp::{McpConfig, McpStatusReport};
pub use memory::{MemorySettings, MemoryStatus};
pub use models::{ModelInfo, ModelList};
pub use scheduled_tasks::{NewTask, ScheduledTask, ScheduledTaskRun, ScheduledTasks, TaskChanges};
pub use skills::{InstalledSkill, SkillInfo, SkillList, SkillScope, SkillSource};
pub use upload_limits::{UploadLimitError, UploadLimits};
pub use uploads::{DeletedUpload, FileWriter, MarkdownCopy, StoredUploads, UploadBatch, UploadList, UploadedFile};

/// The graph that DeerFlow's apps run.
const LEAD_AGENT: &str = "lead_agent";

/// The gateway for one owner, on one version of the configuration. It is cheap to create, so each request has its own.
///
/// It does not check permissions: the caller decides who may change the skills and MCP servers that all users share.
pub struct Gateway {
    config: Arc<AppConfig>,
    runtime: Runtime,
    services: Services,
}

impl Gateway {
    /// Creates a gateway to the threads, memory and skills of the owner that `runtime` is scoped to.
    pub fn new(runtime: Runtime, services: &Services) -> Self {
        let config = runtime.config();
        Self {
            services: services.for_user(&config),
            config,
            runtime,
        }
    }

    /// Fails if writing `bytes` more bytes would exceed the owner's disk quota. A caller that does not know the size
    /// yet passes 0, which fails only if the quota is already exceeded.
    async fn check_disk_quota(&self, bytes: usize) -> Result<()> {
        Ok(self.runtime.quotas().disk().await?.reserve(bytes as u64)?)
    }

    /// Runs `work` on a blocking thread. The work completes even if the future is dropped, so a client that
    /// disconnects cannot leave a change half made.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Services) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let services = self.services.clone();
        tokio::task::spawn_blocking(move || work(&services)).await?
    }
}
