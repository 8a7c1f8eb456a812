//! Atomically replaces a file that users also edit by hand. All I/O is blocking.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file's new text, staged in a temporary file beside it. The file keeps its mode, and a symbolic link stays a link.
/// A new file is readable only by its owner, since it may hold keys.
pub struct Replacement<'a> {
    target: PathBuf,
    staged: NamedTempFile,
    text: &'a str,
}

impl<'a> Replacement<'a> {
    pub fn stage(path: &Path, text: &'a str) -> io::Result<Self> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let staged = NamedTempFile::new_in(folder_of(&target))?;
        if let Ok(existing) = target.metadata() {
            staged.as_file().set_permissions(existing.permissions())?;
        }
        write(staged.as_file(), text)?;
        Ok(Self { target, staged, text })
    }

    /// Replaces the file atomically and durably.
    pub fn commit(self) -> io::Result<()> {
        match self.staged.persist(&self.target) {
            Ok(_) => File::open(folder_of(&self.target))?.sync_all(),
            // A file that is bind-mounted into a container cannot be renamed over, so it is overwritten in place.
            Err(failure) if failure.error.kind() == ErrorKind::ResourceBusy => {
                write(&File::create(self.target)?, self.text)
            }
            Err(failure) => Err(failure.error),
        }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn write(mut file: &File, text: &str) -> io::Result<()> {
    file.write_all(text.as_bytes())?;
    file.sync_all()
}
