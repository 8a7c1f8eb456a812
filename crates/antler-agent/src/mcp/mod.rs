//! The MCP client. Only this module depends on `rmcp`.
//!
//! Each enabled server has a task that maintains one session with it, which all runs share. A run gets the tools that
//! are known when it starts, and keeps their servers running until it ends.

mod alias;
mod child;
mod error;
mod legacy_sse;
mod oauth;
mod remote;
mod result;
mod server;
mod session;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_config::{AppConfig, Environment, ExtensionsConfig, ExtensionsFile};
use antler_graph::Tool;
use antler_sandbox::Sandbox;
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::server::{Connection, Server};
use self::tool::{McpTool, ToolListing};
use crate::tool_names;
use crate::transcript::shorten;

/// Instructions are sent with every request, so each server's instructions are truncated to this length.
const MAX_INSTRUCTIONS_CHARS: usize = 4000;

pub struct Mcp {
    extensions: Arc<ExtensionsFile>,
    env: Environment,
    servers: Mutex<McpServers>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// A snapshot of the enabled servers, keyed by name.
#[derive(Clone, Default)]
pub struct McpServers(BTreeMap<String, Arc<Server>>);

#[derive(Default, Serialize)]
pub struct McpStatus {
    status: Phase,
    error: Option<String>,
    /// Maps each alias that the model uses to the tool's name on the server.
    tools: BTreeMap<String, String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    #[default]
    Disabled,
    Connecting,
    Connected,
    Failed,
}

impl McpStatus {
    /// How many tools the server offers, or why it is not connected.
    pub fn tool_count(&self) -> Result<usize, &str> {
        match self.status {
            Phase::Connected => Ok(self.tools.len()),
            _ => Err(self.error.as_deref().unwrap_or("it has not answered yet")),
        }
    }
}

impl Mcp {
    pub(crate) fn new(config: &AppConfig, extensions: Arc<ExtensionsFile>) -> Self {
        let tasks = TaskTracker::new();
        let stopping = CancellationToken::new();
        Self {
            extensions,
            env: config.env.clone(),
            servers: Mutex::default(),
            tasks,
            stopping,
        }
    }

    /// Starts the servers that were added or changed in `extensions_config.json`. A server that was removed stops once
    /// no run uses it. This blocks to read the file, but does not wait for any server.
    pub fn sync_with_config(&self) -> McpServers {
        self.read_config_and_sync().1
    }

    /// Like [`Self::sync_with_config`], but also returns the configuration that was read.
    pub(crate) fn read_config_and_sync(&self) -> (Arc<ExtensionsConfig>, McpServers) {
        let mut servers = self.servers.lock();
        let extensions = self.extensions.current();
        let enabled = extensions.mcp_servers.iter().filter(|(_, config)| config.enabled);
        let current = enabled.map(|(name, config)| {
            let unchanged = servers.0.get(name).filter(|server| server.config() == config).cloned();
            let start = || Server::start(name, config, &self.env, &self.tasks, self.stopping.child_token());
            (name.clone(), unchanged.unwrap_or_else(start))
        });
        *servers = McpServers(current.collect());
        (extensions, servers.clone())
    }

    /// Closes every session, and returns once every child process has exited.
    pub async fn shutdown(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl McpServers {
    /// Returns the tools for a run. It waits only for servers that have just been started.
    pub(crate) async fn tools(&self, config: &AppConfig, sandbox: &Sandbox) -> Vec<Arc<dyn Tool>> {
        for server in self.0.values() {
            server.wait_for_first_attempt_or_timeout().await;
        }
        let aliased_tools = self.aliased_tools(config).into_iter();
        aliased_tools
            .map(|(alias, server, tool)| Arc::new(McpTool::new(alias, tool, server, sandbox)) as _)
            .collect()
    }

    /// The instructions of each server that has tools, under the server's name.
    pub(crate) fn instructions(&self) -> String {
        let with_tools = self.0.iter().filter(|(_, server)| !server.tools().is_empty());
        let sections = with_tools.filter_map(|(name, server)| {
            let instructions = server.instructions().filter(|text| !text.trim().is_empty())?;
            Some(format!(
                "## {name}\n{}\n",
                shorten(instructions.trim(), MAX_INSTRUCTIONS_CHARS)
            ))
        });
        sections.collect()
    }

    /// Waits for each server's first attempt to connect. The servers start concurrently, so the waits overlap.
    pub async fn wait_for_first_attempts(&self) {
        for server in self.0.values() {
            server.wait_for_first_attempt().await;
        }
    }

    pub fn statuses(&self, config: &AppConfig) -> BTreeMap<String, McpStatus> {
        let aliased_tools = self.aliased_tools(config);
        let status = |server: &Arc<Server>| {
            // Someone is watching the status, so a server that is down should try to reconnect sooner.
            server.shorten_backoff();
            let (status, error) = match server.connection() {
                Connection::Starting | Connection::Reconnecting => (Phase::Connecting, None),
                Connection::Up(_) => (Phase::Connected, None),
                Connection::Down(reason) => (Phase::Failed, Some(reason)),
            };
            let server_tools = aliased_tools.iter().filter(|(_, owner, _)| Arc::ptr_eq(owner, server));
            let tools = server_tools
                .map(|(alias, _, tool)| (alias.clone(), tool.name.clone()))
                .collect();
            McpStatus { status, error, tools }
        };
        self.0
            .iter()
            .map(|(name, server)| (name.clone(), status(server)))
            .collect()
    }

    fn aliased_tools(&self, config: &AppConfig) -> Vec<(String, &Arc<Server>, Arc<ToolListing>)> {
        let tools: Vec<_> = (self.0.iter())
            .flat_map(|(name, server)| server.tools().into_iter().map(move |tool| (name, server, tool)))
            .collect();
        let names = tools.iter().map(|(name, server, tool)| alias::ToolName {
            server: name,
            tool: &tool.name,
            prefixed: server.config().tool_name_prefix,
        });
        let aliases = alias::assign(&names.collect::<Vec<_>>(), |name| tool_names::is_reserved(name, config));
        aliases
            .into_iter()
            .zip(tools)
            .map(|(alias, (_, server, tool))| (alias, server, tool))
            .collect()
    }
}
