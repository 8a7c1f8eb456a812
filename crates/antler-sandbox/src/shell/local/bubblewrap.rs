//! Confinement by bubblewrap: the sandbox gets its own mount, process and network namespaces.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::system;
use crate::USER_DATA;
use crate::shell::spec::{Network, PIPES, Spec};

/// Returns the path of `bwrap` if it is installed and may create namespaces here, or else the reason it cannot be used.
pub(in crate::shell) fn probe() -> Result<PathBuf, String> {
    let program = system::find_program("bwrap").ok_or("bubblewrap is not installed")?;
    let allow_network = false;
    let mut trial = base_command(&program, allow_network);
    trial
        .args(["bash", "--norc", "-c", ""])
        .env_clear()
        .env("PATH", system::PATH)
        .stdin(Stdio::null());
    match trial.output() {
        Ok(output) if output.status.success() => Ok(program),
        Ok(output) => Err(format!(
            "bubblewrap does not work here ({})",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) => Err(format!("bubblewrap does not start ({error})")),
    }
}

/// Builds a command that runs bash in the sandbox that `spec` describes.
pub(super) fn bash(program: &Path, spec: &Spec) -> Command {
    let mut command = base_command(program, spec.network == Network::Full);
    // Every writable folder is on disk, even /dev/shm, which is normally a tmpfs. Files in a tmpfs use RAM that the
    // memory limit does not count.
    command.arg("--bind").arg(&spec.tmp).arg("/dev/shm");
    command.arg("--ro-bind").arg(&spec.pipes).arg(PIPES);
    for mount in &spec.mounts {
        let bind = if mount.read_only { "--ro-bind" } else { "--bind" };
        command.arg(bind).arg(&mount.host_path).arg(&mount.container_path);
    }
    command.args([
        "--remount-ro",
        "/dev",
        "--remount-ro",
        "/",
        "--chdir",
        USER_DATA,
        "bash",
    ]);
    command
}

fn base_command(program: &Path, allow_network: bool) -> Command {
    let mut command = Command::new(program);
    command.args([
        "--unshare-all",
        "--die-with-parent",
        "--cap-drop",
        "ALL",
        "--hostname",
        "sandbox",
    ]);
    if allow_network {
        command.arg("--share-net");
    }
    for path in system::visible_paths() {
        match path.read_link() {
            // Recreate a top-level link such as /bin -> usr/bin, which is cheaper than a mount.
            Ok(target) if path.parent() == Some(Path::new("/")) => command.arg("--symlink").arg(target).arg(path),
            _ => command.arg("--ro-bind").arg(&path).arg(&path),
        };
    }
    // /proc is read-only because root could otherwise change kernel settings through it, even without capabilities.
    command.args(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]);
    command
}
