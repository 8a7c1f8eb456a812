//! The container provider: each thread's commands run in a separate container, through Docker or Podman.
//!
//! A command is one `exec` of the engine, which runs `exec.sh`. The engine's cgroup enforces the limits.

mod engine;

use std::fs::File;
use std::io;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines, Take};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use self::engine::Containers;
use super::ports::{not_listening, parse_listeners};
use super::provider::{BOOTSTRAP, Instance, Process, RUN_SCRIPT, Spawned, Started, sandbox_ended};
use super::spec::{Network, PIPES, PROXY_PORT, Spec};
use super::{Exit, PortStream, fd_passing};

/// The first start may have to pull the image.
const START_TIMEOUT: Duration = Duration::from_secs(600);
/// How long the engine gets to end a command or a container, before the container is removed by force.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
/// How much of the engine's standard error is read.
const MAX_REPORT_BYTES: u64 = 64 << 10;
/// How much of the container's `/proc/net/tcp` and `/proc/net/tcp6` is read.
const MAX_SOCKET_TABLE_BYTES: u64 = 16 << 20;

pub(super) async fn start(containers: &Containers, spec: Arc<Spec>) -> io::Result<Started> {
    let name = format!("{}-{}", containers.name_prefix(), Uuid::new_v4().simple());
    let mut client = containers.run(&name, &spec)?.spawn()?;
    let (stdin, mut stdout, mut stderr) = take_pipes(&mut client)?;
    timeout(START_TIMEOUT, wait_until_ready(&mut stdout, &mut stderr)).await??;
    // The pipes are kept open, because the engine's client process would be killed by a write to a closed pipe.
    client.stdout = Some(stdout);
    client.stderr = Some(stderr);

    let container = Container {
        containers: containers.clone(),
        name,
        spec,
        next_tag: AtomicU64::new(1),
        stdin: parking_lot::Mutex::new(Some(stdin)),
        client: Mutex::new(client),
        is_broken: CancellationToken::new(),
    };
    let proxy_listener = match container.spec.network {
        Network::Proxy(_) => Some(container.listen_for_proxy().await.map_err(|error| {
            io::Error::other(format!(
                "sandbox.allowed_hosts needs python3 in the image, and an engine on this machine's kernel: {error}"
            ))
        })?),
        _ => None,
    };
    Ok(Started {
        instance: Arc::new(container),
        proxy_listener,
    })
}

/// Waits for the first output of the container. If there is none, fails with the engine's last message.
async fn wait_until_ready(stdout: &mut ChildStdout, stderr: &mut ChildStderr) -> io::Result<()> {
    let mut last_error = None;
    let mut errors = BufReader::new(stderr).lines();
    let read_errors = async {
        while let Some(line) = errors.next_line().await? {
            // Docker's last line only suggests `--help`, so it is skipped.
            if !line.trim().is_empty() && !line.contains("--help") {
                last_error = Some(line);
            }
        }
        io::Result::Ok(())
    };
    tokio::select! {
        Ok(_) = stdout.read_u8() => return Ok(()),
        read = read_errors => read?,
    }
    Err(io::Error::other(
        last_error.unwrap_or("the container exited".to_owned()),
    ))
}

struct Container {
    containers: Containers,
    name: String,
    spec: Arc<Spec>,
    /// The next command's tag: a number that marks the command's processes, so that `exec.sh` can find and kill them.
    next_tag: AtomicU64,
    /// The container's input. Closing it ends the container, which the engine then removes.
    stdin: parking_lot::Mutex<Option<ChildStdin>>,
    /// The engine's client process, which runs `docker run` or `podman run` until the container exits.
    client: Mutex<Child>,
    /// Set when a command's processes could not be killed, so that the whole container must be stopped.
    is_broken: CancellationToken,
}

impl Container {
    /// Opens the proxy's listening socket. The server may not have permission to enter the container's network, so a
    /// script in the container opens the socket and passes it back.
    async fn listen_for_proxy(&self) -> io::Result<TcpListener> {
        let file_name = format!("{}.socket", Uuid::new_v4().simple());
        let host_path = self.spec.pipes.join(&file_name);
        let folder: File = tokio::fs::File::open(&self.spec.pipes).await?.into_std().await;
        // The path of a Unix socket can have only 107 bytes, so the folder is named by its descriptor, which is short.
        let server = UnixListener::bind(format!("/proc/self/fd/{}/{file_name}", folder.as_raw_fd()))?;
        server.set_nonblocking(true)?;

        let mut script = self.containers.exec(&self.name)?;
        // With `-I`, Python imports nothing from the thread's folders.
        script.args(["python3", "-I", "-c", include_str!("listen.py")]);
        script.arg(PROXY_PORT.to_string()).arg(format!("{PIPES}/{file_name}"));
        let outcome = engine::run_to_end(script).await;
        tokio::fs::remove_file(host_path).await?;
        outcome?;
        // The script has exited, so its connection and its message are already queued, and neither call blocks.
        let (connection, _) = server.accept()?;
        connection.set_nonblocking(true)?;
        Ok(fd_passing::receive(connection)?.into())
    }

    /// Whether `port` belongs to the proxy, which listens in the container's network but is not one of the thread's
    /// commands.
    fn is_proxy(&self, port: u16) -> bool {
        port == PROXY_PORT && matches!(self.spec.network, Network::Proxy(_))
    }

    /// Builds the standard input of `exec.sh`. Environment variables are passed this way because other users can read a
    /// process's arguments.
    fn exec_input(&self, command: &str) -> Vec<u8> {
        let mut input = format!("{RUN_SCRIPT}{}\0", include_str!("exec.sh")).into_bytes();
        for (name, value) in &self.spec.environment {
            input.extend([name.as_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat());
        }
        input.extend(format!("\0{command}\0").into_bytes());
        input
    }
}

#[async_trait]
impl Instance for Container {
    async fn spawn(&self, command: &str) -> io::Result<Spawned> {
        if self.is_broken.is_cancelled() {
            return Err(sandbox_ended());
        }
        let tag = self.next_tag.fetch_add(1, Ordering::Relaxed).to_string();
        let mut exec = self.containers.exec(&self.name)?;
        let mut client = exec.args(["bash", "--norc", "-c", BOOTSTRAP, "bash", &tag]).spawn()?;
        let (stdin, stdout, stderr) = take_pipes(&mut client)?;
        let process = Exec {
            stdin,
            input: self.exec_input(command),
            reports: Reports(BufReader::new(stderr.take(MAX_REPORT_BYTES)).lines()),
            container_is_broken: self.is_broken.clone(),
        };
        Ok(Spawned {
            process: Box::new(process),
            output: Box::new(stdout),
        })
    }

    async fn listening_ports(&self) -> io::Result<Vec<u16>> {
        let mut exec = self.containers.exec(&self.name)?;
        let mut client = exec.args(["cat", "/proc/net/tcp", "/proc/net/tcp6"]).spawn()?;
        let (_stdin, stdout, _stderr) = take_pipes(&mut client)?;
        let mut tables = String::new();
        stdout.take(MAX_SOCKET_TABLE_BYTES).read_to_string(&mut tables).await?;
        let ports = parse_listeners(&tables).map(|listener| listener.address.port());
        Ok(ports.filter(|port| !self.is_proxy(*port)).collect())
    }

    /// The server may not have permission to enter the container's network, so each connection is an `exec` of
    /// `relay.sh`, which exits once its input is closed.
    async fn connect(&self, port: u16) -> io::Result<Box<dyn PortStream>> {
        if self.is_proxy(port) {
            return Err(not_listening());
        }
        let mut exec = self.containers.exec(&self.name)?;
        exec.args(["bash", "--norc", "-c", include_str!("relay.sh"), "bash"]);
        let mut client = exec.arg(port.to_string()).spawn()?;
        let (stdin, mut stdout, _stderr) = take_pipes(&mut client)?;
        // `relay.sh` prints one byte once it has connected.
        stdout.read_u8().await.map_err(|_| not_listening())?;
        Ok(Box::new(tokio::io::join(stdout, stdin)))
    }

    async fn ended(&self) {
        let exited = async { self.client.lock().await.wait().await };
        self.is_broken.run_until_cancelled(exited).await;
    }

    async fn stop(&self) {
        self.stdin.lock().take();
        let exit = timeout(KILL_TIMEOUT, self.client.lock().await.wait()).await;
        // If a signal killed the engine's client process, its container may still exist.
        if matches!(exit, Ok(Ok(status)) if status.code().is_some()) {
            return;
        }
        let removed = timeout(KILL_TIMEOUT * 2, self.containers.remove(&self.name)).await;
        if let Err(error) = removed.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            tracing::warn!(%error, container = self.name, "a thread's container could not be removed");
        }
    }
}

/// The engine's `exec` of one command. It exits once its input is closed, and Tokio then reaps it.
struct Exec {
    stdin: ChildStdin,
    /// The data for standard input. It is written in [`Process::wait`], so that the command's timeout also covers an
    /// engine that hangs.
    input: Vec<u8>,
    reports: Reports,
    container_is_broken: CancellationToken,
}

#[async_trait]
impl Process for Exec {
    async fn wait(&mut self) -> io::Result<Exit> {
        // If the write fails, the engine has exited, and its message names the cause.
        let _ = self.stdin.write_all(&std::mem::take(&mut self.input)).await;
        match self.reports.read("antler-exit ").await {
            Ok(code) => Ok(Exit::Code(code)),
            Err(last_line) => {
                self.container_is_broken.cancel();
                match last_line {
                    Some(cause) => Err(io::Error::other(cause)),
                    None => Ok(Exit::SandboxEnded),
                }
            }
        }
    }

    async fn kill(mut self: Box<Self>) -> bool {
        drop(self.stdin);
        match timeout(KILL_TIMEOUT, self.reports.read("antler-killed ")).await {
            Ok(Ok(count)) => count > 0,
            _ => {
                self.container_is_broken.cancel();
                false
            }
        }
    }
}

/// The standard error of an `exec`: the reports of `exec.sh`, among any warnings and errors of the engine.
struct Reports(Lines<BufReader<Take<ChildStderr>>>);

impl Reports {
    /// Returns the number in the next line with this prefix. If no such line arrives, the error holds the last line
    /// that was read.
    async fn read(&mut self, prefix: &str) -> Result<i32, Option<String>> {
        let mut last_line = None;
        while let Some(line) = self.0.next_line().await.map_err(|error| error.to_string())? {
            match line.strip_prefix(prefix).and_then(|number| number.parse().ok()) {
                Some(number) => return Ok(number),
                None => last_line = Some(line),
            }
        }
        Err(last_line)
    }
}

fn take_pipes(child: &mut Child) -> io::Result<(ChildStdin, ChildStdout, ChildStderr)> {
    match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
        (Some(stdin), Some(stdout), Some(stderr)) => Ok((stdin, stdout, stderr)),
        _ => Err(io::Error::other("the engine was started without pipes")),
    }
}
