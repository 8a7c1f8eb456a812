//! The files and MCP tools that a run reads before it starts. The files are read in one blocking task.

use std::collections::HashMap;
use std::sync::Arc;

use antler_config::AppConfig;
use antler_graph::{GraphError, RunEnv, Tool};

use crate::files::blocking;
use crate::options::Options;
use crate::subagent_type::SubagentType;
use crate::{
    AgentError, AgentName, AgentSettings, Agents, CustomAgent, McpServers, Profile, Services, ShellInventory, Skill,
};

pub(crate) struct PromptInputs {
    /// The custom agent's settings. For the default agent, they are all unset.
    pub(crate) settings: AgentSettings,
    /// The agent's own instructions, from its `SOUL.md`.
    pub(crate) soul: String,
    /// The text of `USER.md`.
    pub(crate) user_profile: String,
    pub(crate) memory: String,
    /// The enabled skills.
    pub(crate) skills: Vec<Skill>,
    /// A description of each skill's missing requirements, keyed by the skill's path.
    pub(crate) unmet_needs: HashMap<String, String>,
    /// The prompt text that lists the programs and packages installed in the shell.
    pub(crate) installed: String,
    /// The custom agents that `task` can start.
    pub(crate) custom_subagents: Vec<CustomAgent>,
    pub(crate) mcp_tools: Vec<Arc<dyn Tool>>,
    pub(crate) mcp_servers: McpServers,
    pub(crate) today: String,
}

impl PromptInputs {
    pub(super) async fn read(env: &RunEnv, services: &Services, options: &Options) -> Result<Self, GraphError> {
        let config = env.config.clone();
        let services = services.clone();
        let agent = options.custom_agent().cloned();
        let may_use_subagents = options.subagent_enabled;
        let reading = blocking(move || Self::read_blocking(&config, &services, agent.as_ref(), may_use_subagents));
        let inputs = reading.await.map_err(|error| GraphError::new("ValueError", error))?;
        Ok(Self {
            mcp_tools: inputs.mcp_servers.tools(&env.config, &env.sandbox).await,
            ..inputs
        })
    }

    fn read_blocking(
        config: &AppConfig,
        services: &Services,
        agent: Option<&AgentName>,
        may_use_subagents: bool,
    ) -> Result<Self, AgentError> {
        let home = &config.paths.personal;
        let agents = Agents::new(config);
        let (settings, soul) = match agent {
            Some(name) => agents.load(name).map(|agent| (agent.settings, agent.soul))?,
            None => (AgentSettings::default(), Profile::DefaultSoul.read_from(home)?),
        };
        let mut custom_subagents = if may_use_subagents {
            agents.load_all()?
        } else {
            Vec::new()
        };
        custom_subagents.retain(|agent| SubagentType::built_in(agent.name.as_str()).is_none());
        let (extensions, mcp_servers) = services.mcp().read_config_and_sync();
        let mut skills = services.skills().discover(config, &extensions);
        skills.retain(|skill| skill.is_enabled);
        let shell = ShellInventory::read(services, config);
        let unmet_needs = skills
            .iter()
            .filter_map(|skill| Some((skill.path.clone(), skill.unmet_needs(shell.as_ref())?)))
            .collect();
        Ok(Self {
            settings,
            soul,
            user_profile: Profile::User.read_from(home)?,
            memory: services.memories().for_prompt(config, agent),
            skills,
            unmet_needs,
            installed: shell.map(|shell| shell.describe()).unwrap_or_default(),
            custom_subagents,
            mcp_tools: Vec::new(),
            mcp_servers,
            today: jiff::ZonedDateTime::now().strftime("%Y-%m-%d, %A").to_string(),
        })
    }
}
