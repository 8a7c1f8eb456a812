//! The memory files: reading them, and changing them without losing an update.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use antler_config::AppConfig;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::Memory;
use crate::file_cache::FileCache;
use crate::files::{LockedFolder, blocking, if_present, read_text};
use crate::{AgentName, Agents};

/// Access to every agent's memory. An `agent` of `None` means the default agent.
#[derive(Default)]
pub struct Memories {
    parsed: FileCache<serde_json::Result<Memory>>,
    update_locks: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
    /// The error of each user's latest update, keyed by the user's folder.
    last_errors: Mutex<HashMap<PathBuf, Option<String>>>,
}

impl Memories {
    /// Reads the memory from disk, bypassing the cache.
    pub async fn read(&self, config: &AppConfig, agent: Option<&AgentName>) -> io::Result<Memory> {
        let file = MemoryFile::of(config, agent);
        let home = config.paths.home.clone();
        blocking(move || Ok(file.read()?.with_default_timestamps(&creation_time(&home)))).await
    }

    /// Why the latest update failed, if it did.
    pub fn last_error(&self, config: &AppConfig) -> Option<String> {
        self.last_errors.lock().get(&config.paths.personal)?.clone()
    }

    pub(super) fn set_last_error(&self, config: &AppConfig, error: Option<String>) {
        self.last_errors.lock().insert(config.paths.personal.clone(), error);
    }

    /// The memory as text for the system prompt. A broken file is logged and gives an empty text, so the run goes on.
    /// Blocks.
    pub(crate) fn for_prompt(&self, config: &AppConfig, agent: Option<&AgentName>) -> String {
        if !(config.memory.enabled && config.memory.injection_enabled) {
            return String::new();
        }
        let path = MemoryFile::of(config, agent).path;
        match self.parsed.get(&path, Memory::parse).as_ref().map(Option::as_deref) {
            Ok(Some(Ok(memory))) => return memory.for_prompt(config.memory.max_injection_tokens),
            Ok(Some(Err(error))) => tracing::warn!("{} is left out of the prompt: {error}", path.display()),
            Err(error) => tracing::warn!("{} cannot be read: {error}", path.display()),
            Ok(None) => {}
        }
        String::new()
    }

    /// Waits until no other update, in any process, works on `file`. An update rewrites summaries from what it read
    /// before its model call, so the lock must be held during that call. Returns `None` if the agent has been deleted.
    pub(super) async fn lock_for_update(&self, file: &MemoryFile) -> io::Result<Option<UpdateLock>> {
        let in_process_lock = self.update_locks.lock().entry(file.path.clone()).or_default().clone();
        let file = file.clone();
        let _in_process = in_process_lock.lock_owned().await;
        blocking(move || {
            Ok(if_present(file.lock())?.map(|_across_processes| UpdateLock {
                _across_processes,
                _in_process,
            }))
        })
        .await
    }
}

/// An update takes the in-process lock before the file lock. Waiting for the file lock blocks a thread, so this order
/// keeps a process from blocking more than one thread per file.
pub(super) struct UpdateLock {
    _across_processes: File,
    _in_process: OwnedMutexGuard<()>,
}

#[derive(Clone)]
pub(super) struct MemoryFile {
    path: PathBuf,
    is_custom_agent: bool,
}

impl MemoryFile {
    pub(super) fn of(config: &AppConfig, agent: Option<&AgentName>) -> Self {
        let path = match agent {
            Some(name) => Agents::new(config).folder(name).join("memory.json"),
            None => config.memory.storage_path.clone(),
        };
        Self {
            path,
            is_custom_agent: agent.is_some(),
        }
    }

    /// Locks a `.lock` file next to the memory file. Locking the memory file would not work, because each write
    /// replaces it. Nor would locking its folder, because NFS does not share folder locks between machines.
    fn lock(&self) -> io::Result<File> {
        if !self.is_custom_agent
            && let Some(folder) = self.path.parent()
        {
            // This call only creates the folder. The folder's own lock is released at once.
            LockedFolder::create(folder)?;
        }
        let lock = File::create(self.path.with_added_extension("lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    fn read(&self) -> io::Result<Memory> {
        let invalid = |error| {
            io::Error::new(
                io::ErrorKind::InvalidData,
                format!("the memory file is broken: {error}"),
            )
        };
        Memory::parse(&read_text(&self.path)?).map_err(invalid)
    }

    /// Reads, changes and writes the file under a lock, so that changes by other processes or by hand are kept. A
    /// malformed file is not overwritten, and a deleted agent's folder is not recreated. Returns the result of
    /// `change`, if it ran.
    pub(super) async fn edit<T: Send + 'static>(
        self,
        change: impl FnOnce(&mut Memory) -> T + Send + 'static,
    ) -> io::Result<Option<T>> {
        blocking(move || {
            let parent = self.path.parent().unwrap_or(Path::new("/"));
            let folder = if self.is_custom_agent {
                LockedFolder::open(parent)
            } else {
                LockedFolder::create(parent)
            };
            let Some(folder) = if_present(folder)? else {
                return Ok(None);
            };
            let old = self.read()?;
            let mut new = old.clone();
            let result = change(&mut new);
            if new != old {
                new.last_updated = now();
                if_present(folder.replace(&[(&self.path, &serde_json::to_string_pretty(&new)?)]))?;
            }
            Ok(Some(result))
        })
        .await
    }
}

/// The data folder's creation time, which is given to a memory or a fact that has no timestamp. Unlike the current
/// time, it is the same on every read. If the file system does not record it, this is the Unix epoch.
fn creation_time(home: &Path) -> String {
    let created = home.metadata().and_then(|folder| folder.created()).ok();
    let created = created.and_then(|time| jiff::Timestamp::try_from(time).ok());
    format!("{:.3}", created.unwrap_or(jiff::Timestamp::UNIX_EPOCH))
}

pub(super) fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::document::Fact;
    use super::*;

    fn add_fact(memory: &mut Memory) {
        memory.facts.push(Fact::default());
    }

    #[tokio::test]
    async fn simultaneous_edits_are_all_kept() {
        let home = tempfile::tempdir().unwrap();
        let file = MemoryFile {
            path: home.path().join("new/memory.json"),
            is_custom_agent: false,
        };
        let edits = tokio::task::JoinSet::from_iter((0..12).map(|_| file.clone().edit(add_fact)));
        assert!(edits.join_all().await.iter().all(Result::is_ok));
        assert_eq!(file.read().unwrap().facts.len(), 12);
    }

    #[tokio::test]
    async fn updates_from_several_processes_run_one_at_a_time() {
        let home = tempfile::tempdir().unwrap();
        let file = MemoryFile {
            path: home.path().join("new/memory.json"),
            is_custom_agent: false,
        };
        let add_one_fact = async |file: MemoryFile| {
            // Each `Memories` has its own in-process locks, as a separate process would.
            let _lock = Memories::default().lock_for_update(&file).await.unwrap().unwrap();
            let seen = file.read().unwrap().facts.len();
            file.edit(move |memory| memory.facts = vec![Fact::default(); seen + 1])
                .await
                .unwrap();
        };
        tokio::task::JoinSet::from_iter((0..12).map(|_| add_one_fact(file.clone())))
            .join_all()
            .await;
        assert_eq!(file.read().unwrap().facts.len(), 12);
    }

    #[tokio::test]
    async fn a_deleted_agents_folder_is_not_recreated() {
        let home = tempfile::tempdir().unwrap();
        MemoryFile {
            path: home.path().join("gone/memory.json"),
            is_custom_agent: true,
        }
        .edit(add_fact)
        .await
        .unwrap();
        assert!(!home.path().join("gone").exists());
    }

    #[tokio::test]
    async fn a_broken_file_is_not_overwritten() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("memory.json");
        fs::write(&path, "{\"facts\": [").unwrap();
        MemoryFile {
            path: path.clone(),
            is_custom_agent: false,
        }
        .edit(add_fact)
        .await
        .unwrap_err();
        assert_eq!(fs::read_to_string(path).unwrap(), "{\"facts\": [");
    }
}
