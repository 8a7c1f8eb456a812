//! Lists every file of a thread, for an export. Unlike the agent's searches, this skips no cache or build output.

use std::path::Path;

use cap_std::fs::Dir;

use crate::thread::{if_present, open_folder};
use crate::walk::MAX_DEPTH;
use crate::{FileError, FileErrorKind, USER_DATA, Workspace};

const MAX_ENTRIES: usize = 200_000;

impl Workspace {
    /// The virtual paths of everything in the thread's own folders that is not a folder, sorted. Links are listed, and
    /// not followed.
    pub async fn all_paths(&self) -> Result<Vec<String>, FileError> {
        self.blocking(USER_DATA, |files, _| {
            let mut inventory = Inventory::default();
            if let Some(top) = if_present(open_folder(&files.user_data().host_path))? {
                inventory.add_folder(&top, Path::new(USER_DATA), 0)?;
            }
            inventory.paths.sort_unstable();
            Ok(inventory.paths)
        })
        .await
    }
}

#[derive(Default)]
struct Inventory {
    paths: Vec<String>,
    /// Counts folders too.
    entries: usize,
}

impl Inventory {
    fn add_folder(&mut self, folder: &Dir, virtual_path: &Path, depth: usize) -> Result<(), FileErrorKind> {
        if depth > MAX_DEPTH {
            return Err(FileErrorKind::BadPath("its folders are nested too deeply to list"));
        }
        for entry in folder.entries()? {
            let entry = entry?;
            self.entries += 1;
            if self.entries > MAX_ENTRIES {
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
