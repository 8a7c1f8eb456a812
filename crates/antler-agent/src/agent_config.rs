//! What a run's agents are assembled from.

use std::sync::Arc;

use antler_config::{AppConfig, ModelConfig};
use antler_graph::{GraphError, RunConfig};
use antler_model::{ChatModel, ModelOptions};
use antler_protocol::{JsonObject, json};
use serde_json::Value;

use crate::budget::Budget;
use crate::options::Options;
use crate::prompt_inputs::PromptInputs;
use crate::services::no_model;
use crate::{Additions, AgentName, CustomAgent, Services};

/// Every input of the assembly, which therefore does no I/O and gives the same agent for the same setup.
pub(crate) struct AgentConfig {
    pub(crate) config: Arc<AppConfig>,
    pub(crate) services: Services,
    pub(crate) options: Options,
    pub(crate) inputs: PromptInputs,
    pub(crate) budget: Budget,
    run: RunConfig,
    model_index: usize,
}

/// Which of a run's agents is being assembled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AgentKind {
    Lead,
    Subagent,
}

impl AgentConfig {
    pub(crate) async fn of(run: &RunConfig) -> Result<Arc<Self>, GraphError> {
        let setup = Self::read(run).await?;
        if setup.wants_thinking() == Some(true) && !setup.thinking() {
            tracing::warn!(model = setup.model().name, "thinking is off, because the model does not support it");
        }
        Ok(Arc::new(setup))
    }

    /// The setup of a custom agent that works for this one, with no tool group or skill that this one lacks.
    pub(crate) async fn for_subagent(&self, agent: &CustomAgent) -> Result<Arc<Self>, GraphError> {
        let model = agent.settings.model.as_ref().filter(|name| self.config.model(name).is_some());
        let mut run = self.run.clone();
        run.context.insert("model_name".to_owned(), model.unwrap_or(&self.model().name).as_str().into());
        run.context.insert("agent_name".to_owned(), agent.name.as_str().into());
        run.context.extend(["is_bootstrap", "subagent_enabled"].map(|option| (option.to_owned(), false.into())));
        let mut setup = Self::read(&run).await?;
        restrict(&mut setup.inputs.settings.tool_groups, self.inputs.settings.tool_groups.as_ref());
        restrict(&mut setup.inputs.settings.skills, self.inputs.settings.skills.as_ref());
        Ok(Arc::new(setup))
    }

    async fn read(run: &RunConfig) -> Result<Self, GraphError> {
        let (config, services) = Services::resolve(&run.extensions).await?;
        let options = Options::of(run)?;
        let inputs = PromptInputs::read(&config, &services, &options).await?;
        let model_index = choose_model(&config, options.model_name().or(inputs.settings.model.as_deref()))?;
        let budget = Budget::new(&config.token_budget, options.token_budget, &config.models[model_index])?;
        Ok(Self { config, services, options, inputs, model_index, budget, run: run.clone() })
    }

    pub(crate) fn additions(&self) -> Additions {
        self.run.extensions.get().cloned().unwrap_or_default()
    }

    pub(crate) fn model(&self) -> &ModelConfig {
        &self.config.models[self.model_index]
    }

    pub(crate) fn chat_model(&self, agent_kind: AgentKind) -> Result<Arc<dyn ChatModel>, GraphError> {
        let is_lead = agent_kind == AgentKind::Lead;
        let options = ModelOptions {
            thinking: is_lead && self.thinking(),
            reasoning_effort: self.reasoning_effort().filter(|_| is_lead).map(str::to_owned),
            settings: self.inputs.settings.model_overrides(),
        };
        Ok(self.services.models().chat(self.model(), &options)?)
    }

    /// The options as they came out, for the metadata of the run's events.
    pub(crate) fn metadata(&self) -> JsonObject {
        let entries: [(&str, Value); _] = [
            ("agent_name", self.options.agent_name.as_ref().map_or("default", AgentName::as_str).into()),
            ("model_name", self.model().name.as_str().into()),
            ("thinking_enabled", self.thinking().into()),
            ("reasoning_effort", json::to_value(&self.reasoning_effort())),
            ("is_plan_mode", self.options.is_plan_mode.into()),
            ("subagent_enabled", self.options.subagent_enabled.into()),
        ];
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    fn wants_thinking(&self) -> Option<bool> {
        self.options.thinking_enabled.or(self.inputs.settings.thinking_enabled)
    }

    fn thinking(&self) -> bool {
        self.wants_thinking().unwrap_or(self.model().thinks_by_default) && self.model().supports_thinking
    }

    fn reasoning_effort(&self) -> Option<&str> {
        self.options.reasoning_effort.as_deref().or(self.inputs.settings.reasoning_effort.as_deref())
    }
}

/// Keeps those of `names` that are `allowed`. In both, none stands for all.
fn restrict(names: &mut Option<Vec<String>>, allowed: Option<&Vec<String>>) {
    if let Some(allowed) = allowed {
        names.get_or_insert_with(|| allowed.clone()).retain(|name| allowed.contains(name));
    }
}

/// Clients go on naming a model after it has left the configuration, so that is no error.
fn choose_model(config: &AppConfig, name: Option<&str>) -> Result<usize, GraphError> {
    let first = config.models.first().ok_or_else(no_model)?;
    let Some(name) = name else { return Ok(0) };
    Ok(config.models.iter().position(|model| model.name == name).unwrap_or_else(|| {
        tracing::warn!("no model is named {name:?}; `{}` answers instead", first.name);
        0
    }))
}
