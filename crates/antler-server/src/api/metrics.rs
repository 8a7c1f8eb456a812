//! Figures for Prometheus, in its text format.

use std::fmt::{self, Display};

use antler_runtime::{Backlog, Histogram, RunMetrics, Runtime};
use axum::Extension;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::request_counts::RequestCounts;

pub(super) fn routes() -> Routes {
    routes![get_metrics]
}

/// Get metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "System", responses((status = OK, body = String, content_type = "text/plain")))]
async fn get_metrics(
    Scoped(runtime): Scoped<Runtime>,
    Extension(request_counts): Extension<RequestCounts>,
) -> impl IntoResponse {
    let backlog =
        runtime.backlog().await.inspect_err(|error| tracing::warn!(%error, "the queue cannot be measured")).ok();
    let metrics = Metrics { backlog, runs: runtime.run_metrics(), request_counts };
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.to_string())
}

struct Metrics {
    /// None while the database is away, which is when the rest is wanted most.
    backlog: Option<Backlog>,
    runs: RunMetrics,
    request_counts: RequestCounts,
}

impl Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = declare(f, "antler_database_up", "gauge", "Whether the database answered.")?;
        writeln!(f, "{name} {}", u8::from(self.backlog.is_some()))?;

        if let Some(backlog) = self.backlog {
            let name = declare(f, "antler_runs_pending", "gauge", "Runs that are queued or delayed.")?;
            writeln!(f, "{name} {}", backlog.pending)?;

            let name = declare(f, "antler_runs_running", "gauge", "Runs that are under way.")?;
            writeln!(f, "{name} {}", backlog.running)?;
        }

        let name = declare(f, "antler_runs_total", "counter", "Runs that this process executed to their end.")?;
        for (outcome, count) in &self.runs.by_outcome {
            writeln!(f, r#"{name}{{outcome="{outcome}"}} {count}"#)?;
        }

        for (name, help, times) in [
            ("antler_run_duration_seconds", "How long those took, once started.", &self.runs.durations),
            ("antler_run_wait_seconds", "From when a run was due until it started.", &self.runs.waits),
            ("antler_first_token_seconds", "From a run's start until its first token.", &self.runs.first_tokens),
        ] {
            let name = declare(f, name, "histogram", help)?;
            histogram(f, name, None, times)?;
        }

        let name = declare(f, "antler_tokens_total", "counter", "Tokens of model calls; cached ones are input too.")?;
        for (model, usage) in &self.runs.usage {
            for (kind, count) in
                [("input", usage.input_tokens), ("cached", usage.cached_tokens), ("output", usage.output_tokens)]
            {
                writeln!(f, r#"{name}{{{},type="{kind}"}} {count}"#, label("model", model))?;
            }
        }

        let name = declare(f, "antler_tool_duration_seconds", "histogram", "How long calls to tools took.")?;
        for (tool, tally) in &self.runs.tools {
            histogram(f, name, Some(label("tool", tool)), &tally.durations)?;
        }

        let name = declare(f, "antler_tool_errors_total", "counter", "Those of the calls that gave an error.")?;
        for (tool, tally) in &self.runs.tools {
            writeln!(f, "{name}{{{}}} {}", label("tool", tool), tally.errors)?;
        }

        let name = declare(f, "antler_http_requests_total", "counter", "Requests that this process answered.")?;
        for (route, counts) in self.request_counts.counts() {
            for ((method, status), count) in counts {
                writeln!(f, r#"{name}{{method="{method}",route="{route}",status="{}"}} {count}"#, status.as_u16())?;
            }
        }
        Ok(())
    }
}

fn declare<'a>(f: &mut fmt::Formatter<'_>, name: &'a str, kind: &str, help: &str) -> Result<&'a str, fmt::Error> {
    writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}").map(|()| name)
}

fn histogram(f: &mut fmt::Formatter<'_>, name: &str, label: Option<String>, times: &Histogram) -> fmt::Result {
    let (first, only) = label.map(|label| (format!("{label},"), format!("{{{label}}}"))).unwrap_or_default();
    for (bound, count) in times.buckets() {
        writeln!(f, r#"{name}_bucket{{{first}le="{bound}"}} {count}"#)?;
    }
    writeln!(f, r#"{name}_bucket{{{first}le="+Inf"}} {}"#, times.count)?;
    writeln!(f, "{name}_sum{only} {}\n{name}_count{only} {}", times.sum.as_secs_f64(), times.count)
}

/// For a value that a model or the configuration chose.
fn label(name: &str, value: &str) -> String {
    format!(r#"{name}="{}""#, value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
}
