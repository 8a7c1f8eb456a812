//! Wakes the background loops, so that they need not wait for their next poll.

use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Wakeups {
    /// A run may be ready to be claimed.
    pub(crate) runs: Notify,
    /// A job may be due.
    pub(crate) jobs: Notify,
    /// A cron was created or changed.
    pub(crate) crons: Notify,
    /// Another node may have cancelled one of this node's runs, or ended a run that has subscribers here.
    pub(crate) other_workers: Notify,
}
