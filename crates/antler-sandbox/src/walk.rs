//! A bounded directory walk in path order. It follows no symbolic links, and skips caches, build output and similar
//! files unless they were asked for.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use cap_std::fs::{Dir, FileType};

use crate::locate::Location;
use crate::path_pattern::PathPattern;
use crate::thread::{if_present, open_folder};
use crate::{SkipReason, Skipped};

pub(crate) const MAX_DEPTH: usize = 64;
const MAX_ENTRIES: usize = 200_000;

#[rustfmt::skip]
const GENERATED_FOLDERS: &[&str] = &[
    ".git", ".hg", ".svn", ".bzr",
    "node_modules", ".venv", "venv", "site-packages", ".tox", ".nox", ".eggs",
    "dist", "build", "target", ".next", ".nuxt", ".turbo",
    ".idea", ".vscode",
    "__pycache__", ".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache",
];
const GENERATED_EXTENSIONS: &[&str] = &["log", "tmp", "bak", "swp", "DS_Store"];

pub(crate) struct Entry<'a> {
    pub(crate) parent: &'a Dir,
    pub(crate) name: &'a Path,
    /// The path relative to the root of the walk. A folder's path ends in `/`.
    pub(crate) relative: &'a str,
    pub(crate) kind: FileType,
}

/// Calls `visit` for each entry down to `max_depth` that matches `pattern`, if there is one. Breaks if `visit` breaks,
/// or after [`MAX_ENTRIES`] entries.
pub(crate) fn walk(
    location: &Location,
    max_depth: usize,
    pattern: Option<&PathPattern>,
    skipped: &mut Skipped,
    visit: impl FnMut(Entry<'_>, &mut Skipped) -> ControlFlow<()>,
) -> io::Result<ControlFlow<()>> {
    let opened = location
        .open_mount()
        .and_then(|mount| mount.open_dir(&location.relative));
    let dir = if location.is_standard_folder() {
        if_present(opened)?
    } else {
        Some(opened?)
    };
    let Some(dir) = dir else {
        return Ok(ControlFlow::Continue(()));
    };
    let is_in_generated = location
        .relative
        .iter()
        .any(|name| GENERATED_FOLDERS.iter().any(|folder| name == *folder));
    Walker {
        location,
        pattern,
        max_depth,
        skipped,
        visit,
        entries_left: MAX_ENTRIES,
    }
    .descend(&dir, "", 1, is_in_generated)
}

struct Walker<'a, V> {
    location: &'a Location,
    pattern: Option<&'a PathPattern>,
    max_depth: usize,
    skipped: &'a mut Skipped,
    visit: V,
    entries_left: usize,
}

impl<V: FnMut(Entry<'_>, &mut Skipped) -> ControlFlow<()>> Walker<'_, V> {
    /// Visits the entries of `dir` recursively. `includes_generated` is set inside a generated folder that the caller
    /// named explicitly, where generated entries are not skipped.
    fn descend(
        &mut self,
        dir: &Dir,
        prefix: &str,
        depth: usize,
        includes_generated: bool,
    ) -> io::Result<ControlFlow<()>> {
        for (relative, name, kind) in self.children(dir, prefix)? {
            let is_match = self
                .pattern
                .is_none_or(|pattern| pattern.matches(self.location, &relative));
            let generated = generated_part(&name.to_string_lossy(), kind);
            let is_requested_by_pattern = |part| self.pattern.is_some_and(|pattern| pattern.mentions(part));
            if !includes_generated && generated.is_some_and(|part| !is_requested_by_pattern(part)) {
                if kind.is_dir() {
                    self.skipped.add(SkipReason::GeneratedFolder, &relative);
                } else if is_match {
                    self.skipped.add(SkipReason::GeneratedFile, &relative);
                }
                continue;
            }
            let entry = Entry {
                parent: dir,
                name: name.as_ref(),
                relative: &relative,
                kind,
            };
            if is_match && (self.visit)(entry, self.skipped).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            // A link that does not match is reported as skipped unless it leads to a file, because a linked folder
            // could hold matches.
            if kind.is_symlink() && !is_match && !dir.metadata(&name).is_ok_and(|target| target.is_file()) {
                self.skipped.add(SkipReason::Link, &relative);
            } else if kind.is_dir() && depth == MAX_DEPTH {
                self.skipped.add(SkipReason::TooDeep, &relative);
            } else if kind.is_dir() && depth < self.max_depth {
                let includes_generated = includes_generated || generated.is_some();
                let child = self.enter(dir, name.as_ref(), &relative);
                match child.and_then(|child| self.descend(&child, &relative, depth + 1, includes_generated)) {
                    Ok(ControlFlow::Break(())) => return Ok(ControlFlow::Break(())),
                    Ok(ControlFlow::Continue(())) => {}
                    // A mount whose folder does not exist yet is empty, and so is a folder that was just deleted.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(_) => self.skipped.add(SkipReason::Unreadable, &relative),
                }
            }
        }
        Ok(if self.entries_left == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    }

    fn enter(&self, dir: &Dir, name: &Path, relative: &str) -> io::Result<Dir> {
        let Location {
            nested_mounts,
            virtual_path,
            ..
        } = self.location;
        match nested_mounts
            .iter()
            .find(|mount| mount.container_path == virtual_path.join(relative))
        {
            Some(mount) => open_folder(&mount.host_path),
            None => dir.open_dir(name),
        }
    }

    /// Returns the relative path, name and type of each entry of `dir`, sorted by path.
    fn children(&mut self, dir: &Dir, prefix: &str) -> io::Result<Vec<(String, OsString, FileType)>> {
        let mut children = Vec::new();
        for entry in dir.entries()?.take(self.entries_left) {
            self.entries_left -= 1;
            let entry = entry?;
            let name = entry.file_name();
            let kind = entry.file_type()?;
            let slash = if kind.is_dir() { "/" } else { "" };
            children.push((format!("{prefix}{}{slash}", name.to_string_lossy()), name, kind));
        }
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(children)
    }
}

/// The folder name or the extension that marks an entry as generated, or `None` for an ordinary entry.
fn generated_part(name: &str, kind: FileType) -> Option<&'static str> {
    if kind.is_dir() {
        return GENERATED_FOLDERS.iter().copied().find(|folder| *folder == name);
    }
    let (_, extension) = name.rsplit_once('.')?;
    GENERATED_EXTENSIONS
        .iter()
        .copied()
        .find(|generated| *generated == extension)
}
