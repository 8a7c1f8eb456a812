//! Detects whether the worker that holds a run or a job is still alive.
//!
//! Several processes may open one SQLite file. Each locks a file named after its worker id, and the kernel releases
//! that lock as soon as the process dies. Recovery is therefore immediate, and needs neither heartbeats nor a clock.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use uuid::Uuid;

use crate::sql::Sql;
use crate::{Result, Storage, StorageError};

pub(crate) struct Worker {
    pub(crate) id: Uuid,
    folder: PathBuf,
    _lock_file: File,
}

impl Worker {
    /// Registers a new worker. Also returns the startup lock. Until that lock is dropped, other processes wait to
    /// open the database.
    pub(crate) async fn register(database: &Path) -> Result<(Self, File)> {
        let folder = database.with_added_extension("workers");
        in_folder(folder, |folder| {
            fs::create_dir_all(folder)?;
            let startup_lock = File::open(folder)?;
            startup_lock.lock()?;
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if !is_locked(&path)? {
                    fs::remove_file(path)?;
                }
            }
            let id = Uuid::new_v4();
            let lock_file = File::create(folder.join(id.to_string()))?;
            lock_file.lock()?;
            let worker = Self {
                id,
                folder: folder.to_owned(),
                _lock_file: lock_file,
            };
            Ok((worker, startup_lock))
        })
        .await
    }

    /// Returns the other workers that hold runs or jobs but have died.
    pub(crate) async fn dead_workers(&self, storage: &Storage) -> Result<Vec<Uuid>> {
        let select = Sql::new(
            "SELECT worker_id FROM runs INDEXED BY runs_running WHERE status = 'running' AND worker_id != $1
             UNION SELECT worker_id FROM jobs WHERE worker_id IS NOT NULL AND worker_id != $1",
        );
        let mut dead = Vec::new();
        for other in select.bind(self.id).all(storage, |row| row.get("worker_id")).await? {
            if !self.is_alive(other).await? {
                dead.push(other);
            }
        }
        Ok(dead)
    }

    /// Whether another process has the database open.
    pub(crate) async fn has_other_processes(&self) -> Result<bool> {
        let own_lock_file = self.folder.join(self.id.to_string());
        in_folder(self.folder.clone(), move |folder| {
            fs::read_dir(folder)?.try_fold(false, |found, entry| {
                let path = entry?.path();
                Ok(found || (path != own_lock_file && is_locked(&path)?))
            })
        })
        .await
    }

    async fn is_alive(&self, other: Uuid) -> Result<bool> {
        in_folder(self.folder.clone(), move |folder| {
            is_locked(&folder.join(other.to_string()))
        })
        .await
    }
}

fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
    }
}

async fn in_folder<T: Send + 'static>(
    folder: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let work = move || work(&folder).map_err(|error| StorageError::unusable(folder.display(), error));
    tokio::task::spawn_blocking(work).await?
}
