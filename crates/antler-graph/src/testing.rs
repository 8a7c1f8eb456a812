//! A fake runtime for this crate's tests.

use std::collections::HashMap;
use std::sync::Arc;

use antler_protocol::{RunError, RunId, ThreadId, Usage, UsageEntry};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{Context, Event, Job, RunHandle, SpanLog, TaskInfo};

/// A run that keeps its journal and spans in memory, and discards events, jobs and usage.
pub(crate) struct TestRun {
    thread_id: ThreadId,
    run_id: RunId,
    cancellation: CancellationToken,
    journal_at_start: HashMap<Uuid, String>,
    journal: Mutex<HashMap<Uuid, String>>,
    spans: Arc<SpanLog>,
}

impl TestRun {
    pub(crate) fn new() -> Arc<Self> {
        Self::attempt(ThreadId::generate(), RunId::generate(), HashMap::new())
    }

    /// Simulates a crash, by returning a new attempt at the same run that keeps only the journal.
    pub(crate) fn restarted(&self) -> Arc<Self> {
        Self::attempt(self.thread_id, self.run_id, self.journal.lock().clone())
    }

    fn attempt(thread_id: ThreadId, run_id: RunId, journal_at_start: HashMap<Uuid, String>) -> Arc<Self> {
        let cancellation = CancellationToken::new();
        let journal = Mutex::new(journal_at_start.clone());
        Arc::new(Self {
            thread_id,
            run_id,
            cancellation,
            journal,
            journal_at_start,
            spans: Arc::default(),
        })
    }

    pub(crate) fn context(self: &Arc<Self>, node: &str) -> Context {
        let task = TaskInfo {
            namespace: String::new(),
            node: node.to_owned(),
            step: 0,
            task_id: self.run_id.0,
        };
        Context::new(self.clone(), task, None)
    }
}

#[async_trait]
impl RunHandle for TestRun {
    fn thread_id(&self) -> ThreadId {
        self.thread_id
    }

    fn run_id(&self) -> RunId {
        self.run_id
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    fn emit(&self, _: &TaskInfo, _: Event<'_>) {}

    fn schedule(&self, _: Job) {}

    fn record_usage(&self, _: UsageEntry) {}

    fn usage(&self) -> Usage {
        Usage::default()
    }

    fn spans(&self) -> &Arc<SpanLog> {
        &self.spans
    }

    fn write_journal(&self, key: Uuid, entry: String) {
        self.journal.lock().insert(key, entry);
    }

    fn read_journal(&self, key: Uuid) -> Option<String> {
        self.journal_at_start.get(&key).cloned()
    }

    async fn begin_effect(&self, key: Uuid, entry: String) -> Result<(), RunError> {
        self.write_journal(key, entry);
        Ok(())
    }
}
