//! Writes files. Changes to one file are serialised by a lock, and each is synced to disk before it returns.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use parking_lot::MutexGuard;

use crate::encoding::INSPECTED_BYTES;
use crate::read::open_regular;
use crate::temp_file::{TempFile, sync_dir};
use crate::thread::{create_and_open, if_present};
use crate::{FileError, FileErrorKind, OpenFile, TextEncoding, Workspace};

/// The size limit for an edit, which holds two copies of the file in memory.
const MAX_EDITED_BYTES: u64 = 32 << 20;

impl Workspace {
    /// Creates or replaces a file atomically, with its parent folders. A replaced file keeps its mode.
    ///
    /// Returns the previous size of the file in bytes, or 0 for a new file.
    pub async fn write(&self, path: &str, content: impl Into<Vec<u8>>) -> Result<u64, FileError> {
        let content = content.into();
        self.blocking(path, move |files, path| {
            files.lock(path, Parents::Create)?.replace(&content)
        })
        .await
    }

    /// Like [`Self::write`], for text.
    pub async fn write_text(&self, path: &str, text: String, encoding: TextEncoding) -> Result<u64, FileError> {
        self.blocking(path, move |files, path| {
            files.lock(path, Parents::Create)?.replace(&encoding.encode(&text)?)
        })
        .await
    }

    /// Appends text to a file, creating it if it does not exist.
    pub async fn append(&self, path: &str, text: String, encoding: TextEncoding) -> Result<(), FileError> {
        self.blocking(path, move |files, path| {
            files.lock(path, Parents::Create)?.append(&text, encoding)
        })
        .await
    }

    /// Replaces a file's text with the result of `change`. If `change` returns an error, the file is left unchanged.
    pub async fn edit<E: Send + 'static>(
        &self,
        path: &str,
        encoding: TextEncoding,
        change: impl FnOnce(&str) -> Result<String, E> + Send + 'static,
    ) -> Result<Result<(), E>, FileError> {
        self.blocking(path, move |files, path| {
            let file = files.lock(path, Parents::MustExist)?;
            let bytes = OpenFile::new(&file.parent, &file.name)?.read_all(MAX_EDITED_BYTES)?;
            let (encoding, bom_length) = encoding.detect(&bytes);
            let (bom, content) = bytes.split_at(bom_length);
            match change(&encoding.decode_exactly(content)?) {
                Ok(changed) => {
                    file.replace(&[bom, &encoding.encode(&changed)?].concat())?;
                    Ok(Ok(()))
                }
                Err(error) => Ok(Err(error)),
            }
        })
        .await
    }

    fn lock(&self, path: &str, parents: Parents) -> Result<LockedFile<'_>, FileErrorKind> {
        let location = match parents {
            Parents::Create => self.locate(path)?,
            Parents::MustExist => self.locate_existing(path)?,
        };
        if location.mount.read_only {
            return Err(FileErrorKind::ReadOnly);
        }
        if location.is_standard_folder() || path.ends_with('/') {
            return Err(FileErrorKind::IsFolder);
        }
        let name = location.relative.file_name().ok_or(FileErrorKind::IsFolder)?;
        // The leading `.` keeps the parent folder's path from being empty for a file directly in the mount.
        let folder = Path::new(".").join(&location.relative).with_file_name("");
        let mount = match parents {
            Parents::Create if location.is_in_user_data() => self.create_folders()?,
            Parents::Create if location.mount == self.tmp() => create_and_open(&location.mount.host_path)?,
            _ => location.open_mount()?,
        };
        let parent = match (if_present(mount.open_dir(&folder))?, parents) {
            (Some(parent), _) => parent,
            (None, Parents::Create) => mount.create_dir_all(&folder).and_then(|()| mount.open_dir(&folder))?,
            (None, Parents::MustExist) => return Err(FileErrorKind::NotFound),
        };
        let _lock = self
            .sandbox
            .lock_file(&location.mount.host_path.join(&location.relative));
        Ok(LockedFile {
            parent,
            name: name.into(),
            _lock,
        })
    }
}

#[derive(Clone, Copy)]
enum Parents {
    Create,
    MustExist,
}

struct LockedFile<'a> {
    parent: Dir,
    name: PathBuf,
    _lock: MutexGuard<'a, ()>,
}

impl LockedFile<'_> {
    fn replace(&self, content: &[u8]) -> Result<u64, FileErrorKind> {
        let old = if_present(self.parent.symlink_metadata(&self.name))?.filter(|old| old.is_file());
        let (temp_file, mut file) = TempFile::create(self.parent.try_clone()?)?;
        file.write_all(content)?;
        if let Some(old) = &old {
            file.set_permissions(old.permissions().into_std(&file)?)?;
        }
        file.sync_all()?;
        self.parent.rename(&temp_file.name, &self.parent, &self.name)?;
        sync_dir(&self.parent)?;
        Ok(old.map_or(0, |old| old.len()))
    }

    fn append(&self, text: &str, encoding: TextEncoding) -> Result<(), FileErrorKind> {
        let mut file = open_regular(
            &self.parent,
            &self.name,
            OpenOptions::new().read(true).append(true).create(true),
        )?;
        let mut start = Vec::new();
        (&file).take(INSPECTED_BYTES).read_to_end(&mut start)?;
        let (encoding, _) = encoding.detect(&start);
        // Appending UTF-8 to a file in another encoding would leave it valid in neither.
        // `error_len` is `None` if `start` only ends in the middle of a character, as valid UTF-8 may.
        let is_other_encoding = str::from_utf8(&start).is_err_and(|error| error.error_len().is_some());
        if encoding == TextEncoding::default() && is_other_encoding && !text.is_ascii() {
            return Err(FileErrorKind::WrongEncoding("UTF-8"));
        }
        let content = encoding.encode(text)?;
        let old_size = file.metadata()?.len();
        // If the disk is full, truncate the partial write, so that a retry produces the right content.
        if let Err(error) = file.write_all(&content) {
            file.set_len(old_size)?;
            return Err(error.into());
        }
        file.sync_all()?;
        Ok(sync_dir(&self.parent)?)
    }
}
