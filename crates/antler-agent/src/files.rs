//! Reads and replaces the small files that users also edit by hand. Every function here blocks, except [`blocking`].

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use antler_config::Replacement;

/// Runs `work` on the blocking thread pool.
pub(crate) async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from)?
}

/// Turns "not found" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// A file's text, without a byte order mark or carriage returns. A missing file is empty.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let bytes = if_present(fs::read(path))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n"))
}

/// A folder that is locked against other threads and processes until this value is dropped.
pub(crate) struct LockedFolder {
    path: PathBuf,
    _lock: File,
}

impl LockedFolder {
    /// Locks an existing folder. It fails if the folder is missing, so that a late write cannot recreate a deleted
    /// folder.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let handle = File::open(path)?;
        handle.lock()?;
        Ok(Self {
            path: path.to_owned(),
            _lock: handle,
        })
    }

    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            fs::create_dir_all(path)?;
            File::open(path.join(".."))?.sync_all()?;
        }
        Self::open(path)
    }

    /// Replaces each named file atomically and durably. All the new contents are written before the first file is
    /// replaced, so a full disk changes none of them.
    pub(crate) fn replace(&self, files: &[(impl AsRef<Path>, &str)]) -> io::Result<()> {
        let staged = files
            .iter()
            .map(|(name, text)| Replacement::stage(&self.path.join(name), text));
        staged
            .collect::<io::Result<Vec<_>>>()?
            .into_iter()
            .try_for_each(Replacement::commit)
    }

    /// Removes the folder atomically, by renaming it before its contents are deleted.
    pub(crate) fn remove(self) -> io::Result<()> {
        let parent = self.path.parent().unwrap_or(&self.path);
        let trash = tempfile::tempdir_in(parent)?;
        fs::rename(&self.path, trash.path().join("removed"))?;
        File::open(parent)?.sync_all()?;
        trash.close()
    }
}
