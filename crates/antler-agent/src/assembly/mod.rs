//! Chooses an agent's model, tools, middleware and system prompt for one run.
//!
//! Only this module and its two users, `lead` and `subagent`, know the whole [`AgentConfig`]. Each tool and middleware
//! is given just the parts that it uses.

mod agent_config;
pub(crate) mod middleware;
mod prompt_inputs;
pub(crate) mod system_prompt;
pub(crate) mod tools;

pub(crate) use agent_config::{AgentConfig, AgentKind};
