//! Which tools an agent is offered, and in what order.

use std::collections::HashSet;
use std::sync::Arc;

use antler_config::ToolConfig;
use antler_graph::Tool;

use super::AgentConfig;
use crate::tools::{AskClarification, PresentFiles, SetupAgent, UpdateAgent, ViewImage, WriteTodos, sandbox, web};

/// The lead agent's tools. The caller builds `task_tool`: that tool uses this module to assemble subagents, so building
/// it here would make the two modules depend on each other.
pub(crate) fn for_lead(agent: &AgentConfig, task_tool: Option<Arc<dyn Tool>>) -> Vec<Arc<dyn Tool>> {
    let AgentConfig { env, options, .. } = agent;
    let mut tools = work_tools(agent);
    tools.push(Arc::new(PresentFiles {
        sandbox: env.sandbox.clone(),
    }));
    tools.push(Arc::new(AskClarification));
    if options.is_plan_mode {
        tools.push(Arc::new(WriteTodos));
    }
    tools.extend(task_tool);
    if options.is_bootstrap {
        tools.push(Arc::new(SetupAgent {
            config: env.config.clone(),
            name: options.agent_name.clone(),
        }));
    }
    if let Some(name) = options.custom_agent() {
        tools.push(Arc::new(UpdateAgent {
            config: env.config.clone(),
            name: name.clone(),
        }));
    }
    with_external_tools(tools, agent)
}

pub(crate) fn for_subagent(agent: &AgentConfig) -> Vec<Arc<dyn Tool>> {
    with_external_tools(work_tools(agent), agent)
}

/// The built-in tools that work on files and the web, as opposed to those that interact with the user.
fn work_tools(agent: &AgentConfig) -> Vec<Arc<dyn Tool>> {
    let AgentConfig { env, services, .. } = agent;
    let documents = services.documents(&env.config);
    let converter = services.converter(&env.config);
    let configured = |tool| {
        sandbox::configured_tool(tool, &env.config, &env.sandbox, &documents)
            .or_else(|| web::configured_tool(tool, services.web(), &env.sandbox, &converter))
            .or_else(|| agent.additions.python_tools.get(tool.python_import_path()?).cloned())
    };
    let mut tools = Vec::<Arc<dyn Tool>>::new();
    for tool in allowed_tool_configs(agent).filter_map(configured) {
        // Providers reject a request with duplicate tool names.
        if !contains_name(&tools, &tool) {
            tools.push(tool);
        }
    }
    if agent.model().supports_vision {
        tools.push(Arc::new(ViewImage {
            sandbox: env.sandbox.clone(),
        }));
    }
    tools
}

/// Adds the tools of a program that embeds Antler, which replace other tools with the same name, and then the MCP
/// tools. MCP tools come last, because if a provider limits the number of tools, those at the end are left out.
fn with_external_tools(mut tools: Vec<Arc<dyn Tool>>, agent: &AgentConfig) -> Vec<Arc<dyn Tool>> {
    let added = &agent.additions.tools;
    tools.retain(|tool| !contains_name(added, tool));
    tools.extend_from_slice(added);
    tools.extend(
        agent
            .inputs
            .mcp_tools
            .iter()
            .filter(|tool| !contains_name(added, tool))
            .cloned(),
    );
    // A Python tool chooses its own name, and providers reject duplicate tool names.
    let mut names = HashSet::new();
    tools.retain(|tool| names.insert(tool.spec().name.clone()));
    tools
}

fn contains_name(tools: &[Arc<dyn Tool>], tool: &Arc<dyn Tool>) -> bool {
    tools.iter().any(|other| other.spec().name == tool.spec().name)
}

pub(crate) fn has_shell(agent: &AgentConfig) -> bool {
    allowed_tool_configs(agent).any(|tool| tool.sandbox_tool() == Some("bash"))
        && sandbox::shell_is_available(&agent.env.config, &agent.env.sandbox)
}

pub(super) fn can_read_files(agent: &AgentConfig) -> bool {
    allowed_tool_configs(agent).any(|tool| tool.sandbox_tool() == Some("read_file"))
}

/// The configured tools that are in the agent's tool groups.
fn allowed_tool_configs(agent: &AgentConfig) -> impl Iterator<Item = &ToolConfig> {
    let groups = agent.inputs.settings.tool_groups.as_ref();
    agent
        .env
        .config
        .tools
        .iter()
        .filter(move |tool| groups.is_none_or(|groups| groups.contains(&tool.group)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tool_names::is_reserved;

    const RENAMED_TOOLS: &str = "
        models: [{name: m, use: 'langchain_openai:ChatOpenAI', model: m, supports_vision: true}]
        tools:
          - {name: a, group: g, use: 'deerflow.sandbox.tools:ls_tool'}
          - {name: b, group: g, use: 'deerflow.community.ddg_search.tools:web_search_tool'}
          - {name: c, group: g, use: 'antler.web:web_fetch_tool'}
          - {name: d, group: g, use: 'deerflow.community.image_search.tools:image_search_tool'}
    ";

    #[tokio::test]
    async fn the_names_of_all_offered_tools_are_reserved() {
        let home = tempfile::tempdir().unwrap();
        let options = json!({"is_plan_mode": true, "subagent_enabled": true, "is_bootstrap": true});
        let agent = AgentConfig::for_test(home.path(), RENAMED_TOOLS, options).await;
        let names: Vec<_> = for_lead(&agent, None)
            .iter()
            .map(|tool| tool.spec().name.clone())
            .collect();
        assert_eq!(names[..4], ["ls", "web_search", "web_fetch", "image_search"]);
        assert!(
            names.iter().all(|name| is_reserved(name, &agent.env.config)),
            "{names:?}"
        );
    }
}
