//! Prometheus metrics of the runs that this process executes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use antler_graph::{Event, TaskInfo};
use antler_protocol::{Timestamp, ToolStatus, UsageEntry};
use antler_storage::{Backlog, Claim};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use uuid::Uuid;

use crate::outcome::RunOutcome;

/// The upper bounds of the histograms' buckets, in seconds.
const BUCKETS: [f64; 14] = [
    0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 30.0, 60.0, 300.0, 900.0, 3600.0,
];
/// Each tool name is a permanent time series, so names beyond these limits share the label `other`.
const MAX_TOOL_LABELS: usize = 256;
const MAX_TOOL_LABEL_BYTES: usize = 64;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct RunMetrics {
    runs: Family<Labels<1>, Counter>,
    durations: Histogram,
    waits: Histogram,
    first_tokens: Histogram,
    tokens: Family<Labels<2>, Counter>,
    tool_durations: Family<Labels<1>, Histogram>,
    tool_errors: Family<Labels<1>, Counter>,
    tool_names: Mutex<HashSet<String>>,
}

impl RunMetrics {
    pub(crate) fn new() -> Self {
        let histogram = || Histogram::new(BUCKETS);
        let metrics = Self {
            runs: Family::default(),
            durations: histogram(),
            waits: histogram(),
            first_tokens: histogram(),
            tokens: Family::default(),
            tool_durations: Family::new_with_constructor(histogram),
            tool_errors: Family::default(),
            tool_names: Mutex::default(),
        };
        // Each outcome's counter is created at zero. Otherwise Prometheus would not see the first run with that outcome
        // as an increase.
        for outcome in ["completed", "paused", "cancelled", "failed"] {
            metrics.run_counter(outcome).inc_by(0);
        }
        metrics
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register(
            "runs",
            "Runs that this process executed to their end",
            self.runs.clone(),
        );
        registry.register(
            "run_duration_seconds",
            "Time from a run's start until its end",
            self.durations.clone(),
        );
        registry.register(
            "run_wait_seconds",
            "Time from when a run was due until it started",
            self.waits.clone(),
        );
        registry.register(
            "first_token_seconds",
            "Time from a run's start until its first token",
            self.first_tokens.clone(),
        );
        registry.register(
            "tokens",
            "Tokens of model calls; cached ones also count as input",
            self.tokens.clone(),
        );
        registry.register(
            "tool_duration_seconds",
            "Duration of tool calls",
            self.tool_durations.clone(),
        );
        registry.register(
            "tool_errors",
            "Tool calls that returned an error",
            self.tool_errors.clone(),
        );
    }

    pub(crate) fn record_usage(&self, UsageEntry { model, usage, .. }: &UsageEntry) {
        for (kind, count) in [
            ("input", usage.input_tokens),
            ("cached", usage.cached_tokens),
            ("output", usage.output_tokens),
        ] {
            self.tokens
                .get_or_create(&[("model", model.clone()), ("type", kind.to_owned())])
                .inc_by(count);
        }
    }

    fn record_tool_call(&self, name: String, duration: Duration, is_error: bool) {
        let labels = [("tool", self.tool_label(name))];
        self.tool_durations
            .get_or_create(&labels)
            .observe(duration.as_secs_f64());
        self.tool_errors.get_or_create(&labels).inc_by(is_error.into());
    }

    fn tool_label(&self, name: String) -> String {
        let mut names = self.tool_names.lock();
        if name.len() <= MAX_TOOL_LABEL_BYTES && names.len() < MAX_TOOL_LABELS {
            names.insert(name.clone());
        }
        if names.contains(&name) {
            name
        } else {
            "other".to_owned()
        }
    }

    fn run_counter(&self, outcome: &str) -> Counter {
        self.runs.get_or_create_owned(&[("outcome", outcome.to_owned())])
    }
}

/// Registers the gauges that describe the database. `backlog` is `None` if the database query failed.
pub(crate) fn register_backlog(registry: &mut Registry, backlog: Option<Backlog>) {
    registry.register(
        "database_up",
        "Whether the database answered",
        ConstGauge::new(i64::from(backlog.is_some())),
    );
    if let Some(Backlog { pending, running }) = backlog {
        registry.register(
            "runs_pending",
            "Runs that are queued or delayed",
            ConstGauge::new(pending),
        );
        registry.register("runs_running", "Runs that are being executed", ConstGauge::new(running));
    }
}

/// Times one attempt at a run.
pub(crate) struct AttemptMetrics {
    metrics: Arc<RunMetrics>,
    started_at: Instant,
    awaits_first_token: AtomicBool,
    /// The tool's name and the start time of each call, by task id.
    running_tool_calls: Mutex<HashMap<Uuid, (String, Instant)>>,
}

impl AttemptMetrics {
    pub(crate) fn start(metrics: Arc<RunMetrics>, claim: &Claim) -> Self {
        let is_first = claim.attempt.number == 1;
        if is_first {
            let waited_micros = Timestamp::now().as_micros() - claim.due_at.as_micros();
            let waited = Duration::from_micros(waited_micros.try_into().unwrap_or(0));
            metrics.waits.observe(waited.as_secs_f64());
        }
        Self {
            metrics,
            started_at: Instant::now(),
            awaits_first_token: is_first.into(),
            running_tool_calls: Mutex::default(),
        }
    }

    pub(crate) fn observe(&self, task: &TaskInfo, event: Event<'_>) {
        match event {
            Event::ReplyDelta(_) if self.awaits_first_token.load(Ordering::Relaxed) => {
                self.awaits_first_token.store(false, Ordering::Relaxed);
                self.metrics
                    .first_tokens
                    .observe(self.started_at.elapsed().as_secs_f64());
            }
            Event::ToolStarted { call, is_known } => {
                // The name of an unknown tool is not recorded: the model made it up, so it may contain words from the
                // conversation, and every user can read the metrics.
                let name = if is_known { &call.name } else { "unknown" };
                self.running_tool_calls
                    .lock()
                    .insert(task.task_id, (name.to_owned(), Instant::now()));
            }
            Event::ToolFinished(message) => {
                let Some((name, started_at)) = self.running_tool_calls.lock().remove(&task.task_id) else {
                    return;
                };
                let is_error = message
                    .as_tool_result()
                    .is_some_and(|result| result.status == ToolStatus::Error);
                self.metrics.record_tool_call(name, started_at.elapsed(), is_error);
            }
            _ => {}
        }
    }

    pub(crate) fn record_usage(&self, entry: &UsageEntry) {
        self.metrics.record_usage(entry);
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
        let duration = self.started_at.elapsed();
        tracing::info!(target: "activity", outcome, seconds = duration.as_secs_f64(), "the run ended");
        self.metrics.run_counter(outcome).inc();
        self.metrics.durations.observe(duration.as_secs_f64());
    }
}
