//! The system prompts. What changes least comes first, so that providers' prompt caches hit.

use antler_sandbox::Confinement;

use super::fill;
use crate::agent_config::AgentConfig;
use crate::{AgentName, tools};

const BOOTSTRAP_SKILL: &str = "bootstrap";

/// The lead agent's prompt, without the date and the memory, which `PromptContextMiddleware` appends.
pub(crate) fn lead(setup: &AgentConfig) -> String {
    let AgentConfig { options, inputs, .. } = setup;
    join([
        Some(fill(include_str!("role.md"), &[("name", options.custom_agent().map_or("Antler", AgentName::as_str))])),
        section(include_str!("soul.md"), "soul", &inputs.soul),
        Some(include_str!("conduct.md").to_owned()),
        Some(folders(setup)),
        Some(include_str!("replies.md").to_owned()),
        skills(setup),
        options.subagent_enabled.then(|| delegation(setup)),
        custom_subagents(setup),
        options.is_plan_mode.then(|| include_str!("planning.md").to_owned()),
        options.is_bootstrap.then(|| bootstrap(options.agent_name.as_ref())),
        section(include_str!("user.md"), "user", &inputs.user),
    ])
}

pub(crate) fn subagent(setup: &AgentConfig, soul: &str) -> String {
    join([
        Some(include_str!("subagent.md").to_owned()),
        section(include_str!("soul.md"), "soul", soul),
        Some(include_str!("conduct.md").to_owned()),
        Some(folders(setup)),
        skills(setup),
        section(super::TODAY, "today", &setup.inputs.today),
    ])
}

fn join<const N: usize>(sections: [Option<String>; N]) -> String {
    sections.iter().flatten().map(|section| section.trim_end()).collect::<Vec<_>>().join("\n\n")
}

/// A section around one value, unless that is empty.
fn section(template: &str, name: &str, value: &str) -> Option<String> {
    (!value.is_empty()).then(|| fill(template, &[(name, value)]))
}

fn folders(setup: &AgentConfig) -> String {
    let mut text = include_str!("folders.md").to_owned();
    for mount in &setup.config.sandbox.mounts {
        let access = if mount.read_only { "read" } else { "read and write" };
        text +=
            &fill(include_str!("mount.md"), &[("path", &mount.container_path.to_string_lossy()), ("access", access)]);
        text.push('\n');
    }
    if tools::has_shell(setup) {
        let confinement = setup.services.sandbox().confinement();
        text += match confinement.has_virtual_paths() {
            true => include_str!("shell_mounted.md"),
            false => include_str!("shell_relative.md"),
        };
        if !setup.config.sandbox.allow_network && !matches!(confinement, Confinement::None { .. }) {
            text += include_str!("shell_offline.md");
        }
    }
    text
}

fn skills(setup: &AgentConfig) -> Option<String> {
    let is_listed = |name: &String| match &setup.inputs.settings.skills {
        _ if setup.options.is_bootstrap => name == BOOTSTRAP_SKILL,
        Some(allowed) => allowed.contains(name),
        None => true,
    };
    let entries = setup.inputs.skills.iter().filter_map(|skill| {
        let header = skill.header().ok().filter(|header| is_listed(&header.name))?;
        Some(format!("- {} ({}): {}\n", header.name, skill.path, header.description.replace('\n', " ")))
    });
    section(include_str!("skills.md"), "skills", &entries.collect::<String>())
}

fn delegation(setup: &AgentConfig) -> String {
    let concurrent = setup.options.max_concurrent_subagents().to_string();
    let total = setup.config.subagents.max_total_per_run.to_string();
    fill(include_str!("delegation.md"), &[("concurrent", &concurrent), ("total", &total)])
}

fn custom_subagents(setup: &AgentConfig) -> Option<String> {
    let entries = setup.inputs.custom_subagents.iter().map(|agent| {
        format!("- {}: {}\n", agent.name, agent.settings.description.as_deref().unwrap_or_default().replace('\n', " "))
    });
    section(include_str!("delegates.md"), "agents", &entries.collect::<String>())
}

fn bootstrap(agent: Option<&AgentName>) -> String {
    let name = agent.map_or_else(|| "their default agent".to_owned(), |name| format!("a new agent, {name}"));
    fill(include_str!("bootstrap.md"), &[("name", &name)])
}
