//! The hooks around the agent's steps, a file each.

mod approval;
mod clarification;
mod dangling_tool_call;
mod long_results;
mod loop_detection;
mod memory;
mod notes;
mod prompt_context;
mod refused_content;
mod sandbox;
mod subagent_limit;
mod summarization;
mod thread_data;
mod title;
mod todo_list;
mod token_budget;
mod tool_errors;
mod uploads;
mod usage;
mod view_image;

use std::sync::Arc;

use antler_config::SummaryMode;
use antler_graph::Middleware;
pub(crate) use approval::inherited_approvals;
pub(crate) use loop_detection::was_stopped_looping;
pub(crate) use token_budget::ran_out_of_budget;

use crate::agent_config::{AgentConfig, AgentKind};

/// The active middleware, in order. A subagent has the lead's guards, but nothing that faces the user.
pub(crate) fn chain(setup: &Arc<AgentConfig>, agent_kind: AgentKind) -> Vec<Arc<dyn Middleware>> {
    let AgentConfig { config, options, inputs, .. } = &**setup;
    let lead = agent_kind == AgentKind::Lead;
    let all = [
        when(lead, thread_data::ThreadData),
        when(lead, uploads::Uploads::new(setup)),
        when(lead, sandbox::Sandbox),
        when(true, dangling_tool_call::DanglingToolCall),
        when(true, tool_errors::ToolErrorHandling),
        when(true, approval::Approval::new(setup, agent_kind)),
        when(config.tool_output.enabled, long_results::LongResults::new(setup)),
        when(true, refused_content::RefusedContent { model_name: setup.model().name.clone() }),
        when(config.summarization.mode != SummaryMode::Never, summarization::Summarization::new(setup)),
        when(lead, prompt_context::PromptContext::new(options.custom_agent(), &inputs.today, &inputs.memory)),
        when(lead && options.is_plan_mode, todo_list::TodoList),
        when(lead && config.title.enabled, title::Title::new(setup)),
        when(lead && config.memory.enabled, memory::Memory::new(setup)),
        when(setup.model().supports_vision, view_image::ViewImage::default()),
        when(lead && options.subagent_enabled, subagent_limit::SubagentLimit::new(setup)),
        when(config.loop_detection.enabled, loop_detection::LoopDetection::new(setup)),
        when(setup.budget.has_limits(), token_budget::TokenBudget::new(setup.budget)),
    ];
    let innermost = [when(true, usage::Usage::new(setup, agent_kind)), when(lead, clarification::Clarification)];
    all.into_iter().flatten().chain(setup.additions().middleware).chain(innermost.into_iter().flatten()).collect()
}

/// What any agent needs to go on after a cancel or a bad call.
pub fn guards() -> Vec<Arc<dyn Middleware>> {
    vec![Arc::new(dangling_tool_call::DanglingToolCall), Arc::new(tool_errors::ToolErrorHandling)]
}

fn when(is_active: bool, middleware: impl Middleware + 'static) -> Option<Arc<dyn Middleware>> {
    is_active.then(|| Arc::new(middleware) as _)
}

#[cfg(test)]
mod tests {
    use antler_config::{AppConfig, Environment};
    use antler_graph::RunConfig;
    use serde_json::{from_value, json};

    use super::*;

    const EVERYTHING_ON: &str = "
models: [{name: m, use: 'langchain_openai:ChatOpenAI', model: m, supports_vision: true}]
summarization: {enabled: true}
token_budget: {enabled: true}
";

    #[tokio::test]
    async fn the_order_is_fixed() {
        let home = tempfile::tempdir().unwrap();
        let config = AppConfig::from_yaml(EVERYTHING_ON, Environment::empty(home.path())).unwrap();
        let context = from_value(json!({"is_plan_mode": true, "subagent_enabled": true})).unwrap();
        let mut run = RunConfig { context, ..RunConfig::default() };
        run.extensions.insert(Arc::new(config));
        let setup = AgentConfig::of(&run).await.unwrap();
        let names = |agent_kind| {
            let names: Vec<_> =
                chain(&setup, agent_kind).iter().map(|one| one.name().replace("Middleware", "")).collect();
            names.join(" ")
        };
        assert_eq!(
            names(AgentKind::Lead),
            "ThreadData Uploads Sandbox DanglingToolCall ToolErrorHandling Approval LongResults RefusedContent \
             Summarization PromptContext TodoList Title Memory ViewImage SubagentLimit LoopDetection TokenBudget Usage Clarification"
        );
        assert_eq!(
            names(AgentKind::Subagent),
            "DanglingToolCall ToolErrorHandling Approval LongResults RefusedContent Summarization ViewImage \
             LoopDetection TokenBudget Usage"
        );
    }
}
