//! Measures the memory that a command's processes hold, from `/proc`. Files on disk that they map do not count.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::Pid;

use super::processes::read_proc;

const BYTES_PER_BLOCK: u64 = 512;

/// A file in `/proc/PID` that reports a process's memory, with the names of its fields.
struct UsageFile {
    name: &'static str,
    private_field: &'static str,
    swap_field: &'static str,
    shared_field: &'static str,
}

const STATUS: UsageFile = UsageFile {
    name: "status",
    private_field: "RssAnon:",
    swap_field: "VmSwap:",
    shared_field: "RssShmem:",
};
const SMAPS_ROLLUP: UsageFile = UsageFile {
    name: "smaps_rollup",
    private_field: "Pss_Anon:",
    swap_field: "SwapPss:",
    shared_field: "Pss_Shmem:",
};

/// Whether `processes` together hold more than `limit` bytes, in private or shared memory.
pub(super) fn exceeds(processes: &[Pid], limit: u64) -> bool {
    let open_memfd_bytes = memfd_bytes(processes);
    // `status` is cheap to read, but counts a shared page once for each process that maps it. `smaps_rollup` divides the
    // page among them, but is slow, and a process can make it unreadable.
    if total_bytes(processes, &STATUS, open_memfd_bytes) <= limit {
        return false;
    }
    if total_bytes(processes, &SMAPS_ROLLUP, open_memfd_bytes) > limit {
        return true;
    }
    // The exact total omits any running process whose `smaps_rollup` is unreadable. If there is such a process, the
    // total from `status` decides, and that total is over the limit.
    let can_read_exact_usage = processes
        .iter()
        .all(|pid| read_proc(*pid, SMAPS_ROLLUP.name).is_some() || is_gone_or_zombie(*pid));
    !can_read_exact_usage
}

fn total_bytes(processes: &[Pid], file: &UsageFile, open_memfd_bytes: u64) -> u64 {
    let reports: Vec<_> = processes.iter().filter_map(|pid| read_proc(*pid, file.name)).collect();
    let sum = |field: &str| -> u64 { reports.iter().filter_map(|report| field_bytes(report, field)).sum() };
    // A memfd that is mapped shows as shared memory too, so only the larger of the two totals is counted.
    let shared = sum(file.shared_field).max(open_memfd_bytes);
    sum(file.private_field) + sum(file.swap_field) + shared
}

/// The size of the in-memory files that the processes have open, which take memory even while they are not mapped.
fn memfd_bytes(processes: &[Pid]) -> u64 {
    let mut by_inode = HashMap::new();
    for pid in processes {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid()));
        for descriptor in descriptors.into_iter().flatten().flatten() {
            let path = descriptor.path();
            let is_memfd = path
                .read_link()
                .is_ok_and(|target| target.as_os_str().as_encoded_bytes().starts_with(b"/memfd:"));
            if is_memfd && let Ok(file) = path.metadata() {
                by_inode.insert(file.ino(), file.blocks() * BYTES_PER_BLOCK);
            }
        }
    }
    by_inode.values().sum()
}

/// Whether a process has exited, or is a zombie, which has no memory to report.
pub(super) fn is_gone_or_zombie(pid: Pid) -> bool {
    read_proc(pid, "status").is_none_or(|status| !status.contains("RssAnon:"))
}

fn field_bytes(report: &str, field: &str) -> Option<u64> {
    let kibibytes = report
        .lines()
        .find_map(|line| line.strip_prefix(field))?
        .split_whitespace()
        .next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
