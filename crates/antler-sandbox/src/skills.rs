//! Chooses the folders that are mounted as the agent's skills.
//!
//! The user's skills folder is mounted if it has a `public` subfolder. Otherwise a fallback folder in the data folder
//! is mounted: its `public` holds the built-in skills, and the user's `custom` is mounted inside it. This module never
//! writes to the user's folder.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::thread::if_present;
use crate::{Mount, Sandbox};

const FALLBACK_FOLDER: &str = "built-in-skills";
const PUBLIC: &str = "public";
const CUSTOM: &str = "custom";

#[derive(Debug)]
pub(crate) struct SkillMounts {
    user: [Mount; 1],
    fallback: [Mount; 2],
}

impl SkillMounts {
    pub(crate) fn new(user: Mount, data_folder: &Path) -> Self {
        let custom = Mount {
            host_path: user.host_path.join(CUSTOM),
            container_path: user.container_path.join(CUSTOM),
            read_only: true,
        };
        Self {
            fallback: [
                Mount {
                    host_path: data_folder.join(FALLBACK_FOLDER),
                    ..user.clone()
                },
                custom,
            ],
            user: [user],
        }
    }

    /// Every mount that [`Self::current`] may return.
    pub(crate) fn candidates(&self) -> impl Iterator<Item = &Mount> {
        self.user.iter().chain(&self.fallback)
    }

    pub(crate) fn includes(&self, mount: &Mount) -> bool {
        self.candidates().any(|candidate| std::ptr::eq(candidate, mount))
    }

    /// Returns the mounts that apply now, outermost first. Their host folders may not exist. Does blocking I/O.
    pub(crate) fn current(&self) -> &[Mount] {
        let has_public = |mounts: &[Mount]| mounts[0].host_path.join(PUBLIC).exists();
        if !has_public(&self.user) && has_public(&self.fallback) {
            &self.fallback
        } else {
            &self.user
        }
    }
}

impl Sandbox {
    /// Creates the fallback folder and returns its path. The caller unpacks the built-in skills into its `public`. Does
    /// blocking I/O.
    pub fn create_built_in_skills_folder(&self) -> io::Result<PathBuf> {
        let [fallback, custom] = &self.skill_mounts().fallback;
        let mount_point = fallback.host_path.join(CUSTOM);
        fs::create_dir_all(&fallback.host_path)?;
        // Under bubblewrap or in a container, `custom` is an empty folder to mount over. A shell that sees host paths
        // has no mounts, so it needs a symbolic link instead.
        let link_target = if self.confinement().has_virtual_paths() {
            None
        } else {
            Some(&custom.host_path)
        };
        if mount_point.is_symlink() && mount_point.read_link().ok().as_ref() != link_target {
            fs::remove_file(&mount_point)?;
        }
        match link_target {
            None => fs::create_dir_all(&mount_point)?,
            Some(_) if mount_point.is_symlink() => {}
            Some(target) => {
                if_present(fs::remove_dir(&mount_point))?;
                symlink(target, &mount_point)?;
            }
        }
        Ok(fallback.host_path.clone())
    }
}
