//! The layout of DeerFlow's data folder.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use antler_config::{AppConfig, DatabaseConfig};
use antler_storage::DeerFlowThread;
use anyhow::{Context, Result, ensure};

use super::tree::{entries, name_of};
use super::user_of;

/// The entries that DeerFlow stored in the root of its data folder before it had users, and still reads from there.
const SHARED_DATA: [&str; 3] = ["USER.md", "memory.json", "agents"];
const USER_DATA: [&str; 4] = ["memory.json", "agents", "skills", "threads"];
/// Entries that are left out without a note: caches, and the key that signs DeerFlow's sessions. The key is not needed,
/// because sessions are not imported.
const DISPOSABLE: [&str; 3] = ["skills_view", ".retrieval", ".jwt_secret"];

pub(super) struct SourceFolder(PathBuf);

impl SourceFolder {
    /// `path` is the data folder, DeerFlow's `backend` folder, or its checkout.
    pub(super) fn find(path: &Path) -> Result<Self> {
        let candidates = [
            path.join("backend/.deer-flow"),
            path.join(".deer-flow"),
            path.to_owned(),
        ];
        let found = candidates
            .into_iter()
            .find(|folder| folder.join("users").is_dir() || folder.join("data/deerflow.db").is_file());
        let found = found.with_context(|| {
            format!(
                "{} is not a DeerFlow data folder: it has neither users/ nor data/deerflow.db",
                path.display()
            )
        })?;
        Ok(Self(found.canonicalize()?))
    }

    /// Fails if Antler's data folder or database is inside the source, because the import would then modify the source.
    /// This is easy to hit, since both programs have the same default data folder.
    pub(super) fn ensure_not_target(&self, config: &AppConfig) -> Result<()> {
        let database = match &config.database {
            DatabaseConfig::Sqlite { path } => Some(path),
            DatabaseConfig::Postgres { .. } => None,
        };
        for target in [&config.paths.home].into_iter().chain(database) {
            let existing_part = target.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
            ensure!(
                !existing_part.is_some_and(|path| path.starts_with(&self.0)),
                "Antler would write to {}, which is part of the source; rename DeerFlow's data folder, and import from its new name",
                target.display()
            );
        }
        Ok(())
    }

    pub(super) fn root(&self) -> &Path {
        &self.0
    }

    pub(super) fn default_database(&self) -> PathBuf {
        self.0.join("data/deerflow.db")
    }

    pub(super) fn user_folder(&self, user_id: &str) -> PathBuf {
        self.0.join("users").join(user_id)
    }

    pub(super) fn user_ids(&self) -> io::Result<Vec<String>> {
        let folders = entries(&self.0.join("users"))?.into_iter().filter(|path| path.is_dir());
        Ok(folders.map(|folder| name_of(&folder).into_owned()).collect())
    }

    pub(super) fn has_shared_data(&self) -> bool {
        SHARED_DATA.iter().any(|name| self.0.join(name).exists())
    }

    /// The folders that may contain a thread's files: one under its user, and the legacy one in the root.
    pub(super) fn thread_folders(&self, thread: &DeerFlowThread) -> [PathBuf; 2] {
        [self.user_folder(user_of(thread)), self.0.clone()].map(|base| base.join("threads").join(&thread.id))
    }

    /// Lists the paths that the import skips, except for empty folders.
    pub(super) fn skipped_paths(&self, threads: &[DeerFlowThread]) -> io::Result<Vec<PathBuf>> {
        let imported_threads: HashSet<_> = threads.iter().flat_map(|thread| self.thread_folders(thread)).collect();
        let user_folders = Vec::from_iter(self.user_ids()?.iter().map(|id| self.user_folder(id)));
        let mut skipped = entries_except(&self.0, &[&SHARED_DATA[..], &["users", "threads", "data"]].concat())?;
        for folder in &user_folders {
            skipped.extend(entries_except(folder, &USER_DATA)?);
            skipped.extend(entries_except(
                &folder.join("skills"),
                &["custom", "_skill_states.json"],
            )?);
        }
        for base in user_folders.iter().chain([&self.0]) {
            for folder in entries(&base.join("threads"))? {
                if imported_threads.contains(&folder) {
                    skipped.extend(entries_except(&folder, &["user-data"])?);
                } else {
                    skipped.push(folder);
                }
            }
        }
        skipped.retain(|path| contains_files(path));
        // The import does not follow symlinks, so symlinked folders are skipped too.
        for base in user_folders.iter().chain([&self.0]) {
            let folders = ["agents", "skills/custom"].map(|name| base.join(name));
            skipped.extend(folders.into_iter().filter(|folder| folder.is_symlink()));
        }
        Ok(skipped)
    }
}

fn entries_except(folder: &Path, imported: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut paths = entries(folder)?;
    paths.retain(|path| {
        let name = name_of(path);
        !(imported.contains(&&*name) || DISPOSABLE.contains(&&*name) || name.ends_with(".lock"))
    });
    Ok(paths)
}

fn contains_files(path: &Path) -> bool {
    path.is_symlink()
        || !path.is_dir()
        || entries(path).map_or(true, |inside| inside.iter().any(|path| contains_files(path)))
}
