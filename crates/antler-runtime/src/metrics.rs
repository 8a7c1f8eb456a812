//! Counting and timing what runs do, for whoever monitors the server.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use antler_graph::{Event, TaskInfo};
use antler_protocol::{Timestamp, ToolStatus, Usage, UsageEntry};
use antler_storage::Claim;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::outcome::RunOutcome;

const BOUNDS: [f64; 14] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 30.0, 60.0, 300.0, 900.0, 3600.0];
/// A model may make up names for tools, and each would be kept for ever. Those past these limits count as one.
const MAX_TOOL_LABELS: usize = 256;
const MAX_TOOL_LABEL_BYTES: usize = 64;

/// What this process has executed.
#[derive(Clone, Debug)]
pub struct RunMetrics {
    pub by_outcome: BTreeMap<&'static str, u64>,
    pub durations: Histogram,
    /// From when a run was due until it began.
    pub waits: Histogram,
    /// From when a run began until the first piece of its first reply.
    pub first_tokens: Histogram,
    /// By the model's name in the configuration.
    pub usage: BTreeMap<String, Usage>,
    pub tools: BTreeMap<String, ToolMetrics>,
}

#[derive(Clone, Debug, Default)]
pub struct ToolMetrics {
    pub durations: Histogram,
    pub errors: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    within: [u64; BOUNDS.len()],
    pub count: u64,
    pub sum: Duration,
}

impl Histogram {
    /// For each bound in seconds, how many took no longer.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        BOUNDS.into_iter().zip(self.within)
    }

    fn add(&mut self, took: Duration) {
        for (bound, count) in BOUNDS.into_iter().zip(&mut self.within) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
        self.count += 1;
        self.sum += took;
    }
}

impl Default for RunMetrics {
    /// Every outcome is there from the start, or a monitor would not see its first run as a rise.
    fn default() -> Self {
        Self {
            by_outcome: ["completed", "paused", "cancelled", "failed"].map(|outcome| (outcome, 0)).into(),
            durations: Histogram::default(),
            waits: Histogram::default(),
            first_tokens: Histogram::default(),
            usage: BTreeMap::new(),
            tools: BTreeMap::new(),
        }
    }
}

impl RunMetrics {
    pub(crate) fn record_usage(&mut self, entry: &UsageEntry) {
        *self.usage.entry(entry.model.clone()).or_default() += &entry.usage;
    }

    fn tool(&mut self, name: String) -> &mut ToolMetrics {
        let fits = self.tools.contains_key(&name)
            || (self.tools.len() < MAX_TOOL_LABELS && name.len() <= MAX_TOOL_LABEL_BYTES);
        self.tools.entry(if fits { name } else { "other".to_owned() }).or_default()
    }
}

/// Times one attempt at a run.
pub(crate) struct AttemptMetrics {
    metrics: Arc<Mutex<RunMetrics>>,
    began: Instant,
    awaits_first_token: AtomicBool,
    calls: Mutex<HashMap<Uuid, (String, Instant)>>,
}

impl AttemptMetrics {
    pub(crate) fn start(metrics: Arc<Mutex<RunMetrics>>, claim: &Claim) -> Self {
        let is_first = claim.attempt.number == 1;
        if is_first {
            let waited = Timestamp::now().as_micros() - claim.due_at.as_micros();
            metrics.lock().waits.add(Duration::from_micros(waited.try_into().unwrap_or(0)));
        }
        Self { metrics, began: Instant::now(), awaits_first_token: is_first.into(), calls: Mutex::default() }
    }

    pub(crate) fn observe(&self, task: &TaskInfo, event: Event<'_>) {
        match event {
            Event::ReplyDelta(_) if self.awaits_first_token.load(Ordering::Relaxed) => {
                self.awaits_first_token.store(false, Ordering::Relaxed);
                self.metrics.lock().first_tokens.add(self.began.elapsed());
            }
            Event::ToolStarted(call) => {
                drop(self.calls.lock().insert(task.task_id, (call.name.clone(), Instant::now())))
            }
            Event::ToolFinished(message) => {
                let Some((name, began)) = self.calls.lock().remove(&task.task_id) else { return };
                let mut metrics = self.metrics.lock();
                let tool = metrics.tool(name);
                tool.durations.add(began.elapsed());
                tool.errors += u64::from(message.as_tool_result().is_some_and(|it| it.status == ToolStatus::Error));
            }
            _ => {}
        }
    }

    pub(crate) fn record_usage(&self, entry: &UsageEntry) {
        self.metrics.lock().record_usage(entry);
    }

    pub(crate) fn end(&self, outcome: &RunOutcome) {
        let outcome = match outcome {
            RunOutcome::Completed => "completed",
            RunOutcome::Paused(_) => "paused",
            RunOutcome::Cancelled => "cancelled",
            RunOutcome::Failed(error) => {
                tracing::Span::current().record("error.type", &error.error);
                "failed"
            }
        };
        let took = self.began.elapsed();
        tracing::info!(target: "activity", outcome, seconds = took.as_secs_f64(), "the run ended");
        let mut metrics = self.metrics.lock();
        *metrics.by_outcome.entry(outcome).or_default() += 1;
        metrics.durations.add(took);
    }
}
