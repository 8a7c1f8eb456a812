//! Resolves a virtual path to a directory handle and a path inside it.
//!
//! Symbolic links are resolved here as the shell sees them, so that a link to `/mnt/user-data/uploads/a.csv` works.
//! Confinement does not depend on this code: the cap-std handle rejects any path that escapes it, even through a link
//! that a command creates after the path was resolved.

use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::Dir;

use crate::sandbox::exposes_data_folder;
use crate::thread::{STANDARD_FOLDERS, open_folder};
use crate::{FileErrorKind, Mount, USER_DATA, WORKSPACE, Workspace};

const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// A resolved virtual path. The file does not have to exist.
pub(crate) struct Location {
    pub(crate) mount: Mount,
    /// The path relative to the mount, or `.` for the mount itself.
    pub(crate) relative: PathBuf,
    pub(crate) virtual_path: PathBuf,
    /// The mounts nested under this path, which a directory walk must enter.
    pub(crate) nested_mounts: Vec<Mount>,
}

impl Location {
    pub(crate) fn open_mount(&self) -> io::Result<Dir> {
        open_folder(&self.mount.host_path)
    }

    fn is_mount(&self) -> bool {
        self.relative == Path::new(".")
    }

    pub(crate) fn is_in_user_data(&self) -> bool {
        self.mount.container_path == Path::new(USER_DATA)
    }

    /// Whether this is a mount point or a standard folder. The agent is told that these exist, so they count as folders
    /// even before they are created.
    pub(crate) fn is_standard_folder(&self) -> bool {
        let has_standard_name = STANDARD_FOLDERS.iter().any(|name| self.relative == Path::new(name));
        self.is_mount() || (self.is_in_user_data() && has_standard_name)
    }
}

impl Workspace {
    pub(crate) fn locate(&self, path: &str) -> Result<Location, FileErrorKind> {
        if path.contains('\0') {
            return Err(FileErrorKind::BadPath("it holds a NUL character"));
        }
        if path.len() > MAX_PATH_BYTES {
            return Err(FileErrorKind::BadPath("it is too long"));
        }
        // A relative path is resolved against the shell's working directory.
        let path = Path::new(WORKSPACE).join(path);
        self.find_mount(&path).ok_or(FileErrorKind::NotMounted)?;

        let mut resolved = PathBuf::new();
        self.follow(&path, &mut resolved, &mut 0)?;
        let location = self.find_mount(&resolved).ok_or(FileErrorKind::Outside)?;
        if !location.is_in_user_data() && exposes_data_folder(&location.mount.host_path, self.sandbox.home()) {
            return Err(FileErrorKind::BadPath("its mount holds the server's data folder"));
        }
        let nested_mounts = self
            .shared_mounts(|mount_point| mount_point != resolved && mount_point.starts_with(&resolved))
            .filter(|mount| !exposes_data_folder(&mount.host_path, self.sandbox.home()))
            .cloned()
            .collect();
        Ok(Location {
            nested_mounts,
            ..location
        })
    }

    /// Appends the components of `path` to `resolved`, replacing each symbolic link with its target.
    fn follow(&self, path: &Path, resolved: &mut PathBuf, links_followed: &mut usize) -> Result<(), FileErrorKind> {
        for component in path.components() {
            match component {
                Component::CurDir => continue,
                Component::ParentDir => {
                    resolved.pop();
                    continue;
                }
                other => resolved.push(other),
            }
            if let Some(target) = self.link_target(resolved) {
                *links_followed += 1;
                if *links_followed > MAX_LINKS {
                    return Err(FileErrorKind::BadPath("its symbolic links form a loop"));
                }
                resolved.pop();
                self.follow(&target, resolved, links_followed)?;
            }
        }
        Ok(())
    }

    /// Returns `None` unless `path` is a symbolic link. Errors are ignored here, and reported when the path is used.
    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let location = self.find_mount(path).filter(|location| !location.is_mount())?;
        location.open_mount().ok()?.read_link_contents(&location.relative).ok()
    }

    /// Finds the innermost mount that `path` starts with.
    fn find_mount(&self, path: &Path) -> Option<Location> {
        let own_mounts = self.own_mounts();
        let shared_mounts = self.shared_mounts(|mount_point| path.starts_with(mount_point));
        let (mount, inside) = shared_mounts
            .chain(&own_mounts)
            .filter_map(|mount| Some((mount, path.strip_prefix(&mount.container_path).ok()?)))
            .min_by_key(|(_, inside)| inside.as_os_str().len())?;
        let relative = if inside.as_os_str().is_empty() {
            Path::new(".")
        } else {
            inside
        };
        Some(Location {
            mount: mount.clone(),
            relative: relative.to_owned(),
            virtual_path: path.to_owned(),
            nested_mounts: Vec::new(),
        })
    }
}
