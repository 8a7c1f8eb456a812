//! `setup_agent`: saves the agent that the user has defined, in a conversation started with the `is_bootstrap` option.

use std::sync::{Arc, LazyLock};

use antler_config::AppConfig;
use antler_graph::{Context, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use crate::tool_names::SETUP_AGENT;
use crate::{AgentChanges, AgentError, AgentName, Agents, Profile};

const DESCRIPTION: &str = "Save the agent that you and the user have defined.";

pub(crate) struct SetupAgent {
    pub(crate) config: Arc<AppConfig>,
    /// `None` for the default agent, which has only a `SOUL.md`.
    pub(crate) name: Option<AgentName>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Its purpose, character and rules, in Markdown. This goes into its system prompt.
    soul: String,
    /// One line on what it does.
    description: Option<String>,
    /// The names of the skills that it may use. Leave it out for all.
    #[serde(default, deserialize_with = "lenient::optional_list")]
    skills: Option<Vec<String>>,
}

#[async_trait]
impl Tool for SetupAgent {
    fn spec(&self) -> &Arc<ToolSpec> {
        static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(SETUP_AGENT, DESCRIPTION));
        &SPEC
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        let Args {
            soul,
            description,
            skills,
        } = parse_args(call)?;
        if soul.trim().is_empty() {
            return Ok(ToolOutput::error("the soul is blank, so nothing was saved"));
        }
        let saved = match self.name.clone() {
            Some(name) => {
                let fields = AgentChanges {
                    soul: Some(soul),
                    description,
                    skills,
                    ..AgentChanges::default()
                };
                Agents::new(&self.config).create_or_update(name, fields).await.map(drop)
            }
            None => Profile::DefaultSoul
                .write(&self.config, soul)
                .await
                .map_err(AgentError::from),
        };
        Ok(saved.map_or_else(ToolOutput::error, |()| {
            ToolOutput::text("The agent is saved and ready to use.")
        }))
    }
}
