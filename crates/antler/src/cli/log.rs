//! Sets up logging to standard error and, for a server, trace export.

use std::io::{self, IsTerminal};

use antler_config::Environment;
use antler_telemetry::{EscapedFields, Exporter, JsonLines, SpanLayer, log_filter};
use tracing_subscriber::fmt;
use tracing_subscriber::fmt::format::JsonFields;
use tracing_subscriber::prelude::*;

const JSON_LOG_FILTER: &str = "info";
/// The `activity` target logs every request and run, which is too much for a person to read.
const TEXT_LOG_FILTER: &str = "info,activity=off";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

pub(super) fn start(default_filter: &str) {
    install(Format::Text, default_filter, None);
}

/// Starts the log and, if it is configured, the trace exporter, which runs until it is dropped. An invalid trace
/// configuration is only a warning.
pub(super) fn start_for_server(format: Format, env: &Environment) -> Option<Exporter> {
    let exporter = Exporter::start(env);
    let span_layer = match &exporter {
        Ok(Some(exporter)) => Some(exporter.layer()),
        Ok(None) | Err(_) => None,
    };
    let default_filter = match format {
        Format::Json => JSON_LOG_FILTER,
        Format::Text => TEXT_LOG_FILTER,
    };
    install(format, default_filter, span_layer);
    exporter.unwrap_or_else(|error| {
        tracing::warn!("no traces are sent: {error}");
        None
    })
}

/// Installs the global subscriber, unless a program that embeds Antler has installed its own.
fn install(format: Format, default_filter: &str, span_layer: Option<SpanLayer>) {
    // `log_internal_errors` is off, because it reports a failed write with `eprintln!`. If standard error is on a full
    // disk, that write fails too, and panics.
    let log = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let log = match format {
        Format::Text => log
            .with_ansi(io::stderr().is_terminal())
            .with_target(false)
            .fmt_fields(EscapedFields)
            .boxed(),
        Format::Json => log.fmt_fields(JsonFields::new()).event_format(JsonLines).boxed(),
    };
    let filter = log_filter(default_filter);
    let _ = match span_layer {
        Some(span_layer) => tracing_subscriber::registry()
            .with(log.with_filter(filter))
            .with(span_layer.filtered())
            .try_init(),
        None => tracing_subscriber::registry().with(log).with(filter).try_init(),
    };
}
