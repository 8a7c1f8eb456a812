//! Finds a file whose name looks the same as the given one, but has different Unicode characters.
//!
//! macOS puts a narrow space into the names of screenshots, and stores an accented letter as two characters. A model
//! that reads such a name types it back with a plain space, and with one character for each letter.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use unicode_normalization::UnicodeNormalization;

use crate::locate::Location;
use crate::{FileErrorKind, Workspace};

/// How many entries of a folder are compared with a name that does not exist.
const MAX_COMPARED_ENTRIES: usize = 10_000;

impl Workspace {
    /// Like [`Self::locate`], but if a name does not exist and exactly one existing name looks the same, uses that
    /// name.
    pub(crate) fn locate_existing(&self, path: &str) -> Result<Location, FileErrorKind> {
        let location = self.locate(path)?;
        let Ok(mount) = location.open_mount() else {
            return Ok(location);
        };
        if mount.symlink_metadata(&location.relative).is_ok() {
            return Ok(location);
        }
        let mut found = PathBuf::from(".");
        for name in &location.relative {
            let exact = found.join(name);
            found = if mount.symlink_metadata(&exact).is_ok() {
                exact
            } else {
                find_unique_lookalike(&mount, &found, &name.to_string_lossy()).unwrap_or(exact)
            };
        }
        self.locate(&location.mount.container_path.join(found).to_string_lossy())
    }
}

fn find_unique_lookalike(mount: &Dir, folder: &Path, name: &str) -> Option<PathBuf> {
    let wanted = normalize_name(name);
    let names = mount
        .read_dir(folder)
        .ok()?
        .take(MAX_COMPARED_ENTRIES)
        .flatten()
        .map(|entry| entry.file_name());
    let mut matches = names.filter(|name| normalize_name(&name.to_string_lossy()) == wanted);
    let first = matches.next()?;
    matches.next().is_none().then(|| folder.join(first))
}

/// A name as it would be typed: with plain spaces and quotes, composed letters, and no invisible characters.
pub(crate) fn normalize_name(name: &str) -> Cow<'_, str> {
    if name.is_ascii() {
        return name.into();
    }
    let typed = name.nfkc().filter_map(|character| match character {
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' => None,
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        '\u{2010}'..='\u{2015}' => Some('-'),
        other => Some(other),
    });
    typed.collect()
}
