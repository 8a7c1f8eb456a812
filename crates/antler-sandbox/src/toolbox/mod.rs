//! The toolbox: Python packages that are installed once, and that every thread's shell can read.
//!
//! `current/` in the toolbox folder holds `bin/` and `lib/python3.N/site-packages/`, as a virtual environment does, but
//! no interpreter. It works wherever it is mounted, because each thread's own environment only adds it to `sys.path`.

mod install;
mod packages;
mod system_programs;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

pub use self::install::ToolboxError;
pub use self::packages::Packages;
use self::system_programs::SystemPrograms;
use crate::{Mount, programs};

const CONTAINER_PATH: &str = "/run/antler-toolbox";
const CURRENT: &str = "current";
/// A file in `current/` that holds the path of the interpreter for which the packages were installed.
const INTERPRETER_FILE: &str = "interpreter";
/// A file in `current/` that holds a hash of the requirements. Only a hash is stored, because a requirement may be a
/// URL with a password.
const REQUIREMENTS_HASH_FILE: &str = "requirements-hash";

/// The packages that every toolbox contains. Versions are left to pip, which picks the newest that the system's Python
/// can run.
const STANDARD_PACKAGES: [&str; 15] = [
    "duckdb",
    "markdown-it-py",
    "matplotlib",
    "numpy",
    "openpyxl",
    "pandas",
    "pillow",
    "pypdf",
    "pypdfium2",
    "pytest",
    "python-docx",
    "python-pptx",
    "pyyaml",
    "reportlab",
    "requests",
];

#[derive(Debug)]
pub struct Toolbox {
    folder: PathBuf,
    system_programs: SystemPrograms,
    /// The packages, with the time at which they were installed.
    cache: Mutex<Option<(SystemTime, Arc<Packages>)>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolboxStatus {
    NoPython,
    NotInstalled,
    /// The toolbox was installed for another version of Python, so its packages cannot be imported.
    OtherPython,
    /// The toolbox works, but the list of packages has changed since it was installed.
    OtherPackages,
    UpToDate,
}

impl Toolbox {
    /// Creates a handle without doing any I/O. `folder` need not exist.
    pub(crate) fn new(folder: PathBuf, search_path: OsString) -> Self {
        Self {
            folder,
            system_programs: SystemPrograms::new(search_path),
            cache: Mutex::default(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Compares what is installed with the standard packages and `extra_packages`. Does blocking I/O.
    pub fn status(&self, extra_packages: &[String]) -> ToolboxStatus {
        let Some(python) = self.python() else {
            return ToolboxStatus::NoPython;
        };
        let read = |name| fs::read_to_string(self.current().join(name)).ok();
        match read(INTERPRETER_FILE) {
            None => ToolboxStatus::NotInstalled,
            Some(interpreter) if Path::new(&interpreter) != python => ToolboxStatus::OtherPython,
            _ if read(REQUIREMENTS_HASH_FILE) != Some(requirements_hash(extra_packages)) => {
                ToolboxStatus::OtherPackages
            }
            _ => ToolboxStatus::UpToDate,
        }
    }

    /// The packages that the shell can import from the toolbox. The list is cached until the next install. Does
    /// blocking I/O.
    pub fn packages(&self) -> Arc<Packages> {
        let Ok(installed_at) = self.current().metadata().and_then(|metadata| metadata.modified()) else {
            return Arc::default();
        };
        let mut cache = self.cache.lock();
        if let Some((cached_installed_at, packages)) = &*cache
            && *cached_installed_at == installed_at
        {
            return packages.clone();
        }
        let packages = match self.status(&[]) {
            ToolboxStatus::UpToDate | ToolboxStatus::OtherPackages => Packages::read(&self.current()),
            _ => Ok(Packages::default()),
        };
        let packages = Arc::new(packages.unwrap_or_else(|error| {
            tracing::warn!("the toolbox in {} cannot be read: {error}", self.folder.display());
            Packages::default()
        }));
        *cache = Some((installed_at, packages.clone()));
        packages
    }

    /// Whether the shell finds a program of this name, in the system or in the toolbox. Does blocking I/O.
    pub fn has_program(&self, name: &str) -> bool {
        let name = if name == "python" { "python3" } else { name };
        self.system_programs.contains(name) || programs::is_executable(&self.current().join("bin").join(name))
    }

    /// Returns the toolbox's read-only mount, or `None` if it is not installed. Does blocking I/O.
    pub(crate) fn mount(&self) -> Option<Mount> {
        Some(Mount {
            host_path: self.current().canonicalize().ok()?,
            container_path: CONTAINER_PATH.into(),
            read_only: true,
        })
    }

    fn current(&self) -> PathBuf {
        self.folder.join(CURRENT)
    }

    /// The shell's Python, with links resolved, so that the path changes when the system moves to another version.
    fn python(&self) -> Option<PathBuf> {
        self.system_programs.find("python3")?.canonicalize().ok()
    }
}

fn requirements(extra_packages: &[String]) -> Vec<&str> {
    let extra = extra_packages.iter().map(String::as_str);
    STANDARD_PACKAGES.into_iter().chain(extra).collect()
}

fn requirements_hash(extra_packages: &[String]) -> String {
    let text = requirements(extra_packages).join("\n");
    uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, text.as_bytes()).to_string()
}
