//! What the shell needs from a sandbox provider. [`local`](super::local) and [`container`](super::container) are the two
//! providers.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::io::AsyncRead;

use super::spec::Spec;
use super::{Confinement, Exit, PortStream, container, local};

/// Runs a script that comes through standard input. If the script were passed as an argument, a command's `pkill -f`
/// could match its text and kill the shell.
pub(super) const BOOTSTRAP: &str = r#"IFS= read -rd "" __script; eval "$__script""#;
/// Defines the bash function with which both providers run a command.
pub(super) const RUN_SCRIPT: &str = include_str!("run.sh");

/// One thread's running sandbox. Dropping it ends the sandbox, without waiting.
#[async_trait]
pub(super) trait Instance: Send + Sync {
    /// Starts `command`. Fails with [`sandbox_ended`] if the command did not start because the sandbox is gone.
    async fn spawn(&self, command: &str) -> io::Result<Spawned>;

    /// The ports on which commands accept connections from `localhost`.
    async fn listening_ports(&self) -> io::Result<Vec<u16>>;

    /// Connects to `port`. Fails with [`not_listening`](super::ports::not_listening) unless it is one of the
    /// [`Self::listening_ports`].
    async fn connect(&self, port: u16) -> io::Result<Box<dyn PortStream>>;

    /// Waits until the sandbox has ended, for whatever reason.
    async fn ended(&self);

    /// Kills every process in the sandbox, and waits until it has ended.
    async fn stop(&self);
}

/// The processes of one command. Dropping this kills them, without waiting.
#[async_trait]
pub(super) trait Process: Send {
    /// Waits until the command's shell has exited, or the command has exceeded a limit.
    async fn wait(&mut self) -> io::Result<Exit>;

    /// Kills the processes that remain, and returns whether there were any.
    async fn kill(self: Box<Self>) -> bool;
}

pub(super) struct Spawned {
    pub(super) process: Box<dyn Process>,
    /// The command's standard output and standard error, in the order in which it wrote them.
    pub(super) output: Box<dyn AsyncRead + Send + Unpin>,
}

pub(super) struct Started {
    pub(super) instance: Arc<dyn Instance>,
    /// A socket that listens inside the sandbox's network, if its spec asks for the proxy.
    pub(super) proxy_listener: Option<TcpListener>,
}

pub(super) fn sandbox_ended() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the sandbox has ended")
}

/// Starts a sandbox with the provider that implements `confinement`.
pub(super) async fn start(confinement: &Confinement, spec: Arc<Spec>) -> io::Result<Started> {
    match confinement {
        Confinement::Container(containers) => container::start(containers, spec).await,
        _ => local::start(confinement.clone(), spec).await,
    }
}
