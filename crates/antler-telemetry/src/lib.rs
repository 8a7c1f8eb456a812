//! The outputs for `tracing`'s events and spans: a log of text or JSON lines, and an OpenTelemetry collector.
//!
//! The traced crates do not depend on this one. They create spans with the target `gen_ai` at the level `TRACE`, which
//! cost nothing unless a [`SpanLayer`] is installed.

mod exporter;
mod filter;
mod json_log;
mod layer;
mod text_log;

pub use exporter::{Exporter, ExporterError};
pub use filter::{QUIET_LOG, log_filter};
pub use json_log::JsonLines;
pub use layer::SpanLayer;
pub use text_log::EscapedFields;
