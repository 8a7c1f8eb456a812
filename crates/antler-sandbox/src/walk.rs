//! A bounded directory walk in path order. It skips caches, build output and similar files, and follows no symbolic
//! links.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use cap_std::fs::{Dir, FileType};

use crate::locate::Location;
use crate::thread::{if_present, open_folder};

pub(crate) const MAX_DEPTH: usize = 64;
const MAX_ENTRIES: usize = 200_000;

#[rustfmt::skip]
const IGNORED_FOLDERS: &[&str] = &[
    ".git", ".hg", ".svn", ".bzr",
    "node_modules", ".venv", "venv", "site-packages", ".tox", ".nox", ".eggs",
    "dist", "build", "target", ".next", ".nuxt", ".turbo",
    ".idea", ".vscode",
    "__pycache__", ".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache",
];
const IGNORED_SUFFIXES: &[&str] = &[".log", ".tmp", ".bak", ".swp", ".DS_Store"];

pub(crate) struct Entry<'a> {
    pub(crate) parent: &'a Dir,
    pub(crate) name: &'a Path,
    /// The path relative to the root of the walk. A folder's path ends in `/`.
    pub(crate) relative: &'a str,
    pub(crate) kind: FileType,
}

/// Calls `visit` for each entry down to `depth`. Breaks if `visit` breaks, or after [`MAX_ENTRIES`] entries.
pub(crate) fn walk(
    location: &Location,
    depth: usize,
    visit: impl FnMut(Entry<'_>) -> ControlFlow<()>,
) -> io::Result<ControlFlow<()>> {
    let opened = location.open_mount().and_then(|mount| mount.open_dir(&location.relative));
    let dir = if location.is_standard_folder() { if_present(opened)? } else { Some(opened?) };
    let mut walker = Walker { location, visit, entries_left: MAX_ENTRIES };
    dir.map_or(Ok(ControlFlow::Continue(())), |dir| walker.descend(&dir, "", depth))
}

struct Walker<'a, V> {
    location: &'a Location,
    visit: V,
    entries_left: usize,
}

impl<V: FnMut(Entry<'_>) -> ControlFlow<()>> Walker<'_, V> {
    fn descend(&mut self, dir: &Dir, prefix: &str, depth: usize) -> io::Result<ControlFlow<()>> {
        for (relative, name, kind) in self.children(dir, prefix)? {
            if (self.visit)(Entry { parent: dir, name: name.as_ref(), relative: &relative, kind }).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            // Errors are ignored, so that one unreadable or just-deleted folder does not hide all the others.
            if kind.is_dir()
                && depth > 1
                && let Ok(ControlFlow::Break(())) = self
                    .enter(dir, name.as_ref(), &relative)
                    .and_then(|child| self.descend(&child, &relative, depth - 1))
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(if self.entries_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn enter(&self, dir: &Dir, name: &Path, relative: &str) -> io::Result<Dir> {
        let Location { nested_mounts, virtual_path, .. } = self.location;
        match nested_mounts.iter().find(|mount| mount.container_path == virtual_path.join(relative)) {
            Some(mount) => open_folder(&mount.host_path),
            None => dir.open_dir(name),
        }
    }

    fn children(&mut self, dir: &Dir, prefix: &str) -> io::Result<Vec<(String, OsString, FileType)>> {
        let mut children = Vec::new();
        for entry in dir.entries()?.take(self.entries_left) {
            self.entries_left -= 1;
            let entry = entry?;
            let name = entry.file_name();
            let kind = entry.file_type()?;
            let display_name = name.to_string_lossy();
            if kind.is_dir() && !IGNORED_FOLDERS.contains(&&*display_name) {
                children.push((format!("{prefix}{display_name}/"), name, kind));
            } else if !kind.is_dir() && !IGNORED_SUFFIXES.iter().any(|suffix| display_name.ends_with(suffix)) {
                children.push((format!("{prefix}{display_name}"), name, kind));
            }
        }
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(children)
    }
}
