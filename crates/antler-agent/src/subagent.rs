//! Subagents: the lead's guards, budget and restrictions on a fresh conversation.

use std::sync::Arc;

use antler_graph::{Agent, Context, GraphError, MODEL, NestedGraph};
use antler_protocol::text::tail;
use antler_protocol::{Message, State, ToolCall, Update, json};
use serde_json::{Value, json};
use tracing::Instrument;

use crate::agent_config::{AgentConfig, AgentKind};
use crate::middlewares::{inherited_approvals, ran_out_of_budget, was_stopped_looping};
use crate::transcript::{current_turn, last_reply, to_plain_text};
use crate::{CustomAgent, middlewares, prompts, tools};

const MAX_PARTIAL_WORK_CHARS: usize = 6000;
const SHELL_TOOLS: [&str; 5] = ["bash", "ls", "read_file", "write_file", "str_replace"];

pub(crate) enum SubagentType<'a> {
    GeneralPurpose,
    Bash,
    Custom(&'a CustomAgent),
}

impl<'a> SubagentType<'a> {
    pub(crate) fn built_in(name: &str) -> Option<Self> {
        match name {
            "general-purpose" | "general_purpose" => Some(Self::GeneralPurpose),
            "bash" => Some(Self::Bash),
            _ => None,
        }
    }

    /// The kind of this name, or which there are.
    pub(crate) fn named(name: &str, setup: &'a AgentConfig) -> Result<Self, String> {
        let (name, custom_subagents) = (name.to_ascii_lowercase(), &setup.inputs.custom_subagents);
        let custom = || custom_subagents.iter().find(|agent| agent.name.as_str() == name).map(Self::Custom);
        Self::built_in(&name).or_else(custom).ok_or_else(|| {
            let customs: String = custom_subagents.iter().map(|agent| format!(", {}", agent.name)).collect();
            format!("there is no `{name}`; the types are general-purpose, bash{customs}")
        })
    }

    fn name(&self) -> &str {
        match self {
            Self::GeneralPurpose => "general-purpose",
            Self::Bash => "bash",
            Self::Custom(agent) => agent.name.as_str(),
        }
    }

    fn max_turns(&self) -> usize {
        match self {
            Self::GeneralPurpose | Self::Custom(_) => 150,
            Self::Bash => 60,
        }
    }

    /// Its tools are always taken from among the lead's.
    async fn assemble(&self, lead: &Arc<AgentConfig>) -> Result<Agent, GraphError> {
        let mut tools = tools::of_every_agent(lead);
        let (setup, soul) = match self {
            Self::GeneralPurpose => (lead.clone(), ""),
            Self::Bash => {
                tools.retain(|tool| SHELL_TOOLS.contains(&tool.spec().name.as_str()));
                (lead.clone(), "")
            }
            Self::Custom(agent) => {
                let setup = lead.for_subagent(agent).await?;
                let own = tools::of_every_agent(&setup);
                tools.retain(|tool| own.iter().any(|own| own.spec().name == tool.spec().name));
                (setup, agent.soul.as_str())
            }
        };
        Ok(Agent::new(setup.chat_model(AgentKind::Subagent)?)
            .tools(tools)
            .middleware(middlewares::chain(&setup, AgentKind::Subagent))
            .system_prompt(prompts::subagent(&setup, soul)))
    }
}

/// What the lead asks of a subagent.
pub(crate) struct SubagentTask<'a> {
    pub(crate) kind: SubagentType<'a>,
    pub(crate) description: String,
    pub(crate) prompt: String,
    /// Can lower the kind's own limit, but not raise it.
    pub(crate) max_turns: Option<usize>,
}

pub(crate) enum TaskOutcome {
    Completed(String),
    Failed(String),
    TimedOut(String),
}

impl SubagentTask<'_> {
    /// Runs the subagent on behalf of `call`, and reports its progress to the `custom` stream.
    pub(crate) async fn run(
        &self,
        setup: &Arc<AgentConfig>,
        call: &ToolCall,
        lead: &State,
        context: &Context,
    ) -> Result<TaskOutcome, GraphError> {
        let agent = match self.kind.assemble(setup).await {
            Ok(agent) => agent,
            Err(error) => return Ok(TaskOutcome::Failed(format!("it could not be started: {error}"))),
        };
        let input = Update::message(Message::human(&*self.prompt)).and(inherited_approvals(lead));
        let mut nested = NestedGraph::new(&agent, &input, call, context);
        let timeout = setup.config.subagents.timeout_for(self.kind.name());
        let span = tracing::trace_span!(
            target: "gen_ai",
            "invoke_agent",
            otel.name = format!("invoke_agent {}", self.kind.name()),
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = self.kind.name(),
        );
        let outcome = tokio::time::timeout(timeout, self.drive(&mut nested, call, context).instrument(span)).await;
        outcome.unwrap_or_else(|_| {
            let reason = format!("it was not done after {} seconds", timeout.as_secs());
            Ok(TaskOutcome::TimedOut(with_partial_work(reason, &nested)))
        })
    }

    async fn drive(
        &self,
        nested: &mut NestedGraph<'_>,
        call: &ToolCall,
        context: &Context,
    ) -> Result<TaskOutcome, GraphError> {
        let limit = self.kind.max_turns();
        let max_turns = self.max_turns.filter(|&asked| asked > 0).map_or(limit, |asked| asked.min(limit));
        if nested.advance().await?.is_some_and(|start| !start.replayed) {
            report_event(call, context, "task_started", json!({"description": self.description}));
        }
        let mut turns = 0;
        let reason = loop {
            if turns == max_turns && nested.next_node() == Some(MODEL) {
                break format!("it used all of its {max_turns} turns");
            }
            let step = match nested.advance().await {
                Ok(Some(step)) => step,
                Ok(None) => match last_reply(nested.state().messages()) {
                    Some(reply) if was_stopped_looping(reply) => break "it kept repeating itself".to_owned(),
                    Some(reply) if ran_out_of_budget(reply) => break "the run's budget is used up".to_owned(),
                    Some(reply) if !reply.text().trim().is_empty() => {
                        return Ok(TaskOutcome::Completed(reply.text().into_owned()));
                    }
                    _ => break "it ended without a report".to_owned(),
                },
                Err(GraphError::Model(error)) => break error.to_string(),
                Err(fatal) => return Err(fatal),
            };
            for reply in step.update.put_messages().filter(|message| message.as_reply().is_some()) {
                turns += 1;
                if !step.replayed {
                    let message = json::to_value(&**reply);
                    let progress = json!({"message": message, "message_index": turns, "total_messages": turns});
                    report_event(call, context, "task_running", progress);
                }
            }
        };
        Ok(TaskOutcome::Failed(with_partial_work(reason, nested)))
    }
}

impl TaskOutcome {
    /// Reports the outcome, and gives the result of `call`. Frontends parse its opening words.
    pub(crate) fn report(self, call: &ToolCall, context: &Context) -> String {
        let (event, key, opening, text) = match self {
            Self::Completed(result) => ("task_completed", "result", "Task Succeeded. Result:", result),
            Self::Failed(reason) => ("task_failed", "error", "Task failed. Error:", reason),
            Self::TimedOut(reason) => ("task_timed_out", "error", "Task timed out. Error:", reason),
        };
        report_event(call, context, event, json!({key: text}));
        format!("{opening} {text}")
    }
}

fn report_event(call: &ToolCall, context: &Context, event: &str, mut fields: Value) {
    fields["type"] = event.into();
    fields["task_id"] = call.id.as_str().into();
    context.report(&fields);
}

/// What was done is paid for, and the lead may be able to finish from it.
fn with_partial_work(reason: String, nested: &NestedGraph<'_>) -> String {
    match to_plain_text(current_turn(nested.state().messages())).as_str() {
        "" => reason,
        work => format!("{reason}\n\nIts last steps:\n{}", tail(work, MAX_PARTIAL_WORK_CHARS)),
    }
}
