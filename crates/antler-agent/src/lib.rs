//! The lead agent, and what it keeps on disk: custom agents, skills and memory.
//!
//! Start at [`LeadAgent`]. A thread's messages belong to the user: whatever a middleware has to tell the model goes
//! into the model's request, and is never stored among them.

mod additions;
mod agent_config;
mod agents;
mod budget;
mod conversion;
mod file_cache;
mod files;
mod lead;
mod mcp;
mod memory;
mod middlewares;
mod options;
mod profile;
mod prompt_inputs;
mod prompts;
mod reply_json;
mod services;
mod skills;
mod state;
mod subagent;
mod suggestions;
mod tools;
mod transcript;
mod usage;

pub use additions::Additions;
pub use agents::{AgentChanges, AgentError, AgentName, AgentSettings, Agents, CustomAgent, InvalidAgentName};
pub use lead::{LeadAgent, make_lead_agent};
pub use mcp::{Mcp, McpServers, McpStatus};
pub use memory::{Memories, Memory, MemoryUpdate};
pub use middlewares::guards;
pub use profile::Profile;
pub use services::Services;
pub use skills::{InstallError, Skill, SkillCategory, SkillHeader, Skills};
pub use state::thread_state;
pub use suggestions::suggest_questions;
pub use tools::count_search_results;
