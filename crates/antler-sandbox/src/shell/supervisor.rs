//! The OS thread that owns a command's processes: it starts them, checks them against the limits, and finally kills
//! them.
//!
//! It is a dedicated thread because bubblewrap dies with the thread that started it, and Tokio's blocking pool ends
//! idle threads.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
use tokio::sync::oneshot;

use super::{Exit, ShellError, ShellOptions, memory};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// A handle on the supervisor thread. Dropping it kills the command.
pub(super) struct Supervisor {
    stop: Option<mpsc::Sender<()>>,
    outcome: oneshot::Receiver<Result<Exit, ShellError>>,
}

impl Supervisor {
    /// Starts the thread, which keeps `control` open until it has killed every process. The launcher exits when that
    /// socket closes, and the orphans that it had adopted could then no longer be found.
    pub(super) fn start(
        options: &ShellOptions,
        control: OwnedFd,
        spawn: impl FnOnce() -> Result<Child, ShellError> + Send + 'static,
    ) -> io::Result<Self> {
        let limits = Limits {
            processes: options.max_processes,
            memory_bytes: options.max_memory_bytes,
        };
        let (stop, stopped) = mpsc::channel();
        let (report, outcome) = oneshot::channel();
        thread::Builder::new().name("shell".to_owned()).spawn(move || {
            // The receiver is gone if the call was cancelled.
            let _ = report.send(spawn().and_then(|launcher| Ok(supervise(launcher, &limits, &stopped)?)));
            drop(control);
        })?;
        Ok(Self {
            stop: Some(stop),
            outcome,
        })
    }

    /// Kills the remaining processes, and returns how the command ended. An exceeded limit takes precedence, then the
    /// `reported` exit, then the launcher's own exit code.
    pub(super) async fn finish(&mut self, reported: Option<Exit>) -> Result<Exit, ShellError> {
        self.stop = None;
        Ok(match (&mut self.outcome).await.map_err(io::Error::other)?? {
            launcher @ Exit::Code(_) => reported.unwrap_or(launcher),
            exceeded_limit => exceeded_limit,
        })
    }
}

struct Limits {
    processes: usize,
    memory_bytes: u64,
}

impl Limits {
    /// Checks the totals of `processes`. Resource limits cannot do this: they are per process or per user, and root is
    /// exempt from some of them.
    fn exceeded_by(&self, processes: &[Pid]) -> Option<Exit> {
        if processes.len() > self.processes {
            return Some(Exit::TooManyProcesses);
        }
        memory::exceeds(processes, self.memory_bytes).then_some(Exit::OutOfMemory)
    }
}

fn supervise(mut launcher: Child, limits: &Limits, stopped: &mpsc::Receiver<()>) -> io::Result<Exit> {
    // The launcher is reaped last, so until then its pid cannot be reused for another process or group.
    let root = Pid::from_child(&launcher);
    let mut exceeded_limit = None;
    while exceeded_limit.is_none()
        && stopped.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
        && !has_exited(root)
    {
        exceeded_limit = limits.exceeded_by(&descendants(root));
    }
    kill_tree(root);
    let status = launcher.wait()?;
    let code = status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    Ok(exceeded_limit.unwrap_or(Exit::Code(code)))
}

fn has_exited(pid: Pid) -> bool {
    !matches!(
        waitid(
            WaitId::Pid(pid),
            WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT
        ),
        Ok(None)
    )
}

/// Kills `root` last, because it adopts and reaps the other processes. Errors are ignored: a kill fails only if the
/// process is already gone.
fn kill_tree(root: Pid) {
    let deadline = Instant::now() + KILL_TIMEOUT;
    loop {
        let left = descendants(root);
        if left.is_empty() || Instant::now() > deadline {
            break;
        }
        for pid in left {
            let _ = kill_process(pid, Signal::KILL);
        }
        thread::sleep(Duration::from_millis(1));
    }
    let _ = kill_process_group(root, Signal::KILL);
}

/// Lists the descendants of `root`, parents first. A process that exits during the scan is skipped.
fn descendants(root: Pid) -> Vec<Pid> {
    let mut found = children(root);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children(parent));
        next += 1;
    }
    found
}

fn children(parent: Pid) -> Vec<Pid> {
    let tasks = fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid()))
        .into_iter()
        .flatten()
        .flatten();
    let ids: String = tasks
        .filter_map(|task| fs::read_to_string(task.path().join("children")).ok())
        .collect();
    ids.split_whitespace()
        .filter_map(|id| Pid::from_raw(id.parse().ok()?))
        .collect()
}
