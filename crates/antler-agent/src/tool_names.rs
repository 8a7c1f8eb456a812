//! The names of the built-in tools that `config.yaml` does not list. Middleware and frontends recognise them by name.

use antler_config::{AppConfig, is_sandbox_tool};

pub(crate) const ASK_CLARIFICATION: &str = "ask_clarification";
pub(crate) const PRESENT_FILES: &str = "present_files";
pub(crate) const SETUP_AGENT: &str = "setup_agent";
pub(crate) const TASK: &str = "task";
pub(crate) const UPDATE_AGENT: &str = "update_agent";
pub(crate) const VIEW_IMAGE: &str = "view_image";
pub(crate) const WRITE_TODOS: &str = "write_todos";

const ALL: [&str; 7] = [
    ASK_CLARIFICATION,
    PRESENT_FILES,
    SETUP_AGENT,
    TASK,
    UPDATE_AGENT,
    VIEW_IMAGE,
    WRITE_TODOS,
];

/// Whether `name` belongs to a built-in tool, even one that is not offered in this run. No MCP tool may take it.
pub(crate) fn is_reserved(name: &str, config: &AppConfig) -> bool {
    is_sandbox_tool(name)
        || ALL.contains(&name)
        || config
            .tools
            .iter()
            .filter_map(|tool| tool.web.as_ref())
            .any(|web| web.tool.name() == name)
}
