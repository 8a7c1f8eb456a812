//! Subagents: agents that the lead starts with the `task` tool.
//!
//! A subagent has a separate conversation, but shares the lead's workspace, budget and restrictions.

mod assemble;
mod task;
mod tool;

pub(crate) use tool::TaskTool;
