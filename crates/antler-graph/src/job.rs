//! Background work that outlives the run that scheduled it, and survives a restart.

use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{ThreadId, UsageEntry};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use crate::RunEnv;

#[derive(Clone, Debug)]
pub struct Job {
    /// Selects the [`JobHandler`] that runs the job.
    pub kind: &'static str,
    /// Scheduling a job replaces a queued job with the same kind and key, and restarts the delay.
    pub key: String,
    pub payload: Value,
    pub delay: Duration,
}

/// The model usage of one job. It counts toward the thread's usage even if the job then fails.
#[derive(Clone, Debug, Default)]
pub struct JobUsage(Arc<Mutex<Vec<(ThreadId, UsageEntry)>>>);

impl JobUsage {
    pub fn add(&self, thread_id: ThreadId, entry: UsageEntry) {
        self.0.lock().push((thread_id, entry));
    }

    pub fn take(&self) -> Vec<(ThreadId, UsageEntry)> {
        std::mem::take(&mut self.0.lock())
    }
}

pub type JobError = Box<dyn std::error::Error + Send + Sync>;

#[async_trait]
pub trait JobHandler: Send + Sync {
    /// Runs one job. A job that fails is retried later, and one that a crash interrupted starts over. Jobs run
    /// concurrently.
    async fn run(&self, payload: Value, env: &RunEnv, usage: &JobUsage) -> Result<(), JobError>;
}
