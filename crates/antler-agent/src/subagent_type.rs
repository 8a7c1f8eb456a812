//! The kinds of subagent that the `task` tool can start.

use crate::CustomAgent;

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

    /// The type with this name. The error lists the names that exist.
    pub(crate) fn named(name: &str, custom_agents: &'a [CustomAgent]) -> Result<Self, String> {
        let name = name.to_ascii_lowercase();
        if let Some(built_in) = Self::built_in(&name) {
            return Ok(built_in);
        }
        if let Some(agent) = custom_agents.iter().find(|agent| agent.name.as_str() == name) {
            return Ok(Self::Custom(agent));
        }
        let custom_names: String = custom_agents.iter().map(|agent| format!(", {}", agent.name)).collect();
        Err(format!(
            "there is no `{name}`; the types are general-purpose, bash{custom_names}"
        ))
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::GeneralPurpose => "general-purpose",
            Self::Bash => "bash",
            Self::Custom(agent) => agent.name.as_str(),
        }
    }

    pub(crate) fn max_turns(&self) -> usize {
        match self {
            Self::GeneralPurpose | Self::Custom(_) => 150,
            Self::Bash => 60,
        }
    }
}
