//! The lead agent, and what it keeps on disk: custom agents, skills and memory.
//!
//! Start at [`make_lead_agent`]. The transcript is the user's: whatever a middleware has to tell the model goes into
//! the model's request, never into the thread's messages.

mod additions;
mod agents;
mod briefing;
mod budget;
mod conversion;
mod file_cache;
mod files;
mod lead;
mod mcp;
mod memory;
mod metering;
mod middlewares;
mod options;
mod profile;
mod prompts;
mod reply_json;
mod services;
mod setup;
mod skills;
mod state;
mod subagent;
mod suggestions;
mod tools;
mod transcript;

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
