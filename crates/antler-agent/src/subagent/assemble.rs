//! Assembles a subagent from the lead agent's configuration.

use antler_graph::{Agent, GraphError};

use crate::assembly::{AgentConfig, AgentKind, middleware, system_prompt, tools};
use crate::subagent_type::SubagentType;

/// The tools of the `bash` subagent.
const SHELL_TOOLS: [&str; 5] = ["bash", "ls", "read_file", "write_file", "str_replace"];

/// A subagent never gets a tool that the lead lacks.
pub(super) async fn assemble(subagent_type: &SubagentType<'_>, lead: &AgentConfig) -> Result<Agent, GraphError> {
    let mut tools = tools::for_subagent(lead);
    let (config, soul) = match subagent_type {
        SubagentType::GeneralPurpose => (lead, ""),
        SubagentType::Bash => {
            tools.retain(|tool| SHELL_TOOLS.contains(&tool.spec().name.as_str()));
            (lead, "")
        }
        SubagentType::Custom(agent) => (&lead.for_custom_subagent(agent).await?, agent.soul.as_str()),
    };
    if let SubagentType::Custom(_) = subagent_type {
        let allowed = tools::for_subagent(config);
        tools.retain(|tool| allowed.iter().any(|allowed| allowed.spec().name == tool.spec().name));
    }
    Ok(Agent::new(config.chat_model(AgentKind::Subagent)?)
        .tools(tools)
        .middleware(middleware::chain(config, AgentKind::Subagent))
        .system_prompt(system_prompt::subagent(config, soul)))
}
