//! Everything that a run's agents are assembled from.

use std::sync::Arc;

use antler_config::{AppConfig, ModelConfig};
use antler_graph::{GraphError, RunEnv};
use antler_model::{ChatModel, ModelOptions};
use antler_protocol::{JsonObject, json};
use serde_json::Value;

use super::prompt_inputs::PromptInputs;
use crate::Skill;
use crate::auxiliary_calls::no_model;
use crate::budget::Budget;
use crate::options::Options;
use crate::{Additions, AgentName, CustomAgent, PersonalSkills, Services, workspace};

const BOOTSTRAP_SKILL: &str = "bootstrap";

/// [`Self::read`] does all of the I/O up front, so assembling an agent from this value is a pure function.
pub(crate) struct AgentConfig {
    pub(crate) env: RunEnv,
    pub(crate) services: Services,
    pub(crate) additions: Additions,
    pub(crate) options: Options,
    pub(crate) inputs: PromptInputs,
    pub(crate) budget: Budget,
    model_index: usize,
}

/// Which of a run's agents is being assembled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AgentKind {
    Lead,
    Subagent,
}

impl AgentConfig {
    pub(crate) async fn read(
        mut env: RunEnv,
        services: Services,
        additions: Additions,
        options: Options,
    ) -> Result<Self, GraphError> {
        env.sandbox = workspace::with_mounts(env.sandbox, &env.config);
        let inputs = PromptInputs::read(&env, &services, &options).await?;
        if inputs.skills.iter().any(|skill| skill.is_personal)
            && let Some(personal) = PersonalSkills::of(&env.config)
        {
            env.sandbox = env.sandbox.with_mount(personal.mount());
        }
        let model_index = choose_model(&env.config, options.model_name().or(inputs.settings.model.as_deref()))?;
        let budget = Budget::new(
            &env.config.token_budget,
            options.token_budget,
            &env.config.models[model_index],
        )?;
        Ok(Self {
            env,
            services,
            additions,
            options,
            inputs,
            budget,
            model_index,
        })
    }

    /// The configuration of a custom agent that works as this agent's subagent. It gets no tool group or skill that
    /// this agent lacks.
    pub(crate) async fn for_custom_subagent(&self, agent: &CustomAgent) -> Result<Self, GraphError> {
        let agent_model = agent
            .settings
            .model
            .as_ref()
            .filter(|name| self.env.config.model(name).is_some());
        let options = self
            .options
            .for_custom_subagent(&agent.name, agent_model.unwrap_or(&self.model().name));
        let mut config = Self::read(self.env.clone(), self.services.clone(), self.additions.clone(), options).await?;
        restrict(
            &mut config.inputs.settings.tool_groups,
            self.inputs.settings.tool_groups.as_ref(),
        );
        restrict(&mut config.inputs.settings.skills, self.inputs.settings.skills.as_ref());
        Ok(config)
    }

    /// The skills that this agent may use.
    pub(super) fn listed_skills(&self) -> impl Iterator<Item = &Skill> {
        let is_listed = |name: &String| {
            if self.options.is_bootstrap {
                return name == BOOTSTRAP_SKILL;
            }
            let allowed = self.inputs.settings.skills.as_ref();
            allowed.is_none_or(|allowed| allowed.contains(name))
        };
        let skills = self.inputs.skills.iter();
        skills.filter(move |skill| skill.header().is_ok_and(|header| is_listed(&header.name)))
    }

    pub(crate) fn model(&self) -> &ModelConfig {
        &self.env.config.models[self.model_index]
    }

    pub(crate) fn chat_model(&self, kind: AgentKind) -> Result<Arc<dyn ChatModel>, GraphError> {
        let mut options = ModelOptions {
            settings: self.inputs.settings.model_overrides(),
            ..ModelOptions::default()
        };
        if kind == AgentKind::Lead {
            options.thinking = self.thinking();
            options.reasoning_effort = self.reasoning_effort().map(str::to_owned);
            if self.requested_thinking() == Some(true) && !options.thinking {
                tracing::warn!(
                    model = self.model().name,
                    "thinking is off, because the model does not support it"
                );
            }
        }
        Ok(self.env.models.chat(self.model(), &options)?)
    }

    /// The options in effect, after defaults, for the metadata of the run's events.
    pub(crate) fn metadata(&self) -> JsonObject {
        let entries: [(&str, Value); _] = [
            (
                "agent_name",
                self.options
                    .agent_name
                    .as_ref()
                    .map_or("default", AgentName::as_str)
                    .into(),
            ),
            ("model_name", self.model().name.as_str().into()),
            ("thinking_enabled", self.thinking().into()),
            ("reasoning_effort", json::to_value(&self.reasoning_effort())),
            ("is_plan_mode", self.options.is_plan_mode.into()),
            ("subagent_enabled", self.options.subagent_enabled.into()),
        ];
        entries
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    fn requested_thinking(&self) -> Option<bool> {
        self.options.thinking_enabled.or(self.inputs.settings.thinking_enabled)
    }

    fn thinking(&self) -> bool {
        self.requested_thinking().unwrap_or(self.model().thinks_by_default) && self.model().supports_thinking
    }

    fn reasoning_effort(&self) -> Option<&str> {
        self.options
            .reasoning_effort
            .as_deref()
            .or(self.inputs.settings.reasoning_effort.as_deref())
    }
}

/// Intersects `names` with `allowed`. In both lists, `None` means every name.
fn restrict(names: &mut Option<Vec<String>>, allowed: Option<&Vec<String>>) {
    if let Some(allowed) = allowed {
        names
            .get_or_insert_with(|| allowed.clone())
            .retain(|name| allowed.contains(name));
    }
}

/// Returns the index of the named model. An unknown name falls back to the first model, because clients keep requesting
/// a model after it has been removed from the configuration.
fn choose_model(config: &AppConfig, name: Option<&str>) -> Result<usize, GraphError> {
    let first = config.models.first().ok_or_else(no_model)?;
    let Some(name) = name else { return Ok(0) };
    if let Some(index) = config.models.iter().position(|model| model.name == name) {
        return Ok(index);
    }
    tracing::warn!("no model is named {name:?}; using `{}` instead", first.name);
    Ok(0)
}

#[cfg(test)]
impl AgentConfig {
    pub(crate) async fn for_test(home: &std::path::Path, yaml: &str, options: Value) -> Self {
        let config = Arc::new(AppConfig::from_yaml(yaml, antler_config::Environment::empty(home)).unwrap());
        let services = Services::new(&config);
        let sandbox = services.sandbox().clone();
        let env = RunEnv {
            owner: Default::default(),
            requester: None,
            config,
            sandbox,
            models: services.models().clone(),
        };
        Self::read(
            env,
            services,
            Additions::default(),
            serde_json::from_value(options).unwrap(),
        )
        .await
        .unwrap()
    }
}
