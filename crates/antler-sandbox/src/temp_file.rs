//! Temporary files. A file is written in full before it gets its real name, so that no reader sees a partial write.

use std::fs::File;
use std::io;

use cap_std::fs::{Dir, OpenOptions};
use uuid::Uuid;

use crate::thread::if_present;

/// Owns the temporary name of a file, and unlinks that name when dropped.
#[derive(Debug)]
pub(crate) struct TempFile {
    pub(crate) dir: Dir,
    pub(crate) name: String,
}

impl TempFile {
    pub(crate) fn create(dir: Dir) -> io::Result<(Self, File)> {
        let name = format!(".{}.tmp", Uuid::new_v4().simple());
        let file = dir.open_with(&name, OpenOptions::new().read(true).write(true).create_new(true))?;
        Ok((Self { dir, name }, file.into_std()))
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        if let Err(error) = if_present(self.dir.remove_file(&self.name)) {
            tracing::warn!(%error, name = self.name, "could not remove a temporary file");
        }
    }
}

/// Syncs a directory, which makes the creation, renaming and removal of its entries durable.
pub(crate) fn sync_dir(dir: &Dir) -> io::Result<()> {
    // The `Dir` handle is opened with `O_PATH`, which cannot be synced, so reopen the directory.
    dir.open(".")?.sync_all()
}
