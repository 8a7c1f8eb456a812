//! The tools that a run's agents are offered, always in the same order.

mod ask_clarification;
mod lenient;
mod present_files;
mod sandbox;
mod setup_agent;
mod task;
mod update_agent;
mod view_image;
mod web;
mod write_todos;

use std::sync::Arc;

use antler_config::{AppConfig, ToolConfig, is_sandbox_tool};
use antler_graph::Tool;
pub(crate) use ask_clarification::NAME as ASK_CLARIFICATION;
pub(crate) use task::NAME as TASK;
pub(crate) use web::Web;
pub use web::count_search_results;
pub(crate) use write_todos::NAME as WRITE_TODOS;

use crate::agent_config::AgentConfig;

/// A tool that `config.yaml` does not list: its name, and what makes it for the runs that get it.
type BuiltIn = (&'static str, fn(&Arc<AgentConfig>) -> Option<Arc<dyn Tool>>);

const OF_EVERY_AGENT: &[BuiltIn] =
    &[(view_image::NAME, |setup| when(setup.model().supports_vision, view_image::ViewImage::new(setup)))];

const OF_LEAD: &[BuiltIn] = &[
    (present_files::NAME, |_| when(true, present_files::PresentFiles)),
    (ask_clarification::NAME, |_| when(true, ask_clarification::AskClarification)),
    (write_todos::NAME, |setup| when(setup.options.is_plan_mode, write_todos::WriteTodos)),
    (task::NAME, |setup| when(setup.options.subagent_enabled, task::Task { setup: setup.clone() })),
    (setup_agent::NAME, |setup| when(setup.options.is_bootstrap, setup_agent::SetupAgent::new(setup))),
    (update_agent::NAME, |setup| when(true, update_agent::UpdateAgent::of_custom_agent(setup)?)),
];

fn when(is_offered: bool, tool: impl Tool + 'static) -> Option<Arc<dyn Tool>> {
    is_offered.then(|| Arc::new(tool) as _)
}

pub(crate) fn of_lead(setup: &Arc<AgentConfig>) -> Vec<Arc<dyn Tool>> {
    let mut tools = built_in_work_tools(setup);
    tools.extend(OF_LEAD.iter().filter_map(|(_, make)| make(setup)));
    with_external_tools(tools, setup)
}

/// The tools that do the work, which subagents get too.
pub(crate) fn of_every_agent(setup: &Arc<AgentConfig>) -> Vec<Arc<dyn Tool>> {
    with_external_tools(built_in_work_tools(setup), setup)
}

/// MCP tools come last, because a provider that limits the number of tools is offered the first ones.
fn with_external_tools(built_in: Vec<Arc<dyn Tool>>, setup: &AgentConfig) -> Vec<Arc<dyn Tool>> {
    let additions = setup.additions();
    let is_replaced = |tool: &Arc<dyn Tool>| additions.tools.iter().any(|added| added.spec().name == tool.spec().name);
    let mut tools = additions.appended_to(built_in);
    tools.extend(setup.inputs.mcp_tools.iter().filter(|tool| !is_replaced(tool)).cloned());
    tools
}

fn built_in_work_tools(setup: &Arc<AgentConfig>) -> Vec<Arc<dyn Tool>> {
    let AgentConfig { config, services, .. } = &**setup;
    let mut tools = Vec::<Arc<dyn Tool>>::new();
    let configured = |tool| {
        sandbox::configured_tool(tool, config, services.sandbox()).or_else(|| web::configured_tool(tool, services))
    };
    for tool in allowed(setup).filter_map(configured) {
        // Providers refuse two tools of one name.
        if tools.iter().all(|earlier| earlier.spec().name != tool.spec().name) {
            tools.push(tool);
        }
    }
    tools.extend(OF_EVERY_AGENT.iter().filter_map(|(_, make)| make(setup)));
    tools
}

/// Whether no MCP tool may have this name. Middleware and frontends know the built-in tools by theirs, so those are
/// taken even while they are not offered.
pub(crate) fn is_reserved(name: &str, config: &AppConfig) -> bool {
    is_sandbox_tool(name)
        || OF_EVERY_AGENT.iter().chain(OF_LEAD).any(|(built_in, _)| *built_in == name)
        || config.tools.iter().filter_map(|tool| tool.web.as_ref()).any(|web| web.tool.name() == name)
}

pub(crate) fn has_shell(setup: &AgentConfig) -> bool {
    allowed(setup).any(|tool| tool.sandbox_tool() == Some("bash"))
        && sandbox::shell_is_available(&setup.config, setup.services.sandbox())
}

pub(crate) fn can_read_files(setup: &AgentConfig) -> bool {
    allowed(setup).any(|tool| tool.sandbox_tool() == Some("read_file"))
}

/// The configured tools that are in the agent's groups.
fn allowed(setup: &AgentConfig) -> impl Iterator<Item = &ToolConfig> {
    let groups = setup.inputs.settings.tool_groups.as_ref();
    setup.config.tools.iter().filter(move |tool| groups.is_none_or(|groups| groups.contains(&tool.group)))
}

/// How many results a search may give. The configured number is the default, and also the most that a model gets.
fn result_limit(requested: Option<usize>, configured: Option<usize>, default: usize, max: usize) -> usize {
    requested.filter(|&requested| requested > 0).into_iter().chain(configured).min().unwrap_or(default).min(max)
}

#[cfg(test)]
mod tests {
    use antler_config::Environment;
    use antler_graph::RunConfig;
    use serde_json::{from_value, json};

    use super::*;

    const RENAMED_TOOLS: &str = "
        models: [{name: m, use: 'langchain_openai:ChatOpenAI', model: m, supports_vision: true}]
        tools:
          - {name: a, group: g, use: 'deerflow.sandbox.tools:ls_tool'}
          - {name: b, group: g, use: 'deerflow.community.ddg_search.tools:web_search_tool'}
          - {name: c, group: g, use: 'antler.web:web_fetch_tool'}
          - {name: d, group: g, use: 'deerflow.community.image_search.tools:image_search_tool'}
    ";

    #[tokio::test]
    async fn no_mcp_tool_can_take_the_name_of_one_that_is_offered() {
        let home = tempfile::tempdir().unwrap();
        let config = AppConfig::from_yaml(RENAMED_TOOLS, Environment::empty(home.path())).unwrap();
        let context = from_value(json!({"is_plan_mode": true, "subagent_enabled": true, "is_bootstrap": true}));
        let mut run = RunConfig { context: context.unwrap(), ..RunConfig::default() };
        run.extensions.insert(Arc::new(config));
        let setup = AgentConfig::of(&run).await.unwrap();
        let names: Vec<_> = of_lead(&setup).iter().map(|tool| tool.spec().name.clone()).collect();
        assert_eq!(names[..4], ["ls", "web_search", "web_fetch", "image_search"]);
        assert!(names.iter().all(|name| is_reserved(name, &setup.config)), "{names:?}");
    }
}
