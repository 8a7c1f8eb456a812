//! The lead agent, which talks to the user and delegates to subagents, and what it keeps on disk: custom agents, skills
//! and memory.
//!
//! Start at [`LeadAgent`]. A thread's messages belong to the user: whatever a middleware has to tell the model goes
//! into the model's request, and is never stored among them.

mod additions;
mod agents;
mod assembly;
mod auxiliary_calls;
mod budget;
mod conversion;
mod documents;
mod file_cache;
mod files;
mod goal;
mod lead;
mod mcp;
mod memory;
mod middlewares;
mod options;
mod polish;
mod profile;
mod prompts;
mod python;
mod reply_json;
mod services;
mod shell_inventory;
mod skills;
mod state;
mod subagent;
mod subagent_type;
mod suggestions;
mod task_outcome;
mod tool_names;
mod tools;
mod transcript;
mod usage;
mod user_converter;
mod workspace;

pub use additions::Additions;
pub use agents::{
    AgentChanges, AgentError, AgentName, AgentSettings, Agents, CustomAgent, InvalidAgentName, ModelChanges,
};
pub use documents::{DocumentError, Documents};
pub use goal::Goal;
pub use lead::LeadAgent;
pub use mcp::{Mcp, McpServers, McpStatus};
pub use memory::{FactFields, Memories, Memory, MemoryEdit, MemoryEditError, MemoryUpdate};
pub use middlewares::{ContextUse, recovery_middleware};
pub use polish::polish_draft;
pub use profile::Profile;
pub use services::Services;
pub use shell_inventory::ShellInventory;
pub use skills::{IfInstalled, InstallError, PersonalSkills, Skill, SkillCategory, SkillHeader, Skills};
pub use state::thread_state;
pub use suggestions::suggest_questions;
pub use usage::CallerKind;
