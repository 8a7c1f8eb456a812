//! Builds the command that starts a sandbox's dispatcher, confined and with its resource limits. The dispatcher is the
//! long-lived bash that forks each of the sandbox's commands.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};

use super::bubblewrap;
use super::system::MAX_FILE_BYTES;
use crate::shell::Confinement;
use crate::shell::provider::BOOTSTRAP;
use crate::shell::spec::{PIPES, Spec};

const THREADS_PER_PROCESS: usize = 8;

/// Builds the command that starts the dispatcher. The name of each command's pipe begins with `pipe_prefix`.
pub(super) fn dispatcher(confinement: &Confinement, spec: &Spec, pipe_prefix: &str) -> io::Result<Command> {
    let mut script = BOOTSTRAP.to_owned();
    let mut pipes = &*spec.pipes;
    let mut command = match confinement {
        Confinement::Bubblewrap { program } => {
            // Only bubblewrap gets this limit. In its user namespace, `ulimit -u` counts just the sandbox's processes
            // and threads. Elsewhere it would count all of the user's.
            script = format!("ulimit -u {} 2>&-; {script}", spec.max_processes * THREADS_PER_PROCESS);
            pipes = Path::new(PIPES);
            bubblewrap::bash(program, spec)
        }
        #[cfg(target_os = "linux")]
        Confinement::Landlock { .. } => super::landlock::bash(spec)?,
        Confinement::None { .. } => Command::new("bash"),
        _ => return Err(io::Error::other("this confinement is not available here")),
    };
    // Without `--norc`, bash treats a socket on its standard input as a remote login and reads ~/.bashrc.
    command.args(["--norc", "-c", &script, "bash"]);
    command.arg(pipes.join(pipe_prefix)).current_dir(&spec.user_data);
    command
        .env_clear()
        .env("PATH", confinement.search_path())
        // Without this variable, each command's bash would begin by looking up the user's login shell.
        .env("SHELL", "/bin/bash")
        .envs(&spec.environment);
    detach_and_limit(&mut command, spec.max_memory_bytes);
    Ok(command)
}

#[cfg_attr(
    not(target_os = "linux"),
    expect(unused_variables, reason = "only Linux limits memory")
)]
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
            // Orphaned processes become the dispatcher's children, where the supervisor finds them.
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
            restore_default_signals();
        }
        Ok(())
    };
    // SAFETY: between fork and exec, `prepare` only makes system calls. It neither allocates nor locks.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(prepare)
    };
}

/// A server that was started with `&` or `nohup` ignores these signals, and bash cannot undo that for its commands.
#[cfg(target_os = "linux")]
fn restore_default_signals() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: this installs no handler, and may be called between fork and exec.
        #[expect(unsafe_code)]
        unsafe {
            libc::signal(signal, libc::SIG_DFL)
        };
    }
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
