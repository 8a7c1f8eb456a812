//! Lists a thread's files for its user. Unlike the agent's searches, this skips no cache or build output.

use std::path::Path;
use std::time::SystemTime;

use cap_std::fs::Dir;

use crate::thread::if_present;
use crate::walk::MAX_DEPTH;
use crate::{FileError, FileErrorKind, Workspace};

const MAX_VISITED_ENTRIES: usize = 200_000;
const MAX_LISTED_ENTRIES: usize = 2000;

#[derive(Debug, Default)]
pub struct FolderListing {
    /// Sorted by name.
    pub entries: Vec<FolderEntry>,
    /// Whether the folder has more entries than these.
    pub is_truncated: bool,
}

#[derive(Debug)]
pub struct FolderEntry {
    pub name: String,
    /// A link is not followed, so it never counts as a folder.
    pub is_folder: bool,
    pub size: u64,
    pub modified: SystemTime,
}

impl Workspace {
    /// The virtual paths of everything under `folder` that is not a folder, sorted. Links are listed, and not followed.
    pub async fn all_paths(&self, folder: &str) -> Result<Vec<String>, FileError> {
        self.blocking(folder, |files, folder| {
            let mut inventory = Inventory::default();
            if let Some(top) = files.open_listed_folder(folder)? {
                inventory.add_folder(&top, Path::new(folder), 0)?;
            }
            inventory.paths.sort_unstable();
            Ok(inventory.paths)
        })
        .await
    }

    /// Lists the direct children of `folder`.
    pub async fn folder_entries(&self, folder: &str) -> Result<FolderListing, FileError> {
        self.blocking(folder, |files, folder| {
            let Some(folder) = files.open_listed_folder(folder)? else {
                return Ok(FolderListing::default());
            };
            let mut remaining = folder.entries()?;
            let mut entries = Vec::new();
            for entry in remaining.by_ref().take(MAX_LISTED_ENTRIES) {
                let entry = entry?;
                // A command may have removed the entry since it was listed.
                if let Some(metadata) = if_present(entry.metadata())? {
                    entries.push(FolderEntry {
                        name: entry.file_name().to_string_lossy().into_owned(),
                        is_folder: metadata.is_dir(),
                        size: metadata.len(),
                        modified: metadata.modified()?.into_std(),
                    });
                }
            }
            entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            Ok(FolderListing {
                entries,
                is_truncated: remaining.next().is_some(),
            })
        })
        .await
    }

    /// Returns `None` for a standard folder that has not been created yet.
    fn open_listed_folder(&self, path: &str) -> Result<Option<Dir>, FileErrorKind> {
        let location = self.locate(path)?;
        let opened = location
            .open_mount()
            .and_then(|mount| mount.open_dir(&location.relative));
        if location.is_standard_folder() {
            Ok(if_present(opened)?)
        } else {
            Ok(Some(opened?))
        }
    }
}

#[derive(Default)]
struct Inventory {
    paths: Vec<String>,
    /// The number of entries visited so far, including folders.
    visited_entries: usize,
}

impl Inventory {
    fn add_folder(&mut self, folder: &Dir, virtual_path: &Path, depth: usize) -> Result<(), FileErrorKind> {
        if depth > MAX_DEPTH {
            return Err(FileErrorKind::BadPath("its folders are nested too deeply to list"));
        }
        for entry in folder.entries()? {
            let entry = entry?;
            self.visited_entries += 1;
            if self.visited_entries > MAX_VISITED_ENTRIES {
                return Err(FileErrorKind::BadPath("it holds too many files to list"));
            }
            let path = virtual_path.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                self.add_folder(&entry.open_dir()?, &path, depth + 1)?;
            } else {
                self.paths.push(path.to_string_lossy().into_owned());
            }
        }
        Ok(())
    }
}
