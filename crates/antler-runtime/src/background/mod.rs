//! The runtime's background loops, except for the worker's. Each loop stops when the runtime begins to drain.

mod folder_sweeper;
mod jobs;
mod scheduler;
mod sweeper;

use std::time::Duration;

pub(crate) use folder_sweeper::FolderSweeper;
pub(crate) use jobs::JobRunner;
pub(crate) use scheduler::Scheduler;
pub(crate) use sweeper::Sweeper;

use crate::tasks::POLL_INTERVAL;

/// How long an embedded runtime waits for a server to claim due work, before it assumes that no server is running.
pub(crate) const SERVER_CLAIM_TIMEOUT: Duration = POLL_INTERVAL.saturating_mul(3);
/// The delay before checking again for due work that another node was in the middle of claiming.
pub(crate) const CONTENTION_RETRY_DELAY: Duration = Duration::from_millis(50);
