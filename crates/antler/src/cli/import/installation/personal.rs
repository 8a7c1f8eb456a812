//! Imports a user's profile, custom agents, memory and skills. This module does blocking I/O.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use antler_agent::AgentName;
use antler_config::AppConfig;
use antler_storage::DeerFlowAgent;
use anyhow::Result;

use super::folder::SourceFolder;
use super::memory::{self, MemoryFile};
use super::tree::{self, Links, entries, name_of};
use super::users::{NO_USER, User};
use crate::cli::import::report::{CopyOutcome, Counts, Report};

/// The folder under `agents/` that holds the facts of the default agent.
const DEFAULT_AGENT: &str = "__default__";
const MEMORY_FILE: &str = "memory.json";
const SKILL_STATES_FILE: &str = "_skill_states.json";

struct Importer<'a> {
    folder: &'a SourceFolder,
    user: &'a User,
    /// The user's folder in DeerFlow's data folder.
    source: PathBuf,
    /// Antler's configuration, with its paths scoped to this user.
    config: &'a AppConfig,
    report: &'a Report,
}

pub(super) fn import(
    folder: &SourceFolder,
    user: &User,
    stored_agents: &[&DeerFlowAgent],
    config: &AppConfig,
    report: &Report,
) -> Result<()> {
    let importer = Importer {
        folder,
        user,
        source: folder.user_folder(&user.id),
        config,
        report,
    };
    // DeerFlow has one profile for all users.
    tree::merge(
        &folder.root().join("USER.md"),
        &config.paths.personal.join("USER.md"),
        Links::Skip,
        report,
    )?;
    writeln!(io::stdout(), "  Custom agents: {}", importer.agents(stored_agents)?)?;
    writeln!(io::stdout(), "  Memory facts: {}", importer.memories()?)?;
    writeln!(io::stdout(), "  Skills: {}", importer.skills()?)?;
    Ok(())
}

impl Importer<'_> {
    /// Imports the user's custom agents, and the shared agents in the root of the data folder. A user's agent overrides
    /// a shared agent with the same name.
    fn agents(&self, stored: &[&DeerFlowAgent]) -> Result<Counts> {
        let mut counts = Counts::default();
        for agent in stored {
            self.report.count(
                &mut counts,
                format_args!("the agent {}", agent.name),
                self.stored_agent(agent),
            )?;
        }
        let mut folders = BTreeMap::new();
        for base in [self.folder.root(), &self.source] {
            let agents = entries(&base.join("agents"))?
                .into_iter()
                .filter(|folder| folder.join("config.yaml").exists());
            folders.extend(agents.map(|folder| (name_of(&folder).into_owned(), folder)));
        }
        folders.retain(|name, _| stored.iter().all(|agent| agent.name != *name));
        for (name, folder) in folders {
            self.report
                .count(&mut counts, folder.display(), self.agent_files(&name, &folder))?;
        }
        Ok(counts)
    }

    fn stored_agent(&self, agent: &DeerFlowAgent) -> Result<CopyOutcome> {
        let target = self.agent_folder(&agent.name)?;
        let mut settings = agent.config.clone();
        settings.insert("name".to_owned(), agent.name.as_str().into());
        // The settings are written as JSON, which is also valid YAML.
        let added = tree::write_new(&target.join("SOUL.md"), &agent.soul)?
            + tree::write_new(&target.join("config.yaml"), &serde_json::to_string_pretty(&settings)?)?;
        Ok(outcome(added))
    }

    fn agent_files(&self, name: &str, folder: &Path) -> Result<CopyOutcome> {
        let target = self.agent_folder(name)?;
        let mut added = 0;
        for file in entries(folder)? {
            let name = name_of(&file);
            if !name.starts_with('.') && !matches!(&*name, "facts" | MEMORY_FILE) {
                added += tree::merge(&file, &target.join(&*name), Links::Skip, self.report)?;
            }
        }
        Ok(outcome(added))
    }

    fn agent_folder(&self, name: &str) -> Result<PathBuf> {
        Ok(self
            .config
            .paths
            .personal
            .join("agents")
            .join(name.parse::<AgentName>()?.to_string()))
    }

    fn memories(&self) -> Result<Counts> {
        let mut counts = Counts::default();
        let mut bases = vec![self.source.as_path()];
        if self.user.id == NO_USER {
            bases.push(self.folder.root());
        }
        for base in bases {
            let mut memory_files =
                BTreeMap::from([(DEFAULT_AGENT.to_owned(), self.config.memory.storage_path.clone())]);
            for folder in entries(&self.config.paths.personal.join("agents"))?
                .into_iter()
                .filter(|path| path.is_dir())
            {
                memory_files.insert(name_of(&folder).into_owned(), folder.join(MEMORY_FILE));
            }
            for (agent, target) in &memory_files {
                if let Err(error) = self.memory(base, agent, target, &mut counts) {
                    self.report
                        .count(&mut counts, format_args!("a memory of {}", self.user.label), Err(error))?;
                }
            }
            for folder in entries(&base.join("agents"))?
                .into_iter()
                .filter(|path| !memory_files.contains_key(&*name_of(path)))
            {
                self.report.note(format!(
                    "Not imported, because it defines no agent: {}",
                    folder.display()
                ));
            }
        }
        Ok(counts)
    }

    /// Imports one agent's memory. In DeerFlow all of a user's agents share the summaries, so each agent gets a copy.
    fn memory(&self, base: &Path, agent: &str, target: &Path, counts: &mut Counts) -> Result<()> {
        let folder = base.join("agents").join(agent);
        let user_memory = MemoryFile::read(&base.join(MEMORY_FILE))?;
        let agent_memory = MemoryFile::read(&folder.join(MEMORY_FILE))?;
        let mut memory = MemoryFile::read(target)?;
        memory.add_summaries(&agent_memory);
        memory.add_summaries(&user_memory);
        // DeerFlow's older format keeps the facts inside `memory.json`. The default agent's are in the user's file.
        let older_format_file = if agent == DEFAULT_AGENT {
            &user_memory
        } else {
            &agent_memory
        };
        for fact in older_format_file.facts() {
            self.report.count(counts, "a fact", memory.add_fact(fact.clone()))?;
        }
        for file in memory::fact_files(&folder)? {
            let outcome = memory::read_fact(&file).and_then(|fact| memory.add_fact(fact));
            self.report.count(counts, file.display(), outcome)?;
        }
        memory.save()
    }

    /// Imports the user's custom skills. Operators have no personal skills, so for them this only adds a note that says
    /// where to copy the skills.
    fn skills(&self) -> Result<Counts> {
        let source = self.source.join("skills");
        let paths = &self.config.paths;
        let mut counts = Counts::default();
        if self.user.owner.is_operator() {
            for path in entries(&source)?.into_iter().filter(|path| name_of(path) == "custom") {
                let shared = paths.skills.join("custom");
                self.report.note(format!(
                    "Not imported: {}. To offer these skills to all users, copy them to {}.",
                    path.display(),
                    shared.display()
                ));
            }
            return Ok(counts);
        }
        let target = paths.personal.join("skills");
        for skill in entries(&source.join("custom"))? {
            let name = name_of(&skill);
            if name.starts_with('.') {
                self.report.note(format!("Not imported: {}", skill.display()));
                continue;
            }
            let added = tree::merge(&skill, &target.join("custom").join(&*name), Links::Skip, self.report);
            self.report.count(&mut counts, skill.display(), added.map(outcome))?;
        }
        tree::merge(
            &source.join(SKILL_STATES_FILE),
            &target.join(SKILL_STATES_FILE),
            Links::Skip,
            self.report,
        )?;
        Ok(counts)
    }
}

fn outcome(added_files: usize) -> CopyOutcome {
    if added_files > 0 {
        CopyOutcome::Copied
    } else {
        CopyOutcome::AlreadyPresent
    }
}
