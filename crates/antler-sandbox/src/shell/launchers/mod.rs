//! The files that make `python`, `pip` and `git commit` work in every shell. They are kept in the data folder, and
//! mounted read-only.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use uuid::Uuid;

use super::Confinement;
use crate::Mount;
use crate::thread::if_present;

const FOLDER: &str = "shell-launchers";
const CONTAINER_PATH: &str = "/run/antler-launchers";

const PYTHON: &str = include_str!("python.sh");
const PIP: &str = include_str!("pip.sh");
const GIT_DEFAULTS: &str = include_str!("gitconfig");
const GIT_WITH_SYSTEM: &str = concat!(include_str!("gitconfig"), "[include]\n\tpath = /etc/gitconfig\n");

#[derive(Debug, Default)]
pub(super) struct Launchers {
    /// The folder that holds the files. It is set once this process has brought them up to date.
    folder: Mutex<Option<PathBuf>>,
}

impl Launchers {
    /// Writes the files on first use, and again if their folder has been deleted. Does blocking I/O.
    pub(super) fn mount(&self, home: &Path, confinement: &Confinement) -> io::Result<Mount> {
        let mut folder = self.folder.lock();
        let host_path = match &*folder {
            Some(folder) if folder.exists() => folder.clone(),
            _ => folder.insert(write_files(&home.join(FOLDER), confinement)?).clone(),
        };
        Ok(Mount {
            host_path,
            container_path: CONTAINER_PATH.into(),
            read_only: true,
        })
    }
}

/// Writes the files that are missing or outdated, and returns the folder's canonical path.
fn write_files(folder: &Path, confinement: &Confinement) -> io::Result<PathBuf> {
    // Under Landlock, /etc/gitconfig is not included: git would see that it exists, fail to read it, and stop.
    let gitconfig = match confinement {
        Confinement::Landlock { .. } => GIT_DEFAULTS,
        _ => GIT_WITH_SYSTEM,
    };
    fs::create_dir_all(folder.join("bin"))?;
    for (name, text) in [
        ("bin/python", PYTHON),
        ("bin/python3", PYTHON),
        ("bin/pip", PIP),
        ("bin/pip3", PIP),
        ("create_environment.py", include_str!("create_environment.py")),
        ("gitconfig", gitconfig),
    ] {
        let path = folder.join(name);
        if if_present(fs::read(&path))?.is_none_or(|found| found != text.as_bytes()) {
            // A command started by another Antler process may be reading the file, so it is replaced atomically.
            let staged = folder.join(Uuid::new_v4().to_string());
            let mut file = OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o755)
                .open(&staged)?;
            file.write_all(text.as_bytes())?;
            fs::rename(staged, path)?;
        }
    }
    folder.canonicalize()
}
