//! The options of a run.

use antler_graph::{GraphError, RunConfig};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::AgentName;
use crate::budget::BudgetLimits;

const DEFAULT_CONCURRENT_SUBAGENTS: i64 = 3;
const MAX_CONCURRENT_SUBAGENTS: i64 = 4;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Options {
    /// The name of a configured model. Defaults to the custom agent's model, or to the first configured one.
    model_name: Option<String>,
    /// An alias that is used only if `model_name` is not set.
    model: Option<String>,
    /// Whether the model thinks before it answers, if it supports thinking. The default depends on the model.
    pub(crate) thinking_enabled: Option<bool>,
    /// The reasoning effort, for a model that supports this setting.
    pub(crate) reasoning_effort: Option<String>,
    /// Lets the agent keep a to-do list.
    pub(crate) is_plan_mode: bool,
    /// Lets the agent hand tasks to subagents.
    pub(crate) subagent_enabled: bool,
    /// How many subagents work at once, from 1 to 4. By default 3.
    max_concurrent_subagents: Option<i64>,
    /// The custom agent that answers.
    #[schemars(with = "Option<String>")]
    pub(crate) agent_name: Option<AgentName>,
    /// Starts a conversation that creates the custom agent `agent_name`.
    pub(crate) is_bootstrap: bool,
    /// Summarizes the history instead of answering.
    pub(crate) compact: bool,
    /// Tools that require the user's approval, in addition to the configured ones.
    pub(crate) approval_tools: Vec<String>,
    /// The run's token and cost limits. They can lower the configured limits, but not raise them.
    pub(crate) token_budget: BudgetLimits,
}

impl Options {
    pub(crate) fn of(config: &RunConfig) -> Result<Self, GraphError> {
        let mut options = config.options();
        // Web forms send an empty string for an option that was left unset.
        options.retain(|_, value| value != "");
        serde_path_to_error::deserialize(options)
            .map_err(|error| GraphError::new("ValueError", format!("invalid option {error}")))
    }

    /// The options under which the custom agent `name` works as a subagent of this run.
    pub(crate) fn for_custom_subagent(&self, name: &AgentName, model_name: &str) -> Self {
        Self {
            model_name: Some(model_name.to_owned()),
            agent_name: Some(name.clone()),
            is_bootstrap: false,
            subagent_enabled: false,
            ..self.clone()
        }
    }

    pub(crate) fn model_name(&self) -> Option<&str> {
        self.model_name.as_deref().or(self.model.as_deref())
    }

    pub(crate) fn max_concurrent_subagents(&self) -> usize {
        self.max_concurrent_subagents
            .unwrap_or(DEFAULT_CONCURRENT_SUBAGENTS)
            .clamp(1, MAX_CONCURRENT_SUBAGENTS) as usize
    }

    /// The custom agent that answers. While an agent is being created, the default agent answers.
    pub(crate) fn custom_agent(&self) -> Option<&AgentName> {
        if self.is_bootstrap {
            None
        } else {
            self.agent_name.as_ref()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn parse(context: Value) -> Result<Options, GraphError> {
        Options::of(&RunConfig {
            context: from_value(context).unwrap(),
            ..RunConfig::default()
        })
    }

    #[test]
    fn the_subagent_limit_is_clamped() {
        for (asked, limit) in [(json!(null), 3), (json!(-2), 1), (json!(2), 2), (json!(99), 4)] {
            assert_eq!(
                parse(json!({"max_concurrent_subagents": asked}))
                    .unwrap()
                    .max_concurrent_subagents(),
                limit
            );
        }
    }

    #[test]
    fn blank_and_unknown_options_are_ignored() {
        let options = parse(json!({"agent_name": "", "model_name": "", "model": "m", "mode": "ultra"})).unwrap();
        assert_eq!((options.custom_agent(), options.model_name()), (None, Some("m")));
    }

    #[test]
    fn the_error_names_the_invalid_option() {
        for (key, value) in [("is_plan_mode", json!("yes")), ("agent_name", json!("../up"))] {
            assert!(parse(json!({key: value})).unwrap_err().to_string().contains(key));
        }
    }
}
