//! A cache of parsed files, which notices when a file changes.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;

use crate::files::{if_present, read_text};

/// File times are coarse, so a file that changed this recently could change again without a new [`FileVersion`].
const MIN_CACHEABLE_AGE_SECONDS: i64 = 2;

pub(crate) struct FileCache<T>(Mutex<HashMap<PathBuf, (FileVersion, Arc<T>)>>);

/// Identifies a file's content. It uses ctime, because a command or a restored backup can set mtime to any value.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct FileVersion {
    device: u64,
    inode: u64,
    size: u64,
    /// The ctime, as seconds and nanoseconds.
    changed: (i64, i64),
}

impl FileVersion {
    pub(crate) fn new(metadata: &fs::Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl<T> Default for FileCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> FileCache<T> {
    /// The result of `parse` for the file's current text, or `None` if the file is missing. Blocks.
    pub(crate) fn get(&self, path: &Path, parse: impl FnOnce(&str) -> T) -> io::Result<Option<Arc<T>>> {
        let Some(file) = if_present(fs::metadata(path))? else {
            self.0.lock().remove(path);
            return Ok(None);
        };
        let version = FileVersion::new(&file);
        if let Some((_, parsed)) = self.0.lock().get(path).filter(|(known, _)| *known == version) {
            return Ok(Some(parsed.clone()));
        }
        let is_cacheable = jiff::Timestamp::now().as_second() - file.ctime() > MIN_CACHEABLE_AGE_SECONDS;
        let parsed = Arc::new(parse(&read_text(path)?));
        if is_cacheable {
            self.0.lock().insert(path.to_owned(), (version, parsed.clone()));
        }
        Ok(Some(parsed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_of_the_same_size_in_quick_succession_are_all_seen() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("note");
        let cache = FileCache::default();
        for text in ["one", "two", "six"] {
            fs::write(&path, text).unwrap();
            assert_eq!(*cache.get(&path, str::to_owned).unwrap().unwrap(), text);
        }
        fs::remove_file(&path).unwrap();
        assert_eq!(cache.get(&path, str::to_owned).unwrap(), None);
    }
}
