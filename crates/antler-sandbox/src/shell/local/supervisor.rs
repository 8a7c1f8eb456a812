//! The OS thread that owns a local sandbox's processes: it starts them, checks them against the limits, and kills them.
//!
//! Commands are started through the *dispatcher* (`dispatcher.sh`), a long-lived shell in the sandbox that forks them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode, OFlags, mkfifoat, open};
use rustix::process::Pid;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::listeners::{self, Dialer};
use super::{launch, memory, processes};
use crate::shell::provider::RUN_SCRIPT;
use crate::shell::spec::{Network, Spec};
use crate::shell::{Confinement, Exit};

const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(200);
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How long the dispatcher may take to start, and to read a request.
const DISPATCHER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long processes get to exit by themselves after their shell has exited. The `tee` in `exec > >(tee log)` needs
/// this time, for example.
const EXIT_GRACE_PERIOD: Duration = Duration::from_millis(50);
/// How long a dispatcher gets to kill its commands' process groups, once its socket is closed.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) enum Request {
    Run {
        /// The number that identifies the command and its processes. `run.sh` explains how processes carry it.
        tag: u64,
        command: String,
        reply: oneshot::Sender<io::Result<Pipes>>,
        report_limit: oneshot::Sender<Exit>,
    },
    /// Kills a command's processes, and replies whether there were any.
    Kill {
        tag: u64,
        reply: Option<oneshot::Sender<bool>>,
    },
    ListPorts {
        reply: oneshot::Sender<Vec<u16>>,
    },
    /// Prepares a connection to a port. The caller connects, because that may take long.
    Dial {
        port: u16,
        reply: oneshot::Sender<io::Result<Dialer>>,
    },
    Stop,
}

pub(super) struct Pipes {
    pub(super) output: File,
    pub(super) exit_code: File,
}

/// Starts the sandbox, and serves `requests` until it ends. A failure to send a reply is ignored, because the receiver
/// is gone if the call was cancelled.
pub(super) fn run(
    confinement: &Confinement,
    spec: Arc<Spec>,
    report_start: oneshot::Sender<io::Result<Option<TcpListener>>>,
    requests: &Receiver<Request>,
) {
    match Supervisor::start(confinement, spec) {
        Ok((mut supervisor, proxy_listener)) => {
            let _ = report_start.send(Ok(proxy_listener));
            if let Err(error) = supervisor.serve(requests) {
                tracing::warn!(%error, "a sandbox has ended unexpectedly");
            }
        }
        Err(error) => {
            let _ = report_start.send(Err(error));
        }
    }
}

/// Dropping this kills every process of the sandbox.
struct Supervisor {
    spec: Arc<Spec>,
    /// The dispatcher, or the bubblewrap process that wraps it. It is reaped last, so until then its pid cannot be
    /// reused.
    root: Child,
    control: UnixStream,
    /// A random prefix that keeps pipe names unique. All sandboxes of a conversation thread use the same pipe folder,
    /// including earlier sandboxes and those on other nodes.
    pipe_prefix: String,
    /// The running commands by tag, each with the sender on which an exceeded limit is reported.
    commands: HashMap<u64, Option<oneshot::Sender<Exit>>>,
    highest_tag: u64,
    has_own_network: bool,
}

impl Supervisor {
    fn start(confinement: &Confinement, spec: Arc<Spec>) -> io::Result<(Self, Option<TcpListener>)> {
        let (control, dispatcher_control) = UnixStream::pair()?;
        control.set_read_timeout(Some(DISPATCHER_TIMEOUT))?;
        control.set_write_timeout(Some(DISPATCHER_TIMEOUT))?;
        let pipe_prefix = format!("{}-", Uuid::new_v4().simple());
        let root = launch::dispatcher(confinement, &spec, &pipe_prefix)?
            .stdin(OwnedFd::from(dispatcher_control))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut supervisor = Self {
            has_own_network: matches!(confinement, Confinement::Bubblewrap { .. }) && spec.network != Network::Full,
            spec,
            root,
            control,
            pipe_prefix,
            commands: HashMap::new(),
            highest_tag: 0,
        };
        let stderr = supervisor.root.stderr.take();
        if let Err(error) = supervisor.send_script() {
            drop(supervisor);
            let mut cause = String::new();
            if let Some(mut stderr) = stderr {
                stderr.read_to_string(&mut cause)?;
            }
            return Err(if cause.is_empty() {
                error
            } else {
                io::Error::other(cause.trim())
            });
        }
        let proxy_listener = match supervisor.spec.network {
            #[cfg(target_os = "linux")]
            Network::Proxy(_) => Some(super::namespace::listen_for_proxy(supervisor.root_pid())?),
            _ => None,
        };
        Ok((supervisor, proxy_listener))
    }

    /// Sends the dispatcher its script, and waits until it runs.
    fn send_script(&mut self) -> io::Result<()> {
        self.send(&format!("{RUN_SCRIPT}{}", include_str!("dispatcher.sh")))?;
        match BufReader::new(&self.control).read_line(&mut String::new())? {
            0 => Err(io::Error::other("its shell exited")),
            _ => Ok(()),
        }
    }

    fn serve(&mut self, requests: &Receiver<Request>) -> io::Result<()> {
        let mut last_poll = Instant::now();
        while !processes::has_exited(self.root_pid()) {
            let interval = if self.commands.is_empty() {
                IDLE_POLL_INTERVAL
            } else {
                BUSY_POLL_INTERVAL
            };
            if last_poll.elapsed() >= interval {
                self.enforce_limits()?;
                last_poll = Instant::now();
            }
            match requests.recv_timeout(interval.saturating_sub(last_poll.elapsed())) {
                Ok(Request::Run {
                    tag,
                    command,
                    reply,
                    report_limit,
                }) => {
                    self.commands.insert(tag, Some(report_limit));
                    self.highest_tag = self.highest_tag.max(tag);
                    let pipes = self.create_pipes(tag);
                    if pipes.is_ok() {
                        self.send(&format!("run {tag}\0{command}"))?;
                    }
                    let _ = reply.send(pipes);
                }
                Ok(Request::Kill { tag, reply }) => {
                    let had_processes = self.kill(tag)?;
                    if let Some(reply) = reply {
                        let _ = reply.send(had_processes);
                    }
                }
                Ok(Request::ListPorts { reply }) => {
                    let ports = listeners::find(self.root_pid()).map(|(address, _)| address.port());
                    let _ = reply.send(ports.collect());
                }
                Ok(Request::Dial { port, reply }) => {
                    let _ = reply.send(listeners::dialer(self.root_pid(), port, self.has_own_network));
                }
                Ok(Request::Stop) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(io::Error::other("its shell was killed"))
    }

    fn create_pipes(&self, tag: u64) -> io::Result<Pipes> {
        let [output, exit_code] = self.pipe_paths(tag);
        Ok(Pipes {
            output: create_pipe(&output)?,
            exit_code: create_pipe(&exit_code)?,
        })
    }

    fn pipe_paths(&self, tag: u64) -> [PathBuf; 2] {
        ["out", "exit"].map(|kind| self.spec.pipes.join(format!("{}{tag}.{kind}", self.pipe_prefix)))
    }

    /// Kills a command's processes, and returns whether there were any.
    fn kill(&mut self, tag: u64) -> io::Result<bool> {
        if self.commands.remove(&tag).is_none() {
            return Ok(false);
        }
        let is_running = || {
            let by_tag = self.processes_by_tag();
            by_tag
                .get(&Some(tag))
                .into_iter()
                .flatten()
                .any(|pid| !memory::is_gone_or_zombie(*pid))
        };
        let had_processes = !wait_until(EXIT_GRACE_PERIOD, || !is_running());
        if had_processes {
            self.kill_leftovers();
        }
        // Killing the process group reaches the processes that are not found by their tag: a command that has not set
        // its tag yet, and every process on a system whose `/proc` does not list children.
        self.send(&format!("kill {tag}"))?;
        self.remove_pipes(tag);
        Ok(had_processes)
    }

    fn remove_pipes(&self, tag: u64) {
        for path in self.pipe_paths(tag) {
            // A pipe that cannot be removed is harmless, and is deleted with the conversation thread's folder.
            let _ = fs::remove_file(path);
        }
    }

    /// Kills the processes whose command has ended.
    fn kill_leftovers(&self) {
        processes::kill_all(|| {
            let by_tag = self.processes_by_tag().into_iter();
            let leftovers = by_tag.filter(|(tag, _)| tag.is_some_and(|tag| !self.commands.contains_key(&tag)));
            leftovers.flat_map(|(_, pids)| pids).collect()
        });
    }

    /// Checks each command's process count and total memory. The kernel's rlimits cannot do this: they are per process
    /// or per user, and root is exempt from some of them.
    fn enforce_limits(&mut self) -> io::Result<()> {
        for (tag, pids) in self.processes_by_tag() {
            let exceeded = if tag.is_some() && pids.len() > self.spec.max_processes {
                Some(Exit::TooManyProcesses)
            } else if memory::exceeds(&pids, self.spec.max_memory_bytes) {
                Some(Exit::OutOfMemory)
            } else {
                None
            };
            let Some(tag) = tag else {
                if exceeded.is_some() {
                    return Err(io::Error::other("its own shell exceeded the memory limit"));
                }
                continue;
            };
            let Some(report_limit) = self.commands.get_mut(&tag) else {
                self.kill_leftovers();
                continue;
            };
            if let Some(exit) = exceeded
                && let Some(report_limit) = report_limit.take()
            {
                // The task that waits for the command receives this report, and then sends `Request::Kill`.
                let _ = report_limit.send(exit);
            }
        }
        Ok(())
    }

    /// The sandbox's processes, by the tag of their command. The dispatcher and its own forks have no tag.
    fn processes_by_tag(&self) -> HashMap<Option<u64>, Vec<Pid>> {
        let mut by_tag = HashMap::<_, Vec<_>>::new();
        for pid in processes::descendants(self.root_pid()) {
            // A tag is stored as an rlimit, so a number above every tag issued so far is an ordinary limit, not a tag.
            let tag = processes::tag(pid).filter(|tag| *tag <= self.highest_tag);
            by_tag.entry(tag).or_default().push(pid);
        }
        by_tag
    }

    fn send(&mut self, request: &str) -> io::Result<()> {
        self.control.write_all(format!("{request}\0").as_bytes())
    }

    fn root_pid(&self) -> Pid {
        Pid::from_child(&self.root)
    }
}

impl Drop for Supervisor {
    /// Errors are ignored: each step fails only if its process is already gone.
    fn drop(&mut self) {
        let tags: Vec<_> = self.commands.drain().map(|(tag, _)| tag).collect();
        let root = self.root_pid();
        if processes::has_exited(root) {
            // The dispatcher was killed. Without a process namespace, its commands live on as orphans.
            processes::kill_all(|| processes::session_members(root));
        }
        // The root process is stopped last, because it adopts and reaps the other processes.
        self.kill_leftovers();
        let _ = self.control.shutdown(std::net::Shutdown::Both);
        if !wait_until(CLOSE_TIMEOUT, || processes::has_exited(root)) {
            processes::kill_all(|| processes::descendants(root));
            let _ = self.root.kill();
        }
        let _ = self.root.wait();
        for tag in tags {
            self.remove_pipes(tag);
        }
    }
}

/// Creates a named pipe, and opens it for reading without waiting for a writer.
fn create_pipe(path: &Path) -> io::Result<File> {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(open(path, flags, Mode::empty())?.into())
}

/// Polls `condition`, and returns whether it became true within `timeout`.
fn wait_until(timeout: Duration, condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}
