//! Builds the launcher: a confined bash that runs one command, and stays alive until all of the command's processes are
//! gone.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};

use super::{Confinement, ShellError, ShellOptions, bubblewrap, system};
use crate::sandbox::exposes_data_folder;
use crate::thread::if_present;
use crate::{Mount, Workspace};

const MAX_FILE_BYTES: u64 = 16 << 30;
const THREADS_PER_PROCESS: usize = 8;

/// The script that the launcher runs. Its standard input is a socket to the server. The command is read from that
/// socket, because an argument can hold only 128 KiB, and the exit code is written back to it. The script is a single
/// line, so that the line numbers in bash's error messages are those of the command.
const SCRIPT: &str = concat!(
    "IFS= read -r -d '' __command || exit; ",
    "exec 3<&0 4>&2 </dev/null 2>/dev/null; ",
    // The socket closes if the server is killed. This background job then kills the command.
    "{ read -r -u 3; kill -KILL 0; } >/dev/null 4>&- & ",
    r#"(exec 2>&4 3<&- 4>&-; cd workspace; eval "$__command"); "#,
    "echo $? >&3; read -r -u 3",
);

/// Creates the thread's folders, and builds the command that starts the launcher in them.
pub(super) fn launcher(files: &Workspace, options: &ShellOptions) -> Result<Command, ShellError> {
    let confinement = files.sandbox.confinement();
    let mounts = mounts(files)?;
    let tmp = files.folder.join("tmp");
    let mut script = SCRIPT.to_owned();
    if let Confinement::None { reason } = confinement
        && !options.allow_host_bash
    {
        return Err(ShellError::Unavailable(reason.clone()));
    }
    restore_owner_access(&files.user_data().host_path)?;
    files.create_folders()?;
    fs::create_dir_all(&tmp)?;

    let mut command = match confinement {
        Confinement::Bubblewrap { program } => {
            // `ulimit -u` counts all of the user's tasks, except in a user namespace, where it counts only the
            // command's.
            script.insert_str(
                0,
                &format!("ulimit -u {} 2>&-; ", options.max_processes * THREADS_PER_PROCESS),
            );
            bubblewrap::bash(program, &mounts, &tmp, options.allow_network)
        }
        #[cfg(target_os = "linux")]
        Confinement::Landlock { .. } => super::landlock::bash(&mounts, &tmp, options.allow_network)?,
        #[cfg(not(target_os = "linux"))]
        Confinement::Landlock { .. } => return Err(ShellError::Unavailable("Landlock needs Linux".to_owned())),
        Confinement::None { .. } => Command::new("bash"),
    };
    // Without `--norc`, bash treats a socket on its standard input as a remote login and reads ~/.bashrc.
    command
        .args(["--norc", "-c", &script])
        .current_dir(files.user_data().host_path);
    set_environment(&mut command, files, &tmp, options);
    detach_and_limit(&mut command, options.max_memory_bytes);
    Ok(command)
}

/// Restores the owner's permissions on `folder`. Otherwise, after a careless `chmod -R`, no command could start, not
/// even one to undo it.
fn restore_owner_access(folder: &Path) -> io::Result<()> {
    match if_present(folder.metadata())?.map(|metadata| metadata.permissions().mode()) {
        Some(mode) if mode & 0o700 != 0o700 => fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700)),
        _ => Ok(()),
    }
}

fn mounts(files: &Workspace) -> Result<Vec<Mount>, ShellError> {
    let mut mounts = vec![files.user_data()];
    for mount in files.shared_mounts(|_| true) {
        if exposes_data_folder(&mount.host_path, files.sandbox.home()) {
            return Err(ShellError::MountExposesData(mount.container_path.clone()));
        }
        match mount.host_path.canonicalize() {
            Ok(host_path) => mounts.push(Mount {
                host_path,
                ..mount.clone()
            }),
            Err(_) if files.sandbox.skill_mounts().includes(mount) => {}
            Err(_) => return Err(ShellError::MissingMount(mount.container_path.clone())),
        }
    }
    Ok(mounts)
}

fn set_environment(command: &mut Command, files: &Workspace, tmp: &Path, options: &ShellOptions) {
    let confinement = files.sandbox.confinement();
    let skills = &files.sandbox.skill_mounts().current()[0];
    let (tmp, skills) = if confinement.has_virtual_paths() {
        (Path::new("/tmp"), &skills.container_path)
    } else {
        (tmp, &skills.host_path)
    };
    let path = match confinement {
        Confinement::None { .. } => std::env::var_os("PATH"),
        _ => None,
    };
    command
        .env_clear()
        .env("PATH", path.unwrap_or_else(|| system::PATH.into()));
    command
        .env("LANG", "C.UTF-8")
        .env("TERM", "dumb")
        .env("HOME", tmp)
        .env("TMPDIR", tmp)
        .env("SKILLS_DIR", skills);
    command.envs(options.environment.iter().map(|(name, value)| (name, value)));
}

fn detach_and_limit(command: &mut Command, max_memory_bytes: u64) {
    let prepare = move || {
        // A new session has no controlling terminal to read from, and has its own process group, which is safe to kill.
        setsid()?;
        lower_limit(Resource::Fsize, MAX_FILE_BYTES)?;
        lower_limit(Resource::Core, 0)?;
        #[cfg(target_os = "linux")]
        {
            // Limit the data segment rather than the address space, because node and Java reserve far more than they
            // use.
            lower_limit(Resource::Data, max_memory_bytes)?;
            // Orphans become the launcher's children, where the supervisor finds them.
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec, `prepare` only makes system calls. It neither allocates nor locks.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(prepare)
    };
}

fn lower_limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let limit = Some(
        getrlimit(resource)
            .current
            .map_or(wanted, |current| current.min(wanted)),
    );
    Ok(setrlimit(
        resource,
        Rlimit {
            current: limit,
            maximum: limit,
        },
    )?)
}
