//! Running one command in a thread's workspace, confined and within limits.

mod bubblewrap;
mod capture;
mod confinement;
#[cfg(target_os = "linux")]
mod landlock;
mod launch;
mod memory;
mod slots;
mod supervisor;
mod system;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use self::capture::Capture;
pub use self::capture::Captured;
pub use self::confinement::Confinement;
pub use self::slots::CommandSlot;
pub(crate) use self::slots::CommandSlots;
use self::supervisor::Supervisor;
use crate::Workspace;

const MAX_COMMAND_BYTES: usize = 1 << 20;
/// How long output may take to arrive once all processes have been killed.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct ShellOptions {
    /// Variables to set on top of a minimal environment. Nothing is inherited from the server.
    pub environment: Vec<(String, String)>,
    pub allow_network: bool,
    /// Run commands unconfined where there is no way to confine them.
    pub allow_host_bash: bool,
    pub timeout: Duration,
    /// How many bytes to keep from the start of each output stream, and again from its end.
    pub kept_output_bytes: usize,
    pub max_processes: usize,
    /// The memory limit, which applies to each process and also to their total.
    pub max_memory_bytes: u64,
}

impl Default for ShellOptions {
    fn default() -> Self {
        Self {
            environment: Vec::new(),
            allow_network: false,
            allow_host_bash: false,
            timeout: Duration::from_secs(600),
            kept_output_bytes: 64 << 10,
            max_processes: 512,
            max_memory_bytes: 4 << 30,
        }
    }
}

#[derive(Debug)]
pub struct ShellOutput {
    pub stdout: Captured,
    pub stderr: Captured,
    pub exit: Exit,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// The exit code as the shell reports it: 128 plus the signal number if the command was killed.
    Code(i32),
    TimedOut,
    TooManyProcesses,
    OutOfMemory,
}

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error("bash is off, because it cannot be confined: {0}")]
    Unavailable(String),
    #[error("the command holds a NUL character, which bash cannot read; write it as an escape, as in printf '\\0'")]
    NulInCommand,
    #[error("the command is longer than the limit of {MAX_COMMAND_BYTES} bytes; put its data in a file")]
    CommandTooLong,
    #[error("the folder mounted at {0} does not exist")]
    MissingMount(PathBuf),
    #[error("the folder mounted at {0} holds the server's data folder, which commands must not see")]
    MountExposesData(PathBuf),
    #[error("the shell could not be run: {0}")]
    Io(#[from] io::Error),
}

impl Workspace {
    /// Waits until this thread, its user and the server all have room for another command. Hold the slot while it runs.
    pub async fn command_slot(&self) -> CommandSlot {
        self.sandbox.command_slot(&self.folder).await
    }

    /// Runs `command` with bash, and returns when that shell exits.
    ///
    /// No process of the command outlives the call, and dropping the future kills them all.
    pub async fn run(&self, command: &str, options: &ShellOptions) -> Result<ShellOutput, ShellError> {
        if command.contains('\0') {
            return Err(ShellError::NulInCommand);
        }
        if command.len() > MAX_COMMAND_BYTES {
            return Err(ShellError::CommandTooLong);
        }
        let (mut control, launcher_control) = UnixStream::pair()?;
        let launcher_control = launcher_control.into_std()?;
        launcher_control.set_nonblocking(false)?;
        let (mut stdout, launcher_stdout) = output_pipe(options)?;
        let (mut stderr, launcher_stderr) = output_pipe(options)?;

        let files = self.clone();
        let launch_options = options.clone();
        let mut supervisor = Supervisor::start(options, control.as_fd().try_clone_to_owned()?, move || {
            let mut launcher = launch::launcher(&files, &launch_options)?;
            launcher
                .stdin(OwnedFd::from(launcher_control))
                .stdout(launcher_stdout)
                .stderr(launcher_stderr);
            Ok(launcher.spawn()?)
        })?;

        let exit = {
            let mut drain = std::pin::pin!(async { tokio::try_join!(stdout.drain(), stderr.drain()) });
            let mut finish = std::pin::pin!(async {
                let reported = tokio::time::timeout(options.timeout, send_and_wait(&mut control, command)).await;
                supervisor.finish(reported.unwrap_or(Some(Exit::TimedOut))).await
            });
            tokio::select! {
                drained = &mut drain => drained.map_err(ShellError::from).and(finish.await)?,
                exit = &mut finish => {
                    // Only a process that escaped an unconfined shell can still hold the pipes open.
                    tokio::time::timeout(DRAIN_TIMEOUT, drain).await.ok().transpose()?;
                    exit?
                }
            }
        };
        Ok(ShellOutput {
            stdout: stdout.finish(),
            stderr: stderr.finish(),
            exit,
        })
    }
}

fn output_pipe(options: &ShellOptions) -> io::Result<(Capture<pipe::Receiver>, OwnedFd)> {
    let (sender, receiver) = pipe::pipe()?;
    Ok((
        Capture::new(receiver, options.kept_output_bytes),
        sender.into_blocking_fd()?,
    ))
}

/// Sends the command to the launcher and waits for its exit code. Returns `None` if the launcher exits without one.
async fn send_and_wait(control: &mut UnixStream, command: &str) -> Option<Exit> {
    control.write_all(format!("{command}\0").as_bytes()).await.ok()?;
    let mut line = String::new();
    BufReader::new(control.take(16)).read_line(&mut line).await.ok()?;
    line.trim_end().parse().ok().map(Exit::Code)
}
