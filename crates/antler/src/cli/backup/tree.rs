//! Copies a directory tree that agents' commands may be changing at the same time.
//!
//! Each entry is opened relative to its folder's handle, and symlinks are never followed, so nothing outside the tree
//! can get into the copy.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, openat, readlinkat, statat};

/// The depth is limited because each level keeps two file descriptors open.
const MAX_DEPTH: usize = 256;

/// Copies the contents of `source`, except `skipped`, into the folder `target`, and syncs them. Symlinks are copied as
/// symlinks. Pipes, sockets and files that are deleted during the copy are left out.
pub(super) fn copy(source: &Path, target: &Path, skipped: &[PathBuf]) -> Result<()> {
    let folder = File::open(source).with_context(|| error_context(source))?;
    copy_folder(&folder, source, target, skipped, 0)
}

fn copy_folder(folder: &File, source: &Path, target: &Path, skipped: &[PathBuf], depth: usize) -> Result<()> {
    ensure!(
        depth <= MAX_DEPTH,
        "{}: it lies more than {MAX_DEPTH} folders deep",
        error_context(source)
    );
    fs::create_dir_all(target).with_context(|| error_context(source))?;
    for entry in Dir::read_from(folder).with_context(|| error_context(source))? {
        let entry = entry.with_context(|| error_context(source))?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let source = source.join(name);
        let target = target.join(name);
        if name == "." || name == ".." || skipped.contains(&source) {
            continue;
        }
        match open(folder, name) {
            Ok(Entry::Folder(inner)) => copy_folder(&inner, &source, &target, skipped, depth + 1)?,
            Ok(Entry::File(file)) => copy_file(&file, &target).with_context(|| error_context(&source))?,
            Ok(Entry::Link(destination)) => symlink(destination, target).with_context(|| error_context(&source))?,
            Ok(Entry::Special) => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error).context(error_context(&source)),
        }
    }
    Ok(File::open(target)?.sync_all()?)
}

enum Entry {
    Folder(File),
    File(File),
    Link(PathBuf),
    Special,
}

fn open(folder: &File, name: &OsStr) -> io::Result<Entry> {
    // Without NONBLOCK, the open would block forever if the file has just been replaced by a pipe.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let stat = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => Entry::Folder(openat(folder, name, flags | OFlags::DIRECTORY, Mode::empty())?.into()),
        FileType::RegularFile => Entry::File(openat(folder, name, flags, Mode::empty())?.into()),
        FileType::Symlink => Entry::Link(OsStr::from_bytes(readlinkat(folder, name, [])?.as_bytes()).into()),
        _ => Entry::Special,
    })
}

fn copy_file(original: &File, target: &Path) -> io::Result<()> {
    let metadata = original.metadata()?;
    let mut copy = File::create_new(target)?;
    // Copy only the current length, because a command may still be appending to the file.
    io::copy(&mut io::Read::take(original, metadata.len()), &mut copy)?;
    // The set-user-id bit is dropped, because the copy belongs to the user who runs the backup, who may be root.
    copy.set_permissions(Permissions::from_mode(metadata.permissions().mode() & 0o777))?;
    copy.set_modified(metadata.modified()?)?;
    copy.sync_all()
}

fn error_context(source: &Path) -> String {
    format!("{} could not be copied", source.display())
}
