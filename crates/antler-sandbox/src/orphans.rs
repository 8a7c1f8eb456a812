//! Finding the folders that belong to no thread.
//!
//! An upload or a copy creates a folder before its thread exists, and the thread may never be created. Such a folder is
//! marked as provisional. A folder without the marker is never an orphan: it may be a DeerFlow folder that has not been
//! imported yet.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;

use crate::lifecycle::{TRASH_PREFIX, remove_tree};
use crate::sandbox::THREADS;
use crate::thread::{create_and_open, if_present, open_folder};
use crate::{FileError, Sandbox, USER_DATA, Workspace};

/// The empty subfolder that marks a folder as provisional. Its modification time is that of the last upload.
const PROVISIONAL: &str = ".provisional";

impl Workspace {
    /// Opens the thread's folder for an upload or a copy. A newly created folder is marked as provisional.
    pub(crate) fn open_provisionally(&self) -> io::Result<Dir> {
        let marker = self.folder.join(PROVISIONAL);
        let needs_marker = if_present(open_folder(&self.folder))?.is_none() || marker.exists();
        let folder = create_and_open(&self.folder)?;
        if needs_marker {
            fs::create_dir_all(&marker)?;
            File::open(marker)?.set_modified(SystemTime::now())?;
        }
        Ok(folder)
    }

    /// Returns the time since the last upload, or `None` if the folder is not provisional.
    pub async fn provisional_age(&self) -> Result<Option<Duration>, FileError> {
        self.blocking(USER_DATA, |files, _| {
            let Some(marker) = if_present(fs::metadata(files.folder.join(PROVISIONAL)))? else {
                return Ok(None);
            };
            Ok(Some(marker.modified()?.elapsed().unwrap_or_default()))
        })
        .await
    }

    /// Records that the folder's thread exists, so that the folder is no longer provisional.
    pub async fn clear_provisional_marker(&self) -> Result<(), FileError> {
        self.blocking(USER_DATA, |files, _| {
            if_present(fs::remove_dir(files.folder.join(PROVISIONAL)))?;
            Ok(())
        })
        .await
    }
}

impl Sandbox {
    /// Returns the provisional folders of all users, each with its thread's id. Does blocking I/O.
    pub fn provisional_threads(&self) -> io::Result<Vec<(String, Workspace)>> {
        let provisional = self
            .thread_folders()?
            .into_iter()
            .filter(|folder| folder.join(PROVISIONAL).exists());
        let with_id = |folder: PathBuf| {
            let id = folder.file_name()?.to_str()?.to_owned();
            Some((id, Workspace::new(self.clone(), folder)))
        };
        Ok(provisional.filter_map(with_id).collect())
    }

    /// Finishes the removals that were interrupted. Does blocking I/O.
    pub fn empty_trash(&self) -> io::Result<()> {
        for folder in self.thread_folders()? {
            if folder
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(TRASH_PREFIX.as_bytes()))
            {
                remove_tree(&folder)?;
            }
        }
        Ok(())
    }

    fn thread_folders(&self) -> io::Result<Vec<PathBuf>> {
        let mut folders = subfolders(&self.home().join(THREADS))?;
        for user in subfolders(&self.home().join("users"))? {
            folders.extend(subfolders(&user.join(THREADS))?);
        }
        Ok(folders)
    }
}

/// Symbolic links are left out, so that nothing outside the data folder is ever removed.
fn subfolders(parent: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in if_present(fs::read_dir(parent))?.into_iter().flatten() {
        let entry = entry?;
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            folders.push(entry.path());
        }
    }
    Ok(folders)
}
