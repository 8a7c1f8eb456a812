//! `task`: hands work to a subagent.

use std::sync::{Arc, LazyLock};

use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::task::SubagentTask;
use crate::assembly::{AgentConfig, tools};
use crate::subagent_type::SubagentType;
use crate::tool_names::TASK;
use crate::tools::lenient;

const DESCRIPTION: &str = "Have a subagent do a self-contained piece of work, and get its report.";

pub(crate) struct TaskTool {
    pub(crate) lead: Arc<AgentConfig>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A few words, shown to the user.
    description: Option<String>,
    /// All that the subagent is told: the goal, the background, the paths, and what to report.
    prompt: String,
    /// `general-purpose` has your working tools; `bash` has only the shell and the basic file tools. Or the name of a custom
    /// agent, if your instructions list any.
    subagent_type: String,
    /// The maximum number of model calls that the subagent may make. It can only lower the default limit.
    #[serde(default, deserialize_with = "lenient::optional")]
    max_turns: Option<usize>,
}

#[async_trait]
impl Tool for TaskTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(TASK, DESCRIPTION));
        &SPEC
    }

    fn recovery(&self) -> Recovery {
        Recovery::Resume
    }

    async fn call(&self, call: &ToolCall, state: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        let Args {
            description,
            prompt,
            subagent_type,
            max_turns,
        } = parse_args(call)?;
        let subagent_type = SubagentType::named(&subagent_type, &self.lead.inputs.custom_subagents)
            .map_err(|reason| ToolError::BadArguments(format!("subagent_type: {reason}")))?;
        if prompt.trim().is_empty() {
            return Err(ToolError::BadArguments("prompt: it is blank".to_owned()));
        }
        if matches!(subagent_type, SubagentType::Bash) && !tools::has_shell(&self.lead) {
            return Err(ToolError::BadArguments(
                "subagent_type: there is no shell, so use general-purpose".to_owned(),
            ));
        }
        let task = SubagentTask {
            subagent_type,
            description: description.unwrap_or_default(),
            prompt,
            max_turns,
        };
        let outcome = task.run(&self.lead, call, state, context).await?;
        Ok(outcome.report(call, context))
    }
}
