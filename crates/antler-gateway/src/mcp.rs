//! The MCP servers whose tools the agent gets.

use std::collections::BTreeMap;

use antler_agent::McpStatus;
use antler_protocol::JsonObject;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::{Gateway, GatewayError};

/// The entries stay JSON, because a save must keep the keys that Antler does not know.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct McpConfig {
    #[schema(value_type = Object)]
    pub mcp_servers: JsonObject,
}

#[derive(Serialize, ToSchema)]
pub struct McpStatusReport {
    #[schema(value_type = Object)]
    pub mcp_servers: BTreeMap<String, McpStatus>,
    /// Why `extensions_config.json` cannot be loaded, if it cannot.
    pub config_error: Option<String>,
}

impl Gateway {
    /// Returns the configured servers, with their secrets masked.
    pub async fn mcp_config(&self) -> Result<McpConfig> {
        self.blocking(|services| {
            Ok(McpConfig {
                mcp_servers: services.extensions().current().masked_servers(),
            })
        })
        .await
    }

    /// Replaces all servers in `extensions_config.json`. Where a value is still masked, the stored secret is kept.
    pub async fn replace_mcp_config(&self, config: McpConfig) -> Result<McpConfig> {
        if let Some((name, _)) = config.mcp_servers.iter().find(|(_, entry)| !entry.is_object()) {
            return Err(GatewayError::InvalidMcpServer(name.clone()));
        }
        self.blocking(|services| {
            let saved = services.extensions().replace_servers(config.mcp_servers)?;
            Ok(McpConfig {
                mcp_servers: saved.masked_servers(),
            })
        })
        .await
    }

    /// Switches one server on or off in `extensions_config.json`.
    pub async fn set_mcp_server_enabled(&self, name: String, enabled: bool) -> Result<McpConfig> {
        self.blocking(move |services| {
            if !services.extensions().current().mcp_servers.contains_key(&name) {
                return Err(GatewayError::NotFound(format!("there is no MCP server named `{name}`")));
            }
            Ok(McpConfig {
                mcp_servers: services.extensions().enable_server(&name, enabled)?.masked_servers(),
            })
        })
        .await
    }

    /// Starts and stops servers to match the configuration now, instead of at the next run.
    pub async fn apply_mcp_config(&self) -> Result<()> {
        self.blocking(|services| {
            services.mcp().sync_with_config();
            Ok(())
        })
        .await
    }

    pub async fn mcp_status(&self) -> Result<McpStatusReport> {
        let config = self.config.clone();
        self.blocking(move |services| {
            let mut mcp_servers = services.mcp().sync_with_config().statuses(&config);
            // A disabled server has no connection, so it gets the default status.
            for name in services.extensions().current().mcp_servers.keys() {
                mcp_servers.entry(name.clone()).or_default();
            }
            let config_error = services.extensions().last_error().map(|error| error.to_string());
            Ok(McpStatusReport {
                mcp_servers,
                config_error,
            })
        })
        .await
    }
}
