//! The handle on one thread's folders, and their layout.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use crate::{FileError, FileErrorKind, Mount, Sandbox};

pub const USER_DATA: &str = "/mnt/user-data";
pub const WORKSPACE: &str = "/mnt/user-data/workspace";
pub const UPLOADS: &str = "/mnt/user-data/uploads";
pub const OUTPUTS: &str = "/mnt/user-data/outputs";
pub(crate) const TMP: &str = "/tmp";

/// The folders that every thread has in [`USER_DATA`], sorted by name.
pub(crate) const STANDARD_FOLDERS: [&str; 3] = ["outputs", "uploads", "workspace"];

/// One thread's files, addressed by the paths that the agent sees. Nothing is on disk until the first write or command.
#[derive(Debug, Clone)]
pub struct Workspace {
    pub(crate) sandbox: Sandbox,
    /// `threads/ID` in the data folder, or in a user's folder there. The agent can write only inside this folder's
    /// subfolders, so it cannot have created or replaced the folder's direct entries.
    pub(crate) folder: PathBuf,
    is_user_data_only: bool,
}

impl Workspace {
    pub(crate) fn new(sandbox: Sandbox, folder: PathBuf) -> Self {
        Self {
            sandbox,
            folder,
            is_user_data_only: false,
        }
    }

    /// Hides `/tmp`, the skills and the configured mounts, leaving only [`USER_DATA`]. Uploads and downloads use this.
    pub fn user_data_only(self) -> Self {
        Self {
            is_user_data_only: true,
            ..self
        }
    }

    /// Returns the skill mounts and configured mounts whose virtual path satisfies `is_relevant`. Does blocking I/O.
    pub(crate) fn shared_mounts(&self, is_relevant: impl Fn(&Path) -> bool) -> impl Iterator<Item = &Mount> {
        let skills = self.sandbox.skill_mounts();
        let is_relevant = move |mount: &&Mount| is_relevant(&mount.container_path);
        // Choosing the current skill mounts reads the disk, so skip it for the many paths that do not involve them.
        let skills = if skills.candidates().any(|mount| is_relevant(&mount)) {
            skills.current()
        } else {
            &[]
        };
        skills
            .iter()
            .chain(self.sandbox.mounts())
            .filter(move |mount| !self.is_user_data_only && is_relevant(mount))
    }

    pub(crate) fn user_data(&self) -> Mount {
        Mount {
            host_path: self.folder.join("user-data"),
            container_path: USER_DATA.into(),
            read_only: false,
        }
    }

    /// The thread's own `/tmp`.
    pub(crate) fn tmp(&self) -> Mount {
        Mount {
            host_path: self.folder.join("tmp"),
            container_path: TMP.into(),
            read_only: false,
        }
    }

    /// The mounts of the thread's own folders that this handle can reach.
    pub(crate) fn own_mounts(&self) -> Vec<Mount> {
        if self.is_user_data_only {
            vec![self.user_data()]
        } else {
            vec![self.user_data(), self.tmp()]
        }
    }

    /// Creates any of the thread's folders that are missing, and opens [`USER_DATA`].
    pub(crate) fn create_folders(&self) -> io::Result<Dir> {
        let user_data = create_and_open(&self.user_data().host_path)?;
        for name in STANDARD_FOLDERS {
            match user_data.create_dir(name) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(user_data)
    }

    /// Runs `work` on the blocking pool, and attaches `path` to its error.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Self, &str) -> Result<T, FileErrorKind> + Send + 'static,
    ) -> Result<T, FileError> {
        let files = self.clone();
        let owned_path = path.to_owned();
        let outcome = tokio::task::spawn_blocking(move || work(&files, &owned_path)).await;
        outcome
            .unwrap_or_else(|error| Err(io::Error::from(error).into()))
            .map_err(|kind| kind.with_path(path))
    }
}

pub(crate) fn open_folder(host_path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(host_path, ambient_authority())
}

pub(crate) fn create_and_open(host_path: &Path) -> io::Result<Dir> {
    std::fs::create_dir_all(host_path)?;
    open_folder(host_path)
}

/// Turns "not found" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
