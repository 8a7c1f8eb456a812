//! Antler's configuration, read from DeerFlow's files: `langgraph.json`, `.env`, `config.yaml` and
//! `extensions_config.json`. All of them are optional.
//!
//! ```no_run
//! use antler_config::{AppConfig, Environment, LiveConfig, Project};
//!
//! let project = Project::load(None, Environment::from_process()?)?;
//! let config = LiveConfig::new(AppConfig::load(project.env.clone())?);
//! println!("the data is in {}", config.current().paths.home.display());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`AppConfig::from_yaml`] builds a configuration from text. [`parse_yaml`] parses other YAML files, with the same
//! kind of errors, which name the file, the line and the key.

mod address;
mod app;
mod auth;
mod composer;
mod database;
mod document;
mod dotenv;
mod environment;
mod error;
mod extensions;
mod host_pattern;
mod implied_models;
mod limits;
mod live;
mod mcp;
mod memory;
mod model_table;
mod models;
mod oversight;
mod paths;
mod project;
mod provider;
mod python;
mod quotas;
mod replacement;
mod sandbox;
mod secret;
mod section;
mod summarization;
mod title;
mod tool_filter;
mod tools;
mod web;
mod webhooks;
mod yaml;

pub use address::web_url;
pub use app::AppConfig;
pub use auth::{AccountsConfig, ApiKey, AuthConfig, JwtConfig, OidcClient};
pub use composer::{InputPolishConfig, SuggestionsConfig};
pub use database::DatabaseConfig;
pub use environment::Environment;
pub use error::ConfigError;
pub use extensions::{ExtensionsConfig, ExtensionsError, ExtensionsFile};
pub use host_pattern::{HostPattern, InvalidHostPattern};
pub use limits::{LoopDetectionConfig, SubagentsConfig, UploadsConfig};
pub use live::LiveConfig;
pub use mcp::{McpCommand, McpEndpoint, McpOauth, McpServer, McpTransport};
pub use memory::MemoryConfig;
pub use model_table::{Effort, ModelProfile, ThinkingType, Vendor};
pub use models::{ModelConfig, Pricing};
pub use oversight::{ApprovalConfig, BudgetConfig, ToolOutputConfig};
pub use paths::Paths;
pub use project::{CorsConfig, Project, StoreIndex, StoreTtl, ThreadTtl, TtlStrategy};
pub use provider::Provider;
pub use python::{GraphEntry, HeaderFilter, MiddlewareConfig, PythonProject};
pub use quotas::{Quota, QuotasConfig};
pub use replacement::Replacement;
pub use sandbox::{ContainerConfig, MountConfig, SandboxConfig, SkillsConfig};
pub use secret::Secret;
pub use summarization::{ContextSize, SummarizationConfig, SummaryMode};
pub use title::TitleConfig;
pub use tool_filter::ToolFilter;
pub use tools::{ToolConfig, is_sandbox_tool};
pub use web::{FetchVendor, ImageVendor, SearchVendor, WebTool, WebToolConfig};
pub use webhooks::{WebhookUrlPolicy, WebhooksConfig};
pub use yaml::parse_yaml;
