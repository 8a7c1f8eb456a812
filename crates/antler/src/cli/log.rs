//! The log on standard error, and a server's traces.

use std::io::{self, IsTerminal};

use antler_config::Environment;
use antler_telemetry::{Exporter, JsonLines, SpanLayer, log_filter};
use tracing_subscriber::fmt;
use tracing_subscriber::fmt::format::JsonFields;
use tracing_subscriber::prelude::*;

const JSON_LOG: &str = "info";
/// A line for each request and run is too much for a person to read.
const TEXT_LOG: &str = "info,activity=off";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

pub(super) fn start(default_filter: &str) {
    install(Format::Text, default_filter, None);
}

/// Traces, if they are asked for, are sent until the exporter is dropped. A mistake in asking is no reason not to serve.
pub(super) fn start_for_server(format: Format, env: &Environment) -> Option<Exporter> {
    let exporter = Exporter::start(env);
    let spans = exporter.iter().flatten().next().map(Exporter::layer);
    install(format, if matches!(format, Format::Json) { JSON_LOG } else { TEXT_LOG }, spans);
    exporter.inspect_err(|mistake| tracing::warn!("no traces are sent: {mistake}")).ok()?
}

/// A program that has set up its own log keeps it.
fn install(format: Format, default_filter: &str, spans: Option<SpanLayer>) {
    // Without the last, a line that the log's disk has no room for is reported to that same log, which panics.
    let log = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let log = match format {
        Format::Text => log.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
        Format::Json => log.fmt_fields(JsonFields::new()).event_format(JsonLines).boxed(),
    };
    let filter = log_filter(default_filter);
    let _ = match spans {
        Some(spans) => tracing_subscriber::registry().with(log.with_filter(filter)).with(spans.filtered()).try_init(),
        None => tracing_subscriber::registry().with(log).with(filter).try_init(),
    };
}
