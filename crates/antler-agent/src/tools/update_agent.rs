//! `update_agent`: lets a custom agent change its own definition.

use std::sync::{Arc, LazyLock};

use antler_config::AppConfig;
use antler_graph::{Context, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use crate::tool_names::UPDATE_AGENT;
use crate::{AgentChanges, AgentName, Agents};

const DESCRIPTION: &str =
    "Change your own definition, only when the user asks you to. Give just the fields that change; each is replaced.";

pub(crate) struct UpdateAgent {
    pub(crate) config: Arc<AppConfig>,
    pub(crate) name: AgentName,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Args {
    /// The whole new text of who you are, in Markdown.
    #[serde(deserialize_with = "lenient::optional")]
    soul: Option<String>,
    /// One line on what you do.
    #[serde(deserialize_with = "lenient::optional")]
    description: Option<String>,
    /// The names of the skills that you may use.
    #[serde(deserialize_with = "lenient::optional_list")]
    skills: Option<Vec<String>>,
    /// The groups of tools that you may use.
    #[serde(deserialize_with = "lenient::optional_list")]
    tool_groups: Option<Vec<String>>,
    /// The name of a configured model.
    #[serde(deserialize_with = "lenient::optional")]
    model: Option<String>,
}

#[async_trait]
impl Tool for UpdateAgent {
    fn spec(&self) -> &Arc<ToolSpec> {
        static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(UPDATE_AGENT, DESCRIPTION));
        &SPEC
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        let Args {
            soul,
            description,
            skills,
            tool_groups,
            model,
        } = parse_args(call)?;
        let changes = AgentChanges {
            description,
            model,
            tool_groups,
            skills,
            soul,
            ..AgentChanges::default()
        };
        if let Some(reason) = self.validation_error(&changes) {
            return Ok(ToolOutput::error(format!("nothing was changed: {reason}")));
        }
        let saved = Agents::new(&self.config).update(self.name.clone(), changes).await;
        Ok(saved.map_or_else(ToolOutput::error, |_| {
            ToolOutput::text("Saved. It applies from the next message.")
        }))
    }
}

impl UpdateAgent {
    fn validation_error(&self, changes: &AgentChanges) -> Option<String> {
        if *changes == AgentChanges::default() {
            return Some("give at least one field".to_owned());
        }
        if changes.soul.as_ref().is_some_and(|soul| soul.trim().is_empty()) {
            return Some("the soul is blank".to_owned());
        }
        let name = changes.model.as_ref()?;
        if self.config.model(name).is_some() {
            return None;
        }
        let known: Vec<_> = self.config.models.iter().map(|model| model.name.as_str()).collect();
        Some(format!(
            "no model is named `{name}`; the models are {}",
            known.join(", ")
        ))
    }
}
