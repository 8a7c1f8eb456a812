//! A thread's shell: commands that run in its sandbox, confined and within limits.
//!
//! The [`pool`] starts a thread's sandbox at its first command, and releases it when it is idle. A [`provider`] creates
//! the sandbox that a [`spec`] describes. [`command`] runs one command to completion, and [`background`] does so in a
//! task that outlives the call. [`ports`] connects to the servers that commands run.

mod background;
mod capture;
mod command;
mod confinement;
mod container;
mod fd_passing;
mod launchers;
mod local;
mod output;
mod pool;
mod ports;
mod provider;
mod slots;
mod spec;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use antler_config::HostPattern;

pub use self::background::BackgroundCommand;
use self::background::BackgroundCommands;
pub use self::capture::Captured;
use self::command::RunningCommand;
pub use self::confinement::Confinement;
pub use self::container::Containers;
use self::launchers::Launchers;
pub use self::output::{MAX_SAVED_BYTES, Output, OutputFile};
use self::pool::Pool;
pub use self::ports::{ConnectionSlot, PortStream};
pub use self::slots::CommandSlot;
use self::slots::CommandSlots;
use crate::{Sandbox, Workspace};

const MAX_COMMAND_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct ShellOptions {
    /// Variables to set on top of a minimal environment. Nothing is inherited from the server.
    pub environment: Vec<(String, String)>,
    pub allow_network: bool,
    /// The hosts that commands reach through the proxy, when they do not have full network access.
    pub allowed_hosts: Vec<HostPattern>,
    /// Run commands unconfined where there is no way to confine them.
    pub allow_host_bash: bool,
    /// How long a sandbox stays up without a command.
    pub idle_timeout: Duration,
    /// Output that is longer than this is saved to a file. Enough of its start and its end stay in memory to show this
    /// many characters.
    pub max_output_chars: usize,
    pub max_processes: usize,
    /// The memory limit, which applies to each process and also to their total.
    pub max_memory_bytes: u64,
}

impl Default for ShellOptions {
    fn default() -> Self {
        Self {
            environment: Vec::new(),
            allow_network: false,
            allowed_hosts: Vec::new(),
            allow_host_bash: false,
            idle_timeout: Duration::from_secs(60),
            max_output_chars: 20_000,
            max_processes: 512,
            max_memory_bytes: 4 << 30,
        }
    }
}

/// The result of a command that ran in the foreground.
#[derive(Debug)]
pub struct Finished {
    pub output: Output,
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
    /// [`BackgroundCommand::stop`] was called.
    Stopped,
    /// The thread's sandbox was replaced by one with other mounts, variables or limits, or another network.
    SettingsChanged,
    /// The thread was deleted, the server is stopping, or a command killed the sandbox's own shell.
    SandboxEnded,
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
    #[error("this {scope} already has its limit of {limit} background commands; stop one, or wait until one ends")]
    TooManyInBackground { scope: &'static str, limit: usize },
    #[error("the sandbox did not start: {0}")]
    NotStarted(String),
    #[error("the shell could not be run: {0}")]
    Io(#[from] io::Error),
}

/// The state that the shells of all threads share.
#[derive(Debug)]
pub(crate) struct Shells {
    pool: Arc<Pool>,
    slots: CommandSlots,
    background: BackgroundCommands,
    launchers: Launchers,
}

impl Shells {
    pub(crate) fn new(confinement: Confinement) -> Self {
        Self {
            pool: Arc::new(Pool::new(confinement)),
            slots: CommandSlots::new(slots::FOREGROUND),
            background: BackgroundCommands::new(),
            launchers: Launchers::default(),
        }
    }
}

impl Sandbox {
    /// Records the port of the server's API. The proxy then refuses connections to that port on every address of this
    /// machine.
    pub fn protect_api_port(&self, port: u16) {
        self.shells().pool.api_port.set(port);
    }

    /// Stops granting slots to waiting commands, so that they do not start during the shutdown.
    pub fn begin_shutdown(&self) {
        self.shells().slots.stop_serving_waiters();
    }

    /// Ends every thread's sandbox, with the commands in it, and waits until they are gone.
    pub async fn shut_down(&self) {
        self.shells().pool.shut_down().await;
    }
}

impl Workspace {
    /// Returns the shell that works in these folders, without starting anything.
    pub fn shell(&self) -> Shell {
        Shell {
            workspace: self.clone(),
        }
    }
}

/// One thread's shell.
#[derive(Debug, Clone)]
pub struct Shell {
    workspace: Workspace,
}

impl Shell {
    /// Waits until this thread, its user and the server are all below their limits on concurrent commands. Hold the
    /// slot while the command runs.
    pub async fn command_slot(&self) -> CommandSlot {
        self.shells().slots.acquire(&self.workspace.folder).await
    }

    /// Runs `command` with bash, and returns when that shell exits.
    ///
    /// No process of the command outlives the call, and dropping the future kills them all.
    pub async fn run(&self, command: &str, timeout: Duration, options: &ShellOptions) -> Result<Finished, ShellError> {
        let running = self.start(command, options).await?;
        let progress = running.progress();
        let exit = running.run_to_end(timeout, std::future::pending()).await?;
        Ok(Finished {
            output: progress.take_output(),
            exit,
        })
    }

    /// Ends the thread's sandbox with the commands in it, and waits until they are gone.
    pub(crate) async fn release(&self) {
        self.shells().pool.end_sandbox(&self.workspace.folder).await;
        self.shells().background.forget(&self.workspace.folder);
    }

    async fn start(&self, command: &str, options: &ShellOptions) -> Result<RunningCommand, ShellError> {
        if command.contains('\0') {
            return Err(ShellError::NulInCommand);
        }
        if command.len() > MAX_COMMAND_BYTES {
            return Err(ShellError::CommandTooLong);
        }
        RunningCommand::start(&self.workspace, command, options).await
    }

    fn shells(&self) -> &Shells {
        self.workspace.sandbox.shells()
    }
}
