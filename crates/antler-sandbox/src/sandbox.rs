//! The state that all threads share: the data folder, the skills, the file locks and the shells.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::shell::Shells;
use crate::skills::SkillMounts;
use crate::{Confinement, InvalidThreadId, Toolbox, Workspace};

pub(crate) const THREADS: &str = "threads";
const MAX_THREAD_ID_BYTES: usize = 128;
const FILE_LOCK_COUNT: usize = 64;

#[derive(Debug, Clone)]
pub struct SandboxOptions {
    /// The data folder. Threads live in its `threads/`.
    pub home: PathBuf,
    /// The folder of the shared Python packages. It need not exist.
    pub toolbox_dir: PathBuf,
    /// The skills folder on this machine. It need not exist.
    pub skills_dir: PathBuf,
    /// Where the agent sees the skills, usually `/mnt/skills`.
    pub skills_container_path: String,
}

/// A host folder that the agent sees at a virtual path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    pub host_path: PathBuf,
    pub container_path: PathBuf,
    pub read_only: bool,
}

/// The entry point of this crate. A process has one, and it is cheap to clone.
#[derive(Debug, Clone)]
pub struct Sandbox {
    shared: Arc<Shared>,
    /// The parent of the threads' folders.
    threads: Arc<Path>,
    mounts: Arc<[Mount]>,
}

#[derive(Debug)]
struct Shared {
    home: PathBuf,
    skills: SkillMounts,
    toolbox: Toolbox,
    confinement: Confinement,
    shells: Shells,
    file_locks: [Mutex<()>; FILE_LOCK_COUNT],
}

impl Sandbox {
    /// Detects how the shell can be confined, which blocks while one trial command runs. Creates no files.
    pub fn new(options: SandboxOptions) -> Self {
        let confinement = Confinement::probe(&options.home);
        Self::with_confinement(options, confinement)
    }

    /// Uses `confinement` without probing it. If the host does not support it, commands fail rather than run less
    /// confined.
    pub fn with_confinement(options: SandboxOptions, confinement: Confinement) -> Self {
        // Commands start in another folder, where relative paths would mean something else.
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        let skills = Mount {
            host_path: absolute(options.skills_dir),
            container_path: options.skills_container_path.into(),
            read_only: true,
        };
        let home = absolute(options.home);
        let skills = SkillMounts::new(skills, &home);
        let file_locks = [const { Mutex::new(()) }; FILE_LOCK_COUNT];
        Self {
            threads: home.join(THREADS).into(),
            shared: Arc::new(Shared {
                home,
                skills,
                toolbox: Toolbox::new(absolute(options.toolbox_dir), confinement.search_path()),
                shells: Shells::new(confinement.clone()),
                confinement,
                file_locks,
            }),
            mounts: Arc::default(),
        }
    }

    /// Returns a sandbox that keeps its threads under `folder`, which is the data folder or a user's folder in it.
    #[must_use]
    pub fn with_base_folder(&self, folder: &Path) -> Self {
        Self {
            threads: folder.join(THREADS).into(),
            ..self.clone()
        }
    }

    /// Sets the configured mounts, which both the file tools and the shell see.
    #[must_use]
    pub fn with_mounts(self, mounts: Arc<[Mount]>) -> Self {
        Self { mounts, ..self }
    }

    /// Adds one mount to the configured ones.
    #[must_use]
    pub fn with_mount(self, mount: Mount) -> Self {
        let mounts = self.mounts.iter().cloned().chain([mount]).collect();
        self.with_mounts(mounts)
    }

    pub(crate) fn mounts(&self) -> &[Mount] {
        &self.mounts
    }

    pub fn toolbox(&self) -> &Toolbox {
        &self.shared.toolbox
    }

    pub fn confinement(&self) -> &Confinement {
        &self.shared.confinement
    }

    /// Whether a thread's [`Shell`](crate::Shell) will run commands.
    pub fn shell_is_available(&self, allow_host_bash: bool) -> bool {
        allow_host_bash || !matches!(self.confinement(), Confinement::None { .. })
    }

    /// Returns a handle on a thread's folders, without doing any I/O.
    pub fn thread(&self, id: &str) -> Result<Workspace, InvalidThreadId> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        if !(1..=MAX_THREAD_ID_BYTES).contains(&id.len()) || !id.bytes().all(is_plain) {
            return Err(InvalidThreadId(id.to_owned()));
        }
        Ok(Workspace::new(self.clone(), self.threads.join(id)))
    }

    pub(crate) fn shells(&self) -> &Shells {
        &self.shared.shells
    }

    pub(crate) fn home(&self) -> &Path {
        &self.shared.home
    }

    pub(crate) fn skill_mounts(&self) -> &SkillMounts {
        &self.shared.skills
    }

    /// Locks a file against other writers. Paths hash to a fixed set of locks, so there is no table to grow or clean
    /// up.
    pub(crate) fn lock_file(&self, host_path: &Path) -> MutexGuard<'_, ()> {
        let mut hasher = DefaultHasher::new();
        host_path.hash(&mut hasher);
        self.shared.file_locks[hasher.finish() as usize % FILE_LOCK_COUNT].lock()
    }
}

/// Whether `folder` contains the data folder, so that mounting it would expose the server's data to the agent.
pub(crate) fn exposes_data_folder(folder: &Path, home: &Path) -> bool {
    // The data folder may not exist yet, so check its nearest existing ancestor.
    let home = home.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    match (folder.canonicalize(), home) {
        (Ok(folder), Some(home)) => home.starts_with(folder),
        _ => false,
    }
}
