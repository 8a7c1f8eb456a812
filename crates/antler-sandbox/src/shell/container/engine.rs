//! The command lines of Docker and Podman, which take the same arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, io};

use antler_config::ContainerConfig;
use rustix::process::{Resource, getegid, geteuid, getrlimit};
use tokio::process::Command;

use crate::USER_DATA;
use crate::shell::local::system::{MAX_FILE_BYTES, find_program};
use crate::shell::spec::{Network, PIPES, PROXY_VARIABLES, Spec};

/// The container's first process. It exits when its input closes, so the container cannot outlive the server.
const KEEP_ALIVE_SCRIPT: &str = "echo ready; read -r";
/// The highest `--ulimit` to request. Podman lowers its own process limit to the kernel's `pid_max`, and a container
/// cannot get more than Podman has. This is the default value of `pid_max`.
const MAX_ULIMIT: u64 = 32_768;
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

/// How containers are run. Its `Display` is a line for the start-up message.
#[derive(Debug, Clone, PartialEq)]
pub struct Containers {
    /// The path of the engine's program, or the reason it was not found.
    engine: Result<PathBuf, String>,
    config: ContainerConfig,
}

impl Containers {
    /// Looks for the engine's program, but does not run it.
    pub fn new(config: ContainerConfig) -> Self {
        let engine = match &config.engine {
            Some(engine) => find_program(engine).ok_or(format!("sandbox.engine, `{engine}`, is not installed")),
            None => find_program("podman")
                .or_else(|| find_program("docker"))
                .ok_or("neither podman nor docker is installed".to_owned()),
        };
        Self { engine, config }
    }

    pub(in crate::shell) fn max_idle(&self) -> usize {
        self.config.max_idle
    }

    pub(super) fn name_prefix(&self) -> &str {
        &self.config.name_prefix
    }

    /// Checks that the engine answers and has the image, without starting a container.
    pub async fn check(&self) -> io::Result<()> {
        let mut inspect = self.command()?;
        inspect.args(["image", "inspect", "--", &self.config.image]);
        tokio::time::timeout(CHECK_TIMEOUT, run_to_end(inspect)).await?
    }

    /// Builds the command that runs the container `name`, and exits when the container does.
    pub(super) fn run(&self, name: &str, spec: &Spec) -> io::Result<Command> {
        let mut command = self.command()?;
        command
            .args(["run", "--rm", "--interactive", "--name", name, "--hostname=sandbox"])
            .args([
                "--cap-drop=ALL",
                "--security-opt=no-new-privileges",
                "--log-driver=none",
            ])
            .arg(format!("--user={}", self.user()))
            .arg(format!("--memory={}", spec.max_memory_bytes))
            .arg(format!("--memory-swap={}", spec.max_memory_bytes))
            .arg(format!("--pids-limit={}", spec.max_processes))
            .arg(format!("--cpus={}", self.config.cpus))
            .arg(format!("--ulimit=fsize={MAX_FILE_BYTES}:{MAX_FILE_BYTES}"))
            .arg("--ulimit=core=0:0")
            .arg(ulimit("nofile", Resource::Nofile))
            .arg(ulimit("nproc", Resource::Nproc));
        if spec.network != Network::Full {
            command.arg("--network=none");
        }
        // Set the proxy variables to empty values. Both engines would otherwise pass on the host's, which may hold a
        // password.
        command.args(PROXY_VARIABLES.map(|name| format!("--env={name}=")));
        command.args(["ftp_proxy", "FTP_PROXY", "all_proxy", "ALL_PROXY"].map(|name| format!("--env={name}=")));
        for mount in &spec.mounts {
            command.arg(volume(&mount.host_path, &mount.container_path, mount.read_only)?);
        }
        command.arg(volume(&spec.pipes, Path::new(PIPES), true)?);
        command.args(["--workdir", USER_DATA, "--entrypoint=bash", "--", &self.config.image]);
        command.args(["--norc", "-c", KEEP_ALIVE_SCRIPT]);
        Ok(command)
    }

    /// Builds an `exec` command for the container `name`. The caller appends the program and its arguments.
    pub(super) fn exec(&self, name: &str) -> io::Result<Command> {
        let mut command = self.command()?;
        command.args(["exec", "--interactive", name]);
        Ok(command)
    }

    pub(super) async fn remove(&self, name: &str) -> io::Result<()> {
        let mut command = self.command()?;
        command.args(["rm", "--force", name]);
        run_to_end(command).await
    }

    /// Builds a command for the engine. It inherits the server's environment, from which the engine finds its socket
    /// and settings.
    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(self.engine.as_ref().map_err(|reason| io::Error::other(&**reason))?);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // In its own process group, the engine does not get the terminal's Ctrl-C, and can clean up after the server.
        command.process_group(0);
        Ok(command)
    }

    /// Returns the container user that maps to the server's user on the host. Under rootless Podman, that is root.
    fn user(&self) -> String {
        let name = self
            .engine
            .as_ref()
            .ok()
            .and_then(|engine| engine.file_name()?.to_str());
        if name.is_some_and(|name| name.contains("podman")) {
            "0:0".to_owned()
        } else {
            format!("{}:{}", geteuid().as_raw(), getegid().as_raw())
        }
    }
}

impl fmt::Display for Containers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.engine {
            Ok(engine) => write!(f, "in containers of {}, run by {}", self.config.image, engine.display()),
            Err(reason) => write!(f, "cannot run in containers: {reason}"),
        }
    }
}

/// Builds a `--ulimit` argument within the server's hard limit. Podman's defaults can exceed that limit, and then no
/// container starts.
fn ulimit(name: &str, resource: Resource) -> String {
    let limit = getrlimit(resource).maximum.unwrap_or(u64::MAX).min(MAX_ULIMIT);
    format!("--ulimit={name}={limit}:{limit}")
}

fn volume(host_path: &Path, container_path: &Path, read_only: bool) -> io::Result<OsString> {
    let mut argument = OsString::from("--volume=");
    for path in [host_path, container_path] {
        if path.as_os_str().as_encoded_bytes().contains(&b':') {
            let mount = container_path.display();
            return Err(io::Error::other(format!("a path of the mount {mount} has a colon")));
        }
        argument.push(path);
        argument.push(":");
    }
    argument.push(if read_only { "ro" } else { "rw" });
    Ok(argument)
}

/// Runs `command`. If it fails, returns its standard error as the error message.
pub(super) async fn run_to_end(mut command: Command) -> io::Result<()> {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
    if output.status.success() {
        Ok(())
    } else {
        Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim()))
    }
}
