//! Imports a whole installation of DeerFlow's August 2026 version, from its data folder and its database.
//!
//! DeerFlow's API cannot be used for this, because it exposes neither password hashes nor other users' threads.

mod folder;
mod memory;
mod personal;
mod threads;
mod transcript;
mod tree;
mod users;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use antler_config::{AppConfig, DatabaseConfig};
use antler_storage::{DeerFlowAgent, DeerFlowDatabase, DeerFlowThread};
use anyhow::{Context, Result};
use folder::SourceFolder;
use users::{NO_USER, User};

use super::copy::Copier;
use super::report::{Counts, Report};
use crate::assembly::Assembly;
use crate::cli::{Exit, printable};

/// The tables that are not imported, each with a description for the report.
const SKIPPED_TABLES: [(&str, &str); 6] = [
    ("scheduled_tasks", "Scheduled tasks"),
    ("runs", "Records of runs, with their token usage"),
    ("feedback", "Ratings of replies"),
    ("channel_connections", "Connections to chat bots"),
    ("mcp_tasks", "MCP tasks"),
    ("store", "Store items"),
];

pub(super) struct Installation {
    folder: SourceFolder,
    database: DeerFlowDatabase,
}

impl Installation {
    /// `database` is a SQLite file or a PostgreSQL URI, if the database is not at its default place in `folder`.
    pub(super) async fn open(folder: &Path, database: Option<&str>, config: &AppConfig) -> Result<Self> {
        let folder = SourceFolder::find(folder)?;
        folder.ensure_not_target(config)?;
        let database = match database {
            Some(uri) if DatabaseConfig::postgres(uri).is_some() => DeerFlowDatabase::open_postgres(uri).await?,
            file => {
                let file = file.map_or_else(|| folder.default_database(), PathBuf::from);
                let opened = DeerFlowDatabase::open_sqlite(&file).await;
                opened.context("name DeerFlow's SQLite file or PostgreSQL URI with --from-database")?
            }
        };
        Ok(Self { folder, database })
    }

    pub(super) async fn import(mut self, assembly: &Assembly) -> Result<Exit> {
        let report = Report::default();
        let threads = self.database.threads().await?;
        let agents = self.database.agents().await?;
        let mut user_ids = BTreeSet::from_iter(self.folder.user_ids()?);
        user_ids.extend(threads.iter().map(|thread| user_of(thread).to_owned()));
        user_ids.extend(agents.iter().map(|agent| agent.user_id.clone()));
        if self.folder.has_shared_data() {
            user_ids.insert(NO_USER.to_owned());
        }
        for user in users::import(assembly, self.database.users().await?, user_ids, &report).await? {
            let threads = Vec::from_iter(threads.iter().filter(|thread| user_of(thread) == user.id));
            let agents = Vec::from_iter(agents.iter().filter(|agent| agent.user_id == user.id));
            self.import_user(assembly, &user, &threads, &agents, &report).await?;
        }
        self.report_skipped(&threads, &report).await?;
        writeln!(io::stdout(), "\nLeft behind, or changed:")?;
        Ok(report.finish()?)
    }

    async fn import_user(
        &mut self,
        assembly: &Assembly,
        user: &User,
        threads: &[&DeerFlowThread],
        agents: &[&DeerFlowAgent],
        report: &Report,
    ) -> Result<()> {
        writeln!(io::stdout(), "{}", printable(&user.label))?;
        let runtime = assembly.runtime.for_owner(user.owner.clone());
        let copier = Copier {
            runtime: &runtime,
            default_graph: &assembly.default_graph,
            report,
        };
        let mut counts = Counts::default();
        for thread in threads {
            let outcome = threads::import(&mut self.database, &self.folder, &copier, thread).await;
            report.count(&mut counts, format_args!("the thread {}", thread.id), outcome)?;
        }
        writeln!(io::stdout(), "  Threads: {counts}")?;
        let config = runtime.config();
        tokio::task::block_in_place(|| personal::import(&self.folder, user, agents, &config, report))
    }

    async fn report_skipped(&mut self, threads: &[DeerFlowThread], report: &Report) -> Result<()> {
        report.note("Sessions, and each thread's earlier checkpoints and other branches, are not imported.");
        for (table, description) in SKIPPED_TABLES {
            match self.database.count_rows(table).await? {
                0 => {}
                count => report.note(format!("{description}: {count} not imported.")),
            }
        }
        let listed = BTreeSet::from_iter(threads.iter().map(|thread| thread.id.as_str()));
        for id in self.database.checkpointed_threads().await? {
            if !listed.contains(id.as_str()) {
                report.note(format!(
                    "Thread {id} has checkpoints, but is in no user's list, and is not imported."
                ));
            }
        }
        for path in tokio::task::block_in_place(|| self.folder.skipped_paths(threads))? {
            report.note(format!("Not imported: {}", path.display()));
        }
        Ok(())
    }
}

fn user_of(thread: &DeerFlowThread) -> &str {
    thread.user_id.as_deref().unwrap_or(NO_USER)
}
