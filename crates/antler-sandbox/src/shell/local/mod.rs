//! The local provider: commands run on the server's machine, confined by bubblewrap or Landlock.
//!
//! Confining a process costs many times more than starting a process. So a sandbox is one confined bash, the
//! dispatcher, which forks each command. A command's output and exit code come back through two named pipes.

pub(super) mod bubblewrap;
#[cfg(target_os = "linux")]
pub(super) mod landlock;
mod launch;
mod listeners;
mod memory;
#[cfg(target_os = "linux")]
mod namespace;
mod processes;
mod supervisor;
pub(super) mod system;

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::supervisor::Request;
use super::provider::{Instance, Process, Spawned, Started, sandbox_ended};
use super::spec::Spec;
use super::{Confinement, Exit, PortStream};

const MAX_EXIT_LINE_BYTES: u64 = 16;
/// The exit code of a process that SIGKILL ended.
const SIGKILL_EXIT_CODE: i32 = 137;

pub(super) async fn start(confinement: Confinement, spec: Arc<Spec>) -> io::Result<Started> {
    let (requests, received) = mpsc::channel();
    let (report_start, started) = oneshot::channel();
    let sandbox = LocalSandbox {
        requests,
        next_tag: AtomicU64::new(1),
        ended: CancellationToken::new(),
    };
    let end_guard = sandbox.ended.clone().drop_guard();
    // The sandbox gets a dedicated OS thread. Bubblewrap is killed when the thread that started it exits, and Tokio's
    // blocking pool ends its idle threads.
    std::thread::Builder::new().name("sandbox".to_owned()).spawn(move || {
        supervisor::run(&confinement, spec, report_start, &received);
        drop(end_guard);
    })?;
    Ok(Started {
        proxy_listener: started.await.map_err(io::Error::other)??,
        instance: Arc::new(sandbox),
    })
}

/// A handle on the supervisor's thread. Sending a request fails only after that thread has ended and killed all
/// processes.
struct LocalSandbox {
    /// The channel is unbounded, but the limits on concurrent commands and connections bound its length.
    requests: mpsc::Sender<Request>,
    /// A tag is the number by which the supervisor identifies a command and its processes.
    next_tag: AtomicU64,
    ended: CancellationToken,
}

#[async_trait]
impl Instance for LocalSandbox {
    async fn spawn(&self, command: &str) -> io::Result<Spawned> {
        let guard = KillOnDrop {
            requests: self.requests.clone(),
            tag: self.next_tag.fetch_add(1, Ordering::Relaxed),
        };
        let (reply, pipes) = oneshot::channel();
        let (report_limit, exceeded_limit) = oneshot::channel();
        let _ = self.requests.send(Request::Run {
            tag: guard.tag,
            command: command.to_owned(),
            reply,
            report_limit,
        });
        let pipes = pipes.await.map_err(|_| sandbox_ended())??;
        Ok(Spawned {
            output: Box::new(pipe::Receiver::from_file(pipes.output)?),
            process: Box::new(LocalProcess {
                guard,
                exit_code: pipe::Receiver::from_file(pipes.exit_code)?,
                exceeded_limit,
            }),
        })
    }

    async fn listening_ports(&self) -> io::Result<Vec<u16>> {
        let (reply, ports) = oneshot::channel();
        let _ = self.requests.send(Request::ListPorts { reply });
        Ok(ports.await.unwrap_or_default())
    }

    async fn connect(&self, port: u16) -> io::Result<Box<dyn PortStream>> {
        let (reply, dialer) = oneshot::channel();
        let _ = self.requests.send(Request::Dial { port, reply });
        let dialer = dialer.await.map_err(|_| sandbox_ended())??;
        Ok(Box::new(dialer.socket.connect(dialer.address).await?))
    }

    async fn ended(&self) {
        self.ended.cancelled().await;
    }

    async fn stop(&self) {
        let _ = self.requests.send(Request::Stop);
        self.ended().await;
    }
}

impl Drop for LocalSandbox {
    fn drop(&mut self) {
        let _ = self.requests.send(Request::Stop);
    }
}

struct LocalProcess {
    guard: KillOnDrop,
    exit_code: pipe::Receiver,
    exceeded_limit: oneshot::Receiver<Exit>,
}

#[async_trait]
impl Process for LocalProcess {
    async fn wait(&mut self) -> io::Result<Exit> {
        let mut exit_code = BufReader::new((&mut self.exit_code).take(MAX_EXIT_LINE_BYTES));
        let mut line = String::new();
        tokio::select! {
            biased;
            exceeded = &mut self.exceeded_limit => Ok(exceeded.unwrap_or(Exit::SandboxEnded)),
            // The pipe closes without a line if the command killed the process that writes the exit code.
            read = exit_code.read_line(&mut line) => {
                read.map(|_| Exit::Code(line.trim_end().parse().unwrap_or(SIGKILL_EXIT_CODE)))
            }
        }
    }

    async fn kill(self: Box<Self>) -> bool {
        let (reply, had_processes) = oneshot::channel();
        self.guard.kill(Some(reply));
        had_processes.await.unwrap_or(false)
    }
}

struct KillOnDrop {
    requests: mpsc::Sender<Request>,
    tag: u64,
}

impl KillOnDrop {
    fn kill(&self, reply: Option<oneshot::Sender<bool>>) {
        let _ = self.requests.send(Request::Kill { tag: self.tag, reply });
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.kill(None);
    }
}
