//! The middleware, one in each file. `assembly::middleware` decides which of them an agent has, and their order.

mod approval;
mod background_commands;
mod clarification;
mod dangling_tool_call;
mod goal_reminder;
mod long_results;
mod loop_detection;
mod memory;
mod notes;
mod nudge;
mod prompt_context;
mod refused_content;
mod sandbox;
mod skill_loading;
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

use antler_graph::Middleware;
pub(crate) use approval::{Approval, inherited_approvals};
pub(crate) use background_commands::BackgroundCommandsMiddleware;
pub(crate) use clarification::Clarification;
pub(crate) use dangling_tool_call::DanglingToolCall;
pub(crate) use goal_reminder::GoalReminder;
pub(crate) use long_results::LongResults;
pub(crate) use loop_detection::{LoopDetection, was_stopped_by_loop_detection};
pub(crate) use memory::MemoryMiddleware;
pub(crate) use nudge::Nudge;
pub(crate) use prompt_context::PromptContext;
pub(crate) use refused_content::RefusedContent;
pub(crate) use sandbox::SandboxMiddleware;
pub(crate) use skill_loading::SkillLoading;
pub(crate) use subagent_limit::SubagentLimit;
pub use summarization::ContextUse;
pub(crate) use summarization::{CompactOnly, REQUESTED_SUMMARY, Summarization};
pub(crate) use thread_data::ThreadData;
pub(crate) use title::Title;
pub(crate) use todo_list::TodoList;
pub(crate) use token_budget::{TokenBudget, ran_out_of_budget};
pub(crate) use tool_errors::ToolErrorHandling;
pub(crate) use uploads::Uploads;
pub(crate) use usage::UsageMiddleware;
pub(crate) use view_image::ViewImageMiddleware;

/// The middleware that any agent needs in order to continue after a cancelled run or a bad tool call.
pub fn recovery_middleware() -> Vec<Arc<dyn Middleware>> {
    vec![Arc::new(DanglingToolCall), Arc::new(ToolErrorHandling)]
}
