//! DeerFlow's gateway operations without HTTP: models, skills, MCP servers, memory and a thread's files.
//!
//! The HTTP routes and the embedded client both call a [`Gateway`], so they apply the same rules and return the same
//! data. Each result type serialises as the JSON that DeerFlow's gateway returns.

mod error;
mod files;
mod mcp;
mod memory;
mod models;
mod skills;
mod upload_limits;
mod uploads;

use std::sync::Arc;

use antler_agent::Services;
use antler_config::AppConfig;
pub use error::GatewayError;
use error::Result;
pub use files::{ThreadFolder, encode_path};
pub use mcp::{McpConfig, McpStatusReport};
pub use memory::{MemorySettings, MemoryStatus};
pub use models::{ModelInfo, ModelList};
pub use skills::{InstalledSkill, SkillInfo, SkillList};
pub use upload_limits::UploadLimitError;
pub use uploads::{DeletedUpload, FileWriter, MarkdownCopy, StoredUploads, UploadBatch, UploadList, UploadedFile};

/// The gateway for one owner, on one version of the configuration. It is cheap to create, so each request has its own.
///
/// It does not check permissions: the caller decides who may change the skills and MCP servers that all users share.
pub struct Gateway {
    config: Arc<AppConfig>,
    services: Services,
}

impl Gateway {
    /// The paths in `config` decide whose memory and threads the gateway reaches.
    pub fn new(config: Arc<AppConfig>, services: &Services) -> Self {
        Self {
            services: services.under(&config),
            config,
        }
    }

    /// Runs `work` on a blocking thread. It runs to completion even if the future is dropped, so a client that
    /// disconnects cannot leave a change half made.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Services) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let services = self.services.clone();
        tokio::task::spawn_blocking(move || work(&services)).await?
    }
}
