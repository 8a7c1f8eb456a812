//! The lead agent: model + tools + middleware + prompt + `ThreadState`.

use std::sync::Arc;

use antler_graph::{Agent, Graph, GraphError, GraphFactory, GraphSchema, RunConfig};
use async_trait::async_trait;

use crate::agent_config::{AgentConfig, AgentKind};
use crate::options::Options;
use crate::state::thread_state;
use crate::{middlewares, prompts, tools};

/// Makes the agent for one run. It uses the `Arc<AppConfig>` and [`Services`](crate::Services) among the config's
/// extensions, and loads those that are not there.
pub async fn make_lead_agent(config: &RunConfig) -> Result<Agent, GraphError> {
    assemble(&AgentConfig::of(config).await?)
}

fn assemble(setup: &Arc<AgentConfig>) -> Result<Agent, GraphError> {
    Ok(Agent::new(setup.chat_model(AgentKind::Lead)?)
        .tools(tools::of_lead(setup))
        .middleware(middlewares::chain(setup, AgentKind::Lead))
        .system_prompt(prompts::lead(setup))
        .with_metadata(setup.metadata()))
}

/// [`make_lead_agent`], as the runtime registers it.
pub struct LeadAgent {
    graph_schema: GraphSchema,
}

impl Default for LeadAgent {
    fn default() -> Self {
        Self { graph_schema: Agent::graph_schema(thread_state(), schemars::schema_for!(Options).to_value()) }
    }
}

#[async_trait]
impl GraphFactory for LeadAgent {
    fn graph_schema(&self) -> &GraphSchema {
        &self.graph_schema
    }

    async fn build(&self, config: &RunConfig) -> Result<Box<dyn Graph>, GraphError> {
        Ok(Box::new(make_lead_agent(config).await?))
    }
}
