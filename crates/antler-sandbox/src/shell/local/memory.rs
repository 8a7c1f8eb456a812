//! Measures the memory that a command's processes hold, from `/proc`. Files on disk that they map do not count.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::Pid;

use super::processes::read_proc;

const BYTES_PER_BLOCK: u64 = 512;

/// Whether `processes` together hold more than `limit` bytes, in private or shared memory.
pub(super) fn exceeds(processes: &[Pid], limit: u64) -> bool {
    let in_memory_files = memfd_bytes(processes);
    let total = |file, private_fields: &[&str], shared_field| {
        let reports: Vec<_> = processes.iter().filter_map(|pid| read_proc(*pid, file)).collect();
        let sum = |field: &&str| {
            reports
                .iter()
                .filter_map(|report| field_bytes(report, field))
                .sum::<u64>()
        };
        // A memfd that is mapped shows as shared memory too, so only the larger of the two totals is counted.
        private_fields.iter().map(sum).sum::<u64>() + sum(&shared_field).max(in_memory_files)
    };
    // `status` is cheap to read, but counts a shared page once for each process that maps it. `smaps_rollup` divides the
    // page among them, but is slow, and a process can make it unreadable.
    let can_read_exact_usage = || {
        processes
            .iter()
            .all(|pid| read_proc(*pid, "smaps_rollup").is_some() || is_gone_or_zombie(*pid))
    };
    total("status", &["RssAnon:", "VmSwap:"], "RssShmem:") > limit
        && (total("smaps_rollup", &["Pss_Anon:", "SwapPss:"], "Pss_Shmem:") > limit || !can_read_exact_usage())
}

/// The size of the in-memory files that the processes have open, which take memory even while they are not mapped.
fn memfd_bytes(processes: &[Pid]) -> u64 {
    let mut by_inode = HashMap::new();
    for pid in processes {
        for descriptor in fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid()))
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = descriptor.path();
            if path
                .read_link()
                .is_ok_and(|target| target.as_os_str().as_encoded_bytes().starts_with(b"/memfd:"))
                && let Ok(file) = path.metadata()
            {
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
