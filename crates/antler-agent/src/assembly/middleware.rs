//! Which middleware an agent has, and in what order.

use std::sync::Arc;

use antler_config::SummaryMode;
use antler_graph::Middleware;

use super::{AgentConfig, AgentKind, tools};
use crate::auxiliary_calls::AuxiliaryCalls;
use crate::middlewares::{
    Approval, BackgroundCommandsMiddleware, Clarification, DanglingToolCall, GoalReminder, LongResults, LoopDetection,
    MemoryMiddleware, Nudge, PromptContext, RefusedContent, SandboxMiddleware, SkillLoading, SubagentLimit,
    Summarization, ThreadData, Title, TodoList, TokenBudget, ToolErrorHandling, Uploads, UsageMiddleware,
    ViewImageMiddleware,
};
use crate::tools::sandbox::Reporter;
use crate::usage::CallerKind;

/// The middleware, outermost first. A subagent has the lead's safeguards, but none of the middleware that deals with
/// the user.
pub(crate) fn chain(agent: &AgentConfig, kind: AgentKind) -> Vec<Arc<dyn Middleware>> {
    let AgentConfig {
        env,
        options,
        inputs,
        budget,
        ..
    } = agent;
    let config = &env.config;
    let model = agent.model();
    let is_lead = kind == AgentKind::Lead;
    let mut chain: Vec<Arc<dyn Middleware>> = Vec::new();

    if is_lead {
        chain.push(Arc::new(ThreadData));
        chain.push(Arc::new(Uploads::new(env.sandbox.clone())));
        chain.push(Arc::new(SandboxMiddleware));
    }
    chain.push(Arc::new(Nudge));
    chain.push(Arc::new(DanglingToolCall));
    chain.push(Arc::new(ToolErrorHandling));
    let approval_tools = config
        .approval
        .tools
        .iter()
        .chain(&options.approval_tools)
        .cloned()
        .collect();
    chain.push(Arc::new(if is_lead {
        Approval::asking(approval_tools)
    } else {
        Approval::refusing(approval_tools)
    }));
    if config.tool_output.enabled {
        let sandbox = tools::can_read_files(agent).then(|| env.sandbox.clone());
        chain.push(Arc::new(LongResults::new(config.clone(), sandbox)));
    }
    chain.push(Arc::new(RefusedContent {
        model_name: model.name.clone(),
    }));
    if config.summarization.mode != SummaryMode::Never {
        chain.push(Arc::new(Summarization::new(
            config.clone(),
            model,
            *budget,
            AuxiliaryCalls::new(env),
        )));
    }
    let skills = agent.listed_skills().cloned().collect();
    chain.push(Arc::new(SkillLoading::new(
        skills,
        env.sandbox.clone(),
        model.context_window,
    )));
    if is_lead {
        chain.push(Arc::new(PromptContext::new(
            options.custom_agent(),
            &inputs.today,
            &inputs.memory,
        )));
        chain.push(Arc::new(GoalReminder));
        if options.is_plan_mode {
            chain.push(Arc::new(TodoList));
        }
        if config.title.enabled {
            chain.push(Arc::new(Title::new(config.title.clone(), AuxiliaryCalls::new(env))));
        }
        if config.memory.enabled {
            chain.push(Arc::new(MemoryMiddleware::new(options.custom_agent(), &config.memory)));
        }
    }
    if tools::has_shell(agent) {
        chain.push(Arc::new(BackgroundCommandsMiddleware {
            sandbox: env.sandbox.clone(),
            reporter: Reporter::new(&config.sandbox),
        }));
    }
    if model.supports_vision {
        chain.push(Arc::new(ViewImageMiddleware::default()));
    }
    if is_lead && options.subagent_enabled {
        chain.push(Arc::new(SubagentLimit::new(
            options.max_concurrent_subagents(),
            config.subagents.max_total_per_run,
        )));
    }
    if config.loop_detection.enabled {
        chain.push(Arc::new(LoopDetection {
            limits: config.loop_detection.clone(),
        }));
    }
    if budget.has_limits() {
        chain.push(Arc::new(TokenBudget::new(*budget)));
    }
    chain.extend_from_slice(&agent.additions.middleware);
    let caller = if is_lead {
        CallerKind::LeadAgent
    } else {
        CallerKind::Subagent
    };
    chain.push(Arc::new(UsageMiddleware {
        config: config.clone(),
        model_name: model.name.clone(),
        caller,
    }));
    if is_lead {
        chain.push(Arc::new(Clarification));
    }
    chain
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const EVERYTHING_ON: &str = "
models: [{name: m, use: 'langchain_openai:ChatOpenAI', model: m, supports_vision: true}]
summarization: {enabled: true}
token_budget: {enabled: true}
";

    #[tokio::test]
    async fn the_order_is_fixed() {
        let home = tempfile::tempdir().unwrap();
        let options = json!({"is_plan_mode": true, "subagent_enabled": true});
        let agent = AgentConfig::for_test(home.path(), EVERYTHING_ON, options).await;
        let names = |kind| {
            let names: Vec<_> = chain(&agent, kind)
                .iter()
                .map(|middleware| middleware.name().replace("Middleware", ""))
                .collect();
            names.join(" ")
        };
        assert_eq!(
            names(AgentKind::Lead),
            "ThreadData Uploads Sandbox Nudge DanglingToolCall ToolErrorHandling Approval LongResults RefusedContent \
             Summarization SkillLoading PromptContext Goal TodoList Title Memory BackgroundCommands ViewImage \
             SubagentLimit LoopDetection TokenBudget Usage Clarification"
        );
        assert_eq!(
            names(AgentKind::Subagent),
            "Nudge DanglingToolCall ToolErrorHandling Approval LongResults RefusedContent Summarization SkillLoading \
             BackgroundCommands ViewImage LoopDetection TokenBudget Usage"
        );
    }
}
