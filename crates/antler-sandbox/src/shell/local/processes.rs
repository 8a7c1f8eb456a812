//! Finds and kills a sandbox's processes, through `/proc`.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether a child of the server has exited. This does not reap the child.
pub(super) fn has_exited(child: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(child), options), Ok(None))
}

/// Kills the processes that `find` returns, until it returns none. Errors are ignored: a kill fails only if the process
/// is already gone.
pub(super) fn kill_all(find: impl Fn() -> Vec<Pid>) {
    let deadline = Instant::now() + KILL_TIMEOUT;
    loop {
        let remaining = find();
        if remaining.is_empty() || Instant::now() > deadline {
            break;
        }
        for pid in remaining {
            let _ = kill_process(pid, Signal::KILL);
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Returns the tag that identifies the process's command. `run.sh` stores the tag as the hard limit on file locks,
/// which every descendant inherits.
pub(super) fn tag(pid: Pid) -> Option<u64> {
    let limits = read_proc(pid, "limits")?;
    let soft_and_hard = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
    soft_and_hard.split_whitespace().nth(1)?.parse().ok()
}

/// Lists the descendants of `root`, parents first. A process that exits during the scan is skipped.
pub(super) fn descendants(root: Pid) -> Vec<Pid> {
    let mut found = children(root);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children(parent));
        next += 1;
    }
    found
}

/// Lists the living processes in the session that `leader` started. This reads every process of the machine.
pub(super) fn session_members(leader: Pid) -> Vec<Pid> {
    let is_member = |pid| {
        let stat = read_proc(pid, "stat")?;
        // The fields after the process name are the state, the parent, the process group and the session.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let state = fields.next()?;
        let session = fields.nth(2)?;
        Some(state != "Z" && session.parse() == Ok(leader.as_raw_pid()))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(|pid| is_member(*pid) == Some(true))
        .collect()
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

/// Reads `/proc/PID/FILE`. Decoding is lossy, because some of these files contain the process's name, which need not be
/// UTF-8.
pub(super) fn read_proc(pid: Pid, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
