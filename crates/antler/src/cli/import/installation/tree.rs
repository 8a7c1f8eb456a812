//! Copies files into a folder that may be in use, and never overwrites a file. This module does blocking I/O.
//!
//! An agent can create symlinks in both the source and the target, so symlinks are never followed.

use std::borrow::Cow;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::cli::import::report::Report;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Links {
    /// Copies links as links. This is safe for a thread's files, because the server follows no link out of their
    /// folder.
    Copy,
    Skip,
}

/// Recursively copies the files of `source` that are missing from `target`, and returns how many it added. A missing
/// `source` is not an error.
pub(super) fn merge(source: &Path, target: &Path, links: Links, report: &Report) -> Result<usize> {
    let context = || source.display().to_string();
    let Some(original) = metadata(source).with_context(context)? else {
        return Ok(0);
    };
    let existing = metadata(target).with_context(context)?;
    if original.is_dir() && existing.as_ref().is_none_or(Metadata::is_dir) {
        fs::create_dir_all(target).with_context(context)?;
        let children = entries(source).with_context(context)?;
        return children
            .iter()
            .map(|path| merge(path, &target.join(path.file_name().unwrap_or_default()), links, report))
            .sum();
    }
    match existing {
        Some(existing) if is_same(&original, &existing) => return Ok(0),
        Some(_) => {
            report.note(format!(
                "Not imported, because Antler has another version: {}",
                source.display()
            ));
            return Ok(0);
        }
        None if original.is_file() => copy_file(source, &original, target).with_context(context)?,
        None if original.is_symlink() && links == Links::Copy => {
            fs::read_link(source)
                .and_then(|destination| symlink(destination, target))
                .with_context(context)?;
        }
        None => {
            report.note(format!(
                "Not imported, because it is a link or a special file: {}",
                source.display()
            ));
            return Ok(0);
        }
    }
    Ok(1)
}

/// Compares the size and the modification time, which `copy_file` preserves.
fn is_same(original: &Metadata, copy: &Metadata) -> bool {
    original.len() == copy.len() && (original.is_symlink() || original.modified().ok() == copy.modified().ok())
}

fn copy_file(source: &Path, original: &Metadata, target: &Path) -> io::Result<()> {
    let staged = stage(File::open(source)?, target)?;
    // The mode is masked, because DeerFlow's files are world-writable and a set-user-id bit would apply to the user who
    // runs the import.
    staged
        .as_file()
        .set_permissions(Permissions::from_mode(original.permissions().mode() & 0o755))?;
    staged.as_file().set_modified(original.modified()?)?;
    commit(staged, target)
}

/// Writes a file unless it exists. Returns how many files it added.
pub(super) fn write_new(target: &Path, text: &str) -> io::Result<usize> {
    if metadata(target)?.is_some() {
        return Ok(0);
    }
    commit(stage(text.as_bytes(), target)?, target).map(|()| 1)
}

/// Writes `content` to a temporary file for `commit` to rename. A repeated import never overwrites a file, so a partly
/// written one must not appear at `target`.
fn stage(mut content: impl Read, target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    fs::create_dir_all(folder)?;
    let mut staged = NamedTempFile::new_in(folder)?;
    io::copy(&mut content, staged.as_file_mut())?;
    Ok(staged)
}

fn commit(staged: NamedTempFile, target: &Path) -> io::Result<()> {
    staged.as_file().sync_all()?;
    staged
        .persist_noclobber(target)
        .map(drop)
        .map_err(|failure| failure.error)
}

fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some),
    }
}

/// Lists a folder's entries in sorted order. The list is empty if `folder` is missing, a file or a symlink.
pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if !metadata(folder)?.is_some_and(|metadata| metadata.is_dir()) {
        return Ok(Vec::new());
    }
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub(super) fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
