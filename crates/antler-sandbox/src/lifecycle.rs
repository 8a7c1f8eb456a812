//! Removing and copying a thread's folder, in whatever state its commands left it.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions, Permissions, PermissionsExt};
use uuid::Uuid;

use crate::thread::{create_and_open, if_present, open_folder};
use crate::{FileError, FileErrorKind, OpenFile, USER_DATA, Workspace};

const MAX_COPIED_DEPTH: usize = 128;
/// A folder has a name with this prefix while it is being removed. No thread id starts with a dot.
pub(crate) const TRASH_PREFIX: &str = ".deleted-";
const MAX_REMOVAL_PASSES: usize = 8;

impl Workspace {
    /// Ends the thread's commands and removes its folder. A thread that has no folder is not an error, and neither is a
    /// concurrent removal.
    pub async fn remove(&self) -> Result<(), FileError> {
        self.shell().release().await;
        self.blocking(USER_DATA, |files, _| {
            // The rename is atomic, so only one of several concurrent removals deletes the folder.
            let trash = files.folder.with_file_name(format!("{TRASH_PREFIX}{}", Uuid::new_v4()));
            if if_present(std::fs::rename(&files.folder, &trash))?.is_some() {
                remove_tree(&trash)?;
            }
            Ok(())
        })
        .await
    }

    /// Copies the thread's files to a new thread. Symbolic links are copied as links; pipes and sockets are skipped.
    pub async fn copy_to(&self, target: &Self) -> Result<(), FileError> {
        let target = target.clone();
        self.blocking(USER_DATA, move |files, _| {
            match if_present(open_folder(&files.user_data().host_path))? {
                Some(source) => {
                    // The new thread may never be created, so its folder is marked as a possible orphan.
                    target.open_provisionally()?;
                    copy_folder(
                        &source,
                        &create_and_open(&target.user_data().host_path)?,
                        MAX_COPIED_DEPTH,
                    )
                }
                None => Ok(()),
            }
        })
        .await
    }
}

/// Deletes a folder. It retries because a command that is still running may add or remove files. Whatever remains after
/// the last pass is left to [`Sandbox::empty_trash`](crate::Sandbox::empty_trash).
pub(crate) fn remove_tree(folder: &Path) -> io::Result<()> {
    for _ in 0..MAX_REMOVAL_PASSES {
        let Some(top) = if_present(open_folder(folder))? else {
            break;
        };
        match remove_contents(&top).and_then(|()| std::fs::remove_dir(folder)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => {}
            outcome => return outcome,
        }
    }
    Ok(())
}

/// Deletes everything in `top`. Each nested folder is moved up into `top` before it is emptied, so that a deep tree
/// cannot overflow the stack or use up the file descriptors.
fn remove_contents(top: &Dir) -> io::Result<()> {
    let mut pending = Vec::new();
    remove_one_level(top, top, &mut pending)?;
    while let Some(name) = pending.pop() {
        remove_one_level(&top.open_dir(&name)?, top, &mut pending)?;
        top.remove_dir(&name)?;
    }
    Ok(())
}

/// Deletes the files in `dir`, moves its subfolders into `top`, and adds their new names to `pending`.
fn remove_one_level(dir: &Dir, top: &Dir, pending: &mut Vec<String>) -> io::Result<()> {
    let names: Vec<_> = dir
        .entries()?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<_>>()?;
    for name in names {
        if dir.symlink_metadata(&name)?.is_dir() {
            let new_name = Uuid::new_v4().to_string();
            dir.set_permissions(&name, Permissions::from_mode(0o700))?;
            dir.rename(&name, top, &new_name)?;
            pending.push(new_name);
        } else {
            dir.remove_file(&name)?;
        }
    }
    Ok(())
}

fn copy_folder(source: &Dir, target: &Dir, remaining_depth: usize) -> Result<(), FileErrorKind> {
    let remaining_depth = remaining_depth
        .checked_sub(1)
        .ok_or(FileErrorKind::BadPath("its folders are nested too deeply to copy"))?;
    for entry in source.entries()? {
        let entry = entry?;
        let name = entry.file_name();
        let kind = entry.file_type()?;
        if kind.is_dir() {
            target.create_dir_all(&name)?;
            copy_folder(&source.open_dir(&name)?, &target.open_dir(&name)?, remaining_depth)?;
        } else if kind.is_symlink() {
            target.symlink_contents(source.read_link_contents(&name)?, &name)?;
        } else if kind.is_file() {
            copy_file(source, target, &name)?;
        }
    }
    Ok(())
}

fn copy_file(source: &Dir, target: &Dir, name: &OsStr) -> Result<(), FileErrorKind> {
    let mut original = OpenFile::new(source, name)?.file;
    let mut copy = target
        .open_with(name, OpenOptions::new().write(true).create_new(true))?
        .into_std();
    io::copy(&mut original, &mut copy)?;
    Ok(copy.set_permissions(original.metadata()?.permissions())?)
}

#[cfg(test)]
mod tests {
    use crate::{Confinement, Sandbox, SandboxOptions};

    #[tokio::test]
    async fn concurrent_removals_all_succeed_and_leave_nothing() {
        let home = tempfile::tempdir().unwrap();
        let options = SandboxOptions {
            home: home.path().into(),
            toolbox_dir: home.path().join("toolbox"),
            skills_dir: home.path().join("skills"),
            skills_container_path: "/skills".into(),
        };
        let sandbox = Sandbox::with_confinement(
            options,
            Confinement::None {
                reason: "no command runs".into(),
            },
        );
        let files = sandbox.thread("busy").unwrap();
        for number in 0..200 {
            std::fs::create_dir_all(files.folder.join(format!("user-data/{number}/nested"))).unwrap();
        }

        tokio::try_join!(files.remove(), files.remove(), files.remove()).unwrap();

        assert_eq!(std::fs::read_dir(home.path().join("threads")).unwrap().count(), 0);
    }
}
