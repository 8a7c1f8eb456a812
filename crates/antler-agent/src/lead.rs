//! Builds the lead agent from its model, tools, middleware, system prompt and state schema.

use std::sync::Arc;

use antler_config::SummaryMode;
use antler_graph::{Agent, Graph, GraphError, GraphFactory, GraphSchema, RunConfig, Tool};
use async_trait::async_trait;

use crate::assembly::{AgentConfig, AgentKind, middleware, system_prompt, tools};
use crate::auxiliary_calls::AuxiliaryCalls;
use crate::goal::{GOAL, WithGoal};
use crate::middlewares::{CompactOnly, REQUESTED_SUMMARY, Summarization};
use crate::options::Options;
use crate::state::thread_state;
use crate::subagent::TaskTool;
use crate::{Additions, Services};

/// Assembles the lead agent anew for each run. `langgraph.json` calls this factory `make_lead_agent`.
pub struct LeadAgent {
    graph_schema: GraphSchema,
    services: Services,
    additions: Additions,
}

impl LeadAgent {
    pub fn new(services: Services, additions: Additions) -> Self {
        let state = thread_state()
            .with_thread_wide(&GOAL)
            .with_thread_wide(&REQUESTED_SUMMARY)
            .merged_with(&additions.state);
        let graph_schema = Agent::graph_schema(state, schemars::schema_for!(Options).to_value());
        Self {
            graph_schema,
            services,
            additions,
        }
    }
}

#[async_trait]
impl GraphFactory for LeadAgent {
    fn graph_schema(&self) -> &GraphSchema {
        &self.graph_schema
    }

    async fn build(&self, run: &RunConfig) -> Result<Box<dyn Graph>, GraphError> {
        let env = run.env()?.clone();
        let mut additions = self.additions.clone();
        if let Some(python) = self.services.python() {
            Box::pin(python.add_to(&mut additions, &env, run)).await;
        }
        let config = AgentConfig::read(env, self.services.clone(), additions, Options::of(run)?).await?;
        if config.options.compact {
            return Ok(Box::new(compact_only(&config)?));
        }
        let config = Arc::new(config);
        Ok(Box::new(WithGoal::new(assemble(&config)?, &config)))
    }
}

fn compact_only(agent: &AgentConfig) -> Result<CompactOnly, GraphError> {
    let config = agent.env.config.clone();
    if config.summarization.mode == SummaryMode::Never {
        return Err(GraphError::new(
            "ValueError",
            "`compact` needs summarization, which is turned off",
        ));
    }
    let auxiliary_calls = AuxiliaryCalls::new(&agent.env);
    Ok(CompactOnly(Summarization::new(
        config,
        agent.model(),
        agent.budget,
        auxiliary_calls,
    )))
}

fn assemble(config: &Arc<AgentConfig>) -> Result<Agent, GraphError> {
    let task_tool = config
        .options
        .subagent_enabled
        .then(|| Arc::new(TaskTool { lead: config.clone() }) as Arc<dyn Tool>);
    Ok(Agent::new(config.chat_model(AgentKind::Lead)?)
        .tools(tools::for_lead(config, task_tool))
        .middleware(middleware::chain(config, AgentKind::Lead))
        .system_prompt(system_prompt::lead(config))
        .with_metadata(config.metadata()))
}
