//! The system prompts. The sections that change least come first, to get more hits in providers' prompt caches.

use antler_config::SandboxConfig;
use antler_sandbox::Confinement;

use super::{AgentConfig, tools};
use crate::AgentName;
use crate::prompts::{self, fill};

/// The lead agent's prompt, without the date and the memory, which `PromptContextMiddleware` appends.
pub(crate) fn lead(agent: &AgentConfig) -> String {
    let AgentConfig { options, inputs, .. } = agent;
    join([
        Some(fill(
            include_str!("../prompts/role.md"),
            &[("name", options.custom_agent().map_or("Antler", AgentName::as_str))],
        )),
        section(include_str!("../prompts/soul.md"), "soul", &inputs.soul),
        Some(include_str!("../prompts/conduct.md").to_owned()),
        Some(folders(agent)),
        Some(include_str!("../prompts/replies.md").to_owned()),
        skills(agent),
        mcp_instructions(agent),
        options.subagent_enabled.then(|| delegation(agent)),
        custom_subagents(agent),
        options
            .is_plan_mode
            .then(|| include_str!("../prompts/planning.md").to_owned()),
        options.is_bootstrap.then(|| bootstrap(options.agent_name.as_ref())),
        section(include_str!("../prompts/user.md"), "user", &inputs.user_profile),
    ])
}

/// A subagent's prompt. `soul` is a custom agent's own instructions, from its `SOUL.md`, and may be empty.
pub(crate) fn subagent(agent: &AgentConfig, soul: &str) -> String {
    join([
        Some(include_str!("../prompts/subagent.md").to_owned()),
        section(include_str!("../prompts/soul.md"), "soul", soul),
        Some(include_str!("../prompts/conduct.md").to_owned()),
        Some(folders(agent)),
        skills(agent),
        mcp_instructions(agent),
        section(prompts::TODAY, "today", &agent.inputs.today),
    ])
}

fn join<const N: usize>(sections: [Option<String>; N]) -> String {
    sections
        .iter()
        .flatten()
        .map(|section| section.trim_end())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Fills the placeholder `name` in `template` with `value`. Returns `None` if the value is empty.
fn section(template: &str, name: &str, value: &str) -> Option<String> {
    (!value.is_empty()).then(|| fill(template, &[(name, value)]))
}

fn folders(agent: &AgentConfig) -> String {
    let mut text = include_str!("../prompts/folders.md").to_owned();
    for mount in &agent.env.config.sandbox.mounts {
        let access = if mount.read_only { "read" } else { "read and write" };
        text += &fill(
            include_str!("../prompts/mount.md"),
            &[("path", &mount.container_path.to_string_lossy()), ("access", access)],
        );
        text.push('\n');
    }
    if tools::has_shell(agent) {
        let confinement = agent.env.sandbox.confinement();
        text += match confinement.has_virtual_paths() {
            true => include_str!("../prompts/shell_mounted.md"),
            false => include_str!("../prompts/shell_relative.md"),
        };
        text += &agent.inputs.installed;
        text += &shell_network(&agent.env.config.sandbox, confinement).unwrap_or_default();
    }
    text
}

/// The prompt text that describes the shell's network restrictions, or `None` if there are no restrictions.
fn shell_network(config: &SandboxConfig, confinement: &Confinement) -> Option<String> {
    if config.allow_network || matches!(confinement, Confinement::None { .. }) {
        return None;
    }
    if config.allowed_hosts.is_empty() || !confinement.can_limit_hosts() {
        return Some(include_str!("../prompts/shell_offline.md").to_owned());
    }
    let hosts: Vec<_> = config.allowed_hosts.iter().map(ToString::to_string).collect();
    section(include_str!("../prompts/shell_hosts.md"), "hosts", &hosts.join(", "))
}

fn skills(agent: &AgentConfig) -> Option<String> {
    let has_shell = tools::has_shell(agent);
    let entries = agent.listed_skills().filter_map(|skill| {
        let header = skill.header().ok()?;
        let mut entry = format!(
            "- {} ({}): {}",
            header.name,
            skill.path,
            header.description.replace('\n', " ")
        );
        // `inputs.unmet_needs` assumes the configured shell, but a custom agent's tool groups may exclude `bash`.
        let unmet = if has_shell {
            agent.inputs.unmet_needs.get(&skill.path).cloned()
        } else {
            skill.unmet_needs(None)
        };
        if let Some(unmet) = unmet {
            entry = format!("{entry} {unmet}");
        }
        Some(entry + "\n")
    });
    section(
        include_str!("../prompts/skills.md"),
        "skills",
        &entries.collect::<String>(),
    )
}

fn mcp_instructions(agent: &AgentConfig) -> Option<String> {
    section(
        include_str!("../prompts/mcp_instructions.md"),
        "servers",
        &agent.inputs.mcp_servers.instructions(),
    )
}

fn delegation(agent: &AgentConfig) -> String {
    let concurrent = agent.options.max_concurrent_subagents().to_string();
    let total = agent.env.config.subagents.max_total_per_run.to_string();
    fill(
        include_str!("../prompts/delegation.md"),
        &[("concurrent", &concurrent), ("total", &total)],
    )
}

fn custom_subagents(agent: &AgentConfig) -> Option<String> {
    let entries = agent.inputs.custom_subagents.iter().map(|custom| {
        let description = custom.settings.description.as_deref().unwrap_or_default();
        format!("- {}: {}\n", custom.name, description.replace('\n', " "))
    });
    section(
        include_str!("../prompts/delegates.md"),
        "agents",
        &entries.collect::<String>(),
    )
}

/// The section for a conversation in which the user defines `agent`, or the default agent if that is `None`.
fn bootstrap(agent: Option<&AgentName>) -> String {
    let name = agent.map_or_else(
        || "their default agent".to_owned(),
        |name| format!("a new agent, {name}"),
    );
    fill(include_str!("../prompts/bootstrap.md"), &[("name", &name)])
}
