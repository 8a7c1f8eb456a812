//! Background work that outlives the run that asked for it, and a restart.

use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{ThreadId, UsageEntry};
use async_trait::async_trait;
use http::Extensions;
use parking_lot::Mutex;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Job {
    /// Picks the [`JobHandler`].
    pub kind: &'static str,
    /// A waiting job of the same kind and key is replaced, and its delay starts anew.
    pub key: String,
    pub payload: Value,
    pub delay: Duration,
}

/// Among a job's extensions. What is added here counts toward the thread's usage, even if the job then fails.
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
    /// Does one job, with the same `extensions` that runs get. A job that fails is tried again later, and one that a crash
    /// cut off starts over. Jobs run side by side.
    async fn run(&self, payload: Value, extensions: &Extensions) -> Result<(), JobError>;
}
